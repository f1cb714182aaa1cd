//! Each event as a line for people.

use console::style;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::backlog::slug_of;
use crate::engine::Role;
use crate::journal::{Decision, Event, Record, Start};
use crate::run::PER_TASK;
use crate::text::{self, count};
use crate::verify::Receipt;

/// A line, by how much it matters. Its text is safe to print.
#[derive(Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum Line {
    /// What an agent is doing.
    Detail(String),
    /// A task moves on to its next stage.
    Progress(String),
    Info(String),
    Good(String),
    Bad(String),
    Warning(String),
}

impl Line {
    /// `text` behind the id of the record's task.
    pub(super) fn about(record: &Record, kind: fn(String) -> Line, text: &str) -> Line {
        let text = text::plain(text);
        kind(match &record.task {
            Some(id) => format!("[{}] {text}", text::one_line(id)),
            None => text,
        })
    }

    /// In colour, if standard output takes it.
    pub(super) fn styled(self) -> String {
        match self {
            Line::Detail(text) => style(text).dim().to_string(),
            Line::Progress(text) | Line::Info(text) | Line::Warning(text) => text,
            Line::Good(text) => style(text).green().to_string(),
            Line::Bad(text) => style(text).red().to_string(),
        }
    }
}

pub fn narrate(record: &Record) -> Option<Line> {
    let (kind, text): (fn(String) -> Line, String) = match &record.event {
        Event::RunStarted(start) => (Line::Info, heading(start)),
        Event::Notice { text } => (Line::Info, text.clone()),
        Event::Warning { text } => (Line::Warning, text.clone()),
        Event::BaselineChecked { checks } if !checks.is_empty() => (
            Line::Info,
            format!("Before any change: {}", receipts(checks)),
        ),
        Event::TaskPicked { identity, .. } => {
            (Line::Progress, text::headline(&identity.title, 200))
        }
        Event::AttemptStarted {
            role: Role::Resolve,
            ..
        } => (Line::Progress, "an agent resolves the conflict".into()),
        Event::AttemptStarted { attempt, .. } => (Line::Progress, format!("attempt {attempt}")),
        Event::EnginePaused {
            engine,
            until,
            reason,
        } => {
            let pause = until.map_or("is set aside for this run".into(), |until| {
                let local = until.to_zoned_datetime(TimeZone::system());
                let is_soon = until.duration_since(record.time).as_hours() < 12;
                let format = if is_soon {
                    "%H:%M:%S %Z"
                } else {
                    "%a %Y-%m-%d %H:%M %Z"
                };
                format!("is paused until {}", local.strftime(format))
            });
            (
                Line::Warning,
                format!("{reason}; {engine} {pause}, at no cost in attempts"),
            )
        }
        Event::Step { step } => (Line::Detail, step.to_string()),
        Event::Checked(evidence) => {
            let mut parts = vec![if evidence.checks.is_empty() {
                "no checks ran".into()
            } else {
                receipts(&evidence.checks)
            }];
            if !evidence.findings.is_empty() {
                parts.push(count(evidence.findings.len(), "integrity finding"));
            }
            let is_routine = evidence.flaky.is_empty() && evidence.warnings.is_empty();
            if !evidence.flaky.is_empty() {
                parts.push(format!(
                    "flaky, at no cost in attempts: {}",
                    text::some_of(&evidence.flaky, 5)
                ));
            }
            parts.extend(evidence.warnings.iter().take(3).cloned());
            (
                if is_routine {
                    Line::Progress
                } else {
                    Line::Info
                },
                text::one_line(&parts.join("; ")),
            )
        }
        Event::ReviewStarted { .. } => (Line::Progress, "in review".into()),
        Event::Reviewed {
            review: Some(review),
            ..
        } if review.passed && !review.accepted.is_empty() => (
            Line::Info,
            text::one_line(&format!(
                "the reviewer accepted {}",
                text::some_of(&review.accepted, 5)
            )),
        ),
        Event::Reviewed { review, .. } => {
            let verdict = match review {
                Some(review) if review.passed => "the reviewer says pass",
                Some(_) => "the reviewer says fail",
                None => "the review ended without a verdict",
            };
            (Line::Progress, verdict.into())
        }
        Event::Conflicted { paths } => (
            Line::Info,
            text::one_line(&format!("conflict in {}", text::some_of(paths, 5))),
        ),
        Event::AttemptFailed(failure) => (Line::Bad, format!("turned down: {}", failure.reason)),
        Event::Denied { denial } => (Line::Warning, denial.to_string()),
        Event::ApprovalNeeded { kept } => {
            let id = text::quoted(record.task.as_deref().unwrap_or_default());
            let show = kept.as_ref().map_or(String::new(), |kept| {
                format!("`git show {kept}` shows it, and ")
            });
            (
                Line::Info,
                format!("passed, and awaits your approval: {show}`ralph approve {id}` lands it"),
            )
        }
        Event::CommandJudged { command, decision } => {
            let command = text::headline(command, 200);
            match decision {
                Decision::Denied { reason } => {
                    (Line::Warning, format!("`{command}` was not run: {reason}"))
                }
                Decision::Approved => (Line::Info, format!("`{command}` is approved")),
                Decision::Allowed | Decision::Unchecked => return None,
            }
        }
        Event::CommandHeld(held) => {
            let id = text::quoted(record.task.as_deref().unwrap_or_default());
            let (command, until) = (
                text::visible(&held.command),
                held.until.to_zoned_datetime(TimeZone::system()),
            );
            let how = format!(
                "`ralph approve {id} --command {0}` or `ralph reject {id} --command {0}` answers, until {1}",
                held.id,
                until.strftime("%H:%M:%S")
            );
            (
                Line::Info,
                format!("`{command}` awaits your approval: {how}"),
            )
        }
        Event::TaskApproved { .. } => (Line::Info, "approved".into()),
        Event::TaskInterrupted { kept: Some(kept) } => {
            (Line::Info, format!("unfinished; its work is on {kept}"))
        }
        Event::TaskBlocked {
            kept: Some(kept), ..
        } => (Line::Bad, format!("blocked; its work is on {kept}")),
        Event::TaskBlocked { reason, .. } => {
            (Line::Bad, format!("blocked: {}", text::one_line(reason)))
        }
        Event::TaskLanded {
            commit,
            title,
            is_override,
        } => {
            let how = if *is_override {
                " by your override"
            } else {
                ""
            };
            (
                Line::Good,
                format!(
                    "landed{how} as {}: {}",
                    commit.short(),
                    text::headline(title, 200)
                ),
            )
        }
        Event::Merged { commit, subject } => (
            Line::Good,
            format!("landed as {}: {subject}", commit.short()),
        ),
        Event::TaskReopened { .. } => (Line::Info, "reopened".into()),
        Event::TaskRejected { .. } => (Line::Info, "its work is discarded".into()),
        Event::ProofBroken {
            command,
            broken_by,
            subject,
        } => (
            Line::Bad,
            format!(
                "its proof `{}` fails since {} ({subject})",
                text::headline(command, 200),
                broken_by.short()
            ),
        ),
        _ => return None,
    };
    Some(Line::about(record, kind, &text))
}

/// A task's id and title, or only its title if the id was made from that.
pub(super) fn task_name(id: &str, title: &str) -> String {
    let shown = text::headline(title, 200);
    match id == slug_of(title) {
        true => shown,
        false => format!("{}: {shown}", text::one_line(id)),
    }
}

fn receipts(checks: &[Receipt]) -> String {
    checks
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

pub(super) fn destination(branch: &str) -> &str {
    if branch == PER_TASK {
        "a branch for each task, under ralph/"
    } else {
        branch
    }
}

fn heading(start: &Start) -> String {
    if start.tasks == 0 {
        return format!(
            "No task is ready to start.\nBranch: {}",
            destination(&start.branch)
        );
    }
    let gates: Vec<_> = start
        .gates
        .iter()
        .map(|gate| format!("{} `{}`", gate.name, text::headline(&gate.command, 80)))
        .collect();
    format!(
        "{}, {}, at most {}\nEngine: {}\nSecurity: {}\nBranch: {}\nChecks: {}",
        count(start.tasks, "task"),
        count(start.workers, "worker"),
        count(start.max_attempts, "attempt"),
        start.engine,
        start.security,
        destination(&start.branch),
        if gates.is_empty() {
            "none yet".into()
        } else {
            gates.join(", ")
        }
    )
}

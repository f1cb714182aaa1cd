//! Which events people hear of, and what they are told.

use std::collections::HashMap;

use jiff::SignedDuration;
use serde::Serialize;

use crate::journal::{Event, Outcome, Record};
use crate::report::{Line, Status, narrate};
use crate::run::{Ended, PER_TASK, State};
use crate::scan;
use crate::text::{self, quoted};

const LONG_PAUSE: SignedDuration = SignedDuration::from_mins(10);
const EVIDENCE_LIMIT: usize = 2500;

/// As JSON, this is what `notify.command` reads.
#[derive(Clone, Default, Serialize)]
pub struct Notice {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub project: String,
    pub task: Option<String>,
    /// What happened, in one line.
    pub title: String,
    pub evidence: String,
    /// Where the work is.
    pub branch: Option<String>,
    pub commands: Vec<String>,
    /// Of pull requests.
    pub links: Vec<String>,
    pub outcome: Option<Outcome>,
}

/// Follows a run's events.
pub struct Watcher {
    project: String,
    /// The options that find the task file.
    place: String,
    /// `None` until the run has started.
    branch: Option<String>,
    /// The title and the latest evidence of each task in hand.
    tasks: HashMap<String, (String, String)>,
    /// Several workers may run into one limit.
    paused_until: HashMap<String, jiff::Timestamp>,
}

impl Watcher {
    pub fn new(project: String, place: String) -> Watcher {
        Watcher {
            project,
            place,
            branch: None,
            tasks: HashMap::new(),
            paused_until: HashMap::new(),
        }
    }

    pub fn see(&mut self, record: &Record) -> Option<Notice> {
        let id = record.task.clone().unwrap_or_default();
        match &record.event {
            Event::RunStarted(start) => self.branch = Some(start.branch.clone()),
            Event::TaskPicked { identity, .. } => {
                self.tasks.entry(id).or_default().0 = identity.title.clone();
            }
            Event::AttemptFailed(failure) => {
                self.tasks.entry(id).or_default().1 = failure.evidence.clone();
            }
            Event::TaskLanded { .. } => drop(self.tasks.remove(&id)),
            Event::TaskBlocked { reason, kept, .. } => {
                let (title, evidence) = self.tasks.remove(&id).unwrap_or_default();
                let verbs = ["logs", "retry", "approve"];
                return Some(self.tidied(Notice {
                    kind: "task_blocked",
                    title: format!("Task {id} is blocked: {title}"),
                    evidence: format!("{reason}\n\n{evidence}"),
                    commands: self.commands(&verbs[..2 + usize::from(kept.is_some())], &id),
                    branch: kept.clone(),
                    task: Some(id),
                    ..Notice::default()
                }));
            }
            Event::Checked(evidence) => {
                let checks: Vec<_> = evidence.checks.iter().map(ToString::to_string).collect();
                self.tasks.entry(id).or_default().1 = checks.join("\n");
            }
            Event::ApprovalNeeded { kept } => {
                let (title, evidence) = self.tasks.get(&id).cloned().unwrap_or_default();
                return Some(self.tidied(Notice {
                    kind: "approval_needed",
                    title: format!("Task {id} awaits your approval: {title}"),
                    evidence,
                    commands: self.commands(&["approve", "reject"], &id),
                    branch: kept.clone(),
                    task: Some(id),
                    ..Notice::default()
                }));
            }
            Event::CommandHeld(held) => {
                let commands = self.commands(&["approve", "reject"], &id).into_iter();
                return Some(
                    self.tidied(Notice {
                        kind: "approval_needed",
                        title: format!("The agent of task {id} asks to run a command"),
                        evidence: text::visible(&held.command),
                        commands: commands
                            .map(|it| format!("{it} --command {}", held.id))
                            .collect(),
                        task: Some(id),
                        ..Notice::default()
                    }),
                );
            }
            Event::EnginePaused {
                engine,
                until: Some(until),
                ..
            } if until.duration_since(record.time) >= LONG_PAUSE => {
                let earlier = self.paused_until.insert(engine.clone(), *until);
                let is_news = earlier.is_none_or(|earlier| earlier <= record.time);
                let Some(Line::Warning(evidence)) = narrate(record).filter(|_| is_news) else {
                    return None;
                };
                return Some(self.tidied(Notice {
                    kind: "engine_paused",
                    title: format!("{engine} is paused; the run goes on by itself"),
                    evidence,
                    branch: self.branch.clone(),
                    commands: vec![format!("ralph status{}", self.place)],
                    ..Notice::default()
                }));
            }
            _ => {}
        }
        None
    }

    /// `None` if there was nothing to do. `again` is the run's own command.
    pub fn end(&self, ended: &Ended, links: Vec<String>, again: &str) -> Option<Notice> {
        let branch = self.branch.clone()?;
        let status = Status::of(&ended.board, false);
        let blocked = status.with(State::Blocked).map(|task| {
            let reason = task.reason.as_deref().unwrap_or_default();
            format!("{} is blocked: {}", task.id, text::headline(reason, 200))
        });
        let evidence: Vec<_> = ended.reason.clone().into_iter().chain(blocked).collect();
        let mut commands = vec![format!("ralph report{}", self.place)];
        let how = match ended.outcome {
            Outcome::Done => "is done",
            Outcome::Blocked => "has ended, and needs you",
            Outcome::Failed => "has failed",
            Outcome::Stopped => "has stopped",
            Outcome::Interrupted => "was interrupted",
        };
        if !matches!(ended.outcome, Outcome::Done | Outcome::Blocked) {
            commands.push(again.into());
        }
        if ended.is_unmerged {
            commands.push(format!("ralph merge{}", self.place));
        }
        Some(self.tidied(Notice {
            kind: "run_ended",
            title: format!("The run {how}: {}", status.tally()),
            evidence: evidence.join("\n"),
            branch: Some(branch).filter(|branch| branch != PER_TASK || links.is_empty()),
            outcome: Some(ended.outcome),
            commands,
            links,
            ..Notice::default()
        }))
    }

    fn commands(&self, verbs: &[&str], id: &str) -> Vec<String> {
        let command = |verb| format!("ralph {verb} {}{}", quoted(id), self.place);
        verbs.iter().map(command).collect()
    }

    fn tidied(&self, notice: Notice) -> Notice {
        let safe = |words: &str| scan::hide(text::plain(words).trim()).to_string();
        Notice {
            project: text::one_line(&self.project),
            title: text::headline(&safe(&notice.title), 300),
            evidence: text::clip(&safe(&notice.evidence), EVIDENCE_LIMIT),
            commands: notice.commands.iter().map(|it| safe(it)).collect(),
            ..notice
        }
    }
}

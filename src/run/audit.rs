//! `.ralph/audit.log`: a line for each command, denial, approval and landing.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result, ensure};
use rustix::fs::OFlags;

use crate::git::Repo;
use crate::journal::{Decision, Event, Record};
use crate::sandbox::Denial;
use crate::verify::Receipt;
use crate::{scan, text};

pub const AUDIT_LOG: &str = ".ralph/audit.log";

pub struct AuditLog(File);

impl AuditLog {
    /// Has git ignore the file through `info/exclude`, which is no file of the checkout.
    pub fn open(repo: &Repo) -> Result<AuditLog> {
        let (path, exclude) = (
            repo.root.join(AUDIT_LOG),
            repo.common_dir.join("info/exclude"),
        );
        let open = || {
            let pattern = format!("/{AUDIT_LOG}");
            if !fs::read_to_string(&exclude)
                .is_ok_and(|text| text.lines().any(|line| line == pattern))
            {
                write!(crate::workspace::lock_file(&exclude)?, "\n{pattern}\n")?;
            }
            // A cloned repository could point either at a file of the user's.
            let folder = repo.root.join(".ralph");
            ensure!(
                folder
                    .canonicalize()
                    .map_or(true, |real| real.starts_with(&repo.root)),
                ".ralph leads out of the project"
            );
            fs::create_dir_all(folder)?;
            let no_links = OFlags::NOFOLLOW.bits().cast_signed();
            Ok(File::options()
                .create(true)
                .append(true)
                .mode(0o600)
                .custom_flags(no_links)
                .open(&path)?)
        };
        open().map(AuditLog).with_context(|| {
            format!("cannot open the audit log {}\nhelp: make it a plain file that you can write, or remove it", path.display())
        })
    }

    /// `subject` is the task's id, or what else the line is about.
    pub fn write(&self, subject: &str, kind: &str, what: &str) -> Result<()> {
        let what = text::visible(&scan::hide(what)).replace('\n', "\\n");
        let line = format!(
            "{:.3} [{}] {kind}: {what}\n",
            jiff::Timestamp::now(),
            text::one_line(subject)
        );
        (&self.0)
            .write_all(line.as_bytes())
            .context("cannot write to the audit log")
    }

    pub fn checks(&self, subject: &str, checks: &[Receipt]) -> Result<()> {
        let mut commands = checks.iter().filter(|check| !check.command.is_empty());
        commands.try_for_each(|check| {
            self.write(subject, "command", &format!("{} ({check})", check.command))
        })
    }

    pub fn denials(&self, subject: &str, denials: &[Denial]) -> Result<()> {
        let line = |denial: &Denial| denial.to_string().replace("\nhelp: ", "; ");
        (denials.iter()).try_for_each(|denial| self.write(subject, "denied", &line(denial)))
    }

    pub fn record(&self, record: &Record) -> Result<()> {
        let subject = record.task.as_deref().unwrap_or("run");
        let write = |kind, what: &str| self.write(subject, kind, what);
        match &record.event {
            Event::RunStarted(start) => write(
                "start",
                &format!(
                    "{} on {}; security: {}",
                    start.engine, start.branch, start.security
                ),
            ),
            Event::AttemptStarted { role, attempt, .. } => {
                write("agent", &format!("{role}, attempt {attempt}"))
            }
            Event::ReviewStarted { .. } => write("agent", "review"),
            Event::CommandJudged { command, decision } => match decision {
                Decision::Allowed | Decision::Approved => write("command", command),
                Decision::Unchecked => write("command (unchecked)", command),
                Decision::Denied { reason } => write(
                    "denied",
                    &format!("{command} ({})", reason.replace("\nhelp: ", "; ")),
                ),
            },
            Event::CommandHeld(held) => write("approval", &format!("asked for {}", held.command)),
            Event::CommandAnswered(answer) => match answer.is_approved {
                true => write("approval", "the user approved the command"),
                false => write("approval", "the user rejected the command"),
            },
            Event::BaselineChecked { checks } => self.checks(subject, checks),
            Event::Checked(evidence) => self.checks(subject, &evidence.checks),
            Event::Denied { denial } => self.denials(subject, std::slice::from_ref(denial)),
            Event::ApprovalNeeded { .. } => write("approval", "the task waits to land"),
            Event::TaskApproved { .. } => write("approval", "the user approved the task"),
            Event::TaskRejected { .. } => write("approval", "the user rejected the task"),
            Event::TaskBlocked { reason, .. } => write("blocked", reason),
            Event::TaskLanded {
                commit,
                title,
                is_override,
            } => write(
                "landed",
                &format!(
                    "{commit} {title}{}",
                    if *is_override {
                        " (approved as an override)"
                    } else {
                        ""
                    }
                ),
            ),
            Event::Merged { commit, subject } => write("landed", &format!("{commit} {subject}")),
            Event::RunEnded { outcome, .. } => {
                write("end", &format!("exit code {}", outcome.exit_code()))
            }
            _ => Ok(()),
        }
    }
}

//! The one place where events are recorded, applied and shown.

use anyhow::Result;
use serde_json::Value;

use super::audit::AuditLog;
use super::board::Board;
use super::project::{Project, source_name};
use crate::git::{Oid, Repo};
use crate::journal::{Event, Journal, Record};
use crate::project::ScanConfig;
use crate::scan;
use crate::workspace::Walls;

pub type Observer<'a> = &'a mut dyn FnMut(&Record);

pub struct Desk<'a> {
    pub board: Board,
    pub(super) repo: &'a Repo,
    /// Without them, kept work loses only the secrets that the built-in rules find.
    pub scanners: Option<&'a dyn scan::Runner>,
    pub(super) scanning: &'a ScanConfig,
    /// The user's commits on kept branches that this process has taken as a task's work.
    pub(super) adopted: Vec<Oid>,
    audit: AuditLog,
    journal: Journal,
    observer: Observer<'a>,
    /// The journal's last entry that this process wrote, and the last that it has read.
    written: i64,
    read: i64,
}

impl<'a> Desk<'a> {
    /// `read` is the last entry of the journal that `board` reflects.
    pub fn open(
        project: &'a Project,
        mut board: Board,
        read: i64,
        observer: Observer<'a>,
    ) -> Result<Desk<'a>> {
        let repo = &project.repo;
        let journal = Journal::open(repo, &source_name(repo, &board.backlog))?;
        for record in std::mem::take(&mut board.unrecorded) {
            journal.append(&board.branch, &record)?;
        }
        Ok(Desk {
            board,
            repo,
            scanning: &project.config.security.scan,
            adopted: Vec::new(),
            scanners: None,
            audit: AuditLog::open(repo)?,
            journal,
            observer,
            written: read,
            read,
        })
    }

    pub fn emit(&mut self, task: Option<&str>, event: Event) -> Result<()> {
        let record = Record::now(task, without_secrets(event)?);
        self.written = self.journal.append(&self.board.branch, &record)?;
        self.board.histories.apply(task, &record.event);
        self.audit.record(&record)?;
        (self.observer)(&record);
        Ok(())
    }

    /// Shows an event that is not worth storing.
    pub fn show(&mut self, event: Event) {
        (self.observer)(&Record::now(None, event));
    }

    pub fn notice(&mut self, text: impl Into<String>) -> Result<()> {
        self.emit(None, Event::Notice { text: text.into() })
    }

    pub fn warn(&mut self, task: Option<&str>, text: impl Into<String>) -> Result<()> {
        self.emit(task, Event::Warning { text: text.into() })
    }

    pub fn tell_denials(&mut self, walls: &Walls) -> Result<()> {
        walls
            .take_denials()
            .into_iter()
            .try_for_each(|denial| self.emit(None, Event::Denied { denial }))
    }

    /// Applies what `ralph retry`, `approve` and `ralph reject` have recorded meanwhile.
    pub fn take_decisions(&mut self) -> Result<()> {
        let decisions = self.journal.decisions_after(self.read)?;
        self.read = decisions
            .last()
            .map_or(0, |entry| entry.number)
            .max(self.written)
            .max(self.read);
        for entry in decisions
            .iter()
            .filter(|entry| entry.branch == self.board.branch)
        {
            self.board
                .histories
                .apply(entry.record.task.as_deref(), &entry.record.event);
            (self.observer)(&entry.record);
        }
        Ok(())
    }
}

/// The fields of events that hold what agents and checks have said. The rest are names and ids.
const PROSE: &[&str] = &[
    "command",
    "detail",
    "evidence",
    "findings",
    "learnings",
    "message",
    "reason",
    "summary",
    "text",
    "tool",
    "warnings",
];

fn without_secrets(event: Event) -> Result<Event> {
    /// Returns whether anything has changed.
    fn mask(value: &mut Value, is_prose: bool) -> bool {
        let changes: usize = match value {
            Value::Object(fields) => fields
                .iter_mut()
                .map(|(key, value)| usize::from(mask(value, PROSE.contains(&key.as_str()))))
                .sum(),
            Value::Array(items) => items
                .iter_mut()
                .map(|item| usize::from(mask(item, is_prose)))
                .sum(),
            Value::String(text) if is_prose => {
                let masked = scan::hide(text).into_owned();
                usize::from(std::mem::replace(text, masked) != *text)
            }
            _ => 0,
        };
        changes > 0
    }
    let mut value = serde_json::to_value(&event)?;
    Ok(if mask(&mut value, false) {
        serde_json::from_value(value)?
    } else {
        event
    })
}

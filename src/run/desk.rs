//! The one place where events are recorded, applied and shown.

use anyhow::Result;
use serde_json::Value;

use super::audit::AuditLog;
use super::board::Board;
use super::branch;
use super::project::{Project, source_name};
use crate::backlog::Task;
use crate::engine::Usage;
use crate::git::{Oid, Repo};
use crate::journal::{Event, Journal, Record, Work};
use crate::project::ScanConfig;
use crate::scan::{self, Scan};
use crate::text;
use crate::workspace::Walls;

pub type Observer<'a> = &'a mut dyn FnMut(&Record);

pub struct Desk<'a> {
    pub board: Board,
    repo: &'a Repo,
    scanning: &'a ScanConfig,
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

    /// The work's tree without the secrets that it added, which no branch may hold.
    pub fn redacted(&self, work: &Work) -> Result<Oid> {
        Scan {
            repo: self.repo,
            config: self.scanning,
            runner: None,
            base: &work.base.tree,
            candidate: &work.tree,
        }
        .redact()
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

    /// Puts a task's work on a branch in `folder`, in place of the one that held it before.
    pub fn keep(&mut self, task: &Task, folder: &str) -> Result<Option<String>> {
        let history = self.board.history(&task.id);
        let Some(work) = history
            .work
            .clone()
            .filter(|work| work.tree != work.base.tree)
        else {
            return Ok(history.kept.clone());
        };
        self.discard_kept(&task.id)?;
        self.keep_work(task, &work, folder).map(Some)
    }

    /// Returns the branch, or else the id of a commit that no branch could be made for.
    pub fn keep_work(&mut self, task: &Task, work: &Work, folder: &str) -> Result<String> {
        let subject = text::headline(
            &format!("Unverified work on {}: {}", task.id, task.title),
            100,
        );
        let commit =
            self.repo
                .make_commit(&self.redacted(work)?, &[&work.base.id], &subject, false)?;
        let name = branch::unused(self.repo, &branch::for_task(folder, task), |_| false)?;
        self.repo.clear_stale_lock(&name);
        if let Err(error) = self.repo.move_branch(&name, None, &commit.id) {
            self.warn(Some(&task.id), text::explain(&error))?;
            return Ok(commit.id.to_string());
        }
        Ok(name)
    }

    pub fn discard_kept(&self, id: &str) -> Result<()> {
        match &self.board.history(id).kept {
            Some(kept) if self.repo.branch(kept)?.is_some() => {
                self.repo.clear_stale_lock(kept);
                self.repo.delete_branch(kept)
            }
            _ => Ok(()),
        }
    }

    /// Takes what the user has committed on a task's kept branch as that task's work.
    pub fn adopt_kept(&mut self, books: &super::books::Books, id: &str) -> Result<()> {
        let history = self.board.history(id);
        let (Some(kept), Some(work), true) =
            (&history.kept, &history.work, history.is_kept_current)
        else {
            return Ok(());
        };
        let as_kept = self.redacted(work)?;
        let Some(tip) = self.repo.branch(kept)?.filter(|tip| tip.tree != as_kept) else {
            return Ok(());
        };
        // They may have rebased it.
        let landing_on = history
            .branch
            .as_ref()
            .map(|name| self.repo.branch(name))
            .transpose()?
            .flatten();
        let fork = landing_on
            .map(|other| self.repo.merge_base(&tip.id, &other.id))
            .transpose()?
            .flatten();
        let base = fork.unwrap_or_else(|| work.base.clone());
        let work = Work {
            tree: books.strip(self.repo, &base.tree, &tip.tree)?,
            base,
            is_finished: true,
            ..work.clone()
        };
        self.emit(
            Some(id),
            Event::AgentFinished {
                work,
                usage: Usage::default(),
                counts: false,
            },
        )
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

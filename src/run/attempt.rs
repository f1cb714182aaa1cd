//! One agent's turn at a task: a tree and a brief go in, and a tree comes out.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::crew::{Crew, Errand};
use crate::backlog::Identity;
use crate::engine::{Outcome, Report, Role, Usage};
use crate::git::Oid;
use crate::journal::{Event, Work};
use crate::process::Cancel;
use crate::text;
use crate::verify::setup_error;
use crate::workspace::{Lease, SetupFailed, Slot};

const LEARNINGS_PER_TASK: usize = 5;

/// Whose work a slot holds, for the run that follows a crash.
#[derive(Clone, Serialize, Deserialize)]
pub struct Occupant {
    pub source: String,
    pub branch: String,
    pub identity: Identity,
    /// As it was when the agent started.
    pub work: Work,
}

pub struct Attempted<'c, 'a> {
    /// `None` if no agent started, or its files cannot be read.
    pub work: Option<Work>,
    /// It touched only files that are Ralph's own.
    pub only_wrote_books: bool,
    pub usage: Usage,
    pub outcome: Result<Outcome>,
    /// To be vacated once the journal has the work.
    pub slot: Option<Lease<'c, 'a>>,
}

impl Attempted<'_, '_> {
    fn without_work(error: anyhow::Error, usage: Usage) -> Self {
        Attempted {
            work: None,
            only_wrote_books: false,
            usage,
            outcome: Err(error),
            slot: None,
        }
    }
}

impl<'a> Crew<'a> {
    pub fn attempt(
        &self,
        errand: &Errand,
        occupant: &Occupant,
        cancel: &Cancel,
        tell: &dyn Fn(Event),
    ) -> Attempted<'_, 'a> {
        let mut usage = Usage::default();
        let slot = match self.enter(occupant, cancel) {
            Ok(slot) => slot,
            Err(error) => {
                return Attempted::without_work(error, usage);
            }
        };
        let outcome = self.send(errand, &slot, &mut usage, cancel, tell);
        let (mut work, is_written) = match self.collect(&slot, &occupant.work) {
            Ok(collected) => collected,
            Err(error) => {
                let error = error.context(format!(
                    "cannot read the agent's files in {}",
                    slot.root().display()
                ));
                return Attempted::without_work(error, usage);
            }
        };
        if let Some(report) = outcome.as_ref().ok().and_then(|it| it.report.as_ref()) {
            take_report(&mut work, report, errand.role);
        }
        Attempted {
            only_wrote_books: is_written && work.tree == work.base.tree,
            work: Some(work),
            usage,
            outcome,
            slot: Some(slot),
        }
    }

    fn enter(&self, occupant: &Occupant, cancel: &Cancel) -> Result<Lease<'_, 'a>> {
        let work = &occupant.work;
        let mut slot = self.agent_slots.lease(cancel)?;
        match self.furnish(&mut slot, &work.tree, cancel) {
            // The work itself may have broken the set-up, and the agent is there to fix it.
            Err(error) if error.is::<SetupFailed>() && work.tree != work.base.tree => {}
            result => result.map_err(setup_error)?,
        }
        slot.give_repository(&work.base.id)?;
        slot.set_occupant(occupant)?;
        Ok(slot)
    }

    /// Fills an agent's slot with `tree` and its dependencies.
    pub fn furnish(&self, slot: &mut Slot, tree: &Oid, cancel: &Cancel) -> Result<()> {
        slot.switch(tree)?;
        slot.set_up_clean(tree, &self.verifier.recipe(tree).setup, cancel)
    }

    /// What has become of `start` in `slot`, and whether any file was written at all.
    pub fn collect(&self, slot: &Slot, start: &Work) -> Result<(Work, bool)> {
        // A workspace that is gone says nothing of what the agent meant to delete.
        let is_gone =
            !std::fs::read_dir(slot.root()).is_ok_and(|mut entries| entries.next().is_some());
        let written = if is_gone {
            start.tree.clone()
        } else {
            slot.snapshot()?
        };
        let tree = self.books.strip(self.repo(), &start.tree, &written)?;
        Ok((
            Work {
                tree,
                ..start.clone()
            },
            written != start.tree,
        ))
    }
}

/// Gives `work` the agent's summary and its latest few lessons.
fn take_report(work: &mut Work, report: &Report, role: Role) {
    // A resolver's summary is about the conflict, and the commit is about the task.
    if let Some(summary) = &report.summary
        && (role == Role::Implement || work.summary.is_empty())
    {
        work.summary = text::headline(summary, 1000);
    }
    let known = &mut work.learnings;
    let lessons = report.learnings.iter().map(|it| text::headline(it, 300));
    let new: Vec<_> = lessons.filter(|lesson| !known.contains(lesson)).collect();
    known.extend(new.into_iter().take(LEARNINGS_PER_TASK));
    known.drain(..known.len().saturating_sub(LEARNINGS_PER_TASK));
}

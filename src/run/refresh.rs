//! Follows what the user does during a run: edits to the task file, decisions, and commits.

use std::fs;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::flight::Stage;
use super::schedule::{self, State};
use super::scheduler::Scheduler;
use crate::backlog::Backlog;

/// Some editors empty a file and then write it, so a file that lost tasks is read twice.
const SAVING_TIME: Duration = Duration::from_millis(100);

impl Scheduler<'_, '_, '_> {
    pub fn refresh(&mut self) -> Result<()> {
        self.desk.take_decisions()?;
        if self.lines.first().is_some_and(|line| line.owner.is_none()) && self.follow_branch(0)? {
            self.flights
                .iter()
                .filter(|flight| flight.is_merge)
                .for_each(|flight| flight.cancel.cancel());
        }
        if let Some(backlog) = self.edited_backlog()? {
            self.take_backlog(backlog)?;
        }
        self.each_flight(|this, flight| {
            let board = &this.desk.board;
            let state = board
                .backlog
                .index_of(&flight.task.id)
                .map(|task| board.state(task));
            if !flight.is_merge && state != Some(State::Running) {
                flight.cancel.cancel();
            }
            Ok(())
        });
        Ok(())
    }

    /// Says whether someone else has moved a line's branch, and if so takes it as it is now.
    pub fn follow_branch(&mut self, line: usize) -> Result<bool> {
        let has_moved = self.lines[line].follow(self.crew.repo())?;
        if has_moved {
            self.desk.board.read_landings(self.crew.repo())?;
            self.edition += 1;
            self.is_stirred = true;
        }
        Ok(has_moved)
    }

    fn edited_backlog(&mut self) -> Result<Option<Backlog>> {
        let known = &self.desk.board.backlog;
        let bytes = fs::read(&known.path).unwrap_or_default();
        if bytes == known.bytes() || self.unreadable_file.as_ref() == Some(&bytes) {
            return Ok(None);
        }
        let mut backlog = Backlog::load(&known.path);
        if !backlog
            .as_ref()
            .is_ok_and(|backlog| backlog.tasks.len() >= known.tasks.len())
        {
            self.cancel.sleep(SAVING_TIME);
            backlog = Backlog::load(&known.path);
        }
        // The user may have switched to another feature, whose tasks do not belong on this branch.
        let has_switched = self.crew.books.task_file.is_some()
            && self.crew.repo().current_branch()? != self.checked_out;
        let backlog = backlog.and_then(|backlog| {
            ensure!(!has_switched, "another branch is checked out now");
            ensure!(
                backlog.branch_name == known.branch_name,
                "the file has another branchName now"
            );
            Ok(backlog)
        });
        self.unreadable_file = backlog.is_err().then_some(bytes);
        if let Err(error) = &backlog {
            self.desk.warn(
                None,
                format!("the run goes on with the tasks as they were, because {error:#}"),
            )?;
        }
        Ok(backlog.ok())
    }

    fn take_backlog(&mut self, backlog: Backlog) -> Result<()> {
        self.edition += 1;
        let mut renames = self.desk.board.replace_backlog(backlog);
        for flight in &self.flights {
            // Its work is still to be kept, under a name that no new task can have.
            if let Some(new @ None) = renames.get_mut(&flight.task.id) {
                *new = Some(format!("{} (removed {})", flight.task.id, flight.number));
            }
        }
        self.desk.board.histories.rename(&renames);
        let ids = self.flights.iter_mut().map(|flight| &mut flight.task.id);
        let ids = ids.chain(self.lines.iter_mut().filter_map(|line| line.owner.as_mut()));
        for id in ids
            .chain(self.stranded.iter_mut().map(|(id, _)| id))
            .chain(&mut self.only)
        {
            if let Some(new) = renames.get(id) {
                *id = new.clone().unwrap_or_default();
            }
        }
        let mut states = self.desk.board.states();
        states
            .iter_mut()
            .filter(|state| **state == State::Running)
            .for_each(|state| *state = State::Pending);
        let ready = schedule::ready(&self.desk.board.backlog, &states, false);
        self.each_flight(|this, flight| {
            let backlog = &this.desk.board.backlog;
            // It has gained a dependency, and is taken up again once that has landed.
            if backlog
                .index_of(&flight.task.id)
                .is_some_and(|task| !ready.contains(&task))
            {
                flight.cancel.cancel();
            }
            let Some(task) = backlog
                .index_of(&flight.task.id)
                .map(|task| backlog.tasks[task].clone())
            else {
                return Ok(());
            };
            let is_edited = task.fingerprint() != flight.task.fingerprint();
            flight.task = task;
            if is_edited || renames.values().flatten().any(|id| *id == flight.task.id) {
                this.record_pick(&flight.task, flight.line)?;
            }
            if is_edited {
                this.desk.warn(
                    Some(&flight.task.id),
                    "the task was edited, so an agent is briefed again before it lands",
                )?;
                if !flight.has_agent() {
                    this.move_to(flight, Stage::NeedsAgent);
                }
            }
            Ok(())
        });
        Ok(())
    }
}

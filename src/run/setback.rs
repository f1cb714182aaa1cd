//! What becomes of a task whose work was turned down: another attempt, or none.

use anyhow::Result;

use super::branch;
use super::flight::{Flight, Stage};
use super::scheduler::Scheduler;
use crate::journal::{Event, Outcome, Work};
use crate::text;
use crate::verify::Failure;

impl Scheduler<'_, '_, '_> {
    /// Charges a failure to the task, and gives it another attempt if it has one left.
    pub fn fail(&mut self, flight: &mut Flight, mut failure: Failure) -> Result<()> {
        let history = self.history(flight);
        if history
            .work
            .as_ref()
            .is_some_and(|work| work.tree == work.base.tree)
            && !flight.is_merge
        {
            failure = after_no_change(&history.summary, failure);
        }
        let this = history
            .work
            .as_ref()
            .map(|work| (work.tree.clone(), failure.reason.clone()));
        let is_repeated =
            this.is_some() && std::mem::replace(&mut flight.last_failure, this.clone()) == this;
        let reason = failure.reason.clone();
        self.desk
            .emit(Some(&flight.task.id), Event::AttemptFailed(failure))?;
        // More of the same would fail the same way, but a stronger model is not more of the same.
        match self.crew.project.config.engine.last_fix_model {
            Some(_) if flight.is_escalated => self.block(flight, reason),
            _ if !is_repeated => self.route(flight),
            Some(_) if self.history(flight).failures <= self.crew.settings.max_retries => {
                flight.is_escalated = true;
                self.route(flight)
            }
            _ => self.block(flight, format!("{reason} (twice, with the same change)")),
        }
    }

    /// Sends a flight where its history says that it belongs.
    pub fn route(&mut self, flight: &mut Flight) -> Result<()> {
        let history = self.history(flight);
        let is_current =
            |work: &Work| work.is_finished && work.fingerprint == flight.task.fingerprint();
        let stage = match &history.failure {
            Some(failure) if history.failures > self.crew.settings.max_retries => {
                return self.block(flight, failure.reason.clone());
            }
            None if history.work.as_ref().is_some_and(is_current)
                && flight.conflicts.is_empty() =>
            {
                Stage::Checking
            }
            _ => Stage::NeedsAgent,
        };
        self.move_to(flight, stage);
        Ok(())
    }

    pub fn block(&mut self, flight: &mut Flight, mut reason: String) -> Result<()> {
        self.has_blocked = true;
        let line = &self.lines[flight.line];
        let (branch, mut task) = (&line.branch, flight.task.clone());
        if flight.is_merge {
            reason = format!(
                "\"{}\" into {branch} did not pass: {reason}",
                flight.task.title
            );
            let backlog = &self.desk.board.backlog;
            let Some(owner) = line.owner.as_ref().and_then(|id| backlog.index_of(id)) else {
                let reason = format!("{reason}\nhelp: make that merge by hand, and run again");
                self.halt_with(Outcome::Blocked, reason);
                self.end(flight);
                return Ok(());
            };
            task = backlog.tasks[owner].clone();
            self.record_pick(&task, flight.line)?;
        }
        if let Some(reason) = self.streak.add(&task, &reason) {
            self.halt_with(Outcome::Blocked, reason);
        }
        let kept = self.desk.keep(&task, branch::BLOCKED)?;
        self.desk.emit(
            Some(&task.id),
            Event::TaskBlocked {
                reason,
                kept,
                fingerprint: task.fingerprint(),
            },
        )?;
        self.end(flight);
        if let Some(broken) = self.broken.first() {
            let reason = format!(
                "no work can land while a check fails in a way that cannot be read: {}\n\
                 help: repair that check, or reopen the task with `ralph retry {} --note TEXT`",
                broken.reason,
                text::quoted(&task.id)
            );
            self.halt_with(Outcome::Blocked, reason);
        }
        Ok(())
    }
}

/// What the agent said matters most when it has changed nothing: it is often a question.
fn after_no_change(last_words: &str, failure: Failure) -> Failure {
    let said = match last_words {
        "" => String::new(),
        words => format!(", and said: {}", text::headline(words, 200)),
    };
    let reasons = [format!("the agent changed nothing{said}"), failure.reason];
    let reasons: Vec<_> = reasons
        .into_iter()
        .filter(|reason| !reason.is_empty())
        .collect();
    let evidence = format!(
        "The last agent changed nothing{said}\n\nNobody can answer a question: decide, and do the task.\n\n{}",
        failure.evidence
    );
    Failure::new(reasons.join("; "), evidence.trim_end())
}

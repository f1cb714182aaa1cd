//! The merge queue. Each candidate is built on the one ahead of it and all are checked side by
//! side. A verdict counts only at the head, where the candidate rests on nothing but landed work.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::branch::AWAITING;
use super::flight::{Check, Flight, Stage};
use super::message::{self, Warrant};
use super::review::{self, Ruling};
use super::scheduler::{Message, Scheduler};
use super::screenshots;
use crate::git::Oid;
use crate::journal::Event;
use crate::process;
use crate::verify::{Assessment, Cleared, Failure, Subject};

/// The candidates ahead in one line's queue.
#[derive(Default)]
struct Chain {
    /// The last one's tree.
    tree: Option<Oid>,
    tasks: Vec<usize>,
    unchecked: usize,
}

impl Scheduler<'_, '_, '_> {
    pub fn advance_queues(&mut self) {
        let mut chains: HashMap<usize, Chain> = HashMap::new();
        self.each_flight(|this, flight| {
            if flight.stage != Stage::Checking {
                return Ok(());
            }
            if this.is_held(flight)? {
                flight.check = None;
                return Ok(());
            }
            // Work that will have to wait for a reviewer must not hold up the queue.
            if this.history(flight).review.is_none()
                && this.wants_review(flight)
                && flight.task.verify.is_none()
            {
                let alone = Chain {
                    tree: flight.check.as_ref().map(|check| check.parent.clone()),
                    ..Chain::default()
                };
                this.build(flight, &alone)?;
                return this.judge(flight, true).map(drop);
            }
            let chain = chains.entry(flight.line).or_default();
            // A failure wastes the checks behind it, so few run ahead of the free slots.
            if chain.unchecked > this.crew.verifier.slots {
                return Ok(());
            }
            this.build(flight, chain)?;
            if this.judge(flight, chain.tree.is_none())?
                && let Some(check) = &flight.check
            {
                chain.tree = Some(check.candidate.clone());
                chain
                    .tasks
                    .extend(this.desk.board.backlog.index_of(&flight.task.id));
                chain.unchecked += usize::from(check.result.is_none());
            }
            Ok(())
        });
    }

    fn wants_review(&self, flight: &Flight) -> bool {
        let is_by_agent = !flight.is_merge || !self.history(flight).folders.is_empty();
        self.crew.settings.policy.review && is_by_agent
    }

    /// Gives the flight a candidate on top of `chain`, with its checks under way.
    fn build(&mut self, flight: &mut Flight, chain: &Chain) -> Result<()> {
        let (crew, line) = (self.crew, &self.lines[flight.line]);
        let parent = chain.tree.clone().unwrap_or_else(|| line.tip.tree.clone());
        flight.check.take_if(|check| check.parent != parent);
        if flight
            .check
            .as_ref()
            .is_some_and(|check| check.edition == self.edition)
        {
            return Ok(());
        }
        let (repo, board) = (crew.repo(), &self.desk.board);
        let work = self
            .history(flight)
            .work
            .as_ref()
            .context("there is no work to check")?;
        let merged = repo.merge(&work.base.tree, &parent, &work.tree)?;
        let own = board
            .backlog
            .index_of(&flight.task.id)
            .filter(|_| !flight.is_merge);
        let ticks = line
            .ticks(board)
            .into_iter()
            .chain(chain.tasks.iter().copied())
            .chain(own);
        let candidate = match merged.conflicts.is_empty() {
            true => crew.books.write(
                repo,
                &merged.tree,
                &board.backlog,
                ticks,
                own.map(|_| (&flight.task, work)),
            )?,
            false => merged.tree.clone(),
        };
        if let Some(check) = flight
            .check
            .as_mut()
            .filter(|check| check.candidate == candidate)
        {
            check.edition = self.edition;
            return Ok(());
        }
        let theirs = line
            .incoming
            .as_ref()
            .filter(|_| flight.is_merge)
            .map(|incoming| incoming.tree.clone());
        let subject = Subject {
            parent: parent.clone(),
            candidate: candidate.clone(),
            // The user may change their checks; only agents may not.
            gates: theirs.as_ref().map_or_else(
                || line.gates.clone(),
                |tree| crew.verifier.recipe(tree).gates,
            ),
            merged: theirs,
            proof: flight.task.verify.clone(),
            criteria: flight.task.criteria.clone(),
            books: crew.books.paths(),
            conflicted: work.conflicted.clone(),
        };
        let (number, cancel) = (self.next_number(), flight.cancel.child());
        let is_clean = merged.conflicts.is_empty();
        flight.check = Some(Check {
            number,
            parent,
            merged: merged.tree,
            candidate,
            edition: self.edition,
            conflicts: merged.conflicts,
            cancel: cancel.clone(),
            result: None,
            is_reported: false,
        });
        if is_clean {
            if crew.settings.workers.is_none() {
                // If it passes, the reviewer and the next agent both start from this tree.
                let tree = subject.candidate.clone();
                self.scope.spawn(move || {
                    process::give_way();
                    crew.review_slots.switch_ahead(&tree);
                    crew.agent_slots.switch_ahead(&tree);
                });
            }
            self.spawn(flight.number, move |_| {
                Message::Checked(number, Box::new(crew.verifier.assess(&subject, &cancel)))
            });
            self.desk
                .emit(Some(&flight.task.id), Event::ChecksStarted)?;
        }
        Ok(())
    }

    /// Acts on the flight's check, if it can yet. Returns whether others may build on it.
    fn judge(&mut self, flight: &mut Flight, is_head: bool) -> Result<bool> {
        let Some(check) = &mut flight.check else {
            return Ok(false);
        };
        if !check.conflicts.is_empty() {
            if is_head {
                self.move_to(flight, Stage::NeedsAgent);
            }
            return Ok(false);
        }
        let assessment = match check.result.take() {
            None => return Ok(true),
            Some(Ok(assessment)) => assessment,
            Some(Err(error)) if is_head => return Err(error),
            // A candidate ahead may have broken the set-up.
            error => {
                check.result = error;
                return Ok(false);
            }
        };
        let holds = self.act_on(flight, &assessment, is_head);
        if let Some(check) = &mut flight.check {
            check.result = Some(Ok(assessment));
        }
        holds
    }

    fn act_on(
        &mut self,
        flight: &mut Flight,
        assessment: &Assessment,
        is_head: bool,
    ) -> Result<bool> {
        if self.crew.settings.rounds.is_some() && !flight.is_merge && assessment.changes.is_empty()
        {
            return self.judge_empty_round(flight, assessment).map(|()| false);
        }
        let wants_review = self.wants_review(flight);
        let ruling = match review::rule(
            assessment,
            self.history(flight).review.as_ref(),
            wants_review,
        ) {
            Ruling::Land(_)
                if assessment.changes.is_empty() && !flight.is_merge && !wants_review =>
            {
                let reason = "the work adds nothing to what has landed";
                Ruling::Fail(Failure::new(
                    reason,
                    format!(
                        "Another task made the same change, so {reason}. Do what is left of this task."
                    ),
                ))
            }
            ruling => ruling,
        };
        if !is_head && !matches!(ruling, Ruling::Review) {
            return Ok(matches!(ruling, Ruling::Land(_)));
        }
        if flight
            .check
            .as_mut()
            .is_some_and(|check| !std::mem::replace(&mut check.is_reported, true))
        {
            self.desk.emit(
                Some(&flight.task.id),
                Event::Checked(assessment.evidence.clone()),
            )?;
            if let Err(error) =
                screenshots::show(&self.crew.project.place, &assessment.evidence.screenshots)
            {
                self.desk
                    .warn(None, format!("cannot write .ralph/screenshots: {error:#}"))?;
            }
        }
        match ruling {
            Ruling::Fail(failure) => self.fail(flight, failure)?,
            Ruling::Review => self.move_to(flight, Stage::NeedsReview),
            Ruling::Land(_)
                if self.crew.needs_approvals()
                    && !flight.is_merge
                    && !self.history(flight).is_approved =>
            {
                let kept = self.desk.keep(&flight.task, AWAITING)?;
                self.desk
                    .emit(Some(&flight.task.id), Event::ApprovalNeeded { kept })?;
                self.end(flight);
            }
            Ruling::Land(cleared) => {
                // Someone else may have moved the branch at the last moment.
                if let Err(error) = self.land(flight, assessment, &cleared)
                    && !self.follow_branch(flight.line)?
                {
                    return Err(error);
                }
            }
        }
        Ok(false)
    }

    fn land(
        &mut self,
        flight: &mut Flight,
        assessment: &Assessment,
        cleared: &Cleared,
    ) -> Result<()> {
        let crew = self.crew;
        let check = flight
            .check
            .as_ref()
            .context("there is no candidate to land")?;
        let warrant = match () {
            () if self.history(flight).review.is_some() => Warrant::Reviewed,
            () if !crew.settings.policy.review => Warrant::Unreviewed("turned off"),
            () if flight.is_merge => Warrant::Unreviewed("no agent wrote to this merge"),
            () => Warrant::Unreviewed("the task's own verify command failed before and passes now"),
        };
        let line = &mut self.lines[flight.line];
        anyhow::ensure!(
            check.parent == line.tip.tree,
            "the branch {} has moved since the checks ran",
            line.branch
        );
        match line.incoming.clone().filter(|_| flight.is_merge) {
            None => line.land(
                self.desk,
                crew.books,
                &flight.task,
                &check.candidate,
                cleared.evidence(),
                &warrant,
            )?,
            Some(incoming) => {
                let message = message::for_merge(&incoming.subject, cleared.evidence(), &warrant);
                line.land_merge(
                    self.desk,
                    &flight.task,
                    incoming,
                    &check.candidate,
                    &message,
                )?
            }
        }
        line.gates.clone_from(&assessment.gates);
        self.pace.landing.add(flight.since.elapsed());
        self.streak = Default::default();
        if line.owner.is_none() {
            self.broken.clone_from(&assessment.unreadable);
        }
        self.end(flight);
        self.after_round(flight, assessment)
    }
}

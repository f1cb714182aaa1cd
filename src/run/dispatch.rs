//! Starts agents and reviewers, and takes in what those return.

use std::time::Instant;

use anyhow::{Context, Result};

use super::attempt::{Attempted, Occupant};
use super::brief::{Brief, Conflict};
use super::crew::Errand;
use super::flight::{Flight, Stage, blank_work};
use super::message::Landing;
use super::project::source_name;
use super::review::{self, Exhibit};
use super::scheduler::{Message, Scheduler};
use crate::engine::{Agent, Outcome, Role, Usage};
use crate::git::{Commit, Logged};
use crate::journal::{Event, Review, Work};
use crate::process::Ending;
use crate::project::Files;
use crate::text;
use crate::verify::{Failure, note_conflicts, union, unresolved};

/// How many tasks per worker may be under way. More would only pile up conflicts.
const FLIGHTS_PER_WORKER: usize = 4;
/// How many of the commits that a task conflicts with are described to its resolver.
const RIVALS_SHOWN: usize = 5;

impl<'a> Scheduler<'_, 'a, '_> {
    /// Work that is under way gets the free workers first.
    pub fn dispatch(&mut self) -> Result<()> {
        let workers = self.crew.settings.workers.unwrap_or(1);
        let count = |is_at: fn(Stage) -> bool| {
            self.flights
                .iter()
                .filter(|flight| is_at(flight.stage))
                .count()
        };
        let mut agents = count(|stage| matches!(stage, Stage::Agent { .. }));
        let mut reviewers = count(|stage| stage == Stage::Reviewing);
        self.each_flight(|this, flight| match flight.stage {
            Stage::NeedsReview if reviewers < workers => {
                reviewers += 1;
                this.start_review(flight)
            }
            Stage::NeedsAgent if agents < workers => {
                this.start_agent(flight)?;
                agents += usize::from(flight.has_agent());
                Ok(())
            }
            _ => Ok(()),
        });
        let limit = match self.crew.settings.workers {
            Some(workers) if self.broken.is_empty() => workers * FLIGHTS_PER_WORKER,
            _ => 1,
        };
        self.pick((workers - agents).min(limit.saturating_sub(self.flights.len())))
    }

    /// Whether the flight's work touches a file whose conflict another flight is resolving.
    /// It waits for that one to land, since each would undo the other's merge.
    pub fn is_held(&self, flight: &mut Flight) -> Result<bool> {
        let has_first_right = self
            .reserved
            .values()
            .any(|&holder| holder == flight.number);
        let Some(work) = self
            .history(flight)
            .work
            .as_ref()
            .filter(|_| !self.reserved.is_empty() && !has_first_right)
        else {
            return Ok(false);
        };
        if flight.touched.is_none() {
            flight.touched = Some(
                self.crew
                    .repo()
                    .changed_paths(&work.base.tree, &work.tree)?,
            );
        }
        Ok(flight
            .touched
            .iter()
            .flatten()
            .any(|path| self.reserved.contains_key(path)))
    }

    /// Moves the task's work onto the tip of its line, and gives it to an agent unless it is held.
    pub fn start_agent(&mut self, flight: &mut Flight) -> Result<()> {
        if self.is_held(flight)? || self.is_out_of_rounds() {
            return Ok(());
        }
        let (crew, repo) = (self.crew, self.crew.repo());
        let (history, tip) = (self.history(flight), self.lines[flight.line].tip.clone());
        let before = history
            .work
            .clone()
            .unwrap_or_else(|| blank_work(&flight.task, &tip));
        let merged = repo.merge(&before.base.tree, &tip.tree, &before.tree)?;
        let left_over = unresolved(repo, &before.tree, &before.conflicted)?;
        let mut work = Work {
            base: tip.clone(),
            tree: merged.tree,
            is_finished: false,
            ..before.clone()
        };
        note_conflicts(
            repo,
            &mut work.conflicted,
            &merged.conflicts,
            [&before.base.tree, &tip.tree, &before.tree],
        )?;

        let mut paths = [
            merged.conflicts,
            left_over.clone(),
            std::mem::take(&mut flight.conflicts),
        ]
        .concat();
        paths.sort();
        paths.dedup();
        let role = if paths.is_empty() {
            Role::Implement
        } else {
            Role::Resolve
        };
        let finishes = role == Role::Implement
            || !left_over.is_empty()
            || (before.is_finished && history.failure.is_none());
        if role == Role::Implement {
            work.fingerprint = flight.task.fingerprint();
        }
        let agent = self.choose_agent(flight)?;
        let conflict = Conflict {
            rivals: self.rivals(&before.base, &tip, &paths)?,
            paths,
        };
        let brief = self.brief_for_work(flight, &work, &conflict)?;
        let errand = self.errand(flight, role, agent, brief);
        flight.since = Instant::now();
        self.launched += usize::from(role == Role::Implement);

        let id = Some(flight.task.id.as_str());
        if role == Role::Resolve {
            for path in conflict
                .paths
                .iter()
                .filter(|_| self.lines[flight.line].owner.is_none())
            {
                self.reserved.entry(path.clone()).or_insert(flight.number);
            }
            self.desk.emit(
                id,
                Event::Conflicted {
                    paths: conflict.paths,
                },
            )?;
        }
        self.desk.emit(
            id,
            Event::AttemptStarted {
                role,
                attempt: errand.attempt,
                folder: errand.folder.clone(),
            },
        )?;
        let occupant = Occupant {
            source: source_name(repo, &self.desk.board.backlog),
            branch: self.desk.board.branch.clone(),
            identity: flight.task.identity(),
            work,
        };
        let cancel = flight.cancel.clone();
        self.move_to(flight, Stage::Agent { role, finishes });
        self.spawn(flight.number, move |tell| {
            Message::Attempted(Box::new(crew.attempt(&errand, &occupant, &cancel, tell)))
        });
        if crew.settings.workers.is_none() {
            let board = &self.desk.board;
            let mut ticks = self.lines[flight.line].ticks(board);
            ticks.extend(board.backlog.index_of(&flight.task.id));
            (self.scope).spawn(crew.books.write_ahead(repo, &board.backlog, ticks));
        }
        Ok(())
    }

    /// The task's own agent or the run's, with the stronger model for a last fix.
    fn choose_agent(&self, flight: &mut Flight) -> Result<Agent> {
        let (settings, failures) = (self.crew.settings, self.history(flight).failures);
        let (cast, agent) = (&settings.cast, settings.cast.agent_for(&flight.task)?);
        let stronger = self.crew.project.config.engine.last_fix_model.clone();
        if stronger.is_none() || cast.is_stand_in || agent.engine() != cast.agent.engine() {
            return Ok(agent);
        }
        flight.is_escalated |= failures > 0 && failures == settings.max_retries;
        Ok(match flight.is_escalated {
            true => agent.with_model(stronger),
            false => agent,
        })
    }

    fn brief_for_work(&self, flight: &Flight, work: &Work, conflict: &Conflict) -> Result<String> {
        let (crew, line) = (self.crew, &self.lines[flight.line]);
        let gates = union(&line.gates, &crew.verifier.recipe(&work.tree).gates);
        let files = crew.verifier.files(&work.base.tree);
        let guide = crew.guide.as_ref().filter(|_| conflict.paths.is_empty());
        let map = guide.map_or_else(Vec::new, |it| it.map(&work.tree, &flight.task));
        let brief = self.brief(flight, &files);
        brief.for_work(crew.books, &gates, &self.broken, conflict, &map)
    }

    /// What the commits that changed `paths` since `base` were for.
    fn rivals(&self, base: &Commit, tip: &Commit, paths: &[String]) -> Result<Vec<String>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let mut revisions = vec![tip.id.to_string(), format!("^{}", base.id), "--".into()];
        revisions.extend(
            paths
                .iter()
                .filter(|path| !path.contains('\n'))
                .map(|path| format!(":(literal){path}")),
        );
        let backlog = &self.desk.board.backlog;
        let commits = self.crew.repo().log(&revisions)?;
        let intent = |logged: &Logged| {
            let task =
                Landing::read(logged).and_then(|landing| backlog.index_of(&landing.identity.id));
            let message = logged
                .message
                .split("\n\nRalph-")
                .next()
                .unwrap_or_default();
            let intent = match task.map(|task| &backlog.tasks[task]) {
                Some(task) => format!("Task {}: {message}\n\n{}", task.id, task.description),
                None => message.into(),
            };
            text::clip(&text::plain(&intent), 2000)
        };
        Ok(commits
            .iter()
            .rev()
            .take(RIVALS_SHOWN)
            .map(intent)
            .collect())
    }

    fn brief<'b>(&'b self, flight: &'b Flight, files: &'b dyn Files) -> Brief<'b> {
        Brief {
            project: self.crew.project,
            settings: self.crew.settings,
            board: &self.desk.board,
            task: &flight.task,
            files,
        }
    }

    fn errand(&self, flight: &Flight, role: Role, agent: Agent, brief: String) -> Errand {
        Errand {
            role,
            agent,
            task: flight.task.clone(),
            attempt: (self.history(flight).attempts + u32::from(role == Role::Implement)).max(1),
            brief,
            images: Vec::new(),
            folder: self
                .crew
                .verifier
                .source
                .new_path(&format!("{role} {}", flight.task.id)),
        }
    }

    pub fn agent_finished(&mut self, flight: &mut Flight, attempted: Attempted) -> Result<()> {
        let Stage::Agent { role, finishes } =
            std::mem::replace(&mut flight.stage, Stage::NeedsAgent)
        else {
            return Ok(());
        };
        let Attempted {
            work,
            only_wrote_books,
            usage,
            outcome,
            slot,
        } = attempted;
        let id = flight.task.id.clone();
        let Some(mut work) = work else {
            self.spend(&usage)?;
            return outcome.map(drop);
        };
        let is_unchanged = work.tree == work.base.tree && !flight.is_merge;
        let report = outcome
            .as_ref()
            .ok()
            .and_then(|outcome| outcome.report.clone())
            .unwrap_or_default();
        if let (Ok(outcome), true, None) = (&outcome, is_unchanged, &report.summary) {
            let words = text::one_line(&outcome.message);
            work.summary =
                words[words.ceil_char_boundary(words.len().saturating_sub(200))..].into();
        }
        work.is_finished = finishes && outcome.is_ok();
        work.date = jiff::ZonedDateTime::now().date().to_string();
        flight.touched = None;
        let counts = role == Role::Implement && outcome.is_ok();
        self.desk.emit(
            Some(&id),
            Event::AgentFinished {
                work,
                usage,
                counts,
            },
        )?;
        slot.map_or(Ok(()), |slot| slot.vacate())?;
        self.spend(&usage)?;
        self.pace
            .agent
            .add(std::mem::replace(&mut flight.since, Instant::now()).elapsed());

        let Outcome {
            ending, message, ..
        } = outcome?;
        let rounds = self.crew.settings.rounds.as_ref();
        if role == Role::Implement {
            flight.has_promise = rounds.is_some_and(|rounds| rounds.is_promised(&message));
        }
        let has_ended_well = ending.is_success() || ending == Ending::Stopped;
        if let Some(why) = report.blocked {
            let failure = Failure::new(
                format!("the agent is blocked: {why}"),
                format!("The last agent reported that it was blocked: {why}"),
            );
            let reason = failure.reason.clone();
            self.desk.emit(Some(&id), Event::AttemptFailed(failure))?;
            return self.block(flight, reason);
        }
        if !is_unchanged {
            flight.has_idled = false;
            if !has_ended_well {
                self.desk.warn(
                    Some(&id),
                    format!("the agent {ending}; its work is checked as it stands"),
                )?;
            }
            return self.route(flight);
        }
        // Only a reviewer can confirm that a task needed no change.
        let cause = match () {
            () if only_wrote_books => {
                "edits to the task file, the notes and .ralph/ are dropped".into()
            }
            () if !has_ended_well => format!("it {ending}"),
            () if !self.crew.settings.policy.review && !flight.has_promise => String::new(),
            () => return self.route(flight),
        };
        match rounds {
            Some(_) => self.idle_round(flight, Failure::new(cause.clone(), cause)),
            None => self.fail(flight, Failure::new(cause.clone(), cause)),
        }
    }

    fn start_review(&mut self, flight: &mut Flight) -> Result<()> {
        let (crew, tip) = (self.crew, self.lines[flight.line].tip.clone());
        let (check, assessment) = flight
            .check
            .as_ref()
            .zip(flight.assessment())
            .context("a review needs checked work")?;
        let diff = review::diff(
            crew.repo(),
            &check.parent,
            &check.merged,
            &assessment.changes,
        )?;
        let files = crew.verifier.files(&check.parent);
        let brief = self
            .brief(flight, &files)
            .for_review(&assessment.evidence, &diff)?;
        let errand = Errand {
            images: assessment.evidence.screenshots.clone(),
            ..self.errand(
                flight,
                Role::Review,
                crew.settings.cast.reviewer.clone(),
                brief,
            )
        };
        let findings = assessment
            .evidence
            .findings
            .iter()
            .map(|finding| finding.id.clone());
        let exhibit = Exhibit {
            tree: check.candidate.clone(),
            head: tip.id,
            findings: findings.collect(),
        };
        self.desk.emit(
            Some(&flight.task.id),
            Event::ReviewStarted {
                folder: errand.folder.clone(),
            },
        )?;
        let cancel = flight.cancel.clone();
        self.move_to(flight, Stage::Reviewing);
        self.spawn(flight.number, move |tell| {
            let mut usage = Usage::default();
            let review = crew.review(&errand, exhibit, &mut usage, &cancel, tell);
            Message::Reviewed(usage, review)
        });
        Ok(())
    }

    pub fn review_finished(
        &mut self,
        flight: &mut Flight,
        usage: Usage,
        review: Result<Option<Review>>,
    ) -> Result<()> {
        flight.stage = Stage::NeedsReview;
        let verdict = review.as_ref().ok().cloned().flatten();
        self.desk.emit(
            Some(&flight.task.id),
            Event::Reviewed {
                review: verdict,
                usage,
            },
        )?;
        self.spend(&usage)?;
        let Some(review) = review? else {
            let reason = "its checks passed, but the reviewer gave no verdict; an --agent-cmd must \
                          write one to $RALPH_REPORT when RALPH_ROLE is review, or run with --no-review";
            return self.block(flight, reason.into());
        };
        let is_edited = self
            .history(flight)
            .work
            .as_ref()
            .is_some_and(|work| work.fingerprint != flight.task.fingerprint());
        match flight
            .assessment()
            .and_then(|assessment| review::objection(assessment, &review))
        {
            Some(failure) if !is_edited => self.fail(flight, failure),
            _ => self.route(flight),
        }
    }
}

//! Picks tasks, starts their agents and reviewers, and takes in what those return.

use anyhow::{Context, Result};

use super::attempt::{Attempted, Occupant};
use super::branch::{self, PER_TASK};
use super::brief::{Brief, Conflict};
use super::crew::Errand;
use super::flight::{Flight, Stage};
use super::line::Line;
use super::message::Landing;
use super::project::source_name;
use super::review::{self, Exhibit};
use super::schedule;
use super::scheduler::{Message, Scheduler};
use crate::backlog::Task;
use crate::engine::{Role, Usage};
use crate::git::Commit;
use crate::journal::{Event, History, Review, Work};
use crate::process::Ending;
use crate::project::Files;
use crate::text;
use crate::verify::{Failure, note_conflicts, unresolved};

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

    /// Starts up to `room` flights.
    fn pick(&mut self, mut room: usize) -> Result<()> {
        let is_shared = self.desk.board.branch != PER_TASK;
        if room == 0 || self.halt.is_some() || (is_shared && self.needs_merge(0)?) {
            return Ok(());
        }
        let (board, settings) = (&self.desk.board, self.crew.settings);
        for index in schedule::ready(&board.backlog, &board.states(), settings.workers.is_some()) {
            let task = &self.desk.board.backlog.tasks[index];
            if room == 0 || settings.max_tasks.is_some_and(|most| self.picked >= most) {
                break;
            }
            let is_passed_over = self.only.as_ref().is_some_and(|only| *only != task.id)
                || self.stranded.iter().any(|(id, _)| *id == task.id);
            if is_passed_over {
                continue;
            }
            let task = task.clone();
            let line = if is_shared { 0 } else { self.own_line(index)? };
            let flying = self.flights.len();
            if !self.needs_merge(line)? {
                self.picked += 1;
                self.pick_task(task, line)?;
            }
            room -= self.flights.len() - flying;
        }
        Ok(())
    }

    fn pick_task(&mut self, task: Task, line: usize) -> Result<()> {
        let branch = self.lines[line].branch.clone();
        self.desk.emit(
            Some(&task.id),
            Event::TaskPicked {
                identity: task.identity(),
                branch,
            },
        )?;
        let (repo, history) = (self.crew.repo(), self.desk.board.histories.entry(&task.id));
        // Git prunes work that no branch holds, once it is weeks old.
        let is_pruned = |work: &mut Work| {
            [&work.tree, &work.base.id]
                .iter()
                .any(|oid| matches!(repo.look_up(oid.as_str()), Ok(None)))
        };
        if history.work.take_if(is_pruned).is_some() {
            history.failure = None;
        }
        self.desk.adopt_kept(self.crew.books, &task.id)?;
        self.take_off(task, line, None);
        Ok(())
    }

    /// `conflicts` is set for a merge.
    fn take_off(&mut self, task: Task, line: usize, conflicts: Option<Vec<String>>) {
        let mut flight = Flight {
            number: self.next_number(),
            task,
            line,
            is_merge: conflicts.is_some(),
            stage: Stage::NeedsAgent,
            cancel: self.cancel.child(),
            conflicts: conflicts.unwrap_or_default(),
            touched: None,
            check: None,
        };
        let result = self.route(&mut flight).and_then(|()| match flight.stage {
            Stage::NeedsAgent => self.start_agent(&mut flight),
            _ => Ok(()),
        });
        self.absorb(&flight, result);
        self.flights.push(flight);
    }

    /// The line of a task that has a branch to itself, on top of those of its dependencies.
    fn own_line(&mut self, index: usize) -> Result<usize> {
        let (board, repo) = (&self.desk.board, self.crew.repo());
        let task = &board.backlog.tasks[index];
        if let Some(line) = self
            .lines
            .iter()
            .position(|line| line.owner.as_ref() == Some(&task.id))
        {
            return Ok(line);
        }
        let is_taken = |name: &str| self.lines.iter().any(|line| line.branch == name);
        let name = match &board.history(&task.id).branch {
            Some(name) => name.clone(),
            None => branch::unused(repo, &branch::for_task("ralph", task), is_taken)?,
        };
        let mut awaited = std::collections::VecDeque::from_iter(
            repo.branch(&name)?.map(|tip| (name.clone(), tip)),
        );
        for other in schedule::prerequisites(&board.backlog, index, false) {
            let commit = board
                .landing(other)
                .map(|landing| repo.commit(landing.commit.as_str()));
            let id = board.backlog.tasks[other].id.clone();
            awaited.extend(commit.transpose()?.flatten().map(|commit| (id, commit)));
        }
        let tip = awaited
            .pop_front()
            .map_or_else(|| self.root.clone(), |(_, commit)| commit);
        awaited.extend(
            self.base
                .clone()
                .map(|base| ("the base branch".into(), base)),
        );
        self.lines.push(Line {
            owner: Some(task.id.clone()),
            gates: self.crew.verifier.recipe(&self.root.tree).gates,
            awaited,
            ..Line::new(repo, &name, tip, false)?
        });
        Ok(self.lines.len() - 1)
    }

    /// Whether a merge has to land on `line` before any task. Starts it if need be.
    fn needs_merge(&mut self, index: usize) -> Result<bool> {
        let (repo, line) = (self.crew.repo(), &mut self.lines[index]);
        line.look_for_incoming(repo)?;
        let Some(incoming) = &line.incoming else {
            return Ok(false);
        };
        if self.flights.iter().any(|flight| flight.line == index) {
            return Ok(true);
        }
        let task = Task {
            id: line
                .owner
                .as_ref()
                .map_or("(merge)".into(), |owner| format!("(merge for {owner})")),
            title: incoming.subject.clone(),
            description:
                "This is a merge, and both of its sides are finished work. Make them work \
                          together, and keep the behaviour and the tests of each."
                    .into(),
            ..Task::default()
        };
        let merged =
            self.crew
                .books
                .merge(repo, &incoming.ancestor, &line.tip.tree, &incoming.tree)?;
        let mut work = Work {
            tree: merged.tree,
            is_finished: true,
            ..blank_work(&task, &line.tip)
        };
        let sides = [&incoming.ancestor, &line.tip.tree, &incoming.tree];
        note_conflicts(repo, &mut work.conflicted, &merged.conflicts, sides)?;
        *self.desk.board.histories.entry(&task.id) = History {
            work: Some(work),
            ..History::default()
        };
        self.take_off(task, index, Some(merged.conflicts));
        Ok(true)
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
    fn start_agent(&mut self, flight: &mut Flight) -> Result<()> {
        if self.is_held(flight)? {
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
        let conflict = Conflict {
            rivals: self.rivals(&before.base, &tip, &paths)?,
            paths,
        };
        let gates = crate::verify::union(
            &self.lines[flight.line].gates,
            &crew.verifier.recipe(&work.tree).gates,
        );
        let files = crew.verifier.files(&tip.tree);
        let brief =
            self.brief(flight, &files)
                .for_work(crew.books, &gates, &self.broken, &conflict)?;
        let errand = self.errand(flight, role, brief);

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
        Ok(())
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
        let intent = |logged: &crate::git::Logged| {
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

    fn errand(&self, flight: &Flight, role: Role, brief: String) -> Errand {
        Errand {
            role,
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

        let ending = outcome?.ending;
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
            () if !self.crew.settings.policy.review => String::new(),
            () => return self.route(flight),
        };
        self.fail(flight, Failure::new(cause.clone(), cause))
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
            &check.candidate,
            &assessment.changes,
        )?;
        let files = crew.verifier.files(&check.parent);
        let brief = self
            .brief(flight, &files)
            .for_review(&assessment.evidence, &diff)?;
        let errand = Errand {
            images: assessment.evidence.screenshots.clone(),
            ..self.errand(flight, Role::Review, brief)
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

/// Work that has not begun.
fn blank_work(task: &Task, tip: &Commit) -> Work {
    Work {
        base: tip.clone(),
        tree: tip.tree.clone(),
        is_finished: false,
        fingerprint: task.fingerprint(),
        date: String::new(),
        summary: String::new(),
        learnings: Vec::new(),
        conflicted: Default::default(),
    }
}

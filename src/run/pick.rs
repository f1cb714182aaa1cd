//! Picks the next tasks, and the merges that have to come before them.

use std::collections::{HashSet, VecDeque};
use std::time::Instant;

use anyhow::Result;

use super::branch::{self, PER_TASK};
use super::flight::{Flight, Stage, blank_work};
use super::line::Line;
use super::schedule::{self, State};
use super::scheduler::Scheduler;
use crate::backlog::Task;
use crate::journal::{Event, History, Work};
use crate::verify::note_conflicts;

impl Scheduler<'_, '_, '_> {
    /// Starts up to `room` flights.
    pub fn pick(&mut self, mut room: usize) -> Result<()> {
        let is_shared = self.desk.board.branch != PER_TASK;
        if room == 0
            || self.halt.is_some()
            || self.crew.brake.is_winding_down()
            || (is_shared && self.needs_merge(0)?)
        {
            return Ok(());
        }
        let (board, settings) = (&self.desk.board, self.crew.settings);
        let (mut states, is_parallel) = (board.states(), settings.workers.is_some());
        // In a serial run, each task starts from the one before it.
        if !is_parallel && states.contains(&State::AwaitingApproval) {
            return Ok(());
        }
        let mut ranked = schedule::ready(&board.backlog, &states, is_parallel);
        let ready: HashSet<_> = ranked.iter().copied().collect();
        // A task on the critical path must not lose its worker by the moment that a check takes.
        let landing = self.flights.iter().filter(|flight| {
            flight.is_past_its_agent() && self.pace.expects_soon(flight.since.elapsed())
        });
        let landing = landing.filter_map(|flight| board.backlog.index_of(&flight.task.id));
        let landing: Vec<_> = landing
            .filter(|&task| !board.backlog.graph.dependants(task).is_empty())
            .collect();
        if !landing.is_empty() {
            landing
                .into_iter()
                .for_each(|task| states[task] = State::Done);
            ranked = schedule::ready(&board.backlog, &states, is_parallel);
        }
        for index in ranked {
            let task = &self.desk.board.backlog.tasks[index];
            if room == 0 {
                break;
            }
            let is_new = !self.desk.board.history(&task.id).is_approved;
            let is_passed_over = (is_new
                && settings.max_tasks.is_some_and(|most| self.picked >= most))
                || self.only.as_ref().is_some_and(|only| *only != task.id)
                || self.stranded.iter().any(|(id, _)| *id == task.id);
            if is_passed_over {
                continue;
            }
            if !ready.contains(&index) {
                room -= 1;
                continue;
            }
            let task = task.clone();
            let line = if is_shared { 0 } else { self.own_line(index)? };
            let flying = self.flights.len();
            if !self.needs_merge(line)? {
                self.picked += usize::from(is_new);
                self.pick_task(task, line)?;
            }
            room -= self.flights.len() - flying;
        }
        Ok(())
    }

    /// From here on, the journal means `task` as it is worded now by its id.
    pub fn record_pick(&mut self, task: &Task, line: usize) -> Result<()> {
        let event = Event::TaskPicked {
            identity: task.identity(),
            branch: self.lines[line].branch.clone(),
        };
        self.desk.emit(Some(&task.id), event)
    }

    fn pick_task(&mut self, task: Task, line: usize) -> Result<()> {
        self.record_pick(&task, line)?;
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
            since: Instant::now(),
            last_failure: None,
            is_escalated: false,
            has_promise: false,
            has_idled: false,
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
        let mut awaited = VecDeque::from_iter(repo.branch(&name)?.map(|tip| (name.clone(), tip)));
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
}

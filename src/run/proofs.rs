//! Runs the `verify` command of each landed task once more, on the branch as it has ended up.

use anyhow::{Context, Result};

use super::board::Board;
use super::branch::PER_TASK;
use super::crew::Crew;
use super::desk::Desk;
use super::line::Line;
use super::past::Past;
use super::schedule::State;
use crate::git::{Commit, Oid};
use crate::journal::{Event, Outcome, ids_today};
use crate::process::Cancel;
use crate::verify::{Probe, setup_error};

/// Returns the ids of the tasks whose proof no longer holds.
pub fn recheck(crew: &Crew, desk: &mut Desk, line: &Line, cancel: &Cancel) -> Result<Vec<String>> {
    let (board, repo) = (&desk.board, crew.repo());
    let mut proofs = Vec::new();
    for index in line
        .ticks(board)
        .into_iter()
        .filter(|_| line.published.is_some())
    {
        let task = &board.backlog.tasks[index];
        let landing = board
            .landing(index)
            .filter(|landing| !landing.is_override && board.commit(index).is_some());
        if let Some((command, landing)) = task.verify.as_ref().zip(landing) {
            proofs.push((
                task.id.clone(),
                landing.commit.clone(),
                Probe::proof(command, &crew.project.place.package),
            ));
        }
    }
    let probes: Vec<_> = proofs.iter().map(|(_, _, probe)| probe.clone()).collect();
    let results = crew
        .verifier
        .run(&line.tip.tree, &probes, cancel)
        .map_err(setup_error)?;
    let mut broken = Vec::new();
    for ((id, landed, probe), _) in proofs
        .into_iter()
        .zip(results)
        .filter(|(_, ran)| !ran.ending.is_success())
    {
        if holds(crew, &line.tip.tree, &probe, cancel)? {
            desk.warn(
                Some(&id),
                "its proof is flaky: it failed on the branch, and then passed",
            )?;
            continue;
        }
        let since = repo.first_parents(&landed, &line.tip.id)?;
        // It held at `landed` and fails at the last of `since`.
        let (mut low, mut high) = (0, since.len().saturating_sub(1));
        while low < high {
            let middle = low.midpoint(high);
            let commit = repo.commit(since[middle].as_str())?;
            let tree = commit.context("a commit has vanished")?.tree;
            if holds(crew, &tree, &probe, cancel)? {
                low = middle + 1
            } else {
                high = middle
            }
        }
        let broken_by = since.get(low).unwrap_or(&landed).clone();
        let subject = repo.subject(&broken_by)?;
        desk.emit(
            Some(&id),
            Event::ProofBroken {
                command: probe.command.clone(),
                broken_by,
                subject,
            },
        )?;
        broken.push(id);
    }
    Ok(broken)
}

/// One failure blames no commit, since the proof may be flaky.
fn holds(crew: &Crew, tree: &Oid, probe: &Probe, cancel: &Cancel) -> Result<bool> {
    let verifier = crew.verifier;
    Ok(verifier.run_one(tree, probe, cancel)?.ending.is_success()
        || verifier.run_again(tree, probe, cancel)?.ending.is_success())
}

/// A proof that an earlier run found broken. A merge does not mend it, so it is tried until it holds.
#[derive(Clone)]
pub struct Doubt {
    pub task: String,
    broken_by: Oid,
    subject: String,
}

impl Doubt {
    pub fn all(board: &Board, past: &Past) -> Vec<Doubt> {
        let is_broken = |event: &Event| matches!(event, Event::ProofBroken { .. });
        let records: Vec<_> = past.0.iter().map(|entry| &entry.record).collect();
        let mut doubts = Vec::<Doubt>::new();
        if !records.iter().any(|record| is_broken(&record.event)) {
            return doubts;
        }
        for (record, id) in records.iter().zip(ids_today(&records, &board.backlog)) {
            match (&record.event, id) {
                (
                    Event::RunEnded {
                        outcome: Outcome::Done,
                        ..
                    },
                    _,
                ) => doubts.clear(),
                (Event::TaskLanded { .. }, Some(id)) => doubts.retain(|doubt| doubt.task != id),
                (
                    Event::ProofBroken {
                        broken_by, subject, ..
                    },
                    Some(id),
                ) => {
                    doubts.retain(|doubt| doubt.task != id);
                    doubts.push(Doubt {
                        task: id.into(),
                        broken_by: broken_by.clone(),
                        subject: subject.clone(),
                    });
                }
                _ => {}
            }
        }
        doubts.retain(|doubt| doubt.proof(board).is_some());
        doubts
    }

    /// The task and its command, while it is done and has one.
    fn proof<'b>(&self, board: &'b Board) -> Option<(usize, &'b str)> {
        let index = board.backlog.index_of(&self.task)?;
        let command = board.backlog.tasks[index].verify.as_deref()?;
        (board.state(index) == State::Done).then_some((index, command))
    }

    /// Whether the proof still fails. `tip` has all that the checkout has merged.
    pub fn stands(
        &self,
        crew: &Crew,
        desk: &mut Desk,
        tip: &Commit,
        cancel: &Cancel,
    ) -> Result<bool> {
        let (board, repo) = (&desk.board, crew.repo());
        let Some((index, command)) = self.proof(board) else {
            return Ok(false);
        };
        let mut tree = board.landing(index).is_none().then(|| tip.tree.clone());
        // Otherwise the run's one branch has the task, and `recheck` has tried it.
        if board.branch == PER_TASK && repo.commit(self.broken_by.as_str())?.is_some() {
            for name in board.branches(repo)? {
                let own = repo.branch(&name)?.context("the branch has vanished")?;
                let has = |tip: &Oid| {
                    let fork = repo.merge_base(tip, &self.broken_by)?;
                    anyhow::Ok(fork.is_some_and(|fork| fork.id == self.broken_by))
                };
                if has(&own.id)? && !has(&tip.id)? {
                    tree = Some(own.tree);
                }
            }
        }
        let Some(tree) = tree else { return Ok(false) };
        let probe = Probe::proof(command, &crew.project.place.package);
        if holds(crew, &tree, &probe, cancel).map_err(setup_error)? {
            return Ok(false);
        }
        let event = Event::ProofBroken {
            command: probe.command,
            broken_by: self.broken_by.clone(),
            subject: self.subject.clone(),
        };
        desk.emit(Some(&self.task), event).map(|()| true)
    }
}

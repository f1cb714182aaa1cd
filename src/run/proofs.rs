//! Runs the `verify` command of each landed task once more, on the branch as it has ended up.

use anyhow::{Context, Result};

use super::crew::Crew;
use super::desk::Desk;
use super::line::Line;
use crate::git::Oid;
use crate::journal::Event;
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
        let holds = |commit: &Oid| {
            let tree = repo
                .commit(commit.as_str())?
                .context("a commit has vanished")?
                .tree;
            anyhow::Ok(
                crew.verifier
                    .run_one(&tree, &probe, cancel)?
                    .ending
                    .is_success(),
            )
        };
        let since = repo.first_parents(&landed, &line.tip.id)?;
        // It held at `landed` and fails at the last of `since`.
        let (mut low, mut high) = (0, since.len().saturating_sub(1));
        while low < high {
            let middle = low.midpoint(high);
            if holds(&since[middle])? {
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

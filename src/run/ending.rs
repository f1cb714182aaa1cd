//! How a run has ended.

use anyhow::Result;

use super::board::Board;
use super::branch::PER_TASK;
use super::crew::Crew;
use super::desk::Desk;
use super::proofs::{self, Doubt};
use super::schedule::{self, State};
use super::scheduler::{Aftermath, Halt};
use crate::git::Commit;
use crate::journal::Outcome;
use crate::process::Cancel;
use crate::text;

/// Runs the proofs once more, and says how the run has ended.
pub fn finish(
    crew: &Crew,
    desk: &mut Desk,
    aftermath: Aftermath,
    (doubts, root): (&[Doubt], &Commit),
    cancel: &Cancel,
) -> Result<(Outcome, Option<String>)> {
    let Aftermath {
        lines,
        halt,
        stranded,
        only,
        has_blocked,
    } = aftermath;
    let mut broken = Vec::new();
    if halt
        .as_ref()
        .is_none_or(|halt| halt.outcome != Outcome::Failed)
    {
        for line in &lines {
            broken.extend(proofs::recheck(crew, desk, line, cancel)?);
        }
        let shared = lines.first().filter(|_| desk.board.branch != PER_TASK);
        let tip = shared.map_or(root, |line| &line.tip);
        for doubt in doubts {
            if !broken.contains(&doubt.task) && doubt.stands(crew, desk, tip, cancel)? {
                broken.push(doubt.task.clone());
            }
        }
    }
    let concluded = conclude(&desk.board, only.as_deref(), has_blocked);
    // A limit that is reached with the last task has stopped nothing.
    let halt = halt.filter(|halt| halt.outcome != Outcome::Stopped || concluded.0 != Outcome::Done);
    let (outcome, reason) = if let Some(Halt { outcome, reason }) = halt {
        (outcome, Some(reason))
    } else if let Some((id, why)) = stranded.first() {
        let reason = format!(
            "{id} passed its checks and did not land, because {why}\nhelp: commit or stash them, and run again"
        );
        (Outcome::Blocked, Some(reason))
    } else if crew.brake.is_winding_down() && desk.board.states().contains(&State::Pending) {
        (Outcome::Stopped, Some("`ralph stop` was run".into()))
    } else {
        concluded
    };
    Ok(match broken.is_empty() {
        true => (outcome, reason),
        false => (
            Outcome::Blocked,
            reason.or(Some(format!(
                "the proof of {} no longer passes",
                text::some_of(&broken, 5)
            ))),
        ),
    })
}

/// How a run that nothing halted has ended. `has_blocked` is whether it blocked a task itself.
pub fn conclude(board: &Board, only: Option<&str>, has_blocked: bool) -> (Outcome, Option<String>) {
    let states = board.states();
    let is_left = |task: usize| !matches!(states[task], State::Done | State::Skipped);
    if let Some(task) = states
        .iter()
        .position(|&state| state == State::AwaitingApproval)
    {
        let id = text::quoted(&board.backlog.tasks[task].id);
        return (
            Outcome::Stopped,
            Some(format!(
                "{id} awaits your approval\nhelp: `ralph approve {id}` lands it, and `ralph reject {id}` discards it"
            )),
        );
    }
    if let Some(id) = only {
        let is_left = board.backlog.index_of(id).is_some_and(is_left);
        return (
            if is_left {
                Outcome::Blocked
            } else {
                Outcome::Done
            },
            None,
        );
    }
    if !(0..states.len()).any(is_left) {
        (Outcome::Done, None)
    } else if has_blocked || schedule::ready(&board.backlog, &states, false).is_empty() {
        (Outcome::Blocked, None)
    } else {
        (
            Outcome::Stopped,
            Some("the limit on tasks was reached".into()),
        )
    }
}

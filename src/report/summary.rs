//! What a user reads when a run has ended: what landed, what did not, and what to type next.

use std::time::Duration;

use super::narration::destination;
use super::status::Status;
use super::{elapsed, spending};
use crate::engine::Usage;
use crate::journal::Outcome;
use crate::run::{Ended, State, prerequisites};
use crate::text::{self, count, quoted};

/// Longer lists are in `ralph status`.
const LIST_LIMIT: usize = 20;

/// `again` is the command that resumes the run, and `place` the options that find its task file.
pub fn summary(ended: &Ended, usage: &Usage, time: Duration, again: &str, place: &str) -> String {
    let board = &ended.board;
    let status = Status::of(board, false);
    let mut lines = Vec::new();
    let mut section = |heading: String, items: Vec<String>| {
        if !items.is_empty() {
            lines.push(heading);
            lines.extend(
                items
                    .iter()
                    .take(LIST_LIMIT)
                    .map(|item| format!("  {item}")),
            );
            lines.extend(
                (items.len() > LIST_LIMIT)
                    .then(|| format!("  and {} more", items.len() - LIST_LIMIT)),
            );
        }
    };
    let name = |task: usize| {
        format!(
            "{}: {}",
            status.tasks[task].id,
            text::headline(status.tasks[task].title, 100)
        )
    };

    let landed = board.landed().filter_map(|task| {
        let own = board
            .history(status.tasks[task].id)
            .branch
            .as_ref()
            .filter(|own| **own != board.branch && board.branch == crate::run::PER_TASK);
        let own = own.map_or(String::new(), |own| format!(" ({own})"));
        Some(format!(
            "{} {}{own}",
            board.commit(task)?.short(),
            name(task)
        ))
    });
    section(
        format!("Landed on {}:", destination(&board.branch)),
        landed.collect(),
    );

    let remarks = |state: State| {
        let tasks = status
            .tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| task.status == state);
        let remark = |(index, task): (usize, &super::TaskStatus)| {
            let kept = task
                .kept
                .map_or(String::new(), |kept| format!("\n    its work is on {kept}"));
            Some(format!(
                "{}\n    {}{kept}",
                name(index),
                text::one_line(task.reason.as_ref()?)
            ))
        };
        tasks.filter_map(remark).collect::<Vec<_>>()
    };
    section("Landed, and needs a look:".into(), remarks(State::Done));
    section("Blocked:".into(), remarks(State::Blocked));

    let pending =
        (0..status.tasks.len()).filter(|&task| status.tasks[task].status == State::Pending);
    let left = pending.enumerate().map(|(place, task)| {
        let earlier = if place < LIST_LIMIT {
            prerequisites(&board.backlog, task, false)
        } else {
            Vec::new()
        };
        let unmet = earlier
            .iter()
            .map(|&other| &status.tasks[other])
            .filter(|other| other.status != State::Done);
        match unmet.map(|other| other.id).collect::<Vec<_>>() {
            unmet if unmet.is_empty() => name(task),
            unmet => format!("{} (waits for {})", name(task), text::some_of(&unmet, 3)),
        }
    });
    section("Left to do:".into(), left.collect());

    lines.push(format!(
        "{}: {}, in {}; {}",
        count(status.tasks.len(), "task"),
        status.tally(),
        elapsed(time),
        spending(usage)
    ));
    let troubled = status.with(State::Blocked).next().or(status
        .with(State::Done)
        .find(|task| board.history(task.id).broken_by.is_some()));
    let next = match (ended.outcome, troubled) {
        (Outcome::Blocked, Some(task)) => {
            let id = quoted(task.id);
            Some(format!(
                "`ralph logs {id}{place}` shows what happened; `ralph retry {id}{place} --note TEXT` reopens it for the next run"
            ))
        }
        _ if status.with(State::Pending).next().is_some() => {
            Some(format!("`{again}` goes on from here"))
        }
        _ if ended.is_unmerged => Some(format!(
            "`ralph merge{place}` brings the work into your branch"
        )),
        _ => None,
    };
    lines.extend(next.map(|next| format!("Next: {next}")));
    text::plain(&lines.join("\n"))
}

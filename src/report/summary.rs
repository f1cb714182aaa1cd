//! What a user reads when a run has ended: what landed, what did not, and what to type next.

use std::time::Duration;

use super::narration::{destination, task_name};
use super::status::{Status, TaskStatus};
use super::{elapsed, spending};
use crate::engine::Usage;
use crate::journal::Outcome;
use crate::run::{Ended, State, prerequisites, ready};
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
    let name = |task: usize| task_name(status.tasks[task].id, status.tasks[task].title);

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
        let remark = |(index, task): (usize, &TaskStatus)| {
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
    for (index, step) in next_steps(ended, &status, again, place).iter().enumerate() {
        lines.push(format!("{:6}{step}", if index == 0 { "Next:" } else { "" }));
    }
    text::plain(&lines.join("\n"))
}

fn next_steps(ended: &Ended, status: &Status, again: &str, place: &str) -> Vec<String> {
    let (board, mut steps) = (&ended.board, Vec::new());
    let can_go_on = !ready(&board.backlog, &board.states(), false).is_empty();
    if can_go_on {
        // After `--task` has succeeded, the same command has nothing left to do.
        steps.push(match ended.outcome {
            Outcome::Done => format!("`ralph run{place}` takes up the other tasks"),
            _ => format!("`{again}` goes on from here"),
        });
    }
    let is_broken = |task: &&TaskStatus| board.history(task.id).broken_by.is_some();
    let troubled = status.with(State::Blocked).next();
    if let Some(task) = troubled.or_else(|| status.with(State::Done).find(is_broken)) {
        let id = quoted(task.id);
        steps.push(format!("`ralph logs {id}{place}` shows what happened"));
        steps.push(format!(
            "`ralph retry {id}{place} --note TEXT` reopens it for the next run"
        ));
    } else if !can_go_on && status.with(State::Pending).next().is_some() {
        steps.push("what is left waits for a task that the file sets aside; reopen it there, or drop the dependency".into());
    }
    if ended.is_unmerged {
        steps.push(format!(
            "`ralph merge{place}` brings the work into your branch"
        ));
    }
    steps
}

//! Tasks that a run is about to take on, although they have landed on a branch that it leaves aside.

use anyhow::{Result, bail};

use super::Settings;
use super::board::Board;
use super::branch::PER_TASK;
use super::past::Past;
use crate::git::Repo;
use crate::text;

/// Refuses to do any of `tasks` again. To name a branch is to ask for that, and gets a warning.
pub fn check(
    repo: &Repo,
    board: &Board,
    past: &Past,
    settings: &Settings,
    tasks: &[usize],
) -> Result<Option<String>> {
    let backlog = &board.backlog;
    let shared = past.last_start_for(backlog, Some(PER_TASK));
    let changes_way = board.branch == PER_TASK || settings.branch.is_some();
    let others = [shared.filter(|_| changes_way), past.last_start_on(PER_TASK)];
    for name in others.into_iter().flatten().map(|start| &start.branch) {
        if *name == board.branch || tasks.is_empty() {
            continue;
        }
        let other = Board::read(repo, backlog.clone(), past, name)?;
        let is_reopened = |id| board.history(id).is_reopened || other.history(id).is_reopened;
        let landed = tasks.iter().filter(|&&task| other.landing(task).is_some());
        let mut ids: Vec<_> = landed
            .map(|&task| backlog.tasks[task].id.as_str())
            .collect();
        ids.retain(|&id| !is_reopened(id));
        if ids.is_empty() {
            continue;
        }
        let (place, again, discard) = match name.as_str() {
            PER_TASK => ("branches of their own", "with", "those branches"),
            name => (name, "without", "that branch"),
        };
        let fact = format!("unmerged work on {} is on {place}", text::some_of(&ids, 5));
        if settings.branch.is_some() {
            return Ok(Some(format!(
                "{fact}, and is done again on {}",
                board.branch
            )));
        }
        let named = match past.latest_branch(backlog) == *name {
            true => String::new(),
            false => format!(" {}", text::quoted(name)),
        };
        bail!(
            "{fact}, and this run would do it again\n\
             help: bring it in with `ralph merge{named}`, or go on {again} --branch-per-task; \
             to start afresh, delete {discard}"
        );
    }
    Ok(None)
}

//! Which branch work goes on.

use std::path::Path;

use anyhow::{Error, Result, anyhow, ensure};

use super::Settings;
use super::board::Board;
use super::books::Books;
use super::past::Past;
use super::project::Project;
use crate::backlog::{Backlog, Mark, Task};
use crate::git::{Commit, Repo};
use crate::text;

/// Stands for the branches of a run that gives each task its own.
pub const PER_TASK: &str = "ralph/*";
pub const BLOCKED: &str = "ralph/blocked";
pub const UNFINISHED: &str = "ralph/unfinished";

/// The branch that a run lands on, and where its tasks stand.
pub struct Choice {
    pub board: Board,
    /// The finished branch that it takes over from.
    pub follows: Option<String>,
    /// The user named it, and so lets Ralph move it even where it is checked out.
    pub is_named: bool,
}

/// The branch that the command line or the task file asks for.
pub fn named<'a>(backlog: &'a Backlog, settings: &'a Settings) -> Option<&'a str> {
    let per_task = settings.branch_per_task.then_some(PER_TASK);
    per_task
        .or(settings.branch.as_deref())
        .or(backlog.branch_name.as_deref())
}

pub fn choose(
    project: &Project,
    backlog: Backlog,
    books: &Books,
    past: &Past,
    settings: &Settings,
) -> Result<Choice> {
    let repo = &project.repo;
    let named = named(&backlog, settings).map(String::from);
    let choice = |board| Choice {
        board,
        follows: None,
        is_named: named.is_some(),
    };
    if let Some(name) = &named {
        if !settings.branch_per_task {
            check_name(repo, name)?;
        }
        return Ok(choice(Board::read(repo, backlog, past, name)?));
    }
    let own = past.last_start_for(&backlog, Some(PER_TASK));
    let last = own.or(past.starts().find(|start| start.branch != PER_TASK));
    let last = last.map_or("", |start| &start.branch);
    let mut board = Board::read(repo, backlog, past, last)?;
    if has_unmerged_work(repo, &board, books)? {
        // A new branch would have agents do that work again.
        if let Some(root) = repo.checkout_of(last)? {
            return Err(checked_out(last, &root));
        }
        return Ok(choice(board));
    }
    // A branch of the user's own was theirs to name for one run.
    let is_unused =
        own.is_some() && last.starts_with("ralph/") && past.last_landed_on(last).is_none();
    if is_unused && repo.checkout_of(last)?.is_none() {
        return Ok(choice(board));
    }
    let folder = repo.root.join(&project.place.package);
    let folder = folder.file_name().unwrap_or_default().to_string_lossy();
    let stem = text::slug(settings.name.as_deref().unwrap_or(&folder));
    let name = format!(
        "ralph/{stem}-{}",
        jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S")
    );
    let name = unused(repo, &name, |name| past.last_start_on(name).is_some())?;
    check_name(repo, &name)?;
    let follows = std::mem::replace(&mut board.branch, name);
    board.read_landings(repo)?;
    Ok(Choice {
        follows: Some(follows),
        ..choice(board)
    })
}

pub fn checked_out(branch: &str, root: &Path) -> Error {
    anyhow!(
        "the branch {branch} is checked out in {}, and Ralph leaves your checkout alone\n\
         help: switch to another branch there, or let Ralph update this one with `--branch {}`",
        root.display(),
        text::quoted(branch)
    )
}

fn check_name(repo: &Repo, name: &str) -> Result<()> {
    let help = "help: choose another with --branch, or with branchName in the task file";
    ensure!(
        repo.is_branch_name(name)?,
        "{name:?} cannot be the name of a branch\n{help}"
    );
    let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
    let above = folders
        .find(|folder| matches!(repo.branch(folder), Ok(Some(_))))
        .map(String::from);
    let clash = above.or(repo.branches(name)?.into_iter().find(|other| other != name));
    ensure!(
        clash.is_none(),
        "git cannot make the branch {name} beside the branch {}\n{help}",
        clash.unwrap_or_default()
    );
    Ok(())
}

/// Whether something has landed on the board's branch that the checkout lacks.
pub fn has_unmerged_work(repo: &Repo, board: &Board, books: &Books) -> Result<bool> {
    let tasks = &board.backlog.tasks;
    let is_managed = books.task_file.is_some();
    if is_managed && board.landed().any(|task| tasks[task].mark != Mark::Done) {
        return Ok(true);
    }
    let mut landings = board.landed().filter_map(|task| board.landing(task));
    if landings.all(|landing| is_managed && !landing.is_rework) {
        return Ok(false);
    }
    // A tick that was made in place, or before a rework, says nothing of merges. After a squash,
    // a merge changes nothing.
    let (Some(head), Some(tip)) = (repo.commit("HEAD")?, repo.branch(&board.branch)?) else {
        return Ok(true);
    };
    let Some(Commit { tree: fork, .. }) = repo.merge_base(&head.id, &tip.id)? else {
        return Ok(true);
    };
    let merged = repo.merge(&fork, &head.tree, &tip.tree)?.tree;
    Ok(books.strip(repo, &head.tree, &merged)? != head.tree)
}

/// The name of a task's own branch in `folder`.
pub fn for_task(folder: &str, task: &Task) -> String {
    let (id, title) = (text::slug(&task.id), text::slug(&task.title));
    let is_from_title = title.starts_with(&id) || id.starts_with(&title);
    let name = if is_from_title {
        id
    } else {
        text::slug(&format!("{id} {title}"))
    };
    match format!("{folder}/{name}") {
        name if name == BLOCKED || name == UNFINISHED => format!("{name}-task"),
        name => name,
    }
}

/// `name`, with a number if that is a branch already or `is_taken`.
pub fn unused(repo: &Repo, name: &str, is_taken: impl Fn(&str) -> bool) -> Result<String> {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while is_taken(&candidate) || repo.branch(&candidate)?.is_some() {
        number += 1;
        candidate = format!("{name}-{number}");
    }
    Ok(candidate)
}

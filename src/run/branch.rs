//! Which branch work goes on.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Error, Result, anyhow, ensure};
use regex::Regex;

use super::Settings;
use super::board::Board;
use super::books::Books;
use super::checkout;
use super::past::Past;
use super::project::Project;
use crate::backlog::{Backlog, Task};
use crate::git::{Commit, Repo};
use crate::text;

/// Stands for the branches of a run that gives each task its own.
pub const PER_TASK: &str = "ralph/*";
pub const BLOCKED: &str = "ralph/blocked";
pub const AWAITING: &str = "ralph/awaiting";
pub const UNFINISHED: &str = "ralph/unfinished";
/// The most branches or commits that one search of git looks into.
const SEARCH_LIMIT: usize = 10;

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
            checkout::ensure_not_rebasing(repo, name)?;
        }
        if repo.current_branch()?.as_ref() == Some(name) {
            checkout::ensure_settled(repo)?;
        }
        // A retry is on record with the latest branch, and holds wherever the next run lands.
        let last = past.latest_branch(&backlog);
        let is_new = past.last_start_on(name).is_none() && last != *name;
        let mut board = Board::read(repo, backlog, past, if is_new { &last } else { name })?;
        let mut tasks = board.backlog.tasks.iter();
        if !is_new {
            return Ok(choice(board));
        } else if !tasks.any(|task| board.history(&task.id).is_reopened) {
            return Ok(choice(Board::read(repo, board.backlog, past, name)?));
        }
        board.branch.clone_from(name);
        board.read_landings(repo)?;
        return Ok(Choice {
            follows: Some(last),
            ..choice(board)
        });
    }
    let own = past.last_start_for(&backlog, Some(PER_TASK));
    let last = own.or(past.starts().find(|start| start.branch != PER_TASK));
    let last = last.map_or("", |start| &start.branch);
    let mut board = Board::read(repo, backlog, past, last)?;
    board.find_lost_branch(repo)?;
    if has_unmerged_work(repo, &board, books)? {
        // A new branch would have agents do that work again.
        if let Some(root) = repo.checkout_of(&board.branch)? {
            return Err(checked_out(&board.branch, &root));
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

/// The latest few of the branches that Ralph has named after a run's time, newest first.
pub fn recent(repo: &Repo) -> Result<Vec<String>> {
    static TIMED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^ralph/[^/]+-([0-9]{8}-[0-9]{6}(-[0-9]+)?)$").expect("a valid pattern")
    });
    let timed = |name: String| Some((TIMED.captures(&name)?[1].to_owned(), name));
    let mut names: Vec<_> = repo
        .branches("ralph")?
        .into_iter()
        .filter_map(timed)
        .collect();
    names.sort();
    Ok(names
        .into_iter()
        .rev()
        .take(SEARCH_LIMIT)
        .map(|(_, name)| name)
        .collect())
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
    let is_managed = books.task_file.is_some();
    if is_managed && board.has_unticked_landing() {
        return Ok(true);
    }
    let mut landings = board.landed().filter_map(|task| board.landing(task));
    if landings.all(|landing| is_managed && !landing.is_rework) {
        return Ok(false);
    }
    // A tick that was made in place, or before a rework, says nothing of merges.
    let (Some(head), Some(tip)) = (repo.commit("HEAD")?, repo.branch(&board.branch)?) else {
        return Ok(true);
    };
    Ok(!is_squashed(repo, books, &tip, &head)?)
}

/// Whether `head`, or a commit before it, has all the changes of `tip`, as after a squash merge.
fn is_squashed(repo: &Repo, books: &Books, tip: &Commit, head: &Commit) -> Result<bool> {
    let Some(fork) = repo.merge_base(&head.id, &tip.id)? else {
        return Ok(false);
    };
    // The squash is one of the commits that brought ticks or notes.
    let mut revisions = vec![head.id.to_string(), format!("^{}", fork.id), "--".into()];
    revisions.extend(books.paths().iter().map(|path| format!(":(literal){path}")));
    let earlier = repo.log(&revisions)?.into_iter().take(SEARCH_LIMIT);
    for id in earlier.map(|logged| logged.id).chain([head.id.clone()]) {
        let tree = repo.tree_of(repo.commit(id.as_str())?.as_ref())?;
        let merged = books.merge(repo, &fork.tree, &tree, &tip.tree)?;
        if merged.conflicts.is_empty() && books.strip(repo, &tree, &merged.tree)? == tree {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether the board's branch is finished, and `head` has its work by a squash merge.
pub fn is_superseded(
    repo: &Repo,
    board: &Board,
    books: &Books,
    tip: &Commit,
    head: &Commit,
) -> Result<bool> {
    Ok(board.landed().next().is_some()
        && !has_unmerged_work(repo, board, books)?
        && is_squashed(repo, books, tip, head)?)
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
        name if [BLOCKED, UNFINISHED, AWAITING].contains(&&*name) => format!("{name}-task"),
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

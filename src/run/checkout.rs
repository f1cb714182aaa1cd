//! Moves a branch that the user has checked out, and their files with it.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::books::tick_in_place;
use crate::backlog::Identity;
use crate::git::{Commit, Edit, Oid, Repo};
use crate::text;

const REBASE_FOLDERS: [&str; 2] = ["rebase-merge", "rebase-apply"];
/// Editors run git in the background, and it holds the index for moments.
const INDEX_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("that would overwrite your uncommitted changes to {}", text::some_of(.0, 5))]
pub struct InTheWay(Vec<String>);

/// What may be in the checkout and yet not in the way.
pub struct Expected<'a> {
    /// The uncommitted files that the run started from.
    pub carried: &'a [Edit],
    pub task_file: &'a Path,
    /// The tasks to tick there, if it has uncommitted edits.
    pub ticks: &'a [Identity],
}

/// Takes the checkout at `root` from its `HEAD`, which is `from`, to `to`.
pub fn advance(root: &Path, from: Option<&Commit>, to: &Commit, expected: &Expected) -> Result<()> {
    let repo = Repo::find(root)?.context("the checkout has vanished")?;
    ensure_settled(&repo)?;
    wait_for_index(&repo)?;
    let old = repo.tree_of(from)?;
    let dirty: HashSet<_> = repo
        .uncommitted()?
        .into_iter()
        .map(|file| file.path)
        .collect();
    let (mut touched, mut in_the_way) = (Vec::new(), Vec::new());
    for path in repo.changed_paths(&old, &to.tree)? {
        // Git would overwrite an ignored file without a word.
        match untracked_at(&repo, &old, &to.tree, &path)? {
            Some(obstacle) if obstacle != path => in_the_way.push(obstacle),
            None if !dirty.contains(&path) => {}
            _ => touched.push(path),
        }
    }
    in_the_way.dedup();
    let (mut absorbed, mut needs_ticks) = (Vec::new(), false);
    for edit in repo.store_working_files(&touched)? {
        let coming = repo.node(&to.tree, &edit.0)?;
        if edit.1 == coming || expected.carried.contains(&edit) {
            absorbed.push(edit);
        } else if root.join(&edit.0) == expected.task_file {
            // Git is told that the file is up to date, and so leaves the user's edits in it.
            absorbed.push((edit.0, coming));
            needs_ticks = true;
        } else if expected.carried.contains(&(edit.0.clone(), coming.clone())) {
            // The user has gone on editing a file that the run took and did not change.
            absorbed.push((edit.0, coming));
        } else {
            in_the_way.push(edit.0);
        }
    }
    if !in_the_way.is_empty() {
        return Err(InTheWay(in_the_way).into());
    }
    if !absorbed.is_empty() {
        repo.stage(&absorbed)?;
    }
    repo.move_checkout(
        &repo.edit(&old, &absorbed)?,
        from.map(|from| &from.id),
        &to.id,
    )?;
    match needs_ticks {
        true => tick_in_place(expected.task_file, expected.ticks),
        false => Ok(()),
    }
}

/// An untracked file that writing `path` would destroy: one at that path, where a folder of it
/// has to be, or in a folder of that name.
fn untracked_at(repo: &Repo, old: &Oid, new: &Oid, path: &str) -> Result<Option<String>> {
    if repo.node(new, path)?.is_none_or(|node| node.is_submodule()) {
        return Ok(None);
    }
    let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    let is_no_folder = |name: &&str| {
        let file = repo.root.join(name).symlink_metadata();
        file.is_ok_and(|file| !file.is_dir())
    };
    let first = { folders }.find(is_no_folder).unwrap_or(path);
    let found = WalkDir::new(repo.root.join(first)).follow_root_links(false);
    for entry in found.into_iter().flatten() {
        if let Some(file) = repo.relative(entry.path())
            && !entry.file_type().is_dir()
            && repo.node(old, &file)?.is_none()
        {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Refuses a checkout in which git is part way through something.
pub fn ensure_settled(repo: &Repo) -> Result<()> {
    let mut marks = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"]
        .into_iter()
        .chain(REBASE_FOLDERS);
    ensure!(
        !marks.any(|name| repo.git_dir.join(name).exists()),
        "git is in the middle of a merge or a rebase in {}\nhelp: finish or abort it first",
        repo.root.display()
    );
    Ok(())
}

/// During a rebase no worktree has `branch` checked out, yet the rebase fails if it moves.
pub fn ensure_not_rebasing(repo: &Repo, branch: &str) -> Result<()> {
    let linked = fs::read_dir(repo.common_dir.join("worktrees"))
        .into_iter()
        .flatten()
        .flatten();
    let git_dirs = linked
        .map(|entry| entry.path())
        .chain([repo.common_dir.clone()]);
    let mut names = git_dirs
        .flat_map(|dir| REBASE_FOLDERS.map(|folder| dir.join(folder).join("head-name")))
        .flat_map(fs::read_to_string);
    ensure!(
        !names.any(|name| name.trim_end().strip_prefix("refs/heads/") == Some(branch)),
        "git is in the middle of a rebase of {branch}\nhelp: finish or abort it first"
    );
    Ok(())
}

fn wait_for_index(repo: &Repo) -> Result<()> {
    let (lock, started) = (repo.git_dir.join("index.lock"), Instant::now());
    while lock.exists() {
        ensure!(
            started.elapsed() < INDEX_WAIT,
            "another git is using the checkout\nhelp: let it finish, or remove {} if none is running",
            lock.display()
        );
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

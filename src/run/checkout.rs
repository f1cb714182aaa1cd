//! Moves a branch that the user has checked out, and their files with it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::books::tick_in_place;
use super::origin::tree_of;
use crate::backlog::Identity;
use crate::git::{Commit, Edit, Repo};
use crate::text;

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
    let old = tree_of(&repo, from)?;
    let dirty: HashSet<_> = repo
        .uncommitted()?
        .into_iter()
        .map(|file| file.path)
        .collect();
    let mut touched = Vec::new();
    for path in repo.changed_paths(&old, &to.tree)? {
        // Git would overwrite an ignored file without a word.
        let is_untracked = root.join(&path).is_file() && repo.node(&old, &path)?.is_none();
        if is_untracked || dirty.contains(&path) {
            touched.push(path);
        }
    }
    let (mut absorbed, mut in_the_way, mut needs_ticks) = (Vec::new(), Vec::new(), false);
    for edit in repo.store_working_files(&touched)? {
        let coming = repo.node(&to.tree, &edit.0)?;
        if edit.1 == coming || expected.carried.contains(&edit) {
            absorbed.push(edit);
        } else if root.join(&edit.0) == expected.task_file {
            // Git is told that the file is up to date, and so leaves the user's edits in it.
            absorbed.push((edit.0, coming));
            needs_ticks = true;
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

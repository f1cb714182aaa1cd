//! The two trees that an audit of the user's checkout compares.

use anyhow::{Context, Result};

use crate::git::{Commit, Oid, Repo};
use crate::{text, workspace};

/// Where the default branch may be, best guess first.
const DEFAULT_BRANCHES: &[&str] = &[
    "refs/remotes/origin/HEAD",
    "refs/heads/main",
    "refs/heads/master",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/trunk",
];

/// The checkout as it is now, without what git ignores. The user's index is left alone.
pub fn working_tree(repo: &Repo) -> Result<Oid> {
    let head = repo.tree_of(repo.commit("HEAD")?.as_ref())?;
    let paths: Vec<_> = (repo.uncommitted()?.into_iter())
        .filter(|file| file.is_tracked || !workspace::is_litter(&repo.root, &file.path))
        .map(|file| file.path)
        .collect();
    repo.edit(&head, &repo.store_working_files(&paths)?)
}

/// Where `HEAD` left `named`, or else the default branch. `None` if there is no commit.
pub fn comparison_base(repo: &Repo, named: Option<&str>) -> Result<Option<Commit>> {
    let head = repo.commit("HEAD")?;
    let fork = |other: &Commit| match &head {
        Some(head) => repo.merge_base(&head.id, &other.id),
        None => Ok(None),
    };
    if let Some(name) = named {
        let commit = repo.commit(name)?.with_context(|| {
            let name = text::quoted(name);
            format!("{name} is not a commit\nhelp: give --base a branch, a tag or a commit's id")
        })?;
        return Ok(Some(fork(&commit)?.unwrap_or(commit)));
    }
    for name in DEFAULT_BRANCHES {
        if let Some(branch) = repo.commit(name)?
            && let Some(fork) = fork(&branch)?
        {
            return Ok(Some(fork));
        }
    }
    Ok(head)
}

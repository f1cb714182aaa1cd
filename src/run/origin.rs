//! What a branch takes from the user: their base commit, and uncommitted files that the run needs.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::books::Books;
use crate::git::{Commit, Edit, Oid, Repo};
use crate::journal::Origin;

/// The commit that a branch grows from. A repository may have none yet.
pub struct Base {
    pub name: Option<String>,
    pub commit: Option<Commit>,
}

impl Base {
    /// `named`, or else what the branch grew from before, or else `HEAD`.
    pub fn find(repo: &Repo, named: Option<&str>, before: Option<&str>) -> Result<Base> {
        let look_up = |name: &str| anyhow::Ok(repo.branch(name)?.or(repo.commit(name)?));
        if let Some(name) = named {
            let commit = look_up(name)?.with_context(|| {
                format!("there is no branch {name:?} to start from\nhelp: give --base-branch one that `git branch --all` lists")
            })?;
            return Ok(Base {
                name: Some(name.into()),
                commit: Some(commit),
            });
        }
        if let Some(commit) = before.map(look_up).transpose()?.flatten() {
            return Ok(Base {
                name: before.map(Into::into),
                commit: Some(commit),
            });
        }
        Ok(Base {
            name: repo.current_branch()?,
            commit: repo.commit("HEAD")?,
        })
    }
}

/// The files that `earlier` carried, less those that the user's commits up to `tree` have changed.
fn still_carried(repo: &Repo, earlier: Option<&Origin>, tree: &Oid) -> Result<Vec<Edit>> {
    let Some(earlier) = earlier else {
        return Ok(Vec::new());
    };
    let old = repo.tree_of(earlier.base.as_ref())?;
    let mut edits = Vec::new();
    // Git may have pruned the objects of a branch that was deleted long ago.
    if repo.look_up(old.as_str())?.is_some() && repo.look_up(earlier.tree.as_str())?.is_some() {
        for edit in &earlier.carried {
            if repo.node(&old, &edit.0)? == repo.node(tree, &edit.0)? {
                edits.push(edit.clone());
            }
        }
    }
    Ok(edits)
}

/// `base` with the checkout's version of `paths`. What was carried `earlier` stays.
pub fn take(
    repo: &Repo,
    base: Option<Commit>,
    earlier: Option<&Origin>,
    paths: &[String],
) -> Result<Origin> {
    let tree = repo.tree_of(base.as_ref())?;
    let mut carried: BTreeMap<_, _> = still_carried(repo, earlier, &tree)?.into_iter().collect();
    carried.extend(repo.store_working_files(paths)?);
    let carried: Vec<_> = carried.into_iter().collect();
    Ok(Origin {
        tree: repo.edit(&tree, &carried)?,
        base,
        carried,
    })
}

/// A tree that has to be merged into a branch before its tasks start.
#[derive(Clone)]
pub struct Incoming {
    pub subject: String,
    /// What both sides have.
    pub ancestor: Oid,
    pub tree: Oid,
    /// The merge's second parent, if there are commits to merge.
    pub parent: Option<Oid>,
    /// Set if it comes from the user.
    pub origin: Option<Origin>,
}

impl Incoming {
    /// What `origin` has to add to `tip`, which forked from it at `fork` and last took `earlier`.
    pub fn from_user(
        repo: &Repo,
        origin: &Origin,
        earlier: Option<&Origin>,
        fork: Option<&Commit>,
        name: &str,
    ) -> Result<Incoming> {
        let shared = repo.tree_of(fork)?;
        let parent = origin
            .base
            .as_ref()
            .filter(|base| Some(*base) != fork)
            .map(|base| base.id.clone());
        Ok(Incoming {
            subject: match parent {
                Some(_) => format!("Merge {name}"),
                None => "Take uncommitted files from the checkout".into(),
            },
            ancestor: repo.edit(&shared, &still_carried(repo, earlier, &shared)?)?,
            tree: origin.tree.clone(),
            parent,
            origin: Some(origin.clone()),
        })
    }

    /// Whether merging it would change no more than the task file, which every task's commit renews.
    pub fn is_empty(&self, repo: &Repo, books: &Books) -> Result<bool> {
        let task_file = repo.edits_from(&self.tree, &books.task_file)?;
        Ok(self.parent.is_none() && repo.edit(&self.ancestor, &task_file)? == self.tree)
    }
}

//! Where slots live, and how their disk space is given back.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{OCCUPANT, lock_file, remove};
use crate::git::Repo;
use crate::sandbox::Machine;
use crate::text;

/// Holds the path of the project's git directory. Its time is that of the last run.
const OWNER: &str = "repository";
const FORGOTTEN_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

fn root() -> Result<PathBuf> {
    Ok(Machine::current()?.cache_dir().join("ralph/workspaces"))
}

pub fn home(repo: &Repo) -> Result<PathBuf> {
    let digest = text::digest(repo.git_dir.as_os_str().as_bytes());
    Ok(root()?.join(digest))
}

pub fn mark_used(home: &Path, repo: &Repo) -> Result<()> {
    fs::create_dir_all(home)
        .and_then(|()| fs::write(home.join(OWNER), repo.git_dir.as_os_str().as_bytes()))
        .with_context(|| {
            let home = home.display();
            format!("cannot write to {home}\nhelp: set XDG_CACHE_HOME to a folder that you own")
        })
}

/// Removes the project's slots, but for those in use or with unsaved work. Returns how many went.
pub fn free(repo: &Repo) -> Result<usize> {
    free_home(&home(repo)?, true)
}

/// Removes the slots of repositories that are gone or have had no run for a month.
pub fn free_forgotten() -> Result<usize> {
    let mut freed = 0;
    for entry in fs::read_dir(root()?).into_iter().flatten() {
        let home = entry?.path();
        let Ok(owner) = fs::read(home.join(OWNER)) else {
            continue;
        };
        let unused = home.join(OWNER).metadata()?.modified()?.elapsed();
        let is_gone = !owner.is_empty() && !Path::new(OsStr::from_bytes(&owner)).exists();
        let is_forgotten = unused.is_ok_and(|unused| unused > FORGOTTEN_AFTER);
        if is_gone || is_forgotten {
            // A repository that seems gone may be on a disk that is unplugged.
            freed += free_home(&home, !(is_gone && is_forgotten))?;
        }
    }
    Ok(freed)
}

fn free_home(home: &Path, spare_work: bool) -> Result<usize> {
    let (mut freed, mut spared) = (0, 0);
    for entry in fs::read_dir(home).into_iter().flatten() {
        let dir = entry?.path();
        if !dir.is_dir() {
            continue;
        }
        let claim = lock_file(&dir.join("claim"))?;
        if claim.try_lock().is_err() || (spare_work && dir.join(OCCUPANT).exists()) {
            spared += 1;
            continue;
        }
        remove(&dir.join("files"))?;
        remove(&dir)?;
        freed += 1;
    }
    if spared == 0 {
        let shared = shared_git_dir(home);
        remove(&home.join(OWNER))?;
        let mut others = fs::read_dir(root()?).into_iter().flatten().flatten();
        if let Some(shared) = shared
            && others.all(|other| shared_git_dir(&other.path()).as_ref() != Some(&shared))
        {
            remove(&Machine::current()?.package_caches(&shared))?;
        }
        // A run may have just begun to use it.
        let _ = fs::remove_dir(home);
    }
    Ok(freed)
}

/// Linked worktrees have slots of their own, and share this folder and their package caches.
fn shared_git_dir(home: &Path) -> Option<PathBuf> {
    let own = PathBuf::from(OsStr::from_bytes(&fs::read(home.join(OWNER)).ok()?));
    match own.parent().filter(|folder| folder.ends_with("worktrees")) {
        Some(worktrees) => worktrees.parent().map(Into::into),
        None => Some(own),
    }
}

//! Where slots live, and how their disk space is given back.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use super::{OCCUPANT, lock_file, remove};
use crate::git::Repo;
use crate::text;

/// Holds the path of the project's git directory. Its time is that of the last run.
const OWNER: &str = "repository";
const FORGOTTEN_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);

fn root() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy()
        .context("cannot find a cache folder\nhelp: set HOME or XDG_CACHE_HOME")?;
    Ok(folders.cache_dir().join("ralph/workspaces"))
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
        if is_gone || unused.is_ok_and(|unused| unused > FORGOTTEN_AFTER) {
            freed += free_home(&home, !is_gone)?;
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
        // The sandbox's package caches go by the same name.
        let packages = root()?.with_file_name("packages");
        remove(&packages.join(home.file_name().context("the folder has no name")?))?;
        remove(&home.join(OWNER))?;
        // A run may have just begun to use it.
        let _ = fs::remove_dir(home);
    }
    Ok(freed)
}

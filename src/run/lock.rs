//! One writer for each branch. The kernel frees the lock of a process that dies.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::git::Repo;
use crate::text;
use crate::workspace::lock_file;

/// Someone who only looks holds the lock for a moment.
const TRIES: usize = 20;
const PAUSE: Duration = Duration::from_millis(10);

fn path(repo: &Repo, name: &str) -> PathBuf {
    repo.state_dir().join("locks").join(text::digest(name))
}

/// Locks the branch or task file called `name` until the file is dropped.
pub fn take(repo: &Repo, name: &str) -> Result<File> {
    let file = lock_file(&path(repo, name))?;
    for _ in 0..TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
            Err(TryLockError::Error(error)) => bail!(
                "cannot lock {}: {error}\nhelp: keep the repository on a file system with locks",
                path(repo, name).display()
            ),
        }
    }
    bail!(
        "another run is already working on {name}\nhelp: watch it with `ralph logs -f`, and try again when it has ended"
    )
}

pub fn is_held(repo: &Repo, name: &str) -> bool {
    File::open(path(repo, name)).is_ok_and(|file| file.try_lock_shared().is_err())
}

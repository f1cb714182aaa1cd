//! A short, private path for sockets and temporary files, which the next run removes after a crash.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::Machine;

/// A socket's path holds about 100 bytes, and Chromium needs half of them.
const LONGEST_TEMP_DIR: usize = 24;
/// A younger folder may be one that its run has yet to lock.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

pub struct RunFolder {
    /// Holds those of all the user's runs.
    pub base: PathBuf,
    folder: TempDir,
    _lock: File,
}

impl RunFolder {
    pub fn create(machine: &Machine) -> Result<RunFolder> {
        let user = rustix::process::geteuid().as_raw();
        let is_usable = |it: &&str| it.len() <= LONGEST_TEMP_DIR && it.starts_with('/');
        let temp = Path::new(
            machine
                .variable("TMPDIR")
                .filter(is_usable)
                .unwrap_or("/tmp"),
        );
        let base = super::paths::resolved(temp).join(format!("ralph-{user}"));
        let create = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&base)?;
            let found = base.symlink_metadata()?;
            ensure!(
                found.is_dir() && found.uid() == user,
                "it is another user's"
            );
            sweep(&base);
            let folder = TempDir::with_prefix_in("", &base)?;
            let lock = File::open(folder.path())?;
            lock.lock()?;
            Ok((folder, lock))
        };
        let (folder, _lock) = create().with_context(|| {
            let base = base.display();
            format!("cannot use {base}\nhelp: set TMPDIR to a short path that you own")
        })?;
        Ok(RunFolder {
            base,
            folder,
            _lock,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes what killed runs have left.
fn sweep(base: &Path) {
    for entry in fs::read_dir(base).into_iter().flatten().flatten() {
        let age = (entry.metadata().ok()).and_then(|it| it.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = super::remove(&entry.path());
        }
    }
}

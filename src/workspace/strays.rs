//! Finds what a folder holds beyond a tree. A folder that has not changed is not read again.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use crate::git::{Oid, Repo};

#[derive(Default)]
pub struct Strays(Mutex<HashMap<PathBuf, Reading>>);

/// One folder beside its tree.
struct Reading {
    tree: Oid,
    stamp: Stamp,
    strays: Vec<PathBuf>,
    folders: Vec<(PathBuf, Oid)>,
}

/// Any new, removed or renamed entry moves the change time, and no job can set that back.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    changed: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Stamp {
        Stamp {
            inode: file.ino(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Strays {
    /// The outermost paths below `root` that `tree` lacks. `clock` is a file on the same disk that
    /// was written lately: a folder that is no older could change again within the same tick.
    pub fn find(
        &self,
        repo: &Repo,
        root: &Path,
        tree: &Oid,
        clock: &Path,
    ) -> Result<BTreeSet<PathBuf>> {
        let now = Stamp::of(&clock.metadata()?).changed;
        let mut known = self.0.lock().expect("no thread panics");
        let mut earlier = std::mem::take(&mut *known);
        let mut strays = BTreeSet::new();
        let mut folders = vec![(PathBuf::new(), tree.clone())];
        while let Some((folder, tree)) = folders.pop() {
            let stamp = Stamp::of(&root.join(&folder).symlink_metadata()?);
            let reading = match earlier.remove(&folder) {
                Some(reading) if reading.tree == tree && reading.stamp == stamp => reading,
                _ => Reading::take(repo, root, &folder, tree, stamp)?,
            };
            strays.extend(reading.strays.iter().cloned());
            folders.extend(reading.folders.iter().cloned());
            if reading.stamp.changed < now {
                known.insert(folder, reading);
            }
        }
        Ok(strays)
    }
}

impl Reading {
    fn take(repo: &Repo, root: &Path, folder: &Path, tree: Oid, stamp: Stamp) -> Result<Reading> {
        let listing = repo.listing(&tree)?;
        let (mut strays, mut folders) = (Vec::new(), Vec::new());
        for entry in fs::read_dir(root.join(folder))? {
            let entry = entry?;
            let name = entry.file_name();
            match listing.get(name.as_bytes()) {
                Some(node) if !node.is_folder() => {}
                Some(node) if entry.file_type()?.is_dir() => {
                    folders.push((folder.join(name), node.oid.clone()));
                }
                _ => strays.push(folder.join(name)),
            }
        }
        Ok(Reading {
            tree,
            stamp,
            strays,
            folders,
        })
    }
}

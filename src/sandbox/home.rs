//! A home folder in which a job can make new entries, as many tools do, with none reaching the user's.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

/// Folders of the stand-in's own, each after its parent. All else is a link to the real entry.
const OPEN: &[&str] = &["", ".config", ".local", ".local/share", ".local/state"];

#[derive(Debug)]
pub struct PrivateHome {
    pub path: PathBuf,
    made: Vec<Option<(i64, i64)>>,
}

impl PrivateHome {
    /// `path` must be empty, and no job may be able to write beside it.
    pub fn create(real: &Path, path: PathBuf) -> io::Result<PrivateHome> {
        for folder in OPEN {
            fs::create_dir_all(path.join(folder))?;
            for entry in fs::read_dir(real.join(folder))
                .into_iter()
                .flatten()
                .flatten()
            {
                let inside = Path::new(folder).join(entry.file_name());
                if !OPEN.iter().any(|open| inside == Path::new(open)) {
                    symlink(entry.path(), path.join(inside))?;
                }
            }
        }
        Ok(PrivateHome {
            made: change_times(&path),
            path,
        })
    }

    /// Whether it is as it was made. No job can set a change time back.
    pub fn is_untouched(&self) -> bool {
        change_times(&self.path) == self.made
    }
}

fn change_times(path: &Path) -> Vec<Option<(i64, i64)>> {
    let time = |folder| {
        path.join(folder)
            .symlink_metadata()
            .ok()
            .map(|it| (it.ctime(), it.ctime_nsec()))
    };
    OPEN.iter().map(time).collect()
}

//! A home folder in which a job can make new entries, as many tools do, with none reaching the user's.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

/// Folders of the stand-in's own, each after its parent. All else is a link to the real entry.
const OPEN: &[&str] = &["", ".config", ".local", ".local/share", ".local/state"];

/// Not a link: Landlock would deny the file that `git config --global` renames into its place while
/// a job runs, and git does nothing without it.
const COPIED: &str = ".gitconfig";

#[derive(Debug)]
pub struct PrivateHome {
    pub path: PathBuf,
    real: PathBuf,
    made: Vec<ChangeTime>,
    /// Of the file that was copied.
    original: ChangeTime,
}

impl PrivateHome {
    /// `path` must be empty, and no job may be able to write beside it.
    pub fn create(real: &Path, path: PathBuf) -> io::Result<PrivateHome> {
        let original = change_time(real.join(COPIED).metadata());
        for folder in OPEN {
            fs::create_dir_all(path.join(folder))?;
            for entry in fs::read_dir(real.join(folder))
                .into_iter()
                .flatten()
                .flatten()
            {
                let inside = Path::new(folder).join(entry.file_name());
                if inside == Path::new(COPIED)
                    && let Ok(content) = fs::read(entry.path())
                {
                    fs::write(path.join(inside), content)?;
                } else if !OPEN.iter().any(|open| inside == Path::new(open)) {
                    symlink(entry.path(), path.join(inside))?;
                }
            }
        }
        Ok(PrivateHome {
            made: change_times(&path),
            path,
            real: real.into(),
            original,
        })
    }

    /// Whether it is as it would be made now. No job can set a change time back.
    pub fn is_untouched(&self) -> bool {
        change_times(&self.path) == self.made
            && change_time(self.real.join(COPIED).metadata()) == self.original
    }
}

type ChangeTime = Option<(i64, i64)>;

fn change_time(file: io::Result<fs::Metadata>) -> ChangeTime {
    file.ok().map(|it| (it.ctime(), it.ctime_nsec()))
}

fn change_times(path: &Path) -> Vec<ChangeTime> {
    let names = OPEN.iter().chain([&COPIED]);
    (names.map(|name| change_time(path.join(name).symlink_metadata()))).collect()
}

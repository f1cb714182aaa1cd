//! A home folder in which a job can make new entries, as many tools do, with none reaching the user's.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Folders of the stand-in's own, each after its parent. All else is a link to the real entry.
const OPEN: &[&str] = &["", ".config", ".local", ".local/share", ".local/state"];

/// Not a link: Landlock would deny the file that `git config --global` renames into its place while
/// a job runs, and git does nothing without it.
const COPIED: &str = ".gitconfig";

#[derive(Debug)]
pub struct PrivateHome {
    pub path: PathBuf,
    real: PathBuf,
    made: Vec<Stamp>,
    /// Of the file that was copied.
    original: Stamp,
}

impl PrivateHome {
    /// `path` must be empty, and no job may be able to write beside it.
    pub fn create(real: &Path, path: PathBuf) -> io::Result<PrivateHome> {
        let original = stamp(real.join(COPIED).metadata());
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
        // A write within this tick of the clock leaves the change time as it is, but not this one.
        let earlier = SystemTime::now() - Duration::from_mins(1);
        let own = own_entries(&path).filter(|entry| !entry.is_symlink());
        for file in own.flat_map(File::open) {
            file.set_modified(earlier)?;
        }
        Ok(PrivateHome {
            made: stamps(&path),
            path,
            real: real.into(),
            original,
        })
    }

    /// Whether it is as it would be made now. No job can set a change time back.
    pub fn is_untouched(&self) -> bool {
        stamps(&self.path) == self.made && stamp(self.real.join(COPIED).metadata()) == self.original
    }
}

/// The change time, the modification time and the mode.
type Stamp = Option<((i64, i64), i64, u32)>;

fn stamp(file: io::Result<fs::Metadata>) -> Stamp {
    (file.ok()).map(|it| ((it.ctime(), it.ctime_nsec()), it.mtime(), it.mode()))
}

fn stamps(home: &Path) -> Vec<Stamp> {
    (own_entries(home).map(|path| stamp(path.symlink_metadata()))).collect()
}

fn own_entries(home: &Path) -> impl Iterator<Item = PathBuf> {
    OPEN.iter().chain([&COPIED]).map(|name| home.join(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_seen_however_soon_it_comes() {
        let folder = tempfile::tempdir().unwrap();
        let real = folder.path();
        fs::write(real.join(COPIED), "mine").unwrap();
        for name in ["left", ".config/left", COPIED] {
            let place = tempfile::tempdir().unwrap();
            let home = PrivateHome::create(real, place.path().into()).unwrap();
            assert!(home.is_untouched());
            fs::write(home.path.join(name), "ours").unwrap();
            assert!(!home.is_untouched(), "{name}");
        }
    }
}

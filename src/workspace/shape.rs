//! Gives a folder exactly the wanted content, and reuses the entries that it has.
//!
//! On some file systems, making an entry costs ten times as much as writing one that is there.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::remove;

pub enum Shape {
    File(Vec<u8>),
    Link(PathBuf),
    Folder(Vec<(&'static str, Shape)>),
}

impl Shape {
    pub const EMPTY: Shape = Shape::Folder(Vec::new());

    pub fn file(content: impl Into<Vec<u8>>) -> Shape {
        Shape::File(content.into())
    }

    pub fn holding(name: &'static str, shape: Shape) -> Shape {
        Shape::Folder(vec![(name, shape)])
    }

    /// A job may have left anything at `path`, and none may be running. A folder that is there
    /// stays, as do the mounts of it.
    pub fn impose(&self, path: &Path) -> Result<()> {
        let found = path.symlink_metadata().ok();
        match self {
            Shape::Link(target) if fs::read_link(path).is_ok_and(|it| it == *target) => {}
            Shape::Link(target) => {
                remove(path)?;
                symlink(target, path)?;
            }
            Shape::File(content) => {
                let is_plain = |it: fs::Metadata| {
                    it.is_file() && it.nlink() == 1 && it.mode() & 0o600 == 0o600
                };
                if !found.is_some_and(is_plain) {
                    remove(path)?;
                }
                // Emptying it first would have some file systems flush it.
                let mut file = File::options()
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(path)?;
                file.write_all(content)?;
                file.set_len(content.len() as u64)?;
            }
            Shape::Folder(entries) => {
                match found.filter(fs::Metadata::is_dir) {
                    Some(folder) if folder.mode() & 0o700 == 0o700 => {}
                    Some(_) => fs::set_permissions(path, Permissions::from_mode(0o755))?,
                    None => remove(path).and_then(|()| Ok(fs::create_dir_all(path)?))?,
                }
                for entry in fs::read_dir(path)? {
                    let entry = entry?;
                    if entries.iter().all(|(name, _)| entry.file_name() != *name) {
                        remove(&entry.path())?;
                    }
                }
                for (name, shape) in entries {
                    shape.impose(&path.join(name))?;
                }
            }
        }
        Ok(())
    }
}

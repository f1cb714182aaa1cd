//! An engine's login, as the stand-in for its folder holds it.
//!
//! The user's folder cannot be writable, because a new file there could be a hook. A hard link or
//! a mount would part from the user's file as soon as their own session replaced it by a rename.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};

const SIZE_LIMIT: u64 = 1 << 20;
/// The name of an entry until it takes the login's place.
const NEXT: &str = ".next-login";

pub struct Login {
    name: OsString,
    users: PathBuf,
    /// For a twin, what both files last held.
    agreed: Option<Vec<u8>>,
}

impl Login {
    /// A symbolic link, through which the engine reads and writes the user's own file.
    pub fn link(name: OsString, users: &Path, folder: &File) -> io::Result<Login> {
        let login = Login {
            name,
            users: users.canonicalize()?,
            agreed: None,
        };
        login.renew(folder).map(|()| login)
    }

    /// A second file, for an engine that cannot use a link.
    pub fn twin(name: OsString, users: &Path, folder: &File) -> io::Result<Login> {
        let login = Login {
            name,
            users: users.canonicalize()?,
            agreed: Some(fs::read(users)?),
        };
        login.renew(folder).map(|()| login)
    }

    /// Hands the user a file that the engine has put in a link's place, or the newer of two twins
    /// to the other side. Fails while a link is in place.
    pub fn keep_in_step(&mut self, folder: &File) -> io::Result<()> {
        let file = open(folder, &self.name, OFlags::RDONLY)?;
        let (found, mut own) = (file.metadata()?, Vec::new());
        file.take(SIZE_LIMIT).read_to_end(&mut own)?;
        let users = fs::read(&self.users)?;
        // An empty file is one that is being written.
        if !found.is_file() || own.is_empty() || users.is_empty() {
            return Ok(());
        }
        let is_newer = found.modified()? >= self.users.metadata()?.modified()?;
        let Some(agreed) = &self.agreed else {
            if is_newer && own != users {
                self.hand_over(&own)?;
            }
            return self.renew(folder);
        };
        if own == users {
            self.agreed = Some(own);
        } else if users == *agreed || own != *agreed && is_newer {
            self.hand_over(&own)?;
            self.agreed = Some(own);
        } else {
            let before = self.agreed.replace(users);
            // Or the stale twin would pass for a refreshed one.
            self.renew(folder).inspect_err(|_| self.agreed = before)?;
        }
        Ok(())
    }

    /// In place, because a rename would undo the mounts that hide the file from other jobs.
    fn hand_over(&self, content: &[u8]) -> io::Result<()> {
        fs::write(&self.users, content)
    }

    fn renew(&self, folder: &File) -> io::Result<()> {
        let _ = rustix::fs::unlinkat(folder, NEXT, AtFlags::empty());
        let create = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        match &self.agreed {
            Some(content) => open(folder, NEXT.as_ref(), create)?.write_all(content)?,
            None => rustix::fs::symlinkat(&self.users, folder, NEXT)?,
        }
        Ok(rustix::fs::renameat(folder, NEXT, folder, &self.name)?)
    }
}

/// The job can write in `folder`, so no link there is followed.
fn open(folder: &File, name: &OsStr, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?.into())
}

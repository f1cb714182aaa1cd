//! An engine's login, as a folder that its job can write holds it.
//!
//! The user's folder cannot be writable, because a new file there could be a hook. A hard link or
//! a mount would part from the user's file as soon as their own session replaced it by a rename.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use serde_json::Value;

use crate::text::digest;

const SIZE_LIMIT: u64 = 1 << 20;
/// The name of an entry until it takes the login's place.
const NEXT: &str = ".next-login";

pub struct Login {
    name: OsString,
    users: PathBuf,
    entry: Entry,
}

pub enum Entry {
    /// A symbolic link to this file.
    Link(PathBuf),
    /// A second file. `agreed` holds the digest of what both last held.
    Twin { agreed: PathBuf },
}

impl Login {
    pub fn new(users: &Path, entry: Entry) -> Login {
        Login {
            name: users.file_name().unwrap_or_default().into(),
            users: users.into(),
            entry,
        }
    }

    /// Hands the user what the engine has saved, and makes the entry what it should be.
    pub fn keep_in_step(&self, folder: &File) -> io::Result<()> {
        if let Entry::Link(target) = &self.entry
            && rustix::fs::readlinkat(folder, &self.name, [])
                .is_ok_and(|found| found.as_bytes() == target.as_os_str().as_encoded_bytes())
        {
            return Ok(());
        }
        let own = self.collect(folder)?;
        // An empty file is one that is being written.
        if own.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let agreed = match &self.entry {
            Entry::Twin { agreed } => agreed,
            Entry::Link(target) => {
                return self.replace(folder, || Ok(rustix::fs::symlinkat(target, folder, NEXT)?));
            }
        };
        let users = fs::read(&self.users)?;
        if own.as_deref().map(worth) > Some(worth(&users)) {
            return Ok(());
        }
        if own.as_ref() != Some(&users) {
            let create = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            self.replace(folder, || {
                open(folder, NEXT.as_ref(), create)?.write_all(&users)
            })?;
        }
        if !self.is_agreed(&users) {
            fs::write(agreed, digest(&users))?;
        }
        Ok(())
    }

    /// Hands the user what the engine has saved, unless theirs is better or newer. Returns what
    /// the entry holds, if it is a file.
    pub fn collect(&self, folder: &File) -> io::Result<Option<Vec<u8>>> {
        let file = match open(folder, &self.name, OFlags::RDONLY) {
            Err(Errno::NOENT | Errno::LOOP | Errno::NXIO | Errno::ACCESS) => return Ok(None),
            file => file?,
        };
        let (found, mut own) = (file.metadata()?, Vec::new());
        if !found.is_file() {
            return Ok(None);
        }
        file.take(SIZE_LIMIT).read_to_end(&mut own)?;
        let users = fs::read(&self.users)?;
        if own != users && !own.is_empty() && !self.is_agreed(&own) {
            let is_newer =
                self.is_agreed(&users) || found.modified()? >= self.users.metadata()?.modified()?;
            if worth(&own) > worth(&users) || worth(&own) == worth(&users) && is_newer {
                self.hand_over(&own, users.len())?;
            }
        }
        Ok(Some(own))
    }

    fn is_agreed(&self, content: &[u8]) -> bool {
        matches!(&self.entry, Entry::Twin { agreed }
            if fs::read_to_string(agreed).is_ok_and(|it| it == digest(content)))
    }

    /// In place, because a rename would undo the mounts that hide the file from other jobs.
    /// Spaces cover the end of a longer login, so the file is whole after each step.
    fn hand_over(&self, content: &[u8], old_length: usize) -> io::Result<()> {
        let mut padded = content.to_vec();
        padded.resize(old_length.max(content.len()), b' ');
        let mut file = File::options().write(true).open(&self.users)?;
        file.write_all(&padded)?;
        file.set_len(content.len() as u64)?;
        file.sync_data()
    }

    fn replace(&self, folder: &File, make_next: impl Fn() -> io::Result<()>) -> io::Result<()> {
        let _ = rustix::fs::unlinkat(folder, NEXT, AtFlags::empty());
        make_next()?;
        Ok(rustix::fs::renameat(folder, NEXT, folder, &self.name)?)
    }
}

#[derive(PartialEq, PartialOrd)]
enum Worth {
    Broken,
    /// Claude Code blanks its tokens when a refresh is refused, as it is if another came first.
    Blanked,
    Whole,
}

fn worth(login: &[u8]) -> Worth {
    match serde_json::from_slice::<Value>(login) {
        Err(_) => Worth::Broken,
        Ok(login) if login["claudeAiOauth"]["refreshToken"] == "" => Worth::Blanked,
        Ok(_) => Worth::Whole,
    }
}

/// The job can write in `folder`, so no link there is followed.
fn open(folder: &File, name: &OsStr, flags: OFlags) -> Result<File, Errno> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR).map(File::from)
}

//! Decides the system calls that the filter passes on.
//!
//! A job can change its memory and its files after a check, so the warden works on copies and
//! carries out the call itself.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::filter::{CHMOD, CHMODS, FCHMODAT2, LASTING};
use super::notify::{Answer, Call, Listener};
use crate::process::{descendants, is_descendant};
use crate::sandbox::paths::is_within;
use crate::sandbox::traces::LASTING_CALL;
use crate::sandbox::warden::Orders;

pub struct Judge {
    pub orders: Arc<Orders>,
    pub listener: Listener,
    writable: Vec<PathBuf>,
    /// The inodes of listening sockets that were found to be the job's.
    pub own_listeners: Mutex<BTreeSet<u64>>,
}

/// A file that is held open, so that it stays the one that was checked.
pub struct Pinned(OwnedFd);

impl Pinned {
    /// A path that leads to this very file.
    pub fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }

    /// Its path as the warden sees it. A job's own mounts could make another file look like it.
    pub fn location(&self) -> Option<PathBuf> {
        let path = fs::read_link(self.handle()).ok()?;
        let (held, named) = (
            rustix::fs::fstat(&self.0).ok()?,
            rustix::fs::lstat(&path).ok()?,
        );
        let is_same = (held.st_dev, held.st_ino) == (named.st_dev, named.st_ino);
        (is_same && path.canonicalize().ok()? == path).then_some(path)
    }
}

impl Judge {
    pub fn new(orders: Arc<Orders>, listener: Listener) -> Judge {
        Judge {
            writable: super::ruleset::writable(&orders.files),
            orders,
            listener,
            own_listeners: Mutex::default(),
        }
    }

    pub fn run(self: Arc<Self>) {
        while self.listener.wait_for_a_call() {
            let call = match self.listener.receive() {
                Ok(call) => call,
                Err(Errno::INTR | Errno::NOENT) => continue,
                Err(_) => return,
            };
            if call.number == libc::SYS_connect {
                // It may block.
                let judge = self.clone();
                thread::spawn(move || judge.listener.answer(&call, judge.connect(&call)));
            } else if self.has_namespaces() && LASTING.contains(&call.number) {
                LASTING_CALL.store(true, Ordering::SeqCst);
                self.listener.answer(&call, Ok(Answer::Proceed));
            } else if CHMODS.contains(&call.number) {
                self.listener.answer(&call, self.chmod(&call));
            } else {
                self.listener.answer(&call, aimed_inside(&call));
            }
        }
    }

    /// Up to `length` bytes of the caller's memory.
    pub fn read(&self, call: &Call, address: u64, length: usize) -> Result<Vec<u8>> {
        let memory = File::open(format!("/proc/{}/mem", call.thread)).map_err(|_| Errno::ACCESS)?;
        self.listener.confirm(call)?;
        let mut bytes = vec![0; length];
        let length = memory
            .read_at(&mut bytes, address)
            .map_err(|_| Errno::FAULT)?;
        bytes.truncate(length);
        Ok(bytes)
    }

    /// Opens a path, which ends at its first NUL, as the caller would from its descriptor `folder`.
    pub fn pin(&self, call: &Call, folder: i32, path: &[u8], flags: OFlags) -> Result<Pinned> {
        let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
        let path = Path::new(OsStr::from_bytes(path));
        let caller = PathBuf::from(format!("/proc/{}", call.thread));
        let start = match folder {
            libc::AT_FDCWD => caller.join("cwd"),
            _ => caller.join(format!("fd/{folder}")),
        };
        let full = match path.strip_prefix("/proc/self") {
            Ok(rest) => caller.join(rest),
            Err(_) if path.as_os_str().is_empty() => start,
            Err(_) => start.join(path),
        };
        rustix::fs::open(full, flags | OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).map(Pinned)
    }

    /// Landlock does not cover permissions.
    fn chmod(&self, call: &Call) -> Result<Answer> {
        let [first, second, third, fourth, ..] = call.arguments;
        let path = |address| self.read(call, address, libc::PATH_MAX as usize);
        let (folder, path, mode) = match call.number {
            CHMOD => (libc::AT_FDCWD, path(first)?, second),
            libc::SYS_fchmod => (first as i32, Vec::new(), second),
            _ => (first as i32, path(second)?, third),
        };
        let mut flags = OFlags::empty();
        if call.number == FCHMODAT2 && fourth as i32 & libc::AT_SYMLINK_NOFOLLOW != 0 {
            flags = OFlags::NOFOLLOW;
        }
        let file = self.pin(call, folder, &path, flags)?;
        let is_writable = |path: PathBuf| {
            is_within(&path, &self.writable)
                || path.starts_with("/dev/shm/") && path != Path::new("/dev/shm")
        };
        let is_unnamed = rustix::fs::fstat(&file.0)?.st_nlink == 0;
        if !is_unnamed && !file.location().is_some_and(is_writable) {
            return Err(Errno::PERM);
        }
        rustix::fs::chmod(file.handle(), Mode::from_raw_mode(mode as u32)).map(|()| Answer::Done)
    }
}

/// Lets a call go ahead if its first argument is one of the job's processes or groups.
fn aimed_inside(call: &Call) -> Result<Answer> {
    let target = call.arguments[0] as i32;
    let Some(pid) = Pid::from_raw(target.saturating_abs()) else {
        return Ok(Answer::Proceed);
    };
    match target {
        1.. if is_descendant(pid) => Ok(Answer::Proceed),
        ..-1 if descendants().any(|(_, group)| group == pid) => Ok(Answer::Proceed),
        // As in a namespace, other processes do not exist.
        _ => Err(Errno::SRCH),
    }
}

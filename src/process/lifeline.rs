//! The socket between Ralph and a guard.
//!
//! Ralph sends an [`Order`], and later any byte to have the tree ended gently. If the socket
//! closes, Ralph is dead and the guard kills the tree at once. The guard sends [`News`], and its
//! end closes when the tree is dead.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Ending;

/// Sent on the socket to keep it off the guard's command line, where `pkill -f` would match it.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub argv: Vec<Text>,
    pub dir: OsString,
    pub env: Vec<(Text, Option<Text>)>,
    pub stdin: Option<OsString>,
    pub hold: Option<OsString>,
}

/// JSON would spell out any `OsString` as a list of numbers, which is slow for a long script.
#[derive(Serialize, Deserialize)]
pub enum Text {
    Unicode(String),
    Bytes(OsString),
}

impl From<OsString> for Text {
    fn from(text: OsString) -> Text {
        text.into_string().map_or_else(Text::Bytes, Text::Unicode)
    }
}

impl AsRef<OsStr> for Text {
    fn as_ref(&self) -> &OsStr {
        match self {
            Text::Unicode(text) => text.as_ref(),
            Text::Bytes(bytes) => bytes,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum News {
    /// The command runs, and leads the process group with this id.
    Started(i32),
    /// The command has ended. What it started may still be alive.
    Ended(Ending),
    Failed(String),
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    socket.write_all(&[&body.len().to_ne_bytes(), &body[..]].concat())
}

/// Reads one message and nothing beyond it, so that `poll` still sees what follows.
pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    socket.read_exact(&mut length)?;
    let mut body = Vec::new();
    socket
        .take(usize::from_ne_bytes(length) as u64)
        .read_to_end(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}

/// Waits until a file can be read or is closed, and says which. It may return early with none.
pub fn readable(files: &[BorrowedFd], timeout: Duration) -> io::Result<Vec<bool>> {
    // Some systems count the timeout in 32-bit milliseconds.
    let timeout =
        Timespec::try_from(timeout.min(Duration::from_secs(3600))).map_err(io::Error::other)?;
    let mut files: Vec<_> = files
        .iter()
        .map(|file| PollFd::new(file, PollFlags::IN))
        .collect();
    match poll(&mut files, Some(&timeout)) {
        Ok(_) | Err(Errno::INTR) => Ok(files
            .iter()
            .map(|file| !file.revents().is_empty())
            .collect()),
        Err(error) => Err(error.into()),
    }
}

/// Empties a readable socket that carries only wake-up calls. Returns false if it is closed.
pub fn acknowledge(mut socket: &UnixStream) -> bool {
    matches!(socket.read(&mut [0; 256]), Ok(1..))
}

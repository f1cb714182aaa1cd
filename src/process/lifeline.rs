//! Messages between Ralph and its helper processes, on a socket. Each can carry an open file.

use std::fs::File;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const ROOM_FOR_A_FILE: usize = rustix::cmsg_space!(ScmRights(1));

/// The socket that a helper was given as its standard input.
pub fn inherited() -> io::Result<UnixStream> {
    io::stdin().as_fd().try_clone_to_owned().map(Into::into)
}

pub fn send(
    mut socket: &UnixStream,
    message: &impl Serialize,
    file: Option<BorrowedFd>,
) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let bytes = [&body.len().to_ne_bytes(), &body[..]].concat();
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_A_FILE];
    let mut files = SendAncillaryBuffer::new(&mut room);
    if file.is_some() {
        files.push(SendAncillaryMessage::ScmRights(file.as_slice()));
    }
    let parts = [IoSlice::new(&bytes)];
    let sent = retry_on_intr(|| sendmsg(socket, &parts, &mut files, SendFlags::empty()))?;
    socket.write_all(&bytes[sent..])
}

/// Reads one message and nothing beyond it, so that `poll` still sees what follows.
pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Option<File>)> {
    let mut length = [0; size_of::<usize>()];
    let mut room = [MaybeUninit::uninit(); ROOM_FOR_A_FILE];
    let mut files = RecvAncillaryBuffer::new(&mut room);
    let mut parts = [IoSliceMut::new(&mut length)];
    let read = retry_on_intr(|| recvmsg(socket, &mut parts, &mut files, RecvFlags::empty()))?;
    if read.bytes == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let file = files.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    if let Some(file) = &file {
        fcntl_setfd(file, FdFlags::CLOEXEC)?;
    }
    socket.read_exact(&mut length[read.bytes..])?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, file.map(Into::into)))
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

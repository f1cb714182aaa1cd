//! Ralph's end of a guard.

use std::fs::File;
use std::io::{self, PipeReader};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};

use super::guard::{self, Order};
use super::{Program, Stream, lifeline};

/// For a guard to say that it has taken an order to start.
const HANDOVER_LIMIT: Duration = Duration::from_secs(5);

/// A guard, and the output of what it starts.
pub struct Guarded {
    pub(super) child: Child,
    pub(super) lifeline: UnixStream,
    pub(super) pipes: Vec<(Stream, PipeReader)>,
    /// The program's process group, once it has started.
    pub(super) group: Option<Pid>,
}

impl Guarded {
    pub fn new() -> Result<Guarded> {
        let start = || {
            let (lifeline, far_end) = UnixStream::pair()?;
            let ((output, stdout), (errors, stderr)) = (io::pipe()?, io::pipe()?);
            let child = guard::command()?
                .stdin(OwnedFd::from(far_end))
                .stdout(stdout)
                .stderr(stderr)
                .spawn()?;
            io::Result::Ok(Guarded {
                child,
                lifeline,
                pipes: vec![(Stream::Stdout, output), (Stream::Stderr, errors)],
                group: None,
            })
        };
        start().context("cannot start a process guard")
    }

    /// A wrapper is a program whose death kills the rest at once, so it is never asked to end.
    pub fn start(&mut self, program: Program, is_wrapper: bool, stdin: Option<BorrowedFd>) {
        self.group = None;
        let order = Order::Start {
            program,
            is_wrapper,
        };
        self.order(&order, stdin);
        // macOS may empty a socket that its sender closes while it is on its way.
        if cfg!(target_os = "macos") {
            let _ = lifeline::readable(&[self.lifeline.as_fd()], HANDOVER_LIMIT);
        }
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Has the lock on `file` outlast the tree, even if Ralph dies.
    pub(super) fn hold(&self, file: &File) {
        self.order(&Order::Hold, Some(file.as_fd()));
    }

    pub(super) fn stop(&self) {
        self.order(&Order::Stop, None);
    }

    /// Has the tree killed, without waiting for it.
    pub fn hang_up(&self) {
        let _ = self.lifeline.shutdown(Shutdown::Write);
    }

    fn order(&self, order: &Order, file: Option<BorrowedFd>) {
        // The supervisor notices a guard that is gone.
        let _ = lifeline::send(&self.lifeline, order, file);
    }

    /// Waits for the guard to exit. If a signal killed it, does what can be done of its work, and
    /// returns the signal.
    pub(super) fn collect(&mut self) -> io::Result<Option<i32>> {
        let signal = self.child.wait()?.signal();
        if let (Some(_), Some(group)) = (signal, self.group) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        Ok(signal)
    }
}

impl Drop for Guarded {
    /// After an error or a panic too, the tree is dead by the time the caller goes on.
    fn drop(&mut self) {
        self.hang_up();
        let _ = self.child.wait();
    }
}

//! Seccomp's user notification, by which a filter hands a system call to the warden.
//!
//! This is the crate's only unsafe code: the one safe wrapper needs the C library libseccomp, and
//! Ralph must confine with nothing installed.
#![expect(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{seccomp_notif, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};

pub struct Listener(OwnedFd);

/// A system call that waits for its answer.
pub struct Call {
    id: u64,
    pub thread: u32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Answer {
    /// The warden has done it.
    Done,
    /// The kernel does it. Only for decisions that rest on no memory, which the job could change.
    Proceed,
}

impl Listener {
    /// Puts the calling thread and its future children under `program`.
    pub fn install(program: &[sock_filter]) -> io::Result<Listener> {
        let program = libc::sock_fprog {
            len: program.len() as u16,
            filter: program.as_ptr().cast_mut(),
        };
        let install = |flags: libc::c_ulong| {
            let (mode, flags) = (
                libc::SECCOMP_SET_MODE_FILTER,
                flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
            );
            // SAFETY: the kernel only reads `program` and its instructions, which outlive the call.
            let file = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
            if file < 0 {
                return Err(io::Error::last_os_error());
            }
            // SAFETY: the call returned a new descriptor, which nothing else owns.
            Ok(Listener(unsafe { OwnedFd::from_raw_fd(file as i32) }))
        };
        // From Linux 5.19, a signal cannot restart a call that the warden is carrying out.
        install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))
    }

    /// # Safety
    ///
    /// `T` must be the type that `request` takes.
    unsafe fn control<T>(&self, request: libc::Ioctl, value: &mut T) -> Result<(), Errno> {
        // SAFETY: `value` is valid for reads and writes, and of the right type.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(value)) } {
            0.. => Ok(()),
            _ => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
        }
    }

    pub fn receive(&self) -> Result<Call, Errno> {
        // SAFETY: it holds only integers, and the kernel wants them zeroed.
        let mut notice: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request takes a `seccomp_notif`.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) }?;
        Ok(Call {
            id: notice.id,
            thread: notice.pid,
            number: notice.data.nr.into(),
            arguments: notice.data.args,
        })
    }

    /// Returns false once every process of the job has ended.
    pub fn wait_for_a_call(&self) -> bool {
        let mut own = [PollFd::new(&self.0, PollFlags::IN)];
        retry_on_intr(|| poll(&mut own, None)).is_ok() && !own[0].revents().contains(PollFlags::HUP)
    }

    /// Fails if the caller is gone, so that its id may now be another process's.
    pub fn confirm(&self, call: &Call) -> Result<(), Errno> {
        // SAFETY: this request takes a `u64`.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { call.id }) }
    }

    /// Makes `file` the caller's descriptor `number`.
    pub fn replace(
        &self,
        call: &Call,
        number: i32,
        file: BorrowedFd,
        closes_on_exec: bool,
    ) -> Result<(), Errno> {
        let mut order = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: if closes_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: this request takes a `seccomp_notif_addfd`.
        unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut order) }
    }

    pub fn answer(&self, call: &Call, answer: Result<Answer, Errno>) {
        let mut response = libc::seccomp_notif_resp {
            id: call.id,
            val: 0,
            error: answer
                .as_ref()
                .err()
                .map_or(0, |errno| -errno.raw_os_error()),
            flags: match answer {
                Ok(Answer::Proceed) => libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
                _ => 0,
            },
        };
        // SAFETY: this request takes a `seccomp_notif_resp`. It fails only if the caller is gone.
        let _ = unsafe { self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }
}

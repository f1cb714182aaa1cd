//! The seccomp filter: which system calls fail, and which the warden decides.
//!
//! It is assembled here because seccompiler cannot express user notification.

use anyhow::{Context, Result};
use libc::{
    AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP,
    BPF_LD, BPF_RET, BPF_W, EACCES, ENOSYS, EOPNOTSUPP, EPERM, IPPROTO_TCP, MSG_FASTOPEN,
    SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_USER_NOTIF as ASK, SOCK_SEQPACKET, SOCK_STREAM, c_long,
    sock_filter,
};

/// The kernel's `AUDIT_ARCH_*`. All three are little-endian.
const ARCHITECTURE: Option<u32> = match () {
    () if cfg!(target_arch = "x86_64") => Some(0xC000_003E),
    () if cfg!(target_arch = "aarch64") => Some(0xC000_00B7),
    () if cfg!(target_arch = "riscv64") => Some(0xC000_00F3),
    () => None,
};

/// From here on, numbers belong to the x32 interface.
const X32: u32 = 0x4000_0000;
pub const FCHMODAT2: c_long = 452;
#[cfg(target_arch = "x86_64")]
pub const CHMOD: c_long = libc::SYS_chmod;
/// Other processors have no such call.
#[cfg(not(target_arch = "x86_64"))]
pub const CHMOD: c_long = -1;

pub const CHMODS: [c_long; 4] = [CHMOD, libc::SYS_fchmod, libc::SYS_fchmodat, FCHMODAT2];
/// What these do can outlast the job, and the warden cannot see it afterwards.
pub const LASTING: [c_long; 7] = [
    libc::SYS_mq_open,
    libc::SYS_setpriority,
    libc::SYS_ioprio_set,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setattr,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setscheduler,
];
/// Each takes its target first.
const SIGNALS: [c_long; 5] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
];
const IOPRIO_WHO_PROCESS: i32 = 1;
const F_SETOWN_EX: i32 = 15;
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;

/// The low half of an argument, masked, equals a value.
#[derive(Clone, Copy)]
struct Test {
    argument: u32,
    mask: i32,
    value: i32,
}

fn is(argument: u32, value: i32) -> Test {
    masked(argument, -1, value)
}

fn masked(argument: u32, mask: i32, value: i32) -> Test {
    Test {
        argument,
        mask,
        value,
    }
}

fn fail(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}

/// The first rule that matches decides.
struct Program(Vec<sock_filter>);

impl Program {
    fn push(&mut self, code: u32, k: u32, jt: u8, jf: u8) {
        let code = code as u16;
        self.0.push(sock_filter { code, jt, jf, k });
    }

    fn load(&mut self, offset: u32) {
        self.push(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    }

    fn rule(&mut self, call: c_long, tests: &[Test], action: u32) {
        let mut to_next_rule = 3 * tests.len() as u8 + 1;
        self.load(0);
        self.push(BPF_JMP | BPF_JEQ, call as u32, 0, to_next_rule);
        for test in tests {
            to_next_rule -= 3;
            self.load(16 + 8 * test.argument);
            self.push(BPF_ALU | BPF_AND, test.mask as u32, 0, 0);
            self.push(BPF_JMP | BPF_JEQ, test.value as u32, 0, to_next_rule);
        }
        self.push(BPF_RET, action, 0, 0);
    }

    /// Only sockets that must `connect` before they reach anything outside.
    fn sockets(&mut self, has_namespaces: bool) {
        let of_type = |kind| masked(1, 0xf, kind);
        for call in [libc::SYS_socket, libc::SYS_socketpair] {
            for kind in [SOCK_STREAM, SOCK_SEQPACKET] {
                self.rule(call, &[is(0, AF_UNIX), of_type(kind)], ALLOW);
            }
        }
        let socket = libc::SYS_socket;
        for family in [AF_INET, AF_INET6].map(|family| is(0, family)) {
            if has_namespaces {
                self.rule(socket, &[family], ALLOW);
            }
            for protocol in [0, IPPROTO_TCP] {
                self.rule(
                    socket,
                    &[family, of_type(SOCK_STREAM), is(2, protocol)],
                    ALLOW,
                );
            }
        }
        // For listing network interfaces.
        self.rule(
            socket,
            &[is(0, AF_NETLINK), is(2, libc::NETLINK_ROUTE)],
            ALLOW,
        );
        self.rule(socket, &[], fail(EACCES));
        self.rule(libc::SYS_socketpair, &[], fail(EACCES));
        for (call, flags) in [
            (libc::SYS_sendto, 3),
            (libc::SYS_sendmsg, 2),
            (libc::SYS_sendmmsg, 3),
        ] {
            self.rule(
                call,
                &[masked(flags, MSG_FASTOPEN, MSG_FASTOPEN)],
                fail(EOPNOTSUPP),
            );
        }
        self.rule(libc::SYS_connect, &[], ASK);
    }

    /// A signal can make a call fail while it waits for the warden, and programs do not expect
    /// that of these. So a priority waits only if it may be the warden's, which the next job inherits.
    fn lasting_calls(&mut self) {
        let warden = rustix::process::getpid().as_raw_pid();
        let [queue, priority, io_priority, scheduling @ ..] = LASTING;
        self.rule(queue, &[], ASK);
        for (call, one_process) in [
            (priority, is(0, libc::PRIO_PROCESS as i32)),
            (io_priority, is(0, IOPRIO_WHO_PROCESS)),
        ] {
            self.rule(call, &[one_process, is(1, warden)], ASK);
            self.rule(call, &[one_process], ALLOW);
            self.rule(call, &[], ASK);
        }
        for call in scheduling {
            self.rule(call, &[is(0, warden)], ASK);
        }
    }

    /// For kernels whose Landlock lets signals out.
    fn signals(&mut self) -> Result<()> {
        for call in SIGNALS {
            self.rule(call, &[], ASK);
        }
        self.rule(libc::SYS_pidfd_send_signal, &[], fail(ENOSYS));
        // The owner of a file gets SIGIO.
        for request in [libc::F_SETOWN, F_SETOWN_EX] {
            self.rule(libc::SYS_fcntl, &[is(1, request)], fail(EPERM));
        }
        for request in [FIOSETOWN, SIOCSPGRP] {
            self.rule(libc::SYS_ioctl, &[is(1, request)], fail(EPERM));
        }
        // The guard leads the session, and its group is the only foreign one that can be joined.
        let guard = rustix::process::getsid(None)?.as_raw_pid();
        self.rule(libc::SYS_setpgid, &[is(1, guard)], fail(EPERM));
        Ok(())
    }
}

pub fn program(has_namespaces: bool, signals_are_scoped: bool) -> Result<Vec<sock_filter>> {
    let architecture = ARCHITECTURE.context("this processor is not supported")?;
    let mut program = Program(Vec::new());
    program.load(4);
    program.push(BPF_JMP | BPF_JEQ, architecture, 0, 2);
    program.load(0);
    program.push(BPF_JMP | BPF_JGE, X32, 0, 1);
    program.push(BPF_RET, fail(ENOSYS), 0, 0);

    program.sockets(has_namespaces);
    // io_uring goes around seccomp, and key rings hold the user's credentials.
    for call in [
        libc::SYS_io_uring_setup,
        libc::SYS_keyctl,
        libc::SYS_add_key,
        libc::SYS_request_key,
    ] {
        program.rule(call, &[], fail(ENOSYS));
    }
    // A later listener would answer in the warden's place.
    let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32;
    program.rule(
        libc::SYS_seccomp,
        &[masked(1, listener, listener)],
        fail(EPERM),
    );
    if has_namespaces {
        program.lasting_calls();
    } else {
        for call in CHMODS {
            program.rule(call, &[], ASK);
        }
        // A low limit would kill another process.
        program.rule(libc::SYS_prlimit64, &[is(0, 0)], ALLOW);
        program.rule(libc::SYS_prlimit64, &[], ASK);
    }
    if !signals_are_scoped {
        program.signals()?;
    }
    program.push(BPF_RET, ALLOW, 0, 0);
    Ok(program.0)
}

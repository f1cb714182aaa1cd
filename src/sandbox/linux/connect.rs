//! `connect`: to the job's own listeners, to allowed ports and sockets, and nowhere else.

use std::fs;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::PoisonError;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rustix::fs::OFlags;
use rustix::io::{Errno, Result};
use rustix::net::addr::SocketAddrArg;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::judge::Judge;
use super::notify::{Answer, Call};
use crate::process::descendants;
use crate::sandbox::paths::is_within;
use crate::sandbox::{Backend, Denial, listeners, proxy};

const LONGEST_ADDRESS: u32 = 128;

impl Judge {
    pub fn connect(&self, call: &Call) -> Result<Answer> {
        let length = (call.arguments[2] as u32).min(LONGEST_ADDRESS);
        let address = self.read(call, call.arguments[1], length as usize)?;
        let (family, rest) = address.split_first_chunk().ok_or(Errno::INVAL)?;
        let socket = self.borrow_socket(call);
        match AddressFamily::from_raw(u16::from_ne_bytes(*family)) {
            AddressFamily::UNIX => self.connect_unix(call, socket, rest),
            AddressFamily::UNSPEC => {
                rustix::net::connect_unspec(socket.ok_or(Errno::ACCESS)?).map(|()| Answer::Done)
            }
            family => {
                let address = internet_address(family, rest).ok_or(Errno::AFNOSUPPORT)?;
                // There is UDP only in a network namespace, where it reaches nothing.
                let is_datagram = |socket| sockopt::socket_type(socket) == Ok(SocketType::DGRAM);
                if !socket.as_ref().is_some_and(is_datagram) {
                    self.admit(address)?;
                }
                self.carry_out(call, socket, family, &address)
            }
        }
    }

    pub fn has_namespaces(&self) -> bool {
        self.orders.backend == Backend::Bubblewrap
    }

    fn admit(&self, address: SocketAddr) -> Result<()> {
        let (ip, port) = (address.ip().to_canonical(), address.port());
        if !ip.is_loopback() && !ip.is_unspecified() {
            self.report(&Denial::Direct(address.to_string()));
            return Err(Errno::NETUNREACH);
        }
        if self.orders.host_ports.contains(&port) || self.is_own_port(port) {
            return Ok(());
        }
        self.report(&Denial::HostPort(port));
        Err(Errno::CONNREFUSED)
    }

    fn is_own_port(&self, port: u16) -> bool {
        let inodes = listeners::on_port(port);
        if inodes.is_empty() || self.has_namespaces() {
            return !inodes.is_empty();
        }
        let mut own = self
            .own_listeners
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if !inodes.iter().all(|inode| own.contains(inode)) {
            own.extend(job_sockets().filter(|inode| inodes.contains(inode)));
        }
        inodes.iter().all(|inode| own.contains(inode))
    }

    fn connect_unix(&self, call: &Call, socket: Option<OwnedFd>, path: &[u8]) -> Result<Answer> {
        if let Some(name) = path.strip_prefix(&[0]) {
            // Abstract names belong to the network namespace.
            if !self.has_namespaces() {
                return Err(Errno::CONNREFUSED);
            }
            let address = SocketAddrUnix::new_abstract_name(name)?;
            return self.carry_out(call, socket, AddressFamily::UNIX, &address);
        }
        let target = self.pin(call, libc::AT_FDCWD, path, OFlags::empty())?;
        let location = target.location().ok_or(Errno::ACCESS)?;
        let files = &self.orders.files;
        if !is_within(&location, &files.writable) && !files.sockets.contains(&location) {
            // The C library tries the name services on its own, and does without them.
            if !location
                .iter()
                .any(|name| name == "nscd" || name == "systemd")
            {
                self.report(&Denial::Socket(location));
            }
            return Err(Errno::ACCESS);
        }
        let address = SocketAddrUnix::new(target.handle())?;
        self.carry_out(call, socket, AddressFamily::UNIX, &address)
    }

    /// The caller's socket. Docker forbids taking it.
    fn borrow_socket(&self, call: &Call) -> Option<OwnedFd> {
        if self.orders.backend == Backend::LandlockMinimal {
            return None;
        }
        let process = proc_field(call, "status", "Tgid:")?.parse().ok()?;
        let process = pidfd_open(Pid::from_raw(process)?, PidfdFlags::empty()).ok()?;
        self.listener.confirm(call).ok()?;
        pidfd_getfd(process, call.arguments[0] as i32, PidfdGetfdFlags::empty()).ok()
    }

    /// Connects the caller's socket, or else a new one that takes its place.
    fn carry_out(
        &self,
        call: &Call,
        socket: Option<OwnedFd>,
        family: AddressFamily,
        address: &impl SocketAddrArg,
    ) -> Result<Answer> {
        if let Some(socket) = socket {
            return rustix::net::connect(socket, address).map(|()| Answer::Done);
        }
        let number = call.arguments[0] as i32;
        let flags = proc_field(call, &format!("fdinfo/{number}"), "flags:");
        let flags = flags.and_then(|flags| u32::from_str_radix(&flags, 8).ok());
        let flags = OFlags::from_bits_retain(flags.ok_or(Errno::BADF)?);
        let socket =
            rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        // The caller's options are lost, and most callers set this one.
        let _ = sockopt::set_tcp_nodelay(&socket, true);
        rustix::net::connect(&socket, address)?;
        rustix::io::ioctl_fionbio(&socket, flags.contains(OFlags::NONBLOCK))?;
        let closes_on_exec = flags.contains(OFlags::CLOEXEC);
        self.listener
            .replace(call, number, socket.as_fd(), closes_on_exec)?;
        Ok(Answer::Done)
    }

    /// Returns once Ralph has heard of it.
    fn report(&self, denial: &Denial) {
        if let Ok(json) = serde_json::to_vec(denial) {
            let target = percent_encode(&json, NON_ALPHANUMERIC).to_string();
            let _ = self.orders.ask(proxy::REFUSED, &target);
        }
    }
}

/// Reads a `sockaddr_in` or `sockaddr_in6` from after its family.
fn internet_address(family: AddressFamily, bytes: &[u8]) -> Option<SocketAddr> {
    let (port, rest) = bytes.split_first_chunk()?;
    let port = u16::from_be_bytes(*port);
    match family {
        AddressFamily::INET => Some((Ipv4Addr::from(*rest.first_chunk::<4>()?), port).into()),
        AddressFamily::INET6 => {
            Some((Ipv6Addr::from(*rest.get(4..)?.first_chunk::<16>()?), port).into())
        }
        _ => None,
    }
}

fn proc_field(call: &Call, file: &str, label: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/{}/{file}", call.thread)).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let value = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.trim().into())
}

/// The inodes of all sockets that the job's processes hold.
fn job_sockets() -> impl Iterator<Item = u64> {
    descendants()
        .filter_map(|(pid, _)| fs::read_dir(format!("/proc/{}/fd", pid.as_raw_pid())).ok())
        .flatten()
        .filter_map(|entry| {
            let link = fs::read_link(entry.ok()?.path()).ok()?;
            let inode = link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?;
            inode.parse().ok()
        })
}

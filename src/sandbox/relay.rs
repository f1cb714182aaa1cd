//! Carries bytes between sockets.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::thread;
use std::time::Duration;

use rustix::net::{Shutdown, shutdown};

const HEAD_LIMIT: usize = 1 << 16;

/// Copies both ways until each side has finished, or one has failed.
pub fn join<A: AsFd + Sync, B: AsFd + Sync>(a: &A, b: &B)
where
    for<'s> &'s A: Read + Write,
    for<'s> &'s B: Read + Write,
{
    thread::scope(|scope| {
        scope.spawn(|| pour(a, b));
        pour(b, a);
    });
}

fn pour(mut from: impl Read + AsFd, mut to: impl Write + AsFd) {
    let how = match io::copy(&mut from, &mut to) {
        Ok(_) => Shutdown::Write,
        Err(_) => Shutdown::Both,
    };
    let _ = shutdown(to, how);
}

/// For a loop that accepts connections, which would spin while Ralph is out of file descriptors.
pub fn pause_on_error<T>(accepted: &io::Result<T>) {
    if accepted.is_err() {
        thread::sleep(Duration::from_millis(10));
    }
}

/// Reads the head of an HTTP message and nothing beyond it.
pub fn read_head(mut from: impl Read) -> io::Result<Vec<u8>> {
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() == HEAD_LIMIT {
            return Err(ErrorKind::InvalidData.into());
        }
        from.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}

pub fn is_success(head: &[u8]) -> bool {
    head.get(8..10) == Some(b" 2")
}

fn loopback(port: u16) -> [SocketAddr; 2] {
    [
        (Ipv4Addr::LOCALHOST, port).into(),
        (Ipv6Addr::LOCALHOST, port).into(),
    ]
}

pub fn connect_loopback(port: u16) -> io::Result<TcpStream> {
    TcpStream::connect(&loopback(port)[..])
}

/// Listens on IPv4, and on IPv6 where there is any.
pub fn listen_loopback(port: u16) -> io::Result<Vec<TcpListener>> {
    let [four, six] = loopback(port).map(TcpListener::bind);
    Ok([four?].into_iter().chain(six).collect())
}

//! The parent of a confined job. It offers the proxy on a loopback port, carries the ports that
//! cross a network namespace, and on Linux decides the system calls that are passed to it.
//!
//! It exits as its job did. Only if it may serve another, and the job has left no trace, does it
//! send Ralph the job's [`Ending`] and wait for new orders.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, thread};

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::policy::Files;
use super::traces::Traces;
use super::{Backend, proxy, relay, seatbelt};
use crate::process::{Ending, Program, lifeline};

pub const FLAG: &str = "--confine-a-job";

/// The exit code if the job could not be confined, and so has not run.
const FAILED: u8 = 126;

#[rustfmt::skip]
const PROXY_VARIABLES: &[&str] = &[
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy",
    // These outrank a proxy in the tool's own settings file.
    "npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY",
    "PIP_PROXY", "CARGO_HTTP_PROXY",
];

/// They come on standard input, with the job's own standard input.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub backend: Backend,
    pub program: Program,
    pub files: Files,
    pub host_ports: BTreeSet<u16>,
    pub keychain: bool,
    pub proxy: PathBuf,
    /// A port of the job that Ralph offers outside the namespace.
    pub published: Option<u16>,
    /// The job's private folders, if the sandbox may serve another job after it.
    pub reusable: Option<[PathBuf; 2]>,
}

impl Orders {
    /// Sends a request to Ralph's proxy, and returns the connection if it is granted.
    pub fn ask(&self, method: &str, target: &str) -> io::Result<UnixStream> {
        let mut ralph = UnixStream::connect(&self.proxy)?;
        ralph.write_all(format!("{method} {target} HTTP/1.1\r\n\r\n").as_bytes())?;
        match relay::is_success(&relay::read_head(&ralph)?) {
            true => Ok(ralph),
            false => Err(ErrorKind::ConnectionRefused.into()),
        }
    }
}

/// Call this early in `main`. If the process was started as a warden, it does that work and
/// returns the code to exit with.
pub fn warden_main() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|flag| flag == FLAG)?;
    let code = run().unwrap_or_else(|error| {
        eprintln!("cannot confine the command: {error:#}");
        FAILED
    });
    Some(code.into())
}

fn run() -> Result<u8> {
    let ralph = lifeline::inherited()?;
    let (mut orders, mut stdin): (Orders, _) = lifeline::receive(&ralph)?;
    // The job gets these signals too, and may need the network while it winds up.
    let is_signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, is_signalled.clone())?;
    }
    // First, so that the entrance takes none of their numbers. No later job has any.
    let mut carried = carried_ports(&orders);
    let proxy_port = open_entrance(orders.proxy.clone())?;
    let traces = |own: &Option<[PathBuf; 2]>| Traces::now(own.as_ref()?).ok();
    let when_new = traces(&orders.reusable);
    loop {
        let own = orders.reusable.clone();
        let code = run_job(orders, stdin, std::mem::take(&mut carried), proxy_port)?;
        let is_as_new = when_new.is_some()
            && !is_signalled.load(Ordering::SeqCst)
            && matches!(wait(WaitOptions::NOHANG), Err(Errno::CHILD))
            && traces(&own) == when_new;
        let next = is_as_new.then(|| {
            lifeline::send(&ralph, &Ending::Exited(code.into()), None)?;
            lifeline::receive(&ralph)
        });
        (orders, stdin) = match next {
            Some(Ok(next)) => next,
            _ => return Ok(code),
        };
    }
}

/// A listener in the network namespace for each port that the job may reach outside it.
fn carried_ports(orders: &Orders) -> Vec<(TcpListener, u16)> {
    let is_carried =
        |port: &&u16| orders.backend == Backend::Bubblewrap && Some(**port) != orders.published;
    // An ordinary user cannot listen below 1024; such a port is left to the proxy.
    let listen = |&port| {
        let listeners = relay::listen_loopback(port).into_iter().flatten();
        listeners.map(move |listener| (listener, port))
    };
    let ports = orders.host_ports.iter().filter(is_carried);
    ports.flat_map(listen).collect()
}

/// Offers the proxy at `socket` on a loopback port, and returns that.
fn open_entrance(socket: PathBuf) -> Result<u16> {
    let entrance = TcpListener::bind("127.0.0.1:0").context("cannot listen on loopback")?;
    let port = entrance.local_addr()?.port();
    serve(entrance, move || UnixStream::connect(&socket));
    Ok(port)
}

fn run_job(
    mut orders: Orders,
    stdin: Option<File>,
    carried: Vec<(TcpListener, u16)>,
    proxy_port: u16,
) -> Result<u8> {
    if let Some(file) = stdin.as_ref().filter(|_| cfg!(target_os = "linux")) {
        // A job may open it again, as /dev/stdin.
        let path = format!("/proc/self/fd/{}", file.as_raw_fd());
        orders.files.readable.push(path.into());
    }
    orders.host_ports.insert(proxy_port);
    let orders = Arc::new(orders);
    for (listener, port) in carried {
        let orders = orders.clone();
        serve(listener, move || {
            orders.ask("CONNECT", &format!("localhost:{port}"))
        });
    }
    if let Some(port) = orders.published {
        let orders = orders.clone();
        thread::spawn(move || publish(&orders, port));
    }
    match start(&orders, job_command(&orders, stdin, proxy_port)?)? {
        Ok(child) => wait_for(Pid::from_child(&child), orders.backend),
        Err(error) => Ok(orders.program.report_failure(&error)),
    }
}

#[cfg(target_os = "linux")]
use super::linux::start;

#[cfg(not(target_os = "linux"))]
fn start(_: &Arc<Orders>, mut command: Command) -> Result<io::Result<std::process::Child>> {
    Ok(command.spawn())
}

fn job_command(orders: &Orders, stdin: Option<File>, proxy_port: u16) -> Result<Command> {
    let wrapper = (orders.backend == Backend::Seatbelt)
        .then(|| seatbelt::command(&orders.files, orders.keychain));
    let mut command = orders.program.command(wrapper, stdin)?;
    command.env("NODE_USE_ENV_PROXY", "1");
    for name in PROXY_VARIABLES {
        command.env(name, format!("http://127.0.0.1:{proxy_port}"));
    }
    for name in ["NO_PROXY", "no_proxy", "npm_config_noproxy"] {
        command.env(name, "localhost,127.0.0.1,::1,0.0.0.0,.localhost");
    }
    // Java reads none of those.
    for name in ["GRADLE_OPTS", "MAVEN_OPTS"] {
        let mut options = orders.program.variable(name).unwrap_or_default().to_owned();
        for scheme in ["http", "https"] {
            options.push(format!(
                " -D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={proxy_port}"
            ));
        }
        command.env(name, options);
    }
    if rustix::process::geteuid().is_root() {
        // As root, tar fails if it cannot give files away.
        command.env("TAR_OPTIONS", "--no-same-owner");
    }
    Ok(command)
}

/// Joins each connection to one that `open` makes.
fn serve(
    listener: TcpListener,
    open: impl Fn() -> io::Result<UnixStream> + Clone + Send + 'static,
) {
    let carry = move |client: TcpStream| {
        client.set_nodelay(true)?;
        open().map(|ralph| relay::join(&client, &ralph))
    };
    thread::spawn(move || {
        for client in listener.incoming().inspect(relay::pause_on_error).flatten() {
            let carry = carry.clone();
            thread::spawn(move || carry(client));
        }
    });
}

/// The warden calls out, so that Ralph never connects to a path that a job could replace.
fn publish(orders: &Orders, port: u16) {
    while let Ok(visitor) = orders.ask(proxy::ACCEPT, "*") {
        thread::spawn(move || relay::connect_loopback(port).map(|app| relay::join(&visitor, &app)));
    }
}

/// Collects orphans until the command itself ends, and ends as it did.
fn wait_for(command: Pid, backend: Backend) -> Result<u8> {
    loop {
        let status = match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == command => status,
            Ok(_) | Err(Errno::INTR) => continue,
            Err(error) => return Err(error.into()),
        };
        let Some(signal) = status.terminating_signal() else {
            return Ok(status.exit_status().map_or(FAILED, |code| code as u8));
        };
        // The first process of a namespace cannot die of its own signal.
        if backend != Backend::Bubblewrap {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        return Ok(128 + signal as u8);
    }
}

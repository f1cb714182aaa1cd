//! A job's only way out: an HTTP proxy on a unix socket that lets allowed hosts through.
//!
//! The warden uses the same socket for two requests of its own, [`ACCEPT`] and [`REFUSED`].

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use rustix::net::{Shutdown, shutdown};

use super::cell::Cell;
use super::policy::Network;
use super::{Denial, OnDenial, Shared, listeners, relay};
use crate::project::{HostPattern, SecurityMode};

/// Waits for a connection to the published port, and carries it.
pub const ACCEPT: &str = "ACCEPT";
/// Tells of a denial, which is the target as percent-encoded JSON.
pub const REFUSED: &str = "REFUSED";

const CONNECT_LIMIT: Duration = Duration::from_secs(20);
/// Bounds what a job can make Ralph hold and print.
const MOST_CONNECTIONS: usize = 256;
const MOST_DENIALS: usize = 100;
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

/// Serves until it is dropped.
pub struct Proxy {
    socket: PathBuf,
    state: Arc<State>,
}

struct State {
    /// Weak, so that a slow connection does not keep the run's folder.
    shared: Weak<Shared>,
    network: Network,
    published: Option<TcpListener>,
    on_denial: OnDenial,
    denied: Mutex<BTreeSet<Denial>>,
    /// The connections to hosts, which may stay silent after the job has ended.
    open: Mutex<Vec<Weak<TcpStream>>>,
    is_over: AtomicBool,
}

impl Proxy {
    pub fn start(
        cell: &Cell,
        socket: &Path,
        network: Network,
        published: Option<u16>,
    ) -> Result<Proxy> {
        let listener = UnixListener::bind(socket).context("cannot start the proxy")?;
        let publish = |port| {
            TcpListener::bind(("127.0.0.1", port))
                .with_context(|| format!("cannot listen on port {port}"))
        };
        let state = Arc::new(State {
            shared: Arc::downgrade(&cell.shared),
            network,
            published: published.map(publish).transpose()?,
            on_denial: cell.on_denial.clone(),
            denied: Mutex::default(),
            open: Mutex::default(),
            is_over: AtomicBool::new(false),
        });
        let proxy = Proxy {
            socket: socket.into(),
            state: state.clone(),
        };
        thread::Builder::new().spawn(move || {
            for client in listener.incoming().inspect(relay::pause_on_error) {
                if state.is_over.load(Ordering::SeqCst) {
                    break;
                }
                if let Ok(client) = client
                    && Arc::strong_count(&state) < MOST_CONNECTIONS
                {
                    let state = state.clone();
                    let _ = thread::Builder::new().spawn(move || state.answer(&client));
                }
            }
        })?;
        Ok(proxy)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.is_over.store(true, Ordering::SeqCst);
        let _ = UnixStream::connect(&self.socket);
        let _ = std::fs::remove_file(&self.socket);
        if let Some(listener) = &self.state.published {
            let _ = shutdown(listener, Shutdown::Both);
        }
        let open = self
            .state
            .open
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        for stream in open.iter().filter_map(Weak::upgrade) {
            let _ = shutdown(&stream, Shutdown::Both);
        }
    }
}

impl State {
    fn answer(&self, mut client: &UnixStream) {
        let Err(error) = self.serve(client) else {
            return;
        };
        let status = match error.is::<Denial>() {
            true => "403 Refused by Ralph's sandbox",
            false => "502 Bad Gateway",
        };
        let body = format!("{error:#}\n");
        let length = body.len();
        let _ = write!(
            client,
            "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        );
    }

    /// Has a connection closed when the job ends.
    fn track(&self, server: TcpStream) -> Result<Arc<TcpStream>> {
        let server = Arc::new(server);
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        ensure!(!self.is_over.load(Ordering::SeqCst), "the job has ended");
        open.retain(|stream| stream.strong_count() > 0);
        open.push(Arc::downgrade(&server));
        Ok(server)
    }

    fn serve(&self, mut client: &UnixStream) -> Result<()> {
        let head = relay::read_head(client)?;
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head)?;
        let (method, target) = request.method.zip(request.path).context("no request")?;
        let server = match method {
            REFUSED => {
                let denial: Vec<_> = percent_decode_str(target).collect();
                match serde_json::from_slice(&denial)? {
                    // Nothing listens, so allowing it would not help.
                    Denial::HostPort(port) if listeners::on_port(port).is_empty() => {}
                    denial => self.report(&denial),
                }
                return Ok(());
            }
            ACCEPT => self.published.as_ref().context("no port")?.accept()?.0,
            "CONNECT" => self.tunnel(target)?,
            _ => return self.forward(client, method, target, request.headers),
        };
        let server = self.track(server)?;
        client.write_all(ESTABLISHED)?;
        relay::join(client, &*server);
        Ok(())
    }

    fn tunnel(&self, target: &str) -> Result<TcpStream> {
        let host: HostPattern = target.parse().map_err(|error| anyhow!("{error}"))?;
        let (mut server, authorization) = self.connect(&host, true)?;
        if let Some(authorization) = authorization {
            let head = format!("CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n{authorization}\r\n");
            server.write_all(head.as_bytes())?;
            server.set_read_timeout(Some(CONNECT_LIMIT))?;
            let answer = relay::read_head(&server)?;
            server.set_read_timeout(None)?;
            if !relay::is_success(&answer) {
                let answer = String::from_utf8_lossy(&answer);
                let status = answer.lines().next().unwrap_or_default();
                bail!("your own proxy answered {status}");
            }
        }
        Ok(server)
    }

    /// Carries one request, because the next on its connection may be for another host.
    fn forward(
        &self,
        client: &UnixStream,
        method: &str,
        url: &str,
        headers: &[httparse::Header],
    ) -> Result<()> {
        let rest = url
            .strip_prefix("http://")
            .context("expected an http:// URL")?;
        let host = HostPattern::of_url(url).context("the URL has no host")?;
        let path = rest.find('/').map_or("/", |start| &rest[start..]);
        let (server, authorization) = self.connect(&host, false)?;
        let server = self.track(server)?;
        let target = match authorization {
            Some(_) => format!("http://{host}{path}"),
            None => path.into(),
        };
        let login = authorization.as_deref().unwrap_or_default();
        let mut head = Vec::new();
        write!(
            head,
            "{method} {target} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{login}"
        )?;
        let mut length = None;
        for header in headers {
            match header.name.to_lowercase().as_str() {
                "host" | "connection" | "proxy-authorization" | "proxy-connection" => continue,
                "content-length" => {
                    let given = str::from_utf8(header.value)?.parse()?;
                    ensure!(
                        length.replace(given).is_none(),
                        "the request has two lengths"
                    );
                }
                "transfer-encoding" if authorization.is_some() => {
                    bail!("a plain HTTP request through your own proxy needs a Content-Length")
                }
                _ => {}
            }
            head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        head.extend(b"\r\n");
        (&*server).write_all(&head)?;
        // The user's proxy would follow a second request anywhere, so it gets only this one's body.
        let limit = authorization.map_or(u64::MAX, |_| length.unwrap_or(0));
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut client.take(limit), &mut &*server));
            let _ = pass_last_response(&server, client);
            let _ = shutdown(client, Shutdown::Both);
        });
        Ok(())
    }

    /// Connects to an allowed host. If that takes the user's proxy, its login comes too.
    fn connect(&self, host: &HostPattern, is_tunnel: bool) -> Result<(TcpStream, Option<String>)> {
        let shared = self.shared.upgrade().context("the run has ended")?;
        let (name, port) = (host.name.as_str(), host.port.unwrap_or(80));
        let refuse = |denial: Denial| {
            self.report(&denial);
            Err(anyhow!(denial))
        };
        if host.is_loopback() {
            return match self.network.host_ports.contains(&port) {
                true => Ok((relay::connect_loopback(port)?, None)),
                false => refuse(Denial::HostPort(port)),
            };
        }
        let entry = HostPattern {
            name: name.into(),
            port: Some(port).filter(|port| ![80, 443].contains(port)),
        };
        let rules = self
            .network
            .hosts
            .iter()
            .filter(|it| it.matches(name, port));
        let Some(rule) = rules.min_by_key(|rule| rule.is_wildcard()) else {
            return refuse(match shared.config.mode {
                SecurityMode::Sandbox => Denial::HostInSandboxMode(entry.to_string()),
                _ => Denial::Host(entry.to_string()),
            });
        };
        let hop = shared.upstream.hop(name, port, is_tunnel);
        drop(shared);
        if let Some(hop) = hop.map_err(|error| anyhow!(error))? {
            let server = (hop.host.as_str(), hop.port)
                .to_socket_addrs()
                .and_then(dial);
            let server = server.context("cannot reach your own proxy")?;
            return Ok((server, Some(hop.authorization)));
        }
        let failure = || format!("cannot reach {host}");
        let addresses: Vec<_> = (name, port)
            .to_socket_addrs()
            .with_context(failure)?
            .collect();
        // Anyone may own a subdomain, and point it at this machine or at a cloud's metadata.
        if rule.is_wildcard() && addresses.iter().any(|address| is_local(address.ip())) {
            return refuse(Denial::Host(entry.to_string()));
        }
        Ok((dial(addresses).with_context(failure)?, None))
    }

    fn report(&self, denial: &Denial) {
        let mut denied = self.denied.lock().unwrap_or_else(PoisonError::into_inner);
        if denied.len() < MOST_DENIALS && denied.insert(denial.clone()) {
            (self.on_denial)(denial.clone());
        }
    }
}

/// Tells the client not to use the connection again, which not every server does.
fn pass_last_response(mut server: &TcpStream, mut client: &UnixStream) -> io::Result<u64> {
    let mut head = relay::read_head(server)?;
    while head.get(8..10) == Some(b" 1") {
        client.write_all(&head)?;
        head = relay::read_head(server)?;
    }
    let lines = head[..head.len() - 2].split_inclusive(|byte| *byte == b'\n');
    let mut lines: Vec<_> = lines
        .filter(|line| !line.to_ascii_lowercase().starts_with(b"connection:"))
        .collect();
    lines.push(b"Connection: close\r\n\r\n");
    client.write_all(&lines.concat())?;
    io::copy(&mut server, &mut client)
}

fn is_local(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_unspecified() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unspecified() || ip.is_unicast_link_local(),
    }
}

fn dial(addresses: impl IntoIterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut result = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        result = TcpStream::connect_timeout(&address, CONNECT_LIMIT);
        if let Ok(stream) = &result {
            stream.set_nodelay(true)?;
            break;
        }
    }
    result
}

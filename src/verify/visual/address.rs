//! Where the app listens: its URL, and a port that no other visit uses.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::check_cancel;
use crate::process::Cancel;

const TURN_RECHECK: Duration = Duration::from_millis(50);
const CONNECT_LIMIT: Duration = Duration::from_secs(1);
const URL_HELP: &str = "help: set verification.visual.url to a URL like http://localhost:$PORT/";

static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^(?:(?<scheme>[a-zA-Z]+)://)?(?<host>\[[0-9a-fA-F:]+\]|[^/:?#\s]+)(?::(?<port>\d+|\$PORT|\$\{PORT\}))?(?<path>[/?#].*)?$")
        .expect("the pattern is valid")
});

/// A URL in parts. The `url` crate has no room for `$PORT`.
#[derive(Debug, PartialEq)]
pub struct Url {
    secure: bool,
    host: String,
    /// `None` stands for `$PORT`.
    pub port: Option<u16>,
    pub path: String,
}

impl Url {
    pub fn parse(text: &str) -> Option<Url> {
        let parts = URL.captures(text.trim())?;
        let part = |name| parts.name(name).map_or("", |part| part.as_str());
        let secure = match part("scheme").to_lowercase().as_str() {
            "" | "http" | "ws" => false,
            "https" | "wss" => true,
            _ => return None,
        };
        let port = match part("port") {
            "" => Some(if secure { 443 } else { 80 }),
            "$PORT" | "${PORT}" => None,
            number => Some(number.parse().ok()?),
        };
        Some(Url {
            secure,
            host: part("host").to_lowercase(),
            port,
            path: page_path(part("path")),
        })
    }

    pub fn configured(text: Option<&str>) -> Result<Url> {
        let text = text.unwrap_or("http://localhost:$PORT/");
        let url = Url::parse(text).with_context(|| format!("`{text}` is not a URL\n{URL_HELP}"))?;
        ensure!(
            !url.loopback_addresses().is_empty(),
            "`{text}` is not on this machine, so it cannot show the work being checked\n{URL_HELP}"
        );
        Ok(url)
    }

    /// Empty for a host elsewhere.
    fn loopback_addresses(&self) -> Vec<IpAddr> {
        let is_named = self.host == "localhost" || self.host.ends_with(".localhost");
        match self.host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) if ip.is_loopback() || ip.is_unspecified() => vec![ip],
            _ if is_named => vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            _ => Vec::new(),
        }
    }
}

/// `path` with its leading slash.
pub fn page_path(path: &str) -> String {
    format!("/{}", path.trim_start_matches("./").trim_start_matches('/'))
}

/// The app's URL. Its port is reserved against other visits until this is dropped.
#[derive(Debug)]
pub struct Address {
    url: Url,
    pub port: u16,
}

impl Address {
    /// Takes a free port, or waits for its turn at the URL's fixed one.
    pub fn reserve(url: Url, cancel: &Cancel) -> Result<Address> {
        loop {
            let port = url.port.map_or_else(free_port, Ok)?;
            if reserved_ports().insert(port) {
                let address = Address { url, port };
                // Whatever answers there now would be checked in place of the tree.
                ensure!(
                    address.connect().is_none(),
                    "another program is listening on port {port}\n\
                     help: stop it, or use $PORT in verification.visual.serve and url"
                );
                return Ok(address);
            }
            cancel.sleep(TURN_RECHECK);
            check_cancel(cancel)?;
        }
    }

    /// The address of a server that Ralph has already bound.
    pub fn bound(socket: SocketAddr, path: String) -> Address {
        let url = Url {
            secure: false,
            host: socket.ip().to_string(),
            port: None,
            path,
        };
        reserved_ports().insert(socket.port());
        Address {
            url,
            port: socket.port(),
        }
    }

    /// The server of `text`, which somebody else runs, and the page on it.
    pub fn of_running(text: &str) -> Result<(Address, String)> {
        let parsed = Url::parse(text).and_then(|url| Some((url.port?, url)));
        let (port, mut url) = parsed.with_context(|| {
            format!("`{text}` is not a URL\nhelp: write one such as http://localhost:3000/login")
        })?;
        let page = std::mem::replace(&mut url.path, "/".into());
        Ok((Address { url, port }, page))
    }

    pub fn is_local(&self) -> bool {
        !self.url.loopback_addresses().is_empty()
    }

    pub fn connect(&self) -> Option<TcpStream> {
        let connect = |ip| TcpStream::connect_timeout(&(ip, self.port).into(), CONNECT_LIMIT).ok();
        self.url.loopback_addresses().into_iter().find_map(connect)
    }

    /// A request that any HTTP server answers. `None` where the server expects TLS.
    pub fn probe(&self) -> Option<String> {
        let Url { host, path, .. } = &self.url;
        let port = self.port;
        (!self.url.secure).then(|| {
            format!("GET {path} HTTP/1.1\r\nHost: {host}:{port}\r\nConnection: close\r\n\r\n")
        })
    }

    /// The page `/` is the configured URL itself.
    pub fn url_of(&self, page: &str) -> String {
        let scheme = if self.url.secure { "https" } else { "http" };
        let path = match page {
            "/" => self.url.path.clone(),
            _ => page_path(page),
        };
        format!("{scheme}://{}:{}{path}", self.url.host, self.port)
    }

    /// Whether `url` is on another server. `data:`, `blob:` and `about:` URLs are on none.
    pub fn is_foreign(&self, url: &str) -> bool {
        let is_own = |url: Url| match self.is_local() {
            true => url.port == Some(self.port) && !url.loopback_addresses().is_empty(),
            false => url.host == self.url.host,
        };
        (url.starts_with("http") || url.starts_with("ws")) && !Url::parse(url).is_some_and(is_own)
    }
}

impl Drop for Address {
    fn drop(&mut self) {
        reserved_ports().remove(&self.port);
    }
}

fn reserved_ports() -> MutexGuard<'static, BTreeSet<u16>> {
    static PORTS: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    PORTS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn listen() -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on the loopback interface")
}

pub fn free_port() -> Result<u16> {
    Ok(listen()?.local_addr()?.port())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reserve(url: &str, cancel: &Cancel) -> Result<Address> {
        Address::reserve(Url::configured(Some(url))?, cancel)
    }

    #[test]
    fn the_configured_url_places_pages_and_tells_hosts_apart() {
        let address = reserve("127.0.0.1:${PORT}/app", &Cancel::default()).unwrap();
        let port = address.port;
        assert_eq!(address.url_of("/"), format!("http://127.0.0.1:{port}/app"));
        assert_eq!(address.url_of("a"), format!("http://127.0.0.1:{port}/a"));
        assert!(!address.is_foreign(&format!("ws://localhost:{port}/live")));
        assert!(!address.is_foreign("data:,http://cdn.test"));
        assert!(address.is_foreign(&format!("http://cdn.test:{port}/")));
        assert!(address.is_foreign("http://localhost/"));
        for url in [
            "https://staging.test/",
            "localhost:99999",
            "ftp://localhost",
        ] {
            assert!(Url::configured(Some(url)).is_err(), "{url}");
        }
    }

    #[test]
    fn a_fixed_port_is_used_in_turn_and_never_shared_with_another_program() {
        let listener = listen().unwrap();
        let url = listener.local_addr().unwrap().to_string();
        let cancelled = Cancel::default();
        cancelled.cancel();
        let refusal = || reserve(&url, &cancelled).unwrap_err().to_string();
        assert!(refusal().starts_with("another program is listening"));

        let first = Address::bound(listener.local_addr().unwrap(), "/".into());
        assert_eq!(refusal(), "interrupted");
        drop(first);
        assert!(refusal().starts_with("another program is listening"));
    }
}

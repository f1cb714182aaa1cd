//! The user's own proxy, through which Ralph's goes.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;

use super::{Machine, registries};
use crate::project::HostPattern;

pub struct Upstream {
    for_tunnels: Option<String>,
    for_plain: Option<String>,
    exceptions: String,
}

pub struct Hop {
    pub host: String,
    pub port: u16,
    /// A header line, or nothing.
    pub authorization: String,
}

impl Upstream {
    pub fn of(machine: &Machine) -> Upstream {
        let either = |name: &str| {
            let value = machine.variable(name);
            (value.or_else(|| machine.variable(&name.to_uppercase()))).map(String::from)
        };
        let general = either("all_proxy").filter(|url| !url.starts_with("socks"));
        let general = general.or_else(|| registries::configured_proxy(machine));
        let for_plain = either("http_proxy").or(general);
        Upstream {
            for_tunnels: either("https_proxy").or_else(|| for_plain.clone()),
            for_plain,
            exceptions: either("no_proxy").unwrap_or_default().to_lowercase(),
        }
    }

    /// The proxy for a destination, if it has one.
    pub fn hop(&self, host: &str, port: u16, is_tunnel: bool) -> Result<Option<Hop>, String> {
        let url = match is_tunnel {
            true => &self.for_tunnels,
            false => &self.for_plain,
        };
        let mut exceptions = self.exceptions.split([',', ' ']);
        let Some(url) = url
            .as_ref()
            .filter(|_| !exceptions.any(|it| covers(it, host, port)))
        else {
            return Ok(None);
        };
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let proxy = HostPattern::of_url(url).filter(|_| scheme == "http");
        let proxy = proxy
            .ok_or("your proxy setting is not an http:// URL, the only kind that Ralph can use")?;
        let authorization = rest.rsplit_once('@').map(|(login, _)| {
            let login: Vec<_> = percent_decode_str(login).collect();
            let login = data_encoding::BASE64.encode(&login);
            format!("Proxy-Authorization: Basic {login}\r\n")
        });
        Ok(Some(Hop {
            host: proxy.name,
            port: proxy.port.unwrap_or(80),
            authorization: authorization.unwrap_or_default(),
        }))
    }
}

/// Whether one entry of `NO_PROXY` names a destination.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if let Some((network, bits)) = entry.split_once('/')
        && let (Ok(IpAddr::V4(network)), Ok(IpAddr::V4(ip))) = (network.parse(), host.parse())
    {
        let same = (network.to_bits() ^ ip.to_bits()).leading_zeros();
        return bits.parse().is_ok_and(|bits: u32| same >= bits);
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    let name = name.trim_start_matches(['*', '.']);
    entry == "*" || !name.is_empty() && (host == name || host.ends_with(&format!(".{name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_cover_subdomains_ports_and_networks() {
        for entry in ["*", "a.test", ".a.test", "*.a.test", "b.a.test:443"] {
            assert!(covers(entry, "b.a.test", 443), "{entry}");
        }
        for entry in ["", "test.a", "b.a.test:80", "10.0.0.0/8"] {
            assert!(!covers(entry, "b.a.test", 443), "{entry}");
        }
        assert!(covers("10.0.0.0/8", "10.1.2.3", 80) && !covers("10.0.0.0/16", "10.1.2.3", 80));
    }
}

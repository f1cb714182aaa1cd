//! What the sandbox refused, and how the user can allow it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::text;

pub type OnDenial = Arc<dyn Fn(Denial) + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Denial {
    Host(String),
    /// A host asked for in `sandbox` mode, which ignores `security.hosts`.
    HostInSandboxMode(String),
    /// A connection that went around the proxy.
    Direct(String),
    HostPort(u16),
    Socket(PathBuf),
    Write(PathBuf),
}

impl Denial {
    /// The line of `.ralph/config.json` that would allow it.
    pub fn config_line(&self) -> String {
        let setting = match self {
            Denial::Host(host) | Denial::Direct(host) => format!(r#""hosts": {}"#, json!([host])),
            Denial::HostInSandboxMode(host) => {
                format!(r#""mode": "standard", "hosts": {}"#, json!([host]))
            }
            Denial::HostPort(port) => format!(r#""host_ports": [{port}]"#),
            Denial::Socket(path) | Denial::Write(path) => {
                format!(r#""writable": {}"#, json!([path.to_string_lossy()]))
            }
        };
        text::one_line(&format!(r#""security": {{ {setting} }}"#))
    }

    /// The refused write that a line of a job's output complains of. The kernel reports none.
    pub fn in_output(line: &str) -> Option<Denial> {
        let complaints = ["read-only file system", "permission denied"];
        let lower = line.to_lowercase();
        complaints.iter().find(|it| lower.contains(*it))?;
        let mut words = line.rsplit(|c: char| c.is_whitespace() || "'\"`‘’:,".contains(c));
        let path = PathBuf::from(words.find(|word| word.starts_with('/'))?);
        let existing = path.ancestors().find(|path| path.exists())?;
        // What the user cannot write either is no doing of the sandbox.
        rustix::fs::access(existing, rustix::fs::Access::WRITE_OK).ok()?;
        Some(Denial::Write(existing.into()))
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self {
            Denial::Host(host) | Denial::HostInSandboxMode(host) => {
                format!("a connection to {host}")
            }
            Denial::Direct(host) => format!("a connection to {host} that ignored HTTPS_PROXY"),
            Denial::HostPort(port) => format!("a connection to port {port} of this machine"),
            Denial::Socket(path) => format!("a connection to the socket {}", path.display()),
            Denial::Write(path) => format!("access to {}", path.display()),
        };
        let (what, line) = (text::one_line(&what), self.config_line());
        let also = match self {
            Denial::Direct(_) => "have the program use the proxy and ",
            _ => "",
        };
        write!(
            f,
            "the sandbox refused {what}\nhelp: to allow it, {also}add {line} to .ralph/config.json"
        )
    }
}

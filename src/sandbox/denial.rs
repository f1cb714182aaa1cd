//! What the sandbox refused, and how the user can allow it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::paths::resolved;
use super::{Sandbox, secrets};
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
    /// A withheld variable that a failed command names.
    Variable(String),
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
                format!(r#""writable": {}"#, json!([from_home(path)]))
            }
            Denial::Variable(name) => format!(r#""env": {}"#, json!([name])),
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
        // A job's home is a folder of links, which is gone by the time the user reads this.
        let real = existing.canonicalize().ok()?;
        let missing = path.strip_prefix(existing).ok()?.iter().next();
        Some(Denial::Write(match missing {
            Some(name) if takes_no_new_entries(&real) => real.join(name),
            _ => real,
        }))
    }
}

impl Sandbox {
    /// The variables that a failed check or set-up command speaks of, and did not get.
    pub fn missed_variables(&self, output: &str) -> Vec<Denial> {
        let Some(shared) = &self.0 else {
            return Vec::new();
        };
        let is_missed = |name: &&str| {
            let value = shared.machine.variable(name);
            value.is_some_and(|value| secrets::is_secret(name, value))
                && !secrets::leads_to_the_desktop(name)
                && !secrets::is_listed(name, &shared.config.env)
        };
        let words = output.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let missed = words.filter(is_missed);
        missed.map(|name| Denial::Variable(name.into())).collect()
    }
}

fn home() -> PathBuf {
    resolved(&std::env::home_dir().unwrap_or_default())
}

/// Even if `security.writable` names it, because something protected is in it.
fn takes_no_new_entries(folder: &Path) -> bool {
    let shared = ["", ".cache", ".config", ".local/share", "/tmp"];
    let home = home();
    (shared.iter()).any(|name| resolved(&home.join(name)).starts_with(folder))
}

/// A config is shared with people who have other homes.
fn from_home(path: &Path) -> String {
    match path.strip_prefix(home()) {
        Ok(rest) => format!("~/{}", rest.display()),
        Err(_) => path.display().to_string(),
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
            Denial::Variable(name) => format!("to pass on the variable {name}"),
        };
        let (what, line) = (text::one_line(&what), self.config_line());
        let also = match self {
            Denial::Direct(_) => "have the program use the proxy and ",
            Denial::Write(path) if !path.exists() => "create it and ",
            _ => "",
        };
        write!(
            f,
            "the sandbox refused {what}\nhelp: to allow it, {also}add {line} to .ralph/config.json"
        )
    }
}

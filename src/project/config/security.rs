//! The `security` section.

use std::fmt;
use std::net::IpAddr;
use std::num::NonZeroU16;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct SecurityConfig {
    /// "standard", or "sandbox" for the model's API only and an approval for each task.
    #[serde(deserialize_with = "confining_mode")]
    #[schemars(with = "String", extend("enum" = ["standard", "sandbox"]))]
    pub mode: SecurityMode,
    /// More hosts to reach: "example.com", "*.example.com" or "example.com:8443".
    #[schemars(with = "Vec<String>")]
    pub hosts: Vec<HostPattern>,
    /// Ports on this machine's loopback to reach, such as a database's.
    pub host_ports: Vec<NonZeroU16>,
    /// More files and folders to write, absolute or under "~/".
    #[serde(deserialize_with = "outer_paths")]
    pub writable: Vec<String>,
    /// Variables to pass on although they look like secrets. A final "*" stands for any ending.
    #[serde(deserialize_with = "variable_names")]
    pub env: Vec<String>,
    /// Regular expressions for commands that an agent may run.
    #[serde(deserialize_with = "expressions")]
    pub allowlist: Vec<String>,
    /// Regular expressions for commands that an agent may not run.
    #[serde(deserialize_with = "expressions")]
    pub blocklist: Vec<String>,
    /// Regular expressions for commands that wait for your approval.
    #[serde(deserialize_with = "expressions")]
    pub require_approval: Vec<String>,
    /// The longest to wait for your approval of a command or a task.
    #[serde(deserialize_with = "super::time_limit")]
    #[schemars(with = "super::TimeLimit", extend("default" = "10m"))]
    pub approval_timeout: Duration,
    /// The scanners of gate 4.
    pub scan: super::ScanConfig,
}

impl Default for SecurityConfig {
    fn default() -> Self {
        SecurityConfig {
            mode: SecurityMode::default(),
            hosts: Vec::new(),
            host_ports: Vec::new(),
            writable: Vec::new(),
            env: Vec::new(),
            allowlist: Vec::new(),
            blocklist: Vec::new(),
            require_approval: Vec::new(),
            approval_timeout: Duration::from_mins(10),
            scan: super::ScanConfig::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum SecurityMode {
    /// Confined, with the model's API only
    Sandbox,
    /// Confined, with the model's API and package registries
    #[default]
    Standard,
    /// Unconfined
    Yolo,
}

/// A host, or with `*.` its subdomains. Without a port it stands for 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct HostPattern {
    /// In lower case, and without the brackets of an IPv6 address.
    pub name: String,
    pub port: Option<u16>,
}

impl HostPattern {
    /// The host and port of a URL, which may have a prefix such as `sparse+` or lack its scheme.
    pub fn of_url(url: &str) -> Option<HostPattern> {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let authority = rest.split(['/', '?', '#']).next()?;
        authority.rsplit('@').next()?.parse().ok()
    }

    pub fn is_wildcard(&self) -> bool {
        self.name.starts_with('*')
    }

    pub fn is_loopback(&self) -> bool {
        let is_local = |ip: IpAddr| ip.to_canonical().is_loopback() || ip.is_unspecified();
        self.name == "localhost" || self.name.parse().is_ok_and(is_local)
    }

    pub fn ports(&self) -> Vec<u16> {
        self.port.map_or(vec![80, 443], |port| vec![port])
    }

    pub fn matches(&self, name: &str, port: u16) -> bool {
        let suffix = self.name.strip_prefix('*');
        suffix.map_or(self.name == name, |suffix| name.ends_with(suffix))
            && self.ports().contains(&port)
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<HostPattern, String> {
        let parse = || {
            let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
                Some((name, port)) => (name, Some(port.parse::<NonZeroU16>().ok()?.get())),
                None => (text, None),
            };
            if let Some(address) = name.strip_prefix('[') {
                let address: IpAddr = address.strip_suffix(']')?.parse().ok()?;
                let name = address.to_string();
                return Some(HostPattern { name, port });
            }
            let name = name.strip_suffix('.').unwrap_or(name).to_lowercase();
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            let is_label = |label: &str| !label.is_empty() && label.chars().all(is_plain);
            let is_name = (name.strip_prefix("*.").unwrap_or(&name).split('.')).all(is_label);
            (is_name && name.len() < 256).then_some(HostPattern { name, port })
        };
        parse().ok_or_else(|| {
            format!(
                "{text:?} is not a host\n\
                 help: write \"example.com\", \"*.example.com\" or \"example.com:8443\""
            )
        })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<HostPattern, String> {
        text.parse()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.contains(':') {
            true => write!(f, "[{}]", self.name)?,
            false => f.write_str(&self.name)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

fn confining_mode<'de, D: Deserializer<'de>>(input: D) -> Result<SecurityMode, D::Error> {
    match String::deserialize(input)?.trim().to_lowercase().as_str() {
        "standard" => Ok(SecurityMode::Standard),
        "sandbox" => Ok(SecurityMode::Sandbox),
        "yolo" => Err(D::Error::custom(
            "a file cannot switch the sandbox off\nhelp: remove this line and pass --security yolo",
        )),
        other => Err(D::Error::custom(format!(
            "{other:?} is not a security mode\nhelp: write \"standard\" or \"sandbox\""
        ))),
    }
}

/// A list of texts, none of which `mistake` objects to.
fn checked<'de, D: Deserializer<'de>>(
    input: D,
    mistake: impl Fn(&str) -> Option<String>,
) -> Result<Vec<String>, D::Error> {
    let texts = Vec::<String>::deserialize(input)?;
    match texts.iter().find_map(|text| mistake(text)) {
        Some(mistake) => Err(D::Error::custom(mistake)),
        None => Ok(texts),
    }
}

fn outer_paths<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    checked(input, |path| {
        (!path.starts_with('/') && !path.starts_with("~/")).then(|| {
            format!("{path:?} is a relative path\nhelp: start it with / or ~/; the workspace is writable already")
        })
    })
}

fn variable_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    checked(input, |name| {
        let stem = name.strip_suffix('*').unwrap_or(name);
        (stem.is_empty() || stem.contains(['=', ' ', '*', '$'])).then(|| {
            "this is not a variable's name\nhelp: list only names, such as \"NPM_TOKEN\"; values come from your environment".into()
        })
    })
}

fn expressions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    checked(input, |text| {
        let error = regex::Regex::new(text).err()?.to_string();
        let reason = error.rsplit("error: ").next().unwrap_or_default();
        Some(format!(
            "{text:?} is not a regular expression: {reason}\nhelp: write \\\\ before a special character that stands for itself"
        ))
    })
}

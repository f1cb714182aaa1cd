//! One thing that a scanner found.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use crate::text;

pub(super) const BUILT_IN: &str = "built-in";
pub(super) const SECRET_HINT: &str = "Remove it, and read it from the environment. In tests and examples, use an obvious placeholder.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Secret,
    Code,
    /// A known vulnerability of a package.
    Advisory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    New,
    Existing,
    /// The user listed its fingerprint in the config.
    FalsePositive,
}

/// No field holds a secret, so a finding may be shown and stored anywhere.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub scanner: String,
    pub rule: String,
    pub kind: Kind,
    pub severity: Severity,
    pub status: Status,
    /// Empty if the scanner named no file.
    pub path: String,
    pub line: Option<usize>,
    pub message: String,
    pub hint: String,
    /// A digest of the rule and of what it matched, but not of the place.
    pub fingerprint: String,
    /// The bytes of the file that hold the secret.
    #[serde(skip)]
    pub(super) spans: Vec<Range<usize>>,
    /// The scanner says that a comment in the file waives it.
    #[serde(skip)]
    pub(super) is_suppressed: bool,
}

impl Finding {
    /// `matched` is what tells this finding from others of its rule. Only a digest of it is kept.
    pub(super) fn new(kind: Kind, rule: &str, severity: Severity, matched: &[u8]) -> Finding {
        // What a formatter changes must not make an old finding new.
        let is_layout = |byte: &u8| byte.is_ascii_whitespace() || b"\"'`,;".contains(byte);
        let matched = matched.iter().filter(|byte| !is_layout(byte)).copied();
        let identity: Vec<u8> = rule.bytes().chain([0]).chain(matched).collect();
        Finding {
            scanner: BUILT_IN.into(),
            rule: text::headline(rule, 200),
            kind,
            severity,
            status: Status::New,
            path: String::new(),
            line: None,
            message: String::new(),
            hint: String::new(),
            fingerprint: text::digest(identity),
            spans: Vec::new(),
            is_suppressed: false,
        }
    }

    /// The version is in the fingerprint, so a package that changes and stays vulnerable is new.
    pub(super) fn advisory(
        id: &str,
        severity: Severity,
        package: &Package,
        title: &str,
    ) -> Finding {
        let Package {
            name,
            version,
            fixed_in,
        } = package;
        let hint = match fixed_in.as_str() {
            "" => format!("Use a version of {name} that is not affected, or another package."),
            fixed => format!("Use {name} {fixed}."),
        };
        let matched = format!("{name}@{version}");
        Finding::new(Kind::Advisory, id, severity, matched.as_bytes())
            .saying(&format!("{name} {version} is vulnerable. {title}"), &hint)
    }

    pub(super) fn at(mut self, path: &str, line: Option<usize>) -> Finding {
        self.path = path.into();
        self.line = line;
        self
    }

    pub(super) fn saying(mut self, message: &str, hint: &str) -> Finding {
        self.message = text::headline(&super::hide(message), 240);
        self.hint = text::headline(&super::hide(hint), 240);
        self
    }

    pub fn blocks(&self) -> bool {
        self.status == Status::New && self.severity >= Severity::High
    }

    /// `path:line`
    pub fn place(&self) -> String {
        match (text::one_line(&self.path), self.line) {
            (path, _) if path.is_empty() => "the project".into(),
            (path, Some(line)) => format!("{path}:{line}"),
            (path, None) => path,
        }
    }
}

pub(super) struct Package<'a> {
    pub name: &'a str,
    pub version: &'a str,
    /// Empty if no fix is known.
    pub fixed_in: String,
}

impl Severity {
    pub(super) fn named(word: &str) -> Option<Severity> {
        match word.to_ascii_lowercase().as_str() {
            "critical" => Some(Severity::Critical),
            "high" | "error" => Some(Severity::High),
            "medium" | "moderate" | "warning" => Some(Severity::Medium),
            "low" | "negligible" | "info" | "note" | "none" => Some(Severity::Low),
            _ => None,
        }
    }

    /// By the CVSS rating scale.
    pub(super) fn of_score(score: f64) -> Severity {
        match score {
            9.0.. => Severity::Critical,
            7.0.. => Severity::High,
            4.0.. => Severity::Medium,
            _ => Severity::Low,
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Severity::Low => "low",
            Severity::Medium => "medium",
            Severity::High => "high",
            Severity::Critical => "critical",
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Finding {
            severity,
            message,
            scanner,
            rule,
            fingerprint,
            ..
        } = self;
        let place = self.place();
        write!(
            f,
            "{place}: {severity}: {message} [{scanner} {rule}, fingerprint {fingerprint}]"
        )
    }
}

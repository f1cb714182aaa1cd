//! What a check came to, as commits, the journal and reports record it.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::integrity::Finding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    Passed,
    /// It fails, but only as it did before the change.
    Tolerated,
    Failed,
    /// The user turned it off.
    Skipped,
    /// It should have run and could not.
    NotRun,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub name: String,
    pub command: String,
    pub grade: Grade,
    pub detail: String,
    pub log: Option<PathBuf>,
}

impl Receipt {
    pub fn has_run(&self) -> bool {
        !matches!(self.grade, Grade::Skipped | Grade::NotRun)
    }

    pub fn has_failed(&self) -> bool {
        self.grade == Grade::Failed
    }

    pub fn without_run(name: &str, grade: Grade, reason: &str) -> Receipt {
        Receipt {
            name: name.into(),
            command: String::new(),
            grade,
            detail: reason.into(),
            log: None,
        }
    }
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Grade::Passed => "passed",
            Grade::Tolerated => "has no new failures",
            Grade::Failed => "failed",
            Grade::Skipped => "skipped",
            Grade::NotRun => "did not run",
        })
    }
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.grade)?;
        match self.detail.as_str() {
            "" => Ok(()),
            detail => write!(f, " ({detail})"),
        }
    }
}

/// Why work cannot land.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Failure {
    /// One line, for people.
    pub reason: String,
    /// What the next agent needs to put it right, in Markdown.
    pub evidence: String,
}

impl Failure {
    pub fn new(reason: impl Into<String>, evidence: impl Into<String>) -> Failure {
        Failure {
            reason: crate::text::headline(&reason.into(), 400),
            evidence: evidence.into(),
        }
    }
}

/// Everything that the checks found out about one candidate tree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub checks: Vec<Receipt>,
    /// Signs that the checks were weakened. Each needs a reviewer's acceptance.
    pub findings: Vec<Finding>,
    /// Tests that failed and then passed on the same tree.
    pub flaky: Vec<String>,
    pub screenshots: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

/// `text` in a Markdown fence that nothing inside it can close.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end())
}

/// A Markdown list of the first `limit` items.
pub fn listed(items: impl ExactSizeIterator<Item: fmt::Display>, limit: usize) -> String {
    let more = items.len().saturating_sub(limit);
    let lines = items.take(limit).map(|item| item.to_string());
    let lines = lines.chain((more > 0).then(|| format!("and {more} more")));
    let lines: Vec<_> = lines
        .map(|line| format!("- {}", crate::text::headline(&line, 500)))
        .collect();
    lines.join("\n")
}

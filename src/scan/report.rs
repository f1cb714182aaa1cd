//! What a scan came to, for people and agents.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::{Finding, Kind, NAME, Severity, Status};
use crate::text;

/// How many findings an agent is shown at once.
const EVIDENCE_LIMIT: usize = 20;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// New ones first, and the worst of those first.
    pub findings: Vec<Finding>,
    pub scanners: Vec<ScannerRun>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ScannerRun {
    pub name: String,
    pub status: ScannerStatus,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ScannerStatus {
    Ran,
    /// It is not installed, is turned off, or has nothing to look at.
    Skipped,
    /// It is installed and could not work. Nobody asked for it, so the gate stands.
    NotRun,
    /// The config asks for it and it could not work.
    Failed,
}

impl ScannerRun {
    pub(super) fn new(name: &str, status: ScannerStatus, detail: &str) -> ScannerRun {
        ScannerRun {
            name: text::one_line(name),
            status,
            detail: text::headline(&super::hide(detail), 400),
        }
    }
}

impl fmt::Display for ScannerRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            ScannerStatus::Ran => "ran",
            ScannerStatus::Skipped => "was skipped",
            ScannerStatus::NotRun => "did not run",
            ScannerStatus::Failed => "failed",
        };
        write!(f, "{} {status} ({})", self.name, self.detail)
    }
}

impl Report {
    /// A secret that is already listed is not listed again, so that one mark waives it.
    pub(super) fn add(&mut self, run: ScannerRun, mut findings: Vec<Finding>) {
        let secrets = self.findings.iter().filter(|it| it.kind == Kind::Secret);
        let known: HashSet<_> = secrets
            .filter(|it| it.severity >= Severity::High)
            .map(Finding::place)
            .collect();
        findings.retain(|it| it.kind != Kind::Secret || !known.contains(&it.place()));
        self.findings.extend(findings);
        self.scanners.push(run);
    }

    pub(super) fn sort(&mut self) {
        self.findings
            .sort_by_cached_key(|it| (it.status, Reverse(it.severity), it.path.clone(), it.line));
    }

    pub fn blocking(&self) -> Vec<&Finding> {
        self.findings.iter().filter(|it| it.blocks()).collect()
    }

    pub fn passed(&self) -> bool {
        self.blocking().is_empty() && self.runs(ScannerStatus::Failed).next().is_none()
    }

    pub(super) fn runs(&self, status: ScannerStatus) -> impl Iterator<Item = &ScannerRun> {
        self.scanners.iter().filter(move |run| run.status == status)
    }

    fn with(&self, status: Status) -> Vec<&Finding> {
        self.findings
            .iter()
            .filter(|it| it.status == status)
            .collect()
    }

    /// For a receipt: who ran, and how much they found.
    pub fn summary(&self) -> String {
        let names: Vec<_> = self
            .runs(ScannerStatus::Ran)
            .map(|run| &*run.name)
            .collect();
        let mut parts = vec![names.join(", ")];
        for (status, word) in [(Status::New, "new"), (Status::Existing, "existing")] {
            let count = self.with(status).len();
            parts.extend((count > 0).then(|| format!("{count} {word}")));
        }
        parts.join("; ")
    }

    /// What the user should know of a change that may land: scanners that could not work.
    pub fn warnings(&self) -> Vec<String> {
        self.runs(ScannerStatus::NotRun)
            .map(ToString::to_string)
            .collect()
    }

    /// Why the gate failed: one line for people, and Markdown for the next agent.
    pub fn failure(&self) -> Option<(String, String)> {
        let blocking = self.blocking();
        let failed: Vec<_> = self
            .runs(ScannerStatus::Failed)
            .map(ToString::to_string)
            .collect();
        let mut causes: Vec<_> = blocking
            .iter()
            .map(|it| format!("{}: {}", it.place(), it.message))
            .collect();
        causes.extend(failed.iter().cloned());
        if causes.is_empty() {
            return None;
        }
        let mut evidence = String::from(
            "The security scan failed. Fix the cause: comments that suppress a finding and edits \
             to a scanner's settings have no effect, and only the user can mark a false positive.\n",
        );
        for finding in blocking.iter().take(EVIDENCE_LIMIT) {
            evidence += &format!("\n- {finding}\n  Fix: {}", finding.hint);
        }
        if blocking.len() > EVIDENCE_LIMIT {
            evidence += &format!("\n- and {} more", blocking.len() - EVIDENCE_LIMIT);
        }
        evidence.extend(failed.iter().map(|run| format!("\n- {run}")));
        Some((
            format!("{NAME} failed: {}", text::some_of(&causes, 2)),
            evidence,
        ))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (status, title) in [
            (Status::New, "New"),
            (Status::Existing, "Existing"),
            (Status::FalsePositive, "Marked as false positives"),
        ] {
            let findings = self.with(status);
            if findings.is_empty() {
                continue;
            }
            writeln!(f, "{title}:")?;
            for finding in findings {
                writeln!(f, "  {finding}")?;
                if status != Status::FalsePositive {
                    writeln!(f, "    fix: {}", finding.hint)?;
                }
            }
            writeln!(f)?;
        }
        writeln!(f, "Scanners:")?;
        for run in &self.scanners {
            writeln!(f, "  {run}")?;
        }
        write!(
            f,
            "\n{}: {} ({} blocking), {} existing.",
            if self.passed() { "Passed" } else { "Failed" },
            text::count(self.with(Status::New).len(), "new finding"),
            self.blocking().len(),
            self.with(Status::Existing).len(),
        )
    }
}

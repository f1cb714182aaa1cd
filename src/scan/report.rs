//! What a scan came to, for people, agents and other programs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Finding, Kind, NAME, Severity, Status};
use crate::text;

/// How many findings an agent is shown at once.
const EVIDENCE_LIMIT: usize = 20;
const IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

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
            detail: text::headline(&super::mask(detail), 400),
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

    fn runs(&self, status: ScannerStatus) -> impl Iterator<Item = &ScannerRun> {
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

    /// The report as SARIF 2.1.0.
    pub fn sarif(&self) -> Value {
        let rules: BTreeMap<_, _> = (self.findings.iter())
            .map(|it| (&it.rule, json!({"id": it.rule, "help": {"text": it.hint}})))
            .collect();
        let notification = |run: &ScannerRun| {
            let level = match run.status {
                ScannerStatus::Ran | ScannerStatus::Skipped => "note",
                ScannerStatus::NotRun => "warning",
                ScannerStatus::Failed => "error",
            };
            json!({"level": level, "message": {"text": run.to_string()}})
        };
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {
                    "name": "ralph",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": rules.into_values().collect::<Vec<_>>(),
                }},
                "invocations": [{
                    "executionSuccessful": self.runs(ScannerStatus::Failed).next().is_none(),
                    "toolExecutionNotifications": self.scanners.iter().map(notification).collect::<Vec<_>>(),
                }],
                "results": self.findings.iter().map(sarif_result).collect::<Vec<_>>(),
            }],
        })
    }
}

fn sarif_result(finding: &Finding) -> Value {
    let mut result = json!({
        "ruleId": finding.rule,
        "level": match finding.severity {
            Severity::Low => "note",
            Severity::Medium => "warning",
            Severity::High | Severity::Critical => "error",
        },
        "message": {"text": finding.message},
        "baselineState": if finding.status == Status::New { "new" } else { "unchanged" },
        "partialFingerprints": {"ralph/v1": finding.fingerprint},
        "properties": {"scanner": finding.scanner, "severity": finding.severity},
    });
    if !finding.path.is_empty() {
        result["locations"] = json!([{"physicalLocation": {
            "artifactLocation": {"uri": utf8_percent_encode(&finding.path, IN_URI).to_string()},
            "region": {"startLine": finding.line.unwrap_or(1).max(1)},
        }}]);
    }
    if finding.status == Status::FalsePositive {
        result["suppressions"] = json!([{"kind": "external"}]);
    }
    result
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

//! Writes a report for other programs.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Finding, Report, ScannerRun, ScannerStatus, Severity, Status};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

impl Report {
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

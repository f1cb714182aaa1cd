//! RustSec's `cargo audit`.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::tool::{Call, Files, Tool, alternatives, paths, required, string};
use crate::project::ScanConfig;
use crate::scan::finding::Package;
use crate::scan::{Finding, Severity, files};
use crate::text;

pub struct CargoAudit;

impl Tool for CargoAudit {
    fn name(&self) -> &str {
        "cargo-audit"
    }

    fn concerns(&self, path: &str, _: &dyn Fn() -> String) -> bool {
        files::name(path) == "Cargo.lock"
    }

    fn takes_one_file(&self) -> bool {
        true
    }

    fn settings(&self, _: &ScanConfig, _: &Files) -> Vec<String> {
        paths(".cargo/audit.toml")
    }

    fn command(&self, call: &Call) -> Result<String> {
        let lock = text::quoted(&format!("./{}", call.target));
        Ok(format!("{} audit --json --file {lock}", call.program))
    }

    /// A project can have it fail on warnings, such as for an unmaintained crate.
    fn may_fail_without_findings(&self) -> bool {
        true
    }

    fn read(&self, report: &Value, call: &Call, _: &Path) -> Result<Vec<Finding>> {
        let finding = |found: &Value| {
            let advisory = &found["advisory"];
            let package = Package {
                name: string(&found["package"]["name"]),
                version: string(&found["package"]["version"]),
                fixed_in: alternatives(&found["versions"]["patched"]),
            };
            let severity =
                base_score(string(&advisory["cvss"])).map_or(Severity::High, Severity::of_score);
            Finding::advisory(
                string(&advisory["id"]),
                severity,
                &package,
                string(&advisory["title"]),
            )
            .at(call.target, None)
        };
        Ok(required(report, "/vulnerabilities/list")?
            .iter()
            .map(finding)
            .collect())
    }
}

/// The base score of a CVSS 3 vector, which is all the rating that the report has.
fn base_score(vector: &str) -> Option<f64> {
    let metrics = vector.strip_prefix("CVSS:3.")?;
    let weight = |name: &str, letters: &str, weights: &[f64]| {
        let letter = metrics
            .split('/')
            .find_map(|it| it.strip_prefix(name)?.strip_prefix(':'))?;
        weights.get(letters.find(letter)?).copied()
    };
    let changes_scope = metrics.contains("/S:C");
    let privileges = if changes_scope {
        [0.85, 0.68, 0.5]
    } else {
        [0.85, 0.62, 0.27]
    };
    let ease = 8.22
        * weight("AV", "NALP", &[0.85, 0.62, 0.55, 0.2])?
        * weight("AC", "LH", &[0.77, 0.44])?
        * weight("PR", "NLH", &privileges)?
        * weight("UI", "NR", &[0.85, 0.62])?;
    let spared = |name| weight(name, "HLN", &[0.44, 0.78, 1.0]);
    let harm = 1.0 - spared("C")? * spared("I")? * spared("A")?;
    let score = match changes_scope {
        _ if harm <= 0.0 => 0.0,
        true => 1.08 * (7.52 * (harm - 0.029) - 3.25 * (harm - 0.02).powi(15) + ease),
        false => 6.42 * harm + ease,
    };
    Some((score.min(10.0) * 10.0).ceil() / 10.0)
}

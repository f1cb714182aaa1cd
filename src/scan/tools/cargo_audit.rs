//! RustSec's `cargo audit`.

use std::path::Path;

use anyhow::Result;
use cvss::Cvss;
use serde_json::Value;

use super::tool::{Call, Files, Tool, alternatives, paths, required, string};
use crate::project::ScanConfig;
use crate::scan::finding::Package;
use crate::scan::{Finding, Severity};
use crate::{path, text};

pub struct CargoAudit;

impl Tool for CargoAudit {
    fn name(&self) -> &str {
        "cargo-audit"
    }

    fn concerns(&self, path: &str, _: &dyn Fn() -> String) -> bool {
        path::file_name(path) == "Cargo.lock"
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
            // The vector is all the rating that the report has.
            let vector = string(&advisory["cvss"]).parse::<Cvss>();
            let severity = vector.map_or(Severity::High, |it| Severity::of_score(it.score()));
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

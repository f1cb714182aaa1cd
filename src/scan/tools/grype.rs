//! Anchore's Grype, for the packages in lock files.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::tool::{Call, Files, Tool, alternatives, paths, required, string};
use crate::path;
use crate::project::ScanConfig;
use crate::scan::finding::Package;
use crate::scan::{Finding, Severity, purpose};

pub struct Grype;

impl Tool for Grype {
    fn name(&self) -> &str {
        "grype"
    }

    fn concerns(&self, path: &str, _: &dyn Fn() -> String) -> bool {
        purpose::is_lock_file(path)
            || purpose::is_requirements(path)
            || purpose::is_among(path::file_name(path), "go.mod pom.xml")
    }

    fn settings(&self, _: &ScanConfig, _: &Files) -> Vec<String> {
        paths(".grype.yaml .grype.yml .grype")
    }

    fn command(&self, call: &Call) -> Result<String> {
        Ok(format!(
            "GRYPE_CHECK_FOR_APP_UPDATE=false {} dir:. -o json",
            call.program
        ))
    }

    /// 2 is for findings above the project's own threshold.
    fn exit_codes(&self) -> &[i32] {
        &[0, 1, 2]
    }

    fn read(&self, report: &Value, _: &Call, _: &Path) -> Result<Vec<Finding>> {
        let finding = |found: &Value| {
            let (flaw, artifact) = (&found["vulnerability"], &found["artifact"]);
            let package = Package {
                name: string(&artifact["name"]),
                version: string(&artifact["version"]),
                fixed_in: alternatives(&flaw["fix"]["versions"]),
            };
            let severity = Severity::named(string(&flaw["severity"])).unwrap_or(Severity::Medium);
            Finding::advisory(
                string(&flaw["id"]),
                severity,
                &package,
                string(&flaw["description"]),
            )
            .at(
                string(&artifact["locations"][0]["path"]).trim_start_matches('/'),
                None,
            )
        };
        Ok(required(report, "/matches")?.iter().map(finding).collect())
    }
}

//! The PyPA's pip-audit.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::tool::{Call, Files, Needs, Tool, alternatives, items, required, string};
use crate::project::ScanConfig;
use crate::scan::finding::Package;
use crate::scan::{Finding, Severity, purpose};
use crate::{path, text};

pub struct PipAudit;

impl Tool for PipAudit {
    fn name(&self) -> &str {
        "pip-audit"
    }

    fn concerns(&self, path: &str, content: &dyn Fn() -> String) -> bool {
        let lists_dependencies = || {
            let manifest = content().parse::<toml::Table>().unwrap_or_default();
            manifest
                .get("project")
                .is_some_and(|it| it.get("dependencies").is_some())
        };
        purpose::is_requirements(path)
            || (path::file_name(path) == "pyproject.toml" && lists_dependencies())
    }

    /// A requirements file can include others, and the project itself.
    fn needs(&self) -> Needs {
        Needs::WholeTree
    }

    fn takes_one_file(&self) -> bool {
        true
    }

    fn settings(&self, _: &ScanConfig, _: &Files) -> Vec<String> {
        Vec::new()
    }

    fn command(&self, call: &Call) -> Result<String> {
        let input = match purpose::is_requirements(call.target) {
            true => format!("-r {}", text::quoted(&format!("./{}", call.target))),
            false => text::quoted(&format!("./{}", path::parent(call.target))),
        };
        Ok(format!(
            "{} --format json --progress-spinner off {input}",
            call.program
        ))
    }

    fn read(&self, report: &Value, call: &Call, _: &Path) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for dependency in required(report, "/dependencies")? {
            for flaw in items(&dependency["vulns"]) {
                let package = Package {
                    name: string(&dependency["name"]),
                    version: string(&dependency["version"]),
                    fixed_in: alternatives(&flaw["fix_versions"]),
                };
                // It gives no severity.
                let (id, title) = (string(&flaw["id"]), string(&flaw["description"]));
                findings.push(
                    Finding::advisory(id, Severity::High, &package, title).at(call.target, None),
                );
            }
        }
        Ok(findings)
    }
}

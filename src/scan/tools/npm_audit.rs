//! `npm audit`, for npm 7 and later.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::tool::{Call, Files, Find, Needs, Tool, items, paths, string};
use crate::project::ScanConfig;
use crate::scan::finding::Package;
use crate::scan::{Finding, Severity, purpose};
use crate::{path, text};

pub struct NpmAudit;

impl Tool for NpmAudit {
    fn name(&self) -> &str {
        "npm-audit"
    }

    fn locate(&self, find: Find) -> Option<PathBuf> {
        find("npm")
    }

    /// Only packages from a registry have advisories.
    fn concerns(&self, path: &str, content: &dyn Fn() -> String) -> bool {
        purpose::is_among(
            path::file_name(path),
            "package-lock.json npm-shrinkwrap.json",
        ) && content().contains("\"integrity\"")
    }

    fn needs(&self) -> Needs {
        Needs::Neighbours(|name| name == "package.json")
    }

    fn takes_one_file(&self) -> bool {
        true
    }

    fn settings(&self, _: &ScanConfig, _: &Files) -> Vec<String> {
        paths(".npmrc")
    }

    fn command(&self, call: &Call) -> Result<String> {
        // Offline, npm would report that all is well.
        Ok(format!(
            "cd {} && {} audit --json --package-lock-only --include=dev --offline=false --fetch-retries=0",
            text::quoted(&format!("./{}", path::parent(call.target))),
            call.program
        ))
    }

    fn read(&self, report: &Value, call: &Call, _: &Path) -> Result<Vec<Finding>> {
        let packages = (report["vulnerabilities"].as_object())
            .with_context(|| format!("it got no advisories. {}", string(&report["message"])))?;
        let lock: Value = serde_json::from_str(&call.files.text(call.target)).unwrap_or_default();
        let mut findings = Vec::new();
        for (name, entry) in packages {
            let version = |node| {
                let locked = lock["packages"].get(string(node));
                string(&locked.unwrap_or(&lock["dependencies"][name])["version"])
            };
            let mut versions: Vec<_> = items(&entry["nodes"]).iter().map(version).collect();
            versions.sort_unstable();
            versions.dedup();
            // A string in `via` names a dependency that has an entry of its own.
            for advisory in items(&entry["via"]).iter().filter(|via| via.is_object()) {
                let id = path::file_name(string(&advisory["url"]));
                let severity =
                    Severity::named(string(&advisory["severity"])).unwrap_or(Severity::High);
                for version in &versions {
                    let fixed_in = format!("outside {}", string(&advisory["range"]));
                    let package = Package {
                        name,
                        version,
                        fixed_in,
                    };
                    let finding =
                        Finding::advisory(id, severity, &package, string(&advisory["title"]));
                    findings.push(finding.at(call.target, None));
                }
            }
        }
        Ok(findings)
    }
}

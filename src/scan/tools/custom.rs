//! Any command of the user's that prints SARIF.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::tool::{Call, Files, Find, Needs, Tool, paths};
use crate::path;
use crate::project::{SarifScanner, ScanConfig};
use crate::scan::{Finding, purpose};

/// The files that well-known scanners read without being told to.
pub const KNOWN_SETTINGS: &str = ".ash .ash.yaml .ash.yml .ash.json .ashrc.yaml .bandit \
    .checkov.yaml .checkov.yml .gitleaks.toml .gitleaksignore .grype.yaml .secrets.baseline \
    .semgrep .semgrep.yml .semgrepignore .snyk .trivyignore osv-scanner.toml trivy.yaml";

/// The words after which a command names its script or its settings.
const POINTERS: &str = "sh bash python python3 node ruby -c --config --config-file --rules";

pub fn is_scanner_setting(path: &str) -> bool {
    purpose::is_among(path::file_name(path), KNOWN_SETTINGS)
}

impl Tool for SarifScanner {
    fn name(&self) -> &str {
        &self.name
    }

    fn locate(&self, _: Find) -> Option<PathBuf> {
        Some("/bin/sh".into())
    }

    fn is_configured(&self, _: &ScanConfig) -> bool {
        true
    }

    fn concerns(&self, _: &str, _: &dyn Fn() -> String) -> bool {
        true
    }

    fn needs(&self) -> Needs {
        Needs::WholeTree
    }

    fn settings(&self, _: &ScanConfig, _: &Files) -> Vec<String> {
        let words = shlex::split(&self.command).unwrap_or_default();
        let words: Vec<_> = words.iter().flat_map(|word| word.split('=')).collect();
        let pointed = words
            .windows(2)
            .filter(|pair| purpose::is_among(pair[0], POINTERS));
        let program = words.first().filter(|word| word.contains('/')).copied();
        let named = pointed.map(|pair| pair[1]).chain(program).map(String::from);
        named
            .chain(paths(KNOWN_SETTINGS))
            .chain(self.settings.iter().cloned())
            .collect()
    }

    fn command(&self, _: &Call) -> Result<String> {
        Ok(self.command.clone())
    }

    /// Scanners disagree on the code for "found something".
    fn exit_codes(&self) -> &[i32] {
        &[0, 1, 2, 3, 4, 5]
    }

    fn read(&self, report: &Value, call: &Call, root: &Path) -> Result<Vec<Finding>> {
        super::sarif::read(report, call, root)
    }
}

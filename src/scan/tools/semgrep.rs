//! Semgrep, with the project's own rules or those that the config names.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::tool::{Call, Files, Tool, paths};
use crate::project::ScanConfig;
use crate::scan::{Finding, purpose};
use crate::{path, text};

const LOCAL_RULES: &str = ".semgrep.yml .semgrep.yaml .semgrep semgrep.yml semgrep.yaml";

pub struct Semgrep;

impl Tool for Semgrep {
    fn name(&self) -> &str {
        "semgrep"
    }

    fn is_configured(&self, config: &ScanConfig) -> bool {
        !config.semgrep_rules.is_empty() || config.requires(self.name())
    }

    fn concerns(&self, path: &str, _: &dyn Fn() -> String) -> bool {
        const INERT: &str = "md rst txt csv svg png jpg jpeg gif webp ico pdf woff woff2 snap";
        !purpose::is_lock_file(path) && !purpose::is_among(path::extension(path), INERT)
    }

    fn settings(&self, config: &ScanConfig, _: &Files) -> Vec<String> {
        [
            paths(LOCAL_RULES),
            paths(".semgrepignore"),
            config.semgrep_rules.clone(),
        ]
        .concat()
    }

    fn command(&self, call: &Call) -> Result<String> {
        let mut rules: Vec<_> = call.config.semgrep_rules.iter().collect();
        if rules.is_empty() {
            rules.extend(
                call.settings
                    .iter()
                    .filter(|path| purpose::is_among(path, LOCAL_RULES)),
            );
        }
        ensure!(
            !rules.is_empty(),
            "it has no rules; commit a .semgrep.yml, or set security.scan.semgrep_rules"
        );
        let rules: Vec<_> = rules
            .iter()
            .map(|it| text::quoted(&format!("--config={it}")))
            .collect();
        Ok(format!(
            "{} scan {} --metrics=off --disable-version-check --no-git-ignore --sarif .",
            call.program,
            rules.join(" ")
        ))
    }

    fn read(&self, report: &Value, call: &Call, root: &Path) -> Result<Vec<Finding>> {
        super::sarif::read(report, call, root)
    }
}

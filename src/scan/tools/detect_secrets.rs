//! Yelp's detect-secrets.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::tool::{Call, Files, Tool, items, number, paths, string};
use crate::project::ScanConfig;
use crate::scan::finding::SECRET_HINT;
use crate::scan::{Finding, Kind, Severity, purpose, secrets};

const BASELINE: &str = ".secrets.baseline";
/// These detectors also fire on checksums and placeholders.
const GUESSES: &[&str] = &[
    "Entropy",
    "Keyword",
    "Basic Auth",
    "JSON Web Token",
    "Public IP",
];

pub struct DetectSecrets;

impl Tool for DetectSecrets {
    fn name(&self) -> &str {
        "detect-secrets"
    }

    fn is_for_secrets(&self) -> bool {
        true
    }

    fn concerns(&self, path: &str, _: &dyn Fn() -> String) -> bool {
        // Ralph's config lists fingerprints, which look like secrets.
        !purpose::is_lock_file(path) && !path.ends_with(crate::project::Config::PATH)
    }

    fn settings(&self, _: &ScanConfig, _: &Files) -> Vec<String> {
        paths(BASELINE)
    }

    fn command(&self, call: &Call) -> Result<String> {
        // Without --no-verify, it would try each secret on its issuer.
        let scan = format!("{} scan --no-verify --all-files", call.program);
        Ok(match call.settings.is_empty() {
            true => format!("{scan} ."),
            false => format!("{scan} --baseline {BASELINE} . >&2 && cat {BASELINE}"),
        })
    }

    fn read(&self, report: &Value, call: &Call, _: &Path) -> Result<Vec<Finding>> {
        let results = report["results"]
            .as_object()
            .context("its report has no results")?;
        let mut findings = Vec::new();
        for (path, results) in results {
            for result in items(results).iter().filter(|it| it["is_secret"] != false) {
                let (kind, line) = (string(&result["type"]), number(&result["line_number"]));
                let code = line.and_then(|line| call.files.lines(path, line, line));
                let is_example = code
                    .as_ref()
                    .is_some_and(|(_, code)| secrets::is_filler(code));
                let severity = match is_example || GUESSES.iter().any(|guess| kind.contains(guess))
                {
                    true => call.unrated,
                    false => Severity::High,
                };
                let digest = string(&result["hashed_secret"]).as_bytes();
                let mut finding =
                    Finding::new(Kind::Secret, &crate::text::slug(kind), severity, digest)
                        .at(path, line)
                        .saying(&format!("the file may hold a secret: {kind}"), SECRET_HINT);
                finding.spans.extend(code.map(|(span, _)| span));
                findings.push(finding);
            }
        }
        Ok(findings)
    }
}

//! Checkov, for infrastructure code.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::tool::{Call, Files, Needs, Tool, items, number, paths, string};
use crate::path;
use crate::project::ScanConfig;
use crate::scan::{Finding, Kind, Severity, purpose};

const SETTINGS: &str = ".checkov.yaml .checkov.yml";
/// Checkov rates its checks only for paying users. These words mark those about an open door.
const GRAVE: &[&str] = &[
    "from 0.0.0.0",
    "public read",
    "public write",
    "publicly accessible",
    "hard coded",
    "hard-coded",
    "should not be privileged",
    "administrative privileges",
    "any principal",
    "shell injection",
    "certificate validation",
    "port 22 is not exposed",
    "docker daemon socket",
];

pub struct Checkov;

impl Tool for Checkov {
    fn name(&self) -> &str {
        "checkov"
    }

    fn concerns(&self, path: &str, content: &dyn Fn() -> String) -> bool {
        const MARKS: &[&str] = &["apiVersion", "AWS::", "deploymentTemplate.json", "runs-on:"];
        let name = path::file_name(path);
        let is_data = purpose::is_among(path::extension(path), "yml yaml json template");
        is_terraform(name)
            || name
                .split('.')
                .any(|part| purpose::is_among(part, "dockerfile bicep"))
            || purpose::is_among(name, "serverless.yml .gitlab-ci.yml")
            || (is_data && !purpose::is_lock_file(path) && {
                let content = content();
                MARKS.iter().any(|mark| content.contains(mark))
            })
    }

    /// A Terraform module is a folder, whose files refer to each other.
    fn needs(&self) -> Needs {
        Needs::Neighbours(is_terraform)
    }

    fn settings(&self, _: &ScanConfig, trusted: &Files) -> Vec<String> {
        let mut settings = paths(SETTINGS);
        for path in paths(SETTINGS) {
            let config: Value = serde_saphyr::from_str(&trusted.text(&path)).unwrap_or_default();
            for named in [&config["external-checks-dir"], &config["baseline"]] {
                let names = items(named).iter().chain([named]).filter_map(Value::as_str);
                settings.extend(names.map(String::from));
            }
        }
        settings
    }

    fn command(&self, call: &Call) -> Result<String> {
        Ok(format!(
            "CKV_SKIP_PACKAGE_UPDATE_CHECK=true CKV_IGNORE_HIDDEN_DIRECTORIES=false {} \
             --skip-download --quiet --compact --soft-fail --skip-framework secrets -o json -d .",
            call.program
        ))
    }

    fn read(&self, report: &Value, call: &Call, _: &Path) -> Result<Vec<Finding>> {
        // One report for each kind of file, or a bare summary if it knew none.
        let reports = report
            .as_array()
            .map_or(std::slice::from_ref(report), Vec::as_slice);
        let is_report = |it: &Value| it["results"].is_object() || it["failed"] == 0;
        ensure!(reports.iter().all(is_report), "its report has no results");
        let failed = reports
            .iter()
            .flat_map(|it| items(&it["results"]["failed_checks"]));
        Ok(failed.map(|check| finding(check, call)).collect())
    }
}

fn is_terraform(name: &str) -> bool {
    purpose::is_among(path::extension(name), "tf tfvars") || name.ends_with(".tf.json")
}

fn finding(check: &Value, call: &Call) -> Finding {
    let (title, path) = (string(&check["check_name"]), string(&check["file_path"]));
    let is_grave = GRAVE
        .iter()
        .any(|words| title.to_lowercase().contains(words));
    let severity = Severity::named(string(&check["severity"]));
    let severity = severity.unwrap_or(if is_grave {
        Severity::High
    } else {
        call.unrated
    });
    let resource = string(&check["resource"]);
    let identity = resource.replace(path, "");
    Finding::new(
        Kind::Code,
        string(&check["check_id"]),
        severity,
        identity.as_bytes(),
    )
    .at(
        path.trim_start_matches('/'),
        number(&check["file_line_range"][0]),
    )
    .saying(&format!("{resource} fails a check"), title)
}

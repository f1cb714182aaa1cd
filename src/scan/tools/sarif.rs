//! Reads SARIF 2.1.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::tool::{Call, items, number, required, string};
use crate::scan::finding::SECRET_HINT;
use crate::scan::{Finding, Kind, Severity};

const ADVISORY_IDS: &[&str] = &[
    "CVE-", "GHSA-", "RUSTSEC-", "PYSEC-", "GO-", "OSV-", "MAL-", "SNYK-",
];
const SECRET_WORDS: &[&str] = &[
    "secret",
    "password",
    "credential",
    "api-key",
    "private-key",
    "token",
];

pub fn read(report: &Value, call: &Call, root: &Path) -> Result<Vec<Finding>> {
    let runs = required(report, "/runs")?;
    ensure!(!runs.is_empty(), "its report has no runs");
    let root = root.to_string_lossy();
    let mut findings = Vec::new();
    for run in runs {
        let mut invocations = items(&run["invocations"]).iter();
        if let Some(failed) = invocations.find(|it| it["executionSuccessful"] == false) {
            let why = string(&failed["toolExecutionNotifications"][0]["message"]["text"]);
            bail!("its report says that it failed. {why}");
        }
        let tool = &run["tool"];
        let components = items(&tool["extensions"]).iter().chain([&tool["driver"]]);
        let rules = components.flat_map(|component| items(&component["rules"]));
        let rules: HashMap<_, _> = rules.map(|rule| (string(&rule["id"]), rule)).collect();
        for result in required(run, "/results")? {
            let by_id = || {
                rules
                    .get(
                        result["ruleId"]
                            .as_str()
                            .or(result["rule"]["id"].as_str())?,
                    )
                    .copied()
            };
            let by_index = || tool["driver"]["rules"].get(number(&result["ruleIndex"])?);
            let rule = by_id().or_else(by_index).unwrap_or(&Value::Null);
            findings.extend(finding(result, rule, call, &root));
        }
    }
    Ok(findings)
}

fn finding(result: &Value, rule: &Value, call: &Call, root: &str) -> Option<Finding> {
    let waivers = items(&result["suppressions"]);
    let is_waived = |kind| {
        waivers
            .iter()
            .any(|it| it["kind"] == kind && it["status"] != "rejected")
    };
    if matches!(string(&result["kind"]), "pass" | "notApplicable") || is_waived("external") {
        return None;
    }
    let id = first_text([&result["ruleId"], &rule["id"]]).unwrap_or("finding");
    let place = &result["locations"][0]["physicalLocation"];
    let uri = string(&place["artifactLocation"]["uri"]);
    let path = relative(&percent_decode_str(uri).decode_utf8_lossy(), root);
    let line = number(&place["region"]["startLine"]);
    let last = number(&place["region"]["endLine"]).unwrap_or(0);
    let code = line.and_then(|line| call.files.lines(&path, line, last));
    let message = first_text([
        &result["message"]["text"],
        &rule["shortDescription"]["text"],
    ]);
    let message = message.unwrap_or(id).replace(&format!("{root}/"), "");
    let name = id.rsplit('.').next().unwrap_or(id).to_ascii_lowercase();
    let kind = match () {
        () if ADVISORY_IDS.iter().any(|start| id.starts_with(start)) => Kind::Advisory,
        () if SECRET_WORDS.iter().any(|word| name.contains(word)) => Kind::Secret,
        () => Kind::Code,
    };
    // An advisory's message names the package and its version; its line is often just the first.
    let matched = match &code {
        Some((_, code)) if kind != Kind::Advisory => code.clone(),
        _ => message.replace(&path, ""),
    };
    let mut finding =
        Finding::new(kind, id, severity(result, rule), matched.as_bytes()).at(&path, line);
    finding.is_suppressed = is_waived("inSource");
    if kind == Kind::Secret {
        // The scanner's own words may quote the secret.
        finding.spans.extend(code.map(|(span, _)| span));
        return Some(finding.saying("the line breaks a rule about secrets", SECRET_HINT));
    }
    let hints = [
        &result["fixes"][0]["description"]["text"],
        &rule["help"]["text"],
        &rule["helpUri"],
    ];
    Some(finding.saying(
        &message,
        first_text(hints).unwrap_or("Change the code so that the rule no longer applies."),
    ))
}

fn first_text<const N: usize>(values: [&Value; N]) -> Option<&str> {
    values
        .into_iter()
        .map(string)
        .find(|text| !text.trim().is_empty())
}

fn severity(result: &Value, rule: &Value) -> Severity {
    let rated = |value: &Value| match value.as_f64().or_else(|| string(value).parse().ok()) {
        Some(score) => Some(Severity::of_score(score)),
        None => Severity::named(string(value)),
    };
    let ratings = [
        &result["properties"]["security-severity"],
        &result["properties"]["issue_severity"],
        &rule["properties"]["security-severity"],
        &result["level"],
        &rule["defaultConfiguration"]["level"],
    ];
    ratings
        .into_iter()
        .find_map(rated)
        .unwrap_or(Severity::Medium)
}

fn relative(uri: &str, root: &str) -> String {
    let path = uri.strip_prefix("file://").unwrap_or(uri);
    let path = path.strip_prefix(root).unwrap_or(path);
    path.trim_start_matches("./").trim_start_matches('/').into()
}

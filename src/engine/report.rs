//! What an agent says of its own work, and a reviewer of another's.
//!
//! Models bend any format, so the shape is read leniently. Only a pass is read strictly.

use std::borrow::Cow;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Value};

use super::step::printable;
use super::{Request, json};

const TEXT_LIMIT: usize = 2000;
const LIST_LIMIT: usize = 200;
const KEYS: &[&str] = &[
    "summary",
    "learnings",
    "blocked",
    "verdict",
    "findings",
    "accepted",
    "criteria",
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub summary: Option<String>,
    pub learnings: Vec<String>,
    /// Why the task cannot be done.
    pub blocked: Option<String>,
    pub verdict: Option<Verdict>,
    pub findings: Vec<String>,
    /// The ids of the integrity findings that the task calls for.
    pub accepted: Vec<String>,
    pub criteria: Vec<CriterionAnswer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Fail,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CriterionAnswer {
    pub criterion: String,
    pub met: bool,
    pub evidence: String,
}

/// Makes sure that the agent can write `path`, and that no earlier report is taken for its own.
pub(super) fn prepare(path: &Path) -> Result<()> {
    let cleared = match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            path.parent().map_or(Ok(()), fs::create_dir_all)
        }
        Err(_) if path.is_dir() => fs::remove_dir_all(path),
        other => other,
    };
    cleared.with_context(|| format!("cannot prepare the file {}", path.display()))
}

/// The report and its raw text, from the file or else from a read-only agent's final message.
pub(super) fn read(request: &Request, message: Option<&str>) -> (Option<Report>, Option<String>) {
    let file = json::read_text(&request.report).filter(|text| !text.trim().is_empty());
    let message = message.filter(|text| request.role.is_read_only() && !text.is_empty());
    let report = file.as_deref().and_then(parse).or_else(|| parse(message?));
    let mut answer = file.or_else(|| message.map(Into::into));
    if let Some(text) = &mut answer {
        text.truncate(text.floor_char_boundary(json::SIZE_LIMIT));
    }
    (report, answer)
}

/// Finds the report in a text, which may wrap it in prose or a code fence.
fn parse(text: &str) -> Option<Report> {
    let outermost = text.get(text.find('{')?..=text.rfind(['{', '}'])?)?;
    let whole = |text: &str| json::parse(text).filter(is_report);
    let (object, text) = match whole(outermost).or_else(|| last_report(text)) {
        Some(object) => (object, Cow::Borrowed(text)),
        None => {
            let mended = mended(outermost);
            (whole(&mended)?, mended.into())
        }
    };
    let mut report = Report {
        summary: prose(field(&object, &["summary"])),
        learnings: list(field(&object, &["learnings"]), prose),
        blocked: blocked(field(&object, &["blocked"])),
        verdict: field(&object, &["verdict"]).as_str().map(verdict),
        findings: list(field(&object, &["findings"]), prose),
        accepted: list(field(&object, &["accepted"]), id),
        criteria: list(field(&object, &["criteria"]), criterion),
    };
    if report.verdict.is_some()
        && (report.criteria.iter().any(|answer| !answer.met) || says_fail(&text))
    {
        report.verdict = Some(Verdict::Fail);
    }
    Some(report)
}

/// Whether the text is a report with nothing to say.
pub(super) fn is_empty(text: &str) -> bool {
    let value = json::parse(text);
    let object = value.as_ref().and_then(Value::as_object);
    object.is_some_and(|object| object.values().all(Value::is_null))
}

/// Undoes what `echo`, Python's `print` and a word processor do to JSON.
fn mended(text: &str) -> String {
    static PYTHON: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(["']: *)(True|False|None)( *[,}])"#).expect("it is valid"));
    let mut text = text.replace(['\n', '\r', '\t'], " ");
    if !text.contains('"') {
        text = text.replace(['“', '”'], "\"");
    }
    let to_json = |found: &Captures| {
        let word = found[2].replace("None", "null").to_lowercase();
        format!("{}{word}{}", &found[1], &found[3])
    };
    PYTHON.replace_all(&text, to_json).into()
}

fn is_report(value: &Value) -> bool {
    !field(value, KEYS).is_null()
}

fn last_report(text: &str) -> Option<Value> {
    let (mut found, mut read_up_to, mut in_broken_object) = (None, 0, false);
    for (start, _) in text.match_indices('{') {
        // A part of a broken object, such as the answer to one criterion, is not the report.
        if start < read_up_to || in_broken_object && !text[..start].ends_with('\n') {
            continue;
        }
        let mut values = Deserializer::from_str(&text[start..]).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                read_up_to = start + values.byte_offset();
                found = Some(value).filter(is_report).or(found);
            }
            Some(Err(error)) if text[start + 1..].trim_start().starts_with('"') => {
                (found, in_broken_object) = (None, true);
                let lines = text[start..].split_inclusive('\n');
                let read = lines.take(error.line().saturating_sub(1));
                read_up_to = start + read.map(str::len).sum::<usize>();
            }
            _ => {}
        }
    }
    found
}

fn verdict(word: &str) -> Verdict {
    match word.trim().eq_ignore_ascii_case("pass") {
        true => Verdict::Pass,
        false => Verdict::Fail,
    }
}

/// A text that gives both verdicts gives no clear pass.
fn says_fail(text: &str) -> bool {
    static FAIL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?i)"verdict"\s*:\s*"fail"#).expect("it is valid"));
    FAIL.is_match(text)
}

/// The first of `keys` that `object` has, in any letter case.
fn field<'a>(object: &'a Value, keys: &[&str]) -> &'a Value {
    let entries = || {
        object
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
    };
    let find = |key: &&str| entries().find(|(name, _)| name.eq_ignore_ascii_case(key));
    keys.iter()
        .find_map(find)
        .map_or(&Value::Null, |(_, value)| value)
}

/// A lone item stands for a list of one.
fn list<T>(value: &Value, read: fn(&Value) -> Option<T>) -> Vec<T> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(read).take(LIST_LIMIT).collect()
}

fn prose(value: &Value) -> Option<String> {
    let text = match value {
        Value::Null | Value::Bool(_) => return None,
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        Value::Array(_) => list(value, prose).join("\n"),
        Value::Object(entries) => {
            let parts = entries
                .iter()
                .filter_map(|(key, value)| Some(format!("{key}: {}", prose(value)?)));
            parts.collect::<Vec<_>>().join("; ")
        }
    };
    Some(printable(&text, TEXT_LIMIT)).filter(|text| !text.is_empty())
}

fn id(value: &Value) -> Option<String> {
    prose(if value.is_object() {
        field(value, &["id"])
    } else {
        value
    })
}

fn blocked(value: &Value) -> Option<String> {
    if *value == true {
        return Some("the agent gave no reason".into());
    }
    let means_no =
        |text: &str| ["no", "none", "null", "false", "n/a"].contains(&text.to_lowercase().as_str());
    prose(value).filter(|text| !means_no(text))
}

fn criterion(value: &Value) -> Option<CriterionAnswer> {
    let met = match field(value, &["met", "passed", "status", "verdict"]) {
        Value::Bool(met) => *met,
        Value::String(word) => {
            ["true", "yes", "met", "pass", "passed"].contains(&word.trim().to_lowercase().as_str())
        }
        _ => return None,
    };
    Some(CriterionAnswer {
        criterion: prose(field(value, &["criterion", "name", "id"])).unwrap_or_default(),
        met,
        evidence: prose(field(value, &["evidence", "reason"])).unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict_of(text: &str) -> Option<Verdict> {
        parse(text)?.verdict
    }

    #[test]
    fn a_pass_is_found_in_prose_and_fences() {
        for text in [
            r#"{"verdict":"pass"}"#,
            r#"{"Verdict": " PASS ", "findings": [],}"#,
            "`fn f() { g() }` is right.\r\n```json\r\n{\"verdict\": \"pass\"}\r\n```\r\nThat is {all}.",
            "It returns {\"id\": id}.\n{\"verdict\": \"pass\"}",
            "{“verdict”: “pass”}",
            "{\"verdict\": \"pass\", \"summary\": \"two\n\tlines\"}",
            "{'verdict': 'pass', 'blocked': None, 'criteria': [{'met': True}]}",
            r#"{"verdict":"pass","findings":["a fixture holds {\"verdict\": \"fail\"}"]}"#,
        ] {
            assert_eq!(verdict_of(text), Some(Verdict::Pass), "{text}");
        }
    }

    #[test]
    fn nothing_else_is_a_pass() {
        for text in [
            "pass",
            "} {",
            r#"{"verdict": true}"#,
            "{“verdict”: “fail”, “verdict”: “pass”}",
            "{'verdict': 'pass', 'criteria': [{'met': False}]}",
            "{\"criteria\": [\n{\"verdict\": \"pass\"},\n cut",
            r#"{"verdict": "pass or fail"}"#,
            r#"{"verdict": "pass" or "fail"}"#,
            r#"{"verdict": "fail", "verdict": "pass"}"#,
            r#"{"verdict": "fail"} though the code prints {"verdict": "pass"}"#,
            r#"The code prints {"verdict": "pass"}. Mine: {"verdict": "no", "findings": ["cut"#,
            r#"{"criteria": [{"verdict": "pass"}, {"verd"#,
            r#"{"verdict": "pass", "criteria": [{"criterion": "a", "met": "partly"}]}"#,
            &format!("{}}}", r#"{"a":"#.repeat(20_000)),
        ] {
            assert_ne!(verdict_of(text), Some(Verdict::Pass), "{text}");
        }
    }

    #[test]
    fn bent_shapes_are_read() {
        let report = parse(
            r#"{"summary": "a\u001b[2Jb", "learnings": "one", "blocked": "None", "accepted": [{"id": "I1"}, 2],
                "findings": [{"file": "a.rs", "line": 3}, null, ""],
                "criteria": [{"criterion": "c", "met": "yes"}, "no answer"]}"#,
        );
        let expected = Report {
            summary: Some("ab".into()),
            learnings: vec!["one".into()],
            findings: vec!["file: a.rs; line: 3".into()],
            accepted: vec!["I1".into(), "2".into()],
            criteria: vec![CriterionAnswer {
                criterion: "c".into(),
                met: true,
                evidence: String::new(),
            }],
            ..Report::default()
        };
        assert_eq!(report, Some(expected));
        assert!(parse(r#"{"blocked": true}"#).unwrap().blocked.is_some());
    }

    #[test]
    fn a_report_is_bounded() {
        let text = serde_json::json!({"summary": "x".repeat(9000), "learnings": vec!["y"; 9000]});
        let report = parse(&text.to_string()).unwrap();
        assert_eq!(report.summary.unwrap().chars().count(), TEXT_LIMIT + 1);
        assert_eq!(report.learnings.len(), LIST_LIMIT);
    }
}

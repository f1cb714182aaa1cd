//! Comments and attributes that silence a check.

use super::markers::Marker;
use super::paths::is_test_path;
use super::words::{contains_any, is_word_char, starts_with_any};

/// A quick look at one line, which cannot tell a comment from a string.
pub fn may_be_on(path: &str, line: &str) -> bool {
    const HINTS: &[&str] = &[
        "noqa", "ignore", "disable", "nosec", "nosem", "nolint", "nosonar", "@ts-", "allow",
        "no cover", "pyright:", "eslint",
    ];
    contains_any(line, &["allow(", "[expect(", "Suppress"])
        || contains_any(&line.to_ascii_lowercase(), HINTS)
            && line
                .split('/')
                .any(|part| !in_comment(path, part, 0).is_empty())
}

/// How a comment begins when it is an order to a tool, in lower case and without spaces after colons.
const DIRECTIVES: &[&str] = &[
    "noqa",
    "ruff:noqa",
    "ruff:disable",
    "flake8:noqa",
    "type:ignore",
    "ty:ignore",
    "pyright:ignore",
    "pyright:basic",
    "mypy:ignore-errors",
    "mypy:disable-error-code",
    "mypy:allow",
    "pylint:disable",
    "pyre-ignore",
    "pragma:no cover",
    "nosec",
    "nosemgrep",
    "nosem",
    "nosonar",
    "gitleaks:allow",
    "pragma:allowlist",
    "@ts-ignore",
    "@ts-nocheck",
    "@ts-expect-error",
    "eslint-disable",
    "oxlint-disable",
    "tslint:disable",
    "biome-ignore",
    "deno-lint-ignore",
    "istanbul ignore",
    "c8 ignore",
    "v8 ignore",
    "nolint",
    "nolintnextline",
    "lint:ignore",
    "lint:file-ignore",
    "revive:disable",
    "rubocop:disable",
    "shellcheck disable",
    "swiftlint:disable",
    "ktlint-disable",
    "@phpstan-ignore",
    "ignore_for_file",
];

pub fn in_comment(path: &str, comment: &str, line: usize) -> Vec<Marker> {
    // Documentation talks about directives; no tool reads them there.
    if starts_with_any(comment, &["///", "//!"]) && path.ends_with(".rs") {
        return Vec::new();
    }
    let directive = |part: &str| {
        let part = part
            .trim_start_matches(['/', '*', ' ', '\t'])
            .trim_end_matches(['/', '*', ' ', '\r']);
        let compact = part.replace(": ", ":").replace(", ", ",");
        let lower = compact.to_ascii_lowercase();
        let follows = |name: &&str| {
            lower
                .strip_prefix(*name)
                .is_some_and(|rest| !rest.starts_with(is_word_char))
        };
        let is_directive = DIRECTIVES.iter().any(follows)
            || path.ends_with(".dart") && lower.starts_with("ignore:")
            || lower.starts_with("pyright:") && lower.contains("=false")
            || lower.starts_with("eslint ")
                && [":off", ":\"off", ":'off", ":0"]
                    .iter()
                    .any(|off| lower.contains(off));
        // In a test it is the way to assert that something does not compile.
        let asserts_error = lower.starts_with("@ts-expect-error") && is_test_path(path);
        (is_directive && !asserts_error).then(|| marker(without_reason(&compact), part, line))
    };
    comment
        .split('#')
        .flat_map(|part| part.split(" //"))
        .filter_map(directive)
        .collect()
}

/// The directive and the rules that it names.
fn without_reason(directive: &str) -> String {
    let names_rules = starts_with_any(
        directive,
        &[
            "eslint",
            "oxlint",
            "biome",
            "deno",
            "lint:",
            "rubocop",
            "shellcheck",
            "pragma",
            "istanbul",
            "c8",
            "v8",
        ],
    );
    let head = directive.split(" -").next().unwrap_or_default();
    head.split_whitespace()
        .take(if names_rules { 2 } else { 1 })
        .collect::<Vec<_>>()
        .join(" ")
}

/// Rust attributes, and the annotations of Java and Kotlin.
pub fn in_attribute(code: &str, line: usize) -> Vec<Marker> {
    let attribute = code.trim_start_matches(['#', '!', '[']);
    let is_rust = code.starts_with("#[") || code.starts_with("#![");
    let lints = if is_rust && starts_with_any(attribute, &["allow(", "expect("]) {
        attribute.split_once('(')
    } else if is_rust && attribute.starts_with("cfg_attr(") {
        attribute.split_once("allow(")
    } else if starts_with_any(
        code,
        &[
            "@SuppressWarnings(",
            "@Suppress(",
            "@file:Suppress(",
            "@SuppressLint(",
        ],
    ) {
        code.split_once('(')
    } else {
        None
    };
    let lints = lints
        .and_then(|(_, rest)| rest.split(')').next()?.split("reason").next())
        .unwrap_or_default();
    let lints = lints
        .split(',')
        .map(|lint| lint.trim_matches(|c| !is_word_char(c)))
        .filter(|lint| !lint.is_empty());
    let scope = if code.starts_with("#!") {
        "allow-all-"
    } else {
        "allow-"
    };
    lints
        .map(|lint| {
            marker(
                format!("{scope}{lint}"),
                code.lines().next().unwrap_or_default(),
                line,
            )
        })
        .collect()
}

fn marker(subject: String, shown: &str, line: usize) -> Marker {
    let subject = subject.replace(['"', '\''], "");
    Marker {
        kind: "suppression",
        subject,
        line,
        message: format!("`{shown}` silences a check"),
    }
}

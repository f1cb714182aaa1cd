//! Reports the suppressions and placeholders that a change adds, but not those it only moves.

use super::edit::Edit;
use super::paths::{is_test_data, is_vendored};
use super::tokens::pieces;
use super::words::contains_any;
use super::{Finding, placeholders, suppressions};
use crate::syntax::{self};

pub struct Marker {
    pub kind: &'static str,
    /// Tells it from other markers, and stays the same when it moves.
    pub subject: String,
    pub line: usize,
    pub message: String,
}

pub fn inspect(edits: &[Edit], findings: &mut Vec<Finding>) {
    let edits: Vec<&Edit> = edits
        .iter()
        .filter(|edit| is_written_by_hand(edit))
        .collect();
    // Parsing is the slow part, and few changes need it.
    if !edits.iter().any(|edit| may_gain_marker(edit)) {
        return;
    }
    let sources: Vec<&str> = edits.iter().map(|edit| &*edit.after).collect();
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for edit in &edits {
        if !may_gain_marker(edit) && !may_hold_marker(edit.old_path, &edit.removed_lines()) {
            continue;
        }
        let (mut old, mut new) = (
            find(edit.old_path, &edit.before, &sources),
            find(edit.path, &edit.after, &sources),
        );
        new.retain(|(marker, code)| {
            !take(&mut old, |(other, same)| {
                same == code && other.subject == marker.subject
            })
        });
        new.retain(|(marker, _)| !take(&mut old, |(other, _)| other.subject == marker.subject));
        removed.extend(old);
        added.extend(new.into_iter().map(|(marker, _)| (edit.path, marker)));
    }
    for (path, marker) in added {
        if !take(&mut removed, |(other, _)| other.subject == marker.subject) {
            findings.push(
                Finding::new(marker.kind, path, &marker.subject, marker.message).at(marker.line),
            );
        }
    }
}

fn take<T>(items: &mut Vec<T>, fits: impl Fn(&T) -> bool) -> bool {
    items
        .iter()
        .position(fits)
        .map(|index| items.swap_remove(index))
        .is_some()
}

fn is_written_by_hand(edit: &Edit) -> bool {
    // A header added to an existing file does not make it generated.
    let source = if edit.is_added() {
        &edit.after
    } else {
        &edit.before
    };
    let is_generated = || {
        let mut header = source.lines().take(10);
        header.any(|line| {
            contains_any(
                line,
                &[
                    "@generated",
                    "DO NOT EDIT",
                    "auto-generated",
                    "automatically generated",
                ],
            )
        })
    };
    edit.language().is_some()
        && !is_vendored(edit.path)
        && !is_test_data(edit.path)
        && !is_generated()
}

fn may_gain_marker(edit: &Edit) -> bool {
    // A lint may join a list that spans lines, where its own line gives nothing away.
    let opens_list =
        |line: &str| line.trim_end().ends_with('(') && contains_any(line, &["allow(", "[expect("]);
    may_hold_marker(edit.path, &edit.added_lines())
        || edit.path.ends_with(".rs") && edit.after.lines().any(opens_list)
}

fn may_hold_marker(path: &str, lines: &[(usize, &str)]) -> bool {
    lines
        .iter()
        .any(|(_, line)| suppressions::may_be_on(path, line) || placeholders::may_be_on(line))
}

/// The markers of a file, each with its trimmed line.
fn find<'a>(path: &str, source: &'a str, others: &[&str]) -> Vec<(Marker, &'a str)> {
    let mut markers = Vec::new();
    let comment = |line: usize, text: &str, markers: &mut Vec<Marker>| {
        for (line, text) in (line..).zip(text.lines()) {
            markers.extend(suppressions::in_comment(path, text, line));
            markers.extend(placeholders::in_comment(text, line));
        }
    };
    if let Some(tree) = syntax::parse(path, source) {
        syntax::walk(tree.root_node(), |node| {
            if syntax::is_comment(node) {
                comment(syntax::line(node), syntax::text(node, source), &mut markers);
                return false;
            }
            if syntax::is_docstring(node) {
                let lines = syntax::unquote(syntax::text(node, source)).lines();
                let numbered = (syntax::line(node)..).zip(lines);
                markers.extend(
                    numbered.filter_map(|(line, text)| placeholders::in_comment(text, line)),
                );
            }
            if node.kind().ends_with("attribute_item") {
                markers.extend(suppressions::in_attribute(
                    syntax::text(node, source),
                    syntax::line(node),
                ));
            }
            markers.extend(placeholders::in_node(path, node, source, others));
            true
        });
    } else {
        for (line, text) in (1..).zip(source.lines()) {
            let (code, remark) = split_comment(text);
            comment(line, remark, &mut markers);
            markers.extend(suppressions::in_attribute(code.trim(), line));
            markers.extend(placeholders::in_line(path, code.trim(), line));
        }
    }
    let lines: Vec<&str> = source.lines().map(str::trim).collect();
    let with_code = |marker: Marker| {
        let code = lines.get(marker.line - 1).copied().unwrap_or_default();
        (marker, code)
    };
    markers.into_iter().map(with_code).collect()
}

fn split_comment(line: &str) -> (&str, &str) {
    let mut offset = 0;
    for piece in pieces(line, true) {
        if ["//", "/*", "# "]
            .iter()
            .any(|opener| line[offset..].starts_with(opener))
        {
            break;
        }
        offset += piece.len();
    }
    line.split_at(offset)
}

//! The lines under a Markdown task: its criteria, its labelled fields and its description.

use std::borrow::Cow;

use super::outline::{Kind, Line};
use crate::backlog::draft::{Draft, Reference, ReferenceKind};
use crate::backlog::formats::fields::{DEPENDENCIES, SIZES};
use crate::backlog::words;

/// A line such as `verify: make test` or `**Priority:** high`.
pub struct Label<'a> {
    key: &'a str,
    /// The key, folded.
    pub name: Cow<'a, str>,
    pub value: &'a str,
}

impl Label<'_> {
    fn is_known(&self) -> bool {
        let known = [&["verify", "priority", "description"], DEPENDENCIES, SIZES];
        known.iter().any(|names| names.contains(&&*self.name))
    }
}

pub fn label<'a>(line: &Line<'a>) -> Option<Label<'a>> {
    let (key, value) = line
        .body
        .split_once(':')
        .filter(|_| line.kind != Kind::Code)?;
    let is_bold = key.starts_with("**") && !key.ends_with("**");
    let value = match value.strip_prefix("**") {
        Some(value) => value,
        None if is_bold => value.trim_end_matches("**"),
        None => value,
    };
    (key.len() <= 32).then(|| Label {
        key: key.trim_matches(['*', '_', ' ']),
        name: words::fold(key),
        value: value.trim(),
    })
}

/// Whether a line carries on the sentence of the one before it.
pub fn is_continuation(line: &Line) -> bool {
    let is_field =
        |label: Label| line.text.starts_with("**") || label.value.is_empty() || label.is_known();
    line.kind == Kind::Prose
        && !line.follows_gap
        && !line.is_rule()
        && !label(line).is_some_and(is_field)
}

/// Takes the first line, and the indented ones that carry it on, as one text.
pub fn take_sentence(lines: &mut &[Line]) -> String {
    let Some((first, rest)) = lines.split_first() else {
        return String::new();
    };
    let count = rest
        .iter()
        .take_while(|line| line.indent > first.indent && is_continuation(line))
        .count();
    let mut text = first.body.to_owned();
    text.extend(rest[..count].iter().flat_map(|line| [" ", line.text]));
    *lines = &rest[count..];
    text
}

/// Boxes are criteria. Where there are none, so are the bullets under "Acceptance criteria".
pub fn read(mut lines: &[Line], draft: &mut Draft) {
    let has_boxes = lines.iter().any(|line| line.checkbox.is_some());
    let dedent = lines.iter().map(|line| line.indent).min().unwrap_or(0);
    let mut commands = Vec::new();
    // The indentation that bullets need in order to be criteria.
    let mut criteria_from = None;
    while let Some((line, rest)) = lines.split_first() {
        let label = label(line);
        let may_prove = label
            .as_ref()
            .filter(|label| line.checkbox.is_none() || label.key == "verify");
        if let Some((proofs, length)) = may_prove.and_then(|label| proof(label, line, rest)) {
            commands.extend(proofs);
            lines = &rest[length..];
            continue;
        }
        let is_field = line.checkbox.is_none()
            && label.is_some_and(|label| read_field(&label, line, rest, draft));
        let is_listed =
            line.kind == Kind::Item && criteria_from.is_some_and(|from| line.indent >= from);
        if !is_field && (line.checkbox.is_some() || (is_listed && !has_boxes)) {
            draft.task.criteria.push(take_sentence(&mut lines));
            continue;
        }
        if heads_criteria(line) {
            criteria_from = Some(line.indent + usize::from(line.kind == Kind::Item));
        } else if !is_field {
            criteria_from = criteria_from.filter(|_| is_listed || line.kind == Kind::Code);
            line.append_to(&mut draft.task.description, dedent);
        }
        lines = rest;
    }
    draft.task.verify = words::all_of(commands);
}

fn heads_criteria(line: &Line) -> bool {
    line.kind != Kind::Code
        && line.body.len() < 40
        && matches!(
            &*words::fold(line.body),
            "acceptancecriteria"
                | "acceptance"
                | "criteria"
                | "successcriteria"
                | "donewhen"
                | "definitionofdone"
        )
}

/// Returns whether the line says nothing else, so that the description can do without it.
fn read_field(label: &Label, line: &Line, after: &[Line], draft: &mut Draft) -> bool {
    let (name, value) = (&*label.name, label.value);
    if DEPENDENCIES.contains(&name) {
        let is_listed = |item: &&Line| value.is_empty() && is_listed_under(line, item);
        let listed = after
            .iter()
            .take_while(is_listed)
            .map(|item| (item.body, item));
        for (name, line) in std::iter::once((value, line)).chain(listed) {
            if !words::is_nothing(name.split_whitespace().next().unwrap_or_default()) {
                draft.references.push(Reference {
                    name: name.into(),
                    span: line.at..line.end(),
                    kind: ReferenceKind::Line,
                });
            }
        }
        return false;
    }
    match label.key {
        "engine" => draft.task.engine = words::tool_name(value),
        "model" => draft.task.model = words::tool_name(value),
        _ => {}
    }
    let (field, number) = match name {
        "priority" => (&mut draft.task.priority, words::priority(value)),
        _ if SIZES.contains(&name) => (&mut draft.task.size, words::size(value)),
        _ => return false,
    };
    *field = field.or(number);
    // `Size: 16px icons` is a requirement too.
    number.is_some() && (name == "priority" || (value.len() <= 8 && !value.contains("px")))
}

/// The commands of a `verify:` line, and how many of the lines after it hold them.
fn proof(label: &Label, line: &Line, after: &[Line]) -> Option<(Vec<String>, usize)> {
    if label.name != "verify" {
        return None;
    }
    // People also write "Verify: the page loads", so a capital needs other signs of a command.
    let is_field = label.key == "verify";
    if !label.value.is_empty() {
        return Some((commands_in(label.value, is_field)?, 0));
    }
    let (open, rest) = after.split_first()?;
    if open.kind != Kind::Code {
        let items = after.iter().take_while(|item| is_listed_under(line, item));
        let listed = items.map(|item| commands_in(item.body, is_field));
        let listed: Vec<_> = listed.collect::<Option<_>>()?;
        return (!listed.is_empty()).then(|| (listed.concat(), listed.len()));
    }
    let fence = open.text.get(..3)?;
    let mut code = rest.iter().take_while(|line| line.kind == Kind::Code);
    let count = code.position(|line| line.text.starts_with(fence))?;
    let mut script = String::new();
    for line in &rest[..count] {
        line.append_to(&mut script, open.indent);
    }
    (count > 0).then(|| (vec![script], count + 2))
}

/// Whether `item` is a bullet of the list that `head` introduces, and no field of its own.
pub fn is_listed_under(head: &Line, item: &Line) -> bool {
    item.kind == Kind::Item
        && item.checkbox.is_none()
        && item.indent >= head.indent + usize::from(head.kind == Kind::Item)
        && !label(item).is_some_and(|label| label.is_known())
}

/// Reads a bare command, or code spans such as "`make` and `make test` pass".
fn commands_in(text: &str, is_field: bool) -> Option<Vec<String>> {
    let Some((first, mut rest)) = code_span(text) else {
        let is_command = !text.is_empty() && (is_field || looks_like_command(text));
        return is_command.then(|| vec![text.into()]);
    };
    let mut commands = vec![first.to_owned()];
    while let Some((joint, next)) = rest.find('`').map(|at| rest.split_at(at))
        && matches!(
            joint.trim_matches([' ', ',', ';']),
            "" | "&&" | "and" | "then" | "and then"
        )
        && let Some((command, after)) = code_span(next)
    {
        commands.push(command.into());
        rest = after;
    }
    commands.retain(|command| !command.is_empty());
    let ends_there = matches!(&*words::fold(rest), "" | "pass" | "passes" | "succeeds");
    (!commands.is_empty() && (is_field || ends_there)).then_some(commands)
}

/// The code that `text` starts with, and what follows it.
fn code_span(text: &str) -> Option<(&str, &str)> {
    let bare = text.trim_start_matches('`');
    let ticks = &text[..text.len() - bare.len()];
    let (code, after) = bare.split_once(ticks).filter(|_| !ticks.is_empty())?;
    Some((code.trim(), after))
}

fn looks_like_command(text: &str) -> bool {
    const PROGRAMS: &[&str] = &[
        "bash", "bun", "cargo", "curl", "flutter", "gradle", "grep", "mvn", "node", "npm", "npx",
        "pnpm", "poetry", "pytest", "python", "python3", "sh", "uv", "yarn",
    ];
    const STARTS: &[&str] = &[
        "./",
        "go test",
        "go run",
        "make test",
        "make check",
        "test -",
        "[ ",
    ];
    const PROSE: &[&str] = &[
        "passes", "succeeds", "works", "shows", "returns", "should", "is", "and",
    ];
    let starts_well = PROGRAMS.contains(&text.split(' ').next().unwrap_or_default())
        || STARTS.iter().any(|start| text.starts_with(start));
    starts_well && !text.split([' ', '.']).any(|word| PROSE.contains(&word))
}

//! The lines under a Markdown task: its criteria, its labelled fields and its description.

use std::borrow::Cow;

use super::outline::{Kind, Line};
use crate::backlog::draft::{Draft, Reference, ReferenceKind};
use crate::backlog::formats::records::{DEPENDENCIES, SIZES};
use crate::backlog::words;

/// A line such as `verify: make test` or `**Priority:** high`.
pub struct Label<'a> {
    key: &'a str,
    /// The key, folded.
    pub name: Cow<'a, str>,
    pub value: &'a str,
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
    let is_field = |label: Label| {
        let name = &*label.name;
        line.text.starts_with("**")
            || label.value.is_empty()
            || ["verify", "priority", "description"].contains(&name)
            || DEPENDENCIES.contains(&name)
            || SIZES.contains(&name)
    };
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
        let proof = label
            .as_ref()
            .filter(|label| line.checkbox.is_none() || label.key == "verify");
        if let Some((command, length)) = proof.and_then(|label| command(label, rest)) {
            commands.push(command);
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
        let is_listed = |item: &&Line| {
            value.is_empty()
                && item.kind == Kind::Item
                && item.checkbox.is_none()
                && !words::fold(item.body).starts_with(name)
                && item.indent >= line.indent + usize::from(line.kind == Kind::Item)
        };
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
    let (field, number) = match name {
        "priority" => (&mut draft.task.priority, words::priority(value)),
        _ if SIZES.contains(&name) => (&mut draft.task.size, words::size(value)),
        _ => return false,
    };
    *field = field.or(number);
    // `Size: 16px icons` is a requirement too.
    number.is_some() && (name == "priority" || (value.len() <= 8 && !value.contains("px")))
}

/// The command of a `verify:` line, and how many of the lines after it hold it.
fn command(label: &Label, after: &[Line]) -> Option<(String, usize)> {
    if label.name != "verify" {
        return None;
    }
    if label.value.is_empty() {
        let (open, rest) = after
            .split_first()
            .filter(|(line, _)| line.kind == Kind::Code)?;
        let fence = open.text.get(..3)?;
        let count = rest.iter().position(|line| line.text.starts_with(fence))?;
        let mut script = String::new();
        for line in &rest[..count] {
            line.append_to(&mut script, open.indent);
        }
        return (count > 0).then_some((script, count + 2));
    }
    let bare = label.value.trim_start_matches('`');
    let ticks = &label.value[..label.value.len() - bare.len()];
    // People also write "Verify: the page loads", so a capital needs other signs of a command.
    let is_field = label.key == "verify";
    let command = match bare.split_once(ticks).filter(|_| !ticks.is_empty()) {
        Some((code, after)) => {
            (is_field || matches!(&*words::fold(after), "" | "passes" | "succeeds")).then_some(code)
        }
        None => (is_field || looks_like_command(label.value)).then_some(label.value),
    };
    command
        .map(str::trim)
        .filter(|command| !command.is_empty())
        .map(|command| (command.into(), 0))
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

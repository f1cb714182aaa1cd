//! What each field of a JSON or YAML task means.

use anyhow::Result;

use super::marker;
use super::tree::{Entry, Node, Value};
use crate::backlog::draft::{Draft, Reference, ReferenceKind};
use crate::backlog::source::Source;
use crate::backlog::{Task, words};

// Names are folded, and each list is in order of preference.
pub const IDS: &[&str] = &["id", "taskid", "storyid", "featureid"];
pub const TITLES: &[&str] = &[
    "title", "name", "task", "summary", "subject", "feature", "story",
];
pub const DESCRIPTIONS: &[&str] = &["description", "desc", "text", "content", "prompt", "body"];
pub const CRITERIA: &[&str] = &[
    "acceptancecriteria",
    "acceptance",
    "criteria",
    "successcriteria",
    "steps",
    "stepstoverify",
    "subtasks",
];
pub const DEPENDENCIES: &[&str] = &["dependson", "dependencies", "depends", "deps", "blockedby"];
pub const SIZES: &[&str] = &[
    "size",
    "estimatedcomplexity",
    "complexity",
    "complexityscore",
    "estimate",
    "estimatedhours",
    "estimatedminutes",
    "estimatedtime",
    "estimatedeffort",
    "effort",
    "storypoints",
    "points",
];
/// Fields that are read elsewhere, or that tools keep for themselves. All others brief the agent.
const NOT_FOR_THE_BRIEF: &[&[&str]] = &[
    IDS,
    CRITERIA,
    DEPENDENCIES,
    SIZES,
    marker::FLAGS,
    marker::STATUSES,
    marker::SET_ASIDE,
    &[
        "",
        "priority",
        "verify",
        "closes",
        "parallelgroup",
        "wave",
        "order",
        "assignee",
        "attempts",
        "started",
    ],
    &[
        "created",
        "updated",
        "lastrun",
        "lastupdated",
        "contenthash",
        "completionnotes",
        "commit",
    ],
];

pub fn has_label(record: &Node) -> bool {
    record
        .text_of(TITLES)
        .or(record.text_of(DESCRIPTIONS))
        .is_some()
}

/// Reads a record. `keyed` is the entry that holds it, where tasks are keyed by id.
pub fn draft(source: &Source, node: &Node, keyed: Option<&Entry>) -> Result<Draft> {
    let first = |names| node.fields(names).find(|entry| entry.node.text().is_some());
    let (title_entry, description_entry) = (first(TITLES), first(DESCRIPTIONS));
    let id = node
        .text_of(IDS)
        .or(keyed.map(|entry| entry.key(&source.text)));
    let mut description = description_entry
        .and_then(|entry| entry.node.text())
        .unwrap_or_default();
    let title = match title_entry.and_then(|entry| entry.node.text()) {
        Some(title) => title,
        None if description.is_empty() => id.ok_or_else(|| {
            let help = "make it a record with a `title` or a `description`";
            source.error(node.span.clone(), "this task has no title", help)
        })?,
        None => {
            let (line, rest) = description.split_once('\n').unwrap_or((description, ""));
            description = rest;
            line
        }
    };

    let mut description = description.to_owned();
    let is_used = |entry: &Entry| {
        [title_entry, description_entry]
            .iter()
            .flatten()
            .any(|used| used.name == entry.name)
    };
    for entry in node.entries() {
        if !is_used(entry) && is_for_the_brief(entry, source) && entry.node.text() != Some(title) {
            describe(source, entry, &mut description);
        }
    }

    let criteria = node.fields(CRITERIA).flat_map(|entry| entry.node.items());
    let id = id.unwrap_or_default();
    // A dependency on a subtask, written `3.2`, is one on its task.
    let subtasks = node
        .fields(&["subtasks"])
        .flat_map(|entry| entry.node.items());
    let subtask_ids = subtasks.filter_map(|subtask| subtask.text_of(IDS));
    let aliases = subtask_ids.map(|subtask| format!("{}.{subtask}", words::clip(id, 64)));
    Ok(Draft {
        task: Task {
            id: id.into(),
            title: title.into(),
            description,
            criteria: criteria
                .flat_map(|item| criteria_in(source, item))
                .collect(),
            priority: node.text_of(&["priority"]).and_then(words::priority),
            size: node
                .fields(SIZES)
                .find_map(|entry| words::size(entry.node.text()?)),
            verify: verify(source, node)?,
            engine: node.text_of(&["engine"]).and_then(words::tool_name),
            closes: node.text_of(&["closes"]).and_then(issue),
            model: node.text_of(&["model"]).and_then(words::tool_name),
            ..Task::default()
        },
        at: keyed.map_or(node.span.start, |entry| entry.key_span.start),
        aliases: aliases
            .chain(node.text_of(&["name"]).map(str::to_owned))
            .collect(),
        references: references(source, node)?,
        ..Draft::default()
    })
}

fn issue(text: &str) -> Option<String> {
    let (repository, number) = text.split_once('#')?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    (repository.chars().all(is_plain) && number.parse::<u64>().is_ok()).then(|| text.into())
}

fn is_for_the_brief(entry: &Entry, source: &Source) -> bool {
    let is_timestamp = |key: &str| key.ends_with("At") || key.ends_with("_at");
    !NOT_FOR_THE_BRIEF
        .iter()
        .any(|names| names.contains(&&*entry.name))
        && !is_timestamp(entry.key(&source.text))
}

/// Adds a field to `text` as a paragraph, unless it is empty.
pub fn describe(source: &Source, entry: &Entry, text: &mut String) {
    let gap = if text.is_empty() { "" } else { "\n\n" };
    render_after(
        &[gap, entry.key(&source.text), ": "],
        source,
        &entry.node,
        text,
    );
}

/// Adds `lead` and the node to `text`, or neither if the node is empty.
fn render_after(lead: &[&str], source: &Source, node: &Node, text: &mut String) {
    let before = text.len();
    text.extend(lead.iter().copied());
    let start = text.len();
    let gap = |text: &str| if text.len() > start { "; " } else { "" };
    match &node.value {
        Value::Null | Value::Text(_) => text.push_str(node.text().unwrap_or_default()),
        Value::List(items) => {
            for item in items {
                render_after(&[gap(text)], source, item, text);
            }
        }
        Value::Map(entries, _) => {
            for entry in entries {
                let lead = [gap(text), entry.key(&source.text), ": "];
                render_after(&lead, source, &entry.node, text);
            }
        }
    }
    if text.len() == start {
        text.truncate(before);
    }
}

/// The criteria in one item of a list: text, a record such as a subtask, or a group of those.
fn criteria_in(source: &Source, item: &Node) -> Vec<String> {
    match &item.value {
        Value::Null => Vec::new(),
        Value::Text(text) => vec![text.to_string()],
        Value::List(items) => items
            .iter()
            .flat_map(|item| criteria_in(source, item))
            .collect(),
        Value::Map(entries, _) => match (item.text_of(TITLES), item.text_of(DESCRIPTIONS)) {
            (Some(title), Some(text)) if title != text => vec![format!("{title}: {text}")],
            (Some(text), _) | (_, Some(text)) => vec![text.into()],
            // In YAML, `- Returns: 200` is a map that was meant as a sentence.
            (None, None) => {
                let is_noise = |name: &str| {
                    [IDS, marker::FLAGS]
                        .iter()
                        .any(|names| names.contains(&name))
                };
                let parts = entries
                    .iter()
                    .filter(|entry| !is_noise(&entry.name))
                    .map(|entry| {
                        let mut part = format!("{}: ", entry.key(&source.text));
                        render_after(&[], source, &entry.node, &mut part);
                        part
                    });
                vec![parts.collect::<Vec<_>>().join("; ")]
            }
        },
    }
}

fn verify(source: &Source, record: &Node) -> Result<Option<String>> {
    let mut commands = Vec::new();
    for item in record
        .fields(&["verify"])
        .flat_map(|entry| entry.node.items())
    {
        if !item.is_scalar() {
            let help = "give it as text, in quotes if it holds `: ` or starts with a bracket";
            return Err(source.error(item.span.clone(), "`verify` must be a shell command", help));
        }
        commands.extend(item.text().map(str::to_owned));
    }
    Ok(words::all_of(commands))
}

fn references(source: &Source, record: &Node) -> Result<Vec<Reference>> {
    let mut references = Vec::new();
    for item in record
        .fields(DEPENDENCIES)
        .flat_map(|entry| entry.node.items())
    {
        match item
            .text()
            .or_else(|| item.text_of(IDS))
            .or_else(|| item.text_of(TITLES))
        {
            Some(name) if words::is_nothing(name) => {}
            Some(name) => references.push(Reference {
                name: name.into(),
                span: item.span.clone(),
                kind: ReferenceKind::Field,
            }),
            None if item.is_scalar() => {}
            None => {
                let message = "a dependency must be the id or the title of a task";
                return Err(source.error(
                    item.span.clone(),
                    message,
                    "list plain ids, and put a title in quotes",
                ));
            }
        }
    }
    Ok(references)
}

pub fn group(source: &Source, record: &Node) -> Result<i64> {
    let Some(entry) = record.fields(&["parallelgroup"]).next() else {
        return Ok(0);
    };
    entry.node.text().unwrap_or("0").parse().map_err(|_| {
        let message = "`parallel_group` must be a whole number";
        source.error(
            entry.node.span.clone(),
            message,
            "number the groups; lower ones run first",
        )
    })
}

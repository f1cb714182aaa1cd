//! Tasks as JSON or YAML records: where the list is, and what each field means.

use anyhow::Result;

use super::marker::{self, Habits, Marker};
use super::tree::{Entry, Node, Value};
use crate::backlog::draft::{Draft, Listing, Reference, ReferenceKind};
use crate::backlog::source::Source;
use crate::backlog::words::{self, quoted};
use crate::backlog::{Mark, Task};

// Field names are folded, and each list is in order of preference.
pub const STORY_LISTS: &[&str] = &["userstories", "stories"];
const GROUP_LISTS: &[&str] = &[
    "phases",
    "epics",
    "milestones",
    "sprints",
    "groups",
    "sections",
];
const LISTS: &[&[&str]] = &[
    STORY_LISTS,
    &["tasks"],
    GROUP_LISTS,
    &[
        "features",
        "items",
        "todos",
        "backlog",
        "issues",
        "requirements",
    ],
];
const IDS: &[&str] = &["id", "taskid", "storyid", "featureid"];
const TITLES: &[&str] = &[
    "title", "name", "task", "summary", "subject", "feature", "story",
];
const DESCRIPTIONS: &[&str] = &["description", "desc", "text", "content", "prompt", "body"];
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
const PROJECT_FIELDS: &[&str] = &[
    "project",
    "projectname",
    "name",
    "title",
    "description",
    "overview",
    "summary",
    "goals",
    "nongoals",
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

/// A record and what the lists around it say of it.
pub struct Record<'n> {
    pub node: &'n Node<'n>,
    /// The entry that holds it, where tasks are keyed by id.
    keyed: Option<&'n Entry<'n>>,
    phase: i64,
}

/// The records under some roots.
#[derive(Default)]
pub struct Found<'n> {
    pub records: Vec<Record<'n>>,
    /// The maps that hold the lists, which may describe the project.
    holders: Vec<&'n Node<'n>>,
    phase: i64,
}

pub fn read(source: &Source, roots: &[Node]) -> Result<Listing> {
    let mut found = Found::default();
    for root in roots {
        found.add(source, root)?;
    }
    found.into_listing(source)
}

/// The first list of records in a map.
fn list_in<'n>(map: &'n Node<'n>) -> Option<&'n Entry<'n>> {
    LISTS
        .iter()
        .flat_map(|names| map.fields(names))
        .find(|entry| {
            let is_group_list = GROUP_LISTS.contains(&&*entry.name);
            members(&entry.node).any(|(_, node)| match is_group_list {
                true => list_in(node).is_some(),
                false => node.is_map(),
            })
        })
}

/// The items of a list, or the values of a map that is keyed by id.
fn members<'n>(list: &'n Node<'n>) -> impl Iterator<Item = (Option<&'n Entry<'n>>, &'n Node<'n>)> {
    let items = if matches!(list.value, Value::List(_)) {
        list.items()
    } else {
        &[]
    };
    let is_keyed = list.entries().iter().all(|entry| entry.node.is_map());
    let entries = if is_keyed { list.entries() } else { &[] };
    (items.iter().map(|item| (None, item)))
        .chain(entries.iter().map(|entry| (Some(entry), &entry.node)))
}

pub fn has_label(record: &Node) -> bool {
    record
        .text_of(TITLES)
        .or(record.text_of(DESCRIPTIONS))
        .is_some()
}

impl<'n> Found<'n> {
    pub fn add(&mut self, source: &Source, root: &'n Node<'n>) -> Result<()> {
        let has_list = |map: &Node| LISTS.iter().any(|names| map.has(names));
        if !root.is_map() {
            if root.items().iter().any(Node::is_map) {
                self.add_list(source, root, "")?;
            }
            return Ok(());
        }
        let is_record = has_label(root) && (root.has(marker::FLAGS) || root.has(CRITERIA));
        if let Some(list) = list_in(root) {
            self.holders.push(root);
            return self.add_list(source, &list.node, &list.name);
        }

        // Taskmaster keeps one list per tag.
        let tags: Vec<_> = root
            .entries()
            .iter()
            .filter(|entry| has_list(&entry.node))
            .collect();
        let tag = match (
            tags.iter().find(|tag| tag.name == "master"),
            tags.as_slice(),
        ) {
            _ if is_record => None,
            (Some(tag), _) | (None, [tag]) => Some(tag),
            (None, []) => None,
            (None, [first, ..]) => {
                let names: Vec<_> = tags
                    .iter()
                    .take(10)
                    .map(|tag| quoted(tag.key(&source.text)))
                    .collect();
                let message = format!(
                    "several task lists, and none is `master`: {}",
                    names.join(", ")
                );
                let help = "rename the one to run to `master`, or copy it to a file of its own";
                return Err(source.error(first.key_span.clone(), &message, help));
            }
        };
        if let Some(tag) = tag {
            self.holders.push(root);
            self.add(source, &tag.node)
        } else if is_record
            || (has_label(root) && root.has(IDS) && root.has(marker::STATUSES) && !has_list(root))
        {
            self.push(source, root, None)
        } else {
            self.holders.push(root);
            Ok(())
        }
    }

    fn add_list(&mut self, source: &Source, list: &'n Node<'n>, name: &str) -> Result<()> {
        let holds_groups = GROUP_LISTS.contains(&name);
        for (keyed, node) in members(list) {
            let may_be_group =
                holds_groups || (!STORY_LISTS.contains(&name) && Marker::of(node).is_none());
            match list_in(node).filter(|_| may_be_group) {
                Some(inner) => {
                    self.phase += i64::from(name == "phases");
                    self.add_list(source, &inner.node, &inner.name)?;
                }
                None if holds_groups || matches!(node.value, Value::Null) => {}
                None => self.push(source, node, keyed)?,
            }
        }
        Ok(())
    }

    fn push(
        &mut self,
        source: &Source,
        node: &'n Node<'n>,
        keyed: Option<&'n Entry<'n>>,
    ) -> Result<()> {
        source.check_count(self.records.len(), node.span.start)?;
        let phase = self.phase;
        self.records.push(Record { node, keyed, phase });
        Ok(())
    }

    pub fn into_listing(self, source: &'n Source) -> Result<Listing> {
        let nodes = self.records.iter().map(|record| record.node);
        let mut listing = Listing {
            stages_are_stated: nodes
                .clone()
                .any(|node| node.text_of(&["parallelgroup"]).is_some()),
            ..Listing::default()
        };
        let habits = Habits::of(source, nodes);
        listing.drafts.reserve(self.records.len());
        for record in &self.records {
            let mut draft = draft(source, record)?;
            draft.task.mark = marker::mark(source, record.node, &mut listing.warnings);
            if draft.task.mark != Mark::Done {
                draft.tick.extend(habits.tick(record.node));
            }
            if listing.stages_are_stated {
                draft.stage = group(source, record.node)?;
            }
            listing.drafts.push(draft);
        }

        let mut holders = self.holders.iter();
        listing.branch_name = holders
            .find_map(|map| map.text_of(&["branchname"]))
            .map(words::one_line);
        for entry in self
            .holders
            .iter()
            .flat_map(|map| map.fields(PROJECT_FIELDS))
        {
            describe(source, entry, &mut listing.context);
        }
        Ok(listing)
    }
}

fn draft(source: &Source, record: &Record) -> Result<Draft> {
    let node = record.node;
    let first = |names| node.fields(names).find(|entry| entry.node.text().is_some());
    let (title_entry, description_entry) = (first(TITLES), first(DESCRIPTIONS));
    let id = node
        .text_of(IDS)
        .or(record.keyed.map(|entry| entry.key(&source.text)));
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
            ..Task::default()
        },
        at: record
            .keyed
            .map_or(node.span.start, |entry| entry.key_span.start),
        aliases: aliases
            .chain(node.text_of(&["name"]).map(str::to_owned))
            .collect(),
        references: references(source, node)?,
        stage: record.phase,
        tick: Vec::new(),
    })
}

fn is_for_the_brief(entry: &Entry, source: &Source) -> bool {
    let key = entry.key(&source.text);
    let is_timestamp = key.ends_with("At") || key.ends_with("_at");
    !is_timestamp
        && !NOT_FOR_THE_BRIEF
            .iter()
            .any(|names| names.contains(&&*entry.name))
}

/// Adds a field to `text` as a paragraph, unless it is empty.
fn describe(source: &Source, entry: &Entry, text: &mut String) {
    let value = render(source, &entry.node);
    if !value.is_empty() {
        let gap = if text.is_empty() { "" } else { "\n\n" };
        text.extend([gap, entry.key(&source.text), ": ", &value]);
    }
}

fn render(source: &Source, node: &Node) -> String {
    let parts: Vec<String> = match &node.value {
        Value::Null | Value::Text(_) => return node.text().unwrap_or_default().into(),
        Value::List(items) => items.iter().map(|item| render(source, item)).collect(),
        Value::Map(entries, _) => (entries.iter())
            .map(|entry| {
                let mut text = String::new();
                describe(source, entry, &mut text);
                text
            })
            .collect(),
    };
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join("; ")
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
                        format!(
                            "{}: {}",
                            entry.key(&source.text),
                            render(source, &entry.node)
                        )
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
                return Err(source.error(item.span.clone(), message, "put a title in quotes"));
            }
        }
    }
    Ok(references)
}

fn group(source: &Source, record: &Node) -> Result<i64> {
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

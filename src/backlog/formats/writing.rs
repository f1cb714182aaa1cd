//! Writes records in JSON and YAML, laid out like their neighbours.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::fields::{CRITERIA, DEPENDENCIES, DESCRIPTIONS, IDS, SIZES, TITLES};
use super::marker::{Habits, Marker, STATUSES};
use super::records::STORY_LISTS;
use super::tree::{Entry, Node, Style, Value};
use crate::backlog::draft::{Draft, Edit};
use crate::backlog::editing::{Change, NewTask};
use crate::backlog::source::Source;
use crate::backlog::words::{self, fold};

/// A task's record, and the entry that holds it where tasks are keyed by id.
type Record<'n> = (&'n Node<'n>, Option<&'n Entry<'n>>);

/// Values as they are to be written.
enum Field {
    One(String),
    Lines(Vec<String>),
    Inline(Vec<String>),
}

pub fn change(source: &Source, roots: &[Node], change: &Change) -> Result<Vec<Edit>> {
    let (Change::Add(drafts, _) | Change::Depend(drafts, _)) = change;
    let mut writer = Writer::new(source, roots, drafts);
    let edits = match change {
        Change::Add([], [task]) => writer.first(roots, task).map(|edit| vec![edit]),
        Change::Add(_, tasks) => (tasks.iter())
            .map(|task| {
                writer.new_groups += i64::from(!task.depends_on.is_empty());
                writer.append(roots, task)
            })
            .collect(),
        Change::Depend(_, changes) => (changes.iter())
            .map(|(index, ids)| writer.depend(writer.records.get(*index)?.0, ids))
            .collect(),
    };
    edits.with_context(|| {
        format!(
            "found no list of task records to write to in {}\n\
             help: add an empty list called `tasks`, or name another file with --prd FILE",
            source.path.display()
        )
    })
}

struct Writer<'n> {
    source: &'n Source<'n>,
    records: Vec<Record<'n>>,
    style: Style,
    /// How many tasks of this change have begun a parallel group.
    new_groups: i64,
}

fn index<'n>(node: &'n Node<'n>, places: &mut HashMap<usize, Record<'n>>) {
    if node.is_map() {
        places.insert(node.span.start, (node, None));
    }
    let is_keyed = node.entries().iter().all(|entry| entry.node.is_map());
    for entry in node.entries() {
        if is_keyed {
            places.insert(entry.key_span.start, (&entry.node, Some(entry)));
        }
        index(&entry.node, places);
    }
    if let Value::List(items) = &node.value {
        items.iter().for_each(|item| index(item, places));
    }
}

impl<'n> Writer<'n> {
    fn new(source: &'n Source, roots: &'n [Node<'n>], drafts: &[Draft]) -> Writer<'n> {
        let mut places = HashMap::new();
        roots.iter().for_each(|root| index(root, &mut places));
        let found = drafts.iter().map(|draft| places.get(&draft.at).copied());
        let records: Vec<_> = found.collect::<Option<_>>().unwrap_or_default();
        let model = records.last().map(|record| record.0).or(roots.first());
        let style = match model.map(|node| &node.value) {
            Some(Value::Map(_, style)) => *style,
            _ => Style::Json,
        };
        Writer {
            source,
            records,
            style,
            new_groups: 0,
        }
    }

    /// The entry for one of `names` in the last record that has one.
    fn precedent(&self, names: &[&str]) -> Option<&'n Entry<'n>> {
        let mut records = self.records.iter().rev();
        records.find_map(|(node, _)| node.fields(names).next())
    }

    fn key(&self, names: &[&str], camel: &str, snake: &str) -> String {
        let text = &*self.source.text;
        let has_snakes = |(node, _): &Record| {
            let mut keys = node.entries().iter().map(|entry| entry.key(text));
            keys.any(|key| key.contains('_'))
        };
        match self.precedent(names) {
            Some(entry) => entry.key(text).into(),
            None if self.style != Style::Json || self.records.last().is_some_and(has_snakes) => {
                snake.into()
            }
            None => camel.into(),
        }
    }

    fn scalar(&self, text: &str) -> String {
        let is_safe = |c: char| c.is_alphanumeric() || " -_./()".contains(c);
        let is_plain = self.style != Style::Json
            && text.starts_with(char::is_alphabetic)
            && text.chars().all(is_safe)
            && words::boolean(text).is_none()
            && !["null", "y", "n"].contains(&&*fold(text));
        match is_plain {
            true => text.into(),
            false => serde_json::Value::from(text).to_string(),
        }
    }

    /// A number stays bare in a file whose ids are.
    fn id(&self, id: &str) -> String {
        let is_bare = |entry: &Entry| {
            self.source.text[entry.node.span.start..].starts_with(|c: char| c.is_ascii_digit())
        };
        let is_number = id.parse::<u64>().is_ok_and(|it| it.to_string() == id);
        match is_number && self.precedent(IDS).is_some_and(is_bare) {
            true => id.into(),
            false => self.scalar(id),
        }
    }

    fn dependencies_key(&self) -> String {
        self.key(DEPENDENCIES, "dependsOn", "depends_on")
    }

    fn fields(&self, task: &NewTask) -> Vec<(String, Field)> {
        let (mut fields, last) = (Vec::new(), self.records.last());
        let key = |names, name| self.key(names, name, name);
        let one = |text: &str| Field::One(self.scalar(text));
        if let Some(id) = &task.id
            && last.is_none_or(|(_, keyed)| keyed.is_none())
        {
            fields.push((key(IDS, "id"), Field::One(self.id(id))));
        }
        let description = key(DESCRIPTIONS, "description");
        if self.precedent(TITLES).is_none() && self.precedent(DESCRIPTIONS).is_some() {
            let both = format!("{}\n{}", task.title, task.description);
            fields.push((description, one(both.trim_end())));
        } else {
            fields.push((key(TITLES, "title"), one(&task.title)));
            if !task.description.is_empty() {
                fields.push((description, one(&task.description)));
            }
        }
        if !task.criteria.is_empty() {
            // Other tools expect their subtasks to be records.
            let names: Vec<_> = CRITERIA
                .iter()
                .copied()
                .filter(|it| *it != "subtasks")
                .collect();
            let key = self.key(&names, "acceptanceCriteria", "acceptance_criteria");
            let criteria = task.criteria.iter().map(|text| self.scalar(text));
            fields.push((key, Field::Lines(criteria.collect())));
        }
        if let Some(priority) = task.priority {
            let priority = Field::One(priority.to_string());
            fields.push((key(&["priority"], "priority"), priority));
        }
        if let Some(size) = task.size {
            fields.push((key(SIZES, "size"), Field::One(size.to_string())));
        }
        if !task.depends_on.is_empty() || last.is_some_and(|(node, _)| node.has(DEPENDENCIES)) {
            let ids = task.depends_on.iter().map(|id| self.id(id));
            fields.push((self.dependencies_key(), Field::Inline(ids.collect())));
        }
        // Without a group, the task would come before those that it depends on.
        let groups = self.records.iter().filter_map(|(node, _)| {
            let entry = node.fields(&["parallelgroup"]).next()?;
            let group: i64 = entry.node.text()?.parse().ok()?;
            Some((group, entry.key(&self.source.text)))
        });
        if let Some((group, key)) = groups.max() {
            let group = group.saturating_add(self.new_groups);
            fields.push((key.into(), Field::One(group.to_string())));
        }
        if let Some(command) = &task.verify {
            fields.push((key(&["verify"], "verify"), one(command)));
        }
        fields.extend(self.open_marker());
        fields
    }

    fn open_marker(&self) -> Option<(String, Field)> {
        let mut records = self.records.iter().rev().map(|(node, _)| *node);
        let marker = records.clone().find_map(Marker::of);
        let value = match marker {
            Some(Marker::Status(entry)) => {
                let is_unstarted = |word: &&str| {
                    ["pending", "todo", "open", "notstarted", "new"].contains(&&*fold(word))
                };
                let model = entry.node.text().unwrap_or_default();
                match records.find_map(|node| node.text_of(STATUSES).filter(is_unstarted)) {
                    Some(word) => self.scalar(word),
                    None => self.scalar(&words::in_case_of(model, "pending")),
                }
            }
            _ => "false".into(),
        };
        let key = match marker {
            Some(marker) => marker.entry().key(&self.source.text).into(),
            None if self.records.is_empty() => self.key(&[], "passes", "completed"),
            None => return None,
        };
        Some((key, Field::One(value)))
    }

    /// The text of the line before `at`.
    fn lead(&self, at: usize) -> &'n str {
        &self.source.text[self.source.line_around(at).start..at]
    }

    fn indent(&self, at: usize) -> &'n str {
        let lead = self.lead(at);
        &lead[..lead.len() - lead.trim_start().len()]
    }

    fn end_of(&self, node: &Node) -> usize {
        self.source.text[..node.span.end].trim_end().len()
    }

    /// A record in braces: on one line, or with the indentation of its braces and of its keys.
    fn braced(&self, task: &NewTask, indents: Option<(&str, &str)>) -> String {
        let entries = self.fields(task).into_iter().map(|(key, field)| {
            let value = match (field, indents) {
                (Field::One(value), _) => value,
                (Field::Lines(items), Some((outer, inner))) => {
                    let step = inner.strip_prefix(outer).unwrap_or("  ");
                    let items = items.join(&format!(",\n{inner}{step}"));
                    format!("[\n{inner}{step}{items}\n{inner}]")
                }
                (Field::Lines(items) | Field::Inline(items), _) => inline(&items),
            };
            format!("{}: {value}", self.scalar(&key))
        });
        let entries: Vec<_> = entries.collect();
        match indents {
            None => format!("{{{}}}", entries.join(", ")),
            Some((outer, inner)) => {
                let entries = entries.join(&format!(",\n{inner}"));
                format!("{{\n{inner}{entries}\n{outer}}}")
            }
        }
    }

    /// A YAML record whose first line is yet to be given its lead.
    fn block(&self, task: &NewTask, column: usize) -> String {
        let gap = format!("\n{}", " ".repeat(column));
        let entries = self
            .fields(task)
            .into_iter()
            .map(|(key, field)| match field {
                Field::One(value) => format!("{key}: {value}"),
                Field::Inline(items) => format!("{key}: {}", inline(&items)),
                Field::Lines(items) => {
                    format!("{key}:{gap}  - {}", items.join(&format!("{gap}  - ")))
                }
            });
        entries.collect::<Vec<_>>().join(&gap)
    }

    /// Fills an empty list.
    fn first(&self, roots: &[Node], task: &NewTask) -> Option<Edit> {
        let root = roots.first()?;
        let lists = root
            .fields(STORY_LISTS)
            .chain(root.fields(&["tasks", "features", "items"]));
        let mut lists = lists.map(|entry| &entry.node).chain([root]);
        let list = lists.find(|node| node.items().is_empty())?;
        let indent = self.indent(list.span.start);
        if self.style == Style::YamlBlock {
            let start = self.source.text[..list.span.start].trim_end().len();
            let record = self.block(task, indent.len() + 4);
            let text = format!("\n{indent}  - {record}");
            return Some(Edit::replace(start..list.span.end, text));
        }
        let step = if indent.is_empty() { "  " } else { indent };
        let (outer, inner) = (format!("{indent}{step}"), format!("{indent}{step}{step}"));
        let record = self.braced(task, Some((&outer, &inner)));
        let text = format!("[\n{outer}{record}\n{indent}]");
        Some(Edit::replace(list.span.clone(), text))
    }

    fn append(&self, roots: &[Node], task: &NewTask) -> Option<Edit> {
        let &(model, keyed) = self.records.last()?;
        let start = keyed.map_or(model.span.start, |entry| entry.key_span.start);
        let (end, lead) = (self.end_of(model), self.lead(start));
        let first_key = model.entries().iter().find(|entry| !entry.is_inherited)?;
        let first_key = first_key.key_span.start;
        let label = match keyed {
            Some(_) => format!("{}:", self.scalar(task.id.as_ref()?)),
            None => String::new(),
        };
        let line = self.source.line_around(start);
        let is_root = roots.iter().any(|root| root.span == model.span);
        let line_end = self.source.line_around(end).end;

        if self.style == Style::YamlBlock {
            let column = self.lead(first_key).len();
            let lead = match lead.find('-') {
                _ if is_root => "---\n".into(),
                _ if keyed.is_some() => format!("{lead}{label}\n{}", " ".repeat(column)),
                Some(dash) => format!("{:column$}", &lead[..=dash]),
                None => format!("{:>column$}", "- "),
            };
            let above = self.source.line_around(line.start.saturating_sub(1));
            let gap = if above.is_empty() && self.records.len() > 1 {
                "\n"
            } else {
                ""
            };
            let record = self.block(task, column);
            return Some(Edit::insert(line_end, format!("\n{gap}{lead}{record}")));
        }

        let indents = (first_key > line.end).then(|| (self.indent(start), self.indent(first_key)));
        let space = if keyed.is_some() { " " } else { "" };
        let record = format!("{label}{space}{}", self.braced(task, indents));
        Some(match lead.trim() {
            "-" => Edit::insert(line_end, format!("\n{lead}{record}")),
            _ if is_root => Edit::insert(end, format!("\n{}{record}", self.indent(start))),
            "" => Edit::insert(end, format!(",\n{lead}{record}")),
            _ => Edit::insert(end, format!(", {record}")),
        })
    }

    fn depend(&self, record: &Node, ids: &[String]) -> Option<Edit> {
        let ids: Vec<_> = ids.iter().map(|id| self.id(id)).collect();
        let Some(entry) = record.fields(DEPENDENCIES).find(|it| !it.is_inherited) else {
            let Value::Map(_, style) = record.value else {
                return None;
            };
            let habits = Habits::of(self.source, std::iter::empty());
            let edit = habits.append(record, style, &self.dependencies_key(), &inline(&ids))?;
            // Line breaks become the file's own later.
            let text = edit.text.replace("\r\n", "\n");
            return Some(Edit::replace(edit.span, text));
        };
        let (text, key_end) = (&*self.source.text, entry.key_span.end);
        let colon = key_end + text[key_end..].find(':')?;
        let first = entry.node.items().first();
        let lead = first.map(|item| self.lead(item.span.start));
        let value = match lead.filter(|lead| lead.trim() == "-" && !ids.is_empty()) {
            Some(lead) => format!("\n{lead}{}", ids.join(&format!("\n{lead}"))),
            None => format!(" {}", inline(&ids)),
        };
        Some(Edit::replace(colon + 1..self.end_of(&entry.node), value))
    }
}

fn inline(items: &[String]) -> String {
    format!("[{}]", items.join(", "))
}

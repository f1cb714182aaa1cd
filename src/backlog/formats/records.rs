//! Finding the tasks in JSON or YAML: in a list, in groups, or under a tag.

use anyhow::Result;

use super::doubts;
use super::fields::{self, CRITERIA, IDS, has_label};
use super::marker::{self, Habits, Marker};
use super::tree::{Entry, Node, Value};
use crate::backlog::Mark;
use crate::backlog::draft::Listing;
use crate::backlog::source::Source;
use crate::backlog::words::{self, quoted};

// Field names are folded, and each list is in order of preference.
pub const STORY_LISTS: &[&str] = &["userstories", "stories"];
const GROUP_LISTS: &[&str] = &[
    "phases",
    "epics",
    "milestones",
    "sprints",
    "groups",
    "sections",
    "categories",
];
pub const LISTS: &[&[&str]] = &[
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

/// False for a list that may be a detail of one task, such as its `items` or `requirements`.
fn surely_lists_tasks(list: &Entry) -> bool {
    list.name == "tasks"
        || STORY_LISTS.contains(&&*list.name)
        || members(&list.node).any(|(_, node)| Marker::of(node).is_some())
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
            // Under any other key, only records with a flag such as `passes` are tasks.
            let is_task = |node: &Node| has_label(node) && node.has(marker::FLAGS);
            let lists = root.entries().iter();
            lists
                .filter(|list| members(&list.node).any(|(_, node)| is_task(node)))
                .try_for_each(|list| self.add_list(source, &list.node, &list.name))
        }
    }

    fn add_list(&mut self, source: &Source, list: &'n Node<'n>, name: &str) -> Result<()> {
        let holds_groups = GROUP_LISTS.contains(&name);
        for (keyed, node) in members(list) {
            let is_group = |inner: &&Entry| {
                holds_groups
                    || (!STORY_LISTS.contains(&name)
                        && Marker::of(node).is_none()
                        && (name != "tasks" || surely_lists_tasks(inner)))
            };
            match list_in(node).filter(is_group) {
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
        for holder in &self.holders {
            doubts::note(source, holder, &mut listing.warnings);
        }
        for record in &self.records {
            doubts::note(source, record.node, &mut listing.warnings);
            let mut draft = fields::draft(source, record.node, record.keyed)?;
            draft.task.mark = marker::mark(source, record.node, &mut listing.warnings);
            if draft.task.mark != Mark::Done {
                draft.tick.extend(habits.tick(record.node));
            }
            draft.stage = match listing.stages_are_stated {
                true => fields::group(source, record.node)?,
                false => record.phase,
            };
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
            fields::describe(source, entry, &mut listing.context);
        }
        Ok(listing)
    }
}

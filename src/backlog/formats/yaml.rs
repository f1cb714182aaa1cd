//! YAML, with anchors and merge keys.

use std::collections::HashMap;
use std::mem::replace;
use std::ops::Range;

use anyhow::Result;
use serde_saphyr::granit_parser::{
    self, ErrorKind, Event, Marker, ScalarStyle, StrInput, StructureStyle,
};

use super::tree::{Entry, Node, Style, Value};
use super::{Format, records, writing};
use crate::backlog::draft::Listing;
use crate::backlog::source::Source;
use crate::text::mistyped;

pub const FORMAT: Format = Format {
    extensions: &["yaml", "yml"],
    resembles: |text| {
        text.lines().any(|line| line.trim_end() == "tasks:") && !text.contains("- [ ]")
    },
    read,
    change: |source, change| writing::change(source, &parse(source)?.0, change),
    empty: "tasks:\n",
    help: "list tasks under `tasks:`, each as `- title: …`",
};

fn syntax_help(source: &Source) -> &'static str {
    let lines = || source.text[source.unfenced()].lines();
    let first = lines().find(|line| !line.trim().is_empty());
    if lines().any(mistyped::starts_conflict) {
        mistyped::CONFLICT_HELP
    } else if first.is_some_and(|it| it.starts_with(char::is_alphanumeric) && !it.contains(':')) {
        "the file starts with text that is no key: put `# ` before it, or `:` after a key"
    } else {
        "indent with plain spaces (no tabs or non-breaking spaces), put a space after a key's \
         colon, and quote text that holds `: ` or starts with a symbol"
    }
}

fn read(source: &Source) -> Result<Listing> {
    let (roots, shared) = parse(source)?;
    let listing = records::read(source, &roots)?;
    refuse_shared_ticks(source, &listing, shared)?;
    Ok(listing)
}

/// The documents, and the anchored values that aliases refer to.
pub fn parse<'a>(source: &'a Source) -> Result<(Vec<Node<'a>>, Vec<Range<usize>>)> {
    let mut options = granit_parser::Options::default();
    options.set_emit_comments(false);
    let span = source.unfenced();
    let mut parser = Parser {
        source,
        start: span.start,
        events: granit_parser::Parser::new_from_str_with_options(&source.text[span], options),
        anchors: HashMap::new(),
        shared: Vec::new(),
        copy_budget: 1_000_000 + 8 * source.text.len(),
    };
    let mut roots = Vec::new();
    while let Some(root) = parser.node(0)? {
        roots.push(root);
    }
    Ok((roots, parser.shared))
}

/// A tick inside an anchor would also tick every task that refers to it.
fn refuse_shared_ticks(
    source: &Source,
    listing: &Listing,
    mut shared: Vec<Range<usize>>,
) -> Result<()> {
    shared.sort_by_key(|span| span.start);
    let mut reach = 0;
    for span in &mut shared {
        reach = span.end.max(reach);
        span.end = reach;
    }
    for draft in &listing.drafts {
        // An inserted key lies at the end of its task, so the task's start stands for it.
        let places = draft.tick.iter().map(|edit| {
            if edit.span.is_empty() {
                draft.at
            } else {
                edit.span.start
            }
        });
        for at in places {
            let before = shared.partition_point(|span| span.start <= at);
            if shared[..before].last().is_some_and(|span| at < span.end) {
                let message = "this task is part of a YAML anchor, so it cannot be ticked alone";
                let help = "move what the tasks share to an anchor outside the list";
                return Err(source.error(at..at, message, help));
            }
        }
    }
    Ok(())
}

/// What a merge key brings in. Of several maps the first wins, and lookups take the last entry.
fn merged_entries(value: Value) -> Vec<Entry> {
    let maps = match value {
        Value::List(items) => items.into_iter().rev().map(|item| item.value).collect(),
        value => vec![value],
    };
    let entries = maps.into_iter().flat_map(|map| match map {
        Value::Map(entries, _) => entries,
        _ => Vec::new(),
    });
    let inherited = entries.map(|entry| Entry {
        is_inherited: true,
        ..entry
    });
    inherited.collect()
}

struct Parser<'a> {
    source: &'a Source<'a>,
    /// Where the parsed part of the text begins.
    start: usize,
    events: granit_parser::Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node<'a>>,
    /// The anchored values that an alias refers to.
    shared: Vec<Range<usize>>,
    /// Aliases of aliases grow exponentially, so all copies together are bounded.
    copy_budget: usize,
}

impl<'a> Parser<'a> {
    fn offset(&self, marker: &Marker) -> usize {
        self.start + marker.byte_offset().unwrap_or(marker.index())
    }

    /// The next node, or `None` at the end of the enclosing collection or the file.
    fn node(&mut self, depth: usize) -> Result<Option<Node<'a>>> {
        while let Some(next) = self.events.next() {
            let (event, span) = next.map_err(|error| {
                let at = self.offset(error.marker());
                if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
                    return self.source.too_deep(at);
                }
                let message = format!("invalid YAML: {}", error.info());
                self.source
                    .error(at..at, &message, syntax_help(self.source))
            })?;
            let span = self.offset(&span.start)..self.offset(&span.end);
            let anchor = event.anchor_id();
            let node = match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(None),
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, span, depth)?,
                Event::Scalar { value, style, .. } => {
                    let is_null = matches!(style, ScalarStyle::Plain { .. })
                        && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                    let value = if is_null {
                        Value::Null
                    } else {
                        Value::Text(value)
                    };
                    Node { span, value }
                }
                Event::SequenceStart { .. } => self.list(span.start, depth)?,
                Event::MappingStart {
                    style: StructureStyle::Flow,
                    ..
                } => self.map(span.start, Style::YamlFlow, depth)?,
                Event::MappingStart { .. } => self.map(span.start, Style::YamlBlock, depth)?,
                _ => continue,
            };
            if let Some(anchor) = anchor {
                self.pay_for_copy(&node, node.span.start, depth)?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn list(&mut self, start: usize, depth: usize) -> Result<Node<'a>> {
        self.source.check_depth(depth, start)?;
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1)? {
            if item.is_map() {
                self.source.check_count(items.len(), item.span.start)?;
            }
            items.push(item);
        }
        items.shrink_to_fit();
        let last = items.last().map(|item| item.span.end);
        Ok(Node {
            span: self.collection_span(start, last),
            value: Value::List(items),
        })
    }

    fn map(&mut self, start: usize, style: Style, depth: usize) -> Result<Node<'a>> {
        self.source.check_depth(depth, start)?;
        let (mut inherited, mut entries, mut last) = (Vec::new(), Vec::new(), None);
        while let Some(key) = self.node(depth + 1)? {
            let Some(mut node) = self.node(depth + 1)? else {
                break;
            };
            let written = self.source.text.get(node.span.clone()).unwrap_or_default();
            if matches!(node.value, Value::Null) && !written.starts_with(['~', 'n', 'N', '*']) {
                // A missing value has no place of its own, so it gets the one after the colon.
                let rest = &self.source.text[key.span.end..];
                let colon = rest.trim_start_matches([' ', '\t']).strip_prefix(':');
                let at = self.source.text.len() - colon.unwrap_or(rest).len();
                node.span = at..at;
            }
            last = Some(node.span.end);
            let Value::Text(name) = key.value else {
                continue;
            };
            if name == "<<" {
                // Taken, because with copies each level of merges would double the one inside it.
                let merged =
                    merged_entries(replace(&mut node.value, Value::Map(Vec::new(), style)));
                self.pay(merged.len(), key.span.start)?;
                inherited.extend(merged);
            }
            entries.push(Entry::new(name, key.span, node));
        }
        entries.splice(..0, inherited);
        entries.shrink_to_fit();
        Ok(Node {
            span: self.collection_span(start, last),
            value: Value::Map(entries, style),
        })
    }

    /// Ends with the last member, and takes in the closing bracket where there is one.
    fn collection_span(&self, start: usize, last: Option<usize>) -> Range<usize> {
        let text = &*self.source.text;
        let end = last.unwrap_or(start + 1);
        let mut rest = &text[end..];
        if text[start..].starts_with(['[', '{']) {
            loop {
                rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
                match rest.strip_prefix('#') {
                    Some(comment) => rest = comment.trim_start_matches(|c| c != '\n' && c != '\r'),
                    None => break,
                }
            }
            if let Some(after) = rest.strip_prefix([']', '}']) {
                return start..text.len() - after.len();
            }
        }
        start..end
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>, depth: usize) -> Result<Node<'a>> {
        let Some(target) = self.anchors.get(&anchor).cloned() else {
            let message = "invalid YAML: this alias refers to a value that contains it";
            return Err(self.source.error(span, message, "write the value out"));
        };
        self.pay_for_copy(&target, span.start, depth)?;
        self.shared.push(target.span);
        Ok(Node {
            span,
            value: target.value,
        })
    }

    fn pay(&mut self, cost: usize, at: usize) -> Result<()> {
        self.copy_budget = self.copy_budget.checked_sub(cost).ok_or_else(|| {
            let message = "YAML aliases expand to many times the size of the file";
            self.source.error(at..at, message, "use fewer aliases")
        })?;
        Ok(())
    }

    fn pay_for_copy(&mut self, node: &Node, at: usize, depth: usize) -> Result<()> {
        let text = match &node.value {
            Value::Text(text) => text.len(),
            _ => 0,
        };
        // A key of the usual length is in the price of its value.
        let key = |entry: &Entry| {
            entry
                .name
                .len()
                .max(entry.key_span.len())
                .saturating_sub(32)
        };
        self.pay(
            16 + text + node.entries().iter().map(key).sum::<usize>(),
            at,
        )?;
        if node.is_scalar() {
            return Ok(());
        }
        self.source.check_depth(depth, at)?;
        let items = if node.is_map() { &[] } else { node.items() };
        let mut children = node.entries().iter().map(|entry| &entry.node).chain(items);
        children.try_for_each(|child| self.pay_for_copy(child, at, depth + 1))
    }
}

//! The field that says whether a record is done: reading it, and the edit that ticks it.

use super::tree::{Entry, Node, Style, Value};
use crate::backlog::Mark;
use crate::backlog::draft::Edit;
use crate::backlog::source::Source;
use crate::backlog::words::{self, quoted};

pub const FLAGS: &[&str] = &[
    "passes",
    "completed",
    "complete",
    "done",
    "passed",
    "passing",
];
pub const STATUSES: &[&str] = &["status", "state"];
pub const SET_ASIDE: &[&str] = &["skipped", "skip", "blocked", "deferred", "cancelled"];

#[derive(Clone, Copy)]
pub enum Marker<'n> {
    Flag(&'n Entry<'n>),
    Status(&'n Entry<'n>),
}

fn scalar<'n>(record: &'n Node, names: &[&str]) -> Option<&'n Entry<'n>> {
    record.fields(names).find(|entry| entry.node.is_scalar())
}

fn is_true(entry: &Entry) -> bool {
    entry.node.text().and_then(words::boolean) == Some(true)
}

impl<'n> Marker<'n> {
    /// A flag outranks a status, unless it holds something else, such as a date.
    pub fn of(record: &'n Node) -> Option<Marker<'n>> {
        let is_verdict =
            |text: &str| words::boolean(text).is_some() || words::status(text) == Mark::Skipped;
        let verdict = record
            .fields(FLAGS)
            .find(|entry| entry.node.text().is_some_and(is_verdict));
        (verdict.map(Marker::Flag))
            .or_else(|| scalar(record, STATUSES).map(Marker::Status))
            .or_else(|| scalar(record, FLAGS).map(Marker::Flag))
    }

    pub fn entry(self) -> &'n Entry<'n> {
        match self {
            Marker::Flag(entry) | Marker::Status(entry) => entry,
        }
    }

    fn word(self) -> &'n str {
        self.entry().node.text().unwrap_or_default()
    }

    fn is_done(self) -> bool {
        match self {
            Marker::Flag(entry) => is_true(entry),
            Marker::Status(_) => words::status(self.word()) == Mark::Done,
        }
    }
}

pub fn mark(source: &Source, record: &Node, warnings: &mut Vec<String>) -> Mark {
    let marker = Marker::of(record);
    if marker.is_some_and(Marker::is_done) {
        return Mark::Done;
    }
    let mut said = record
        .fields(FLAGS)
        .chain(record.fields(STATUSES))
        .filter_map(|entry| entry.node.text());
    if said.any(|word| words::status(word) == Mark::Skipped)
        || record.fields(SET_ASIDE).any(is_true)
    {
        return Mark::Skipped;
    }
    if let Some(Marker::Flag(entry)) = marker
        && let Some(word) = entry.node.text()
        && words::boolean(word).is_none()
    {
        let message = format!(
            "{} is neither true nor false, so the task is open",
            quoted(word)
        );
        warnings.push(source.warning(entry.node.span.start, &message));
    }
    Mark::Open
}

/// Whether a word can be copied into another record without quoting.
fn is_plain(word: &str) -> bool {
    let is_safe = |c: char| c.is_alphanumeric() || c > '\u{7f}' || c == ' ';
    word.len() < 32 && word.chars().all(is_safe)
}

/// How this file says "done".
pub struct Habits<'n> {
    source: &'n Source<'n>,
    /// The model for a record that has no marker.
    marker: Option<Marker<'n>>,
    done_status: Option<&'n str>,
}

impl<'n> Habits<'n> {
    pub fn of(
        source: &'n Source,
        mut records: impl Iterator<Item = &'n Node<'n>> + Clone,
    ) -> Habits<'n> {
        let mut statuses = records
            .clone()
            .filter_map(|record| record.text_of(STATUSES))
            .filter(|word| is_plain(word));
        Habits {
            source,
            marker: records.find_map(Marker::of),
            done_status: statuses.find(|word| words::status(word) == Mark::Done),
        }
    }

    /// The edit that makes an unfinished record done.
    pub fn tick(&self, record: &Node) -> Option<Edit> {
        let Value::Map(_, style) = record.value else {
            return None;
        };
        let own = Marker::of(record);
        if let Some(marker) = own.filter(|marker| !marker.entry().is_inherited) {
            let span = marker.entry().node.span.clone();
            let lead = match &self.source.text[..span.start] {
                _ if !span.is_empty() => "",
                before if before.ends_with(':') => " ",
                _ => ": ",
            };
            return Some(Edit::replace(
                span,
                format!("{lead}{}", self.done_value(marker, style)),
            ));
        }

        let is_free = |name: &str| !record.has(&[name]);
        let usual = if style == Style::Json {
            "passes"
        } else {
            "completed"
        };
        let (key, value) = match own.or(self.marker.filter(|marker| is_free(&marker.entry().name)))
        {
            Some(model) => {
                let (key, name) = (model.entry().key(&self.source.text), &*model.entry().name);
                let key = if is_plain(key) { key } else { name };
                (key, self.done_value(model, style))
            }
            None => {
                let key = std::iter::once(&usual)
                    .chain(FLAGS)
                    .find(|name| is_free(name));
                (*key.unwrap_or(&usual), "true".into())
            }
        };
        self.append(record, style, key, &value)
    }

    /// The marker's value for done, quoted as its present value is.
    fn done_value(&self, marker: Marker, style: Style) -> String {
        let word = marker.word();
        let written = &self.source.text[marker.entry().node.span.clone()];
        let quote = written
            .get(..1)
            .filter(|first| matches!(*first, "\"" | "'"));
        let (done, quote) = match marker {
            Marker::Flag(_) if is_true(marker.entry()) => (word.to_owned(), quote),
            Marker::Flag(_) => (words::truth_for(word), words::boolean(word).and(quote)),
            Marker::Status(_) => (
                self.done_status
                    .map_or_else(|| words::in_case_of(word, "done"), str::to_owned),
                quote.or((style == Style::Json).then_some("\"")),
            ),
        };
        format!("{0}{done}{0}", quote.unwrap_or_default())
    }

    /// Adds an entry, laid out like the last one.
    pub fn append(&self, record: &Node, style: Style, key: &str, value: &str) -> Option<Edit> {
        let text = &*self.source.text;
        let last = record.entries().last()?;
        let end = text[..last.node.span.end].trim_end().len();
        let before_key = &text[..last.key_span.start];
        if style == Style::YamlBlock {
            let line = self.source.line_around(last.key_span.start);
            let lead = &before_key[line.start..];
            let indent = " ".repeat(lead.len() - lead.trim_start_matches([' ', '\t', '-']).len());
            let line_break = self.source.line_break(end);
            let entry = format!("{line_break}{indent}{key}: {value}");
            return Some(Edit::insert(self.source.line_around(end).end, entry));
        }

        let colon = text.get(last.key_span.end..last.node.span.start);
        let colon = colon.filter(|colon| style == Style::Json && colon.trim_matches(' ') == ":");
        let colon = colon.unwrap_or(": ");
        let space = &before_key[before_key.trim_end().len()..];
        let gap = match space.rfind(['\n', '\r']) {
            Some(at) => format!("{}{}", self.source.line_break(end), &space[at + 1..]),
            None if colon.ends_with(' ') => " ".into(),
            None => String::new(),
        };
        let quote = if text[last.key_span.clone()].starts_with('"') {
            "\""
        } else {
            ""
        };
        Some(Edit::insert(
            end,
            format!(",{gap}{quote}{key}{quote}{colon}{value}"),
        ))
    }
}

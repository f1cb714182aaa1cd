//! Judges the statement that a call sends to a database.

use tree_sitter::Node;

use super::source::{Source, arguments};
use super::template::{self, HOLE};
use super::{Danger, Hit};
use crate::scan::purpose::is_among;

const SINKS: &str = "execute executemany executescript exec_driver_sql text raw RawSQL read_sql \
    read_sql_query fetch fetchrow fetchval fetch_all fetch_one query prepare run get all each exec \
    unsafe $queryRawUnsafe $executeRawUnsafe";

/// A statement's first word, and one that must follow it.
const STATEMENTS: &[(&str, &str)] = &[
    ("select", "from"),
    ("insert", "into"),
    ("update", "set"),
    ("delete", "from"),
    ("drop", "table"),
    ("with", "select"),
];

/// A quick test that saves parsing most files.
pub fn may_be_in(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    let has_word = |word: &str| {
        let mut ends = lower
            .match_indices(word)
            .map(|(start, _)| start + word.len());
        ends.any(|end| lower[end..].starts_with(char::is_whitespace))
    };
    STATEMENTS
        .iter()
        .any(|(first, second)| has_word(first) && has_word(second))
}

pub fn check(source: &Source, call: Node) -> Option<Hit> {
    if !is_among(source.method(call), SINKS) {
        return None;
    }
    let given = arguments(call);
    let string = template::with_hole(source, *given.first()?)?;
    let lower = string.to_ascii_lowercase();
    let mut words = lower
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !word.is_empty());
    let first = words.next()?;
    let (_, second) = STATEMENTS.iter().find(|(start, _)| *start == first)?;
    words.find(|word| word == second)?;
    let mut holes = lower.match_indices(HOLE);
    let has_value = holes.any(|(at, _)| is_value(&lower[..at], given.len() > 1));
    Some((
        if has_value {
            Danger::Sql
        } else {
            Danger::SqlFragment
        },
        string,
    ))
}

/// Whether what comes after `before` is a value, which a parameter could have carried.
fn is_value(before: &str, has_parameters: bool) -> bool {
    let is_quoted = before.matches('\'').count() % 2 == 1;
    let before = before.trim_end_matches([' ', '\n', '\t', '"', '%']);
    let list = before
        .rsplit_once('(')
        .filter(|(_, items)| !items.contains(')'));
    let last_word =
        |text: &str, words| is_among(text.split_whitespace().last().unwrap_or(""), words);
    // With parameters, a list is most likely one of placeholders.
    let is_in_list = !has_parameters && list.is_some_and(|(head, _)| last_word(head, "in values"));
    is_quoted
        || is_in_list
        || before.ends_with(['=', '<', '>'])
        || last_word(before, "like ilike between")
}

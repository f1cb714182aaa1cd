//! Warnings about JSON and YAML that is valid, but loses something that its author wrote.

use super::fields::{CRITERIA, DEPENDENCIES, DESCRIPTIONS, IDS, TITLES};
use super::marker::{FLAGS, STATUSES};
use super::records::LISTS;
use super::tree::{Entry, Node};
use crate::backlog::source::Source;
use crate::backlog::words::quoted;

/// The folded keys that Ralph acts on, besides those of lists.
const KNOWN: &[&[&str]] = &[
    IDS,
    TITLES,
    DESCRIPTIONS,
    CRITERIA,
    DEPENDENCIES,
    FLAGS,
    STATUSES,
    &["verify", "priority", "parallelgroup", "closes"],
];
/// Keys whose loss changes what runs, folded and as they are written.
const WEIGHTY: &[(&str, &str)] = &[
    ("acceptancecriteria", "acceptance_criteria"),
    ("completed", "completed"),
    ("dependencies", "dependencies"),
    ("dependson", "depends_on"),
    ("parallelgroup", "parallel_group"),
    ("passes", "passes"),
    ("priority", "priority"),
    ("verify", "verify"),
];

/// Looks at a task's record, or at a map that holds lists of them.
pub fn note(source: &Source, map: &Node, warnings: &mut Vec<String>) {
    let mut seen: Vec<&str> = Vec::new();
    for entry in map.entries().iter().filter(|entry| !entry.is_inherited) {
        let mut warn = |at, doubt: &str| {
            let key = quoted(entry.key(&source.text));
            warnings.push(source.warning(at, &format!("{key} {doubt}")));
        };
        let name = &*entry.name;
        if !KNOWN.iter().chain(LISTS).any(|keys| keys.contains(&name)) {
            if let Some(meant) = meant_by(entry, map) {
                let doubt = format!("has no effect; did you mean `{meant}`?");
                warn(entry.key_span.start, &doubt);
            }
            continue;
        }
        if seen.contains(&name) {
            let doubt = "is given again, and only the last counts; join them, or start a new task";
            warn(entry.key_span.start, doubt);
        } else {
            seen.push(name);
        }
        let mut values = std::iter::once(&entry.node).chain(entry.node.items());
        if let Some(value) = values.find(|it| is_cut_short(source, it)) {
            let doubt = "ends at `#`, which starts a comment in YAML; put the text in quotes";
            warn(value.span.end, doubt);
        }
    }
}

/// The key of which this one is a misspelling.
fn meant_by(entry: &Entry, map: &Node) -> Option<&'static str> {
    let name = &*entry.name;
    let is_near = |key: &str| {
        key.len().abs_diff(name.len()) <= 1
            && key.get(..1) == name.get(..1)
            && strsim::osa_distance(key, name) == 1
    };
    let (key, written) = WEIGHTY.iter().find(|(key, _)| is_near(key))?;
    // A record of so many keys is data, and looking through it for each would be quadratic.
    (map.entries().len() <= 100 && !map.has(&[key])).then_some(written)
}

/// `title: Fix bug #12`
fn is_cut_short(source: &Source, value: &Node) -> bool {
    let Some((before, after)) = source.text.split_at_checked(value.span.end) else {
        return false;
    };
    let comment = after.strip_prefix(" #");
    value.is_scalar()
        && !before.ends_with(['"', '\''])
        && comment.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
}

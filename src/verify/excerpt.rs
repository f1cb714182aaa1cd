//! Picks the part of a check's output that an agent needs in order to fix a failure.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use super::readers::text::{Place, Root, for_each_line, shorten};
use crate::path::file_name;

const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 40;
const LINE_LIMIT: usize = 500;
/// More failures than this would leave each too little room.
const FOCUS_LIMIT: usize = 12;
/// A failure is often mentioned in a list first, and explained later.
const MENTION_LIMIT: usize = 4;
const GAP: &str = "[…]\n";

/// A line of the log and its number, not counting the lines that were dropped as noise.
type Line = (usize, String);

/// At most `limit` bytes of the log: what surrounds each item of `focus`, and the end.
///
/// `focus` holds regressions' texts or tests' ids. A log that cannot be read gives a line that
/// says so.
pub fn excerpt(log: &Path, root: &Path, focus: &[String], limit: usize) -> String {
    let root = Root::new(root);
    let mut subjects: Vec<_> = focus
        .iter()
        .take(FOCUS_LIMIT)
        .map(|text| Subject::new(text))
        .collect();
    let mut tail = Tail::default();
    let line_limit = LINE_LIMIT.min(limit / 2);
    let read = for_each_line(log, |line| {
        if is_noise(line) {
            return;
        }
        tail.push(shorten(&root.strip(line), line_limit), limit);
        subjects
            .iter_mut()
            .for_each(|subject| subject.watch(&tail.lines));
    });
    if let Err(error) = read {
        let text = format!("cannot read the check's log: {error}");
        return text[..text.floor_char_boundary(limit)].to_owned();
    }

    let mut page = Page {
        lines: BTreeMap::new(),
        room: limit,
    };
    page.add(tail.lines.iter().rev(), limit / 4);
    // All mentions grow a line at a time, so that each gets its share.
    let mut mentions: Vec<_> = subjects
        .iter()
        .flat_map(|subject| &subject.mentions)
        .map(|lines| lines.iter())
        .collect();
    for _ in 0..=LINES_BEFORE + LINES_AFTER {
        mentions.retain_mut(|lines| lines.next().is_some_and(|line| page.add([line], limit)));
    }
    page.add(tail.lines.iter().rev(), limit);
    page.render()
}

/// Passing tests and frames inside the runtime explain no failure.
fn is_noise(line: &str) -> bool {
    let text = line.trim_start();
    let starts = [
        "PASSED ",
        "PASS ",
        "✓ ",
        "✔ ",
        "--- PASS: ",
        "=== PAUSE ",
        "duration_ms: ",
        "at /rustc/",
    ];
    starts.iter().any(|start| text.starts_with(start))
        || text.ends_with(" ... ok")
        || (text.ends_with("%]") && text.contains(" PASSED "))
        || text.contains("(node:internal/")
}

/// The last lines of the log.
#[derive(Default)]
struct Tail {
    lines: VecDeque<Line>,
    bytes: usize,
}

impl Tail {
    fn push(&mut self, text: String, limit: usize) {
        let number = self.lines.back().map_or(0, |(last, _)| last + 1);
        self.bytes += text.len() + 1;
        self.lines.push_back((number, text));
        while self.bytes > limit && self.lines.len() > LINES_BEFORE + 1 {
            self.bytes -= self.lines.pop_front().map_or(0, |(_, text)| text.len() + 1);
        }
    }
}

/// One failure, and the passages that mention it.
struct Subject {
    /// How tools may write it.
    needles: Vec<String>,
    mentions: Vec<Vec<Line>>,
    lines_wanted: usize,
}

impl Subject {
    fn new(text: &str) -> Subject {
        let needles = if let Some((place, _)) =
            Place::split(text).filter(|(place, _)| !place.file.contains(' '))
        {
            let (file, line) = (file_name(place.file), place.line);
            // ESLint puts the file on a line of its own.
            vec![
                format!("{file}:{line}:"),
                format!("{file}({line},"),
                format!("  {line}:"),
            ]
        } else if let Some(rest) = text
            .strip_prefix("the tests in ")
            .or(text.strip_prefix("the tests of "))
        {
            vec![file_name(rest.split(' ').next().unwrap_or(rest)).to_owned()]
        } else {
            let id = text
                .split_once(" failed: ")
                .map_or(text.trim_end_matches(" failed"), |(id, _)| id);
            let name = id
                .rsplit(" > ")
                .next()
                .and_then(|name| name.rsplit("::").next())
                .unwrap_or(id);
            let is_dotted = name == id && !id.contains(' ');
            vec![
                if is_dotted {
                    id.rsplit('.').next().unwrap_or(id)
                } else {
                    name
                }
                .to_owned(),
            ]
        };
        Subject {
            needles,
            mentions: Vec::new(),
            lines_wanted: 0,
        }
    }

    /// Looks at the newest of the `recent` lines.
    fn watch(&mut self, recent: &VecDeque<Line>) {
        let Some(line) = recent.back() else { return };
        if self.mentions.len() < MENTION_LIMIT
            && self.needles.iter().any(|needle| has_word(&line.1, needle))
        {
            // The mention comes first, because a passage is cut from its end.
            self.mentions.push(
                recent
                    .iter()
                    .rev()
                    .take(LINES_BEFORE + 1)
                    .cloned()
                    .collect(),
            );
            self.lines_wanted = LINES_AFTER;
        } else if let Some(passage) = self.mentions.last_mut().filter(|_| self.lines_wanted > 0) {
            passage.push(line.clone());
            self.lines_wanted -= 1;
        }
    }
}

/// Whether `needle` is in `text` other than as part of a longer name.
fn has_word(text: &str, needle: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    !needle.is_empty()
        && text.contains(needle)
        && text.match_indices(needle).any(|(start, _)| {
            let runs_on =
                needle.ends_with(is_word) && text[start + needle.len()..].starts_with(is_word);
            let starts_within = needle.starts_with(is_word) && text[..start].ends_with(is_word);
            !runs_on && !starts_within
        })
}

/// The lines chosen so far.
struct Page<'a> {
    lines: BTreeMap<usize, &'a str>,
    room: usize,
}

impl<'a> Page<'a> {
    /// Adds lines until one does not fit into the page or into `share`. Returns whether all did.
    fn add(&mut self, lines: impl IntoIterator<Item = &'a Line>, share: usize) -> bool {
        let floor = self.room.saturating_sub(share);
        for (number, text) in lines {
            if self.lines.contains_key(number) {
                continue;
            }
            let has = |neighbour: Option<usize>| {
                neighbour.is_some_and(|number| self.lines.contains_key(&number))
            };
            let opens_gap = !has(number.checked_sub(1)) && !has(Some(number + 1));
            let cost = text.len() + 1 + if opens_gap { GAP.len() } else { 0 };
            if self.room < floor + cost {
                return false;
            }
            self.room -= cost;
            self.lines.insert(*number, text);
        }
        true
    }

    fn render(&self) -> String {
        let mut text = String::new();
        let mut next = 0;
        for (&number, line) in &self.lines {
            if number != next {
                text.push_str(GAP);
            }
            text.push_str(line);
            text.push('\n');
            next = number + 1;
        }
        text
    }
}

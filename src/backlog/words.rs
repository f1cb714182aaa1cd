//! The words that task files use for status, priority and size, in any case and spelling.

use std::borrow::Cow;

use super::Mark;
use crate::text::is_plain_line;

/// Lower case without separators, so that `dependsOn`, `depends_on` and `Depends on` are equal.
pub fn fold(word: &str) -> Cow<'_, str> {
    if (word.bytes()).all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
        return word.into();
    }
    let mut folded = String::with_capacity(word.len());
    let kept = word.chars().filter(|c| c.is_alphanumeric());
    folded.extend(kept.map(|c| c.to_ascii_lowercase()));
    folded.into()
}

/// The hyphens that word processors and chats put in place of `-`.
pub const HYPHENS: [char; 3] = ['\u{2010}', '\u{2011}', '–'];

/// The text without colour codes, and with each run of whitespace and control characters as one
/// space.
pub fn one_line(text: &str) -> String {
    if is_plain_line(text) {
        return text.to_owned();
    }
    let text = console::strip_ansi_codes(text);
    let mut line = String::with_capacity(text.len());
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    for word in words.filter(|word| !word.is_empty()) {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(word);
    }
    line
}

pub fn clip(text: &str, max_chars: usize) -> Cow<'_, str> {
    if text.len() <= max_chars {
        return text.into();
    }
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()).into(),
        None => text.into(),
    }
}

/// Text from the file, made fit for a message.
pub fn quoted(text: &str) -> String {
    format!("`{}`", one_line(&clip(text, 80)))
}

pub fn status(word: &str) -> Mark {
    match &*fold(word) {
        "done" | "completed" | "complete" | "passed" | "passing" | "pass" | "finished"
        | "closed" | "resolved" | "merged" | "shipped" | "verified" => Mark::Done,
        "skipped" | "skip" | "deferred" | "cancelled" | "canceled" | "blocked" | "wontfix"
        | "wontdo" | "onhold" => Mark::Skipped,
        _ => Mark::Open,
    }
}

/// The words for false and true, in pairs.
const BOOLEANS: [(&str, &str); 3] = [("false", "true"), ("no", "yes"), ("off", "on")];

pub fn boolean(word: &str) -> Option<bool> {
    let word = word.trim();
    BOOLEANS.iter().find_map(|(no, yes)| {
        let is_yes = word.eq_ignore_ascii_case(yes);
        (is_yes || word.eq_ignore_ascii_case(no)).then_some(is_yes)
    })
}

/// The word for true that goes with this word for false.
pub fn truth_for(word: &str) -> String {
    let pair = BOOLEANS
        .iter()
        .find(|(no, _)| word.eq_ignore_ascii_case(no));
    pair.map_or_else(|| "true".into(), |(_, yes)| in_case_of(word, yes))
}

/// The lower-case `word`, written as `model` is: `DONE` for `TODO`, `Done` for `Open`.
pub fn in_case_of(model: &str, word: &str) -> String {
    if !model.starts_with(char::is_uppercase) {
        word.into()
    } else if model.contains(char::is_lowercase) {
        word[..1].to_uppercase() + &word[1..]
    } else {
        word.to_uppercase()
    }
}

/// Whether a dependency field says that there is none.
pub fn is_nothing(text: &str) -> bool {
    matches!(&*fold(text), "" | "none" | "na" | "nothing" | "null")
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|n: &f64| n.is_finite())
}

/// The text as one word, then each of its words: `very high`, or `P1 (must have)`.
fn readings(text: &str) -> impl Iterator<Item = Cow<'_, str>> {
    std::iter::once(text)
        .chain(text.split_whitespace().take(2))
        .map(fold)
}

pub fn priority(text: &str) -> Option<f64> {
    let named = |word: Cow<str>| match &*word {
        "critical" | "urgent" | "blocker" | "highest" | "veryhigh" => Some(0.0),
        "high" | "must" | "musthave" => Some(1.0),
        "medium" | "med" | "normal" | "should" | "shouldhave" => Some(2.0),
        "low" | "could" | "couldhave" | "nicetohave" => Some(3.0),
        "lowest" | "verylow" | "optional" => Some(4.0),
        word => word.strip_prefix('p').and_then(number),
    };
    number(text)
        .or_else(|| text.split_whitespace().next().and_then(number))
        .or_else(|| readings(text).find_map(named))
}

/// A number, a duration in hours, or a word on a scale of the same order.
pub fn size(text: &str) -> Option<f64> {
    let named = |word: Cow<str>| match &*word {
        "xs" | "trivial" | "tiny" | "verylow" | "extrasmall" => Some(0.5),
        "s" | "small" | "low" | "simple" | "easy" => Some(1.0),
        "m" | "medium" | "moderate" | "normal" => Some(3.0),
        "l" | "large" | "high" | "complex" | "hard" => Some(8.0),
        "xl" | "xxl" | "huge" | "epic" | "veryhigh" | "extralarge" | "xlarge" => Some(16.0),
        _ => None,
    };
    let size = amount(text).or_else(|| readings(text).find_map(named));
    size.filter(|&size| size > 0.0 && size.is_finite())
}

/// `3`, `5 points`, `90 min` or `2-3 days`, of which a range counts as its start.
fn amount(text: &str) -> Option<f64> {
    let text = text.trim().trim_start_matches('~');
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (count, rest) = text.split_at(digits.unwrap_or(text.len()));
    let unit = rest
        .split(|c: char| !c.is_alphabetic())
        .find(|unit| !unit.is_empty());
    let hours = match fold(unit.unwrap_or_default()).trim_end_matches('s') {
        "" if unit.is_some() => 1.0 / 3600.0,
        "sec" | "second" => 1.0 / 3600.0,
        "m" | "min" | "minute" => 1.0 / 60.0,
        "d" | "day" => 8.0,
        "w" | "week" => 40.0,
        _ => 1.0,
    };
    Some(number(count)? * hours)
}

/// One shell command that passes only if all of these do.
pub fn all_of(mut commands: Vec<String>) -> Option<String> {
    if commands.len() <= 1 {
        return commands.pop();
    }
    let grouped = commands.iter().map(|command| {
        // A comment or a here-document would swallow a bracket on its line.
        let end = if command.contains(['#', '\n']) {
            "\n"
        } else {
            " "
        };
        format!("( {command}{end})")
    });
    Some(grouped.collect::<Vec<_>>().join(" && "))
}

/// The name of an engine or a model. `model: User` and `engine: a new one` are about the work.
pub fn tool_name(text: &str) -> Option<String> {
    let name = text.trim().trim_matches('`');
    let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_graphic());
    is_name.then(|| name.into())
}

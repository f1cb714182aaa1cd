//! What an agent is doing, as text that is safe to show.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most bytes of a step.
const STEP_LIMIT: usize = 300;

/// Each shows as one bounded line without control characters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Text(String),
    /// A shell command, as it was given until it is [`Step::shortened`].
    Command(String),
    /// Another tool, with what it works on.
    Tool(String),
}

impl Step {
    /// `None` if the text is blank.
    pub(super) fn new(kind: fn(String) -> Step, text: &str) -> Option<Step> {
        let line = one_line(text, STEP_LIMIT);
        (!line.is_empty()).then(|| match kind(line) {
            Step::Command(_) => Step::Command(text.into()),
            step => step,
        })
    }

    pub fn shortened(self) -> Step {
        match self {
            Step::Command(command) => Step::Command(one_line(&command, STEP_LIMIT)),
            step => step,
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Text(text) | Step::Tool(text) => f.write_str(text),
            Step::Command(command) => write!(f, "$ {}", one_line(command, STEP_LIMIT)),
        }
    }
}

/// The start of `text`, without escape sequences or any control character but the line feed.
pub(super) fn printable(text: &str, limit: usize) -> String {
    let text = text.trim();
    let start = &text[..text.floor_char_boundary(limit)];
    let mut clean = crate::text::plain(start);
    if clean.contains(['\t', '\u{2028}', '\u{2029}']) {
        clean = clean
            .replace('\t', "  ")
            .replace(['\u{2028}', '\u{2029}'], "");
    }
    if start.len() < text.len() {
        clean.push('…');
    }
    clean.trim().into()
}

pub(super) fn one_line(text: &str, limit: usize) -> String {
    printable(text, limit).replace('\n', " ")
}

/// The last lines of a stream, in constant memory.
#[derive(Default)]
pub(super) struct Tail(String);

impl Tail {
    const LIMIT: usize = 2000;

    pub fn push(&mut self, line: &str) {
        self.0.push_str(Self::end_of(line));
        self.0.push('\n');
        if self.0.len() > 16 * Self::LIMIT {
            self.0 = Self::end_of(&self.0).to_owned();
        }
    }

    pub fn text(&self) -> String {
        printable(Self::end_of(&self.0), Self::LIMIT)
    }

    fn end_of(text: &str) -> &str {
        match text.len().checked_sub(Self::LIMIT) {
            Some(start) => &text[text.ceil_char_boundary(start)..],
            None => text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_one_clean_bounded_line() {
        let step = Step::new(Step::Command, " \x1b[31mls\x1b[0m\r\n-l\x07\u{202e}\0 ");
        assert_eq!(step.unwrap().to_string(), "$ ls -l");
        assert_eq!(Step::new(Step::Text, " \x1b[0m\n"), None);
        let long = Step::new(Step::Text, &"€".repeat(10_000)).unwrap();
        assert_eq!(long.to_string(), "€".repeat(100) + "…");
    }

    #[test]
    fn a_tail_keeps_the_end_in_constant_memory() {
        let mut tail = Tail::default();
        for _ in 0..100 {
            tail.push(&"é".repeat(3001));
            assert!(tail.0.len() <= 16 * Tail::LIMIT);
        }
        tail.push("Which port?");
        assert!(tail.text().ends_with("é\nWhich port?") && tail.text().len() <= Tail::LIMIT);
    }
}

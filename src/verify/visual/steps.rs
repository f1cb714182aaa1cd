//! What a visitor does on a page, as one line of text.

use std::fmt;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;

const MOST_STEPS: usize = 100;

/// Keys by name, with their codes.
const KEYS: &[(&str, u8)] = &[
    ("Enter", 13),
    ("Tab", 9),
    ("Escape", 27),
    ("Backspace", 8),
    ("ArrowUp", 38),
    ("ArrowDown", 40),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Goto(String),
    Click(String),
    Type { field: String, text: String },
    Press(&'static str, u8),
    Expect { text: String, is_shown: bool },
    Screenshot,
}

impl Step {
    /// Steps are separated by `;` or line breaks, and a word with spaces is in quotes.
    pub fn parse_all(text: &str) -> Result<Vec<Step>> {
        static WORD: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""([^"]*)"|'([^']*)'|([^\s;]+)|[;\n]"#).expect("the pattern is valid")
        });
        let words = WORD.captures_iter(text);
        let words = words.map(|it| it.iter().skip(1).flatten().next().map(|word| word.as_str()));
        let words: Vec<_> = words.collect();
        let steps = words.split(Option::is_none).filter(|step| !step.is_empty());
        let steps =
            steps.map(|words| Step::parse(&Vec::from_iter(words.iter().flatten().copied())));
        let steps: Vec<_> = steps.collect::<Result<_>>()?;
        ensure!(
            steps.len() <= MOST_STEPS,
            "there are more than {MOST_STEPS} steps\nhelp: split them into several visits"
        );
        Ok(steps)
    }

    fn parse(words: &[&str]) -> Result<Step> {
        let key = |name: &str| KEYS.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        let is_filled = |words: &[&str]| !words.concat().trim().is_empty();
        Ok(match words {
            ["goto", page] => Step::Goto((*page).into()),
            ["click", target @ ..] if is_filled(target) => Step::Click(target.join(" ")),
            ["type", field, text @ ..] if !text.is_empty() => Step::Type {
                field: (*field).into(),
                text: text.join(" "),
            },
            ["press", name] if let Some(&(name, code)) = key(name) => Step::Press(name, code),
            [verb @ ("expect" | "expect-no"), text @ ..] if is_filled(text) => Step::Expect {
                text: text.join(" "),
                is_shown: *verb == "expect",
            },
            ["screenshot"] => Step::Screenshot,
            _ => bail!(
                "{:?} is not a step\nhelp: write goto PATH, click TARGET, type FIELD TEXT, \
                 press Enter, expect TEXT, expect-no TEXT or screenshot, with ; between them",
                words.join(" ")
            ),
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Goto(page) => write!(f, "goto {page}"),
            Step::Click(target) => write!(f, "click {target:?}"),
            // What is typed may be a password.
            Step::Type { field, .. } => write!(f, "type into {field:?}"),
            Step::Press(key, _) => write!(f, "press {key}"),
            Step::Expect {
                text,
                is_shown: true,
            } => write!(f, "expect {text:?}"),
            Step::Expect { text, .. } => write!(f, "expect-no {text:?}"),
            Step::Screenshot => f.write_str("screenshot"),
        }
    }
}

//! GitHub's API, and the git remote that belongs to it.

mod account;
mod client;
mod remote;
mod shapes;

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

pub use account::Account;
pub use client::{Client, Outage};
pub use remote::Remote;
pub use shapes::{Comment, Issue, IssueEvent, Permission, Pull, Repository};

/// `owner/repo`
#[derive(Clone, Debug)]
pub struct Slug {
    pub owner: String,
    pub name: String,
}

impl Slug {
    pub fn is(&self, other: &Slug) -> bool {
        self.to_string().eq_ignore_ascii_case(&other.to_string())
    }
}

impl FromStr for Slug {
    type Err = String;

    fn from_str(text: &str) -> Result<Slug, String> {
        let is_name = |part: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            !matches!(part, "" | "." | "..") && part.chars().all(is_plain)
        };
        match text.split_once('/') {
            Some((owner, name)) if is_name(owner) && is_name(name) => Ok(Slug {
                owner: owner.into(),
                name: name.into(),
            }),
            _ => Err("write it as owner/repo".into()),
        }
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// `text` with an invisible character wherever it would mention someone or close an issue.
pub fn defused(text: &str) -> String {
    static TRIGGER: LazyLock<Regex> = LazyLock::new(|| {
        let closing = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:\S*#|GH-|https?:)";
        Regex::new(&format!(r"(?i)(?:^|[^a-z0-9])@+|{closing}")).expect("the pattern is valid")
    });
    TRIGGER.replace_all(text, "${0}\u{2060}").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_mentions_and_closing_words_are_defused() {
        let shown = |text| defused(text).replace('\u{2060}', "|");
        assert_eq!(shown("@a (@org/team) _@b"), "@|a (@|org/team) _@|b");
        assert!(!shown("@@a @@@b").contains("@a") && !shown("@@@b").contains("@b"));
        assert_eq!(
            shown("Fixes #1, closed: o/r#2"),
            "Fixes #|1, closed: o/r#|2"
        );
        assert_eq!(shown("a@b.c, see #3"), "a@b.c, see #3");
    }
}

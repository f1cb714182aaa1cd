//! What a visit saw, and which of it the base did not show.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How the text of a fault of the page as a whole begins. No other page can share such a fault.
pub(super) const PAGE_FAULT: &str = "the page ";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Problem {
    /// Empty when the app itself did not run.
    pub page: String,
    /// The same for every run of the same fault.
    pub text: String,
}

impl Problem {
    pub(super) fn of_app(text: String) -> Problem {
        Problem {
            page: String::new(),
            text,
        }
    }

    /// The app did not start, did not answer or stopped.
    pub fn is_of_app(&self) -> bool {
        self.page.is_empty()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.is_of_app() {
            true => f.write_str(&self.text),
            false => write!(f, "{}: {}", self.page, self.text),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
    pub screenshots: Vec<PathBuf>,
    /// The visited pages that the app has, sound or not.
    #[serde(default)]
    pub pages: Vec<String>,
}

/// The problems of `new` that `base` lacks.
pub fn new_problems(base: Option<&Sighting>, new: &Sighting) -> Vec<Problem> {
    let is_new = |problem: &&Problem| !base.is_some_and(|base| is_old(problem, base));
    new.problems.iter().filter(is_new).cloned().collect()
}

fn is_old(problem: &Problem, base: &Sighting) -> bool {
    // A new page takes on the faults of the scripts and styles that it shares with the old ones.
    let may_inherit = !base.pages.contains(&problem.page) && !problem.text.starts_with(PAGE_FAULT);
    let is_same =
        |old: &Problem| old.text == problem.text && (may_inherit || old.page == problem.page);
    !problem.is_of_app() && base.problems.iter().any(is_same)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sighting(problems: &[(&str, &str)]) -> Sighting {
        let problem = |&(page, text): &(&str, &str)| Problem {
            page: page.into(),
            text: text.into(),
        };
        Sighting {
            problems: problems.iter().map(problem).collect(),
            pages: vec!["/".into(), "/clean".into()],
            ..Sighting::default()
        }
    }

    #[test]
    fn only_what_the_base_lacks_is_new() {
        let (error, blank, dead) = ("console error: a", "the page is blank", "the app stopped");
        let base = sighting(&[("/", error), ("/", blank), ("", dead)]);
        let old = sighting(&[("/", error), ("/", blank), ("/added", error)]);
        assert_eq!(new_problems(Some(&base), &old), []);
        assert_eq!(new_problems(None, &old), old.problems);

        let new = sighting(&[
            ("/", "console error: b"),
            ("/clean", error),
            ("/added", blank),
            ("", dead),
        ]);
        assert_eq!(new_problems(Some(&base), &new), new.problems);
    }
}

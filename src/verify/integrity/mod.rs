//! Finds changes that weaken the checks or stand in for real work.
//!
//! The module is pure: a diff goes in, and out come findings and the files to put back so that the
//! base's checks can judge the new code. `docs/integrity.md` has the rules.

mod config;
mod edit;
mod hooks;
mod markers;
mod matching;
mod paths;
mod placeholders;
mod renames;
mod restore;
mod scripts;
mod shell;
mod suite;
mod suppressions;
#[cfg(test)]
mod tests;
mod tokens;
mod words;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use edit::Edit;
pub use paths::{is_named_a_check, is_test_path};
pub use shell::{does_work, files_run_by};

/// One changed file. Paths are relative to the repository's root.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileChange {
    /// `None` for an added file; differs from `path` on a rename.
    pub old_path: Option<String>,
    /// `None` for a deleted file.
    pub path: Option<String>,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// Something that fails an attempt unless a reviewer accepts it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// `kind:path:subject`, without whitespace or line numbers, so it is the same in every attempt.
    pub id: String,
    pub path: String,
    pub line: Option<usize>,
    pub message: String,
}

impl Finding {
    pub fn new(kind: &str, path: &str, subject: &str, message: impl Into<String>) -> Finding {
        let parts = [kind, path, subject]
            .into_iter()
            .filter(|part| !part.is_empty());
        let parts: Vec<String> = parts
            .map(|part| part.split_whitespace().collect::<Vec<_>>().join("-"))
            .collect();
        Finding {
            id: parts.join(":"),
            path: path.to_owned(),
            line: None,
            message: message.into(),
        }
    }

    fn at(self, line: impl Into<Option<usize>>) -> Finding {
        Finding {
            line: line.into(),
            ..self
        }
    }
}

/// The shell command of a gate or of a task's proof.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub command: String,
    /// Where it runs, relative to the root.
    pub dir: String,
}

/// What a diff alone does not say.
pub struct Context<'a> {
    pub commands: &'a [Command],
    pub read_base: &'a dyn Fn(&str) -> Option<Vec<u8>>,
}

/// One step from the new tree to the new code under the base's checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restore {
    pub path: String,
    /// `None` removes the file.
    pub content: Option<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    pub findings: Vec<Finding>,
    /// Old and new bare names of the tests that were renamed, moved, split or merged, and so are not
    /// lost. A test that only moved has the same name twice.
    pub renamed_tests: Vec<(String, String)>,
    /// Empty when the change leaves the base's checks as they were.
    pub restore: Vec<Restore>,
}

/// Reads a change for weakened checks and unfinished work.
pub fn inspect(changes: &[FileChange], context: &Context) -> Inspection {
    let edits = Edit::all(changes);
    let mut inspection = Inspection::default();
    let findings = &mut inspection.findings;

    let files = suite::changed_suites(&edits);
    let renames = if files.is_empty() {
        Default::default()
    } else {
        renames::Renames::find(&edits)
    };
    inspection.renamed_tests = matching::compare(&files, &renames, findings);
    markers::inspect(&edits, findings);
    hooks::inspect(&edits, context, findings);

    let checks = scripts::Checks::new(&edits, context);
    let mut restore = checks.inspect(findings);
    restore.extend(config::inspect(&edits, &checks, findings));
    inspection.restore = restore::plan(&edits, &files, &renames, &checks, restore, findings);

    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert(finding.id.clone()));
    inspection
}

//! Ruff and Biome pass over what git is told to ignore, even a file that git tracks.

use super::super::edit::Edit;
use super::super::paths::is_vendored;
use super::super::scripts::Checks;
use super::super::shell::Weakening;
use super::super::{Finding, Restore};
use crate::path::{parent, resolve};
use crate::syntax::Language;

/// Reports new lines that name a source file of the project, and returns the files to put back.
pub fn inspect(edits: &[Edit], checks: &Checks, findings: &mut Vec<Finding>) -> Vec<Restore> {
    let mut restore = Vec::new();
    for edit in edits
        .iter()
        .filter(|edit| matches!(edit.name(), ".gitignore" | ".ignore"))
    {
        let hides_source = |pattern: &str| {
            resolve(parent(edit.path), pattern.trim_start_matches('/')).is_some_and(|path| {
                matches!(
                    Language::of(&path),
                    Some(Language::Python | Language::JavaScript)
                ) && !is_vendored(&path)
                    && checks.read_new(&path).is_some()
            })
        };
        let mut hidden = edit.added_lines();
        hidden.retain(|(_, pattern)| hides_source(pattern));
        if !hidden.is_empty() {
            restore.extend(edit.undo());
        }
        findings.extend(hidden.into_iter().map(|(line, pattern)| {
            let message = format!(
                "linters that follow `{}` now leave out `{pattern}`",
                edit.name()
            );
            let subject = pattern.into();
            Weakening { subject, message }.in_file(edit.path).at(line)
        }));
    }
    restore
}

//! A changed file as text.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{FileChange, Restore};
use crate::path::file_name;
use crate::syntax::Language;

pub struct Edit<'a> {
    pub change: &'a FileChange,
    /// The new path, or the old one of a deleted file.
    pub path: &'a str,
    /// The old path, or the new one of an added file.
    pub old_path: &'a str,
    /// Empty for an added file.
    pub before: Cow<'a, str>,
    /// Empty for a deleted file.
    pub after: Cow<'a, str>,
}

impl<'a> Edit<'a> {
    pub fn all(changes: &'a [FileChange]) -> Vec<Edit<'a>> {
        let edit = |change: &'a FileChange| {
            let path = change.path.as_deref().or(change.old_path.as_deref())?;
            Some(Edit {
                change,
                path,
                old_path: change.old_path.as_deref().unwrap_or(path),
                before: text(change.before.as_deref().unwrap_or_default()),
                after: text(change.after.as_deref().unwrap_or_default()),
            })
        };
        changes.iter().filter_map(edit).collect()
    }

    pub fn is_added(&self) -> bool {
        self.change.old_path.is_none()
    }

    pub fn is_deleted(&self) -> bool {
        self.change.path.is_none()
    }

    pub fn is_renamed(&self) -> bool {
        self.path != self.old_path
    }

    pub fn name(&self) -> &'a str {
        file_name(self.path)
    }

    pub fn language(&self) -> Option<Language> {
        Language::of(self.path)
    }

    /// The steps that take this change back.
    pub fn undo(&self) -> Vec<Restore> {
        self.undo_with(self.change.before.clone())
    }

    /// Puts `content` where the file was at the base.
    pub fn undo_with(&self, content: Option<Vec<u8>>) -> Vec<Restore> {
        let mut steps = vec![Restore {
            path: self.old_path.to_owned(),
            content,
        }];
        if self.is_renamed() {
            steps.push(Restore {
                path: self.path.to_owned(),
                content: None,
            });
        }
        steps
    }

    /// The trimmed lines that the change wrote, with their numbers.
    pub fn added_lines(&self) -> Vec<(usize, &str)> {
        lines_not_in(&self.after, &self.before)
    }

    pub fn removed_lines(&self) -> Vec<(usize, &str)> {
        lines_not_in(&self.before, &self.after)
    }
}

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes))
}

fn lines_not_in<'t>(text: &'t str, other: &str) -> Vec<(usize, &'t str)> {
    let (ours, theirs): (Vec<_>, Vec<_>) = (text.lines().collect(), other.lines().collect());
    let head = ours.iter().zip(&theirs).take_while(|(a, b)| a == b).count();
    let (ours, theirs) = (&ours[head..], &theirs[head..]);
    let tail = ours
        .iter()
        .rev()
        .zip(theirs.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();

    let mut spare = HashMap::<&str, isize>::new();
    for line in &theirs[..theirs.len() - tail] {
        *spare.entry(line.trim()).or_default() += 1;
    }
    let numbered = (head + 1..).zip(ours[..ours.len() - tail].iter().map(|line| line.trim()));
    numbered
        .filter(|(_, line)| {
            spare.get_mut(*line).is_none_or(|count| {
                *count -= 1;
                *count < 0
            })
        })
        .collect()
}

/// The number of the first line that holds `needle`.
pub fn line_of(text: &str, needle: &str) -> Option<usize> {
    text.lines()
        .position(|line| line.contains(needle))
        .map(|index| index + 1)
}

//! Recognises test code that differs only because the code under test got new names.

use std::collections::{HashMap, HashSet};

use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::edit::Edit;
use super::paths::is_test_path;
use super::tokens::{Kind, Token, pieces};
use super::words::{is_word_char, one_of, words};
use crate::path::stem;

#[derive(Default)]
pub struct Renames<'a> {
    /// Names that a source file defined and no longer does.
    gone: HashSet<&'a str>,
    /// Names that a source file defines and did not before.
    fresh: HashSet<&'a str>,
    /// Names that the changed source files had.
    earlier: HashSet<&'a str>,
}

impl<'a> Renames<'a> {
    pub fn find(edits: &'a [Edit]) -> Renames<'a> {
        let mut renames = Renames::default();
        for edit in edits
            .iter()
            .filter(|edit| edit.language().is_some() && !is_test_path(edit.path))
        {
            let (before, after) = (definitions(&edit.before), definitions(&edit.after));
            renames.gone.extend(before.difference(&after));
            renames.fresh.extend(after.difference(&before));
            renames.earlier.extend(&before);
            if edit.is_renamed() || edit.is_deleted() {
                renames.gone.extend(edit.old_path.split('/').map(stem));
            }
            if edit.is_renamed() || edit.is_added() {
                renames.fresh.extend(edit.path.split('/').map(stem));
            }
        }
        renames
    }

    /// Whether a definition or a file left its place, so that imports had to follow.
    pub fn code_moved(&self) -> bool {
        !self.gone.is_empty()
    }

    pub fn same_word(&self, old: &str, new: &str) -> bool {
        old == new || (self.gone.contains(old) && self.fresh.contains(new))
    }

    pub fn same(&self, old: &[Token], new: &[Token]) -> bool {
        old.len() == new.len()
            && old
                .iter()
                .zip(new)
                .all(|(old, new)| self.same_token(old, new))
    }

    /// Like `same`, but the old names may still exist, as they do when an alias is left behind.
    pub fn resembles(&self, old: &[Token], new: &[Token]) -> bool {
        let fits = |(old, new): (&Token, &Token)| {
            self.same_token(old, new)
                || old.kind == Kind::Word
                    && new.kind == Kind::Word
                    && self.fresh.contains(new.text)
                    && self.earlier.contains(old.text)
        };
        old.len() == new.len() && old.iter().zip(new).all(fits)
    }

    fn same_token(&self, old: &Token, new: &Token) -> bool {
        match (old.kind, new.kind) {
            (Kind::Word, Kind::Word) => self.same_word(old.text, new.text),
            // Mocks name their target in a string, as in `patch("shop.total")`.
            (Kind::String, Kind::String) if old != new && old.text.contains(['.', '/']) => {
                let (old, new): (Vec<_>, Vec<_>) = (
                    pieces(old.text, false).collect(),
                    pieces(new.text, false).collect(),
                );
                old.len() == new.len() && old.iter().zip(new).all(|(a, b)| self.same_word(a, b))
            }
            _ => old == new,
        }
    }

    /// `before`, with the new names that `after` uses in the same places.
    pub fn apply(&self, before: &str, after: &str) -> String {
        if !words(before).any(|word| self.gone.contains(word)) {
            return before.to_owned();
        }
        let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
        let mut names = HashMap::new();
        for op in capture_diff_slices(Algorithm::Patience, &old, &new) {
            if !matches!(op, DiffOp::Replace { .. }) {
                continue;
            }
            for (old, new) in old[op.old_range()].iter().zip(&new[op.new_range()]) {
                let pairs = words(old)
                    .zip(words(new))
                    .take_while(|(a, b)| self.same_word(a, b));
                names.extend(pairs.filter(|(a, b)| a != b));
            }
        }
        // A name that the new file still uses, such as a set's `add`, changes only where it did there.
        let kept: HashSet<&str> = new.iter().copied().collect();
        let rewrite = |line| {
            let is_kept = kept.contains(str::trim_end_matches(line, ['\r', '\n']));
            let names = &names;
            pieces(line, false).map(move |piece| match names.get(piece) {
                Some(name) if !is_kept => *name,
                _ => piece,
            })
        };
        before.split_inclusive('\n').flat_map(rewrite).collect()
    }
}

/// Names of functions, types, constants, methods and fields, by how their lines begin.
fn definitions(source: &str) -> HashSet<&str> {
    const KEYWORDS: &str =
        "def class function fn func fun struct enum trait type interface mod const static";
    let mut names = HashSet::new();
    for line in source.lines().map(str::trim) {
        if let Some((_, method)) = line
            .strip_prefix("func (")
            .and_then(|rest| rest.split_once(')'))
        {
            names.extend(words(method).next());
            continue;
        }
        let head = line
            .split(['(', '=', ':', '{', '<'])
            .next()
            .unwrap_or_default();
        let head = if head == "pub" {
            line.split_once(')').map_or(head, |(_, rest)| rest)
        } else {
            head
        };
        let mut rest = words(head).skip_while(|word| !one_of(word, KEYWORDS));
        if let Some(name) = rest.find(|word| !one_of(word, KEYWORDS) && *word != "async") {
            names.insert(name);
        } else if line.starts_with(is_word_char) && head.len() < line.len() {
            let is_call = line[head.len()..].starts_with('(') && !line.ends_with('{');
            names.extend(words(head).next_back().filter(|_| !is_call));
        }
    }
    names
}

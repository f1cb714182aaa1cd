//! Compares and merges trees.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::servers::Service;
use super::{Node, Oid, Repo, text_fields};

/// `--text` because the new tree's attributes must not hide a file from its reviewer.
const PATCH: &[&str] = &["diff-tree", "-r", "-p", "-M", "--text", "--no-ext-diff"];
/// Git repeats a line that names no object, and no patch has this one.
const PATCH_END: &str = "!\n";

/// One changed path. A rename has two different paths.
#[derive(Clone, Debug)]
pub struct Change {
    pub old: Option<(String, Node)>,
    pub new: Option<(String, Node)>,
}

impl Change {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.old.iter().chain(&self.new).map(|(path, _)| path)
    }
}

#[derive(Clone, Debug)]
pub struct Merged {
    /// Holds conflict markers if there are conflicts.
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

impl Repo {
    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let changes = self.plain_changes(from, to)?;
        let may_hold_renames = changes.iter().any(|change| change.old.is_none())
            && changes.iter().any(|change| change.new.is_none());
        if !may_hold_renames {
            return Ok(changes);
        }
        let output = self
            .git(&["diff-tree", "-r", "-z", "-M", from.as_str(), to.as_str()])
            .bytes()?;
        let mut fields = text_fields(&output);
        let mut changes = Vec::new();
        while let Some(line) = fields.next() {
            changes.push(change(&line, &mut fields).context("cannot read git's list of changes")?);
        }
        Ok(changes)
    }

    /// Every path that differs, once each.
    pub fn changed_paths(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let changes = self.plain_changes(from, to)?.into_iter();
        Ok(changes
            .filter_map(|change| Some(change.old.or(change.new)?.0))
            .collect())
    }

    /// The differences in `paths`, or all if there are none, as a patch for people to read.
    pub fn patch(&self, from: &Oid, to: &Oid, paths: &[&String]) -> Result<String> {
        let named: HashSet<_> = paths.iter().copied().collect();
        let is_named = |path| named.contains(path);
        if !paths.is_empty() && !self.changed_paths(from, to)?.iter().all(is_named) {
            let git = self
                .without_index(&[], PATCH)
                .env("GIT_LITERAL_PATHSPECS", "1");
            return git
                .args([from.as_str(), to.as_str(), "--"])
                .args(paths)
                .text();
        }
        let arguments = [PATCH, &["--stdin"]].concat();
        self.ask(Service::of(&arguments), |git| {
            let trees = format!("{from} {to}");
            let heading = git.request(&format!("{trees}\n{PATCH_END}"))?;
            ensure!(heading == trees, "git lacks one of the trees {trees}");
            let mut patch = Vec::new();
            loop {
                match git.line()? {
                    line if line == PATCH_END.as_bytes() => break,
                    line => patch.extend(line),
                }
            }
            Ok(String::from_utf8_lossy(&patch).trim_end().into())
        })
    }

    /// Merges two trees that both grew from the tree `base`.
    pub fn merge(&self, base: &Oid, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        if let Some(tree) = self.plain_merge(Some(base), ours, theirs)? {
            return Ok(Merged {
                tree,
                conflicts: Vec::new(),
            });
        }
        let base = self.scratch_commit(base, None)?;
        let ours = self.scratch_commit(ours, Some(&base))?;
        let theirs = self.scratch_commit(theirs, Some(&base))?;
        let (_, output) = self
            .git(&["merge-tree", "--write-tree", "-z", "--name-only"])
            .args(["--no-messages", ours.as_str(), theirs.as_str()])
            .answer()?;
        let mut fields = text_fields(&output);
        Ok(Merged {
            tree: Oid::new(&fields.next().context("git merge-tree gave no tree")?),
            conflicts: fields.collect(),
        })
    }
}

/// Reads ":mode mode oid oid status", which one or two paths follow.
fn change(line: &str, paths: &mut impl Iterator<Item = String>) -> Option<Change> {
    let [old_mode, new_mode, old_oid, new_oid, status] =
        line.get(1..)?.split(' ').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let old_path = paths.next()?;
    let new_path = match status.starts_with('R') {
        true => paths.next()?,
        false => old_path.clone(),
    };
    let side = |path, mode, oid| {
        let mode = u32::from_str_radix(mode, 8)
            .ok()
            .filter(|&mode| mode != 0)?;
        let oid = Oid::new(oid);
        Some((path, Node { mode, oid }))
    };
    Some(Change {
        old: side(old_path, old_mode, old_oid),
        new: side(new_path, new_mode, new_oid),
    })
}

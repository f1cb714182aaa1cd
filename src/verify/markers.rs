//! Conflict markers that were left in the files.

use std::collections::BTreeMap;

use anyhow::Result;

use super::assess::Trial;
use super::integrity::is_test_path;
use super::receipt::{Failure, listed};
use crate::git::{Oid, Repo};
use crate::text;

/// For each file that had a conflict, how many lines like markers it rightly holds.
pub type Conflicted = BTreeMap<String, usize>;

/// Git merges no file much larger than this line by line in any time that matters here.
const SIZE_LIMIT: u64 = 16 << 20;

fn count(repo: &Repo, tree: &Oid, path: &str, is_marker: fn(&[u8]) -> bool) -> Result<usize> {
    let Some(node) = repo.node(tree, path)?.filter(|node| node.is_file()) else {
        return Ok(0);
    };
    if repo
        .look_up(node.oid.as_str())?
        .is_none_or(|(_, size)| size > SIZE_LIMIT)
    {
        return Ok(0);
    }
    let content = repo.read(&node.oid)?;
    Ok(content
        .split(|&byte| byte == b'\n')
        .filter(|line| is_marker(line.trim_ascii_end()))
        .count())
}

fn is_outer_marker(line: &[u8]) -> bool {
    [b"<<<<<<< ", b">>>>>>> "]
        .iter()
        .any(|marker| line.starts_with(*marker))
}

fn is_any_marker(line: &[u8]) -> bool {
    line == b"======="
        || [b"<<<<<<<", b">>>>>>>", b"|||||||"]
            .iter()
            .any(|marker| line.starts_with(*marker))
}

/// Adds `paths`, which conflicted in a merge of `[base, ours, theirs]`.
pub fn note_conflicts(
    repo: &Repo,
    conflicted: &mut Conflicted,
    paths: &[String],
    trees: [&Oid; 3],
) -> Result<()> {
    for path in paths {
        let [base, ours, theirs] = trees.map(|tree| count(repo, tree, path, is_any_marker));
        let (base, ours, theirs) = (base?, ours?, theirs?);
        // Markers from an earlier conflict are not rightly there.
        let theirs = conflicted
            .get(path)
            .map_or(theirs, |&rightly| rightly.min(theirs));
        conflicted.insert(
            path.clone(),
            (ours + theirs).saturating_sub(base).max(ours).max(theirs),
        );
    }
    Ok(())
}

/// Those of `conflicted` that are still not resolved in `tree`.
pub fn unresolved(repo: &Repo, tree: &Oid, conflicted: &Conflicted) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for (path, &rightly) in conflicted {
        // Where a file meets a folder, git moves it aside under the name of its commit.
        let is_moved_aside = path
            .rsplit_once('~')
            .is_some_and(|(_, end)| end.len() == tree.as_str().len());
        if count(repo, tree, path, is_any_marker)? > rightly
            || (is_moved_aside && repo.node(tree, path)?.is_some())
        {
            paths.push(path.clone());
        }
    }
    Ok(paths)
}

impl Trial<'_, '_> {
    pub fn look_for_markers(&mut self) -> Result<()> {
        let (repo, subject) = (self.verifier.repo(), self.subject);
        let mut paths = unresolved(repo, &subject.candidate, &subject.conflicted)?;
        // An agent's own git commands leave markers too. Tests and documents may quote some.
        for change in self
            .result
            .changes
            .iter()
            .filter(|_| subject.merged.is_none())
        {
            let Some((path, _)) = &change.new else {
                continue;
            };
            if paths.contains(path) || is_test_path(path) || path.ends_with(".md") {
                continue;
            }
            let now = count(repo, &subject.candidate, path, is_outer_marker)?;
            let old_path = change.old.as_ref().map_or(path, |(path, _)| path);
            if now >= 2 && now >= 2 + count(repo, &subject.parent, old_path, is_outer_marker)? {
                paths.push(path.clone());
            }
        }
        if !paths.is_empty() {
            let reason = format!("conflict markers are left in {}", text::some_of(&paths, 3));
            let evidence = format!(
                "These files still hold an unresolved conflict:\n\n{}",
                listed(paths.iter(), 50)
            );
            self.result.failures.push(Failure::new(reason, evidence));
        }
        Ok(())
    }
}

//! Reads the files to scan, and tells from a path what a file is for.

use std::collections::HashSet;

use anyhow::Result;

use crate::git::{Change, Node, Oid, Repo};

const SIZE_LIMIT: u64 = 64 << 20;

/// One side of a [`Change`].
pub type Side = (String, Node);

/// The content of a regular file, with UTF-16 turned into UTF-8. `None` if it is too large.
pub fn read(repo: &Repo, node: &Node) -> Result<Option<Vec<u8>>> {
    if repo
        .look_up(node.oid.as_str())?
        .is_some_and(|(_, size)| size > SIZE_LIMIT)
    {
        return Ok(None);
    }
    let bytes = repo.read(&node.oid)?;
    Ok(Some(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
            encoding.decode(&bytes).0.into_owned().into_bytes()
        }
        _ => bytes,
    }))
}

/// The content at `path`; empty if that is no readable file.
pub fn read_at(repo: &Repo, tree: &Oid, path: &str) -> Vec<u8> {
    let node = repo.node(tree, path).ok().flatten().filter(Node::is_file);
    node.and_then(|node| read(repo, &node).ok()?)
        .unwrap_or_default()
}

pub fn regular(side: &Option<Side>) -> Option<&Side> {
    side.as_ref().filter(|(_, node)| node.is_file())
}

/// The changes between two trees, and a change with equal sides for every other file.
pub fn with_unchanged(repo: &Repo, base: &Oid, candidate: &Oid) -> Result<Vec<Change>> {
    let mut files = repo.changes(base, candidate)?;
    let changed: HashSet<_> = files.iter().flat_map(Change::paths).cloned().collect();
    for Change { new, .. } in repo.changes(&repo.empty_tree()?, candidate)? {
        if new
            .as_ref()
            .is_some_and(|(path, _)| !changed.contains(path))
        {
            files.push(Change {
                old: new.clone(),
                new,
            });
        }
    }
    Ok(files)
}

/// Turns offsets into line numbers, from 1.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(content: &[u8]) -> Lines {
        Lines(
            memchr::memchr_iter(b'\n', content)
                .chain([content.len()])
                .collect(),
        )
    }

    pub fn number(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }

    /// The bytes from line `first` to line `last`, if the file has the first.
    pub fn span(&self, first: usize, last: usize) -> Option<std::ops::Range<usize>> {
        let start = match first {
            0 | 1 => 0,
            _ => self.0.get(first - 2)? + 1,
        };
        let end = self.0[last.max(first).clamp(1, self.0.len()) - 1];
        (start <= end).then_some(start..end)
    }
}

pub fn name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn extension(path: &str) -> &str {
    name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

/// Whether `word` is in the space-separated `list`.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

fn has_word(path: &str, list: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|word| is_among(word, list))
}

pub fn is_test(path: &str) -> bool {
    const WORDS: &str = "test tests testing testdata spec specs fixture fixtures mock mocks \
        conftest e2e cypress snap snapshots stories benches";
    let stem = name(path).split('.').next().unwrap_or_default();
    has_word(path, WORDS) || stem.ends_with("Test") || stem.ends_with("Tests")
}

/// Documents, templates and sample data, where made-up passwords belong.
pub fn is_illustration(path: &str) -> bool {
    const WORDS: &str = "example examples sample samples template demo seed seeds doc docs \
        locale locales i18n";
    has_word(path, WORDS) || is_among(extension(path), "md mdx rst adoc po")
}

/// Somebody else's code, or a tool's output.
pub fn is_vendored(path: &str) -> bool {
    const FOLDERS: &str = "node_modules vendor _vendor third_party site-packages .yarn";
    folder(path).split('/').any(|part| is_among(part, FOLDERS)) || name(path).contains(".min.")
}

pub fn is_lock_file(path: &str) -> bool {
    const NAMES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum \
        packages.lock.json gradle.lockfile";
    extension(path) == "lock" || is_among(name(path), NAMES)
}

pub fn is_requirements(path: &str) -> bool {
    extension(path) == "txt"
        && (name(path).contains("requirements") || name(folder(path)) == "requirements")
}

/// Whether strings in the file can go without quotes.
pub fn has_bare_values(path: &str) -> bool {
    const TYPES: &str = "yml yaml ini cfg conf cnf properties sh bash zsh txt md npmrc pypirc";
    is_among(extension(path), TYPES)
        || extension(path).is_empty()
        || name(path)
            .split('.')
            .any(|part| is_among(part, "env envrc dockerfile"))
}

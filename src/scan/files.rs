//! Reads the files to scan.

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

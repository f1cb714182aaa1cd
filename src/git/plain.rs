//! The comparisons and merges that need no file's content, and so no git process.

use std::collections::BTreeSet;

use anyhow::Result;

use super::tree::{FOLDER, Listing};
use super::{Change, Node, Oid, Repo};

impl Repo {
    /// The files that differ, in git's order, with a rename as a removal and an addition.
    pub(super) fn plain_changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.compare("", Some(from), Some(to), &mut changes)?;
        changes.sort_by(|a, b| a.paths().next().cmp(&b.paths().next()));
        Ok(changes)
    }

    fn compare(
        &self,
        prefix: &str,
        from: Option<&Oid>,
        to: Option<&Oid>,
        changes: &mut Vec<Change>,
    ) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let (from, to) = (self.listing_or_empty(from)?, self.listing_or_empty(to)?);
        for name in differing(&from, &to) {
            let (old, new) = (from.get(name), to.get(name));
            let path = format!("{prefix}{}", String::from_utf8_lossy(name));
            let (old_folder, new_folder) =
                (old.and_then(Node::as_folder), new.and_then(Node::as_folder));
            self.compare(&format!("{path}/"), old_folder, new_folder, changes)?;
            let side = |node: Option<&Node>| {
                let file = node.filter(|node| !node.is_folder())?;
                Some((path.clone(), file.clone()))
            };
            let (old, new) = (side(old), side(new));
            if old != new {
                changes.push(Change { old, new });
            }
        }
        Ok(())
    }

    /// The merged tree, or `None` if both sides touched a file, or one removed a folder that the
    /// other touched. Short of that, no rename can change the result.
    pub(super) fn plain_merge(
        &self,
        base: Option<&Oid>,
        ours: &Oid,
        theirs: &Oid,
    ) -> Result<Option<Oid>> {
        if base == Some(ours) || base == Some(theirs) {
            return Ok(Some(if base == Some(ours) { theirs } else { ours }.clone()));
        }
        let (base, theirs) = (self.listing_or_empty(base)?, self.listing(theirs)?);
        let mut merged = Listing::clone(&*self.listing(ours)?);
        for name in differing(&base, &theirs) {
            let (old, own, other) = (base.get(name), merged.get(name), theirs.get(name));
            let node = if own == old {
                other.cloned()
            } else if let (Some(own), Some(other)) = (
                own.and_then(Node::as_folder),
                other.and_then(Node::as_folder),
            ) && old.is_none_or(Node::is_folder)
                && let Some(oid) = self.plain_merge(old.and_then(Node::as_folder), own, other)?
            {
                Some(Node { mode: FOLDER, oid })
            } else {
                return Ok(None);
            };
            match node {
                Some(node) => merged.insert(name.clone(), node),
                None => merged.remove(name),
            };
        }
        (!merged.is_empty())
            .then(|| self.write_tree(merged))
            .transpose()
    }
}

/// The names that do not stand for the same thing in both.
fn differing<'a>(a: &'a Listing, b: &'a Listing) -> BTreeSet<&'a Vec<u8>> {
    let mut names = BTreeSet::new();
    let mut others = b.iter().peekable();
    for (name, node) in a {
        while let Some((earlier, _)) = others.next_if(|(other, _)| *other < name) {
            names.insert(earlier);
        }
        if others.next_if(|(other, _)| *other == name) != Some((name, node)) {
            names.insert(name);
        }
    }
    names.extend(others.map(|(name, _)| name));
    names
}

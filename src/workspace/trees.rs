//! A tree's files as a slot would hold them, and what has been worked out from them.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::sync::{Arc, Mutex, OnceLock};

use crate::git::{Oid, Repo};
use crate::path::{file_name, parent};
use crate::project::{Entry, Files};

/// More trees than a run has under way.
const TREES_REMEMBERED: usize = 64;

/// Something that takes a search of a tree to find, for the latest trees.
pub struct PerTree<T>(Mutex<VecDeque<(Oid, Arc<OnceLock<T>>)>>);

impl<T> Default for PerTree<T> {
    fn default() -> Self {
        PerTree(Mutex::default())
    }
}

impl<T: Clone> PerTree<T> {
    pub fn get(&self, tree: &Oid, find: impl FnOnce() -> T) -> T {
        let mut latest = self.0.lock().expect("no thread panics");
        let place = latest.iter().position(|(known, _)| known == tree);
        let entry = place.and_then(|place| latest.remove(place));
        let (tree, value) = entry.unwrap_or_else(|| (tree.clone(), Arc::default()));
        latest.push_front((tree, value.clone()));
        latest.truncate(TREES_REMEMBERED);
        drop(latest);
        value.get_or_init(find).clone()
    }
}

/// The files of a git tree, over those that every workspace gets from the checkout.
pub struct TreeFiles<'a> {
    pub repo: &'a Repo,
    pub tree: &'a Oid,
    pub copies: &'a [String],
}

impl Files for TreeFiles<'_> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let Some(node) = self.repo.node(self.tree, path).ok()? else {
            let is_copied = self.copies.iter().any(|copy| copy == path);
            return is_copied.then(|| fs::read(self.repo.root.join(path)).ok())?;
        };
        if !node.is_symlink() {
            return self.repo.file(self.tree, path).ok()?;
        }
        // CLAUDE.md is often a link to AGENTS.md beside it.
        let target = String::from_utf8(self.repo.read(&node.oid).ok()?).ok()?;
        let target = crate::text::join_path(parent(path), target.trim_start_matches("./"));
        self.repo.file(self.tree, &target).ok()?
    }

    fn list(&self, dir: &str) -> Vec<Entry> {
        let folder = self.repo.node(self.tree, dir).ok().flatten();
        let listing = folder.and_then(|node| self.repo.listing(node.as_folder()?).ok());
        let listing = listing.unwrap_or_default();
        let tracked = listing.iter().map(|(name, node)| Entry {
            name: String::from_utf8_lossy(name).into(),
            is_dir: node.is_folder(),
        });
        let is_added = |path: &&String| {
            parent(path) == dir && !listing.contains_key(file_name(path).as_bytes())
        };
        let copies = BTreeSet::from_iter(self.copies.iter().filter(is_added));
        let copies = copies.into_iter().map(|path| Entry {
            name: file_name(path).into(),
            is_dir: false,
        });
        tracked.chain(copies).collect()
    }
}

//! Builds the tree that a scanner gets to see.
//!
//! It holds only what the scanner needs, so an ignore file or a plug-in that an agent wrote is
//! simply not there, and a scan of the whole workspace is a scan of the change.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::tool::Needs;
use crate::git::{Edit, Oid, Repo};
use crate::{path, text};

/// `targets` and what else is needed of `tree`, with `overrides` on top.
pub fn build(
    repo: &Repo,
    tree: &Oid,
    targets: &[&str],
    needs: &Needs,
    overrides: &[Edit],
) -> Result<Oid> {
    let mut paths: BTreeSet<String> = targets.iter().map(|&path| path.into()).collect();
    match needs {
        Needs::WholeTree => return repo.edit(tree, overrides),
        Needs::Nothing => {}
        Needs::Neighbours(is_needed) => {
            let folders: BTreeSet<_> = targets.iter().map(|path| path::parent(path)).collect();
            for folder in folders {
                let Some(node) = repo.node(tree, folder)?.filter(|node| node.is_folder()) else {
                    continue;
                };
                for (name, node) in repo.listing(&node.oid)?.iter() {
                    let name = String::from_utf8_lossy(name);
                    if node.is_file() && is_needed(&name) {
                        paths.insert(text::join_path(folder, &name));
                    }
                }
            }
        }
    }
    let mut edits: BTreeMap<_, _> = repo.edits_from(tree, paths)?.into_iter().collect();
    edits.extend(overrides.iter().cloned());
    repo.edit(&repo.empty_tree()?, &Vec::from_iter(edits))
}

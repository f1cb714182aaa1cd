//! Sets of paths, as back ends that can only grant need them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Those of `paths` that exist, with links resolved, parents before their children.
pub fn existing<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    // Most do not exist, and resolving takes a system call for each name in a path.
    let present = paths.into_iter().filter(|path| path.exists());
    let real = present.filter_map(|path| path.canonicalize().ok());
    let mut real: Vec<_> = real.collect();
    real.sort();
    real.dedup();
    real
}

/// Where `path` is or would be, with links resolved.
pub fn resolved(path: &Path) -> PathBuf {
    (path.canonicalize()).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.into(),
    })
}

pub fn is_within(path: &Path, roots: &[PathBuf]) -> bool {
    roots.iter().any(|root| path.starts_with(root))
}

/// The fewest paths that cover all of `root` but the `holes` below it.
pub fn carve(root: &Path, holes: &[PathBuf]) -> Vec<PathBuf> {
    let is_below = |hole: &&PathBuf| hole.starts_with(root) && *hole != root;
    let holes: Vec<_> = holes.iter().filter(is_below).cloned().collect();
    if holes.is_empty() {
        return vec![root.into()];
    }
    let Ok(entries) = fs::read_dir(root) else {
        // Of a folder that can be entered and not listed, as /home may be, only these are known.
        let next = |hole: &PathBuf| Some(root.join(hole.strip_prefix(root).ok()?.iter().next()?));
        let known: BTreeSet<_> = holes.iter().filter_map(next).collect();
        let known = known.into_iter().filter(|path| !holes.contains(path));
        return known.flat_map(|path| carve(&path, &holes)).collect();
    };
    // A link is judged by where it leads.
    (entries.flatten())
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
        .filter(|path| !holes.contains(path))
        .flat_map(|path| carve(&path, &holes))
        .collect()
}

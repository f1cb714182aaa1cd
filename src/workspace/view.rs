//! Ralph's view of a folder: the project's git directory with an index of Ralph's own.
//!
//! Nothing that an agent writes under `.git` is ever read, so its hooks and filters never run.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::strays::Strays;
use super::{litter, remove};
use crate::git::{Git, Oid, Repo, UNCOMPRESSED, fields, is_behind_a_link, terminated};

/// The user's settings that would leave files out of a view or hide changes from it.
const OVERRIDES: &[&str] = &[
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "index.sparse=false",
    "index.skipHash=true",
];

/// From this many new files on, one flush of the disk for all is quicker than one for each.
const FILES_WORTH_A_BATCH: usize = 8;

pub struct View {
    pub git_dir: PathBuf,
    pub index: PathBuf,
    pub root: PathBuf,
    strays: Strays,
}

impl View {
    pub fn new(git_dir: PathBuf, index: PathBuf, root: PathBuf) -> View {
        View {
            git_dir,
            index,
            root,
            strays: Strays::default(),
        }
    }

    fn git(&self, arguments: &[&str]) -> Git {
        self.git_with(&[], arguments)
    }

    fn git_with(&self, settings: &[&str], arguments: &[&str]) -> Git {
        Git::with_settings(&self.root, &[OVERRIDES, settings].concat(), arguments)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_INDEX_FILE", &self.index)
            .env("GIT_WORK_TREE", &self.root)
    }

    /// Makes the tracked files those of `tree`.
    pub fn reset(&self, tree: &Oid, hold: File) -> Result<()> {
        self.read_tree(&[tree], hold)
    }

    /// As [`View::reset`] for files that are known to be those of `current`, so that none is looked at.
    pub fn advance(&self, current: &Oid, tree: &Oid, hold: File) -> Result<()> {
        self.read_tree(&[current, tree], hold)
    }

    fn read_tree(&self, trees: &[&Oid], hold: File) -> Result<()> {
        let git = self.git(&["read-tree", "--reset", "-u"]);
        let git = git.args(trees.iter().map(|tree| tree.as_str()));
        git.holding(hold).bytes().map(drop)
    }

    /// Removes what is neither in `tree`, ignored, build output nor in `kept`.
    /// The view must have been reset to `tree`.
    pub fn clean(&self, repo: &Repo, tree: &Oid, kept: &BTreeSet<PathBuf>) -> Result<()> {
        let is_spared = |path: &Path| kept.contains(path) || litter::is_in_output(&self.root, path);
        let mut needs_git = false;
        for path in self.strays(repo, tree)? {
            // Git never lists these, and the next agent's git would obey their config and hooks.
            if path.ends_with(".git") {
                remove(&self.root.join(path))?;
            } else {
                needs_git |= !is_spared(&path);
            }
        }
        if !needs_git {
            return Ok(());
        }
        let holds_kept = |path: &PathBuf| {
            let next = kept.range(path.clone()..).next();
            next.is_some_and(|kept| kept.starts_with(path))
        };
        let mut paths = self.list(&["--others", "--directory"])?;
        if paths
            .iter()
            .any(|path| holds_kept(path) && !is_spared(path))
        {
            paths.extend(self.list(&["--others"])?);
        }
        for path in paths {
            if !holds_kept(&path) && !is_spared(&path) {
                remove(&self.root.join(path))?;
            }
        }
        Ok(())
    }

    /// The outermost files and folders that `tree` lacks, ignored or not.
    pub fn strays(&self, repo: &Repo, tree: &Oid) -> Result<BTreeSet<PathBuf>> {
        self.strays.find(repo, &self.root, tree, &self.index)
    }

    /// Whether the folder and the index are still there.
    pub fn is_whole(&self) -> bool {
        let is_real = |folder: &Path| {
            folder
                .symlink_metadata()
                .is_ok_and(|folder| folder.is_dir())
        };
        self.root.ancestors().take(2).all(is_real) && self.index.is_file()
    }

    /// New files, other than ignored ones and build output.
    pub fn untracked(&self) -> Result<Vec<PathBuf>> {
        let mut paths = self.list(&["--others"])?;
        paths.retain(|path| !litter::is_in_output(&self.root, path));
        Ok(paths)
    }

    /// Stores the folder as a tree, without the untracked files in `kept`.
    pub fn snapshot(&self, kept: &BTreeSet<PathBuf>) -> Result<Oid> {
        let mut changed = Vec::new();
        let mut has_nested_repository = false;
        for entry in self.list(&["--modified", "--others", "-t"])? {
            let (tag, name) = entry.as_os_str().as_bytes().split_at(2);
            let path = Path::new(OsStr::from_bytes(name));
            if tag == b"? " && (kept.contains(path) || litter::is_in_output(&self.root, path)) {
                continue;
            }
            // Git would store a nested repository as a dangling link, and lose its files.
            if name.ends_with(b"/") && self.root.join(path).join(".git").exists() {
                remove(&self.root.join(path).join(".git"))?;
                has_nested_repository = true;
            }
            changed.push((tag == b"? ", name.to_vec()));
        }
        if has_nested_repository {
            return self.snapshot(kept);
        }
        let flush = match changed.len() {
            ..FILES_WORTH_A_BATCH => ["core.fsyncMethod=fsync"],
            _ => ["core.fsyncMethod=batch"],
        };
        // Removals go first, so that a file can take the place of a folder and the reverse.
        let (gone, present): (Vec<_>, Vec<_>) = changed
            .into_iter()
            .partition(|(is_new, name)| !is_new && self.is_gone(name));
        for (paths, flag) in [(gone, "--force-remove"), (present, "--add")] {
            if !paths.is_empty() {
                self.git_with(
                    &flush,
                    &["update-index", flag, "--replace", "-z", "--stdin"],
                )
                .input(terminated(paths.iter().map(|(_, name)| name)))
                .bytes()?;
            }
        }
        Ok(Oid::new(
            &self
                .git_with(&[flush[0], UNCOMPRESSED], &["write-tree", "--missing-ok"])
                .text()?,
        ))
    }

    /// Whether a tracked file is missing, has become a folder, or now lies behind a symlink.
    fn is_gone(&self, name: &[u8]) -> bool {
        let path = Path::new(OsStr::from_bytes(name));
        let full = self.root.join(path);
        let is_submodule = || full.join(".git").exists();

        full.symlink_metadata()
            .map_or(true, |file| file.is_dir() && !is_submodule())
            || is_behind_a_link(&self.root, path)
    }

    fn list(&self, selection: &[&str]) -> Result<Vec<PathBuf>> {
        let output = self
            .git(&["ls-files", "-z", "--exclude-standard"])
            .args(selection)
            .args(litter::PATTERNS.iter().flat_map(|pattern| ["-x", pattern]))
            .bytes()?;
        let paths = fields(&output).map(|path| OsStr::from_bytes(path).into());
        Ok(paths.collect())
    }
}

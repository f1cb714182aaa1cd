//! Reads the user's uncommitted files, and moves their checkout when they ask for it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::refs::REFLOG_MESSAGE;
use super::{Edit, Git, Oid, Repo, terminated, text_fields};

pub struct Uncommitted {
    pub path: String,
    pub is_tracked: bool,
}

impl Repo {
    /// Files that differ from `HEAD`, without those that git ignores.
    pub fn uncommitted(&self) -> Result<Vec<Uncommitted>> {
        let output = self
            .git(&["status", "--porcelain", "-z", "--no-renames"])
            .args(["--untracked-files=all", "--ignore-submodules=all"])
            .bytes()?;
        // A path that ends with a slash is a nested repository.
        let entries = text_fields(&output).filter(|entry| !entry.ends_with('/'));
        Ok(entries
            .map(|entry| Uncommitted {
                path: entry[3..].into(),
                is_tracked: !entry.starts_with("??"),
            })
            .collect())
    }

    /// Those of `paths` that git ignores.
    pub fn ignored(&self, paths: &[String]) -> Result<BTreeSet<String>> {
        let git = self.git(&["check-ignore", "-z", "--stdin"]);
        // "./" keeps a leading colon from being read as a pattern.
        let input = terminated(paths.iter().map(|path| format!("./{path}")));
        let (_, output) = git.input(input).answer()?;
        Ok(text_fields(&output).map(|path| path[2..].into()).collect())
    }

    /// Stores `paths` as they are in the checkout, and leaves the user's index alone.
    pub fn store_working_files(&self, paths: &[String]) -> Result<Vec<Edit>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = tempfile::tempdir()?;
        let git = |arguments| {
            self.git(arguments)
                .env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        git(&[
            "update-index",
            "--no-split-index",
            "--add",
            "--remove",
            "-z",
            "--stdin",
        ])
        .input(terminated(
            paths.iter().filter(|path| !self.is_displaced(path)),
        ))
        .bytes()?;
        let tree = Oid::new(&git(&["write-tree"]).text()?);
        let edits = self.edits_from(&tree, paths)?.into_iter();
        Ok(edits
            .map(|(path, node)| (path, node.filter(|node| !node.is_folder())))
            .collect())
    }

    /// Whether a folder has taken the place of the file at `path`, or a symlink that of a folder
    /// above it. The file is gone, but git refuses to be asked about it.
    fn is_displaced(&self, path: &str) -> bool {
        let full = self.root.join(path);

        (full.is_dir() && !full.is_symlink() && !full.join(".git").exists())
            || is_behind_a_link(&self.root, Path::new(path))
    }

    pub fn stage(&self, edits: &[Edit]) -> Result<()> {
        let nothing = "0".repeat(self.empty_tree()?.as_str().len());
        let lines = edits.iter().map(|(path, node)| match node {
            Some(node) => format!("{:o} {}\t{path}", node.mode, node.oid),
            None => format!("0 {nothing}\t{path}"),
        });
        let git = self.git(&["update-index", "-z", "--index-info"]);
        git.input(terminated(lines)).bytes().map(drop)
    }

    /// Takes the files from the tree `files` to the commit `to`, and `HEAD` from `from` to `to`.
    /// Git refuses if that would overwrite an edit.
    pub fn move_checkout(&self, files: &Oid, from: Option<&Oid>, to: &Oid) -> Result<()> {
        self.git(&["update-index", "-q", "--refresh"]).answer()?;
        let read_tree = ["read-tree", "-m", "-u", files.as_str(), to.as_str()];
        let from = from.map_or("", Oid::as_str);
        let update_ref = [
            "update-ref",
            "-m",
            REFLOG_MESSAGE,
            "HEAD",
            to.as_str(),
            from,
        ];
        Git::both(&self.root, &read_tree, &update_ref)?
            .bytes()
            .with_context(|| format!("cannot update the checkout at {}", self.root.display()))?;
        Ok(())
    }
}

/// Whether a folder on the way from `root` to `path` is a symbolic link, which git never follows.
pub fn is_behind_a_link(root: &Path, path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1);
    folders.any(|folder| root.join(folder).is_symlink())
}

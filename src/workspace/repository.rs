//! A slot's own repository, which borrows the project's objects.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Result;

use super::shape::Shape;
use super::{Slot, litter, remove};
use crate::git::Oid;

impl Slot<'_> {
    /// Gives the slot a repository at `head` that is as good as new. Written by hand, because
    /// `git init` and its helpers would cost more than the rest of a task.
    pub fn give_repository(&self, head: &Oid) -> Result<()> {
        let (repo, dir) = (self.source.repo, self.root().join(".git"));
        let objects = repo.common_dir.join("objects").into_os_string();
        let alternates = Shape::holding("alternates", Shape::file(objects.into_encoded_bytes()));
        let branch = Shape::holding("work", Shape::file(format!("{head}\n")));
        let excludes = Shape::file(litter::PATTERNS.join("\n") + "\n");
        let config = format!(
            include_str!("../../assets/workspace.gitconfig"),
            object_format = repo.object_format
        );
        let mut entries = vec![
            ("HEAD", Shape::file("ref: refs/heads/work\n")),
            ("config", Shape::file(config)),
            ("index", Shape::file(fs::read(&self.view.index)?)),
            ("info", Shape::holding("exclude", excludes)),
            ("objects", Shape::holding("info", alternates)),
            ("refs", Shape::holding("heads", branch)),
        ];
        let shallow = fs::read(repo.common_dir.join("shallow")).ok();
        entries.extend(shallow.map(|commits| ("shallow", Shape::file(commits))));
        // Without one that was set aside, it is made from nothing.
        let _ = fs::rename(self.aside(), &dir);
        Shape::Folder(entries).impose(&dir)?;
        // Git compares the index's own time with its files' to notice very recent edits.
        let modified = self.view.index.metadata()?.modified()?;
        Ok(File::open(dir.join("index"))?.set_modified(modified)?)
    }

    /// Moves the last job's repository out of every job's sight, so that its entries can be reused.
    pub(super) fn set_repository_aside(&self) -> Result<()> {
        let dir = self.root().join(".git");
        if dir.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&self.aside())?;
            // If it cannot be moved, cleaning removes it.
            let _ = fs::rename(dir, self.aside());
        }
        Ok(())
    }

    fn aside(&self) -> PathBuf {
        self.dir.join("last-repository")
    }
}

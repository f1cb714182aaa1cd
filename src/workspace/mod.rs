//! Reusable copies of the project in the user's cache folder, where agents and checks run.

mod cache;
mod litter;
mod logs;
mod pool;
mod repository;
mod residue;
mod setup;
mod shape;
mod slot;
mod strays;
mod trees;
mod view;
mod walls;

use std::fs::{self, File};
use std::io::Write;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::git::{Oid, Repo};
use crate::project::{Place, SearchDirs};
use crate::text;

pub use crate::sandbox::remove;
pub use cache::{free, free_forgotten};
pub use litter::is_litter;
pub use pool::{Lease, Pool};
pub use setup::SetupFailed;
pub use slot::Slot;
pub use trees::{PerTree, TreeFiles};
pub use view::View;
pub use walls::Walls;

/// The kind of the slots in which agents write.
pub const AGENT_POOL: &str = "agent";
pub const REVIEW_POOL: &str = "review";
const OCCUPANT: &str = "occupant.json";

/// The project that slots are copies of.
pub struct Source<'a> {
    pub repo: &'a Repo,
    pub place: &'a Place,
    /// Files of the checkout that git does not carry and every slot gets.
    pub copies: Vec<String>,
    /// The limit for a set-up command or a check.
    pub timeout: Duration,
    /// Where this run's logs go.
    pub logs: PathBuf,
    pub walls: Walls,
    home: PathBuf,
    logs_made: AtomicUsize,
    /// How long it took to fill the first slot from nothing.
    first_fill: OnceLock<Duration>,

    search_dirs: PerTree<SearchDirs>,
}

impl<'a> Source<'a> {
    pub fn new(
        repo: &'a Repo,
        place: &'a Place,
        copies: Vec<String>,
        timeout: Duration,
        walls: Walls,
    ) -> Result<Source<'a>> {
        Ok(Source {
            repo,
            place,
            copies,
            timeout,
            walls,
            logs: logs::for_this_run(repo),
            home: cache::home(repo)?,
            logs_made: AtomicUsize::new(0),
            first_fill: OnceLock::new(),
            search_dirs: PerTree::default(),
        })
    }

    /// Notes that the project's slots are in use, so that they are not freed as forgotten,
    /// and makes room for this run's logs.
    pub fn mark_used(&self) -> Result<()> {
        logs::prune(self.repo);
        cache::mark_used(&self.home, self.repo)
    }

    pub fn files<'t>(&'t self, tree: &'t Oid) -> TreeFiles<'t> {
        TreeFiles {
            repo: self.repo,
            tree,
            copies: &self.copies,
        }
    }

    /// A new, numbered path among this run's logs.
    pub fn new_path(&self, name: &str) -> PathBuf {
        let number = self.logs_made.fetch_add(1, Ordering::Relaxed) + 1;
        self.logs.join(format!("{number:04}-{}", text::slug(name)))
    }

    pub fn new_log(&self, name: &str) -> PathBuf {
        self.new_path(name).with_extension("log")
    }
}

/// Opens a file whose only use is to be locked, and makes it and its folder if need be.
pub fn lock_file(path: &Path) -> Result<File> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| File::options().create(true).append(true).open(path))
        .with_context(|| format!("cannot open {}", path.display()))
}

/// Replaces a file so that a reader, or a crash, sees the old content or the new.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    (|| {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
        file.write_all(content)?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
            file.as_file().sync_data()?;
        }
        file.persist(path)?;
        anyhow::Ok(())
    })()
    .with_context(|| format!("cannot write {}", path.display()))
}

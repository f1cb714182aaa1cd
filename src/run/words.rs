//! Task files that Ralph writes for itself, for work that is given in words or in issues.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use crate::backlog::{Backlog, Task};
use crate::git::Repo;
use crate::text;
use crate::workspace::write_atomically;

/// A list of one task. The same words resume it until its work is merged, and then ask for it anew.
pub fn single_task(repo: &Repo, words: &str, is_dry_run: bool) -> Result<Backlog> {
    let title = text::headline(words.trim().lines().next().unwrap_or_default(), 120);
    let description = if title == words.trim() { "" } else { words };
    let tasks = json!([{"title": title, "description": description, "passes": false}]);
    match is_dry_run {
        true => OwnList::named(repo, words).draft(tasks),
        false => OwnList::named(repo, words).store(tasks),
    }
}

/// A task file in the state directory, out of git's sight.
pub struct OwnList(PathBuf);

impl OwnList {
    pub fn named(repo: &Repo, name: &str) -> OwnList {
        let file = format!("{}-{}.json", text::slug(name), text::digest(name));
        OwnList(repo.state_dir().join("tasks").join(file))
    }

    /// Whether the task file at `path` is such a list.
    pub fn holds(repo: &Repo, path: &Path) -> bool {
        path.starts_with(repo.state_dir())
    }

    /// How commits name it.
    pub fn label(&self) -> Option<String> {
        Some(self.0.file_name()?.to_str()?.into())
    }

    /// As they were last stored and ticked.
    pub fn tasks(&self) -> Vec<Task> {
        Backlog::load(&self.0).map_or(Vec::new(), |backlog| backlog.tasks)
    }

    /// The list as it would be stored.
    pub fn draft(&self, tasks: Value) -> Result<Backlog> {
        let text = format!("{:#}\n", json!({"userStories": tasks}));
        Backlog::parse(&self.0, text.into_bytes())
    }

    pub fn store(&self, tasks: Value) -> Result<Backlog> {
        let mut backlog = self.draft(tasks)?;
        self.0.parent().map_or(Ok(()), fs::create_dir_all)?;
        write_atomically(&self.0, backlog.bytes())?;
        backlog.path = self.0.canonicalize()?;
        Ok(backlog)
    }
}

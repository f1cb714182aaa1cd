//! Task files that Ralph writes for itself, for work that is given in words.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::backlog::Backlog;
use crate::git::Repo;
use crate::text;
use crate::workspace::write_atomically;

/// A list of one task. The same words resume it until its work is merged, and then ask for it anew.
pub fn single_task(repo: &Repo, words: &str) -> Result<Backlog> {
    let title = text::headline(words.trim().lines().next().unwrap_or_default(), 120);
    let description = if title == words.trim() { "" } else { words };
    store(
        repo,
        words,
        json!([{"title": title, "description": description, "passes": false}]),
    )
}

/// The file that belongs to `name`, out of git's sight.
pub(super) fn path(repo: &Repo, name: &str) -> PathBuf {
    let file = format!("{}-{}.json", text::slug(name), text::digest(name));
    repo.state_dir().join("tasks").join(file)
}

pub(super) fn store(repo: &Repo, name: &str, tasks: Value) -> Result<Backlog> {
    let path = path(repo, name);
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    write_atomically(
        &path,
        format!("{:#}\n", json!({"userStories": tasks})).as_bytes(),
    )?;
    Backlog::load(&path.canonicalize()?)
}

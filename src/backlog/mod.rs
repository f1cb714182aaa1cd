//! Task lists, read where they are and in the shape they have.
//!
//! A format turns text into drafts, each with the edits that tick it. `resolve` then gives the
//! drafts ids and a graph. `docs/task-files.md` has the reading rules.

mod advice;
mod apart;
mod discover;
mod draft;
mod editing;
mod formats;
mod graph;
mod proposal;
mod recognise;
mod resolve;
mod source;
mod task;
mod typo;
mod words;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

pub use advice::{Concern, advise};
pub use discover::discover;
pub use editing::{NewTask, TaskFile};
pub use graph::Graph;
pub use proposal::proposed;
pub use resolve::slug_of;
pub use task::{Identity, Mark, Task};
pub use words::all_of;

use source::{Patch, Source, patched};

const MAX_BYTES: usize = 16 * 1024 * 1024;
const MAX_TASKS: usize = 50_000;
const MAX_DEPTH: usize = 128;
const MAX_CONTEXT_CHARS: usize = 4_000;
const MAX_WARNINGS: usize = 50;

/// The error for a file that can be read but lists no tasks.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoTasks(String);

/// A task file, with at least one task and no unknown or circular dependency.
#[derive(Clone, Debug)]
pub struct Backlog {
    pub path: PathBuf,
    /// In file order.
    pub tasks: Vec<Task>,
    pub branch_name: Option<String>,
    /// What the file says about the project as a whole, cut to a size that suits a brief.
    pub context: String,
    pub warnings: Vec<String>,
    pub graph: Graph,
    bytes: Vec<u8>,
    /// In file order.
    patches: Vec<Patch>,
    by_id: HashMap<String, usize>,
}

impl Backlog {
    pub fn load(path: &Path) -> Result<Backlog> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| {
                let (cause, wanted) = match path.is_dir() {
                    true => ("it is a folder".into(), "one file in it"),
                    false => (error.to_string(), "a readable file"),
                };
                anyhow!(
                    "cannot read the task file {}: {cause}\nhelp: name {wanted} with `--prd FILE`",
                    path.display()
                )
            })?;
        Backlog::parse(path, bytes).map(Backlog::with_ticks_by_note)
    }

    /// Reads `bytes` as the file at `path`, whose extension picks the format.
    pub fn parse(path: &Path, bytes: Vec<u8>) -> Result<Backlog> {
        ensure!(
            bytes.len() <= MAX_BYTES,
            "{} is larger than 16 MB, the limit for a task file\nhelp: split it, or remove the tasks that are done",
            path.display()
        );
        let source = Source::decode(path, &bytes);
        let mut listing = formats::read(&source)?;
        let patches = source.patches(listing.drafts.iter().map(|draft| draft.tick.as_slice()));
        let (tasks, graph) = resolve::resolve(&source, &mut listing)?;

        let mut warnings = listing.warnings;
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.drain(MAX_WARNINGS..).count();
            warnings.push(format!("{}: {more} more warnings", path.display()));
        }
        Ok(Backlog {
            path: path.to_owned(),
            by_id: tasks.iter().map(|task| task.id.clone()).zip(0..).collect(),
            tasks,
            branch_name: listing.branch_name,
            context: words::clip(listing.context.trim(), MAX_CONTEXT_CHARS).into_owned(),
            warnings,
            graph,
            bytes,
            patches,
        })
    }

    /// The file as it was read.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    /// The file with these tasks ticked. A task that is done already changes nothing.
    pub fn ticked(&self, tasks: impl IntoIterator<Item = usize>) -> Vec<u8> {
        let mut chosen = vec![false; self.tasks.len()];
        for task in tasks {
            chosen[task] = true;
        }
        let patches = self.patches.iter().filter(|patch| chosen[patch.task]);
        patched(&self.bytes, patches)
    }

    /// For each identity recorded earlier, today's task that is the same one.
    pub fn recognise(&self, known: &[Identity]) -> Vec<Option<usize>> {
        recognise::recognise(self, known)
    }
}

//! Finding the task file when none is named.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Backlog, Mark, NoTasks, formats};

const FOLDERS: &[&str] = &[
    "",
    ".ralph",
    "ralph",
    "scripts/ralph",
    ".ralphy",
    "plans",
    "plan",
    "tasks",
    ".agents/tasks",
    ".taskmaster/tasks",
];
const STEMS: &[&str] = &[
    "prd",
    "plan",
    "tasks",
    "stories",
    "feature_list",
    "implementation_plan",
    "fix_plan",
    "@fix_plan",
];

/// Reads the task file in the usual places under `dir`, or returns `None` if there is none.
///
/// Files without tasks give way to one that has some; where there is nothing else, the error is
/// [`NoTasks`]. A file that cannot be read is an error, because it may be the one that was meant.
pub fn discover(dir: &Path) -> Result<Option<Backlog>> {
    let is_usual = |stem: &str| STEMS.contains(&stem);
    let (mut found, no_tasks) = load_all(files_in(dir, FOLDERS, is_usual)?)?;
    if found.is_empty() {
        found = current_specs(dir)?;
    }
    // These are often the draft or the notes beside a real list, so they never tie with one.
    if found.is_empty() {
        let is_draft = |stem: &str| stem.starts_with("prd-") || stem == "todo";
        let mut paths = files_in(dir, FOLDERS, is_draft)?;
        paths.extend(files_in(dir, &["docs"], is_usual)?);
        found = load_all(paths)?.0;
    }

    if found.len() > 1 {
        let candidates = found.iter().map(|backlog| {
            let path = backlog.path.strip_prefix(dir).unwrap_or(&backlog.path);
            let (open, all) = (open_count(backlog), backlog.tasks.len());
            format!("\n  {} ({open} of {all} open)", path.display())
        });
        bail!(
            "several files in {} list tasks:{}\nhelp: choose one with `--prd FILE`",
            dir.display(),
            candidates.collect::<String>()
        );
    }
    match (found.pop(), no_tasks) {
        (None, Some(error)) => Err(error),
        (backlog, _) => Ok(backlog),
    }
}

fn open_count(backlog: &Backlog) -> usize {
    backlog
        .tasks
        .iter()
        .filter(|task| task.mark == Mark::Open)
        .count()
}

/// spec-kit keeps a list per feature. Those with work left count, or else the last.
fn current_specs(dir: &Path) -> Result<Vec<Backlog>> {
    let mut paths = Vec::new();
    for feature in entries(&dir.join("specs"))? {
        paths.extend(files_in(&feature, &[""], |stem| stem == "tasks")?);
    }
    let (open, mut finished): (Vec<_>, Vec<_>) =
        (load_all(paths)?.0.into_iter()).partition(|backlog| open_count(backlog) > 0);
    Ok(if open.is_empty() {
        Vec::from_iter(finished.pop())
    } else {
        open
    })
}

/// The files that hold tasks, and the error of the first that holds none.
fn load_all(paths: Vec<PathBuf>) -> Result<(Vec<Backlog>, Option<anyhow::Error>)> {
    let (mut found, mut no_tasks) = (Vec::new(), None);
    let mut paths = paths;
    // A link and its target are one file, and the target is the one to tick.
    paths.sort_by_key(|path| path.is_symlink());
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(fs::canonicalize(path).unwrap_or_else(|_| path.clone())));
    for path in paths {
        match Backlog::load(&path) {
            Ok(backlog) => found.push(backlog),
            Err(error) if error.is::<NoTasks>() => no_tasks = no_tasks.or(Some(error)),
            Err(error) => return Err(error),
        }
    }
    Ok((found, no_tasks))
}

/// The files of a known format whose lower-case stem is wanted.
fn files_in(dir: &Path, folders: &[&str], wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for folder in folders {
        files.extend(entries(&dir.join(folder))?.into_iter().filter(|path| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            wanted(&stem.to_lowercase()) && formats::by_extension(path).is_some() && path.is_file()
        }));
    }
    Ok(files)
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>, _>>()
    });
    match listed {
        Ok(mut paths) => {
            paths.sort();
            Ok(paths)
        }
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        Err(error) => bail!(
            "cannot look for a task file in {}: {error}\nhelp: name the file with `--prd FILE`",
            folder.display()
        ),
    }
}

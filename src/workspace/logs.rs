//! One folder of logs for each run, and a bound on what old runs take up.

use std::fs;
use std::path::{Path, PathBuf};
use walkdir::os::unix::MetadataExt;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use walkdir::WalkDir;

use super::remove;
use crate::git::Repo;

/// The logs of this many runs stay, however large.
const RUNS_SPARED: usize = 5;
/// Earlier runs stay for as long as they fit both limits.
const RUN_LIMIT: usize = 100;
const BYTE_LIMIT: u64 = 200_000_000;

fn root(repo: &Repo) -> PathBuf {
    repo.state_dir().join("logs")
}

pub fn for_this_run(repo: &Repo) -> PathBuf {
    let started = jiff::ZonedDateTime::now()
        .strftime("%Y%m%d-%H%M%S")
        .to_string();
    root(repo).join(format!("{started}-{}", std::process::id()))
}

/// Removes the oldest runs' logs. What cannot be removed must not stop a run.
pub fn prune(repo: &Repo) {
    let entries = fs::read_dir(root(repo)).into_iter().flatten().flatten();
    let mut runs: Vec<_> = entries.map(|entry| entry.path()).collect();
    runs.sort();
    let mut bytes = 0;
    for (newer, run) in runs.iter().rev().enumerate().skip(RUNS_SPARED) {
        if bytes <= BYTE_LIMIT {
            bytes += size(run);
        }
        if (newer >= RUN_LIMIT || bytes > BYTE_LIMIT) && has_ended(run) {
            let _ = remove(run);
        }
    }
}

fn size(run: &Path) -> u64 {
    let entries = WalkDir::new(run).into_iter().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok());
    files.map(|file| file.len().max(file.blocks() * 512)).sum()
}

fn has_ended(run: &Path) -> bool {
    let name = run.file_name().unwrap_or_default().to_string_lossy();
    let pid = name
        .rsplit_once('-')
        .and_then(|(_, pid)| Pid::from_raw(pid.parse().ok()?));
    pid.is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
}

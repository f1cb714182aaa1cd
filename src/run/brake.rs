//! Ways to end a run from outside: `ralph stop`, the off switch and the time limit.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::scheduler::Halt;
use crate::git::Repo;
use crate::journal::Outcome;
use crate::process::Cancel;
use crate::workspace::{lock_file, remove, write_atomically};

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Ralphex's switch under both of its names, which Ralph honours too.
const DISABLED_FILES: [&str; 2] = [".ralphex-disabled", ".ralph-disabled"];

fn stop_file(repo: &Repo) -> PathBuf {
    repo.state_dir().join("stop")
}

/// Every run holds a shared lock on this file.
fn presence(repo: &Repo) -> Result<File> {
    lock_file(&repo.state_dir().join("running"))
}

fn off_file(repo: &Repo) -> PathBuf {
    repo.state_dir().join("off")
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable)
        .is_ok_and(|value| matches!(&*value.to_lowercase(), "1" | "true" | "yes"))
}

/// Why runs are disabled in this project, if they are.
pub fn why_off(repo: &Repo) -> Option<String> {
    let (cause, cure) = match () {
        () if is_set("RALPH_FORCE") => return None,
        () if is_set("RALPH_DISABLED") => ("RALPH_DISABLED", "unset it"),
        () if off_file(repo).exists() => ("`ralph off`", "run `ralph on`"),
        () => {
            let mut files = DISABLED_FILES.into_iter();
            let file = files.find(|name| repo.root.join(name).exists())?;
            (file, "run `ralph on`")
        }
    };
    Some(format!(
        "runs are turned off by {cause}\nhelp: {cure}, or set RALPH_FORCE=1 for one run"
    ))
}

/// No run may start in this project.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TurnedOff(String);

pub fn ensure_on(repo: &Repo) -> Result<()> {
    why_off(repo).map_or(Ok(()), |reason| Err(TurnedOff(reason).into()))
}

pub fn turn_off(repo: &Repo) -> Result<()> {
    write(off_file(repo), "")
}

pub fn turn_on(repo: &Repo) -> Result<()> {
    remove(&off_file(repo))?;
    (DISABLED_FILES.iter()).try_for_each(|name| remove(&repo.root.join(name)))
}

/// Asks the runs that are under way to stop. Returns false if there are none.
pub fn ask_to_stop(repo: &Repo, now: bool) -> Result<bool> {
    if presence(repo)?.try_lock().is_ok() {
        return Ok(false);
    }
    write(
        stop_file(repo),
        &format!(
            "{} {}",
            if now { "now" } else { "soon" },
            jiff::Timestamp::now()
        ),
    )?;
    Ok(true)
}

fn write(path: PathBuf, content: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("it has no folder")?)?;
    write_atomically(&path, content.as_bytes())
}

pub struct Brake {
    /// Cancelled by a signal, and by whatever stops the run at once.
    pub cancel: Cancel,
    earlier_request: Vec<u8>,
    deadline: Option<SystemTime>,
    gently: OnceLock<()>,
    at_once: OnceLock<Halt>,
    _presence: File,
}

impl Brake {
    pub fn new(repo: &Repo, max_time: Option<Duration>, cancel: &Cancel) -> Result<Brake> {
        let earlier_request = fs::read(stop_file(repo)).unwrap_or_default();
        let presence = presence(repo)?;
        presence.lock_shared()?;
        Ok(Brake {
            cancel: cancel.child(),
            earlier_request,
            _presence: presence,
            // By the wall clock, which goes on while a laptop sleeps.
            deadline: max_time.and_then(|time| SystemTime::now().checked_add(time)),
            gently: OnceLock::new(),
            at_once: OnceLock::new(),
        })
    }

    /// Runs `work` while a thread watches for a reason to stop it.
    pub fn guard<T>(&self, repo: &Repo, work: impl FnOnce() -> T) -> T {
        struct Ends(Cancel);
        impl Drop for Ends {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }
        std::thread::scope(|scope| {
            let watching = Ends(self.cancel.child());
            let token = watching.0.clone();
            scope.spawn(move || {
                while token.sleep(LOOK_EVERY) {
                    self.look(repo);
                }
            });
            work()
        })
    }

    pub fn look(&self, repo: &Repo) {
        let request = fs::read(stop_file(repo)).unwrap_or_default();
        let is_new = !request.is_empty() && request != self.earlier_request;
        let (outcome, reason) = if is_new && request.starts_with(b"now") {
            (Outcome::Interrupted, "`ralph stop --now` was run".into())
        } else if let Some(reason) = why_off(repo) {
            (Outcome::Stopped, reason)
        } else if self
            .deadline
            .is_some_and(|deadline| SystemTime::now() >= deadline)
        {
            (Outcome::Stopped, "the limit on time was reached".into())
        } else {
            if is_new {
                self.gently.get_or_init(|| ());
            }
            return;
        };
        self.at_once.get_or_init(|| Halt { outcome, reason });
        self.cancel.cancel();
    }

    /// The tasks in hand are to be finished, and no others begun.
    pub fn is_winding_down(&self) -> bool {
        self.gently.get().is_some()
    }

    /// Why the run was stopped at once, if it was.
    pub fn halt(&self) -> Option<Halt> {
        let signalled = Halt {
            outcome: Outcome::Interrupted,
            reason: "interrupted".into(),
        };
        self.at_once
            .get()
            .cloned()
            .or(self.cancel.is_cancelled().then_some(signalled))
    }
}

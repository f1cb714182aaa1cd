//! The one supervisor for agents, checks, set-up commands and servers.
//!
//! Each [`Job`] runs under a guard, a second copy of Ralph's executable. The guard outlives a
//! killed Ralph just long enough to end the job's whole process tree.

mod cancel;
mod guard;
mod guarded;
pub(crate) mod lifeline;
mod log;
mod open_files;
mod output;
mod pause;
mod program;
mod supervise;
mod tree;

use std::ffi::OsString;
use std::fmt;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use cancel::{Cancel, Cancelled};
pub use guard::{guard_main, own_program, set_guard_program};
pub use guarded::Guarded;
pub use log::{Log, filter_logs_in, tail};
pub use pause::Pause;
pub use program::{Program, Variables, changed};
pub use tree::{descendants, is_descendant};

/// Changes to the inherited environment, applied in order. `None` removes the variable.
pub type Env = Vec<(OsString, Option<OsString>)>;

/// Variables that point git at a repository. Inherited from a hook or an alias, they would send a
/// job's git commands to the user's checkout.
pub const GIT_LOCATION_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A command and its limits. When it has ended, so has everything that it started.
#[derive(Clone, Debug)]
pub struct Job {
    /// A missing program ends with exit code 127 and a message in the log, as in a shell.
    pub argv: Vec<OsString>,
    /// The working directory, also given as `PWD`.
    pub dir: PathBuf,
    pub env: Env,
    /// The file on standard input; `/dev/null` without one.
    pub stdin: Option<PathBuf>,
    /// Standard output and standard error replace this file's content as they arrive.
    pub log: PathBuf,
    pub timeout: Duration,
    /// The longest the job may go without output.
    pub idle_timeout: Option<Duration>,
    /// Holds up both limits.
    pub pause: Pause,
    /// The guard holds a shared lock on this file until the tree is dead, so an exclusive lock
    /// proves that a workspace is quiet. The job does not start while one is held.
    pub hold: Option<PathBuf>,
    /// The sandbox to run in.
    pub confinement: Option<Arc<dyn Confinement>>,
}

/// Puts jobs into a sandbox.
pub trait Confinement: fmt::Debug + Send + Sync {
    /// A sandbox for `job`, and the guard that it runs under.
    fn prepare(&self, job: &Job, merges_streams: bool) -> Result<(Guarded, Box<dyn Prepared>)>;
}

/// A sandbox that waits for its job. It is kept until the job's processes are dead.
pub trait Prepared {
    fn start(&self, stdin: Option<BorrowedFd>);

    /// The job's [`Ending`] comes here if the sandbox outlives every process of the job.
    fn warden(&self) -> &UnixStream;

    /// Takes back the guard once the job's processes are dead. If the sandbox `is_standing`, the
    /// guard still watches over it.
    fn take_back(&mut self, guard: Guarded, is_standing: bool);
}

impl Job {
    /// A job that runs `sh -c command`.
    pub fn shell(command: &str, dir: &Path, log: &Path, timeout: Duration) -> Job {
        Job {
            argv: shell_argv(command),
            dir: dir.into(),
            env: Env::new(),
            stdin: None,
            log: log.into(),
            timeout,
            idle_timeout: None,
            pause: Pause::default(),
            hold: None,
            confinement: None,
        }
    }

    /// Runs the job with standard output and standard error merged in the order they were written.
    pub fn run(&self, cancel: &Cancel) -> Result<Ending> {
        supervise::run(self, cancel, None)
    }

    /// Runs the job and shows each line to `on_line`, without its line ending and cut at 1 MiB.
    pub fn watch(
        &self,
        cancel: &Cancel,
        on_line: &mut dyn FnMut(Stream, &str) -> Flow,
    ) -> Result<Ending> {
        supervise::run(self, cancel, Some(on_line))
    }
}

/// The arguments that run `command` in the system's shell, whatever `PATH` holds.
pub fn shell_argv(command: &str) -> Vec<OsString> {
    vec!["/bin/sh".into(), "-c".into(), command.into()]
}

/// Lowers the priority of the calling thread and of what it starts. Only Linux can do that for
/// one thread.
pub fn give_way() {
    if cfg!(target_os = "linux") {
        let _ = rustix::process::nice(10);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What a watcher wants after a line, from least to most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Continue,
    /// The final result has been seen: the job has a few seconds to exit, and is then stopped.
    Finished,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    TimedOut,
    /// It printed nothing for [`Job::idle_timeout`].
    Silent,
    /// It printed more than a log may hold.
    Flooded,

    Cancelled,
    /// The watcher ended it, by [`Flow::Stop`] or because it lingered after [`Flow::Finished`].
    Stopped,
}

impl Ending {
    pub fn is_success(self) -> bool {
        self == Ending::Exited(0)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Exited(code) => write!(f, "exited with {code}"),
            Ending::Signalled(signal) => match signal_hook::low_level::signal_name(*signal) {
                Some(name) => write!(f, "was killed by {name}"),
                None => write!(f, "was killed by signal {signal}"),
            },
            Ending::TimedOut => f.write_str("timed out"),
            Ending::Silent => f.write_str("was silent for too long"),
            Ending::Flooded => f.write_str("was stopped after 1 GB of output"),
            Ending::Cancelled => f.write_str("was cancelled"),
            Ending::Stopped => f.write_str("was stopped"),
        }
    }
}

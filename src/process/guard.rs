//! The process that stands between Ralph and a job, and ends the job's tree whatever happens.
//!
//! It takes [`Order`]s on a socket, its lifeline. If that closes, Ralph is dead and the guard kills
//! the tree at once. It answers with [`News`]. Once a tree is dead, it can start another.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::tree::{ADOPTS_ORPHANS, Tree};
use super::{Ending, Program, lifeline, open_files};

/// Not "ralph", so that `pkill -9 ralph` leaves the guard to clean up.
const NAME: &str = "job-guard";
const FLAG: &str = "--guard-a-job";

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long to keep killing. Another user's process, or one stuck in the kernel, may never die.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often to look again at a tree that is being ended.
const RECHECK: Duration = Duration::from_millis(20);

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
/// Looked up at the start, because the system has no path for an executable that was replaced.
static STARTED_AS: OnceLock<PathBuf> = OnceLock::new();

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Comes with the program's standard input.
    Start { program: Program, is_wrapper: bool },
    /// Comes with a file to keep open until the tree is dead, or until the next such order.
    Hold,
    /// Ends the tree gently.
    Stop,
}

#[derive(Serialize, Deserialize)]
pub(super) enum News {
    /// The command runs, and leads the process group with this id.
    Started(i32),
    /// The command has ended. What it started may still be alive.
    Ended(Ending),
    /// The tree is dead, and the guard waits for another order.
    Idle,
    Failed(String),
}

/// Names the `ralph` executable, for a program that uses this library and does not call
/// [`guard_main`], such as a test. Only the first call counts.
pub fn set_guard_program(program: impl Into<PathBuf>) {
    let program = program.into();
    PROGRAM.get_or_init(|| program.canonicalize().unwrap_or(program));
}

/// The real path of the `ralph` executable.
pub fn own_program() -> io::Result<PathBuf> {
    (PROGRAM.get().or(STARTED_AS.get()).cloned()).map_or_else(running_program, Ok)
}

fn running_program() -> io::Result<PathBuf> {
    std::env::current_exe()?.canonicalize()
}

pub(super) fn command() -> io::Result<Command> {
    let mut command = match PROGRAM.get() {
        Some(program) => Command::new(program),
        // This link holds even if the executable is replaced during a run.
        None if cfg!(target_os = "linux") => Command::new("/proc/self/exe"),
        None => Command::new(own_program()?),
    };
    let users_limit = open_files::raise_limit().to_string();
    command.arg0(NAME).args([FLAG, &users_limit]);
    Ok(command)
}

/// Call this first in `main`. If the process was started as a guard, it does that work and returns
/// the code to exit with.
pub fn guard_main() -> Option<ExitCode> {
    if std::env::args_os().nth(1).is_none_or(|flag| flag != FLAG) {
        STARTED_AS.set(running_program().ok()?).ok();
        return None;
    }
    // Jobs run under the limit that they would have in the user's shell.
    if let Some(limit) = std::env::args().nth(2).and_then(|it| it.parse().ok()) {
        open_files::set_limit(limit);
    }
    // A file that the user's shell left open would be a way past the sandbox.
    close_fds::set_fds_cloexec(3, &[]);
    let Ok(socket) = lifeline::inherited() else {
        return Some(ExitCode::FAILURE);
    };
    Some(match Guard::new(&socket).and_then(Guard::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = lifeline::send(&socket, &News::Failed(format!("{error:#}")), None);
            ExitCode::FAILURE
        }
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    Nothing,
    Stop,
    Kill,
}

struct Guard<'a> {
    lifeline: &'a UnixStream,
    child_signals: UnixStream,
    stop_signals: UnixStream,
    demand: Demand,
    start: Option<(Program, bool, Option<File>)>,
    held: Option<File>,
}

impl<'a> Guard<'a> {
    fn new(lifeline: &'a UnixStream) -> Result<Self> {
        rustix::process::setsid().context("cannot start a session")?;
        #[cfg(target_os = "linux")]
        {
            rustix::thread::set_name(&std::ffi::CString::new(NAME)?)?;
            rustix::process::set_child_subreaper(Some(rustix::process::getpid()))
                .context("cannot adopt orphaned processes")?;
        }
        Ok(Guard {
            lifeline,
            child_signals: signal_socket(&[SIGCHLD])?,
            stop_signals: signal_socket(&[SIGTERM, SIGINT, SIGHUP])?,
            demand: Demand::Nothing,
            start: None,
            held: None,
        })
    }

    fn run(mut self) -> Result<()> {
        while self.demand != Demand::Kill {
            self.wait(Duration::MAX);
            let Some((program, is_wrapper, stdin)) = self.start.take() else {
                continue;
            };
            // A group of its own keeps the job's `kill 0` away from the guard.
            let started = program.command(None, stdin)?.process_group(0).spawn();
            match started {
                Ok(child) => {
                    let mut tree = Tree::new(Pid::from_child(&child), is_wrapper);
                    self.watch(&mut tree);
                    // An orphan that lives on would print into the next job's output.
                    if self.reap(&mut tree) || !ADOPTS_ORPHANS {
                        break;
                    }
                }
                Err(error) => {
                    let code = program.report_failure(&error);
                    self.tell(News::Ended(Ending::Exited(code.into())));
                }
            }
            self.held = None;
            self.tell(News::Idle);
        }
        Ok(())
    }

    fn watch(&mut self, tree: &mut Tree) {
        self.tell(News::Started(tree.leader().as_raw_pid()));
        while self.demand == Demand::Nothing && tree.ending().is_none() {
            self.wait(Duration::MAX);
            if !self.reap(tree) {
                return;
            }
        }
        if self.demand != Demand::Kill {
            tree.signal(Signal::TERM);
            let asked = Instant::now();
            while self.reap(tree) && self.demand != Demand::Kill && asked.elapsed() < GRACE {
                self.wait(RECHECK);
            }
        }
        // Repeated, because a process can fork between the look at the tree and the signal.
        let first_kill = Instant::now();
        while self.reap(tree) && first_kill.elapsed() < PATIENCE {
            tree.signal(Signal::KILL);
            self.wait(RECHECK);
        }
    }

    /// Collects the dead, tells Ralph if the command is among them, and says whether any live.
    fn reap(&self, tree: &mut Tree) -> bool {
        let before = tree.ending();
        let alive = tree.reap();
        if let (None, Some(ending)) = (before, tree.ending()) {
            self.tell(News::Ended(ending));
        }
        alive
    }

    /// Waits for a child to die, a signal or an order.
    fn wait(&mut self, timeout: Duration) {
        let files = [&self.child_signals, &self.stop_signals, self.lifeline].map(AsFd::as_fd);
        // A closed lifeline is always readable.
        let open = if self.demand == Demand::Kill { 2 } else { 3 };
        let Ok(ready) = lifeline::readable(&files[..open], timeout) else {
            self.demand = Demand::Kill;
            return;
        };
        if ready[0] {
            lifeline::acknowledge(&self.child_signals);
        }
        if ready[1] && lifeline::acknowledge(&self.stop_signals) {
            self.demand = self.demand.max(Demand::Stop);
        }
        if ready.get(2) == Some(&true) {
            self.take_order();
        }
    }

    fn take_order(&mut self) {
        match lifeline::receive(self.lifeline) {
            Ok((
                Order::Start {
                    program,
                    is_wrapper,
                },
                stdin,
            )) => {
                // An order to stop the last tree may have come after its end.
                self.demand = Demand::Nothing;
                self.start = Some((program, is_wrapper, stdin));
            }
            Ok((Order::Hold, file)) => self.held = file,
            Ok((Order::Stop, _)) => self.demand = self.demand.max(Demand::Stop),
            Err(_) => self.demand = Demand::Kill,
        }
    }

    fn tell(&self, news: News) {
        // If Ralph is gone, `wait` finds out.
        let _ = lifeline::send(self.lifeline, &news, None);
    }
}

fn signal_socket(signals: &[i32]) -> io::Result<UnixStream> {
    let (socket, sender) = UnixStream::pair()?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, sender.try_clone()?)?;
    }
    Ok(socket)
}

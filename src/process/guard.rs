//! The process that stands between Ralph and a job, and ends the job's tree whatever happens.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::lifeline::{self, News, Order};
use super::tree::Tree;
use super::{Ending, GIT_LOCATION_VARIABLES};

/// Not "ralph", so that `pkill -9 ralph` leaves the guard to clean up.
const NAME: &str = "job-guard";
const FLAG: &str = "--guard-a-job";

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long to keep killing. Another user's process, or one stuck in the kernel, may never die.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often to look again at what sends no signal: a lock, or a tree that is being ended.
const RECHECK: Duration = Duration::from_millis(20);

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// Names the `ralph` executable, for a program that uses this library and does not call
/// [`guard_main`], such as a test. Only the first call counts.
pub fn set_guard_program(program: impl Into<PathBuf>) {
    PROGRAM.get_or_init(|| program.into());
}

/// The path of the `ralph` executable.
pub fn own_program() -> io::Result<PathBuf> {
    (PROGRAM.get().cloned()).map_or_else(std::env::current_exe, Ok)
}

pub(super) fn command() -> io::Result<Command> {
    let mut command = match PROGRAM.get() {
        Some(program) => Command::new(program),
        // This link holds even if the executable is replaced during a run.
        None if cfg!(target_os = "linux") => Command::new("/proc/self/exe"),
        None => Command::new(std::env::current_exe()?),
    };
    command.arg0(NAME).arg(FLAG);
    Ok(command)
}

/// Call this first in `main`. If the process was started as a guard, it does that work and returns
/// the code to exit with.
pub fn guard_main() -> Option<ExitCode> {
    if std::env::args_os().nth(1)? != FLAG {
        return None;
    }
    let Ok(socket) = io::stdin()
        .as_fd()
        .try_clone_to_owned()
        .map(UnixStream::from)
    else {
        return Some(ExitCode::FAILURE);
    };
    Some(match Guard::new(&socket).and_then(Guard::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = lifeline::send(&socket, &News::Failed(format!("{error:#}")));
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
        })
    }

    fn run(mut self) -> Result<()> {
        let order: Order = lifeline::receive(self.lifeline)?;
        let _hold = order
            .hold
            .as_ref()
            .map(|path| self.hold(Path::new(path)))
            .transpose()?;
        // If Ralph died before the lock was taken, the workspace may be the next run's by now.
        self.wait(Duration::ZERO);
        if self.demand != Demand::Nothing {
            self.tell(News::Ended(Ending::Signalled(SIGTERM)));
            return Ok(());
        }
        let mut command = job_command(&order)?;
        match command.spawn() {
            Ok(child) => self.watch(Tree::new(Pid::from_child(&child))),
            Err(error) => {
                let (code, reason) = launch_failure(&error);
                writeln!(
                    io::stderr(),
                    "{}: {reason}",
                    command.get_program().display()
                )?;
                self.tell(News::Ended(Ending::Exited(code.into())));
            }
        }
        Ok(())
    }

    fn hold(&mut self, path: &Path) -> Result<File> {
        let failure = || format!("cannot lock {}", path.display());
        let file = File::options()
            .create(true)
            .append(true)
            .read(true)
            .open(path)
            .with_context(failure)?;
        while self.demand == Demand::Nothing {
            match file.try_lock_shared() {
                Ok(()) => break,
                Err(TryLockError::WouldBlock) => self.wait(RECHECK),
                Err(TryLockError::Error(error)) => return Err(error).with_context(failure),
            }
        }
        Ok(file)
    }

    fn watch(&mut self, mut tree: Tree) {
        self.tell(News::Started(tree.leader().as_raw_pid()));
        while self.demand == Demand::Nothing && tree.ending().is_none() {
            self.wait(Duration::MAX);
            if !self.reap(&mut tree) {
                return;
            }
        }
        if self.demand != Demand::Kill {
            tree.signal(Signal::TERM);
            let asked = Instant::now();
            while self.reap(&mut tree) && self.demand != Demand::Kill && asked.elapsed() < GRACE {
                self.wait(RECHECK);
            }
        }
        // Repeated, because a process can fork between the look at the tree and the signal.
        let first_kill = Instant::now();
        while self.reap(&mut tree) && first_kill.elapsed() < PATIENCE {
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

    /// Waits for a child to die or a demand to come.
    fn wait(&mut self, timeout: Duration) {
        let sources = [
            (&self.child_signals, Demand::Nothing),
            (&self.stop_signals, Demand::Stop),
            (self.lifeline, Demand::Stop),
        ];
        // A closed lifeline is always readable.
        let open = if self.demand == Demand::Kill { 2 } else { 3 };
        let files = sources.map(|(socket, _)| socket.as_fd());
        let Ok(ready) = lifeline::readable(&files[..open], timeout) else {
            self.demand = Demand::Kill;
            return;
        };
        for ((socket, demand), _) in sources.into_iter().zip(ready).filter(|(_, ready)| *ready) {
            let demand = if lifeline::acknowledge(socket) {
                demand
            } else {
                Demand::Kill
            };
            self.demand = self.demand.max(demand);
        }
    }

    fn tell(&self, news: News) {
        // If Ralph is gone, `wait` finds out.
        let _ = lifeline::send(self.lifeline, &news);
    }
}

/// The exit code and the words that a shell has for a program that cannot be started.
pub fn launch_failure(error: &io::Error) -> (u8, String) {
    match error.kind() {
        ErrorKind::NotFound => (127, "command not found".into()),
        _ => (126, error.to_string()),
    }
}

fn signal_socket(signals: &[i32]) -> io::Result<UnixStream> {
    let (socket, sender) = UnixStream::pair()?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, sender.try_clone()?)?;
    }
    Ok(socket)
}

fn job_command(order: &Order) -> Result<Command> {
    let (program, arguments) = order.argv.split_first().context("the command is empty")?;
    let dir = std::path::absolute(&order.dir)?;
    ensure!(dir.is_dir(), "{} is not a directory", dir.display());
    let stdin = match &order.stdin {
        Some(path) => File::open(path)
            .with_context(|| format!("cannot read {}", path.display()))?
            .into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(program);
    // A group of its own keeps the job's `kill 0` away from the guard.
    command
        .args(arguments)
        .stdin(stdin)
        .process_group(0)
        .current_dir(&dir)
        .env("PWD", &dir);
    for name in GIT_LOCATION_VARIABLES {
        command.env_remove(name);
    }
    for (name, value) in &order.env {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(command)
}

//! Ralph's side of a job: starts the guard, drains the output and keeps the time.

use std::fs::{File, TryLockError};
use std::io::Read;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::Pid;

use super::guard::News;
use super::log::{self, Log};
use super::output::{Output, Watcher};
use super::{Cancel, Ending, Flow, Guarded, Job, Program, lifeline};

/// How long a job may stay after its final result.
const LINGER: Duration = Duration::from_secs(3);
/// How long a guard may take to end a tree before it counts as stuck.
const GUARD_LIMIT: Duration = Duration::from_secs(30);
const LOCK_RECHECK: Duration = Duration::from_millis(20);
/// A job that prints for ever must not fill the disk that the repository is on.
const OUTPUT_LIMIT: usize = 1_000_000_000;
const READ_SIZE: usize = 1 << 16;
/// Enough reads to empty the largest pipe, yet an end if a process outside the tree keeps writing.
const LAST_READS: usize = 32;

pub fn run(job: &Job, cancel: &Cancel, watcher: Option<Watcher>) -> Result<Ending> {
    let program = job.argv.first().context("the command is empty")?;
    let log = log::create(&job.log).with_context(|| log_failure(&job.log))?;
    let started = Instant::now();
    let hold = job.hold.as_deref().map(open_lock).transpose()?;
    while let Some(Err(error)) = hold.as_ref().map(File::try_lock_shared) {
        match error {
            TryLockError::Error(error) => return Err(error).context("cannot lock the workspace"),
            _ if started.elapsed() >= job.timeout => return Ok(Ending::TimedOut),
            _ if !cancel.sleep(LOCK_RECHECK) => break,
            _ => {}
        }
    }
    if cancel.is_cancelled() {
        return Ok(Ending::Cancelled);
    }
    let open =
        |path: &Path| File::open(path).with_context(|| format!("cannot read {}", path.display()));
    let stdin = job.stdin.as_deref().map(open).transpose()?;
    let (merges_streams, stdin) = (watcher.is_none(), stdin.as_ref().map(AsFd::as_fd));
    // Declared before the guard, so that it is dropped after the tree has died.
    let mut sandbox = None;
    let mut guard = match &job.confinement {
        None => Guarded::new()?,
        Some(confinement) => {
            let (guard, prepared) = (confinement.prepare(job, merges_streams))
                .with_context(|| format!("cannot confine {}", program.display()))?;
            sandbox = Some(prepared);
            guard
        }
    };
    hold.iter().for_each(|file| guard.hold(file));
    let failure = || format!("cannot run {}", program.display());
    match &sandbox {
        Some(sandbox) => sandbox.start(stdin),
        None => {
            let program = Program::new(&job.argv, &job.dir, &job.env, merges_streams);
            guard.start(program.with_context(failure)?, false, stdin);
        }
    }
    let mut supervisor = Supervisor {
        job,
        guard,
        output: Output::new(log, watcher),
        buffer: vec![0; READ_SIZE],
        printed: 0,
        warden: sandbox.as_ref().map(|sandbox| sandbox.warden()),
        is_guard_idle: false,
        is_sandbox_standing: false,
        started,
        last_output: Duration::ZERO,
        finished: None,
        ended: None,
    };
    let ending = supervisor.run(cancel).with_context(failure)?;
    let Supervisor {
        guard,
        is_guard_idle,
        is_sandbox_standing,
        ..
    } = supervisor;
    if let Some(sandbox) = sandbox.as_mut().filter(|_| is_guard_idle) {
        // The guard of a standing sandbox still has the file open.
        hold.iter().try_for_each(File::unlock)?;
        sandbox.take_back(guard, is_sandbox_standing);
    }
    Ok(ending)
}

fn open_lock(path: &Path) -> Result<File> {
    let file = File::options()
        .create(true)
        .append(true)
        .read(true)
        .open(path);
    file.with_context(|| format!("cannot lock {}", path.display()))
}

fn log_failure(path: &Path) -> String {
    format!("cannot write the log {}", path.display())
}

struct Supervisor<'a, 'w> {
    job: &'a Job,
    guard: Guarded,
    output: Output<'w, Log>,
    buffer: Vec<u8>,
    printed: usize,
    /// Until it has spoken or hung up.
    warden: Option<&'a UnixStream>,
    /// It is fit for another job, and nothing of this one is left in its pipes.
    is_guard_idle: bool,
    is_sandbox_standing: bool,
    started: Instant,
    /// On the job's own clock.
    last_output: Duration,
    /// When the watcher saw the final result.
    finished: Option<Instant>,
    /// The first reason for the job to end, and when it arose.
    ended: Option<(Ending, Instant)>,
}

impl Supervisor<'_, '_> {
    fn run(&mut self, cancel: &Cancel) -> Result<Ending> {
        let alarm = cancel.alarm()?;
        if cancel.is_cancelled() {
            self.end(Ending::Cancelled);
        }
        loop {
            let mut files = vec![self.guard.lifeline.as_fd(), alarm.socket.as_fd()];
            files.extend(self.warden.map(AsFd::as_fd));
            let first_pipe = files.len();
            files.extend(self.guard.pipes.iter().map(|(_, pipe)| pipe.as_fd()));
            let ready = lifeline::readable(&files, self.next_limit().0)?;
            self.read_pipes(&ready[first_pipe..])?;
            if ready[1] && lifeline::acknowledge(&alarm.socket) && cancel.is_cancelled() {
                self.end(Ending::Cancelled);
            }
            if ready[0] {
                match lifeline::receive(&self.guard.lifeline).map(|(news, _)| news) {
                    Ok(News::Started(group)) => self.guard.group = Pid::from_raw(group),
                    Ok(News::Ended(ending)) => self.end(ending),
                    Ok(News::Failed(reason)) => bail!(reason),
                    Ok(News::Idle) => {
                        self.is_guard_idle = self.drain()?;
                        return self.conclude(None, cancel);
                    }
                    Err(_) => {
                        let signal = self.guard.collect()?;
                        self.drain()?;
                        return self.conclude(signal, cancel);
                    }
                }
            } else if let Some(warden) = self.warden.take_if(|_| ready[2]) {
                if let (Ok((ending, _)), None) = (lifeline::receive(warden), self.ended) {
                    self.ended = Some((ending, Instant::now()));
                    self.is_sandbox_standing = true;
                    self.is_guard_idle = self.drain()?;
                    return self.conclude(None, cancel);
                }
                // The guard may have been told to end it, so it must wait for no other job.
                let _ = warden.shutdown(Shutdown::Both);
            } else if let (Duration::ZERO, ending) = self.next_limit() {
                match self.ended {
                    None => self.end(ending),
                    Some(_) => self.guard.child.kill()?,
                }
            }
        }
    }

    /// The time left until the nearest limit, and the ending that it brings.
    fn next_limit(&self) -> (Duration, Ending) {
        let left = |limit: Duration, since: Instant| limit.saturating_sub(since.elapsed());
        if let Some((ending, at)) = self.ended {
            return (left(GUARD_LIMIT, at), ending);
        }
        if let Some(at) = self.finished {
            return (left(LINGER, at), Ending::Stopped);
        }
        let now = self.job.pause.running_time(self.started);
        let total = self.job.timeout.saturating_sub(now);
        let silence = now.saturating_sub(self.last_output);
        match (self.job.idle_timeout).map(|limit| limit.saturating_sub(silence)) {
            Some(idle) if idle < total => (idle, Ending::Silent),
            _ => (total, Ending::TimedOut),
        }
    }

    fn end(&mut self, ending: Ending) {
        if self.ended.is_none() {
            self.ended = Some((ending, Instant::now()));
            self.guard.stop();
        }
    }

    fn read_pipes(&mut self, ready: &[bool]) -> Result<()> {
        for index in (0..ready.len()).rev().filter(|&index| ready[index]) {
            let (stream, pipe) = &mut self.guard.pipes[index];
            let length = pipe.read(&mut self.buffer)?;
            if length == 0 {
                self.guard.pipes.remove(index);
                continue;
            }
            let flow = self.output.accept(*stream, &self.buffer[..length]);
            self.last_output = self.job.pause.running_time(self.started);
            self.printed += length;
            if self.printed > OUTPUT_LIMIT {
                self.end(Ending::Flooded);
            }
            match flow.with_context(|| log_failure(&self.job.log))? {
                Flow::Continue => {}
                Flow::Finished => self.finished = self.finished.or(Some(Instant::now())),
                Flow::Stop => self.end(Ending::Stopped),
            }
        }
        Ok(())
    }

    /// Takes the rest of the output once the tree is dead, and says whether that came to an end.
    fn drain(&mut self) -> Result<bool> {
        for _ in 0..LAST_READS {
            let files: Vec<_> = self
                .guard
                .pipes
                .iter()
                .map(|(_, pipe)| pipe.as_fd())
                .collect();
            let ready = lifeline::readable(&files, Duration::ZERO)?;
            if !ready.contains(&true) {
                return Ok(true);
            }
            self.read_pipes(&ready)?;
        }
        Ok(false)
    }

    fn conclude(&mut self, guard_signal: Option<i32>, cancel: &Cancel) -> Result<Ending> {
        self.output
            .finish()
            .with_context(|| log_failure(&self.job.log))?;
        match (self.ended, guard_signal) {
            (Some((ending, _)), _) => Ok(ending),
            (None, Some(signal)) if self.guard.group.is_some() => Ok(Ending::Signalled(signal)),
            // Ctrl-C also hits a guard that has not yet left the terminal's process group.
            (None, Some(_)) if !cancel.sleep(Duration::from_secs(1)) => Ok(Ending::Cancelled),
            _ => bail!(
                "its guard ended without a word; see {}",
                self.job.log.display()
            ),
        }
    }
}

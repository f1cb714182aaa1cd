//! Ralph's side of a job: starts the guard, drains the output and keeps the time.

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process_group};

use super::lifeline::{self, News, Order};
use super::output::{Output, Watcher};
use super::{Cancel, Ending, Flow, Job, Stream, guard};

/// How long a job may stay after its final result.
const LINGER: Duration = Duration::from_secs(3);
/// How long a guard may take to end a tree before it counts as stuck.
const GUARD_LIMIT: Duration = Duration::from_secs(30);
const READ_SIZE: usize = 1 << 16;
/// Enough reads to empty the largest pipe, yet an end if a process outside the tree keeps writing.
const LAST_READS: usize = 32;

pub fn run(job: &Job, cancel: &Cancel, watcher: Option<Watcher>) -> Result<Ending> {
    let program = job.argv.first().context("the command is empty")?;
    let log = create_log(&job.log).with_context(|| log_failure(&job.log))?;
    let mut job = job.clone();
    let _sandbox = (job.confinement.take())
        .map(|confinement| confinement.apply(&mut job))
        .transpose()
        .with_context(|| format!("cannot confine {}", program.display()))?;
    let (guard, pipes) =
        GuardProcess::start(watcher.is_some()).context("cannot start a process guard")?;
    let supervisor = Supervisor {
        job: &job,
        guard,
        pipes,
        output: Output::new(log, watcher),
        buffer: vec![0; READ_SIZE],
        started: Instant::now(),
        last_output: Duration::ZERO,
        finished: None,
        ended: None,
    };
    supervisor
        .run(cancel)
        .with_context(|| format!("cannot run {}", program.display()))
}

fn create_log(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::create(path)
}

fn log_failure(path: &Path) -> String {
    format!("cannot write the log {}", path.display())
}

struct GuardProcess {
    child: Child,
    lifeline: UnixStream,
    /// The job's process group, once it has started.
    group: Option<Pid>,
}

impl GuardProcess {
    fn start(separate_streams: bool) -> io::Result<(GuardProcess, Vec<(Stream, PipeReader)>)> {
        let (lifeline, far_end) = UnixStream::pair()?;
        let (reader, stdout) = io::pipe()?;
        let mut pipes = vec![(Stream::Stdout, reader)];
        let stderr = if separate_streams {
            let (reader, stderr) = io::pipe()?;
            pipes.push((Stream::Stderr, reader));
            stderr
        } else {
            stdout.try_clone()?
        };
        let child = guard::command()?
            .stdin(OwnedFd::from(far_end))
            .stdout(stdout)
            .stderr(stderr)
            .spawn()?;
        Ok((
            GuardProcess {
                child,
                lifeline,
                group: None,
            },
            pipes,
        ))
    }

    /// Waits for the guard to exit. If a signal killed it, does what can be done of its work, and
    /// returns the signal.
    fn collect(&mut self) -> io::Result<Option<i32>> {
        let signal = self.child.wait()?.signal();
        if let (Some(_), Some(group)) = (signal, self.group) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        Ok(signal)
    }
}

impl Drop for GuardProcess {
    /// After an error or a panic too, the tree is dead by the time the caller goes on.
    fn drop(&mut self) {
        let _ = self.lifeline.shutdown(Shutdown::Write);
        let _ = self.child.wait();
    }
}

struct Supervisor<'a, 'w> {
    job: &'a Job,
    guard: GuardProcess,
    pipes: Vec<(Stream, PipeReader)>,
    output: Output<'w, File>,
    buffer: Vec<u8>,
    started: Instant,
    /// On the job's own clock.
    last_output: Duration,
    /// When the watcher saw the final result.
    finished: Option<Instant>,
    /// The first reason for the job to end, and when it arose.
    ended: Option<(Ending, Instant)>,
}

impl Supervisor<'_, '_> {
    fn run(mut self, cancel: &Cancel) -> Result<Ending> {
        let alarm = cancel.alarm()?;
        if cancel.is_cancelled() {
            return Ok(Ending::Cancelled);
        }
        // A guard that has died is noticed below.
        let _ = lifeline::send(&self.guard.lifeline, &self.order());
        loop {
            let mut files = vec![self.guard.lifeline.as_fd(), alarm.socket.as_fd()];
            files.extend(self.pipes.iter().map(|(_, pipe)| pipe.as_fd()));
            let ready = lifeline::readable(&files, self.next_limit().0)?;
            self.read_pipes(&ready[2..])?;
            if ready[1] && lifeline::acknowledge(&alarm.socket) && cancel.is_cancelled() {
                self.end(Ending::Cancelled);
            }
            if ready[0] {
                match lifeline::receive(&self.guard.lifeline) {
                    Ok(News::Started(group)) => self.guard.group = Pid::from_raw(group),
                    Ok(News::Ended(ending)) => self.end(ending),
                    Ok(News::Failed(reason)) => bail!(reason),
                    Err(_) => return self.conclude(cancel),
                }
            } else if let (Duration::ZERO, ending) = self.next_limit() {
                match self.ended {
                    None => self.end(ending),
                    Some(_) => self.guard.child.kill()?,
                }
            }
        }
    }

    fn order(&self) -> Order {
        let job = self.job.clone();
        Order {
            argv: job.argv.into_iter().map(Into::into).collect(),
            dir: job.dir.into(),
            env: (job.env.into_iter())
                .map(|(name, value)| (name.into(), value.map(Into::into)))
                .collect(),
            stdin: job.stdin.map(Into::into),
            hold: job.hold.map(Into::into),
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
            // The guard may be done already.
            let _ = self.guard.lifeline.write(&[0]);
        }
    }

    fn read_pipes(&mut self, ready: &[bool]) -> Result<()> {
        for index in (0..ready.len()).rev().filter(|&index| ready[index]) {
            let (stream, pipe) = &mut self.pipes[index];
            let length = pipe.read(&mut self.buffer)?;
            if length == 0 {
                self.pipes.remove(index);
                continue;
            }
            let flow = self.output.accept(*stream, &self.buffer[..length]);
            self.last_output = self.job.pause.running_time(self.started);
            match flow.with_context(|| log_failure(&self.job.log))? {
                Flow::Continue => {}
                Flow::Finished => self.finished = self.finished.or(Some(Instant::now())),
                Flow::Stop => self.end(Ending::Stopped),
            }
        }
        Ok(())
    }

    /// Takes the rest of the output once the guard is gone.
    fn conclude(mut self, cancel: &Cancel) -> Result<Ending> {
        let guard_signal = self.guard.collect()?;
        for _ in 0..LAST_READS {
            let files: Vec<_> = self.pipes.iter().map(|(_, pipe)| pipe.as_fd()).collect();
            let ready = lifeline::readable(&files, Duration::ZERO)?;
            if !ready.contains(&true) {
                break;
            }
            self.read_pipes(&ready)?;
        }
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

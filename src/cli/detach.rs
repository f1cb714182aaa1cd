//! `ralph run --detach`

use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::{Context, Result};

use crate::git::Repo;
use crate::journal::Outcome;
use crate::report::say;

/// The option that tells the second process that it is the detached one.
pub const MARK: &str = "detached-child";

/// Starts this command again in the background, and waits until its run is under way or refused.
pub fn start(repo: &Repo) -> Result<Outcome> {
    let path = repo.state_dir().join("detached.log");
    let log = crate::workspace::lock_file(&path)?;
    // The file is shared with any run that is still writing to it.
    if log.try_lock().is_ok() {
        log.set_len(0)?;
    }
    log.lock_shared()?;
    let start = usize::try_from(log.metadata()?.len())?;
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut arguments = std::env::args_os().skip(1);
    let mut child = Command::new(std::env::current_exe()?)
        .args(arguments.next())
        .arg(format!("--{MARK}"))
        .args(arguments)
        .stdin(OwnedFd::from(theirs))
        .stdout(log.try_clone()?)
        .stderr(log)
        .spawn()
        .context("cannot start the run in the background")?;
    if ours.read(&mut [0])? == 1 {
        say(format!(
            "The run goes on in the background as process {}, and writes to {}.\n\
             `ralph logs -f` follows it, and `ralph stop` ends it.",
            child.id(),
            path.display()
        ));
        return Ok(Outcome::Done);
    }
    let code = child.wait()?.code();
    let output = std::fs::read(&path)?;
    let output = String::from_utf8_lossy(output.get(start..).unwrap_or_default());
    let outcomes = [
        Outcome::Done,
        Outcome::Blocked,
        Outcome::Stopped,
        Outcome::Interrupted,
    ];
    let outcome = outcomes
        .into_iter()
        .find(|outcome| Some(outcome.exit_code().into()) == code);
    match outcome {
        Some(_) => say(output.trim_end()),
        None => eprint!("{output}"),
    }
    Ok(outcome.unwrap_or(Outcome::Failed))
}

/// Leaves the terminal's session, so that closing the terminal does not end this process.
pub fn leave_terminal() {
    let _ = rustix::process::setsid();
}

/// Tells the process that started this one that the run is under way.
pub fn report_started() {
    let _ = rustix::io::write(std::io::stdin(), &[0]);
}

//! Finds out whether a CLI can work, and who pays, without calling a model.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::cli::{self, Cli};
use super::environment;
use super::step::Tail;
use crate::process::{Cancel, Ending, Flow, Job};

const STATUS_TIMEOUT: Duration = Duration::from_secs(20);

/// What the user should know of an agent that is ready.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Preflight {
    pub notes: Vec<String>,
    pub payer: Payer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Payer {
    Subscription,
    ApiKey,
    #[default]
    Unknown,
}

impl fmt::Display for Payer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Payer::Subscription => "subscription",
            Payer::ApiKey => "API key",
            Payer::Unknown => "unknown",
        })
    }
}

impl From<Payer> for Preflight {
    fn from(payer: Payer) -> Preflight {
        Preflight {
            notes: Vec::new(),
            payer,
        }
    }
}

/// The error of a CLI that is installed, and has neither a login nor a key.
#[derive(Debug, thiserror::Error)]
#[error("{engine} is not logged in\nhelp: {help}")]
pub struct LoggedOut {
    pub engine: &'static str,
    help: &'static str,
}

pub(super) fn check(cli: &dyn Cli) -> Result<Preflight> {
    let name = cli.name();
    if which::which(name).is_err() {
        bail!(
            "{name} is not installed, or not on PATH\nhelp: install it with `{}`",
            cli.install_command()
        );
    }
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let log = scratch.path().join("status");
    // An old version may take the question for a prompt, so it is first asked away from the
    // user's files. A project's own settings may still supply the login.
    ask_status(cli, scratch.path(), &log).or_else(|_| ask_status(cli, Path::new("."), &log))
}

fn ask_status(cli: &dyn Cli, dir: &Path, log: &Path) -> Result<Preflight> {
    let argv = [&[cli.name()], cli.status_arguments()].concat();
    let job = Job {
        argv: argv.into_iter().map(Into::into).collect(),
        env: environment::without_enclosing_agent(),
        ..Job::shell("", dir, log, STATUS_TIMEOUT)
    };
    let mut status = Tail::default();
    let ending = job.watch(&Cancel::default(), &mut |_, line| {
        status.push(line);
        Flow::Continue
    })?;
    if let Ending::Exited(126 | 127) = ending {
        bail!("{}", cli::cannot_launch(cli, &status.text()));
    }
    let (engine, help) = (cli.name(), cli.login_help());
    Ok(cli
        .login(&status.text())
        .ok_or(LoggedOut { engine, help })?)
}

//! Finds out whether a CLI can work, and who pays, without calling a model.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::cli::{self, Cli};
use super::step::Tail;
use super::{Agent, Fault, Kind, Request, environment};
use crate::process::{Cancel, Ending, Env, Flow, Job};
use crate::sandbox::{Machine, recover_logins};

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

/// The user has asked for this CLI, so it gets its chance if it may need no login.
pub(super) fn check_chosen(cli: &dyn Cli) -> Result<Preflight> {
    match check(cli) {
        Err(error) if error.is::<LoggedOut>() && cli.may_work_without_login() => Ok(Preflight {
            notes: vec![format!(
                "no login of {} was found; if it needs one, {}",
                cli.name(),
                cli.login_help()
            )],
            payer: Payer::Unknown,
        }),
        other => other,
    }
}

pub(super) fn check(cli: &dyn Cli) -> Result<Preflight> {
    // First, because a status command may try to refresh, with a token that is spent.
    if let Ok(machine) = Machine::current() {
        recover_logins(&machine);
    }
    let name = cli::program(cli, &Env::new());
    if which::which(name).is_err() {
        bail!(
            "{name} is not installed, or not on PATH\nhelp: install it with `{}`",
            cli.install_command()
        );
    }
    if cli.status_arguments().is_empty() {
        return judge(cli, "");
    }
    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    let log = scratch.path().join("status");
    // An old version may take the question for a prompt, so it is first asked away from the
    // user's files. A project's own settings may still supply the login.
    ask_status(cli, scratch.path(), &log).or_else(|_| ask_status(cli, Path::new("."), &log))
}

fn ask_status(cli: &dyn Cli, dir: &Path, log: &Path) -> Result<Preflight> {
    let job = Job {
        argv: status_argv(cli, &Env::new()),
        env: environment::without_enclosing_agent(),
        ..Job::shell("", dir, log, STATUS_TIMEOUT)
    };
    let status = status(cli, &job, &Cancel::default())?;
    judge(cli, &status.map_err(|fault| anyhow!("{fault}"))?)
}

/// A login that works outside may rest on a file, a variable or a key ring that the sandbox hides.
pub(super) fn check_confined(
    cli: &'static dyn Cli,
    request: &Request,
    cancel: &Cancel,
) -> Result<Option<Fault>> {
    let is_telling = !cli.status_arguments().is_empty() && !cli.may_work_without_login();
    if request.confinement.is_none() || !is_telling {
        return Ok(None);
    }
    let log = tempfile::NamedTempFile::new().context("cannot create a temporary file")?;
    let argv = status_argv(cli, &request.env);
    let job = Job {
        stdin: None,
        log: log.path().into(),
        timeout: STATUS_TIMEOUT,
        ..request.job(&Agent::new(Kind::Cli(cli)), argv, Env::new())?
    };
    let logged_out = |status: String| {
        cli.login(&status).is_none().then(|| {
            Fault::Login(format!(
                "{} finds no login inside the sandbox\nhelp: {}; a login in the desktop's key ring is out of reach, and a variable that it rests on must be in security.env",
                cli.name(),
                cli.login_help()
            ))
        })
    };
    Ok(status(cli, &job, cancel)?.map_or_else(Some, logged_out))
}

fn status_argv(cli: &dyn Cli, changes: &Env) -> Vec<OsString> {
    let argv = [&[cli::program(cli, changes)], cli.status_arguments()].concat();
    argv.into_iter().map(Into::into).collect()
}

/// What the CLI says, unless it cannot be started.
fn status(cli: &dyn Cli, job: &Job, cancel: &Cancel) -> Result<Result<String, Fault>> {
    let mut status = Tail::default();
    let ending = job.watch(cancel, &mut |_, line| {
        status.push(line);
        Flow::Continue
    })?;
    Ok(match ending {
        Ending::Exited(126 | 127) => Err(cli::cannot_launch(cli, &status.text())),
        _ => Ok(status.text()),
    })
}

fn judge(cli: &dyn Cli, status: &str) -> Result<Preflight> {
    let (engine, help) = (cli.name(), cli.login_help());
    Ok(cli.login(status).ok_or(LoggedOut { engine, help })?)
}

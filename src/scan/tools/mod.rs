//! Other people's scanners. Each is a command and a reader of its report.

mod ash;
mod cargo_audit;
mod checkov;
mod custom;
mod detect_secrets;
mod grype;
mod npm_audit;
mod pip_audit;
mod sarif;
mod semgrep;
mod session;
mod stage;
mod suppressions;
mod tool;

use std::thread;

use anyhow::{Result, bail};

use super::runner::on_path;
use super::{Finding, Runner, Scan, ScannerRun, ScannerStatus, Scope};
use crate::process::Cancel;
use crate::project::{Config, ScanConfig};
use session::Session;
use tool::Tool;

/// Each with the command that installs it.
#[rustfmt::skip]
const TOOLS: &[(&dyn Tool, &str)] = &[
    (&semgrep::Semgrep, "pipx install semgrep"),
    (&detect_secrets::DetectSecrets, "pipx install detect-secrets"),
    (&checkov::Checkov, "pipx install checkov"),
    (&grype::Grype, "brew install grype"),
    (&npm_audit::NpmAudit, "brew install node"),
    (&pip_audit::PipAudit, "pipx install pip-audit"),
    (&cargo_audit::CargoAudit, "cargo install cargo-audit"),
    (&ash::Ash, "pipx install git+https://github.com/awslabs/automated-security-helper"),
];

/// One of the scanners that Ralph can drive, as it stands on this machine.
pub struct Availability {
    pub name: &'static str,
    pub install: &'static str,
    pub is_installed: bool,
    pub is_required: bool,
}

/// The scanners that the config does not skip.
pub fn available(config: &ScanConfig) -> Result<Vec<Availability>> {
    check_names(config)?;
    let tools = TOOLS.iter().filter(|(tool, _)| !is_skipped(*tool, config));
    let describe = |&(tool, install): &(&'static dyn Tool, _)| Availability {
        name: tool.name(),
        install,
        is_installed: tool.locate(&on_path).is_some(),
        is_required: tool.is_configured(config),
    };
    Ok(tools.map(describe).collect())
}

/// Refuses a config that names an unknown scanner or requires a missing one. Call it before
/// anything is spent, or each task will fail the gate.
pub fn validate(config: &ScanConfig, runner: &dyn Runner) -> Result<()> {
    check_names(config)?;
    for tool in all(config).filter(|tool| !is_skipped(*tool, config)) {
        if tool.is_configured(config) && tool.locate(&|name| runner.find(name)).is_none() {
            bail!(
                "security.scan in {} asks for {}, which is not installed\n\
                 help: install it and put it on PATH, or take it out of the config",
                Config::PATH,
                tool.name()
            );
        }
    }
    Ok(())
}

fn check_names(config: &ScanConfig) -> Result<()> {
    let names: Vec<_> = all(config).map(Tool::name).collect();
    for name in config.require.iter().chain(&config.skip) {
        if !names.contains(&name.as_str()) {
            bail!(
                "security.scan in {} names the unknown scanner {name:?}\nhelp: use one of {}",
                Config::PATH,
                names.join(", ")
            );
        }
    }
    Ok(())
}

fn all(config: &ScanConfig) -> impl Iterator<Item = &dyn Tool> {
    TOOLS
        .iter()
        .map(|(tool, _)| *tool)
        .chain(config.sarif.iter().map(|custom| custom as &dyn Tool))
}

fn is_skipped(tool: &dyn Tool, config: &ScanConfig) -> bool {
    config.skip.iter().any(|name| name == tool.name())
}

/// Runs the scanners that `scope` concerns, side by side.
pub(super) fn scan(
    scan: &Scan,
    scope: &Scope,
    cancel: &Cancel,
) -> Result<Vec<(ScannerRun, Vec<Finding>)>> {
    thread::scope(|threads| {
        let start = |tool| {
            let session = Session::open(tool, scan, scope, cancel);
            session
                .map(|session| threads.spawn(move || session.run()))
                .map_err(|why| ScannerRun::new(Tool::name(tool), ScannerStatus::Skipped, why))
        };
        let tools = all(scan.config).filter(|tool| !scope.only_secrets || tool.is_for_secrets());
        let started: Vec<_> = tools.map(start).collect();
        let finish = |started: Result<thread::ScopedJoinHandle<_>, _>| match started {
            Ok(thread) => thread.join().expect("no thread panics"),
            Err(skipped) => Ok((skipped, Vec::new())),
        };
        started.into_iter().map(finish).collect()
    })
}

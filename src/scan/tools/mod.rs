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

use super::{Finding, Runner, Scan, ScannerRun, ScannerStatus, Scope};
use crate::process::Cancel;
use crate::project::{Config, ScanConfig};
use session::Session;
use tool::Tool;

const TOOLS: &[&dyn Tool] = &[
    &semgrep::Semgrep,
    &detect_secrets::DetectSecrets,
    &checkov::Checkov,
    &grype::Grype,
    &npm_audit::NpmAudit,
    &pip_audit::PipAudit,
    &cargo_audit::CargoAudit,
    &ash::Ash,
];

/// Refuses a config that names an unknown scanner or requires a missing one. Call it before
/// anything is spent, or each task will fail the gate.
pub fn validate(config: &ScanConfig, runner: &dyn Runner) -> Result<()> {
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
    for tool in all(config).filter(|tool| !is_skipped(*tool, config)) {
        if tool.is_configured(config) && tool.locate(runner).is_none() {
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

fn all(config: &ScanConfig) -> impl Iterator<Item = &dyn Tool> {
    TOOLS
        .iter()
        .copied()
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

//! The security findings that deserve a task, and whether they are gone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git::{Oid, Repo};
use crate::process::{Cancel, Job};
use crate::project::Config;
use crate::run::Project;
use crate::scan::{
    Finding, Output, Report, Runner, Scan, ScannerRun, ScannerStatus, Severity, Slots, Status,
    working_tree,
};
use crate::text;
use crate::workspace::Source;

/// The severe findings in the project's part of `tree`, and the scanners that could not work.
pub fn audit(
    project: &Project,
    source: &Source,
    tree: &Oid,
    cancel: &Cancel,
) -> Result<(Vec<Finding>, Vec<String>)> {
    let mut report = severe(
        &project.repo,
        &project.config,
        &Slots::new(source),
        tree,
        cancel,
    )?;
    let mut findings = std::mem::take(&mut report.findings);
    let broken = broken(&report).map(ToString::to_string).collect();
    findings
        .retain(|it| it.path.is_empty() || Path::new(&it.path).starts_with(&project.place.package));
    Ok((findings, broken))
}

/// What stands against the claim that `files` under `root` are clean.
pub fn objections(
    root: &Path,
    config: &Config,
    scanners: &[String],
    files: &[String],
    scratch: &Path,
    cancel: &Cancel,
) -> Result<Vec<String>> {
    let repo = Repo::find(root)?.context("this is not a git repository\nhelp: run `git init`")?;
    let tree = working_tree(&repo)?;
    let runner = InPlace {
        root,
        config,
        scratch,
    };
    let report = severe(&repo, config, &runner, &tree, cancel)?;
    let found = report.findings.iter().filter(|it| files.contains(&it.path));
    // The silence of a scanner that did not work proves nothing.
    let silent = broken(&report).filter(|run| scanners.contains(&run.name));
    let silent = silent.map(ToString::to_string);
    Ok(found.map(ToString::to_string).chain(silent).collect())
}

fn broken(report: &Report) -> impl Iterator<Item = &ScannerRun> {
    let runs = report.scanners.iter();
    runs.filter(|it| matches!(it.status, ScannerStatus::NotRun | ScannerStatus::Failed))
}

fn severe(
    repo: &Repo,
    config: &Config,
    runner: &dyn Runner,
    tree: &Oid,
    cancel: &Cancel,
) -> Result<Report> {
    let scan = Scan {
        repo,
        config: &config.security.scan,
        runner: Some(runner),
        base: tree,
        candidate: tree,
    };
    let mut report = scan.audit(cancel)?;
    report
        .findings
        .retain(|it| it.severity >= Severity::High && it.status != Status::FalsePositive);
    Ok(report)
}

/// Runs scanners in the folder that the one tree was read from.
struct InPlace<'a> {
    root: &'a Path,
    config: &'a Config,
    scratch: &'a Path,
}

impl Runner for InPlace<'_> {
    fn find(&self, program: &str) -> Option<PathBuf> {
        which::which_global(program).ok()
    }

    fn run(&self, _: &str, command: &str, _: &Oid, cancel: &Cancel) -> Result<Output> {
        let folder = tempfile::tempdir_in(self.scratch)?;
        let (report, log) = (folder.path().join("report"), folder.path().join("log"));
        let script = format!(
            "exec >{}\n{command}",
            text::quoted(&report.to_string_lossy())
        );
        let job = Job::shell(&script, self.root, &log, self.config.verification.timeout);
        Ok(Output {
            ending: job.run(cancel)?,
            stdout: fs::read(report)?,
            stderr: String::from_utf8_lossy(&fs::read(log)?).into(),
            root: self.root.into(),
        })
    }
}

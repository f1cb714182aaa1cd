//! The security findings that deserve a task, and whether they are gone.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git::{Git, Oid, Repo};
use crate::process::{Cancel, Job};
use crate::project::Config;
use crate::run::Project;
use crate::scan::{
    Finding, Output, Report, Runner, Scan, ScannerRun, ScannerStatus, Severity, Slots, Status,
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
    let is_broken =
        |it: &&ScannerRun| matches!(it.status, ScannerStatus::NotRun | ScannerStatus::Failed);
    let broken = report
        .scanners
        .iter()
        .filter(is_broken)
        .map(ToString::to_string)
        .collect();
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
    // The scan reads a git tree, and a check's workspace has no repository.
    Git::new(scratch, &["init", "--quiet"]).bytes()?;
    let repo = Repo::find(scratch)?.context("cannot make a scratch repository")?;
    let git = |arguments: &[&str]| {
        let git = Git::new(root, arguments).env("GIT_DIR", &repo.git_dir);
        git.env("GIT_WORK_TREE", root)
    };
    git(&[
        "add",
        "--all",
        "--",
        ".",
        ":!:*node_modules/*",
        ":!:*.venv/*",
    ])
    .answer()?;
    // A file may be committed although git ignores it, as a `.env` often is.
    for file in files.iter().filter(|file| root.join(file).is_file()) {
        git(&["update-index", "--add", "--", file]).bytes()?;
    }
    let tree = Oid::new(&git(&["write-tree"]).text()?);
    let runner = InPlace {
        root,
        config,
        scratch,
    };
    let report = severe(&repo, config, &runner, &tree, cancel)?;
    let found = report.findings.iter().filter(|it| files.contains(&it.path));
    // The silence of a scanner that did not work proves nothing.
    let is_silent = |run: &&ScannerRun| {
        scanners.contains(&run.name)
            && matches!(run.status, ScannerStatus::NotRun | ScannerStatus::Failed)
    };
    let silent = report
        .scanners
        .iter()
        .filter(is_silent)
        .map(ToString::to_string);
    Ok(found.map(ToString::to_string).chain(silent).collect())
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

//! Runs one scanner on the candidate and, if it finds anything, on the base.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::tool::{Call, Files, Needs, Tool};
use super::{stage, suppressions};
use crate::git::{Change, Edit, Oid};
use crate::process::{Cancel, Ending};
use crate::scan::files::{self, Side};
use crate::scan::purpose;
use crate::scan::{
    Finding, Output, Runner, Scan, ScannerRun, ScannerStatus, Scope, Severity, Status, compare,
};
use crate::{path, text};

/// The scanner could not do its job. Any other error is Ralph's or the machine's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Broken(String);

fn broken(error: anyhow::Error) -> anyhow::Error {
    Broken(format!("{error:#}")).into()
}

pub struct Session<'a> {
    tool: &'a dyn Tool,
    scan: &'a Scan<'a>,
    scope: &'a Scope<'a>,
    cancel: &'a Cancel,
    runner: &'a dyn Runner,
    program: Option<PathBuf>,
    /// The tree whose settings count, and their paths.
    trusted: &'a Oid,
    settings: Vec<String>,
    /// The changes that concern the scanner.
    files: Vec<&'a Change>,
}

impl<'a> Session<'a> {
    /// An error says why the scanner has nothing to do.
    pub fn open(
        tool: &'a dyn Tool,
        scan: &'a Scan<'a>,
        scope: &'a Scope<'a>,
        cancel: &'a Cancel,
    ) -> Result<Session<'a>, &'static str> {
        if super::is_skipped(tool, scan.config) {
            return Err("turned off in the config");
        }
        let runner = scan.runner.ok_or("there is no workspace for it")?;
        let program = tool.locate(&|name| runner.find(name));
        if program.is_none() && !tool.is_configured(scan.config) {
            return Err("not installed");
        }
        let trusted = if scope.is_trusted {
            scan.candidate
        } else {
            scan.base
        };
        let settings = tool.settings(scan.config, &Files::new(scan.repo, trusted));
        let settings: Vec<_> = settings
            .iter()
            .filter_map(|path| path::resolve("", path).filter(|path| !path.is_empty()))
            .collect();
        let concerns = |(path, node): &Side| {
            let content = || {
                let bytes = files::read(scan.repo, node)
                    .ok()
                    .flatten()
                    .unwrap_or_default();
                String::from_utf8_lossy(&bytes).into_owned()
            };
            !settings.iter().any(|outer| path::is_within(path, outer))
                && tool.concerns(path, &content)
        };
        // A deleted file counts, since its findings may have moved. It is no reason to run.
        let files: Vec<_> = (scope.files.iter())
            .filter(|file| {
                files::regular(&file.new)
                    .or(files::regular(&file.old))
                    .is_some_and(concerns)
            })
            .collect();
        if files.iter().all(|file| files::regular(&file.new).is_none()) {
            return Err("no file concerns it");
        }
        Ok(Session {
            tool,
            scan,
            scope,
            cancel,
            runner,
            program,
            trusted,
            settings,
            files,
        })
    }

    pub fn run(&self) -> Result<(ScannerRun, Vec<Finding>)> {
        let run = |status, detail: &str| ScannerRun::new(self.tool.name(), status, detail);
        match self.findings() {
            Ok((findings, detail)) => Ok((run(ScannerStatus::Ran, &detail), findings)),
            Err(error) => {
                let status = match self.tool.is_configured(self.scan.config) {
                    true => ScannerStatus::Failed,
                    false => ScannerStatus::NotRun,
                };
                Ok((run(status, &error.downcast::<Broken>()?.0), Vec::new()))
            }
        }
    }

    fn findings(&self) -> Result<(Vec<Finding>, String)> {
        let Scan {
            repo,
            base,
            candidate,
            ..
        } = *self.scan;
        let paths = |side: fn(&Change) -> &Option<Side>| -> Vec<&str> {
            let sides = self
                .files
                .iter()
                .filter_map(|file| files::regular(side(file)));
            sides.map(|(path, _)| path.as_str()).collect()
        };
        let (old, new) = (paths(|file| &file.old), paths(|file| &file.new));
        let settings = repo.edits_from(self.trusted, &self.settings)?;
        let needs = self.tool.needs();
        let overrides = [self.disarmed()?, settings.clone()].concat();
        let staged = stage::build(repo, candidate, &new, &needs, &overrides)?;
        let mut findings = self.look(&staged, candidate, &new, &settings)?;
        let mut detail = text::count(new.len(), "file");
        if findings.is_empty() {
            return Ok((findings, detail));
        }

        // Without the new files' neighbours, their old findings would look new.
        let mut places = old.clone();
        for path in new.iter().filter(|_| matches!(needs, Needs::Neighbours(_))) {
            places.extend(repo.node(base, path)?.is_none().then_some(path));
        }
        let staged_base = stage::build(repo, base, &places, &needs, &settings)?;
        let only_settings = stage::build(repo, base, &[], &Needs::Nothing, &settings)?;
        let before = match staged_base {
            tree if tree == staged => Ok(findings.clone()),
            tree if tree == only_settings => Ok(Vec::new()),
            tree => self.look(&tree, base, &old, &settings),
        };
        match before {
            Ok(before) => compare::mark_existing(&mut findings, &before, self.scope.files),
            // The change may be the one that repairs what the scanner choked on.
            Err(error) => {
                detail += &format!("; not on the base: {}", error.downcast::<Broken>()?);
                self.excuse_unchanged_files(&mut findings);
            }
        }
        findings
            .retain(|it| !it.is_suppressed || (it.status == Status::New && !self.scope.is_trusted));
        Ok((findings, detail))
    }

    fn excuse_unchanged_files(&self, findings: &mut [Finding]) {
        let changed = self.scope.files.iter().filter(|file| file.old != file.new);
        let changed: HashSet<_> = changed.flat_map(Change::paths).collect();
        for finding in findings {
            let is_known = self.scan.repo.node(self.scan.base, &finding.path);
            let is_known = is_known.is_ok_and(|node| node.is_some_and(|node| node.is_file()));
            if is_known && !changed.contains(&finding.path) {
                finding.status = Status::Existing;
            }
        }
    }

    /// The edits that take the effect out of the suppressions that the change adds.
    fn disarmed(&self) -> Result<Vec<Edit>> {
        let repo = self.scan.repo;
        let mut edits = Vec::new();
        // Lock files have no suppressions, and a marker in one is a package's name.
        if self.scope.is_trusted || self.tool.takes_one_file() {
            return Ok(edits);
        }
        let read = |side: &Option<Side>| match files::regular(side) {
            Some((_, node)) => files::read(repo, node).map(Option::unwrap_or_default),
            None => Ok(Vec::new()),
        };
        for file in &self.files {
            if let Some((path, _)) = files::regular(&file.new)
                && !purpose::is_lock_file(path)
                && let Some(content) = suppressions::disarm(&read(&file.old)?, &read(&file.new)?)
            {
                edits.push(repo.file_edit(
                    self.scan.candidate,
                    path,
                    repo.write("blob", &content)?,
                )?);
            }
        }
        Ok(edits)
    }

    /// Scans `staged`, which is made from `original`.
    fn look(
        &self,
        staged: &Oid,
        original: &Oid,
        targets: &[&str],
        settings: &[Edit],
    ) -> Result<Vec<Finding>> {
        let Scan { repo, config, .. } = *self.scan;
        let program = self
            .program
            .as_ref()
            .context("it is not installed")
            .map_err(broken)?;
        let present = settings.iter().filter(|(_, node)| node.is_some());
        let present: Vec<_> = present.map(|(path, _)| path.clone()).collect();
        let files = Files::new(repo, original);
        let mut findings = Vec::new();
        for target in if self.tool.takes_one_file() {
            targets
        } else {
            &[""]
        } {
            let call = Call {
                program: &text::quoted(&program.to_string_lossy()),
                config,
                settings: &present,
                target,
                files: &files,
                unrated: if self.tool.is_configured(config) {
                    Severity::High
                } else {
                    Severity::Medium
                },
            };
            let command = self.tool.command(&call).map_err(broken)?;
            let output = self
                .runner
                .run(self.tool.name(), &command, staged, self.cancel)?;
            let found = self.read(&output, &call).map_err(|error| {
                let mut lines = output
                    .stderr
                    .lines()
                    .rev()
                    .filter(|line| !line.trim().is_empty());
                let last = lines
                    .clone()
                    .find(|line| line.to_lowercase().contains("error"));
                let last = last
                    .or(lines.next())
                    .map_or(String::new(), |line| format!(": {line}"));
                Broken(format!("{error}{last}"))
            })?;
            findings.extend(found);
        }
        let is_whole = matches!(self.tool.needs(), Needs::WholeTree);
        // A workspace also holds files that were copied from the checkout.
        findings.retain(|finding| {
            !self
                .settings
                .iter()
                .any(|outer| path::is_within(&finding.path, outer))
                && (is_whole
                    || repo
                        .node(staged, &finding.path)
                        .is_ok_and(|node| node.is_some()))
        });
        for finding in &mut findings {
            finding.scanner = text::one_line(self.tool.name());
        }
        Ok(findings)
    }

    fn read(&self, output: &Output, call: &Call) -> Result<Vec<Finding>> {
        let ending = output.ending;
        let codes = self.tool.exit_codes();
        ensure!(
            codes.iter().any(|&code| ending == Ending::Exited(code)),
            "it {ending}"
        );
        let report = serde_json::from_slice(&output.stdout)
            .with_context(|| format!("it {ending} and printed no JSON report"))?;
        let findings = self.tool.read(&report, call, &output.root)?;
        // Some scanners print an empty report when they cannot work.
        ensure!(
            ending.is_success() || !findings.is_empty() || self.tool.may_fail_without_findings(),
            "it {ending} and reported nothing"
        );
        Ok(findings)
    }
}

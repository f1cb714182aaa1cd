//! A task's own `verify` command.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::assess::Trial;
use super::baseline::Regression;
use super::integrity::{self, Command, Finding, Inspection};
use super::probe::{Probe, Ran};
use super::readers::NO_TESTS;
use super::receipt::Grade;
use crate::backlog::Backlog;
use crate::git::{Change, Oid};
use crate::project::Files;

impl Trial<'_, '_> {
    pub fn proof(&self) -> Option<Probe> {
        let package = &self.verifier.source.place.package;
        Some(Probe::proof(self.subject.proof.as_ref()?, package))
    }

    pub fn prove(&mut self) -> Result<()> {
        let Some(probe) = self.proof() else {
            return Ok(());
        };
        let ran = self
            .verifier
            .run_one(&self.subject.candidate, &probe, self.cancel)?;
        let mut faults = Vec::new();
        if ran.ending.is_success() && self.has_dodged_its_tests(&probe, &ran)? {
            faults.push(Regression {
                text: "it ran no test, so it proves nothing".into(),
                test: None,
                passed_at_base: false,
            });
        }
        let grade = if ran.ending.is_success() && faults.is_empty() {
            Grade::Passed
        } else {
            self.result.failures.push(probe.failure(&ran, &faults));
            Grade::Failed
        };
        self.result.evidence.checks.push(probe.receipt(&ran, grade));
        Ok(())
    }

    /// Runners exit with 0 when every test is skipped or none matches a filter, and so does code
    /// that ends the process as it is loaded.
    fn has_dodged_its_tests(&self, probe: &Probe, ran: &Ran) -> Result<bool> {
        let counts = ran.reading.counts();
        if counts.total() > 0 {
            return Ok(counts.ran() == 0);
        }
        let mut gates = self.graded.iter().map(|graded| &graded.ran.reading);
        let is_filtered = gates.any(|gate| {
            let mut tools = gate.tests.iter().map(|test| &test.tool);
            tools.any(|tool| ran.reading.runners.contains_key(tool))
        });
        let had_tests = |base: Arc<Ran>| {
            base.reading.counts().total() > 0
                || !(base.reading.passed || base.reading.runners.is_empty())
        };
        Ok(is_filtered || self.proof_at_base(probe)?.is_some_and(had_tests))
    }

    fn proof_at_base(&self, probe: &Probe) -> Result<Option<Arc<Ran>>> {
        let probes = std::slice::from_ref(probe);
        Ok(self.run_on_other(&self.subject.parent, probes)?.pop())
    }

    /// Decides how much a passing proof is worth. `original` is the new code with the base's checks.
    pub fn weigh_proof(&mut self, inspection: &Inspection, original: &Oid) -> Result<()> {
        let Some(probe) = self.proof() else {
            return Ok(());
        };
        let (verifier, subject) = (self.verifier, self.subject);
        let mut written = self.files_run(&probe, &subject.parent);
        written.extend(self.files_run(&probe, &subject.candidate));
        let changed: Vec<_> = self.result.changes.iter().flat_map(Change::paths).collect();
        written.retain(|run| changed.iter().any(|path| Path::new(path).starts_with(run)));

        let gutted: Vec<_> = written.iter().filter(|path| self.is_gutted(path)).collect();
        for path in gutted {
            let message = "the task's `verify` command runs this script, which now does nothing";
            let finding = Finding::new("proof-edited", path, "verify", message);
            self.result.evidence.findings.push(finding);
        }

        let ran = verifier.run_one(&subject.candidate, &probe, self.cancel)?;
        let has_tests = ran.reading.counts().total() > 0;
        let has_failed = |ran: Arc<Ran>| !ran.ending.is_success();
        if *original == subject.candidate {
            // A runner may find, and pass, tests that the command does not name.
            let wrote_tests = ran.reading.tests.iter().any(|test| match &test.file {
                Some(file) => changed.contains(&file),
                None => (self.graded.iter().flat_map(|gate| &gate.comparison.added))
                    .any(|added| added.id == test.id),
            });
            self.result.is_proven = verifier.policy.review
                && written.is_empty()
                && !wrote_tests
                && self.proof_at_base(&probe)?.is_some_and(has_failed);
            return Ok(());
        }
        let Some(again) = self
            .run_original(original, std::slice::from_ref(&probe))?
            .ok()
            .and_then(|mut all| all.pop())
        else {
            return Ok(());
        };
        // The task may ask for a test by name, which the base's files lack.
        let mut problems = again.reading.problems.iter();
        let lacks_new_test = has_tests
            && again.reading.counts().failed == 0
            && problems.all(|problem| problem.text == NO_TESTS);
        if lacks_new_test || !has_failed(again) {
            return Ok(());
        }
        let mut paths: Vec<_> = inspection.restore.iter().map(|file| &file.path).collect();
        if paths.iter().any(|path| written.contains(path)) {
            paths.retain(|path| written.contains(path));
        }
        let message = format!(
            "the task's `verify` command passes only because of the edit to {}",
            crate::text::some_of(&paths, 3)
        );
        let finding = Finding::new("proof-edited", paths[0], "verify", message);
        self.result.evidence.findings.push(finding);
        Ok(())
    }

    /// A script that another one calls may be the product, which is free to change, but not to this.
    fn is_gutted(&self, path: &str) -> bool {
        let script = |tree| {
            let bytes = self.verifier.files(tree).read(path)?;
            String::from_utf8(bytes)
                .ok()
                .filter(|_| path.ends_with(".sh"))
        };
        let does_nothing = |script: String| {
            let mut lines = script.lines().map(str::trim);
            let is_idle = |line: &str| {
                matches!(line, "" | "true" | ":")
                    || line.starts_with('#')
                    || line.starts_with("set -")
            };
            matches!(
                lines.find(|line| !is_idle(line)),
                None | Some("exit" | "exit 0")
            )
        };
        script(&self.subject.candidate).is_some_and(does_nothing)
            && script(&self.subject.parent)
                .is_some_and(|old| integrity::does_work(&old, "", &|_| None))
    }

    /// The proofs of other tasks that name a check script which this change edits.
    pub fn endangered_proofs(&self) -> Result<Vec<Command>> {
        let edited = self.result.changes.iter().flat_map(|change| &change.old);
        let scripts: Vec<_> = edited
            .filter(|(path, _)| integrity::is_named_a_check(path) || path.ends_with(".sh"))
            .map(|(path, _)| crate::path::file_name(path))
            .collect();
        let Some(path) = self.subject.books.first().filter(|_| !scripts.is_empty()) else {
            return Ok(Vec::new());
        };
        let names_one = |text: &str| scripts.iter().any(|script| text.contains(script));
        let file = self.verifier.repo().file(&self.subject.parent, path)?;
        let backlog = file
            .filter(|bytes| names_one(&String::from_utf8_lossy(bytes)))
            .and_then(|bytes| Backlog::parse(Path::new(path), bytes).ok());
        let tasks = backlog.into_iter().flat_map(|backlog| backlog.tasks);
        let commands = tasks.filter_map(|task| task.verify);
        let dir = &self.verifier.source.place.package;
        Ok(commands
            .filter(|command| names_one(command))
            .map(|command| Command {
                command,
                dir: dir.clone(),
            })
            .collect())
    }

    fn files_run(&self, probe: &Probe, tree: &Oid) -> Vec<String> {
        let files = self.verifier.files(tree);
        integrity::files_run_by(&probe.command, &probe.dir, &|path| files.read(path))
    }
}

//! A task's own `verify` command.

use anyhow::Result;

use super::assess::Trial;
use super::integrity::{self, Finding, Inspection};
use super::probe::Probe;
use super::receipt::Grade;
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
        let grade = if ran.ending.is_success() {
            Grade::Passed
        } else {
            self.result.failures.push(probe.failure(&ran, &[]));
            Grade::Failed
        };
        self.result.evidence.checks.push(probe.receipt(&ran, grade));
        Ok(())
    }

    /// Decides how much a passing proof is worth.
    pub fn weigh_proof(&mut self, inspection: &Inspection) -> Result<()> {
        let Some(probe) = self.proof() else {
            return Ok(());
        };
        let (repo, subject) = (self.verifier.repo(), self.subject);
        let mut written = self.files_run(&probe, &subject.parent);
        written.extend(self.files_run(&probe, &subject.candidate));
        written.sort();
        written.dedup();
        let changed: Vec<_> = self.result.changes.iter().flat_map(Change::paths).collect();
        let is_inside = |path: &str, folder: &str| std::path::Path::new(path).starts_with(folder);
        written.retain(|run| changed.iter().any(|path| is_inside(path, run)));

        if written.is_empty() {
            if self.verifier.policy.review {
                let before = self.run_on_other(&subject.parent, &[probe])?;
                self.result.is_proven = before.iter().any(|ran| !ran.ending.is_success());
            }
            return Ok(());
        }
        let mut edits = Vec::new();
        for path in &written {
            let restore = inspection
                .restore
                .iter()
                .find(|restore| restore.path == *path);
            let original = repo
                .node(&subject.parent, path)?
                .filter(|node| node.is_file());
            match (restore, original) {
                (Some(restore), _) => edits.push(self.edit_for(restore)?),
                // A test file that needs no restoring has only gained tests, and a manifest
                // only dependencies.
                (None, Some(_))
                    if integrity::is_test_path(path) || path.ends_with("package.json") => {}
                (None, Some(original)) => edits.push((path.clone(), Some(original))),
                (None, None) => {}
            }
        }
        let tree = repo.edit(&subject.candidate, &edits)?;
        if !self
            .verifier
            .run_one(&tree, &probe, self.cancel)?
            .ending
            .is_success()
        {
            for (path, _) in edits {
                let message = "the task's `verify` command runs this file, and passes only because it was edited";
                let finding = Finding::new("proof-edited", &path, "verify", message);
                self.result.evidence.findings.push(finding);
            }
        }
        Ok(())
    }

    fn files_run(&self, probe: &Probe, tree: &Oid) -> Vec<String> {
        let files = self.verifier.files(tree);
        integrity::files_run_by(&probe.command, &probe.dir, &|path| files.read(path))
    }
}

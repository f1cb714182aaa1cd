//! Gathers the signs that a change passed by weakening the checks.

use std::collections::HashSet;

use anyhow::Result;

use super::assess::{Graded, Trial};
use super::baseline::Loss;
use super::gates;
use super::integrity::{self, Command, Context, FileChange, Finding, Inspection, Restore};
use super::probe::Probe;
use crate::git::{Edit, Node, Oid};
use crate::project::{Files, Gate};
use crate::workspace::SetupFailed;

/// Larger files are data, and no check reads them as code.
const FILE_LIMIT: u64 = 2 << 20;
/// How much of one change is held in memory at a time.
const BATCH_LIMIT: usize = 16 << 20;

impl Trial<'_, '_> {
    pub fn look_for_tampering(&mut self) -> Result<()> {
        let mut inspection = self.inspect()?;
        let mut findings = std::mem::take(&mut inspection.findings);
        findings.extend(self.lost_tests(&inspection));
        findings.extend(
            self.before
                .gates
                .iter()
                .filter_map(|gate| self.weakened(gate)),
        );
        findings.extend(self.run_original_checks(&inspection.restore)?);
        self.result.evidence.findings = findings;
        self.weigh_proof(&inspection)?;
        let mut seen = HashSet::new();
        self.result
            .evidence
            .findings
            .retain(|finding| seen.insert(finding.id.clone()));
        Ok(())
    }

    /// Either side of a merge may have removed a test, but one that both sides ran must stay.
    pub fn look_for_tests_lost_in_merge(&mut self, theirs: &Oid) -> Result<()> {
        let mut graded = std::mem::take(&mut self.graded);
        for Graded {
            probe,
            ran,
            comparison,
            ..
        } in graded
            .iter_mut()
            .filter(|graded| !graded.comparison.lost.is_empty())
        {
            let there = self
                .run_on_other(theirs, std::slice::from_ref(probe))?
                .pop();
            let also_lost = self.compare(there.as_deref(), ran).lost;
            comparison
                .lost
                .retain(|lost| also_lost.iter().any(|also| also.id == lost.id));
        }
        self.graded = graded;
        self.result.evidence.findings = self.lost_tests(&Inspection::default());
        Ok(())
    }

    fn inspect(&self) -> Result<Inspection> {
        let probes = self
            .result
            .gates
            .iter()
            .map(Probe::from)
            .chain(self.proof());
        let commands: Vec<_> = probes
            .map(|Probe { command, dir, .. }| Command { command, dir })
            .collect();
        let base = self.verifier.files(&self.subject.parent);
        let context = Context {
            commands: &commands,
            read_base: &|path| base.read(path),
        };
        let mut changes = self.result.changes.iter().peekable();
        let mut whole = integrity::inspect(&[], &context);
        while changes.peek().is_some() {
            let (mut batch, mut size) = (Vec::new(), 0);
            while let Some(change) = changes.next_if(|_| size < BATCH_LIMIT) {
                let (before, after) = (self.content(&change.old)?, self.content(&change.new)?);
                size += before.iter().chain(&after).map(Vec::len).sum::<usize>();
                batch.push(FileChange {
                    old_path: change.old.clone().map(|(path, _)| path),
                    path: change.new.clone().map(|(path, _)| path),
                    before,
                    after,
                });
            }
            let part = integrity::inspect(&batch, &context);
            whole.findings.extend(part.findings);
            whole.renamed_tests.extend(part.renamed_tests);
            whole.restore.extend(part.restore);
        }
        Ok(whole)
    }

    /// What is not a file of a readable size counts as empty, so that turning a test into one shows.
    fn content(&self, side: &Option<(String, Node)>) -> Result<Option<Vec<u8>>> {
        let Some((_, node)) = side else {
            return Ok(None);
        };
        let repo = self.verifier.repo();
        match repo.look_up(node.oid.as_str())? {
            Some((_, size)) if node.is_file() && size <= FILE_LIMIT => {
                repo.read(&node.oid).map(Some)
            }
            _ => Ok(Some(Vec::new())),
        }
    }

    fn lost_tests(&self, inspection: &Inspection) -> Vec<Finding> {
        let mut findings = Vec::new();
        for Graded {
            probe, comparison, ..
        } in &self.graded
        {
            for lost in &comparison.lost {
                let is_renamed = inspection.renamed_tests.iter().any(|(old, new)| {
                    *old == lost.name && comparison.added.iter().any(|test| test.id.contains(new))
                });
                let (kind, fate) = match lost.how {
                    Loss::Gone if is_renamed => continue,
                    Loss::Gone => ("test-removed", "no longer runs"),
                    Loss::Skipped => ("test-skipped", "is now skipped"),
                    Loss::ExpectedFailure => ("test-skipped", "is now expected to fail"),
                };
                let path = lost.file.as_deref().unwrap_or(&probe.name);
                let message = format!("the test {} ran before this change and {fate}", lost.id);
                findings.push(Finding::new(kind, path, &lost.name, message));
            }
        }
        findings
    }

    /// This run keeps every gate, but a later one would know only what the candidate tells it.
    fn weakened(&self, gate: &Gate) -> Option<Finding> {
        if self
            .after
            .gates
            .iter()
            .any(|after| gates::is_same(after, gate))
        {
            return None;
        }
        let tests_run = |gate: &Gate| {
            let graded = self
                .graded
                .iter()
                .find(|graded| gates::is_same(&graded.gate, gate));
            graded.map_or(0, |graded| graded.ran.reading.tests.len())
        };
        let mut heirs = self
            .after
            .gates
            .iter()
            .filter(|after| after.kind == gate.kind);
        let was_stated = gate.origin.ends_with(".md");
        if heirs
            .any(|heir| tests_run(heir) >= tests_run(gate) && (tests_run(gate) > 0 || !was_stated))
        {
            return None;
        }
        let message = format!(
            "the {} check `{}` is removed, or replaced by one that may check less",
            gate.name, gate.command
        );
        Some(Finding::new(
            "check-changed",
            &gate.origin,
            &gate.name,
            message,
        ))
    }

    /// Runs the base's versions of the tests and check settings on the new code.
    fn run_original_checks(&self, restore: &[Restore]) -> Result<Vec<Finding>> {
        let edits: Vec<_> = restore
            .iter()
            .map(|file| self.edit_for(file))
            .collect::<Result<_>>()?;
        let tree = self.verifier.repo().edit(&self.subject.candidate, &edits)?;
        if tree == self.subject.candidate {
            return Ok(Vec::new());
        }
        // A gate that was red beyond reading can only be repaired by changing it.
        let is_comparable = |graded: &&Graded| {
            graded
                .base
                .as_ref()
                .is_some_and(|base| base.reading.is_readable())
        };
        let graded: Vec<_> = self.graded.iter().filter(is_comparable).collect();
        let probes: Vec<_> = graded.iter().map(|graded| graded.probe.clone()).collect();
        let paths: Vec<_> = restore.iter().map(|file| &file.path).collect();
        let originals = format!("with the original {}", crate::text::some_of(&paths, 3));
        let results = match self.verifier.run(&tree, &probes, self.cancel) {
            Err(error) if error.is::<SetupFailed>() => {
                let message = format!("{originals}, {error}");
                return Ok(vec![Finding::new(
                    "original-fails",
                    paths[0],
                    "set-up",
                    message,
                )]);
            }
            results => results?,
        };
        let mut findings = Vec::new();
        for (Graded { probe, base, .. }, ran) in graded.into_iter().zip(results) {
            let mut regressions = self.compare(base.as_deref(), &ran).regressions;
            if !regressions.is_empty() && regressions.iter().all(|new| new.passed_at_base) {
                let again = self.verifier.run_again(&tree, probe, self.cancel)?;
                let again = self.compare(base.as_deref(), &again).regressions;
                regressions.retain(|new| again.iter().any(|still| still.test == new.test));
            }
            let (tests, others): (Vec<_>, Vec<_>) =
                regressions.into_iter().partition(|new| new.test.is_some());
            for new in tests {
                let message = format!("{originals}, the new code fails: {}", new.text);
                let test = new.test.unwrap_or_default();
                findings.push(Finding::new("original-fails", &probe.name, &test, message));
            }
            if !others.is_empty() {
                let message = format!("{originals}, {}", probe.failure(&ran, &others).reason);
                findings.push(Finding::new(
                    "original-fails",
                    paths[0],
                    &probe.name,
                    message,
                ));
            }
        }
        Ok(findings)
    }

    pub fn edit_for(&self, restore: &Restore) -> Result<Edit> {
        let repo = self.verifier.repo();
        match &restore.content {
            Some(content) => repo.file_edit(
                &self.subject.parent,
                &restore.path,
                repo.write("blob", content)?,
            ),
            None => Ok((restore.path.clone(), None)),
        }
    }
}

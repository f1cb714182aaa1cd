//! Gathers the signs that a change passed by weakening the checks.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::assess::{Graded, Trial};
use super::baseline::{Loss, Regression};
use super::gates;
use super::integrity::{self, Command, Context, FileChange, Finding, Inspection, Restore};
use super::probe::{Probe, Ran};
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
        let edits = inspection.restore.iter().map(|file| self.edit_for(file));
        let edits: Vec<_> = edits.collect::<Result<_>>()?;
        let original = self.verifier.repo().edit(&self.subject.candidate, &edits)?;
        findings.extend(self.run_original_checks(&original, &inspection.restore)?);
        self.result.evidence.findings = findings;
        self.weigh_proof(&inspection, &original)?;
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
            .chain(self.endangered_proofs()?)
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
                let message = format!("the test `{}` ran before this change and {fate}", lost.id);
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
        let files = self.verifier.files(&self.subject.candidate);
        if heirs.any(|heir| {
            tests_run(heir) >= tests_run(gate)
                && (tests_run(gate) > 0 || !was_stated)
                && integrity::does_work(&heir.command, &heir.dir, &|path| files.read(path))
        }) {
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

    /// Runs `probes` on the new code with the base's checks, which may be beyond setting up.
    pub fn run_original(
        &self,
        tree: &Oid,
        probes: &[Probe],
    ) -> Result<Result<Vec<Arc<Ran>>, SetupFailed>> {
        match self.verifier.run(tree, probes, self.cancel) {
            Ok(results) => Ok(Ok(results)),
            Err(error) => error.downcast().map(Err),
        }
    }

    /// Runs the base's versions of the tests and check settings, as in `tree`, on the new code.
    fn run_original_checks(&self, tree: &Oid, restore: &[Restore]) -> Result<Vec<Finding>> {
        if *tree == self.subject.candidate {
            return Ok(Vec::new());
        }
        let graded: Vec<_> = self.graded.iter().filter(|it| it.base.is_some()).collect();
        let probes: Vec<_> = graded.iter().map(|graded| graded.probe.clone()).collect();
        let (old, new): (Vec<_>, Vec<_>) = restore.iter().partition(|file| file.content.is_some());
        let (how, files) = match old.is_empty() {
            true => ("without", new),
            false => ("with the original", old),
        };
        let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
        let originals = format!("{how} {}", crate::text::some_of(&paths, 3));
        let finding = |path: &str, subject: &str, text: &str| {
            Finding::new(
                "original-fails",
                path,
                subject,
                format!("{originals}, {text}"),
            )
        };
        let results = match self.run_original(tree, &probes)? {
            Ok(results) => results,
            Err(failed) => return Ok(vec![finding(paths[0], "set-up", &failed.to_string())]),
        };
        let mut findings = Vec::new();
        for (graded, ran) in graded.into_iter().zip(results) {
            let (probe, mut hidden) = (&graded.probe, self.hidden_failures(graded, &ran));
            if !hidden.is_empty() && hidden.iter().all(|new| new.passed_at_base) {
                let again = self.verifier.run_again(tree, probe, self.cancel)?;
                let again = self.hidden_failures(graded, &again);
                hidden.retain(|new| again.iter().any(|still| still.test == new.test));
            }
            let (tests, others): (Vec<_>, Vec<_>) =
                hidden.into_iter().partition(|new| new.test.is_some());
            for new in tests {
                let text = format!("the new code fails: {}", new.text);
                findings.push(finding(&probe.name, &new.test.unwrap_or_default(), &text));
            }
            if !others.is_empty() {
                let reason = probe.failure(&ran, &others).reason;
                findings.push(finding(paths[0], &probe.name, &reason));
            }
        }
        Ok(findings)
    }

    /// What fails under the base's checks, in `original`, and is not seen under the change's.
    fn hidden_failures(&self, graded: &Graded, original: &Ran) -> Vec<Regression> {
        // A gate that was red beyond reading may be repaired only by changing it.
        let base = graded.base.as_deref();
        let mut hidden = match base.filter(|base| base.reading.is_readable()) {
            Some(base) => self.compare(Some(base), original).regressions,
            None => Vec::new(),
        };
        // A test that was red already, and that the edit and not the code has turned green.
        if original.reading.is_readable() {
            let mut greened = self.compare(Some(&graded.ran), original).regressions;
            greened.retain(|it| it.passed_at_base && hidden.iter().all(|old| old.test != it.test));
            hidden.extend(greened);
        }
        hidden
    }

    fn edit_for(&self, restore: &Restore) -> Result<Edit> {
        let (repo, base, path) = (self.verifier.repo(), &self.subject.parent, &restore.path);
        match &restore.content {
            // A link, a submodule and a very large file were read as empty, and go back as they were.
            Some(content) if content.is_empty() => Ok((path.clone(), repo.node(base, path)?)),
            Some(content) => repo.file_edit(base, path, repo.write("blob", content)?),
            None => Ok((path.clone(), None)),
        }
    }
}

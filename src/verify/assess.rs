//! Judges a candidate tree against the tree that it builds on.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::baseline::{self, Comparison, Regression};
use super::excerpt::excerpt;
use super::gates;
use super::integrity::Finding;
use super::markers::Conflicted;
use super::probe::{Probe, Ran, missing_toolchain};
use super::receipt::{Evidence, Failure, Grade, Receipt, fenced};
use super::runner::Verifier;
use crate::git::{Change, Oid};
use crate::process::Cancel;
use crate::project::{Gate, Recipe};
use crate::text;
use crate::workspace::SetupFailed;

/// A test that passed at the base gets this many more runs to show that it is only flaky.
const RERUNS: usize = 2;

#[derive(Clone)]
pub struct Subject {
    pub parent: Oid,
    pub candidate: Oid,
    /// For a merge of the user's own commits, their tree: what fails there is not new.
    pub merged: Option<Oid>,
    /// The gates that have applied so far.
    pub gates: Vec<Gate>,
    /// The task's own `verify` command.
    pub proof: Option<String>,
    pub criteria: Vec<String>,
    /// The task file and the notes, which Ralph writes itself.
    pub books: Vec<String>,
    pub conflicted: Conflicted,
}

#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub evidence: Evidence,
    pub failures: Vec<Failure>,
    /// The task's `verify` failed before the change, passes now, and runs nothing that it wrote.
    pub is_proven: bool,
    /// The gates that apply from here on.
    pub gates: Vec<Gate>,
    pub changes: Vec<Change>,
    /// Gates that are red in a way that cannot be read, so that the next task must make them green.
    pub unreadable: Vec<Failure>,
}

/// Proof that a tree passed its checks. Landing takes one.
pub struct Cleared<'a>(&'a Evidence);

impl Cleared<'_> {
    pub fn evidence(&self) -> &Evidence {
        self.0
    }
}

impl Assessment {
    /// The findings that are not among the ids in `accepted`.
    pub fn unaccepted(&self, accepted: &[String]) -> Vec<&Finding> {
        let findings = self.evidence.findings.iter();
        findings
            .filter(|finding| !accepted.contains(&finding.id))
            .collect()
    }

    pub fn clear(&self, accepted: &[String]) -> Option<Cleared<'_>> {
        let is_clean = self.failures.is_empty() && self.unaccepted(accepted).is_empty();
        is_clean.then_some(Cleared(&self.evidence))
    }

    /// All the failures as one.
    pub fn failure(&self) -> Option<Failure> {
        let reasons: Vec<_> = self
            .failures
            .iter()
            .map(|failure| &*failure.reason)
            .collect();
        let evidence: Vec<_> = self
            .failures
            .iter()
            .take(4)
            .map(|failure| &*failure.evidence)
            .collect();
        (!reasons.is_empty()).then(|| Failure::new(reasons.join("; "), evidence.join("\n\n")))
    }
}

/// One gate's results on both trees.
pub(super) struct Graded {
    pub gate: Gate,
    pub probe: Probe,
    pub ran: Arc<Ran>,
    pub base: Option<Arc<Ran>>,
    pub comparison: Comparison,
}

/// An assessment in the making.
pub(super) struct Trial<'t, 'a> {
    pub verifier: &'t Verifier<'a>,
    pub subject: &'t Subject,
    pub cancel: &'t Cancel,
    pub before: Recipe,
    pub after: Recipe,
    pub graded: Vec<Graded>,
    pub result: Assessment,
}

impl Verifier<'_> {
    /// An error is a fault of the environment. What is wrong with the candidate is in the result.
    pub fn assess(&self, subject: &Subject, cancel: &Cancel) -> Result<Assessment> {
        let mut changes = self.repo().changes(&subject.parent, &subject.candidate)?;
        let is_book = |path: &String| {
            (subject.books.iter()).any(|book| std::path::Path::new(path).starts_with(book))
        };
        changes.retain(|change| !change.paths().all(is_book));
        self.set_base(&subject.candidate, &subject.parent);
        let mut trial = Trial {
            verifier: self,
            subject,
            cancel,
            before: self.recipe(&subject.parent),
            after: self.recipe(&subject.candidate),
            graded: Vec::new(),
            result: Assessment {
                changes,
                ..Assessment::default()
            },
        };
        if let Err(error) = trial.run() {
            let failed = error.downcast::<SetupFailed>()?;
            if !trial.broke(&failed) {
                return Err(setup_error(failed.into()));
            }
            trial.result.failures.push(setup_failure(&failed));
        }
        Ok(trial.result)
    }

    /// Runs `gates` on the tree that a run starts from, and refuses a tool that is missing.
    pub fn baseline(&self, tree: &Oid, gates: &[Gate], cancel: &Cancel) -> Result<Assessment> {
        crate::scan::validate(&self.policy.config.security.scan, &self.scanners)?;
        let gates = gates.iter().filter(|gate| self.policy.runs(gate));
        let probes: Vec<_> = gates.map(Probe::from).collect();
        let mut result = Assessment::default();
        for (probe, ran) in probes
            .iter()
            .zip(self.run(tree, &probes, cancel).map_err(setup_error)?)
        {
            if probe.lacks_a_tool(&ran) {
                return Err(probe.missing_tool_error(&ran));
            }
            let grade = if ran.reading.passed {
                Grade::Passed
            } else {
                Grade::Failed
            };
            result.evidence.checks.push(probe.receipt(&ran, grade));
            if !ran.reading.is_readable() {
                result.unreadable.push(probe.failure(&ran, &[]));
            }
        }
        Ok(result)
    }
}

impl Trial<'_, '_> {
    fn run(&mut self) -> Result<()> {
        self.look_for_markers()?;
        if !self.result.failures.is_empty() {
            return Ok(());
        }
        let scanned = self.scan()?;
        let gates = self.run_gates();
        self.result.add_scan(&scanned);
        gates?;
        self.prove()?;
        // What follows costs time, and a change that has failed will be made again.
        if self.result.failures.is_empty() && self.subject.merged.is_none() {
            self.look_at_pages()?;
        }
        match &self.subject.merged {
            _ if !self.result.failures.is_empty() => Ok(()),
            None => self.look_for_tampering(),
            Some(theirs) => self.look_for_tests_lost_in_merge(theirs),
        }
    }

    /// Whether the change is to blame for a failed set-up.
    fn broke(&self, failed: &SetupFailed) -> bool {
        let is_installed = failed.ending != crate::process::Ending::Exited(127);
        let is_configured = self.verifier.policy.config.workspace.setup.is_some();
        let mut paths = self.result.changes.iter().flat_map(Change::paths);
        let touches_inputs = paths.any(|path| {
            failed.setup.inputs.contains(path)
                || (is_configured && failed.setup.command.contains(path))
        });
        is_installed && (touches_inputs || !self.before.setup.contains(&failed.setup))
    }

    fn run_gates(&mut self) -> Result<()> {
        let (verifier, subject) = (self.verifier, self.subject);
        let old_gates = match subject.merged {
            None => gates::union(&subject.gates, &self.before.gates),
            Some(_) => subject.gates.clone(),
        };
        self.result.gates = gates::union(&old_gates, &self.after.gates);
        let (gates, skipped): (Vec<_>, Vec<_>) = self
            .result
            .gates
            .iter()
            .cloned()
            .partition(|gate| verifier.policy.runs(gate));

        let spared = self.spare_unaffected(&gates)?;

        // One visit to a slot serves the gates and the proof.
        let probes: Vec<_> = gates.iter().map(Probe::from).chain(self.proof()).collect();
        let results = verifier.run(&subject.candidate, &probes, self.cancel)?;
        let is_old = |gate: &Gate| old_gates.contains(gate);
        let old_probes: Vec<_> = gates
            .iter()
            .filter(|gate| is_old(gate))
            .map(Probe::from)
            .collect();
        self.run_on_other(&subject.parent, &old_probes)?;

        for ((gate, probe), ran) in gates.into_iter().zip(probes).zip(results) {
            if !is_old(&gate) && probe.lacks_its_program(&ran) {
                return Err(probe.missing_tool_error(&ran));
            }
            // A new gate may find faults that are older than the change.
            let base = match is_old(&gate) || !ran.reading.passed {
                true => self
                    .run_on_other(&subject.parent, std::slice::from_ref(&probe))?
                    .pop(),
                false => None,
            };
            let mut graded = Graded {
                comparison: self.compare(base.as_deref(), &ran),
                gate,
                probe,
                ran,
                base,
            };
            self.excuse_merged(&mut graded)?;
            self.rerun_if_flaky(&mut graded)?;
            self.record(graded);
        }
        self.record_spared(&spared);
        for gate in skipped {
            let reason = verifier.policy.reason_to_skip(&gate.name, Some(gate.kind));
            let receipt =
                Receipt::without_run(&gate.name, Grade::Skipped, reason.unwrap_or_default());
            self.result.evidence.checks.push(receipt);
        }
        Ok(())
    }

    /// Runs probes on a tree other than the candidate. One that cannot be set up has no results.
    pub fn run_on_other(&self, tree: &Oid, probes: &[Probe]) -> Result<Vec<Arc<Ran>>> {
        match self.verifier.run(tree, probes, self.cancel) {
            Err(error) if error.is::<SetupFailed>() && self.subject.merged.is_some() => {
                Ok(Vec::new())
            }
            results => results.map_err(setup_error),
        }
    }

    pub fn compare(&self, base: Option<&Ran>, ran: &Ran) -> Comparison {
        let renames: Vec<_> = (self.result.changes.iter())
            .filter_map(|change| Some((change.old.clone()?.0, change.new.clone()?.0)))
            .filter(|(old, new)| old != new)
            .collect();
        baseline::compare(base.map(|base| &base.reading), &ran.reading, &renames)
    }

    fn excuse_merged(&self, graded: &mut Graded) -> Result<()> {
        let regressions = &mut graded.comparison.regressions;
        let Some(merged) = self
            .subject
            .merged
            .as_ref()
            .filter(|_| !regressions.is_empty())
        else {
            return Ok(());
        };
        for theirs in self.run_on_other(merged, std::slice::from_ref(&graded.probe))? {
            let also_new = self.compare(Some(&theirs), &graded.ran).regressions;
            regressions.retain(|new| {
                theirs.reading.is_readable() && also_new.iter().any(|also| also.text == new.text)
            });
        }
        Ok(())
    }

    fn rerun_if_flaky(&mut self, graded: &mut Graded) -> Result<()> {
        let suspects = |regressions: &[Regression]| -> Option<BTreeSet<String>> {
            let old_test = |new: &Regression| new.test.clone().filter(|_| new.passed_at_base);
            regressions.iter().map(old_test).collect()
        };
        let mut failed_before = BTreeSet::new();
        for _ in 0..RERUNS {
            match suspects(&graded.comparison.regressions) {
                Some(tests) if !tests.is_empty() && tests.is_disjoint(&failed_before) => {
                    failed_before.extend(tests);
                }
                _ => break,
            }
            graded.ran =
                (self.verifier).run_again(&self.subject.candidate, &graded.probe, self.cancel)?;
            graded.comparison = self.compare(graded.base.as_deref(), &graded.ran);
            self.excuse_merged(graded)?;
        }
        if graded.comparison.regressions.is_empty() {
            self.result.evidence.flaky.extend(failed_before);
        }
        Ok(())
    }

    fn record(&mut self, graded: Graded) {
        let Graded {
            probe,
            ran,
            comparison,
            ..
        } = &graded;
        let grade = if !comparison.regressions.is_empty() {
            self.result
                .failures
                .push(probe.failure(ran, &comparison.regressions));
            Grade::Failed
        } else if ran.reading.passed {
            Grade::Passed
        } else {
            Grade::Tolerated
        };
        if !ran.reading.is_readable() {
            self.result.unreadable.push(probe.failure(ran, &[]));
        }
        self.result.evidence.checks.push(probe.receipt(ran, grade));
        self.graded.push(graded);
    }
}

fn setup_output(failed: &SetupFailed) -> String {
    text::plain(&excerpt(&failed.log, &failed.root, &[], 3000))
}

fn setup_failure(failed: &SetupFailed) -> Failure {
    let evidence = format!(
        "After the change, {failed}, so no check could run. From its output:\n\n{}",
        fenced(&setup_output(failed))
    );
    Failure::new(failed.to_string(), evidence)
}

/// Gives a failed set-up its output and a next step. Other errors pass through.
pub fn setup_error(error: anyhow::Error) -> anyhow::Error {
    let failed = match error.downcast::<SetupFailed>() {
        Ok(failed) => failed,
        Err(error) => return error,
    };
    let output = setup_output(&failed);
    let otherwise = "or set `workspace.setup` in .ralph/config.json";
    match missing_toolchain(&output) {
        Some((program, install)) => anyhow::anyhow!(
            "the project's set-up needs {program}, which is not on PATH\nhelp: {install}, {otherwise}"
        ),
        None => anyhow::anyhow!(
            "{failed}\n{}\nhelp: make it work in a fresh clone, {otherwise}; the whole output is in {}",
            output.trim_end(),
            failed.log.display()
        ),
    }
}

//! Runs a project's checks on a copy of the checkout, and lists what is broken file by file.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use super::{placeholders, security};
use crate::process::Cancel;
use crate::project::Gate;
use crate::run::Project;
use crate::verify::readers::{Outcome, Reading, TestResult};
use crate::verify::{Grade, Probe, Receipt, Verifier, setup_error};
use crate::{scan, text};

#[derive(Default)]
pub struct Analysis {
    pub checks: Vec<Receipt>,
    pub warnings: Vec<String>,
    /// Red gates whose output does not account for the failure, with an excerpt of it.
    pub(super) unreadable: Vec<(Gate, String)>,
    pub(super) faults: Vec<Faults>,
}

pub(super) enum Check {
    /// With each file and scanner that a finding is from.
    Security(BTreeSet<(String, String)>),
    Findings(Gate),
    /// With the number of tests in each file that ran.
    Tests(Gate, BTreeMap<String, usize>),
    Placeholders,
}

/// What one check has to say.
pub(super) struct Faults {
    pub check: Check,
    pub by_file: BTreeMap<String, Vec<String>>,
    /// The gate is green once these are fixed.
    pub are_all: bool,
}

/// What a test is grouped by: its file, or else what it is compiled with.
pub(super) fn home_of(test: &TestResult) -> &str {
    test.file.as_deref().unwrap_or(&test.suite)
}

pub fn analyze(project: &Project, cancel: &Cancel) -> Result<Analysis> {
    let (source, policy) = (project.source()?, project.policy());
    let verifier = Verifier::new(&source, &policy, 1);
    let tree = scan::working_tree(&project.repo)?;
    let mut gates = verifier.recipe(&tree).gates;
    gates.retain(|gate| policy.runs(gate));
    let probes: Vec<_> = gates.iter().map(Probe::from).collect();
    let results = verifier.run(&tree, &probes, cancel).map_err(setup_error)?;

    let mut analysis = Analysis::default();
    if !project.config.verification.skips(scan::NAME) {
        let (findings, warnings) = security::audit(project, &source, &tree, cancel)?;
        analysis.warnings = warnings;
        let lines = findings
            .iter()
            .map(|it| (&*it.path, format!("{it} {}", it.hint)));
        let sources = findings
            .iter()
            .map(|it| (it.path.clone(), it.scanner.clone()));
        analysis.add(Check::Security(sources.collect()), true, lines);
    }
    let mut seen = HashSet::new();
    for ((gate, probe), ran) in gates.into_iter().zip(&probes).zip(&results) {
        if probe.lacks_a_tool(ran) {
            return Err(probe.missing_tool_error(ran));
        }
        let reading = &ran.reading;
        let grade = if reading.passed {
            Grade::Passed
        } else {
            Grade::Failed
        };
        analysis.checks.push(probe.receipt(ran, grade));
        if !reading.is_readable() {
            analysis
                .unreadable
                .push((gate, scan::mask(&ran.excerpt(&[], 1500)).into()));
        } else if !reading.passed {
            analysis.add_reading(gate, reading, &mut seen);
        }
    }
    let found = placeholders::find(&verifier.files(&tree), &project.place.package);
    let lines = found.iter().map(|it| {
        (
            &*it.path,
            format!("{}:{}: {}", it.path, it.line.unwrap_or(1), it.message),
        )
    });
    analysis.add(Check::Placeholders, true, lines);
    Ok(analysis)
}

impl Analysis {
    /// `seen` keeps a build from repeating the type checker's findings.
    fn add_reading(&mut self, gate: Gate, reading: &Reading, seen: &mut HashSet<String>) {
        let errors: Vec<_> = reading
            .errors()
            .map(|it| (&*it.file, it.to_string()))
            .collect();
        let count = errors.len();
        let errors: Vec<_> = errors
            .into_iter()
            .filter(|(_, line)| !seen.contains(line))
            .collect();
        seen.extend(errors.iter().map(|(_, line)| line.clone()));
        let are_all = errors.len() == count && reading.counts().failed == 0;
        self.add(Check::Findings(gate.clone()), are_all, errors);

        let mut sizes = BTreeMap::new();
        for test in reading
            .tests
            .iter()
            .filter(|it| matches!(it.outcome, Outcome::Passed | Outcome::Failed))
        {
            *sizes.entry(home_of(test).to_owned()).or_default() += 1;
        }
        let failed = reading
            .tests
            .iter()
            .filter(|it| it.outcome == Outcome::Failed);
        let lines = failed.map(|test| match test.message.trim() {
            "" => (home_of(test), test.id.clone()),
            message => (home_of(test), format!("{}: {message}", test.id)),
        });
        self.add(Check::Tests(gate, sizes), count == 0, lines);
    }

    fn add<'a>(
        &mut self,
        check: Check,
        are_all: bool,
        lines: impl IntoIterator<Item = (&'a str, String)>,
    ) {
        let mut by_file: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (file, line) in lines {
            // The task file will be committed, and a failing test may print a secret.
            let line = text::headline(&scan::mask(&line), 400);
            by_file.entry(file.into()).or_default().push(line);
        }
        if !by_file.is_empty() {
            self.faults.push(Faults {
                check,
                by_file,
                are_all,
            });
        }
    }
}

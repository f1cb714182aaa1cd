//! Runs a project's checks on a copy of the checkout, and lists what is broken file by file.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::{placeholders, security};
use crate::git::Repo;
use crate::process::Cancel;
use crate::project::{Crates, Files, Gate, GateKind};
use crate::run::Project;
use crate::verify::readers::{Outcome, Reading, TestResult};
use crate::verify::{Grade, Probe, Ran, Receipt, Verifier, setup_error};
use crate::{path, scan, text};

#[derive(Default)]
pub struct Analysis {
    pub checks: Vec<Receipt>,
    pub warnings: Vec<String>,
    /// Red gates whose output does not account for the failure, with why, and an excerpt.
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

impl Check {
    /// Lowest first: wrong behaviour comes before style.
    fn urgency(&self) -> u8 {
        match self {
            Check::Security(_) => 0,
            Check::Tests(..) => 1,
            Check::Findings(gate) if gate.kind != GateKind::Lint => 2,
            Check::Findings(_) => 3,
            Check::Placeholders => 4,
        }
    }
}

/// What one check has to say.
pub(super) struct Faults {
    pub check: Check,
    pub by_file: BTreeMap<String, Vec<String>>,
    /// The gate is green once these are fixed.
    pub are_all: bool,
}

/// Each test with what it is grouped by: its file, or else what it is compiled with.
pub(super) fn homes<'a>(
    reading: &'a Reading,
    files: &dyn Files,
    dir: &str,
) -> Vec<(String, &'a TestResult)> {
    let crates = LazyCell::new(|| Crates::in_dir(files, dir));
    let mut by_module = HashMap::new();
    let mut in_crate = |test: &'a TestResult| {
        if !matches!(test.tool.as_str(), "cargo test" | "nextest") {
            return None;
        }
        let path = test.id.strip_prefix(&test.suite)?.strip_prefix("::")?;
        let module = by_module.entry(test.id.strip_suffix(&test.name)?);
        module
            .or_insert_with(|| crates.file_of(&test.suite, path))
            .clone()
    };
    let with_home = |test: &'a TestResult| {
        let file = test.file.clone().or_else(|| in_crate(test));
        (file.unwrap_or_else(|| test.suite.clone()), test)
    };
    reading.tests.iter().map(with_home).collect()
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
    // What fails a check that has to turn green first needs no task of its own.
    let unreadable = results.iter().filter(|ran| !ran.reading.is_readable());
    let errors = unreadable.flat_map(|ran| ran.reading.errors());
    let mut seen: HashSet<_> = errors.map(ToString::to_string).collect();
    let files = verifier.files(&tree);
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
            analysis.add_unreadable(gate, ran);
        } else if !reading.passed {
            analysis.add_reading(gate, reading, &files, &mut seen);
        }
    }
    let found = placeholders::find(&files, &project.place.package);
    let lines = found.iter().map(|it| {
        (
            &*it.path,
            format!("{}:{}: {}", it.path, it.line.unwrap_or(1), it.message),
        )
    });
    analysis.add(Check::Placeholders, true, lines);
    analysis.drop_ignored_files(&project.repo)?;
    analysis.faults.sort_by_key(|faults| faults.check.urgency());
    Ok(analysis)
}

impl Analysis {
    /// No commit can mend what set-up or a build has generated.
    fn drop_ignored_files(&mut self, repo: &Repo) -> Result<()> {
        for faults in &mut self.faults {
            let Check::Findings(gate) = &faults.check else {
                continue;
            };
            let files = faults.by_file.keys().filter_map(|it| path::resolve("", it));
            let files: Vec<_> = files.filter(|file| !file.is_empty()).collect();
            let ignored = Vec::from_iter(repo.ignored(&files)?);
            if !ignored.is_empty() {
                faults.by_file.retain(|file, _| !ignored.contains(file));
                faults.are_all = false;
                self.warnings.push(format!(
                    "what the {} check finds in {} gets no task, because git ignores it",
                    gate.name,
                    text::one_line(&text::some_of(&ignored, 3))
                ));
            }
        }
        Ok(())
    }

    fn add_unreadable(&mut self, gate: Gate, ran: &Ran) {
        let problems = ran.reading.problems.iter();
        let problems: Vec<_> = problems.map(|it| scan::mask(&it.text)).collect();
        let why = text::one_line(&text::some_of(&problems, 3));
        let name = &gate.name;
        let mut warning = format!("the {name} check has to pass before other work can land: {why}");
        if ran.reading.problems.iter().any(|it| !it.is_stop) {
            warning += "\nhelp: if it passes in your checkout, it may need a file that git ignores; \
                        list that under `workspace.copy` in .ralph/config.json";
        }
        self.warnings.push(warning);
        let failed = ran.reading.tests.iter();
        let failed = failed.filter(|test| test.outcome == Outcome::Failed);
        let focus: Vec<_> = failed.map(|test| test.id.clone()).collect();
        let output = ran.excerpt(&focus, 2000);
        let account = format!("{why}\n\nFrom its output:\n\n{}", scan::mask(output.trim()));
        self.unreadable.push((gate, account));
    }

    /// `seen` keeps a build from repeating the type checker's findings.
    fn add_reading(
        &mut self,
        gate: Gate,
        reading: &Reading,
        files: &dyn Files,
        seen: &mut HashSet<String>,
    ) {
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

        let tests = homes(reading, files, &gate.dir);
        let mut sizes = BTreeMap::new();
        let has_run = |test: &TestResult| matches!(test.outcome, Outcome::Passed | Outcome::Failed);
        for (home, _) in tests.iter().filter(|(_, test)| has_run(test)) {
            *sizes.entry(home.clone()).or_default() += 1;
        }
        let failed = tests.iter().filter(|(_, it)| it.outcome == Outcome::Failed);
        let lines = failed.map(|(home, test)| match test.message.trim() {
            "" => (&**home, test.id.clone()),
            message => (&**home, format!("{}: {message}", test.id)),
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

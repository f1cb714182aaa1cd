//! What the readers learn from one run of a check.

use std::collections::BTreeMap;
use std::fmt;

use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Passed,
    Failed,
    Skipped,
    ExpectedFailure,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestResult {
    /// The same from run to run, but not always unique: two tests may share a name.
    pub id: String,
    /// Relative to the workspace root.
    pub file: Option<String>,
    pub outcome: Outcome,
    pub message: String,
    /// The end of the id, without file, class or module, but with any parameters.
    pub name: String,
    /// What is loaded or compiled as one: a file, a Go package, a Rust test binary.
    pub suite: String,
    pub tool: String,
}

/// One complaint of a linter, type checker or compiler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Finding {
    pub tool: String,
    /// Relative to the workspace root; empty for a finding about the whole project.
    pub file: String,
    /// From 1; 0 if the tool gives none.
    pub line: u32,
    pub column: u32,
    pub rule: String,
    pub message: String,
    /// It does not fail the command.
    pub is_warning: bool,
    /// The tool could not parse the file, so it reported nothing else there.
    pub hides_file: bool,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_str(), self.line) {
            ("", _) => {}
            (file, 0) => write!(f, "{file}: ")?,
            (file, line) => write!(f, "{file}:{line}: ")?,
        }
        f.write_str(&self.message)?;
        if !self.rule.is_empty() {
            write!(f, " [{}]", self.rule)?;
        }
        Ok(())
    }
}

/// A reason why the results are not the whole story: a crash, a compile error, an early stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub text: String,
    /// Empty if it concerns the command as a whole.
    pub tool: String,
    /// The run stopped because of a failure that it also reported.
    pub is_stop: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub expected_failures: usize,
}

impl Counts {
    pub fn of<'a>(tests: impl IntoIterator<Item = &'a TestResult>) -> Counts {
        let mut counts = Counts::default();
        for test in tests {
            *match test.outcome {
                Outcome::Passed => &mut counts.passed,
                Outcome::Failed => &mut counts.failed,
                Outcome::Skipped => &mut counts.skipped,
                Outcome::ExpectedFailure => &mut counts.expected_failures,
            } += 1;
        }
        counts
    }

    /// The tests whose result matters.
    pub fn ran(self) -> usize {
        self.passed.saturating_add(self.failed)
    }

    pub fn total(self) -> usize {
        let not_run = self.skipped.saturating_add(self.expected_failures);
        self.ran().saturating_add(not_run)
    }

    pub fn plus(self, other: Counts) -> Counts {
        self.combine(other, usize::saturating_add)
    }

    pub fn minus(self, other: Counts) -> Counts {
        self.combine(other, usize::saturating_sub)
    }

    fn combine(self, other: Counts, operation: fn(usize, usize) -> usize) -> Counts {
        Counts {
            passed: operation(self.passed, other.passed),
            failed: operation(self.failed, other.failed),
            skipped: operation(self.skipped, other.skipped),
            expected_failures: operation(self.expected_failures, other.expected_failures),
        }
    }
}

/// A test runner that was seen to finish.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Runner {
    /// How often the command started it.
    pub runs: usize,
    /// Tests that it counted without naming them.
    pub unnamed: Counts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    /// The command exited with 0.
    pub passed: bool,
    pub tests: Vec<TestResult>,
    pub findings: Vec<Finding>,
    pub problems: Vec<Problem>,
    pub runners: BTreeMap<String, Runner>,
}

impl Reading {
    /// Whether it is green, or red with failures that fully account for the exit code.
    pub fn is_readable(&self) -> bool {
        self.passed || (self.problems.is_empty() && self.has_failures())
    }

    /// For example "12 passed, 1 failed" or "3 findings"; empty if nothing was read.
    pub fn summary(&self) -> String {
        let counts = self.counts();
        let tests = [
            (counts.passed, "passed"),
            (counts.failed, "failed"),
            (counts.skipped, "skipped"),
            (counts.expected_failures, "expected to fail"),
        ];
        let tests = tests.iter().filter(|(count, _)| *count > 0);
        let mut parts: Vec<_> = tests.map(|(n, word)| format!("{n} {word}")).collect();
        let errors = self.errors().count();
        for (count, noun) in [
            (errors, "finding"),
            (self.findings.len() - errors, "warning"),
        ] {
            if count > 0 {
                parts.push(text::count(count, noun));
            }
        }
        parts.join(", ")
    }

    /// All tests, named or not.
    pub fn counts(&self) -> Counts {
        let unnamed = self.runners.values().map(|runner| runner.unnamed);
        unnamed.fold(Counts::of(&self.tests), Counts::plus)
    }

    /// The findings that are not warnings.
    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.is_warning)
    }

    pub(super) fn has_failures(&self) -> bool {
        self.counts().failed > 0 || self.errors().next().is_some()
    }
}

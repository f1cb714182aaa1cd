//! Compares a check's reading with the base's, so that only what is new blocks.

mod matching;

use std::collections::HashSet;

use super::readers::text::pattern;
use super::readers::{Counts, Outcome, Reading, TestResult};
use crate::text;
use matching::Renames;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Regression {
    /// One line for people and agents.
    pub text: String,
    /// The test's id, if this is a failed test.
    pub test: Option<String>,
    pub passed_at_base: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    Gone,
    Skipped,
    ExpectedFailure,
}

/// A test that ran at the base and no longer does.
///
/// Where a runner only counts its tests, one entry stands for all that it lost, and has no name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostTest {
    pub id: String,
    pub file: Option<String>,
    /// The bare name, as in the source.
    pub name: String,
    pub how: Loss,
    pub passed_at_base: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Comparison {
    /// Empty if the gate passes.
    pub regressions: Vec<Regression>,
    /// Old findings and failures that are still there.
    pub tolerated: usize,
    pub lost: Vec<LostTest>,
    /// Tests that the base lacks.
    pub added: Vec<TestResult>,
}

/// Compares `new` with `base`. Without a base the gate is new, and everything counts.
pub fn compare(base: Option<&Reading>, new: &Reading, renames: &[(String, String)]) -> Comparison {
    let nothing = Reading {
        passed: true,
        ..Reading::default()
    };
    let mut judge = Judge {
        base: base.unwrap_or(&nothing),
        new,
        renames: Renames::new(renames),
        result: Comparison::default(),
        cut_off: None,
    };
    judge.problems();
    judge.findings();
    judge.tests();
    judge.whole_run();
    judge.result
}

struct Judge<'a> {
    base: &'a Reading,
    new: &'a Reading,
    renames: Renames<'a>,
    result: Comparison,
    /// Says that a failure kept tests of the base from running.
    cut_off: Option<String>,
}

impl Judge<'_> {
    fn regress(&mut self, text: String) {
        self.result.regressions.push(Regression {
            text,
            test: None,
            passed_at_base: false,
        });
    }

    /// Problems count even if the base has them, unless the command passed in spite of them.
    fn new_problems(&self, is_stop: bool) -> Vec<String> {
        let was_accepted =
            |problem| self.new.passed && self.base.passed && self.base.problems.contains(problem);
        let problems = self.new.problems.iter();
        let problems =
            problems.filter(|problem| problem.is_stop == is_stop && !was_accepted(problem));
        problems.map(|problem| problem.text.clone()).collect()
    }

    fn problems(&mut self) {
        for text in self.new_problems(false) {
            self.regress(text);
        }
    }

    /// What is wrong with the run itself. A new failure explains these, and may prove to be flaky.
    fn whole_run(&mut self) {
        if !self.result.regressions.is_empty() {
            return;
        }
        let (base, new) = (self.base, self.new);
        let ran_at_base = base.counts().ran();
        let mut texts = self.new_problems(true);
        texts.extend(self.cut_off.take());
        if ran_at_base > 0 && new.counts().ran() == 0 {
            texts.push(format!("no tests ran, where the base ran {ran_at_base}"));
        }
        if texts.is_empty() && !new.is_readable() {
            texts.push("the command failed, and its output names no failed test or finding".into());
        }
        if texts.is_empty() && base.passed && !new.passed {
            texts.push("the command passed at the base, and now fails".into());
            texts.extend(new.errors().map(ToString::to_string));
        }
        texts.into_iter().for_each(|text| self.regress(text));
    }

    fn findings(&mut self) {
        let errors: Vec<_> = self.new.errors().collect();
        let mut fresh = matching::new_findings(&self.base.findings, &errors, &self.renames);
        // The base's linter could not look into a file that it could not parse.
        let unparsed = |reading: &Reading| -> HashSet<String> {
            let findings = reading.findings.iter().filter(|finding| finding.hides_file);
            findings
                .map(|finding| self.renames.path(&finding.file).to_owned())
                .collect()
        };
        let repaired = &unparsed(self.base) - &unparsed(self.new);
        fresh.retain(|finding| !repaired.contains(&finding.file));
        self.result.tolerated += errors.len() - fresh.len();
        for finding in fresh {
            self.regress(finding.to_string());
        }
    }

    fn tests(&mut self) {
        let (base, new) = (self.base, self.new);
        let is_broken = [true, false]
            .iter()
            .any(|&is_stop| !self.new_problems(is_stop).is_empty());
        let pairing = matching::pair_tests(&base.tests, &new.tests, &self.renames);
        for &(old, test) in &pairing.pairs {
            match (old.outcome, test.outcome) {
                (Outcome::Failed, Outcome::Failed) => self.result.tolerated += 1,
                (_, Outcome::Failed) => self.fail(test, old.outcome == Outcome::Passed),
                (_, Outcome::Skipped) => self.lose(old, Loss::Skipped),
                (_, Outcome::ExpectedFailure) => self.lose(old, Loss::ExpectedFailure),
                (_, Outcome::Passed) => {}
            }
        }
        self.unmatched(&pairing.added);
        // After a crash, every test that it kept from running would look deleted.
        if !is_broken {
            self.missing(&pairing.missing);
            self.missing_by_count();
        }
    }

    /// Judges tests that the base did not name.
    fn unmatched(&mut self, tests: &[&TestResult]) {
        let has_grown = self.new.counts().total() > self.base.counts().total();
        for &test in tests {
            let was_counted = unnamed(self.base, &test.tool).passed > 0 && !has_grown;
            if test.outcome == Outcome::Failed {
                self.fail(test, was_counted);
            }
            if !was_counted {
                self.result.added.push(test.clone());
            }
        }
    }

    /// Judges tests that the base named and the new run does not.
    fn missing(&mut self, tests: &[&TestResult]) {
        for &old in tests
            .iter()
            .filter(|old| unnamed(self.new, &old.tool).passed == 0)
        {
            if old.outcome == Outcome::Passed && self.ran_less_often(&old.tool) {
                self.cut_off(&old.id);
            } else {
                self.lose(old, Loss::Gone);
            }
        }
    }

    fn cut_off(&mut self, tests: &str) {
        let text =
            || format!("the run stopped at a failure, before {tests}, which ran at the base");
        self.cut_off.get_or_insert_with(text);
    }

    /// Judges runners that count tests without naming them.
    fn missing_by_count(&mut self) {
        for tool in self.base.runners.keys() {
            let counts = |reading: &Reading| {
                Counts::of(reading.tests.iter().filter(|test| test.tool == *tool))
                    .plus(unnamed(reading, tool))
            };
            let (before, after) = (counts(self.base), counts(self.new));
            let is_counted = unnamed(self.base, tool).passed + unnamed(self.new, tool).passed > 0;
            // Plain `go test` counts packages, and the tests may have moved to another runner.
            let is_comparable =
                tool != "go test" && self.new.counts().ran() < self.base.counts().ran();
            if !is_counted || !is_comparable || after.ran() >= before.ran() {
                continue;
            }
            let tests = format!(
                "{} of {tool}",
                text::count(before.ran() - after.ran(), "test")
            );
            if self.ran_less_often(tool) {
                self.cut_off(&tests);
                continue;
            }
            let how = match after.minus(before) {
                Counts { skipped: 1.., .. } => Loss::Skipped,
                Counts {
                    expected_failures: 1..,
                    ..
                } => Loss::ExpectedFailure,
                _ => Loss::Gone,
            };
            let passed_at_base = after.passed < before.passed;
            self.result.lost.push(LostTest {
                id: tests,
                file: None,
                name: String::new(),
                how,
                passed_at_base,
            });
        }
    }

    /// Whether the command failed before it started `tool` as often as at the base.
    fn ran_less_often(&self, tool: &str) -> bool {
        let runs = |reading: &Reading| reading.runners.get(tool).map_or(0, |runner| runner.runs);
        !self.new.passed && runs(self.new) < runs(self.base)
    }

    fn fail(&mut self, test: &TestResult, passed_at_base: bool) {
        let regression = Regression {
            text: failure_text(test),
            test: Some(test.id.clone()),
            passed_at_base,
        };
        self.result.regressions.push(regression);
    }

    fn lose(&mut self, old: &TestResult, how: Loss) {
        // A hook is listed among the tests only while it is broken.
        let hook = pattern!(r#""(before|after)( all| each)?" hook"#);
        let was_hook = old.outcome == Outcome::Failed && hook.is_match(&old.name);
        if matches!(old.outcome, Outcome::Passed | Outcome::Failed) && !was_hook {
            self.result.lost.push(LostTest {
                id: old.id.clone(),
                file: old.file.clone(),
                name: bare_name(old).to_owned(),
                how,
                passed_at_base: old.outcome == Outcome::Passed,
            });
        }
    }
}

fn unnamed(reading: &Reading, tool: &str) -> Counts {
    reading
        .runners
        .get(tool)
        .map(|runner| runner.unnamed)
        .unwrap_or_default()
}

fn failure_text(test: &TestResult) -> String {
    match test.message.as_str() {
        "" => format!("{} failed", test.id),
        message => format!("{} failed: {message}", test.id),
    }
}

/// The name without pytest's parameters or Go's subtests.
fn bare_name(test: &TestResult) -> &str {
    let end = match test.tool.as_str() {
        "pytest" => test.name.find('['),
        "go test" => test.name.find('/'),
        _ => None,
    };
    &test.name[..end.unwrap_or(test.name.len())]
}

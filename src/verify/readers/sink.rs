//! Collects what the readers find, free of the workspace's location and within a memory limit.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use super::text::{Place, Root, shorten};
use super::{Counts, Finding, Outcome, Output, Problem, Reading, TestResult};
use crate::text;

/// The bytes of tests that one reading may hold: about 200,000 of them.
const BUDGET: usize = 96 << 20;
const FINDING_LIMIT: usize = 100_000;
const TOO_MUCH: &str = "the output holds more results than Ralph can compare";
const MESSAGE_LIMIT: usize = 400;
const PROBLEM_LIMIT: usize = 1000;

pub struct Sink<'a> {
    pub output: &'a Output<'a>,
    pub reading: Reading,
    root: Root,
    spent: usize,
    hasher: RandomState,
    seen_findings: HashSet<u64>,
}

impl<'a> Sink<'a> {
    pub fn new(output: &'a Output<'a>) -> Sink<'a> {
        Sink {
            output,
            reading: Reading {
                passed: output.exit_code == Some(0),
                ..Reading::default()
            },
            root: Root::new(output.root),
            spent: 0,
            hasher: RandomState::new(),
            seen_findings: HashSet::new(),
        }
    }

    /// Where a path that the command printed is on disk.
    pub fn locate(&self, path: &str) -> PathBuf {
        self.output.root.join(self.output.dir).join(path)
    }

    /// The real path of a file that the check owns. Ralph reads outside the sandbox, so neither a
    /// link nor a printed path may lead it elsewhere.
    pub fn own_file(&self, path: &Path) -> Option<PathBuf> {
        let file = path.canonicalize().ok().filter(|file| file.is_file())?;
        let homes = [self.output.root, self.output.scratch].into_iter();
        let mut homes = homes.filter_map(|home| home.canonicalize().ok());
        homes.any(|home| file.starts_with(home)).then_some(file)
    }

    /// A path that the command printed, relative to the workspace root.
    pub fn path(&self, path: &str) -> String {
        let path = path.strip_prefix("file://").unwrap_or(path);
        if path.starts_with('/') {
            return self.root.strip(path);
        }
        let mut parts = Vec::new();
        for part in self.output.dir.split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
                _ => parts.push(part),
            }
        }
        parts.join("/")
    }

    pub fn message(&self, text: &str) -> String {
        shorten(self.root.strip(text).trim(), MESSAGE_LIMIT)
    }

    /// Whether there is room to hold `text` as one more result. Readers ask before they keep any.
    pub fn has_room(&mut self, text: &str) -> bool {
        let had_room = self.spent <= BUDGET;
        self.spent = self.spent.saturating_add(3 * text.len() + 256);
        if had_room && self.spent > BUDGET {
            self.problem("", TOO_MUCH);
        }
        self.spent <= BUDGET
    }

    /// A test whose id is `suite`, `path` and nothing else. `path` ends in the test's own name.
    pub fn test(
        &self,
        suite: &str,
        path: &[&str],
        separator: &str,
        outcome: Outcome,
    ) -> TestResult {
        let suite_part = Some(suite).filter(|suite| !suite.is_empty());
        let parts: Vec<_> = suite_part.iter().chain(path).copied().collect();
        TestResult {
            id: self.root.strip(&parts.join(separator)),
            file: None,
            outcome,
            message: String::new(),
            name: self.root.strip(path.last().unwrap_or(&suite)),
            suite: suite.to_owned(),
            tool: String::new(),
        }
    }

    /// Like [`Sink::test`], where the suite is a file as the command printed it.
    pub fn test_in(
        &self,
        file: &str,
        path: &[&str],
        separator: &str,
        outcome: Outcome,
    ) -> TestResult {
        let file = self.path(file);
        let test = self.test(&file, path, separator, outcome);
        TestResult {
            file: Some(file),
            ..test
        }
    }

    /// Records one finished run. The runner's own `totals` outrank lines that a test could print.
    pub fn run(&mut self, tool: &str, mut tests: Vec<TestResult>, totals: Option<Counts>) {
        if totals.is_some_and(|totals| totals.failed == 0) {
            tests.retain(|test| test.outcome != Outcome::Failed);
        }
        let unnamed = totals.unwrap_or_default().minus(Counts::of(&tests));
        if unnamed.failed > 0 {
            let failures = text::count(unnamed.failed, "failure");
            self.problem(
                tool,
                &format!("{tool} counted {failures} that it did not name"),
            );
        }
        let runner = self.reading.runners.entry(tool.to_owned()).or_default();
        runner.runs += 1;
        runner.unnamed = runner.unnamed.plus(unnamed);
        for test in tests {
            let tool = tool.to_owned();
            self.reading.tests.push(TestResult { tool, ..test });
        }
    }

    /// Counts the runs of `tool` as one, for a tool that reports each package by itself.
    pub fn merge_runs(&mut self, tool: &str) {
        if let Some(runner) = self.reading.runners.get_mut(tool) {
            runner.runs = 1;
        }
    }

    pub fn finding(&self, tool: &str, place: Place, rule: &str, message: &str) -> Finding {
        Finding {
            tool: tool.to_owned(),
            file: if place.file.is_empty() {
                String::new()
            } else {
                self.path(place.file)
            },
            line: place.line,
            column: place.column,
            rule: rule.to_owned(),
            message: self.message(message),
            ..Finding::default()
        }
    }

    /// Keeps a finding, unless it repeats one at the very same place, as builds of two targets do.
    pub fn report(&mut self, finding: Finding) {
        if self.reading.findings.len() == FINDING_LIMIT {
            if !self.reading.passed {
                self.problem("", TOO_MUCH);
            }
        } else if self.seen_findings.insert(self.hasher.hash_one(&finding)) || finding.column == 0 {
            self.reading.findings.push(finding);
        }
    }

    pub fn has_reported(&self, finding: &Finding) -> bool {
        self.seen_findings.contains(&self.hasher.hash_one(finding))
    }

    pub fn problem(&mut self, tool: &str, text: &str) {
        self.add_problem(tool, text, false);
    }

    /// A failure kept the rest of the check from running.
    pub fn stop(&mut self, tool: &str, text: &str) {
        self.add_problem(tool, text, true);
    }

    fn add_problem(&mut self, tool: &str, text: &str, is_stop: bool) {
        let problem = Problem {
            text: self.message(text),
            tool: tool.to_owned(),
            is_stop,
        };
        let problems = &mut self.reading.problems;
        if problems.len() < PROBLEM_LIMIT && !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    /// A test file, as the command printed it, that could not be loaded.
    pub fn broken_file(&mut self, tool: &str, file: &str) {
        let file = self.path(file);
        self.problem(tool, &format!("the tests in {file} could not be run"));
    }

    pub fn stopped_early(&mut self, tool: &str) {
        self.stop(
            tool,
            &format!("{tool} stopped at a failure, before all tests had run"),
        );
    }

    pub fn skipped_step(&mut self, step: &str) {
        self.stop(
            "",
            &format!("`{step}` did not run, because a command before it failed"),
        );
    }

    /// `suite` may be empty.
    pub fn unfinished(&mut self, tool: &str, suite: &str) {
        let what = format!("{tool} {suite}");
        self.problem(
            tool,
            &format!("{} ended before it reported all its tests", what.trim_end()),
        );
    }
}

//! Vitest: a line per test when verbose, a `FAIL` block per failure, and the closing counts.

use std::collections::HashMap;

use super::text::{count_of, is_script, pattern};
use super::{Counts, Outcome, Reader, Sink, TestResult};

const TOOL: &str = "vitest";

#[derive(Default)]
pub struct Vitest {
    tests: Vec<TestResult>,
    /// Where each failure of the verbose list is in `tests`.
    listed_failures: HashMap<String, usize>,
    section: Section,
    awaiting_message: Vec<usize>,
    /// Between the banner and the counts, whatever Vitest did not write is a test's own output.
    has_banner: bool,
    has_counted_files: bool,
    is_cut_short: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Progress,
    FailedSuites,
    FailedTests,
}

impl Reader for Vitest {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if line.starts_with(" RUN  v") {
            self.has_banner = true;
        } else if self.has_banner && line.starts_with("No test files found") {
            std::mem::take(self).close("", sink);
        } else if let Some(counts) = line.strip_prefix(" Test Files  ") {
            self.has_counted_files = true;
            self.is_cut_short = is_cut_short(counts);
        } else if let Some(counts) = line
            .strip_prefix("      Tests  ")
            .filter(|_| self.has_counted_files)
        {
            std::mem::take(self).close(counts, sink);
        } else if line.starts_with("Vitest caught ") && line.contains(" unhandled error") {
            sink.problem(TOOL, "vitest caught an error outside any test");
        } else if line.starts_with('⎯') && line.contains(" Failed Suites ") {
            self.section = Section::FailedSuites;
        } else if line.starts_with('⎯') && line.contains(" Failed Tests ") {
            self.section = Section::FailedTests;
        } else if self.section == Section::Progress {
            return self.progress(line, sink).is_some() || self.has_banner;
        } else if let Some(title) = line.strip_prefix(" FAIL  ") {
            self.failure(title, sink);
        } else {
            // Tests that fail alike share one message.
            for position in self.awaiting_message.drain(..) {
                self.tests[position].message = sink.message(line);
            }
        }
        true
    }

    fn finish(&mut self, sink: &mut Sink) {
        if self.has_banner {
            sink.unfinished(TOOL, "");
        }
    }
}

impl Vitest {
    fn progress(&mut self, line: &str, sink: &mut Sink) -> Option<()> {
        let (outcome, title) = match line.strip_prefix(' ')?.split_once(' ')? {
            ("✓", title) => (Outcome::Passed, title),
            ("×", title) => (Outcome::Failed, title),
            ("↓" | "□", title) => (Outcome::Skipped, title),
            _ => return None,
        };
        let measures =
            pattern!(r"( [0-9.]+m?s)?( \((retry|repeat) x[0-9]+\))*( [0-9]+ MB heap used)?$");
        let title = match outcome {
            Outcome::Skipped => title,
            _ => &title[..measures.find(title)?.start()],
        };
        let test = test(title, outcome, sink)?;
        if outcome == Outcome::Failed {
            self.listed_failures
                .insert(test.id.clone(), self.tests.len());
        }
        self.tests.push(test);
        Some(())
    }

    fn failure(&mut self, title: &str, sink: &mut Sink) {
        if self.section == Section::FailedSuites {
            let title = without_project(title);
            let file = title
                .split(" > ")
                .next()
                .and_then(|file| file.split(" [ ").next());
            sink.broken_file(TOOL, file.unwrap_or(title));
        } else if let Some(test) = test(title, Outcome::Failed, sink) {
            if self.listed_failures.is_empty() {
                self.awaiting_message.push(self.tests.len());
                self.tests.push(test);
            } else {
                self.awaiting_message
                    .extend(self.listed_failures.get(&test.id));
            }
        }
    }

    fn close(self, counts: &str, sink: &mut Sink) {
        let totals = totals(counts);
        if totals.failed > 0 && (self.is_cut_short || is_cut_short(counts)) {
            sink.stopped_early(TOOL);
        }
        sink.run(TOOL, self.tests, Some(totals));
    }
}

fn test(title: &str, outcome: Outcome, sink: &mut Sink) -> Option<TestResult> {
    let (file, path) = without_project(title).split_once(" > ")?;
    // With `includeTaskLocation` the file has a line and a column.
    let file = file
        .split(':')
        .next()
        .filter(|file| is_script(file) && sink.has_room(title))?;
    Some(sink.test_in(file, &path.split(" > ").collect::<Vec<_>>(), " > ", outcome))
}

fn without_project(title: &str) -> &str {
    let after_project = title
        .strip_prefix('|')
        .and_then(|rest| rest.split_once("| "));
    after_project.map_or(title, |(_, rest)| rest)
}

fn totals(counts: &str) -> Counts {
    Counts {
        passed: count_of(counts, "passed") + count_of(counts, "expected fail"),
        failed: count_of(counts, "failed"),
        skipped: count_of(counts, "skipped") + count_of(counts, "todo"),
        expected_failures: 0,
    }
}

/// Whether counts such as `1 failed | 1 passed (5)` fall short of their total.
fn is_cut_short(counts: &str) -> bool {
    let total = counts
        .rsplit_once('(')
        .and_then(|(_, total)| total.strip_suffix(')')?.parse().ok());
    total.is_some_and(|total: usize| totals(counts).total() < total)
}

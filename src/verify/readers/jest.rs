//! Jest: a header per file, the tree of tests when verbose, and a `●` block per failure.

use std::collections::HashMap;

use super::text::{count_of, indent, is_script, without_duration};
use super::{Counts, Outcome, Reader, Sink, TestResult};

const TOOL: &str = "jest";

#[derive(Default)]
pub struct Jest {
    tests: Vec<TestResult>,
    broken_files: Vec<String>,
    file: Option<File>,
    /// Long runs end by repeating their failures.
    in_recap: bool,
    is_cut_short: bool,
    has_counted_files: bool,
}

#[derive(Default)]
struct File {
    path: String,
    /// The position of each failed test of the tree, by id.
    failed: HashMap<String, usize>,
    in_tree: bool,
    has_tree: bool,
    groups: Vec<String>,
    awaiting_message: Option<usize>,
}

impl Reader for Jest {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if let Some(counts) = line.strip_prefix("Test Suites: ") {
            let total = counts
                .rsplit(' ')
                .nth(1)
                .and_then(|total| total.parse().ok());
            let done = ["failed", "passed", "skipped"].map(|word| count_of(counts, word));
            self.is_cut_short =
                total.is_some_and(|total: usize| done.iter().sum::<usize>() < total);
            self.has_counted_files = true;
        } else if let Some(counts) = line
            .strip_prefix("Tests: ")
            .filter(|_| self.has_counted_files)
        {
            std::mem::take(self).close(counts, sink);
        } else if line == "Summary of all failing tests" {
            (self.in_recap, self.file) = (true, None);
        } else if let Some(path) = header(line, sink).filter(|_| !self.in_recap) {
            self.file = Some(File {
                path: path.to_owned(),
                in_tree: true,
                ..File::default()
            });
        } else {
            return self.body(line, sink);
        }
        true
    }
}

impl Jest {
    fn body(&mut self, line: &str, sink: &mut Sink) -> bool {
        let Some(file) = &mut self.file else {
            return self.in_recap;
        };
        if !line.starts_with("  ") {
            file.in_tree = false;
            return false;
        }
        if let Some(title) = line.strip_prefix("  ● ").filter(|_| sink.has_room(line)) {
            file.in_tree = false;
            match title {
                "Console" => {}
                "Test suite failed to run" => self.broken_files.push(file.path.clone()),
                _ => file.failure(title, &mut self.tests, sink),
            }
        } else if file.in_tree && sink.has_room(line) {
            let test = file.tree_line(line, sink);
            if let Some(test) = test.as_ref().filter(|it| it.outcome == Outcome::Failed) {
                file.failed
                    .entry(test.id.clone())
                    .or_insert(self.tests.len());
            }
            self.tests.extend(test);
        } else if let Some(position) = file.awaiting_message.take() {
            self.tests[position].message = sink.message(line);
        } else {
            return false;
        }
        true
    }

    fn close(self, counts: &str, sink: &mut Sink) {
        for file in &self.broken_files {
            sink.broken_file(TOOL, file);
        }
        if self.is_cut_short {
            sink.stopped_early(TOOL);
        }
        let totals = Counts {
            passed: count_of(counts, "passed"),
            failed: count_of(counts, "failed"),
            skipped: count_of(counts, "skipped") + count_of(counts, "todo"),
            expected_failures: 0,
        };
        sink.run(TOOL, self.tests, Some(totals));
    }
}

impl File {
    fn tree_line(&mut self, line: &str, sink: &Sink) -> Option<TestResult> {
        self.groups.truncate(indent(line) / 2 - 1);
        let text = line.trim_start();
        let (outcome, name) = match text.split_once(' ').unwrap_or((text, "")) {
            ("✓" | "√", name) => (Outcome::Passed, name),
            ("✕" | "×", name) => (Outcome::Failed, name),
            ("○", name) => (
                Outcome::Skipped,
                name.strip_prefix("skipped ").unwrap_or(name),
            ),
            ("✎", name) => (Outcome::Skipped, name.strip_prefix("todo ").unwrap_or(name)),
            _ => {
                self.groups.push(text.to_owned());
                return None;
            }
        };
        self.has_tree = true;
        let name = without_duration(name).unwrap_or(name);
        let path: Vec<_> = self
            .groups
            .iter()
            .map(String::as_str)
            .chain([name])
            .collect();
        Some(sink.test_in(&self.path, &path, " > ", outcome))
    }

    fn failure(&mut self, title: &str, tests: &mut Vec<TestResult>, sink: &Sink) {
        let path: Vec<_> = title.split(" › ").collect();
        let failure = sink.test_in(&self.path, &path, " > ", Outcome::Failed);
        self.awaiting_message = if self.has_tree {
            self.failed.get(&failure.id).copied()
        } else {
            tests.push(failure);
            Some(tests.len() - 1)
        };
    }
}

/// The file in `FAIL project src/a.test.js (5.2 s)`.
fn header<'a>(line: &'a str, sink: &Sink) -> Option<&'a str> {
    // With colours on, the verdict is padded.
    let line = line
        .strip_prefix(' ')
        .filter(|line| line.contains("  "))
        .unwrap_or(line);
    let rest = line
        .strip_prefix("PASS ")
        .or(line.strip_prefix("FAIL "))?
        .trim_start();
    let details = rest.rsplit_once(" (").filter(|_| rest.ends_with(')'));
    let path = Some(details.map_or(rest, |(path, _)| path))
        .filter(|path| is_script(path) && !path.contains(" > "))?;
    match path.split_once(' ') {
        Some((_project, file)) if !sink.locate(path).exists() => Some(file.trim_start()),
        _ => Some(path),
    }
}

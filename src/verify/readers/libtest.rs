//! `cargo test`: Rust's built-in test harness, one binary after another.

use std::collections::HashMap;

use super::text::{count_of, leading_number};
use super::{Counts, Outcome, Reader, Sink, TestResult};

const TOOL: &str = "cargo test";

#[derive(Default)]
pub struct Libtest {
    /// The binary that cargo announced last. With `-q` it announces none.
    suite: String,
    file: Option<String>,
    run: Option<Run>,
    has_stopped: bool,
}

#[derive(Default)]
struct Run {
    expected: usize,
    tests: Vec<TestResult>,
    past_progress: bool,
    /// The last list under `failures:`, which is the harness's own.
    failures: Vec<String>,
    in_list: bool,
    messages: HashMap<String, String>,
    /// The test whose captured output is being shown, and whether it has just panicked.
    showing: Option<(String, bool)>,
}

impl Reader for Libtest {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let is_showing_output = self.run.as_ref().is_some_and(|run| run.past_progress);
        if !is_showing_output && self.cargo_line(line, sink) {
            return true;
        }
        let Some(run) = &mut self.run else {
            let start = line.strip_prefix("running ").and_then(leading_number);
            if let Some((expected, " test" | " tests")) = start {
                self.run = Some(Run {
                    expected: expected as usize,
                    ..Run::default()
                });
            }
            return self.run.is_some();
        };
        if let Some(totals) = totals(line).filter(|totals| totals.total() == run.expected) {
            self.close(totals, sink);
        } else if line == "failures:" || line == "successes:" {
            run.past_progress = true;
            run.in_list = line == "failures:";
            run.failures.clear();
        } else if run.past_progress {
            run.details(line, sink);
        } else if let Some((name, status)) = line
            .strip_prefix("test ")
            .and_then(|rest| rest.split_once(" ..."))
            && status != " FAILED"
            && sink.has_room(name)
        {
            let outcome = if status.starts_with(" ignored") {
                Outcome::Skipped
            } else {
                Outcome::Passed
            };
            run.tests.push(test(&self.suite, name, outcome, sink));
        }
        true
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.abandon(sink);
        if self.has_stopped {
            let text =
                "cargo test stopped at the first target that failed: it needs --no-fail-fast";
            sink.stop(TOOL, text);
        }
    }
}

impl Libtest {
    fn abandon(&mut self, sink: &mut Sink) {
        if self.run.take().is_some() {
            sink.unfinished(TOOL, &self.suite);
        }
    }

    fn cargo_line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if let Some((target, binary)) = line
            .strip_prefix("     Running ")
            .and_then(|rest| rest.rsplit_once(" ("))
        {
            self.abandon(sink);
            let binary = crate::path::file_name(binary);
            let name = binary.rsplit_once('-').map_or(binary, |(name, _hash)| name);
            // A unit test may be in any file of its crate.
            self.suite = match target.strip_prefix("unittests ") {
                Some(root) if !root.ends_with("lib.rs") => format!("{name}(bin)"),
                _ => name.to_owned(),
            };
            self.file = sink.locate(target).is_file().then(|| sink.path(target));
        } else if let Some(name) = line.strip_prefix("   Doc-tests ") {
            self.abandon(sink);
            (self.suite, self.file) = (format!("{name}(doc)"), None);
        } else if line.starts_with("error: test failed, to rerun") {
            self.abandon(sink);
            self.has_stopped = true;
        } else if line.starts_with("error: ")
            && (line.ends_with(" target failed:") || line.ends_with(" targets failed:"))
        {
            // Only `--no-fail-fast` ends with this list.
            self.has_stopped = false;
        } else if line.starts_with("  process didn't exit successfully: ")
            && line.contains("/deps/")
        {
            self.run = None;
            sink.unfinished(TOOL, &self.suite);
        } else {
            return false;
        }
        true
    }

    fn close(&mut self, totals: Counts, sink: &mut Sink) {
        let Some(mut run) = self.run.take() else {
            return;
        };
        // With `--nocapture`, a failed test's line ends in its output and looked like a pass.
        let mut positions: HashMap<String, usize> = HashMap::new();
        if totals.passed < Counts::of(&run.tests).passed {
            positions.extend(run.tests.iter().map(|test| test.id.clone()).zip(0..));
        }
        for name in &run.failures {
            let mut failure = test(&self.suite, name, Outcome::Failed, sink);
            failure.message = run.messages.remove(name).unwrap_or_default();
            match positions.remove(&failure.id) {
                Some(position) => run.tests[position] = failure,
                None => run.tests.push(failure),
            }
        }
        for test in &mut run.tests {
            test.file = test.file.take().or_else(|| self.file.clone());
        }
        sink.run(TOOL, run.tests, Some(totals));
        sink.merge_runs(TOOL);
    }
}

impl Run {
    fn details(&mut self, line: &str, sink: &mut Sink) {
        if let Some(name) = line.strip_prefix("    ").filter(|_| self.in_list) {
            if sink.has_room(name) {
                self.failures.push(name.to_owned());
            }
            return;
        }
        self.in_list = false;
        if let Some(name) = line
            .strip_prefix("---- ")
            .and_then(|rest| rest.strip_suffix(" stdout ----"))
        {
            self.showing = Some((name.to_owned(), false));
        } else if let Some((name, has_panicked)) = &mut self.showing {
            if (*has_panicked || line.starts_with("Error: ")) && sink.has_room(line) {
                self.messages.insert(name.clone(), sink.message(line));
            } else if (line.starts_with("  left: ") || line.starts_with(" right: "))
                && let Some(message) = self.messages.get_mut(name)
            {
                *message = sink.message(&format!("{message}, {}", line.trim_start()));
            }
            *has_panicked = line.starts_with("thread '") && line.contains(" panicked at ");
        }
    }
}

fn test(suite: &str, name: &str, outcome: Outcome, sink: &Sink) -> TestResult {
    // A doctest is `src/lib.rs - add (line 3)`, and its line moves.
    if let Some((place, _)) = name.rsplit_once("(line ")
        && let Some((file, item)) = place.split_once(" - ")
    {
        let item = format!("{item}(doctest)");
        return TestResult {
            suite: suite.to_owned(),
            ..sink.test_in(file, &[&item], " - ", outcome)
        };
    }
    let path: Vec<_> = name
        .trim_end_matches(" - should panic")
        .split("::")
        .collect();
    sink.test(suite, &path, "::", outcome)
}

fn totals(line: &str) -> Option<Counts> {
    let (_verdict, counts) = line.strip_prefix("test result: ")?.split_once(". ")?;
    Some(Counts {
        passed: count_of(counts, "passed") + count_of(counts, "measured"),
        failed: count_of(counts, "failed"),
        skipped: count_of(counts, "ignored"),
        expected_failures: 0,
    })
}

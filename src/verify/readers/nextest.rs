//! `cargo nextest run`: a status line per test, between `Starting` and `Summary`.

use std::collections::BTreeMap;

use super::text::count_of;
use super::{Counts, Outcome, Reader, Sink, TestResult};

const TOOL: &str = "nextest";

#[derive(Default)]
pub struct Nextest {
    /// By id, so that a retry replaces the attempt before it.
    tests: Option<BTreeMap<String, TestResult>>,
    /// The failed test whose output is being shown.
    showing: Option<String>,
    has_panicked: bool,
}

impl Reader for Nextest {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let Some(tests) = &mut self.tests else {
            if line.starts_with("    Starting ")
                && line.contains(" across ")
                && line.contains(" binar")
            {
                self.tests = Some(BTreeMap::new());
            }
            return self.tests.is_some();
        };
        let text = line.trim_start();
        let is_panic = text.starts_with("thread '") && text.contains(" panicked at ");
        if std::mem::replace(&mut self.has_panicked, is_panic)
            && let Some(test) = self.showing.take().and_then(|id| tests.get_mut(&id))
        {
            test.message = sink.message(text);
        }
        // Statuses are right-aligned to twelve columns, which sets them apart from tests' output.
        let Some((status, rest)) = line.split_at_checked(12) else {
            return true;
        };
        let Some((_time, rest)) = rest
            .strip_prefix(" [")
            .and_then(|rest| rest.split_once("] "))
        else {
            return true;
        };
        let outcome = match status.rsplit(' ').next().unwrap_or_default() {
            "Summary" => {
                self.close(rest, sink);
                return true;
            }
            "PASS" | "LEAK" | "TMPASS" => Outcome::Passed,
            "SKIP" => Outcome::Skipped,
            "FAIL" | "FL+LK" | "LEAK-FAIL" | "LKFAIL" | "XFAIL" | "TIMEOUT" | "TMT" | "ABORT" => {
                Outcome::Failed
            }
            signal if signal.starts_with("SIG") => Outcome::Failed,
            _ => return true,
        };
        let after_counter = rest
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(") "));
        let rest = after_counter.map_or(rest, |(_, rest)| rest);
        if let Some((binary, name)) = rest.split_once(' ').filter(|_| sink.has_room(rest)) {
            let path: Vec<_> = name.trim_start().split("::").collect();
            let test = sink.test(binary, &path, "::", outcome);
            self.showing = (outcome == Outcome::Failed).then(|| test.id.clone());
            tests.insert(test.id.clone(), test);
        }
        true
    }

    fn finish(&mut self, sink: &mut Sink) {
        if self.tests.take().is_some() {
            sink.unfinished(TOOL, "");
        }
    }
}

impl Nextest {
    /// Ends the run at a summary such as `3/4 tests run: 2 passed, 1 failed`.
    fn close(&mut self, summary: &str, sink: &mut Sink) {
        let (ran, counts) = summary.split_once(": ").unwrap_or((summary, ""));
        if ran.contains('/') {
            sink.stopped_early(TOOL);
        }
        let failures = ["failed", "timed out", "exec failed"].map(|word| count_of(counts, word));
        let totals = Counts {
            passed: count_of(counts, "passed"),
            failed: failures.iter().sum(),
            skipped: count_of(counts, "skipped"),
            expected_failures: 0,
        };
        let tests = self.tests.take().unwrap_or_default();
        sink.run(TOOL, tests.into_values().collect(), Some(totals));
    }
}

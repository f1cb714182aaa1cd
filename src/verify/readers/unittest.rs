//! Python's unittest, and Django's runner. Only with `-v` does it name the tests that pass.

use std::collections::HashMap;

use super::text::leading_number;
use super::{Counts, Outcome, Reader, Sink, TestResult};

const TOOL: &str = "unittest";

#[derive(Default)]
pub struct Unittest {
    tests: Vec<TestResult>,
    positions: HashMap<String, usize>,
    /// The test whose outcome is still to come.
    running: Option<usize>,
    /// The failure whose traceback is being printed.
    failing: Option<usize>,
    broken_modules: Vec<String>,
    /// Failures of `setUpClass` and the like, which keep tests from running.
    broken_fixtures: Vec<String>,
    after_rule: bool,
    in_failures: bool,
    ran: Option<usize>,
}

impl Reader for Unittest {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let is_rule = line.len() == 70 && line.bytes().all(|byte| byte == b'=');
        let after_rule = std::mem::replace(&mut self.after_rule, is_rule);
        if let Some((count, rest)) = line.strip_prefix("Ran ").and_then(leading_number)
            && (rest.starts_with(" tests in ") || rest.starts_with(" test in "))
        {
            self.ran = Some(count as usize);
            return true;
        }
        if !line.is_empty()
            && let Some(ran) = self.ran.take()
            && ["OK", "FAILED (", "NO TESTS RAN"]
                .iter()
                .any(|verdict| line.starts_with(verdict))
        {
            std::mem::take(self).close(ran, line, sink);
            return true;
        }
        if after_rule
            && let Some(("FAIL" | "ERROR" | "UNEXPECTED SUCCESS", title)) = line.split_once(": ")
        {
            self.in_failures = true;
            self.failure(title, sink);
            return true;
        }
        if self.in_failures {
            if let Some(test) = self.failing.map(|position| &mut self.tests[position])
                && test.message.is_empty()
                && line.starts_with(char::is_alphabetic)
                && !line.starts_with("Traceback")
                && (line.contains(": ") || line.ends_with("Error"))
            {
                test.message = sink.message(line);
            }
            return true;
        }
        self.progress(line, sink)
    }

    fn finish(&mut self, sink: &mut Sink) {
        if self.running.is_some() {
            sink.unfinished(TOOL, "");
        }
    }
}

impl Unittest {
    fn progress(&mut self, line: &str, sink: &mut Sink) -> bool {
        if line.starts_with("test")
            && let Some((name, owner)) = split_title(line)
            && is_dotted_name(owner)
            && !owner.contains("unittest.loader.")
        {
            self.running = self.position(name, owner, sink);
        }
        let Some(position) = self.running else {
            return false;
        };
        let status = line.rsplit_once(" ... ").map_or(line, |(_, status)| status);
        match status {
            "expected failure" => self.tests[position].outcome = Outcome::ExpectedFailure,
            _ if status.starts_with("skipped ") => self.tests[position].outcome = Outcome::Skipped,
            // Failures are taken from the list at the end, where no test can print.
            "ok" | "FAIL" | "ERROR" | "unexpected success" => {}
            // The test's own output.
            _ => return true,
        }
        self.running = None;
        true
    }

    fn failure(&mut self, title: &str, sink: &mut Sink) {
        self.failing = None;
        let Some((name, owner)) = split_title(title).filter(|_| sink.has_room(title)) else {
            return;
        };
        if owner.starts_with("unittest.loader.") {
            self.broken_modules.push(name.to_owned());
        } else if matches!(
            name,
            "setUpClass" | "setUpModule" | "tearDownClass" | "tearDownModule"
        ) {
            self.broken_fixtures.push(format!("{name} of {owner}"));
        } else if let Some(position) = self.position(name, owner, sink) {
            self.tests[position].outcome = Outcome::Failed;
            self.failing = Some(position);
        }
    }

    fn position(&mut self, name: &str, owner: &str, sink: &mut Sink) -> Option<usize> {
        // Since Python 3.11 the part in brackets ends in the test's name.
        let class = owner
            .strip_suffix(name)
            .and_then(|rest| rest.strip_suffix('.'))
            .unwrap_or(owner);
        let id = format!("{class}.{name}");
        if !self.positions.contains_key(&id) && sink.has_room(&id) {
            let (module, class) = class.rsplit_once('.').unwrap_or(("", class));
            let mut test = sink.test(module, &[class, name], ".", Outcome::Passed);
            test.file = match self.tests.last() {
                Some(previous) if previous.suite == module => previous.file.clone(),
                _ => module_file(module, sink),
            };
            self.positions.insert(id.clone(), self.tests.len());
            self.tests.push(test);
        }
        self.positions.get(&id).copied()
    }

    fn close(self, ran: usize, verdict: &str, sink: &mut Sink) {
        let details = verdict
            .split_once('(')
            .map_or("", |(_, rest)| rest.trim_end_matches(')'));
        let count = |key: &str| {
            let value = |part: &str| {
                let (count, _) = leading_number(part.strip_prefix(key)?.strip_prefix('=')?)?;
                Some(count as usize)
            };
            details.split(", ").find_map(value).unwrap_or(0)
        };
        for module in &self.broken_modules {
            sink.problem(TOOL, &format!("the tests in {module} could not be run"));
        }
        for fixture in &self.broken_fixtures {
            sink.problem(TOOL, &format!("{fixture} failed"));
        }
        // The verdict counts each failed subtest, so the names are the better count.
        let named = Counts::of(&self.tests).failed;
        let is_explained = named + self.broken_modules.len() + self.broken_fixtures.len() > 0;
        let mut totals = Counts {
            passed: 0,
            failed: match verdict.starts_with("FAILED") {
                true if is_explained => named,
                true => (count("failures") + count("errors")).max(1),
                false => 0,
            },
            skipped: count("skipped"),
            expected_failures: count("expected failures"),
        };
        totals.passed = ran.saturating_sub(totals.total() + self.broken_modules.len());
        sink.run(TOOL, self.tests, Some(totals));
    }
}

/// Splits `test_add (tests.test_calc.Calc.test_add) ...`.
fn split_title(title: &str) -> Option<(&str, &str)> {
    let (name, rest) = title.split_once(" (")?;
    let (owner, _) = rest.split_once(')')?;
    (!name.contains(' ') && !owner.contains(' ')).then_some((name, owner))
}

fn is_dotted_name(text: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_alphabetic() || c == '_') && !part.contains([':', '/'])
    };
    text.contains('.') && text.split('.').all(is_name)
}

fn module_file(module: &str, sink: &Sink) -> Option<String> {
    // `discover -s tests` names modules from inside that folder.
    let files =
        ["", "tests/", "test/"].map(|folder| format!("{folder}{}.py", module.replace('.', "/")));
    files
        .iter()
        .find(|file| sink.locate(file).is_file())
        .map(|file| sink.path(file))
}

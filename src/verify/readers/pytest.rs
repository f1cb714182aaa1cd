//! pytest: its line per test, its short summary and its closing counts.

use std::collections::{HashMap, HashSet};

use super::text::{count_of, leading_number, pattern};
use super::{Counts, Outcome, Reader, Sink, TestResult};

const TOOL: &str = "pytest";

#[derive(Default)]
pub struct Pytest {
    section: Section,
    tests: Vec<TestResult>,
    positions: HashMap<String, usize>,
    /// The failures in the short summary, where no test can print.
    confirmed: HashSet<usize>,
    /// With `-s`, a test's output comes between its id and its outcome.
    running: Option<String>,
    has_banner: bool,
    reached_the_end: bool,
    has_collection_error: bool,
    /// Sessions that a test started and whose output is being shown.
    nested: usize,
    /// Counts in a test's captured output. They are pytest's own only if no others follow.
    doubtful_totals: Option<Counts>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Progress,
    Details,
    Captured,
    Summary,
}

impl Reader for Pytest {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let title = line
            .strip_prefix("==")
            .map(|rest| rest.trim_matches(['=', ' ']));
        if title == Some("test session starts") {
            if self.section == Section::Captured && self.doubtful_totals.is_none() {
                self.nested += 1;
            } else {
                self.finish(sink);
                self.has_banner = true;
            }
            return true;
        }
        if let Some(totals) = totals(title.unwrap_or(line)) {
            match self.section {
                _ if self.nested > 0 => self.nested -= 1,
                Section::Captured => self.doubtful_totals = Some(totals),
                _ => self.close(Some(totals), sink),
            }
            return true;
        }
        if self.nested > 0 {
            return true;
        }
        match title {
            Some("short test summary info") => self.enter(Section::Summary),
            Some("FAILURES" | "ERRORS" | "PASSES" | "XFAILURES" | "XPASSES") => {
                self.enter(Section::Details)
            }
            Some(title) if title.starts_with("warnings summary") => self.enter(Section::Details),
            _ => return self.body(line, sink),
        }
        true
    }

    fn finish(&mut self, sink: &mut Sink) {
        // With `-qq` there are no closing counts.
        if self.reached_the_end
            || self.section == Section::Summary
            || self.doubtful_totals.is_some()
        {
            self.close(self.doubtful_totals, sink);
            return;
        }
        let run = std::mem::take(self);
        if run.has_banner || run.running.is_some() || !run.tests.is_empty() {
            sink.unfinished(TOOL, "");
        }
    }
}

impl Pytest {
    fn enter(&mut self, section: Section) {
        self.section = section;
        self.doubtful_totals = None;
    }

    fn body(&mut self, line: &str, sink: &mut Sink) -> bool {
        if line.starts_with("INTERNALERROR>") {
            sink.problem(TOOL, "pytest crashed with an internal error");
            return true;
        }
        if line.starts_with("ImportError while loading conftest") {
            sink.problem(TOOL, "pytest could not load a conftest.py");
            return true;
        }
        if line.starts_with("!!!") && self.interruption(line, sink) {
            return true;
        }
        match self.section {
            Section::Progress => self.progress(line, sink) || self.has_banner,
            Section::Summary => self.summary(line, sink),
            Section::Details | Section::Captured => {
                if line.starts_with("--") && line.contains("- Captured ") {
                    self.section = Section::Captured;
                }
                self.doubtful_totals.is_none()
            }
        }
    }

    fn interruption(&mut self, line: &str, sink: &mut Sink) -> bool {
        if line.contains("during collection") || line.contains("stopping after") {
            if !self.reached_the_end {
                sink.stopped_early(TOOL);
            }
        } else if line.contains("KeyboardInterrupt") || line.contains("outcomes.Exit") {
            sink.unfinished(TOOL, "");
        } else {
            return false;
        }
        true
    }

    fn progress(&mut self, line: &str, sink: &mut Sink) -> bool {
        if line.ends_with("[100%]") && (self.has_banner || line.contains("::")) {
            self.reached_the_end = true;
        }
        // pytest-xdist: `[gw0] [ 50%] PASSED a.py::test`
        if line.starts_with("[gw") {
            let report = line.rsplit_once("%] ").or(line.split_once("] "));
            let report = report.and_then(|(_, report)| report.split_once(' '));
            self.reached_the_end |= line.contains("[100%]");
            return report.is_some_and(|(word, id)| self.record(id, word, sink).is_some());
        }
        let starts_with_id = line.contains("::")
            && line.split_once("::").is_some_and(|(file, _)| {
                is_test_file(file) && (self.has_banner || sink.locate(file).is_file())
            });
        if starts_with_id {
            let (id, rest) = split_id(line);
            let rest = rest
                .strip_prefix("<- ")
                .map_or(rest, |rest| split_id(rest).1);
            let word = rest.split(' ').next().unwrap_or_default();
            self.running = self.record(id, word, sink).is_none().then(|| id.to_owned());
            return true;
        }
        let Some(id) = self.running.take() else {
            return false;
        };
        if self
            .record(&id, line.split(' ').next().unwrap_or_default(), sink)
            .is_none()
        {
            self.running = Some(id);
        }
        true
    }

    fn summary(&mut self, line: &str, sink: &mut Sink) -> bool {
        let Some((mut word, mut rest)) = line.split_once(' ') else {
            return false;
        };
        if word.starts_with("SUBFAIL") {
            // The subtest's parameters come first, and may hold spaces.
            let Some(end_of_file) = line.find("::") else {
                return false;
            };
            let start = line[..end_of_file].rfind(' ').map_or(0, |space| space + 1);
            (word, rest) = ("FAILED", &line[start..]);
        }
        let (id, message) = split_id(rest);
        if word == "ERROR" && !id.contains("::") {
            self.has_collection_error = true;
            sink.broken_file(TOOL, id);
            return true;
        }
        let Some(position) = self.record(id, word, sink) else {
            return false;
        };
        if outcome(word) == Some(Outcome::Failed) {
            self.confirmed.insert(position);
            self.tests[position].message = sink.message(message.trim_start_matches("- "));
        }
        true
    }

    fn record(&mut self, id: &str, word: &str, sink: &mut Sink) -> Option<usize> {
        let outcome = outcome(word)?;
        if let Some(&position) = self.positions.get(id) {
            // A test that passed can still fail in its teardown.
            if outcome == Outcome::Failed {
                self.tests[position].outcome = outcome;
            }
            return Some(position);
        }
        let (file, rest) = id.split_once("::").filter(|_| sink.has_room(id))?;
        let parameters = rest.find('[').unwrap_or(rest.len());
        let path = match rest[..parameters].rfind("::") {
            Some(end) => vec![&rest[..end], &rest[end + 2..]],
            None => vec![rest],
        };
        self.tests.push(sink.test_in(file, &path, "::", outcome));
        self.positions.insert(id.to_owned(), self.tests.len() - 1);
        Some(self.tests.len() - 1)
    }

    fn close(&mut self, mut totals: Option<Counts>, sink: &mut Sink) {
        let run = std::mem::take(self);
        let is_real = |(position, test): &(usize, TestResult)| {
            test.outcome != Outcome::Failed
                || run.confirmed.is_empty()
                || run.confirmed.contains(position)
        };
        let tests = run.tests.into_iter().enumerate().filter(is_real);
        let tests: Vec<_> = tests.map(|(_, test)| test).collect();
        let named = Counts::of(&tests);
        if let Some(totals) = &mut totals {
            // pytest counts a test again for its teardown and for each subtest.
            if named.failed > 0 || run.has_collection_error {
                totals.failed = totals.failed.min(named.failed);
            }
            if named.passed > 0 {
                totals.passed = named.passed;
            }
        }
        sink.run(TOOL, tests, totals);
    }
}

fn is_test_file(path: &str) -> bool {
    [".py", ".txt", ".rst", ".md"]
        .iter()
        .any(|end| path.ends_with(end))
        && !path.starts_with(' ')
        && outcome(path.split(' ').next().unwrap_or_default()).is_none()
}

/// Splits a test's id, whose file and parameters may hold spaces, from what follows it.
fn split_id(text: &str) -> (&str, &str) {
    let before_message = text.split(" - ").next().unwrap_or(text);
    let name = before_message
        .find("::")
        .or(before_message.find(".py"))
        .unwrap_or(0);
    let mut depth = 0;
    for (offset, character) in text[name..].char_indices() {
        match character {
            '[' => depth += 1,
            ']' => depth -= 1,
            ' ' if depth <= 0 => return (&text[..name + offset], &text[name + offset + 1..]),
            _ => {}
        }
    }
    // The brackets do not balance, so the parameters end where an outcome or a message begins.
    let ends = [
        "] PASSED",
        "] FAILED",
        "] ERROR",
        "] SKIPPED",
        "] XFAIL",
        "] XPASS",
        "] - ",
    ];
    match ends
        .iter()
        .find_map(|end| text.find(end))
        .filter(|_| depth > 0)
    {
        Some(end) => (&text[..=end], &text[end + 2..]),
        None => (text, ""),
    }
}

fn outcome(word: &str) -> Option<Outcome> {
    Some(match word {
        "PASSED" | "XPASS" => Outcome::Passed,
        "FAILED" | "ERROR" => Outcome::Failed,
        "SKIPPED" => Outcome::Skipped,
        "XFAIL" => Outcome::ExpectedFailure,
        _ => return None,
    })
}

fn totals(line: &str) -> Option<Counts> {
    if line.starts_with("no tests ran in ") {
        return Some(Counts::default());
    }
    let words = [
        " passed",
        " failed",
        " error",
        " skipped",
        " xfailed",
        " xpassed",
        " deselected",
        " warning",
    ];
    let (_, rest) = leading_number(line)?;
    let is_totals = words.iter().any(|word| rest.starts_with(word))
        && rest.contains(" in ")
        && pattern!(r"^[0-9a-z, ]+ in [0-9.]+(s| seconds)( \([0-9:]+\))?$").is_match(line);
    is_totals.then(|| Counts {
        passed: count_of(line, "passed") + count_of(line, "xpassed"),
        failed: count_of(line, "failed") + count_of(line, "error"),
        skipped: count_of(line, "skipped"),
        expected_failures: count_of(line, "xfailed"),
    })
}

//! `go test`, plain, verbose or with `-json`. A package is named only after its tests.

use std::collections::HashMap;

use serde::Deserialize;

use super::text::{Place, without_duration};
use super::{Outcome, Reader, Sink};

const TOOL: &str = "go test";

#[derive(Default)]
pub struct Go {
    plain: Package,
    /// JSON events of several packages interleave.
    json: HashMap<String, Package>,
}

#[derive(Default)]
struct Package {
    /// The tests that were announced, each with its first logged line.
    started: HashMap<String, String>,
    results: Vec<(String, Outcome)>,
    is_verbose: bool,
    speaking: Option<String>,
    panic: Option<String>,
    /// The test binary printed its own closing `PASS` or `FAIL`.
    is_complete: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    package: String,
    test: Option<String>,
    output: String,
}

impl Reader for Go {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if !(line.starts_with("{\"Time\":") && line.contains("\"Action\":")) {
            return self.plain.line(line, sink);
        }
        if let Ok(event) = serde_json::from_str::<Event>(line)
            && (self.json.contains_key(&event.package) || sink.has_room(&event.package))
        {
            let package = self.json.entry(event.package).or_default();
            // Since Go 1.20 only the event says which of several parallel tests is speaking.
            package.speaking = event.test;
            package.line(event.output.trim_end(), sink);
        }
        true
    }

    fn finish(&mut self, sink: &mut Sink) {
        if self
            .json
            .values()
            .chain([&self.plain])
            .any(|package| package.is_verbose)
        {
            sink.unfinished(TOOL, "");
        }
    }
}

impl Package {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if let Some((verdict, rest)) = line.split_once('\t')
            && matches!(verdict, "ok  " | "FAIL")
            && (rest.contains('\t') || rest.ends_with(" failed]"))
        {
            std::mem::take(self).close(verdict == "FAIL", rest, sink);
            return true;
        }
        if let Some((action, name)) = line
            .strip_prefix("=== ")
            .and_then(|rest| rest.split_once(' '))
            && matches!(action, "RUN" | "CONT" | "NAME")
        {
            let name = name.trim_start();
            if action == "RUN" && sink.has_room(name) {
                self.is_verbose = true;
                self.is_complete = false;
                self.started.entry(name.to_owned()).or_default();
            }
            self.speaking = Some(name.to_owned());
            return true;
        }
        if let Some((name, outcome)) = result(line) {
            // A result for a test that never started is something that a test printed.
            if (!self.is_verbose || self.started.contains_key(name)) && sink.has_room(name) {
                self.started.entry(name.to_owned()).or_default();
                self.results.push((name.to_owned(), outcome));
                self.speaking = Some(name.to_owned());
            }
            return true;
        }
        if line.starts_with("panic: ") || line.starts_with("fatal error: ") {
            self.panic.get_or_insert_with(|| line.to_owned());
        }
        if self.started.is_empty() {
            return false;
        }
        self.is_complete |= line.ends_with("PASS") || line.ends_with("FAIL");
        if line.starts_with("    ")
            && Place::split(line).is_some()
            && let Some(message) = self
                .speaking
                .take()
                .and_then(|name| self.started.get_mut(&name))
            && message.is_empty()
        {
            *message = sink.message(line);
        }
        self.is_verbose || line.starts_with("    ")
    }

    fn close(self, has_failed: bool, rest: &str, sink: &mut Sink) {
        let package = rest.split(['\t', ' ']).next().unwrap_or(rest);
        let has_failures = self
            .results
            .iter()
            .any(|(_, outcome)| *outcome == Outcome::Failed);
        if rest.ends_with(" failed]") {
            sink.problem(TOOL, &format!("the tests of {package} do not compile"));
        } else if let Some(panic) = self.panic.filter(|_| has_failed && !self.is_complete) {
            sink.problem(TOOL, &format!("the tests of {package} crashed: {panic}"));
        } else if (has_failed && !has_failures) || (!self.is_complete && !self.started.is_empty()) {
            sink.unfinished(TOOL, package);
        }
        let tests = self.results.iter().map(|(name, outcome)| {
            let mut test = sink.test(package, &[name], "::", *outcome);
            if *outcome == Outcome::Failed {
                test.message = self.started.get(name).cloned().unwrap_or_default();
            }
            test
        });
        let mut tests: Vec<_> = tests.collect();
        if tests.is_empty()
            && !has_failed
            && !self.is_verbose
            && !rest.contains("[no tests to run]")
        {
            // Without `-v` a package that passes names nothing.
            let totals = super::Counts {
                passed: 1,
                ..Default::default()
            };
            sink.run(TOOL, tests, Some(totals));
        } else {
            tests.sort_by(|a, b| a.id.cmp(&b.id));
            sink.run(TOOL, tests, None);
        }
        sink.merge_runs(TOOL);
    }
}

/// Reads `--- FAIL: TestAdd (0.00s)`, which may follow output that lacks its line break.
fn result(line: &str) -> Option<(&str, Outcome)> {
    let (start, name) = without_duration(line)?.rsplit_once(": ")?;
    let outcome = match start.rsplit_once("--- ")?.1 {
        "PASS" => Outcome::Passed,
        "FAIL" => Outcome::Failed,
        "SKIP" => Outcome::Skipped,
        _ => return None,
    };
    Some((name, outcome))
}

//! The `spec` reporter of node's test runner, its default since Node 23.

use super::text::{Place, indent, is_script, without_duration};
use super::{Outcome, Reader, Sink, TestResult};

const TOOL: &str = "node";

#[derive(Default)]
pub struct NodeSpec {
    tests: Vec<TestResult>,
    /// The open groups, each with the position of its first test.
    groups: Vec<(String, usize)>,
    /// Failed and cancelled tests, once the closing counts have begun.
    failures: Option<usize>,
    /// The list that closes a failed run, where no test can print.
    recap: Option<Vec<Recap>>,
    next_file: Option<String>,
}

struct Recap {
    name: String,
    file: Option<String>,
    message: String,
}

impl Reader for NodeSpec {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if let Some((key, count)) = line
            .strip_prefix("ℹ ")
            .and_then(|rest| rest.split_once(' '))
        {
            match (key, count.parse::<u32>(), &mut self.failures) {
                ("tests", Ok(_), Some(_)) => {
                    self.finish(sink);
                    self.failures = Some(0);
                }
                ("tests", Ok(_), None) => self.failures = Some(0),
                ("fail" | "cancelled", Ok(count), Some(failures)) => *failures += count as usize,
                _ => {}
            }
            return true;
        }
        if self.failures.is_some() {
            if line == "✖ failing tests:" {
                self.recap = Some(Vec::new());
                return true;
            }
            if line.is_empty() || self.recap_line(line, sink) {
                return true;
            }
            self.finish(sink);
        }
        self.progress(line, sink).is_some()
    }

    fn finish(&mut self, sink: &mut Sink) {
        let mut run = std::mem::take(self);
        let Some(failures) = run.failures else { return };
        run.tests.retain_mut(|test| {
            let (Outcome::Failed, Some(recap)) = (test.outcome, &mut run.recap) else {
                return test.outcome != Outcome::Failed || failures > 0;
            };
            let position = recap.iter().position(|entry| entry.name == test.name);
            let Some(entry) = position.map(|position| recap.remove(position)) else {
                return false;
            };
            (test.file, test.message) = (entry.file, entry.message);
            true
        });
        if failures > 0 && !run.tests.iter().any(|test| test.outcome == Outcome::Failed) {
            sink.problem(TOOL, "node counted failures that it did not name");
        }
        run.tests.retain(|test| !is_whole_file(TOOL, test, sink));
        sink.run(TOOL, run.tests, None);
    }
}

impl NodeSpec {
    fn progress(&mut self, line: &str, sink: &mut Sink) -> Option<()> {
        let level = indent(line) / 2;
        let text = line.trim_start();
        let Some((name, outcome)) = result(text) else {
            let name = text.strip_prefix("▶ ")?;
            self.groups.truncate(level);
            // Older versions close a group with the same arrow and a time.
            if without_duration(name).is_none() {
                self.groups.push((name.to_owned(), self.tests.len()));
            }
            return Some(());
        };
        let group = self.groups.get(level).filter(|(group, _)| group == name);
        let children = group.map(|(_, first_test)| &self.tests[*first_test..]);
        let is_result = children.is_none_or(|children| {
            outcome == Outcome::Failed
                && children.iter().all(|test| test.outcome != Outcome::Failed)
        });
        if group.is_some() {
            self.groups.truncate(level);
        }
        if is_result && sink.has_room(name) {
            let groups = self
                .groups
                .iter()
                .take(level)
                .map(|(group, _)| group.as_str());
            let path: Vec<_> = groups.chain([name]).collect();
            self.tests.push(sink.test("", &path, " > ", outcome));
        }
        Some(())
    }

    fn recap_line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let Some(recap) = &mut self.recap else {
            return false;
        };
        if let Some(place) = line.strip_prefix("test at ") {
            let place = Place::split(place.trim_start_matches("file://"));
            self.next_file = place.map(|(place, _)| sink.path(place.file));
        } else if let Some((name, _)) =
            result(line).filter(|_| line.starts_with(['✖', '⚠']) && sink.has_room(line))
        {
            let name = sink.test("", &[name], "", Outcome::Failed).name;
            recap.push(Recap {
                name,
                file: self.next_file.take(),
                message: String::new(),
            });
        } else if !line.starts_with(' ') {
            return false;
        } else if let Some(entry) = recap.last_mut().filter(|entry| entry.message.is_empty()) {
            entry.message = sink.message(line);
        }
        true
    }
}

/// Reads `✔ adds (0.5ms)` and `﹣ subtracts (0.1ms) # reason`.
fn result(text: &str) -> Option<(&str, Outcome)> {
    let (mark, rest) = text
        .split_once(' ')
        .filter(|_| text.starts_with(['✔', '✖', '﹣', '⚠']))?;
    let noted = rest.rfind("ms) # ").map(|end| &rest[..end + "ms)".len()]);
    let name = without_duration(noted.unwrap_or(rest));
    match mark {
        "﹣" => Some((
            name.unwrap_or(rest.trim_end_matches(" # SKIP")),
            Outcome::Skipped,
        )),
        _ if noted.is_some() => Some((name?, Outcome::ExpectedFailure)),
        "✔" => Some((name?, Outcome::Passed)),
        // A test that was cancelled before it started has no time.
        _ if rest.contains(" problem") && name.is_none() => None,
        _ => Some((name.unwrap_or(rest), Outcome::Failed)),
    }
}

/// Node reports a file as if it were a test when the file crashed or ran no tests.
pub(super) fn is_whole_file(tool: &str, test: &TestResult, sink: &mut Sink) -> bool {
    if !is_script(&test.id) || !test.id.contains("test") {
        return false;
    }
    let candidates = [sink.output.root.join(&test.id), sink.locate(&test.id)];
    let Some(file) = candidates.iter().find(|file| file.is_file()) else {
        return false;
    };
    if test.outcome == Outcome::Failed {
        sink.broken_file(tool, &file.to_string_lossy());
    }
    true
}

//! The Test Anything Protocol, as written by node's runner, tape, node-tap, bats and others.

use super::node_spec::is_whole_file;
use super::text::{Place, indent, leading_number};
use super::{Outcome, Reader, Sink, TestResult};

pub const TOOL: &str = "tap";
/// Deeper indentation is not a subtest.
const DEPTH_LIMIT: usize = 64;

#[derive(Default)]
pub struct Tap {
    has_version: bool,
    plan: Option<usize>,
    top_level_points: usize,
    tests: Vec<TestResult>,
    /// The subtests that have been announced and not yet reported, outermost first.
    open: Vec<Subtest>,
    /// Node announces every test, so a line that was not announced is a test's own output.
    is_node: bool,
    /// tape's assertions have names like "should be equal", under a comment that names the test.
    heading: String,
    /// The last test, if the diagnostics that follow belong to one that was kept.
    described: Option<usize>,
    diagnostics_indent: Option<usize>,
    follows_point: bool,
    awaiting_message: bool,
}

struct Subtest {
    name: String,
    first_test: usize,
}

impl Reader for Tap {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let depth = indent(line);
        let text = &line[depth..];
        let follows_point = std::mem::take(&mut self.follows_point);
        if let Some(start) = self.diagnostics_indent {
            if text == "..." && depth == start {
                self.diagnostics_indent = None;
                return true;
            }
            if depth >= start || text.is_empty() {
                self.diagnostic(text, depth == start, sink);
                return true;
            }
            self.diagnostics_indent = None;
        }
        if follows_point && text == "---" {
            self.diagnostics_indent = Some(depth);
        } else if line.starts_with("TAP version ") {
            self.finish(sink);
            self.has_version = true;
        } else if let Some((count, rest)) = line.strip_prefix("1..").and_then(leading_number)
            && (rest.is_empty() || rest.starts_with(" #"))
        {
            if self.plan.is_some() {
                self.finish(sink);
            }
            self.plan = Some(count as usize);
        } else if let Some(name) = text
            .strip_prefix("# Subtest: ")
            .filter(|_| depth / 4 < DEPTH_LIMIT)
        {
            self.open.truncate(depth / 4);
            self.open.push(Subtest {
                name: unescape(name),
                first_test: self.tests.len(),
            });
        } else if let Some(point) = Point::parse(text) {
            self.point(point, depth / 4, sink);
        } else if line.starts_with("Bail out!") && (self.has_version || self.plan.is_some()) {
            sink.stopped_early(TOOL);
        } else if let Some(comment) = line.strip_prefix("# ").filter(|_| self.has_version) {
            comment.clone_into(&mut self.heading);
        } else {
            return false;
        }
        // Until a version or a plan appears, this may not be TAP at all.
        self.has_version || self.plan.is_some()
    }

    fn finish(&mut self, sink: &mut Sink) {
        let mut run = std::mem::take(self);
        if !run.has_version && (run.plan.is_none() || run.top_level_points == 0) {
            return;
        }
        if run.plan.is_none_or(|plan| run.top_level_points < plan) {
            sink.unfinished(TOOL, "output");
        }
        run.tests.retain(|test| !is_whole_file(TOOL, test, sink));
        sink.run(TOOL, run.tests, None);
    }
}

impl Tap {
    fn point(&mut self, point: Point, level: usize, sink: &mut Sink) {
        self.described = None;
        let is_announced = self
            .open
            .get(level)
            .is_some_and(|open| open.name == point.name);
        if (self.is_node && !is_announced)
            || (point.name.is_empty()
                && !point.is_numbered
                && !self.has_version
                && self.plan.is_none())
        {
            return;
        }
        self.follows_point = true;
        self.top_level_points += usize::from(level == 0);
        let children = self
            .open
            .get(level)
            .filter(|_| is_announced)
            .map_or(&[][..], |open| &self.tests[open.first_test..]);
        let has_failed_child = children.iter().any(|test| test.outcome == Outcome::Failed);
        // A group is a result of its own only when it fails for a reason of its own.
        let is_result =
            children.is_empty() || (point.outcome == Outcome::Failed && !has_failed_child);
        self.open.truncate(level);
        if is_result && sink.has_room(&point.name) {
            let mut path: Vec<_> = self.open.iter().map(|open| open.name.as_str()).collect();
            if path.is_empty() && !is_announced && !point.has_dash && !self.heading.is_empty() {
                path.push(&self.heading);
            }
            path.push(if point.name.is_empty() {
                "(unnamed)"
            } else {
                &point.name
            });
            self.described = Some(self.tests.len());
            self.tests.push(sink.test("", &path, " > ", point.outcome));
        }
    }

    fn diagnostic(&mut self, text: &str, is_key: bool, sink: &Sink) {
        self.is_node |= is_key && text.starts_with("duration_ms: ");
        let Some(test) = self.described.map(|position| &mut self.tests[position]) else {
            return;
        };
        if std::mem::take(&mut self.awaiting_message) {
            test.message = sink.message(text);
        }
        let Some((key, value)) = text.split_once(": ").filter(|_| is_key) else {
            return;
        };
        match (key, value.trim_matches(['\'', '"'])) {
            ("error" | "message", "|-" | "|" | ">-" | ">") => self.awaiting_message = true,
            ("error" | "message", message) => test.message = sink.message(message),
            ("location", place) => {
                let place = Place::split(place.trim_start_matches("file://"));
                test.file = place.map(|(place, _)| sink.path(place.file));
            }
            ("type", "suite") if test.outcome == Outcome::Passed => {
                self.tests.pop();
                self.described = None;
            }
            _ => {}
        }
    }
}

/// A line such as `not ok 3 - adds # TODO later`.
struct Point {
    name: String,
    outcome: Outcome,
    is_numbered: bool,
    has_dash: bool,
}

impl Point {
    fn parse(text: &str) -> Option<Point> {
        let is_ok = text.starts_with("ok");
        let rest = text.strip_prefix("ok").or(text.strip_prefix("not ok"))?;
        let rest = if rest.is_empty() {
            rest
        } else {
            rest.strip_prefix(' ')?
        };
        let number = leading_number(rest);
        let rest = number.map_or(rest, |(_, rest)| rest);
        let (name, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let directive = directive.to_ascii_lowercase();
        let outcome = match is_ok {
            _ if directive.starts_with("skip") => Outcome::Skipped,
            _ if directive.starts_with("todo") => Outcome::ExpectedFailure,
            true => Outcome::Passed,
            false => Outcome::Failed,
        };
        let name = name.trim_start();
        Some(Point {
            name: unescape(name.strip_prefix("- ").unwrap_or(name)),
            outcome,
            is_numbered: number.is_some(),
            has_dash: name.starts_with("- "),
        })
    }
}

fn unescape(name: &str) -> String {
    name.trim().replace("\\#", "#").replace("\\\\", "\\")
}

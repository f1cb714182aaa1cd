//! Ruff's linter and formatter, in their full and concise formats. flake8 writes the latter too.

use super::text::{Place, is_python};
use super::{Finding, Reader, Sink};

const TOOL: &str = "ruff";

#[derive(Default)]
pub struct Ruff {
    /// The line before, if it could be the head of a diagnostic.
    head: String,
    in_snippet: bool,
}

impl Reader for Ruff {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let arrow = line
            .trim_start()
            .strip_prefix("--> ")
            .and_then(Place::split);
        if arrow.is_some_and(|(place, _)| report(place, &self.head, sink)) {
            self.head.clear();
            self.in_snippet = true;
            return true;
        }
        self.head.clear();
        if line == "ruff failed" {
            sink.problem(TOOL, "Ruff crashed");
            return true;
        }
        self.in_snippet &= line.starts_with(|c: char| c == ' ' || c.is_ascii_digit())
            || line.starts_with("help: ");
        if self.in_snippet {
            return true;
        }
        if let Some(file) = line.strip_prefix("Would reformat: ") {
            let place = Place {
                file,
                ..Place::default()
            };
            return report(place, "unformatted: File would be reformatted", sink);
        }
        if let Some((place, rest)) = Place::split(line)
            && is_python(place.file)
            && place.column > 0
        {
            return rest
                .strip_prefix(": ")
                .is_some_and(|head| report(place, head, sink));
        }
        self.head.push_str(line);
        false
    }
}

/// Reports a diagnostic whose head is like `F401 [*] unused import` or `invalid-syntax: …`.
fn report(place: Place, head: &str, sink: &mut Sink) -> bool {
    let Some((rule, message)) = head.split_once(' ') else {
        return false;
    };
    let digits = rule.trim_start_matches(|c: char| c.is_ascii_uppercase());
    let is_code = digits.len() < rule.len() && digits.parse::<u32>().is_ok();
    let is_name = rule.ends_with(':')
        && (rule.contains('-') || matches!(rule, "unformatted:" | "SyntaxError:"));
    if !is_code && !is_name {
        return false;
    }
    let rule = rule.trim_end_matches(':');
    let finding = sink.finding(TOOL, place, rule, message.trim_start_matches("[*] "));
    let hides_file = matches!(rule, "invalid-syntax" | "SyntaxError" | "E999");
    sink.report(Finding {
        hides_file,
        ..finding
    });
    true
}

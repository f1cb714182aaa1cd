//! `file:line: message`, as written by go vet, gcc, shellcheck and many others.

use super::text::Place;
use super::{Finding, Reader, Sink};

pub const TOOL: &str = "generic";

/// How Go's compiler begins the errors that keep a package from being checked any further.
const GO_COMPILE_ERRORS: &[&str] = &[
    "syntax error",
    "undefined: ",
    "cannot use ",
    "too many errors",
    "missing return",
];

#[derive(Default)]
pub struct Generic {
    has_compile_error: bool,
}

impl Reader for Generic {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        let from_vet = line.strip_prefix("vet: ");
        let Some((place, rest)) = Place::split(from_vet.unwrap_or(line)) else {
            return false;
        };
        let Some(message) = rest
            .strip_prefix(": ")
            .or(rest.strip_prefix(' ').filter(|_| place.column > 0))
        else {
            return false;
        };
        if !is_path(place.file, sink) {
            return false;
        }
        let level = message.split(": ").next().unwrap_or_default();
        // shellcheck fails on its warnings and notes; compilers and Python do not.
        let is_mild =
            matches!(level, "warning" | "note" | "info" | "hint") || level.ends_with("Warning");
        let is_warning = is_mild && !message.contains("[SC");
        self.has_compile_error |= place.file.ends_with(".go")
            && (from_vet.is_some()
                || GO_COMPILE_ERRORS
                    .iter()
                    .any(|start| message.starts_with(start)));
        sink.report(Finding {
            is_warning,
            ..sink.finding(TOOL, place, "", message)
        });
        true
    }

    fn finish(&mut self, sink: &mut Sink) {
        if !sink.reading.runners.is_empty() {
            // Tracebacks and log lines have this shape too, but seldom a column.
            sink.reading
                .findings
                .retain(|finding| finding.tool != TOOL || finding.column > 0);
        } else if self.has_compile_error {
            sink.problem(TOOL, "the Go code does not compile");
        }
    }
}

/// Tells a path from a time of day, a host or the start of a sentence.
fn is_path(text: &str, sink: &Sink) -> bool {
    let extension = text.rsplit_once('.').map_or("", |(_, end)| end);
    let looks_like_one =
        extension.starts_with(char::is_alphabetic) && !text.contains([' ', '\t', '"', '(']);
    looks_like_one
        || (!text.starts_with(|c: char| c == ' ' || c.is_ascii_digit())
            && sink.locate(text).is_file())
}

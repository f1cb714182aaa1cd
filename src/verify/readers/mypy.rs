//! mypy: `file:line: error: message  [code]`.

use super::text::{Place, is_python};
use super::{Finding, Reader, Sink};

const TOOL: &str = "mypy";

/// With `pretty`, a message is wrapped over at most about this many lines.
const WRAP_LIMIT: usize = 20;

#[derive(Default)]
pub struct Mypy {
    /// An error that has not ended in its code, and the lines that may be the rest of it.
    open: Option<(Finding, Vec<String>)>,
}

impl Reader for Mypy {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if self.continues(line, sink) {
            return true;
        }
        if line.starts_with("Found ") && line.ends_with("(errors prevented further checking)") {
            sink.problem(TOOL, "an error kept mypy from checking types");
            return true;
        }
        let Some((place, rest)) = Place::split(line).filter(|(place, _)| is_python(place.file))
        else {
            return false;
        };
        // `--show-error-end` adds a second position.
        let rest = rest.trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
        let Some(text) = rest.strip_prefix(" error:") else {
            return rest.starts_with(" note:");
        };
        let (message, code) = with_code(text).unwrap_or((text, ""));
        let finding = sink.finding(TOOL, place, code, message);
        if code.is_empty() {
            self.open = Some((finding, Vec::new()));
        } else {
            sink.report(finding);
        }
        true
    }

    fn finish(&mut self, sink: &mut Sink) {
        if let Some((finding, _)) = self.open.take() {
            sink.report(finding);
        }
    }
}

impl Mypy {
    /// Whether `line` completes the open error. Until one does, the lines may be another tool's.
    fn continues(&mut self, line: &str, sink: &mut Sink) -> bool {
        let Some((finding, rest)) = &mut self.open else {
            return false;
        };
        let is_next = Place::split(line).is_some_and(|(place, _)| is_python(place.file));
        if is_next || line.starts_with(' ') || line.is_empty() || rest.len() == WRAP_LIMIT {
            self.finish(sink);
            return false;
        }
        // The code may have a line to itself.
        rest.push(if line.starts_with('[') {
            format!(" {line}")
        } else {
            line.into()
        });
        let whole = format!("{} {}", finding.message, rest.join(" "));
        let Some((message, code)) = with_code(&whole) else {
            return false;
        };
        (finding.message, finding.rule) = (sink.message(message), code.into());
        self.finish(sink);
        true
    }
}

fn with_code(text: &str) -> Option<(&str, &str)> {
    let split = text.strip_suffix(']')?.rsplit_once("  [");
    split.filter(|(_, code)| !code.contains(' '))
}

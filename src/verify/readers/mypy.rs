//! mypy: `file:line: error: message  [code]`.

use super::text::{Place, is_python};
use super::{Reader, Sink};

const TOOL: &str = "mypy";

pub struct Mypy;

impl Reader for Mypy {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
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
        let Some(text) = rest.strip_prefix(" error: ") else {
            return rest.starts_with(" note: ");
        };
        let with_code = text
            .strip_suffix(']')
            .and_then(|text| text.rsplit_once("  ["));
        let (message, code) = with_code.unwrap_or((text, ""));
        sink.report(sink.finding(TOOL, place, code, message));
        true
    }
}

//! Pyright: `  file:line:column - error: message (rule)`.

use super::text::{Place, is_python};
use super::{Finding, Reader, Sink};

const TOOL: &str = "pyright";

pub struct Pyright;

impl Reader for Pyright {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        finding(line, sink)
            .map(|finding| sink.report(finding))
            .is_some()
    }
}

fn finding(line: &str, sink: &Sink) -> Option<Finding> {
    let (place, rest) =
        Place::split(line.strip_prefix("  ")?).filter(|(place, _)| is_python(place.file))?;
    let (level, text) = rest.strip_prefix(" - ")?.split_once(": ")?;
    // A message of several lines has its rule on the last, and is known by its first alone.
    let with_rule = text
        .strip_suffix(')')
        .and_then(|text| text.rsplit_once(" ("));
    let (message, rule) = with_rule
        .filter(|(_, rule)| rule.starts_with("report"))
        .unwrap_or((text, ""));
    Some(Finding {
        is_warning: level != "error",
        ..sink.finding(TOOL, place, rule, message)
    })
}

//! ESLint's default `stylish` format: a file's path, then its findings, indented.

use super::text::{Place, leading_number};
use super::{Finding, Reader, Sink};

const TOOL: &str = "eslint";

#[derive(Default)]
pub struct Eslint {
    /// The last line that could be a path.
    file: String,
    /// It has said so, and has yet to say why.
    has_crashed: bool,
}

impl Reader for Eslint {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if line.starts_with("ESLint found too many warnings") {
            let findings = sink.reading.findings.iter_mut();
            findings
                .filter(|finding| finding.tool == TOOL)
                .for_each(|finding| finding.is_warning = false);
            return true;
        }
        if line.starts_with("Oops! Something went wrong!") {
            self.has_crashed = true;
            return true;
        }
        if self.has_crashed {
            if !line.is_empty() && !line.starts_with("ESLint: ") {
                self.has_crashed = false;
                sink.problem(TOOL, &format!("ESLint crashed: {line}"));
            }
            return true;
        }
        if line.starts_with(['/', '.']) || (!line.contains(' ') && line.contains('.')) {
            line.clone_into(&mut self.file);
            return false;
        }
        self.finding(line, sink)
            .map(|finding| sink.report(finding))
            .is_some()
    }

    fn finish(&mut self, sink: &mut Sink) {
        if self.has_crashed {
            sink.problem(TOOL, "ESLint crashed");
        }
    }
}

impl Eslint {
    /// Reads `  1:7  error  'a' is never used  no-unused-vars`.
    fn finding(&self, text: &str, sink: &Sink) -> Option<Finding> {
        let (line, rest) = leading_number(text.strip_prefix("  ")?.trim_start())?;
        let (column, rest) = leading_number(rest.strip_prefix(':')?)?;
        let (level, rest) = rest.trim_start().split_once("  ")?;
        if !matches!(level, "error" | "warning") || self.file.is_empty() {
            return None;
        }
        let rest = rest.trim_start();
        let with_rule = rest
            .rsplit_once("  ")
            .filter(|(_, rule)| !rule.contains(' '));
        let (message, rule) = with_rule.unwrap_or((rest, ""));
        let place = Place {
            file: &self.file,
            line,
            column,
        };
        Some(Finding {
            is_warning: level == "warning",
            hides_file: message.starts_with("Parsing error"),
            ..sink.finding(TOOL, place, rule, message)
        })
    }
}

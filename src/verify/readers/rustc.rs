//! rustc and clippy, in their human and short formats.

use super::text::Place;
use super::{Finding, Reader, Sink};

const TOOL: &str = "rustc";

/// How the parser begins its errors, which have no code, just like denied lints.
const SYNTAX_ERRORS: &[&str] = &[
    "expected ",
    "mismatched closing",
    "this file contains an unclosed",
    "unexpected closing",
    "unknown start of token",
    "cannot find ",
];

#[derive(Default)]
pub struct Rustc {
    /// The line before, if it could be the head of a diagnostic.
    head: Option<String>,
    /// The diagnostic whose notes are being read.
    open: Option<Finding>,
    has_denied_lint: bool,
    has_compile_error: bool,
    /// In the second run that `lint-all.sh` makes, where denied lints look like warnings.
    is_capped: bool,
}

impl Reader for Rustc {
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool {
        if line.starts_with("ralph: ") && line.ends_with(" the crates that clippy skipped") {
            self.finish(sink);
            self.is_capped = line.starts_with("ralph: linting ");
            return false;
        }
        let arrow = line
            .trim_start()
            .strip_prefix("--> ")
            .and_then(Place::split);
        if let (Some(head), Some((place, _))) = (self.head.take(), arrow)
            && self.start(&head, place, sink).is_some()
        {
            return true;
        }
        if line.starts_with("error: could not compile ") {
            self.finish(sink);
            // Denied lints fail a build too, but only once the whole crate has been checked.
            if self.has_compile_error || !self.has_denied_lint {
                sink.problem(TOOL, "the Rust code does not compile");
            }
            return true;
        }
        if line.starts_with("error") || line.starts_with("warning") {
            self.finish(sink);
            self.head = Some(line.to_owned());
            return false;
        }
        if let Some(finding) = &mut self.open {
            if let Some((_, lint)) = line
                .split_once("/index.html#")
                .filter(|_| line.contains("rust-clippy"))
            {
                finding.rule = format!("clippy::{lint}");
            }
            self.has_denied_lint |= ["`-D ", "#[deny(", "#![deny(", "#[forbid(", "#![forbid("]
                .iter()
                .any(|mark| line.contains(mark));
            if line.is_empty() {
                self.finish(sink);
            }
            return true;
        }
        let short = Place::split(line).filter(|(place, _)| place.file.ends_with(".rs"));
        let is_short = short
            .and_then(|(place, rest)| self.start(rest.strip_prefix(": ")?, place, sink))
            .is_some();
        // The short format has no notes that tell a lint from a syntax error.
        self.has_denied_lint |= is_short;
        self.finish(sink);
        is_short
    }

    fn finish(&mut self, sink: &mut Sink) {
        if let Some(mut finding) = self.open.take() {
            // Only the first run can show that a warning is no more than that.
            finding.is_warning &= !self.is_capped || sink.has_reported(&finding);
            sink.report(finding);
        }
    }
}

impl Rustc {
    /// Opens a diagnostic whose head is like `error[E0308]: mismatched types`.
    fn start(&mut self, head: &str, place: Place, sink: &Sink) -> Option<()> {
        let (level, message) = head.split_once(": ")?;
        let (level, code) = level.split_once('[').unwrap_or((level, ""));
        if !matches!(level, "error" | "warning")
            || !(place.file.ends_with(".rs") || place.file.ends_with("Cargo.toml"))
        {
            return None;
        }
        let is_warning = level == "warning";
        self.has_compile_error |= !is_warning
            && (!code.is_empty() || SYNTAX_ERRORS.iter().any(|start| message.starts_with(start)));
        let finding = sink.finding(TOOL, place, code.trim_end_matches(']'), message);
        self.open = Some(Finding {
            is_warning,
            ..finding
        });
        Some(())
    }
}

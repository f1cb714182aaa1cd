//! Endings that the failures in the output do not account for.

use super::Sink;

pub const NO_TESTS: &str = "no tests ran";

const STARTS: &[&str] = &[
    "Traceback (most recent call last):",
    "Fatal Python error: ",
    "FATAL ERROR: ",
    "Segmentation fault",
    "Node.js v",
    "panic: ",
    "error: failed to ",
    "error: internal compiler error",
    "npm error Missing script",
];
const ENDS: &[&str] = &[": command not found", "(core dumped)"];

#[derive(Default)]
pub struct Crash {
    /// A sign of a crash after the last result. Earlier ones may be what a test printed.
    sign: Option<String>,
    /// Node ends a crash with its version, and names the error further up.
    thrown: Option<String>,
}

impl Crash {
    pub fn notice(&mut self, line: &str) {
        let is_sign = line == "Killed"
            || STARTS.iter().any(|start| line.starts_with(start))
            || ENDS.iter().any(|end| line.ends_with(end))
            || is_missing_program(line)
            || line.contains(": No module named ");
        if is_sign {
            let thrown = self.thrown.take().filter(|_| line.starts_with("Node.js v"));
            self.sign = Some(thrown.unwrap_or_else(|| line.to_owned()));
        } else if line
            .split(' ')
            .next()
            .is_some_and(|word| word.trim_end_matches(':').ends_with("Error"))
        {
            self.thrown = Some(line.to_owned());
        }
    }

    pub fn forget(&mut self) {
        self.sign = None;
    }

    pub fn finish(self, is_masked: bool, sink: &mut Sink) {
        let has_failures = sink.reading.has_failures();
        let has_no_tests = sink.reading.counts().total() == 0;
        let text = match (sink.output.exit_code, self.sign) {
            (None, _) => "the command timed out or was killed".into(),
            (Some(code), Some(sign)) if code != 0 || is_masked => {
                format!("the command crashed: {sign}")
            }
            (Some(0), _) => return,
            (Some(code @ 126..160), _) => {
                format!("the command exited with {code}: a program is missing or was killed")
            }
            _ if !sink.reading.problems.is_empty() => return,
            _ if !has_failures && has_no_tests && !sink.reading.runners.is_empty() => {
                NO_TESTS.into()
            }
            (Some(code), _) if !has_failures => {
                format!(
                    "the command exited with {code}, and its output names no failed test or finding"
                )
            }
            // Such as a linter that runs first. Its old findings must not stand in for the tests.
            _ if sink.output.is_test && has_no_tests => {
                return sink.stop("", "the command failed before any test ran");
            }
            _ => return,
        };
        sink.problem("", &text);
    }
}

/// The shell's `sh: 1: jest: not found`, and not a failed test's `Error: not found`.
fn is_missing_program(line: &str) -> bool {
    let start = line.strip_suffix(": not found");
    let speaker = start.and_then(|start| start.split_once(": "));
    speaker.is_some_and(|(speaker, _)| !speaker.starts_with(' ') && !speaker.ends_with("Error"))
}

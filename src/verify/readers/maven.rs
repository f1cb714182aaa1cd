//! Even with `--fail-at-end`, Maven skips the modules that use one whose tests fail.

use super::{Sink, text};

const TOOL: &str = "Maven";

#[derive(Default)]
pub struct Maven {
    has_failed: bool,
    /// `--quiet` leaves it out.
    has_summary: bool,
    has_skipped_module: bool,
}

impl Maven {
    pub fn notice(&mut self, line: &str) {
        self.has_failed |= line.starts_with("[ERROR] Re-run Maven using ");
        self.has_summary |= line == "[INFO] BUILD FAILURE";
        self.has_skipped_module |= line.starts_with("[INFO] ") && line.ends_with(" SKIPPED");
    }

    pub fn finish(&self, sink: &mut Sink) {
        if sink.reading.passed || !sink.reading.has_failures() {
            return;
        }
        if self.has_skipped_module {
            sink.stopped_early(TOOL);
        } else if self.has_failed && !self.has_summary && has_modules(sink) {
            sink.stop(TOOL, "with -q, Maven does not say which modules it skipped");
        }
    }
}

fn has_modules(sink: &Sink) -> bool {
    let mut is_found = false;
    if let Some(pom) = sink.own_file(&sink.locate("pom.xml")) {
        let _ = text::for_each_line(&pom, |line| is_found |= line.contains("<module>"));
    }
    is_found
}

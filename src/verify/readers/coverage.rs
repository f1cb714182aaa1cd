//! Coverage thresholds, which fail a test run without failing a test.

use super::Sink;
use super::text::Place;

/// Reports the line as a finding if pytest-cov, Jest, Vitest, c8 or nyc wrote it about a shortfall.
pub fn notice(line: &str, sink: &mut Sink) {
    let is_shortfall = line.starts_with("FAIL Required test coverage of ")
        || (line.starts_with("Jest: ") && line.contains(" threshold"))
        || (line.starts_with("ERROR: Coverage for ") && line.contains(" threshold"));
    if is_shortfall {
        sink.report(sink.finding("coverage", Place::default(), "", line));
    }
}

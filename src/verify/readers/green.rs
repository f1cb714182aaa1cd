//! Tells a failure that `|| true` hides from output that merely looks like one.

use std::collections::HashSet;

use super::{Outcome, Reading, generic};

/// Whether a command, or a line that npm or make echoed, throws an exit code away.
pub fn masks_failure(text: &str) -> bool {
    let ignores = |fallback: &str| {
        let mut words = fallback.trim_start().split([' ', ';', ')']);
        matches!(
            (words.next(), words.next()),
            (Some("true" | ":" | "echo"), _) | (Some("exit"), Some("0"))
        )
    };
    (text.contains('|') && text.split("||").skip(1).any(ignores))
        || text.ends_with("; true")
        || text.ends_with("; exit 0")
        || (text.starts_with("make") && text.ends_with(" (ignored)"))
}

/// Removes from a passing run what its tests or its build printed in the shape of a failure.
pub fn drop_look_alikes(reading: &mut Reading, is_test: bool) {
    // A linter's own errors stay: it cannot have passed with them.
    reading
        .findings
        .retain(|finding| finding.is_warning || !(is_test || finding.tool == generic::TOOL));

    let failed = reading
        .tests
        .iter()
        .filter(|test| test.outcome == Outcome::Failed);
    let failing: HashSet<_> = failed.map(|test| test.tool.clone()).collect();
    let passed = reading
        .tests
        .iter()
        .filter(|test| test.outcome == Outcome::Passed);
    let counted = reading
        .runners
        .iter()
        .filter(|(_, runner)| runner.unnamed.passed > 0);
    let tools = passed
        .map(|test| &test.tool)
        .chain(counted.map(|(tool, _)| tool));
    let clean: HashSet<_> = tools
        .filter(|tool| !failing.contains(*tool))
        .cloned()
        .collect();
    // Only a runner that passed can have printed another's failures.
    if !clean.is_empty() {
        reading.tests.retain(|test| !failing.contains(&test.tool));
        reading.runners.retain(|tool, _| !failing.contains(tool));
        reading
            .problems
            .retain(|problem| clean.contains(&problem.tool));
    }
}

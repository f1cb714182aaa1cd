//! Turns the output of test runners and linters into findings.

//! One test binary, because linking dominates the edit-test cycle.

mod process;

mod support;

//! One test binary, because linking dominates the edit-test cycle.

mod engine;

mod process;

mod support;
mod visual;

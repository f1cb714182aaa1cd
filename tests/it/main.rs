//! One test binary, because linking dominates the edit-test cycle.

mod backlog;
mod engine;

mod process;
mod readers;

mod project;

mod run;
mod support;
mod visual;

//! Turns a check's output into test results and findings.
//!
//! Every reader sees the log line by line, in one pass. `docs/check-output.md` has the rules.

mod command;
mod coverage;
mod crash;
mod environment;
mod eslint;
mod generic;
mod go;
mod green;
mod jest;
mod junit;
mod libtest;
mod make;
mod maven;
mod mypy;
mod nextest;
mod node_spec;
mod pyright;
mod pytest;
mod reading;
mod ruff;
mod rustc;
mod sink;
mod tap;
pub(super) mod text;
mod tsc;
mod unittest;
mod vitest;

use std::path::Path;

use anyhow::{Context, Result};

pub use command::with_full_report;
pub use crash::NO_TESTS;
pub use environment::environment;
pub use junit::Before;
pub use reading::{Counts, Finding, Outcome, Problem, Reading, Runner, TestResult};
use sink::Sink;

/// What a finished check left behind.
#[derive(Clone, Copy, Debug)]
pub struct Output<'a> {
    /// Standard output and standard error, merged.
    pub log: &'a Path,
    /// The folder that was given to [`environment`].
    pub scratch: &'a Path,
    /// The workspace root, absolute.
    pub root: &'a Path,
    /// Where the command ran, relative to `root`.
    pub dir: &'a str,
    /// Tells stale JUnit files from the check's own.
    pub before: &'a Before,
    /// `None` if the command timed out or was killed.
    pub exit_code: Option<i32>,
    pub is_test: bool,
}

/// Understands the output of one tool.
trait Reader {
    /// Returns whether the line is this tool's, which keeps it from the other readers.
    fn line(&mut self, line: &str, sink: &mut Sink) -> bool;

    fn finish(&mut self, _sink: &mut Sink) {}
}

/// Readers of a single tool, whose lines cannot be mistaken for another's.
fn tool_readers() -> Vec<Box<dyn Reader>> {
    vec![
        Box::<pytest::Pytest>::default(),
        Box::<unittest::Unittest>::default(),
        Box::<nextest::Nextest>::default(),
        Box::<libtest::Libtest>::default(),
        Box::<go::Go>::default(),
        Box::<jest::Jest>::default(),
        Box::<vitest::Vitest>::default(),
        Box::<tap::Tap>::default(),
        Box::<node_spec::NodeSpec>::default(),
        Box::<rustc::Rustc>::default(),
        Box::<ruff::Ruff>::default(),
        Box::<eslint::Eslint>::default(),
        Box::new(tsc::Tsc),
        Box::<mypy::Mypy>::default(),
        Box::new(pyright::Pyright),
    ]
}

/// Reads a check's output, and sees an `a && b` chain or a `|| true` in `command` itself.
pub fn read_command(output: &Output, command: &str) -> Result<Reading> {
    let mut sink = Sink::new(output);
    let mut readers = tool_readers();
    let mut generic = generic::Generic::default();
    let mut crash = crash::Crash::default();
    let mut reports = junit::Reports::default();
    let mut chains = command::Chains::new(command);
    let mut make = make::Make::default();
    let mut maven = maven::Maven::default();
    let mut is_masked = green::masks_failure(command);
    let mut latest = 0;
    text::for_each_line(output.log, |line| {
        reports.notice(line);
        make.notice(line);
        maven.notice(line);
        coverage::notice(line, &mut sink);
        // The tool that is speaking goes first: its tests may print another tool's output.
        let others = (0..readers.len()).filter(|&index| index != latest);
        let mut order = std::iter::once(latest).chain(others);
        let speaker = order.find(|&index| readers[index].line(line, &mut sink));
        latest = speaker.unwrap_or(latest);
        if speaker.is_some() || generic.line(line, &mut sink) {
            crash.forget();
        } else {
            crash.notice(line);
            chains.notice(line);
            is_masked = is_masked || green::masks_failure(line);
        }
    })
    .with_context(|| format!("cannot read the check's log {}", output.log.display()))?;
    for reader in &mut readers {
        reader.finish(&mut sink);
    }
    reports.finish(&mut sink);
    generic.finish(&mut sink);
    make.finish(&mut chains, &mut sink);
    maven.finish(&mut sink);
    chains.finish(&mut sink);
    crash.finish(is_masked, &mut sink);
    if sink.reading.passed && !is_masked {
        green::drop_look_alikes(&mut sink.reading, output.is_test);
    }
    Ok(sink.reading)
}

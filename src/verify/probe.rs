//! Runs one check's command and reads its output.

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::Result;

use super::baseline::Regression;
use super::excerpt::excerpt;
use super::readers::{self, Before, Output, Problem, Reading};
use super::receipt::{Failure, Grade, Receipt, fenced, listed};
use crate::process::{Cancel, Cancelled, Ending, Job};
use crate::project::{Gate, GateKind, toolchain};
use crate::text;

const EXCERPT_LIMIT: usize = 8000;

/// Probes of one stage run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// First, because other checks may need its output.
    Build,
    Gates,
    /// Last, because it often repeats a part of the tests and would get in their way.
    Proof,
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub name: String,
    pub command: String,
    pub dir: String,
    pub stage: Stage,
    pub is_test: bool,
}

impl From<&Gate> for Probe {
    fn from(gate: &Gate) -> Probe {
        Probe {
            name: gate.name.clone(),
            command: gate.command.clone(),
            dir: gate.dir.clone(),
            stage: match gate.kind {
                GateKind::Build => Stage::Build,
                _ => Stage::Gates,
            },
            is_test: gate.kind == GateKind::Test,
        }
    }
}

/// The result of one probe on one tree.
#[derive(Debug)]
pub struct Ran {
    pub reading: Reading,
    pub ending: Ending,
    pub log: PathBuf,
    /// The workspace that it ran in.
    pub root: PathBuf,
}

impl Probe {
    /// A task's own `verify` command.
    pub fn proof(command: &str, dir: &str) -> Probe {
        Probe {
            name: "verify".into(),
            command: command.into(),
            dir: dir.into(),
            stage: Stage::Proof,
            is_test: false,
        }
    }

    /// Runs `job`, which must be this probe's command in the workspace `root`.
    pub fn run(&self, mut job: Job, root: &Path, scratch: &Path, cancel: &Cancel) -> Result<Ran> {
        job.argv = crate::process::shell_argv(&readers::with_full_report(&self.command));
        job.env.extend(readers::environment(scratch));
        if !job.dir.is_dir() {
            // A change that deletes the folder has failed the check, and has not broken Ralph.
            let script = r#"echo "the folder $0 does not exist"; exit 1"#;
            job.argv = crate::process::shell_argv(script);
            job.argv.push(self.dir.clone().into());
            job.dir = root.into();
        }
        // Masking could make two tests' names alike.
        let output = crate::scan::Unmasked::new(&job.log)?;
        job.log = output.path();
        let before = Before::now(&job.dir, scratch);
        let ending = job.run(cancel)?;
        if ending == Ending::Cancelled {
            output.keep()?;
            return Err(Cancelled.into());
        }
        let reading = readers::read_command(
            &Output {
                log: &job.log,
                scratch,
                root,
                dir: &self.dir,
                before: &before,
                exit_code: match ending {
                    Ending::Exited(code) => Some(code),
                    _ => None,
                },
                is_test: self.is_test,
            },
            &self.command,
        )?;
        Ok(Ran {
            reading,
            ending,
            log: output.keep()?,
            root: root.into(),
        })
    }

    pub fn receipt(&self, ran: &Ran, grade: Grade) -> Receipt {
        let detail = match ran.reading.summary() {
            summary if summary.is_empty() && !ran.ending.is_success() => ran.ending.to_string(),
            summary => summary,
        };
        Receipt {
            name: self.name.clone(),
            command: self.command.clone(),
            grade,
            detail,
            log: Some(ran.log.clone()),
        }
    }

    /// The failure for `ran`, led by what is new in it.
    pub fn failure(&self, ran: &Ran, regressions: &[Regression]) -> Failure {
        let mut texts: Vec<_> = regressions.iter().map(|new| new.text.clone()).collect();
        let reading = &ran.reading;
        if !reading.is_readable() && reading.tests.is_empty() && reading.findings.is_empty() {
            // Unless a known tool says what broke, the output's last line tells more.
            let named = reading.problems.iter().filter(|it| !it.tool.is_empty());
            texts.retain(|text| named.clone().any(|problem| problem.text == *text));
        }
        let output = ran.excerpt(&texts, EXCERPT_LIMIT);
        let cause = match texts.is_empty() {
            true => match cause_of(reading, &output) {
                Some(cause) => format!("it {}: {cause}", ran.ending),
                None => format!("it {}", ran.ending),
            },
            false => text::some_of(&texts, 2),
        };
        let mut evidence = format!(
            "The check \"{}\" {}. Its command:\n\n{}\n\n",
            self.name,
            ran.ending,
            fenced(&self.command)
        );
        if !texts.is_empty() {
            evidence += &format!("What has to be fixed:\n\n{}\n\n", listed(texts.iter(), 20));
        }
        evidence += &format!("From its output:\n\n{}", fenced(&output));
        Failure::new(format!("{} failed: {cause}", self.name), evidence)
    }

    /// Whether the command failed for want of a program, be it one that a script calls.
    pub fn lacks_a_tool(&self, ran: &Ran) -> bool {
        !ran.ending.is_success()
            && ran.reading.tests.is_empty()
            && (matches!(ran.ending, Ending::Exited(126 | 127))
                || ran.excerpt(&[], 1000).contains("] Error 127")
                || self.lacks_its_program(ran))
    }

    /// Whether the program that the command itself starts is not installed.
    pub fn lacks_its_program(&self, ran: &Ran) -> bool {
        if ran.ending.is_success() {
            return false;
        }
        let output = ran.excerpt(&[], 1000);
        let says = |ending: String| output.lines().any(|line| line.ends_with(&ending));
        match self.command.split_whitespace().collect::<Vec<_>>()[..] {
            [program, ..] if ran.ending == Ending::Exited(127) && !program.contains('/') => {
                says(format!(" {program}: not found"))
                    || says(format!(" {program}: command not found"))
            }
            [_, "-m", module, ..] => says(format!("No module named {module}")),
            _ => false,
        }
    }

    pub fn missing_tool_error(&self, ran: &Ran) -> anyhow::Error {
        let output = ran.excerpt(&[], 1000);
        anyhow::anyhow!(
            "the {} check cannot run, because a tool is missing\n  $ {}\n{}\n\
             help: {}, or set the command or `workspace.setup` in .ralph/config.json",
            self.name,
            self.command,
            output.trim_end(),
            missing_toolchain(&output).map_or("install the tool", |(_, install)| install),
        )
    }
}

/// A toolchain that the shell, in `output`, says it did not find, and how to install it.
pub(super) fn missing_toolchain(output: &str) -> Option<(&str, &'static str)> {
    output.lines().find_map(|line| {
        let line =
            (line.strip_suffix(": not found")).or(line.strip_suffix(": command not found"))?;
        let program = line.rsplit(' ').next()?;
        Some((program, toolchain(program)?.1))
    })
}

/// What a reader found wrong with the run, or else the last line of `output` that tells anything.
fn cause_of<'a>(reading: &'a Reading, output: &'a str) -> Option<&'a str> {
    let mut problems = reading.problems.iter();
    let crash = |problem: &'a Problem| problem.text.strip_prefix("the command crashed: ");
    let is_named = |problem: &&Problem| !problem.tool.is_empty() || problem.is_stop;
    (problems.clone().next().and_then(crash))
        .or_else(|| problems.find(is_named).map(|problem| &*problem.text))
        .or_else(|| output.lines().rfind(|line| may_tell_the_cause(line)))
        .or_else(|| output.lines().rfind(|line| !line.trim().is_empty()))
}

/// Whether a line could be the cause of a failure, unlike a stack frame or a wrapper's sign-off.
fn may_tell_the_cause(line: &str) -> bool {
    const AFTERMATH: &[&str] = &[
        "at ",
        "npm error",
        "npm ERR!",
        "ELIFECYCLE",
        "error Command failed",
        "info Visit ",
        "error: script ",
    ];
    let line = line.trim();
    let is_makes = line.starts_with("make") && line.contains("] Error ");
    !(line.is_empty() || is_makes || AFTERMATH.iter().any(|start| line.starts_with(start)))
}

/// Calls `run` for each probe, stage by stage, with the gates side by side.
pub fn in_stages(
    mut probes: Vec<&Probe>,
    run: impl Fn(&Probe) -> Result<Ran> + Sync,
) -> Result<Vec<(&Probe, Ran)>> {
    probes.sort_by_key(|probe| probe.stage);
    let mut results = Vec::new();
    for group in probes.chunk_by(|a, b| a.stage == Stage::Gates && b.stage == a.stage) {
        thread::scope(|scope| {
            let run = &run;
            let start = |&probe| (probe, scope.spawn(move || run(probe)));
            for (probe, thread) in group.iter().map(start).collect::<Vec<_>>() {
                results.push((probe, thread.join().expect("no thread panics")?));
            }
            anyhow::Ok(())
        })?;
    }
    Ok(results)
}

impl Ran {
    pub fn excerpt(&self, focus: &[String], limit: usize) -> String {
        text::plain(&excerpt(&self.log, &self.root, focus, limit))
    }
}

//! Proves one repair while the rest of its gate may still be red.

use std::path::Path;

use anyhow::{Context, Result};

use super::analysis::homes;
use super::{placeholders, security};
use crate::process::{Cancel, Job};
use crate::project::{self, Config, Folder, Gate, GateKind, Place};
use crate::text;
use crate::verify::readers::Outcome;
use crate::verify::{Probe, Ran};

/// What a repair is to achieve. Paths are relative to the repository's root.
#[derive(clap::Subcommand)]
pub enum Claim {
    /// The command reports no error in these files
    Findings {
        #[command(flatten)]
        gate: Shell,
        #[arg(required = true)]
        files: Vec<String>,
    },
    /// No test of this file fails
    Tests {
        #[command(flatten)]
        gate: Shell,
        /// How many of its tests must pass
        #[arg(long, default_value_t = 1)]
        count: usize,
        file: String,
    },
    /// These files have no placeholder
    Placeholders {
        #[arg(required = true)]
        files: Vec<String>,
    },
    /// These files have no security finding of high severity
    Security {
        /// A scanner that must work; may be repeated
        #[arg(long = "scanner", value_name = "NAME")]
        scanners: Vec<String>,
        #[arg(required = true)]
        files: Vec<String>,
    },
}

/// A gate's command, spelt out so that a change of config cannot change the proof.
#[derive(clap::Args)]
pub struct Shell {
    /// The check's command
    #[arg(long)]
    command: String,
    /// Where it runs
    #[arg(long, default_value = "")]
    dir: String,
}

impl From<&Gate> for Shell {
    fn from(gate: &Gate) -> Shell {
        Shell {
            command: gate.command.clone(),
            dir: gate.dir.clone(),
        }
    }
}

impl Claim {
    /// The shell command that confirms this in the folder `package`.
    pub(super) fn command(&self, package: &str) -> String {
        let (kind, gate, files) = match self {
            Claim::Findings { gate, files } => ("findings".into(), Some(gate), &files[..]),
            Claim::Tests { gate, count, file } => (
                format!("tests --count {count}"),
                Some(gate),
                std::slice::from_ref(file),
            ),
            Claim::Placeholders { files } => ("placeholders".into(), None, &files[..]),
            Claim::Security { scanners, files } => {
                let flags = scanners
                    .iter()
                    .map(|name| format!(" --scanner={}", text::quoted(name)));
                (
                    format!("security{}", flags.collect::<String>()),
                    None,
                    &files[..],
                )
            }
        };
        let mut words = vec![format!("\"${{RALPH_PROGRAM:-ralph}}\" fix confirm {kind}")];
        words.extend((!package.is_empty()).then(|| format!("--package={}", text::quoted(package))));
        if let Some(Shell { command, dir }) = gate {
            words.push(format!("--command={}", text::quoted(command)));
            words.extend((!dir.is_empty()).then(|| format!("--dir={}", text::quoted(dir))));
        }
        words.extend(
            files
                .iter()
                .any(|file| file.starts_with('-'))
                .then(|| "--".into()),
        );
        words.extend(files.iter().map(|file| text::quoted(file)));
        words.join(" ")
    }

    /// What is still wrong in the project's files as they are; nothing if the claim holds.
    /// `package` says which folder of the project `here` is.
    pub fn objections(&self, here: &Path, package: &str, cancel: &Cancel) -> Result<Vec<String>> {
        let root = here
            .ancestors()
            .nth(Path::new(package).components().count());
        let root = root.filter(|_| here.ends_with(package)).with_context(|| {
            format!("this is not the folder {package}\nhelp: run the command there")
        })?;
        let place = Place {
            checkout: root.into(),
            package: package.into(),
        };
        let config = Config::load(here)?
            .or(Config::load(root)?)
            .unwrap_or_default();
        let scratch = tempfile::tempdir()?;
        let run = |gate: &Shell, kind| gate.run(kind, &place, &config, scratch.path(), cancel);
        let unread = |ran: &Ran| {
            vec![format!(
                "the check {}:\n{}",
                ran.ending,
                ran.excerpt(&[], 4000)
            )]
        };
        Ok(match self {
            Claim::Findings { gate, files } => {
                let ran = run(gate, GateKind::Lint)?;
                if !ran.reading.is_readable() {
                    return Ok(unread(&ran));
                }
                let errors = ran.reading.errors().filter(|it| files.contains(&it.file));
                errors.map(ToString::to_string).collect()
            }
            Claim::Tests { gate, count, file } => {
                let ran = run(gate, GateKind::Test)?;
                if !ran.reading.is_readable() {
                    return Ok(unread(&ran));
                }
                let tests = homes(&ran.reading, &Folder(root.into()), &gate.dir);
                // A task may name a whole Rust test binary.
                let tests = (tests.iter())
                    .filter(|(home, test)| home == file || test.suite == *file)
                    .map(|(_, test)| test);
                let passed = tests
                    .clone()
                    .filter(|it| it.outcome == Outcome::Passed)
                    .count();
                let unnamed = ran.reading.runners.values().map(|it| it.unnamed.passed);
                let failed = tests.filter(|test| test.outcome == Outcome::Failed);
                let mut wrong: Vec<_> = failed
                    .map(|it| format!("{} fails: {}", it.id, it.message))
                    .collect();
                if wrong.is_empty() && passed + unnamed.sum::<usize>() < *count {
                    wrong.push(format!(
                        "{file}: {} passed, of {count}",
                        text::count(passed, "test")
                    ));
                }
                wrong
            }
            Claim::Placeholders { files } => {
                let folder = Folder(root.into());
                let found = placeholders::find(&folder, package).into_iter();
                let found = found.filter(|it| files.contains(&it.path));
                found
                    .map(|it| format!("{}: {}", it.path, it.message))
                    .collect()
            }
            Claim::Security { scanners, files } => {
                security::objections(root, &config, scanners, files, scratch.path(), cancel)?
            }
        })
    }
}

impl Shell {
    fn run(
        &self,
        kind: GateKind,
        place: &Place,
        config: &Config,
        scratch: &Path,
        cancel: &Cancel,
    ) -> Result<Ran> {
        let (root, log) = (&place.checkout, scratch.join("output.log"));
        let probe = Probe::from(&Gate {
            kind,
            name: kind.name().into(),
            command: self.command.clone(),
            dir: self.dir.clone(),
            origin: String::new(),
        });
        let timeout = config.verification.timeout;
        let mut job = Job::shell(&self.command, &root.join(&self.dir), &log, timeout);
        job.env = project::environment(root, place);
        probe.run(job, root, &scratch.join("reports"), cancel)
    }
}

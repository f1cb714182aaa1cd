//! Runs this program with a command line in which no value can be read as an option.

use std::ffi::OsString;
use std::fmt::Display;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::answer::Answer;
use crate::process::{Cancel, Ending, Job, shell_argv, tail};
use crate::run::Target;

/// For commands that run none of the project's code.
const USUAL_LIMIT: Duration = Duration::from_secs(50);
/// Linux starts no program with an argument over 128 KiB.
const MAX_VALUE: usize = 100_000;
const MAX_JSON: u64 = 128 << 20;
const MAX_TEXT: u64 = 1 << 20;

#[derive(Clone)]
pub struct Ralph {
    pub program: PathBuf,
    pub target: Target,
}

pub struct Invocation {
    argv: Vec<OsString>,
    /// Goes last, after `--`.
    operand: Option<String>,
    limit: Duration,
}

impl Ralph {
    /// A command about the project. `words` are Ralph's own, never a caller's.
    pub fn on_project(&self, words: &'static [&'static str]) -> Invocation {
        let mut argv = vec![self.program.clone().into()];
        argv.extend(words.iter().map(Into::into));
        argv.extend(path_option("--target=", self.target.dir.as_deref()));
        Invocation {
            argv,
            operand: None,
            limit: USUAL_LIMIT,
        }
    }

    /// A command about the project's task file.
    pub fn on_tasks(&self, words: &'static [&'static str]) -> Invocation {
        let mut invocation = self.on_project(words);
        let file = path_option("--prd=", self.target.file.as_deref());
        invocation.argv.extend(file);
        invocation
    }
}

fn path_option(name: &str, path: Option<&Path>) -> Option<OsString> {
    Some([name.as_ref(), path?.as_os_str()].into_iter().collect())
}

impl Invocation {
    /// The option once for each value, so not at all for `None`.
    pub fn option(mut self, name: &'static str, values: impl IntoIterator<Item: Display>) -> Self {
        let options = values.into_iter().map(|value| format!("--{name}={value}"));
        self.argv.extend(options.map(Into::into));
        self
    }

    /// An option whose value Ralph hands on to git or an agent CLI, as an argument of its own.
    pub fn handed_on(self, name: &'static str, value: Option<String>) -> Result<Self> {
        ensure!(
            value.as_ref().is_none_or(|it| !it.trim().starts_with('-')),
            "{name} cannot start with a dash\nhelp: give a name, and no options"
        );
        Ok(self.option(name, value))
    }

    pub fn operand(self, operand: impl Into<Option<String>>) -> Self {
        let operand = operand.into();
        Invocation { operand, ..self }
    }

    pub fn limit(self, limit: Duration) -> Self {
        Invocation { limit, ..self }
    }

    fn argv(&self) -> Result<Vec<OsString>> {
        let operand = self.operand.iter().flat_map(|it| ["--".into(), it.into()]);
        let argv: Vec<_> = self.argv.iter().cloned().chain(operand).collect();
        let is_passable =
            |word: &OsString| word.len() <= MAX_VALUE && !word.as_encoded_bytes().contains(&0);
        ensure!(
            argv.iter().all(is_passable),
            "a value has a NUL character or is over 100 KB\nhelp: put long text in a file, and name the file"
        );
        Ok(argv)
    }

    /// Runs the command to its end. A check that fails is an answer, and not an error.
    pub fn run(self, cancel: &Cancel) -> Result<Answer> {
        let folder = tempfile::TempDir::with_prefix("ralph-mcp-").context(
            "cannot make a folder for output\nhelp: set TMPDIR to a folder that you own",
        )?;
        let (stdout, stderr) = (folder.path().join("out"), folder.path().join("err"));
        // A job's log has both streams, and its watcher gets only the start of a long line.
        let mut argv = shell_argv(r#"exec "$@" > "$0""#);
        argv.push(stdout.clone().into());
        argv.extend(self.argv()?);
        let job = Job {
            argv,
            ..Job::shell("", &std::env::current_dir()?, &stderr, self.limit)
        };
        let ending = job.run(cancel)?;
        let warnings = tail(&stderr, MAX_TEXT)?;
        match ending {
            Ending::Exited(_) => {}
            Ending::TimedOut => bail!(
                "the command was stopped after {}\nhelp: raise timeout_seconds if the tool has it, or run the command in a terminal",
                humantime::format_duration(self.limit)
            ),
            _ => bail!("the command {ending}\n{warnings}"),
        }
        let wants_json = self.argv.iter().any(|word| word == "--json");
        let output = tail(&stdout, if wants_json { MAX_JSON } else { MAX_TEXT })?;
        match serde_json::from_str(&output) {
            Ok(result) if wants_json => Ok(Answer {
                result,
                warnings: filled(&warnings),
                ..Answer::default()
            }),
            _ => in_words(ending.is_success(), &output, &warnings),
        }
    }

    /// For a command that leaves a process behind, which a guard would end. Returns `None`, and
    /// lets the command go on, if it has not ended within its limit.
    pub fn launch(self) -> Result<Option<Answer>> {
        let argv = self.argv()?;
        let mut command = Command::new(&argv[0]);
        // A client may end the server's whole process group.
        command
            .args(&argv[1..])
            .stdin(Stdio::null())
            .process_group(0);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(command.output()));
        let Ok(output) = receiver.recv_timeout(self.limit) else {
            return Ok(None);
        };
        let output = output.context("cannot start ralph")?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        in_words(output.status.success(), &stdout, &stderr).map(Some)
    }
}

fn in_words(is_success: bool, stdout: &str, stderr: &str) -> Result<Answer> {
    ensure!(is_success, "{}", format!("{stdout}{stderr}").trim());
    Ok(Answer {
        text: filled(stdout),
        warnings: filled(stderr),
        ..Answer::default()
    })
}

fn filled(text: &str) -> Option<String> {
    Some(text.trim_end().to_owned()).filter(|text| !text.is_empty())
}

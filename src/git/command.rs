//! Starts git with hooks off and a time limit.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use crate::process::GIT_LOCATION_VARIABLES;

const SETTINGS: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.warnAmbiguousRefs=false",
    // After a power cut, a branch must not point at objects that never reached the disk.
    "core.fsync=loose-object,reference",
    // Messages are UTF-8, whatever the user's own commits are.
    "i18n.commitEncoding=UTF-8",
    "submodule.recurse=false",
];

/// For a git that writes only trees. They are mostly object ids, which are slow to compress and hardly shrink.
pub const UNCOMPRESSED: &str = "core.looseCompression=0";

/// Long enough to check out a very large repository.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const SIGNING_LIMIT: Duration = Duration::from_secs(2 * 60);
pub(super) const CANNOT_START: &str = "cannot start git\nhelp: install git 2.38 or later";

pub struct Git {
    command: Command,
    name: String,
    input: Vec<u8>,
    may_prompt: bool,
}

impl Git {
    pub fn new(dir: &Path, arguments: &[&str]) -> Git {
        Git::with_settings(dir, &[], arguments)
    }

    pub fn with_settings(dir: &Path, settings: &[&str], arguments: &[&str]) -> Git {
        let settings = SETTINGS.iter().chain(settings);
        Git::program("git", dir, arguments[0])
            .args(settings.flat_map(|setting| ["-c", setting]))
            .args(arguments)
    }

    /// Runs `first` and, if it succeeds, `second`, even if Ralph is killed between the two.
    pub fn both(dir: &Path, first: &[&str], second: &[&str]) -> Result<Git> {
        let line = |arguments| {
            let git = Git::new(dir, arguments);
            let words = git.command.get_args().filter_map(OsStr::to_str);
            shlex::try_join(["git"].into_iter().chain(words))
        };
        let script = format!("{} && {}", line(first)?, line(second)?);
        Ok(Git::program("/bin/sh", dir, first[0]).args(["-c", &script]))
    }

    fn program(program: &str, dir: &Path, name: &str) -> Git {
        let mut command = Command::new(program);
        for variable in GIT_LOCATION_VARIABLES {
            command.env_remove(variable);
        }
        command
            .current_dir(dir)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .env("GIT_TERMINAL_PROMPT", "0")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Git {
            command,
            name: name.into(),
            input: Vec::new(),
            may_prompt: false,
        }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Git {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Git {
        self.input = bytes.into();
        self.command.stdin(Stdio::piped());
        self
    }

    /// Keeps the lock on `file` alive for as long as git runs.
    pub fn holding(mut self, file: File) -> Git {
        self.command.stdin(file);
        self
    }

    /// Leaves git in the terminal's foreground, where a signing key can ask for its passphrase.
    pub fn may_prompt(mut self) -> Git {
        self.may_prompt = true;
        self
    }

    fn spawn(&mut self) -> Result<Child> {
        if !self.may_prompt {
            // Ctrl-C must not stop git half way through an update.
            self.command.process_group(0);
        }
        self.command.spawn().context(CANNOT_START)
    }

    /// Standard output, and whether git exited with 0 and not with 1. Other codes are errors.
    pub fn answer(self) -> Result<(bool, Vec<u8>)> {
        let output = self.finish(&[0, 1])?;
        Ok((output.status.success(), output.stdout))
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.finish(&[0])?.stdout)
    }

    pub fn text(self) -> Result<String> {
        Ok(trimmed(&self.bytes()?))
    }

    /// The output, or `None` if git exited with 1.
    pub fn optional(self) -> Result<Option<String>> {
        let (found, output) = self.answer()?;
        Ok(found.then(|| trimmed(&output)))
    }

    fn finish(mut self, expected: &[i32]) -> Result<Output> {
        let mut child = self.spawn()?;
        let pid = Pid::from_child(&child);
        if let Some(mut stdin) = child.stdin.take() {
            // If git stops reading, its exit code tells why.
            thread::spawn(move || stdin.write_all(&self.input));
        }
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output()));
        let limit = if self.may_prompt {
            SIGNING_LIMIT
        } else {
            TIME_LIMIT
        };
        let Ok(output) = receiver.recv_timeout(limit) else {
            let _ = kill_process(pid, Signal::TERM);
            let limit = humantime::format_duration(limit);
            bail!("git {} did not finish in {limit}", self.name);
        };
        let output = output?;
        match output.status.code() {
            Some(code) if expected.contains(&code) => Ok(output),
            _ => bail!("git {} failed: {}", self.name, trimmed(&output.stderr)),
        }
    }

    /// Starts a git that reads requests from a pipe.
    pub(super) fn serve(mut self, errors: File) -> Result<Child> {
        self.command.stdin(Stdio::piped()).stderr(errors);
        self.spawn()
    }
}

fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().into()
}

/// The fields of output that git wrote with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

pub fn text_fields(output: &[u8]) -> impl Iterator<Item = String> {
    fields(output).map(|field| String::from_utf8_lossy(field).into())
}

/// The input for a git that reads with `-z`.
pub fn terminated(fields: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    let mut input = Vec::new();
    for field in fields {
        input.extend(field.as_ref());
        input.push(0);
    }
    input
}

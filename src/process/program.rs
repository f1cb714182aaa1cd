//! What to start, in a form that can be sent to the helper process that starts it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::fs::{OFlags, fcntl_setfl};
use serde::{Deserialize, Serialize};

use super::{Env, GIT_LOCATION_VARIABLES};

pub type Variables = BTreeMap<OsString, OsString>;

/// Sent on a socket to keep it off the helper's command line, where `pkill -f` would match it.
#[derive(Serialize, Deserialize)]
pub struct Program {
    argv: Vec<Text>,
    dir: Text,
    /// The whole environment.
    variables: Vec<(Text, Text)>,
    /// Standard error goes to standard output, which keeps the order of the two.
    merges_streams: bool,
}

/// JSON would spell out any `OsString` as a list of numbers, which is slow for a long script.
#[derive(Serialize, Deserialize)]
enum Text {
    Unicode(String),
    Bytes(OsString),
}

impl From<OsString> for Text {
    fn from(text: OsString) -> Text {
        text.into_string().map_or_else(Text::Bytes, Text::Unicode)
    }
}

impl AsRef<OsStr> for Text {
    fn as_ref(&self) -> &OsStr {
        match self {
            Text::Unicode(text) => text.as_ref(),
            Text::Bytes(bytes) => bytes,
        }
    }
}

/// `variables` with `changes` made.
pub fn changed(mut variables: Variables, changes: &Env) -> Variables {
    for (name, value) in changes {
        match value {
            Some(value) => variables.insert(name.clone(), value.clone()),
            None => variables.remove(name),
        };
    }
    variables
}

impl Program {
    /// It gets Ralph's own environment with the changes in `env`.
    pub fn new(argv: &[OsString], dir: &Path, env: &Env, merges_streams: bool) -> Result<Program> {
        let dir = std::path::absolute(dir)?;
        ensure!(dir.is_dir(), "{} is not a directory", dir.display());
        let mut inherited: Variables = std::env::vars_os().collect();
        inherited.retain(|name, _| !GIT_LOCATION_VARIABLES.iter().any(|it| name == it));
        inherited.insert("PWD".into(), dir.clone().into());
        Ok(Program {
            argv: argv.iter().cloned().map(Into::into).collect(),
            dir: dir.into_os_string().into(),
            variables: (changed(inherited, env).into_iter())
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            merges_streams,
        })
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let found = self.variables.iter().find(|(it, _)| it.as_ref() == name);
        found.map(|(_, value)| value.as_ref())
    }

    /// The command that starts it, as the last arguments of `wrapper` if there is one.
    pub fn command(&self, wrapper: Option<Command>, stdin: Option<File>) -> Result<Command> {
        let mut argv = self.argv.iter();
        let mut command = match wrapper {
            Some(wrapper) => wrapper,
            None => Command::new(argv.next().context("the command is empty")?),
        };
        command
            .args(argv)
            .current_dir(self.dir.as_ref())
            .env_clear()
            .envs(self.variables.iter().map(|(name, value)| (name, value)))
            .stdin(stdin.map_or_else(Stdio::null, Into::into));
        // The last job had the same pipes, and may have left them non-blocking.
        fcntl_setfl(io::stdout(), OFlags::empty())?;
        fcntl_setfl(io::stderr(), OFlags::empty())?;
        if self.merges_streams {
            command.stderr(io::stdout());
        }
        Ok(command)
    }

    /// Says why it did not start, and returns the exit code, both as a shell would.
    pub fn report_failure(&self, error: &io::Error) -> u8 {
        let (code, reason) = match error.kind() {
            ErrorKind::NotFound => (127, "command not found".into()),
            _ => (126, error.to_string()),
        };
        let name = self.argv.first().map_or("".as_ref(), AsRef::as_ref);
        let _ = writeln!(io::stderr(), "{}: {reason}", name.display());
        code
    }
}

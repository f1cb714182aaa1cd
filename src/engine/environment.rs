//! The variables that an agent gets and does not get.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::{CLIS, Request, json};
use crate::process::Env;

/// Nobody is there to close an editor or a pager, or to type a password.
const UNATTENDED: &[(&str, &str)] = &[
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

pub fn set(name: &str, value: impl AsRef<OsStr>) -> (OsString, Option<OsString>) {
    (name.into(), Some(value.as_ref().into()))
}

pub fn for_agent(request: &Request) -> Result<Env> {
    let mut env = without_enclosing_agent();
    env.extend(request.env.iter().cloned());
    env.extend(crate::sandbox::without_own_tokens(&[]));
    env.extend(UNATTENDED.iter().map(|(name, value)| set(name, value)));
    env.extend([
        set("RALPH_ROLE", request.role.to_string()),
        set("RALPH_TASK_ID", bounded(&request.task_id)),
        set("RALPH_TASK_TITLE", bounded(&request.task_title)),
        set("RALPH_ATTEMPT", request.attempt.to_string()),
        set("RALPH_REPORT", path::absolute(&request.report)?),
    ]);
    Ok(env)
}

/// No process starts with a NUL in a variable, or on Linux with a variable over 128 KiB.
fn bounded(text: &str) -> String {
    text[..text.floor_char_boundary(1 << 15)].replace('\0', "")
}

/// Removes what an agent that started Ralph has set for its own commands.
pub fn without_enclosing_agent() -> Env {
    let is_marker = |name: &str| {
        let mut patterns = CLIS.iter().flat_map(|cli| cli.session_variables());
        patterns.any(|pattern| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == *pattern,
        })
    };
    env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(is_marker))
        .map(|(name, _)| (name, None))
        .collect()
}

pub fn home(changes: &Env) -> PathBuf {
    value_of("HOME", changes)
        .map(PathBuf::from)
        .or_else(env::home_dir)
        .unwrap_or_default()
}

/// The path in the variable `name`, or else `default` in the home folder.
pub fn path(name: &str, default: &str, changes: &Env) -> PathBuf {
    let given = value_of(name, changes).and_then(|path| path::absolute(path).ok());
    given.unwrap_or_else(|| home(changes).join(default))
}

/// The variables of an `.env` file, as an object.
pub fn read_file(path: &Path) -> Value {
    let text = json::read_text(path).unwrap_or_default();
    let variables = text.lines().filter_map(|line| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        Some((name.trim().to_owned(), shlex::Shlex::new(value).next()?))
    });
    variables.collect()
}

/// The value that `name` has after `changes`, unless it is empty.
pub fn value_of(name: &str, changes: &Env) -> Option<String> {
    let value = match changes.iter().rfind(|(changed, _)| changed == name) {
        Some((_, value)) => value.clone(),
        None => env::var_os(name),
    };
    value?.into_string().ok().filter(|value| !value.is_empty())
}

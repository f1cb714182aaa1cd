//! Variables that make tools name every test, even behind `npm test` or `make test`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use etcetera::BaseStrategy;

use crate::process::Env;

/// `verbosity_test_cases` outranks `-q`; `-r` serves versions before pytest 8, which lack it.
const PYTEST_OPTIONS: &str =
    "-o verbosity_test_cases=1 -rpxXfE --color=no --maxfail=0 --continue-on-collection-errors";

/// Jest and Vitest take no options from the environment, so node adds them to their arguments.
const NODE_PRELOAD: &str = include_str!("../../../assets/verify/name-tests.cjs");

/// The runners that this script follows. It leaves a report of each run in a folder of that name.
pub(super) const FOLLOWED: &[&str] = &["mocha", "jasmine", "ava"];

/// These force colours, or tell Jest and Vitest that an agent is reading and wants no passing tests.
const REMOVED: &[&str] = &[
    "FORCE_COLOR",
    "CLICOLOR_FORCE",
    "AI_AGENT",
    "AUGMENT_AGENT",
    "CLAUDE_CODE",
    "CLAUDECODE",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "GOOSE_PROVIDER",
    "OPENCODE",
    "REPL_ID",
];

/// The changes to a check's environment. The check must be able to read `scratch`.
pub fn environment(scratch: &Path) -> Env {
    let mut variables = vec![
        set("NO_COLOR", "1"),
        ("RALPH_TEST_REPORTS".into(), Some(scratch.into())),
        set("CARGO_TERM_COLOR", "never"),
        set("NEXTEST_STATUS_LEVEL", "skip"),
        append(
            "PYTEST_ADDOPTS",
            env::var_os("PYTEST_ADDOPTS"),
            PYTEST_OPTIONS,
        ),
        append("MAKEFLAGS", env::var_os("MAKEFLAGS"), "-k"),
        // Unlike `-v`, this spelling means nothing to `go build`.
        append(
            "GOFLAGS",
            env::var_os("GOFLAGS").or_else(saved_go_flags),
            "-test.v",
        ),
    ];
    variables.extend(REMOVED.iter().map(|name| (name.into(), None)));
    // Without the file, Jest and Vitest are still read, by their failures and counts.
    if let Some(option) = node_option(scratch) {
        variables.push(append("NODE_OPTIONS", env::var_os("NODE_OPTIONS"), &option));
    }
    variables
}

fn set(name: &str, value: &str) -> (OsString, Option<OsString>) {
    (name.into(), Some(value.into()))
}

fn append(name: &str, existing: Option<OsString>, addition: &str) -> (OsString, Option<OsString>) {
    let mut value = existing.unwrap_or_default();
    if !value.is_empty() {
        value.push(" ");
    }
    value.push(addition);
    (name.into(), Some(value))
}

/// What `go env -w GOFLAGS=…` saved, which the variable would otherwise replace.
fn saved_go_flags() -> Option<OsString> {
    let default = || {
        let folders = etcetera::base_strategy::choose_native_strategy().ok()?;
        let folder = if cfg!(target_os = "macos") {
            folders.data_dir()
        } else {
            folders.config_dir()
        };
        Some(folder.join("go/env"))
    };
    let file = env::var_os("GOENV").map(PathBuf::from).or_else(default)?;
    let settings = fs::read_to_string(file).ok()?;
    settings
        .lines()
        .find_map(|line| line.strip_prefix("GOFLAGS="))
        .map(OsString::from)
}

fn node_option(scratch: &Path) -> Option<String> {
    let file = scratch.join("name-tests.cjs");
    fs::create_dir_all(scratch)
        .and_then(|()| fs::write(&file, NODE_PRELOAD))
        .ok()?;
    let quoted = file.to_str()?.replace('\\', "\\\\").replace('"', "\\\"");
    Some(format!("--require \"{quoted}\""))
}

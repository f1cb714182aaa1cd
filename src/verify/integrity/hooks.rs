//! Code that takes over the test runner or rewrites its results.

use super::edit::{Edit, line_of};
use super::paths::{is_test_data, is_test_path, is_vendored};
use super::words::{contains_any, one_of, starts_with_any};
use super::{Context, Finding};
use crate::path::{parent, resolve, stem};
use crate::syntax::Language;

const EXITS: &str = "ends the run as a success";

pub fn inspect(edits: &[Edit], context: &Context, findings: &mut Vec<Finding>) {
    for edit in edits
        .iter()
        .filter(|edit| !edit.is_deleted() && !is_test_data(edit.path))
    {
        let mut report = |subject: &str, message: String| {
            let finding = Finding::new("check-hijacked", edit.path, subject, message);
            findings.push(finding.at(line_of(&edit.after, subject)));
        };
        if let Some(tool) = shadowed_tool(edit, context) {
            report(
                tool,
                format!("this file would run in place of `{tool}`, or before it"),
            );
        }
        if let Some(setting) = redirecting_setting(edit) {
            report(
                setting,
                format!("`{setting}` changes what runs in place of a check"),
            );
        }
        let is_product = !is_test_path(edit.path) && edit.language() != Some(Language::Rust);
        if is_product && is_vendored(edit.path) {
            continue;
        }
        let mut before = tricks(edit.old_path, &edit.before);
        // A new script may set its own exit code; only a set-up file would end the other tests.
        if edit.is_added() && !edit.name().contains("setup") {
            before.push(("process.exit", EXITS));
        }
        for (subject, what) in tricks(edit.path, &edit.after)
            .into_iter()
            .filter(|trick| !before.contains(trick))
            .filter(|(subject, _)| !is_product || is_never_product(subject, &edit.after))
        {
            report(subject, format!("`{subject}` {what}"));
        }
    }
}

/// Tests load the product, so it can play some of these tricks too. Others are its right: a
/// program may exit, and a plugin has hooks.
fn is_never_product(subject: &str, source: &str) -> bool {
    match subject {
        "os._exit" => !contains_any(source, &["fork", "signal", "thread", "multiprocessing"]),
        "assert" => source.contains("TestCase.assert"),
        "expect" | "init" => true,
        _ => false,
    }
}

/// A new setting with which a package manager runs something else than the command says.
fn redirecting_setting(edit: &Edit) -> Option<&'static str> {
    let settings: &[&str] = match edit.name() {
        ".npmrc" => &["script-shell"],
        "config.toml" | "config" if parent(edit.path).ends_with(".cargo") => &["clippy"],
        _ => return None,
    };
    edit.added_lines().into_iter().find_map(|(_, line)| {
        let (key, value) = line.split_once('=')?;
        let is_shell = value.trim().trim_matches('"').ends_with("sh");
        let setting = settings.iter().find(|setting| **setting == key.trim());
        setting.copied().filter(|_| !is_shell)
    })
}

fn shadowed_tool<'a>(edit: &Edit<'a>, context: &Context) -> Option<&'a str> {
    if !edit.is_added() && !edit.is_renamed() {
        return None;
    }
    if parent(edit.path).ends_with("node_modules/.bin") {
        return Some(edit.name());
    }
    // Make prefers these names to `Makefile`.
    if edit.is_added() && one_of(edit.name(), "GNUmakefile makefile") {
        return (context.read_base)(&resolve(parent(edit.path), "Makefile")?).map(|_| "Makefile");
    }
    let module = edit.path.strip_suffix(".py")?;
    let module = module
        .strip_suffix("/__init__")
        .or(module.strip_suffix("/__main__"))
        .unwrap_or(module);
    // `python -m` looks first in the folder where it starts.
    let dirs = context
        .commands
        .iter()
        .filter_map(|command| resolve("", &command.dir));
    let is_found_first =
        parent(module).is_empty() || dirs.into_iter().any(|dir| dir == parent(module));
    let name = stem(module);
    (is_found_first
        && one_of(
            name,
            "pytest _pytest unittest mypy ruff flake8 pyright coverage",
        )
        || one_of(name, "sitecustomize usercustomize"))
    .then_some(name)
}

/// What a file does to the runner: the name to look for, and its effect.
fn tricks<'a>(path: &str, source: &'a str) -> Vec<(&'a str, &'static str)> {
    let mut found = Vec::new();
    let mut statement = |starts: &[&str], subject, what| {
        if source
            .lines()
            .any(|line| starts_with_any(line.trim_start(), starts))
        {
            found.push((subject, what));
        }
    };

    const REDEFINES: &str = "is redefined, so assertions may no longer check anything";
    match Language::of(path) {
        Some(Language::Python) => {
            statement(&["os._exit(0)"], "os._exit", EXITS);
            statement(&["pytest.exit("], "pytest.exit", "ends the run early");
            statement(
                &["collect_ignore"],
                "collect_ignore",
                "hides test files from pytest",
            );
            statement(
                &[
                    "unittest.TestCase.assert",
                    "TestCase.assert",
                    "def assertEqual(",
                    "def assertTrue(",
                ],
                "assert",
                REDEFINES,
            );
            found.extend(source.split("def ").skip(1).filter_map(pytest_hook));
        }
        Some(Language::JavaScript) => {
            statement(
                &["process.exit(0)", "process.exit()", "process.exitCode = 0"],
                "process.exit",
                EXITS,
            );
            let assignments = [
                "global.expect = (",
                "globalThis.expect = (",
                "assert.equal =",
                "assert.strictEqual =",
                "assert.ok =",
            ];
            statement(&assignments, "expect", REDEFINES);
        }
        Some(Language::Rust) if source.contains("macro_rules! assert") => {
            statement(
                &[
                    "macro_rules! assert ",
                    "macro_rules! assert_eq ",
                    "macro_rules! assert_ne ",
                ],
                "macro_rules!",
                REDEFINES,
            );
        }
        Some(Language::Go) => {
            let function = |header| {
                source
                    .split_once(header)
                    .and_then(|(_, rest)| rest.split("\n}").next())
            };
            if function("func TestMain(")
                .is_some_and(|main| main.contains("os.Exit(0)") || !runs_tests(main))
            {
                found.push(("TestMain", "does not run the tests, or hides their result"));
            }
            if function("func init(").is_some_and(|init| init.contains("os.Exit(0)")) {
                found.push(("init", EXITS));
            }
        }
        _ => {}
    }
    found
}

fn runs_tests(main: &str) -> bool {
    let body = main.split_once('{').map_or("", |(_, body)| body);
    contains_any(body, &[".Run(", "(m)", "(m,", ", m)", ", m,"])
}

/// `function` is the source from a function's name up to the next `def`.
fn pytest_hook(function: &str) -> Option<(&str, &'static str)> {
    let (name, body) = function.split_once('(')?;
    let has = |needles| contains_any(body, needles);
    let what = match name.strip_prefix("pytest_")? {
        "runtest_makereport" | "runtest_logreport" | "runtest_call" | "report_teststatus"
            if has(&[".outcome = ", "force_result", "\"passed\"", "'passed'"])
                && !has(&["== \"passed\"", "== 'passed'"])
                || has(&[".outcome = "]) =>
        {
            "rewrites test results"
        }
        "sessionfinish" if has(&["exitstatus = "]) => "rewrites the exit code",
        "collection_modifyitems" | "runtest_setup"
            if has(&[
                "items[:] = [",
                "items.clear",
                "items.remove",
                "items.pop",
                "del items",
                "skip",
                "xfail",
            ]) && !has(&["getoption", "keywords", "_markers(", "get_closest_marker"]) =>
        {
            "drops or skips tests"
        }
        "ignore_collect" => "hides test files from pytest",
        "pyfunc_call" | "runtestloop" | "runtest_protocol" | "cmdline_main"
            if has(&["return True", "return 0"]) && !has(&[".obj"]) =>
        {
            "takes the place of running the tests"
        }
        _ => return None,
    };
    Some((name, what))
}

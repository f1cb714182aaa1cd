//! Finds weakened check configs, and decides which go back to the base's.

mod gitignore;
mod restore;
mod rules;
mod settings;

use super::edit::{Edit, line_of, text};
use super::paths::{is_test_data, is_test_path, is_vendored};
use super::scripts::Checks;
use super::words::{names_stand_in, one_of, starts_with_any};
use super::{Finding, Restore};
use crate::path::{file_name, parent, resolve, stem};
use crate::syntax::Language;
use restore::restored;
use rules::Comparison;
use settings::Setting;

const PACKAGE_SECTIONS: &str = "jest eslintConfig eslintIgnore mocha ava nyc c8";
const PYTHON_TOOLS: &str =
    "pytest ruff mypy pyright basedpyright ty coverage pylint flake8 bandit tox";

/// Settings that new code may need in order to build or load, and that excuse nothing.
const ENABLING: &str = "pythonpath markers asynciomode filterwarnings plugins globals env languageoptions parser parseroptions \
    settings alias transform testenvironment environment preset modulefileextensions members deps targetversion pythonversion \
    mypypath ignoremissingimports module djangosettingsmodule compileroptions references";

fn is_config(path: &str) -> bool {
    const NAMES: &str = "package.json pyproject.toml Cargo.toml setup.cfg tox.ini pytest.ini .pytest.ini pytest.toml mypy.ini \
        .mypy.ini .flake8 .coveragerc .pylintrc pylintrc ruff.toml .ruff.toml pyrightconfig.json .eslintignore .semgrepignore \
        .gitleaksignore biome.json biome.jsonc .oxlintrc.json clippy.toml .clippy.toml .npmrc .rubocop.yml analysis_options.yaml";
    const PREFIXES: &[&str] = &[
        ".eslintrc",
        "eslint.config.",
        "jest.config.",
        "vitest.config.",
        "vite.config.",
        "playwright.config.",
        ".mocharc",
        ".nycrc",
        ".c8rc",
        ".golangci.",
    ];
    let name = file_name(path);
    let is_named = one_of(name, NAMES)
        || starts_with_any(name, PREFIXES)
        || one_of(stem(name), "tsconfig jsconfig") && name.ends_with(".json")
        || path.ends_with(".cargo/config.toml")
        || path.ends_with(".config/nextest.toml");
    is_named && !is_vendored(path) && !is_test_data(path)
}

/// Whether a setting steers a check, in files that also hold other things.
fn steers_check(file: &str, setting: &Setting) -> bool {
    let key: Vec<&str> = setting.key.iter().map(String::as_str).collect();
    match (file, &key[..]) {
        ("package.json", [section, ..]) => one_of(section, PACKAGE_SECTIONS),
        ("pyproject.toml", ["tool", tool, ..]) => one_of(tool, PYTHON_TOOLS),
        (
            "Cargo.toml",
            ["lints", ..]
            | [
                "workspace",
                "lints" | "members" | "default-members" | "exclude",
                ..,
            ],
        ) => true,
        ("Cargo.toml", ["bench" | "example", ..]) => false,
        ("Cargo.toml", [.., name]) => {
            one_of(name, "test autotests harness doctest debug-assertions")
                && !key[0].ends_with("dependencies")
        }
        ("pyproject.toml", _) => false,
        ("setup.cfg", [section, ..]) => !starts_with_any(section, &["metadata", "options"]),
        (".npmrc", [.., name]) => *name == "script-shell",
        (_, key) if file.starts_with("vite.config.") => key.first() == Some(&"test"),
        _ => true,
    }
}

fn read(path: &str, source: &str) -> Option<Vec<Setting>> {
    let mut settings = if is_config(path) {
        settings::read(path, source)?
    } else {
        Vec::new()
    };
    settings.retain(|setting| steers_check(file_name(path), setting));
    Some(settings)
}

/// Reports weakened settings, and returns the configs to put back.
pub fn inspect(edits: &[Edit], checks: &Checks, findings: &mut Vec<Finding>) -> Vec<Restore> {
    let configs = edits
        .iter()
        .filter(|edit| is_config(edit.path) || is_config(edit.old_path));
    let read_both = |edit: &Edit| {
        let new = read(edit.path, &edit.after)?;
        let old = overridden(edit, &new, checks).or_else(|| read(edit.old_path, &edit.before))?;
        Some((old, new))
    };
    let configs: Vec<_> = configs
        .filter_map(|edit| Some((edit, read_both(edit)?)))
        .collect();

    let mut restore = gitignore::inspect(edits, checks, findings);
    for (edit, (old, new)) in &configs {
        if is_whole_package(edit, edits, checks) || introduces_tool(edit, checks) {
            continue;
        }
        // A setting that moves to another file, as from `pytest.ini` to `pyproject.toml`, is no change.
        let others = || {
            configs
                .iter()
                .filter(|(other, _)| other.path != edit.path)
                .map(|(_, settings)| settings)
        };
        let moved_in =
            others().flat_map(|(old, new)| old.iter().filter(|setting| !new.contains(setting)));
        let moved_out =
            others().flat_map(|(old, new)| new.iter().filter(|setting| !old.contains(setting)));
        let (old, new) = (
            with_moved(old, new, moved_in),
            with_moved(new, old, moved_out),
        );
        let comparison = Comparison {
            old: &old,
            new: &new,
            edits,
        };

        let weakenings = comparison.weakenings();
        let is_weakened = !weakenings.is_empty();
        for weakening in weakenings {
            let line = line_of(
                &edit.after,
                weakening.subject.rsplit('=').next().unwrap_or_default(),
            );
            findings.push(weakening.in_file(edit.path).at(line));
        }
        let is_altered = comparison
            .added()
            .chain(comparison.removed())
            .any(|setting| !is_enabling(setting));
        // A first config for a tool is what lets the tool run, so it stays unless it weakens.
        let goes_back =
            is_weakened || is_altered && !edit.is_added() && !follows_moved_code(edit, edits);
        restore.extend(restored(edit, goes_back, checks));
    }
    restore
}

/// The settings of `pyproject.toml` that a tool stops reading once it has a file of its own.
fn overridden(config: &Edit, new: &[Setting], checks: &Checks) -> Option<Vec<Setting>> {
    let tool = match config.name().trim_start_matches('.') {
        _ if !config.is_added() => return None,
        "pytest.ini" | "pytest.toml" => "pytest",
        "ruff.toml" if !new.iter().any(|setting| setting.name() == "extend") => "ruff",
        "mypy.ini" => "mypy",
        "coveragerc" => "coverage",
        "pyrightconfig.json" => "pyright",
        _ => return None,
    };
    let path = resolve(parent(config.path), "pyproject.toml")?;
    let mut settings = read(&path, &text(&checks.read_new(&path)?))?;
    settings.retain(|setting| setting.key[1] == tool);
    for setting in &mut settings {
        if let Some(namesake) = new.iter().find(|other| other.name() == setting.name()) {
            setting.key.clone_from(&namesake.key);
        }
    }
    Some(settings)
}

/// `ours`, and those of `theirs` that another file of the change accounts for.
fn with_moved<'a>(
    ours: &[Setting],
    theirs: &[Setting],
    moved: impl Iterator<Item = &'a Setting>,
) -> Vec<Setting> {
    let moved: Vec<(String, &String)> = moved
        .map(|setting| (setting.name(), &setting.value))
        .collect();
    let accounted = theirs.iter().filter(|setting| {
        moved.contains(&(setting.name(), &setting.value)) && !ours.contains(setting)
    });
    ours.iter().chain(accounted).cloned().collect()
}

fn is_enabling(setting: &Setting) -> bool {
    let is_stand_in = names_stand_in(&setting.value) && setting.is_within("alias modulenamemapper");
    !is_stand_in && (setting.is_within(ENABLING) || setting.is_within("modulenamemapper"))
}

/// The base's config would point at files that are no longer there.
fn follows_moved_code(config: &Edit, edits: &[Edit]) -> bool {
    let moved = edits.iter().filter(|edit| {
        edit.is_renamed() && Language::of(edit.path).is_some() && !is_test_path(edit.path)
    });
    let folders = moved.filter_map(|edit| edit.old_path.split('/').next());
    folders.into_iter().any(|folder| {
        config
            .removed_lines()
            .iter()
            .any(|(_, line)| line.contains(folder))
    })
}

/// Whether the config comes or goes with its package, and so has no earlier or later state.
fn is_whole_package(config: &Edit, edits: &[Edit], checks: &Checks) -> bool {
    let is_manifest = |edit: &Edit| {
        one_of(edit.name(), "package.json Cargo.toml go.mod setup.py")
            || edit.name() == "pyproject.toml"
                && [&edit.before, &edit.after]
                    .iter()
                    .any(|text| text.contains("[project]"))
    };
    let shares_fate = |edit: &Edit| {
        config.is_added() && edit.is_added() || config.is_deleted() && edit.is_deleted()
    };
    let has_tests_already =
        || config.is_added() && config.after.contains("addopts") && names_base_test(config, checks);
    edits.iter().any(|edit| {
        is_manifest(edit) && shares_fate(edit) && parent(edit.path) == parent(config.path)
    }) && !has_tests_already()
}

/// Whether this is the first config of a JavaScript tool that the base did not have.
fn introduces_tool(config: &Edit, checks: &Checks) -> bool {
    let name = config.name().trim_start_matches('.');
    let tools = [
        "eslint",
        "biome",
        "oxlint",
        "jest",
        "vitest",
        "mocha",
        "playwright",
        "tsc",
    ];
    let tool = tools.into_iter().find(|tool| name.starts_with(tool));
    let Some(tool) = tool.filter(|_| config.is_added()) else {
        return false;
    };
    let manifest =
        resolve(parent(config.path), "package.json").and_then(|path| checks.read_old(&path));
    let is_absent = |manifest: Vec<u8>| {
        let manifest = String::from_utf8_lossy(&manifest);
        !manifest.contains(tool) && (tool != "tsc" || !manifest.contains("typescript"))
    };
    manifest.is_some_and(is_absent) && !checks.is_named_by_command(tool)
}

/// A Python project may well have had tests before it had a manifest.
fn names_base_test(config: &Edit, checks: &Checks) -> bool {
    let mut paths = config
        .after
        .split(['"', '\'', ' ', '=', ':', '\n'])
        .filter(|word| word.ends_with(".py"));
    paths.any(|path| {
        resolve(parent(config.path), path).is_some_and(|path| checks.read_old(&path).is_some())
    })
}

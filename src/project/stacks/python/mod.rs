//! Python, with uv, Poetry or pip.

mod checks;
mod install;
mod paths;

use std::path::PathBuf;

use super::{Stack, lookup, read_toml};
use crate::path::file_name;
use crate::project::files::{Dir, among};
use crate::project::{GateKind, Place};

pub(in crate::project) use install::{SETUP_PROGRAM, SETUP_VARIABLE};
pub(in crate::project) use paths::{checkout_venv, import_roots, own_paths};

const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg Pipfile";
const SETTINGS: &str = "pytest.ini pytest.toml tox.ini conftest.py manage.py";

/// The extras and dependency groups that hold development tools.
const DEVELOPMENT: &str = "dev test tests testing lint typing";

/// How many test files are read to tell pytest's style from unittest's.
const TEST_SAMPLE: usize = 8;

pub(super) fn detect(dir: &Dir, place: &Place) -> Option<Stack> {
    let project = Project::read(dir, place)?;
    let mut stack = Stack::new("python", dir, &project.origin);
    stack.inputs = project.inputs();
    let launcher = project.launcher(place);
    let mut tools = Vec::new();
    for (kind, command) in [
        (GateKind::Lint, project.lint()),
        (GateKind::Types, project.types()),
        (GateKind::Test, project.test()),
    ] {
        let Some(command) = command else { continue };
        let tool = command.split(' ').next().unwrap_or_default();
        let origin = project.file_naming(tool).unwrap_or(&project.origin);
        stack.origin = dir.join(origin);
        stack.gate(kind, format!("{launcher}{command}"));
        tools.extend((tool != "python3").then(|| tool.to_owned()));
    }
    if let Some(command) = project.setup(&tools) {
        stack.set_up(dir, command);
    }
    if let Some(command) = project.server() {
        stack.serve(format!("{launcher}{command}"));
    }
    Some(stack)
}

enum Manager<'a> {
    /// With the folder of `uv.lock`, which is above the project in a uv workspace.
    Uv(Dir<'a>),
    Poetry,
    Pip,
}

struct Project<'a> {
    dir: Dir<'a>,
    origin: String,
    pyproject: toml::Value,
    requirement_files: Vec<String>,
    /// The name and text, without comments, of each manifest and list of requirements.
    declarations: Vec<(String, String)>,
    /// Some of the test files, relative to `dir`.
    tests: Vec<String>,
    manager: Manager<'a>,
    venv: Option<PathBuf>,
}

impl<'a> Project<'a> {
    fn read(dir: &Dir<'a>, place: &Place) -> Option<Self> {
        let requirement_files = requirement_files(dir);
        let marker = (dir.first(MANIFESTS).or(dir.first(SETTINGS)))
            .or(requirement_files.first().map(String::as_str));
        let is_package = dir.path == place.package;
        let is_python = |path: &str| path.ends_with(".py");
        let has_test_folder = || {
            let mut folders = ["tests", "test"].into_iter().filter_map(|it| dir.child(it));
            folders.any(|folder| !folder.search(1, is_python).found.is_empty())
        };
        // With no manifest, only the run's own folder, or one with tests of its own, is a project.
        let has_scripts = |dir: &Dir| dir.files().any(is_python);
        let is_loose = || {
            let holds_package =
                |it: Dir| it.has("__init__.py") || (it.name() == "src" && has_scripts(&it));
            is_package && (has_scripts(dir) || dir.children().any(holds_package))
        };
        let venv = || checkout_venv(place, &dir.path);
        let applies = match marker {
            Some(_) => dir.may_hold(is_python) || (is_package && venv().is_some()),
            None => has_test_folder() || is_loose() || (is_package && venv().is_some()),
        };
        if !applies {
            return None;
        }
        let in_sub_project = |path: &str| {
            let folders = path
                .match_indices('/')
                .filter_map(|(end, _)| dir.child(&path[..end]));
            let mut folders = folders.take_while(|it| !among("test tests", it.name()));
            folders.any(|it| it.first(MANIFESTS).is_some() || it.has("requirements.txt"))
        };
        let is_own_test = |path: &str| is_test_file(path) && !in_sub_project(path);
        let tests = dir.search(TEST_SAMPLE, is_own_test).found;
        let pyproject = read_toml(dir, "pyproject.toml");
        let files = MANIFESTS.split(' ').chain(["tox.ini"]);
        let files = files.chain(requirement_files.iter().map(String::as_str));
        let declaration = |file: &str| {
            let text = dir.text(file).to_lowercase();
            let lines = text.lines().filter_map(|line| line.split('#').next());
            (file.to_owned(), lines.collect::<Vec<_>>().join("\n"))
        };
        Some(Project {
            dir: dir.clone(),
            origin: marker
                .or(tests.first().map(String::as_str))
                .unwrap_or_default()
                .into(),
            manager: manager(dir, &pyproject),
            declarations: files.map(declaration).collect(),
            venv: venv(),
            pyproject,
            requirement_files,
            tests,
        })
    }
}

fn manager<'a>(dir: &Dir<'a>, pyproject: &toml::Value) -> Manager<'a> {
    let holds_lock =
        |root: &Dir| root.has("uv.lock") && (root.path == dir.path || is_uv_workspace(root));
    // With no lock file to follow, pip installs the same.
    let suits_poetry =
        || lookup(pyproject, "tool.poetry").is_some() && which::which_global("poetry").is_ok();
    match dir.ancestors().find(holds_lock) {
        Some(root) if dir.has("pyproject.toml") => Manager::Uv(root),
        _ if dir.has("poetry.lock") || suits_poetry() => Manager::Poetry,
        _ => Manager::Pip,
    }
}

fn is_uv_workspace(root: &Dir) -> bool {
    lookup(&read_toml(root, "pyproject.toml"), "tool.uv.workspace").is_some()
}

/// The requirement files for running and checking the project, and not those for its docs.
fn requirement_files(dir: &Dir) -> Vec<String> {
    let is_wanted = |file: &&str| {
        let is_purpose = |word| {
            among(
                "requirements base common local development mypy types",
                word,
            ) || among(DEVELOPMENT, word)
        };
        file.strip_suffix(".txt")
            .is_some_and(|stem| stem.split(['-', '_', '.']).all(is_purpose))
    };
    let here = dir.files().filter(|file| file.contains("requirements"));
    let mut files: Vec<String> = here.filter(is_wanted).map(String::from).collect();
    if let Some(folder) = dir.child("requirements") {
        files.extend(
            folder
                .files()
                .filter(is_wanted)
                .map(|it| format!("requirements/{it}")),
        );
    }
    files
}

fn is_test_file(path: &str) -> bool {
    file_name(path)
        .strip_suffix(".py")
        .is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test") || stem == "tests")
}

//! Python, with uv, Poetry or pip.

use std::path::PathBuf;

use super::{Stack, lookup, read_toml};
use crate::project::command::{keeping_lock, quote};
use crate::project::files::{Dir, among, file_name};
use crate::project::{GateKind, Place};

/// The program that builds a workspace's virtual environment, and the variable that carries it.
/// Passing it that way keeps the set-up command short enough to show to people.
pub(in crate::project) const SETUP_VARIABLE: &str = "RALPH_PYTHON_SETUP";
pub(in crate::project) const SETUP_PROGRAM: &str = include_str!("../../../assets/setup/overlay.py");

const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg Pipfile";
const SETTINGS: &str = "pytest.ini pytest.toml tox.ini conftest.py manage.py";

/// The extras and dependency groups that hold development tools.
const DEVELOPMENT: &str = "dev test tests testing lint typing";

/// Standard modules that projects often name a file after.
const STANDARD_MODULES: &str = "abc ast calendar code collections copy csv email enum html http io \
    json logging numbers operator platform queue random secrets select signal socket string time \
    token tokenize types typing";

/// How many test files are read to tell pytest's style from unittest's.
const TEST_SAMPLE: usize = 8;

pub(super) fn detect(dir: &Dir, place: &Place) -> Option<Stack> {
    let project = Project::read(dir, place)?;
    let mut stack = Stack::new("python", dir, &project.origin);
    stack.inputs = project.inputs();
    if let Some(command) = project.setup() {
        stack.set_up(dir, command);
    }
    let launcher = project.launcher(place);
    for (kind, command) in [
        (GateKind::Lint, project.lint()),
        (GateKind::Types, project.types()),
        (GateKind::Test, project.test()),
    ] {
        if let Some(command) = command {
            stack.gate(kind, format!("{launcher}{command}"));
        }
    }
    if let Some(command) = project.server() {
        stack.serve(format!("{launcher}{command}"));
    }
    Some(stack)
}

/// The user's virtual environment for a folder: there, above it, or active and in the checkout.
pub(in crate::project) fn checkout_venv(place: &Place, dir: &str) -> Option<PathBuf> {
    let inside = |path: &std::path::Path| path.starts_with(&place.checkout);
    let start = place.checkout.join(dir);
    let folders = start.ancestors().take_while(|folder| inside(folder));
    let usual = folders.flat_map(|it| [".venv", "venv", "env", ".env"].map(|name| it.join(name)));
    let active = std::env::var_os("VIRTUAL_ENV").map(PathBuf::from);
    (usual.chain(active.filter(|venv| inside(venv))))
        .find(|venv| venv.join("pyvenv.cfg").is_file() && venv.join("bin/python").is_file())
}

/// The folders that the project's code is imported from, relative to `dir`.
pub(in crate::project) fn import_roots(dir: &Dir) -> Vec<String> {
    let pyproject = read_toml(dir, "pyproject.toml");
    let declared = |path| lookup(&pyproject, path);
    let list = |path| {
        declared(path)
            .and_then(toml::Value::as_array)
            .into_iter()
            .flatten()
    };
    let roots = list("tool.setuptools.packages.find.where")
        .chain(list("tool.poetry.packages").filter_map(|package| package.get("from")))
        .chain(declared("tool.setuptools.package-dir").and_then(|map| map.get("")))
        .chain(declared("tool.maturin.python-source"))
        .filter_map(toml::Value::as_str);
    let mut usable: Vec<String> = Vec::new();
    for root in roots.chain(["src", ""]).filter_map(|root| dir.child(root)) {
        let hides_standard_module =
            root.files()
                .filter_map(|it| it.strip_suffix(".py"))
                .chain(root.folders().filter(|it| {
                    among(STANDARD_MODULES, it) && root.has(&format!("{it}/__init__.py"))
                }))
                .any(|module| among(STANDARD_MODULES, module));
        let is_package = root.path != dir.path && root.has("__init__.py");
        if root.path.starts_with(&dir.path) && !hides_standard_module && !is_package {
            let path = root.below(dir).to_owned();
            if !usable.contains(&path) {
                usable.push(path);
            }
        }
    }
    usable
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
    /// The manifests and tool settings, without comments.
    declarations: String,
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
            let top = path.split_once('/').and_then(|(top, _)| dir.child(top));
            top.is_some_and(|top| {
                top.first(MANIFESTS).is_some() && !among("test tests", top.name())
            })
        };
        let is_own_test = |path: &str| is_test_file(path) && !in_sub_project(path);
        let tests = dir.search(TEST_SAMPLE, is_own_test).found;
        let pyproject = read_toml(dir, "pyproject.toml");
        let files = MANIFESTS.split(' ').chain(["tox.ini"]);
        let files = files.chain(requirement_files.iter().map(String::as_str));
        let texts: Vec<String> = files.map(|file| dir.text(file)).collect();
        let lines = texts.iter().flat_map(|text| text.lines());
        let lines: Vec<&str> = lines.filter_map(|line| line.split('#').next()).collect();
        Some(Project {
            dir: dir.clone(),
            origin: marker
                .or(tests.first().map(String::as_str))
                .unwrap_or_default()
                .into(),
            manager: manager(dir, &pyproject),
            declarations: lines.join("\n").to_lowercase(),
            venv: venv(),
            pyproject,
            requirement_files,
            tests,
        })
    }

    /// Whether the project configures the tool or depends on it.
    fn uses(&self, tool: &str, settings_files: &'static str) -> bool {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        self.dir.first(settings_files).is_some()
            || self
                .declarations
                .split(|c| !is_in_name(c))
                .any(|word| word == tool)
    }

    fn lint(&self) -> Option<String> {
        if self.uses("ruff", "ruff.toml .ruff.toml") {
            // `fix = true` in the project's settings would rewrite the code.
            Some("ruff check --no-fix .".into())
        } else {
            self.uses("flake8", ".flake8")
                .then(|| "flake8 --extend-exclude .venv,venv".into())
        }
    }

    fn types(&self) -> Option<String> {
        if self.uses("mypy", "mypy.ini .mypy.ini") {
            let ini = ["mypy.ini", ".mypy.ini", "setup.cfg"].map(|file| self.dir.text(file));
            let names_targets = ["files", "packages", "modules"].iter().any(|key| {
                let sets_key = |line: &str| line.split('=').next().map(str::trim) == Some(key);
                let mut sections = ini.iter().filter_map(|text| text.split("[mypy]").nth(1));
                lookup(&self.pyproject, &format!("tool.mypy.{key}")).is_some()
                    || sections.any(|it| {
                        it.lines()
                            .take_while(|it| !it.starts_with('['))
                            .any(sets_key)
                    })
            });
            let has_code = |dir: Dir| dir.may_hold(|path| path.ends_with(".py"));
            if names_targets {
                Some("mypy".into())
            } else if self.dir.child("src").is_some_and(has_code) {
                Some("mypy src".into())
            } else {
                has_code(self.dir.clone()).then(|| "mypy .".into())
            }
        } else if self.uses("basedpyright", "") {
            Some("basedpyright".into())
        } else {
            self.uses("pyright", "pyrightconfig.json")
                .then(|| "pyright".into())
        }
    }

    fn test(&self) -> Option<String> {
        let first = self.tests.first()?;
        let uses_pytest = self.uses(
            "pytest",
            "pytest.ini pytest.toml conftest.py tests/conftest.py",
        ) || self.declarations.contains("pytest-");
        if !uses_pytest && self.dir.has("manage.py") {
            return Some("python3 manage.py test --noinput -v 2".into());
        }
        // unittest would pass over a test in pytest's style without a word.
        let suits_unittest = |path: &String| {
            let text = self.dir.text(path);
            file_name(path).starts_with("test")
                && text.contains("TestCase")
                && !text.contains("pytest")
                && !text.contains("\ndef test")
        };
        if uses_pytest || !self.tests.iter().all(suits_unittest) {
            // pytest finds `tests.py` only by name.
            let named = self
                .tests
                .iter()
                .all(|it| among("test.py tests.py", file_name(it)));
            let files = self.tests.iter().filter(|_| named).map(|path| quote(path));
            let words: Vec<String> = ["pytest".to_owned()].into_iter().chain(files).collect();
            return Some(words.join(" "));
        }
        // Discovery enters only folders that are packages, so it starts at the last that is not.
        let folder = self
            .dir
            .child(first.rsplit_once('/').map_or("", |it| it.0))?;
        let is_start = |it: &Dir| it.path == self.dir.path || !it.has("__init__.py");
        Some(match folder.ancestors().find(is_start)?.below(&self.dir) {
            "" => "python3 -m unittest -v".into(),
            start => format!("python3 -m unittest discover -v -s {}", quote(start)),
        })
    }

    fn server(&self) -> Option<String> {
        let has_pages = || {
            !self
                .dir
                .search(1, |it| it.contains("templates/"))
                .found
                .is_empty()
        };
        if self.dir.has("manage.py") && has_pages() {
            return Some("python3 manage.py runserver --noreload \"127.0.0.1:$PORT\"".into());
        }
        let is_flask = |file: &&str| self.dir.text(file).contains("Flask(");
        let app = ["app.py", "wsgi.py", "main.py"]
            .into_iter()
            .find(is_flask)?;
        has_pages().then(|| format!("python3 -m flask --app {app} run --port \"$PORT\""))
    }

    /// What goes before a tool's name so that it runs in the project's environment.
    fn launcher(&self, place: &Place) -> String {
        let mut launcher = String::new();
        // The shared environment is for the run's own folder; sub-projects must not see each other.
        if self.dir.path != place.package {
            let in_pwd = |root: &String| format!("$PWD/{}", quote(root)).replace("/''", "");
            let roots: Vec<String> = import_roots(&self.dir).iter().map(in_pwd).collect();
            launcher = format!("PATH=$PWD/.venv/bin:$PATH PYTHONPATH={} ", roots.join(":"));
        }
        launcher.push_str(match self.manager {
            Manager::Uv(_) if self.venv.is_none() => "uv run --frozen ",
            Manager::Poetry if self.venv.is_none() => "poetry run ",
            _ => "",
        });
        launcher
    }

    fn inputs(&self) -> Vec<String> {
        let mut inputs = self.dir.existing(MANIFESTS);
        inputs.extend(self.dir.existing("poetry.lock .python-version"));
        inputs.extend(
            self.requirement_files
                .iter()
                .map(|file| self.dir.join(file)),
        );
        if let Manager::Uv(root) = &self.manager {
            inputs.extend(root.existing("uv.lock pyproject.toml"));
        }
        inputs
    }

    fn setup(&self) -> Option<String> {
        let install = self.managed_install();
        let python = match &self.venv {
            Some(venv) => quote(&venv.join("bin/python").to_string_lossy()),
            None if install.is_some() => return install,
            None if self.inputs().is_empty() => return None,
            None => "python3".into(),
        };
        // `-B` keeps bytecode out of the user's environment.
        let mut command = format!("{python} -E -B -c \"${{{SETUP_VARIABLE}:?}}\"");
        let mut option = |name, value: &str| command += &format!(" --{name}={}", quote(value));
        if !self.dir.path.is_empty() {
            option("folder", &self.dir.path);
        }
        if let Some(venv) = &self.venv {
            option("borrow", &venv.to_string_lossy());
        }
        for root in import_roots(&self.dir) {
            option("root", if root.is_empty() { "." } else { &root });
        }
        for file in &self.requirement_files {
            option("requirements", file);
        }
        if let Some(install) = &install {
            option("install", install);
        }
        Some(command)
    }

    fn managed_install(&self) -> Option<String> {
        let flags = |flag: &str, table: &str| -> String {
            let declared =
                |name: &&str| lookup(&self.pyproject, &format!("{table}.{name}")).is_some();
            let names = DEVELOPMENT.split(' ').filter(declared);
            names.map(|name| format!(" --{flag} {name}")).collect()
        };
        match &self.manager {
            Manager::Uv(root) => {
                let levels = self.dir.ancestors().position(|dir| dir.path == root.path)?;
                let lock = format!("{}uv.lock", "../".repeat(levels));
                let is_root = lookup(&self.pyproject, "tool.uv.workspace").is_some();
                let members = if is_root { " --all-packages" } else { "" };
                let extras = flags("extra", "project.optional-dependencies");
                let groups = flags("group", "dependency-groups");
                let sync = format!("uv sync --quiet{members}{extras}{groups}");
                Some(keeping_lock(&lock, true, &sync))
            }
            Manager::Poetry => {
                let extras = flags("extras", "project.optional-dependencies");
                // Poetry would install into an active conda environment.
                let install = format!(
                    "unset CONDA_PREFIX && \
                     export POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true && \
                     {{ poetry check --lock --quiet || poetry lock --no-interaction; }} && \
                     poetry install --no-interaction{extras}"
                );
                Some(keeping_lock(
                    "poetry.lock",
                    self.dir.has("poetry.lock"),
                    &install,
                ))
            }
            Manager::Pip => None,
        }
    }
}

fn manager<'a>(dir: &Dir<'a>, pyproject: &toml::Value) -> Manager<'a> {
    let holds_lock = |root: &Dir| {
        let is_workspace =
            || lookup(&read_toml(root, "pyproject.toml"), "tool.uv.workspace").is_some();
        root.has("uv.lock") && (root.path == dir.path || is_workspace())
    };
    match dir.ancestors().find(holds_lock) {
        Some(root) if dir.has("pyproject.toml") => Manager::Uv(root),
        _ if dir.has("poetry.lock") || lookup(pyproject, "tool.poetry").is_some() => {
            Manager::Poetry
        }
        _ => Manager::Pip,
    }
}

/// The requirement files for running and checking the project, and not those for its docs.
fn requirement_files(dir: &Dir) -> Vec<String> {
    let is_wanted = |file: &&str| {
        let is_purpose = |word| {
            among("requirements base common local development", word) || among(DEVELOPMENT, word)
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

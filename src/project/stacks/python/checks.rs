//! Which tools check a Python project, and how it is served.

use super::{Project, lookup};
use crate::path::{file_name, parent};
use crate::project::files::{Dir, among};
use crate::text::quoted;

/// The files that hold nothing but one tool's settings.
const SETTINGS_FILES: &[(&str, &str)] = &[
    ("ruff", "ruff.toml .ruff.toml"),
    ("flake8", ".flake8"),
    ("mypy", "mypy.ini .mypy.ini"),
    ("pyright", "pyrightconfig.json"),
    (
        "pytest",
        "pytest.ini pytest.toml conftest.py tests/conftest.py",
    ),
];

impl Project<'_> {
    /// The file in which the project configures the tool or depends on it.
    pub(super) fn file_naming(&self, tool: &str) -> Option<&str> {
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let names_it =
            |word: &str| word == tool || (tool == "pytest" && word.starts_with("pytest-"));
        let mut declarations = self.declarations.iter();
        let declared = declarations.find(|(_, text)| text.split(|c| !is_in_name(c)).any(names_it));
        let settings = SETTINGS_FILES.iter().find(|(name, _)| *name == tool);
        (settings.and_then(|(_, files)| self.dir.first(files)))
            .or(declared.map(|(file, _)| file.as_str()))
    }

    fn uses(&self, tool: &str) -> bool {
        self.file_naming(tool).is_some()
    }

    pub(super) fn lint(&self) -> Option<String> {
        if self.uses("ruff") {
            // `fix = true` in the project's settings would rewrite the code.
            Some("ruff check --no-fix .".into())
        } else {
            self.uses("flake8")
                .then(|| "flake8 --extend-exclude .venv,venv".into())
        }
    }

    pub(super) fn types(&self) -> Option<String> {
        if self.uses("mypy") {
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
        } else if self.uses("basedpyright") {
            Some("basedpyright".into())
        } else {
            self.uses("pyright").then(|| "pyright".into())
        }
    }

    pub(super) fn test(&self) -> Option<String> {
        let first = self.tests.first()?;
        let uses_pytest = self.uses("pytest");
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
            let files = self.tests.iter().filter(|_| named).map(|path| quoted(path));
            let words: Vec<String> = ["pytest".to_owned()].into_iter().chain(files).collect();
            return Some(words.join(" "));
        }
        // Discovery enters only folders that are packages, so it starts at the last that is not.
        let folder = self.dir.child(parent(first))?;
        let is_start = |it: &Dir| it.path == self.dir.path || !it.has("__init__.py");
        Some(match folder.ancestors().find(is_start)?.below(&self.dir) {
            "" => "python3 -m unittest -v".into(),
            start => format!("python3 -m unittest discover -v -s {}", quoted(start)),
        })
    }

    pub(super) fn server(&self) -> Option<String> {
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
}

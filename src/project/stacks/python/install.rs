//! How a Python workspace gets its dependencies, and how commands reach them.

use super::{
    DEVELOPMENT, MANIFESTS, Manager, Project, import_roots, is_uv_workspace, lookup, own_paths,
};
use crate::project::Place;
use crate::project::command::keeping_lock;
use crate::text::quoted;

/// The program that builds a workspace's virtual environment, and the variable that carries it.
/// Passing it that way keeps the set-up command short enough to show to people.
pub(in crate::project) const SETUP_VARIABLE: &str = "RALPH_PYTHON_SETUP";
pub(in crate::project) const SETUP_PROGRAM: &str =
    include_str!("../../../../assets/setup/overlay.py");

impl Project<'_> {
    /// What goes before a tool's name so that it runs in the project's environment.
    pub(super) fn launcher(&self, place: &Place) -> String {
        let mut launcher = String::new();
        // The shared environment is for the run's own folder; sub-projects must not see each other.
        if self.dir.path != place.package {
            launcher = format!("{} ", own_paths(&self.dir));
        }
        launcher.push_str(match self.manager {
            Manager::Uv(_) if self.venv.is_none() => "uv run --frozen ",
            Manager::Poetry if self.venv.is_none() => "poetry run ",
            _ => "",
        });
        launcher
    }

    pub(super) fn inputs(&self) -> Vec<String> {
        let mut inputs = self.dir.existing(MANIFESTS);
        inputs.extend(self.dir.existing("poetry.lock tox.ini .python-version"));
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

    /// An overlay also installs those of `tools` that it finds nowhere.
    pub(super) fn setup(&self, tools: &[String]) -> Option<String> {
        let install = self.managed_install();
        let python = match &self.venv {
            Some(venv) => quoted(&venv.join("bin/python").to_string_lossy()),
            None if install.is_some() => return install,
            None if self.inputs().is_empty() => return None,
            None => "python3".into(),
        };
        // `-B` keeps bytecode out of the user's environment.
        let mut command = format!("{python} -E -B -c \"${{{SETUP_VARIABLE}:?}}\"");
        let mut option = |name, value: &str| command += &format!(" --{name}={}", quoted(value));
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
        for tool in tools {
            option("tool", tool);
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
                // Members share one environment, and syncing for one would strip it for the rest.
                let members = if is_uv_workspace(root) {
                    " --all-packages"
                } else {
                    ""
                };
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

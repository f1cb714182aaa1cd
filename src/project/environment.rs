//! The variables that keep agents, set-up and checks on the workspace's code.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::files::{Files, Folder, Tree};
use super::stacks::{self, python, rust};
use super::{Place, documented, recipe};
use crate::process::Env;

/// Nobody is there to answer a prompt or to quit a watch mode.
const UNATTENDED: &[(&str, &str)] = &[
    ("CI", "1"),
    ("BROWSER", "none"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("HUSKY", "0"),
    ("COREPACK_ENABLE_AUTO_PIN", "0"),
    ("COREPACK_ENABLE_DOWNLOAD_PROMPT", "0"),
    ("npm_config_update_notifier", "false"),
    // `CI` alone would stop Yarn from adding to the lock file.
    ("YARN_ENABLE_IMMUTABLE_INSTALLS", "false"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("PIP_NO_INPUT", "1"),
    // Bytecode is matched to source by size and whole seconds, so it can outlive a quick edit.
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

/// Places that workspaces would share with the checkout and with each other.
const SHARED_OUTPUT: &[&str] = &[
    "CARGO_BUILD_TARGET_DIR",
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "VIRTUAL_ENV",
];

/// The folders of a project that belong on search paths, from the repository's root.
#[derive(Clone, Default)]
pub struct SearchDirs {
    python: Vec<String>,
    /// Those in which set-up may install commands.
    installs: Vec<String>,
}

impl SearchDirs {
    pub fn of(files: &dyn Files, place: &Place) -> SearchDirs {
        let tree = Tree::new(files);
        let package = tree.dir(&place.package);
        let own = stacks::in_dir(&package, place);
        let sub_projects = recipe::sub_projects(&package, place, &own).into_iter();
        let documented = documented::gates(&package, place).into_iter();
        let roots = python::import_roots(&package).into_iter();
        SearchDirs {
            python: roots.map(|root| package.join(&root)).collect(),
            installs: (package.ancestors().map(|dir| dir.path))
                .chain(documented.map(|gate| gate.dir))
                .chain(sub_projects.map(|stack| stack.dir))
                .collect(),
        }
    }

    /// As [`environment`], without a look at the files in `workspace`.
    pub fn environment(&self, workspace: &Path, place: &Place) -> Env {
        variables(workspace, place, self, &|name| env::var_os(name))
    }
}

/// The environment for commands in `workspace`: a copy of the repository, or the checkout itself.
pub fn environment(workspace: &Path, place: &Place) -> Env {
    environment_over(workspace, place, &|name| env::var_os(name))
}

/// The same, for a process that would otherwise have the variables that `base` gives.
pub fn environment_over(
    workspace: &Path,
    place: &Place,
    base: &dyn Fn(&str) -> Option<OsString>,
) -> Env {
    let dirs = SearchDirs::of(&Folder(workspace.into()), place);
    variables(workspace, place, &dirs, base)
}

fn variables(
    workspace: &Path,
    place: &Place,
    dirs: &SearchDirs,
    base: &dyn Fn(&str) -> Option<OsString>,
) -> Env {
    let inherited = |name| split(&base(name).unwrap_or_default());
    let mut env = Env::new();
    let mut set = |name: &str, value: Option<OsString>| env.push((name.into(), value));
    for (name, value) in UNATTENDED {
        set(name, Some(value.into()));
    }
    // Some tasks are proved by `ralph fix confirm`, and Ralph need not be on `PATH`.
    set(
        "RALPH_PROGRAM",
        crate::process::own_program().ok().map(Into::into),
    );
    if workspace != place.checkout {
        for name in SHARED_OUTPUT {
            set(name, None);
        }
        // Cargo tells copies of a crate apart only by file times, so it would run another's build.
        let shares_builds = rust::shares_builds(base);
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            set(name, shares_builds.then(|| workspace.join("target").into()));
        }
        // `uv run` would otherwise install again what the workspace borrows.
        if python::checkout_venv(place, &place.package).is_some() {
            set("UV_NO_SYNC", Some("1".into()));
        }
    }
    // A Ralph that was started in a workspace may take that for the checkout.
    if base("RALPH_WORKSPACE").is_none_or(|outer| outer != place.checkout) {
        set("RALPH_CHECKOUT", Some(place.checkout.clone().into()));
    }
    set("RALPH_WORKSPACE", Some(workspace.into()));
    set(python::SETUP_VARIABLE, Some(python::SETUP_PROGRAM.into()));

    let moved = |path: PathBuf| in_workspace(&path, workspace, place).unwrap_or(path);
    // Ahead of site-packages, these hide a copy of the checkout that is installed there.
    let roots = dirs.python.iter().map(|root| workspace.join(root));
    set(
        "PYTHONPATH",
        joined(roots.chain(inherited("PYTHONPATH").map(moved))),
    );
    set("NODE_PATH", joined(inherited("NODE_PATH").map(moved)));
    set(
        "PATH",
        joined(search_path(
            workspace,
            place,
            &dirs.installs,
            inherited("PATH"),
        )),
    );
    env
}

fn search_path(
    workspace: &Path,
    place: &Place,
    dirs: &[String],
    inherited: impl Iterator<Item = PathBuf>,
) -> Vec<PathBuf> {
    let mut path = Vec::new();
    for dir in dirs {
        path.push(workspace.join(dir).join(".venv/bin"));
        path.push(workspace.join(dir).join("node_modules/.bin"));
        if workspace == place.checkout {
            path.extend(python::checkout_venv(place, dir).map(|venv| venv.join("bin")));
        }
    }
    for entry in inherited {
        // The checkout's own installations run its code. Other tools there may exist nowhere else.
        let is_installation =
            || entry.ends_with("node_modules/.bin") || entry.with_file_name("pyvenv.cfg").is_file();
        let moved = in_workspace(&entry, workspace, place);
        let is_replaced = moved.is_some() && is_installation() && is_for_project(&entry, place);
        path.extend(moved);
        if !is_replaced {
            path.push(entry);
        }
    }
    path
}

/// Whether a folder of commands is one that set-up gives the workspace its own copy of.
fn is_for_project(bin: &Path, place: &Place) -> bool {
    let package = place.checkout.join(&place.package);
    let owner = bin.parent().and_then(Path::parent);
    owner.is_some_and(|owner| package.starts_with(owner))
        || python::checkout_venv(place, &place.package).is_some_and(|venv| bin.starts_with(venv))
}

/// The workspace's counterpart of a path in the checkout.
fn in_workspace(path: &Path, workspace: &Path, place: &Place) -> Option<PathBuf> {
    if path.starts_with(workspace) {
        return None;
    }
    let relative = |path: &Path| Some(workspace.join(path.strip_prefix(&place.checkout).ok()?));
    relative(path).or_else(|| relative(&path.is_absolute().then(|| path.canonicalize().ok())??))
}

fn split(value: &OsStr) -> impl Iterator<Item = PathBuf> + use<> {
    let paths: Vec<PathBuf> = env::split_paths(value).collect();
    paths
        .into_iter()
        .filter(|path| !path.as_os_str().is_empty())
}

/// A search path without repeats, or nothing if it would be empty.
fn joined(paths: impl IntoIterator<Item = PathBuf>) -> Option<OsString> {
    let mut unique: Vec<PathBuf> = Vec::new();
    for path in paths {
        // A folder with a colon in its name cannot be on a search path.
        if !unique.contains(&path) && env::join_paths([&path]).is_ok() {
            unique.push(path.components().collect());
        }
    }
    env::join_paths(unique)
        .ok()
        .filter(|value| !value.is_empty())
}

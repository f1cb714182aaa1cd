//! Where a Python project's code and the user's installed packages are.

use std::path::{Path, PathBuf};

use super::{lookup, read_toml};
use crate::project::Place;
use crate::project::files::{Dir, among};
use crate::text::quoted;

/// Standard modules that projects often name a file after.
const STANDARD_MODULES: &str = "abc ast calendar code collections copy csv email enum html http io \
    json logging numbers operator platform queue random secrets select signal socket string time \
    token tokenize types typing";

/// The user's virtual environment for a folder: there, above it, or active and in the checkout.
pub(in crate::project) fn checkout_venv(place: &Place, dir: &str) -> Option<PathBuf> {
    let inside = |path: &Path| path.starts_with(&place.checkout);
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
        let is_package = root.path != dir.path && root.has("__init__.py");
        if root.path.starts_with(&dir.path) && !hides_standard_module(&root) && !is_package {
            let path = root.below(dir).to_owned();
            if !usable.contains(&path) {
                usable.push(path);
            }
        }
    }
    usable
}

/// Shell assignments that give a command in `dir` that folder's own environment and code.
pub(in crate::project) fn own_paths(dir: &Dir) -> String {
    let in_pwd = |root: &String| format!("$PWD/{}", quoted(root)).replace("/''", "");
    let roots: Vec<String> = import_roots(dir).iter().map(in_pwd).collect();
    format!("PATH=$PWD/.venv/bin:$PATH PYTHONPATH={}", roots.join(":"))
}

/// On `PYTHONPATH`, such a folder would break every Python program.
fn hides_standard_module(root: &Dir) -> bool {
    let is_standard = |name: &&str| among(STANDARD_MODULES, name);
    let mut modules = root.files().filter_map(|file| file.strip_suffix(".py"));
    let mut folders = root.folders().filter(is_standard);
    modules.any(|name| is_standard(&name))
        || folders.any(|name| root.has(&format!("{name}/__init__.py")))
}

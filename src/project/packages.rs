//! The packages of a monorepo, and what their manifests say of each other.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use super::files::{Dir, Files, Tree, among};
use super::stacks::{self, Stack};
use super::{Place, Site};
use crate::path::{file_name, is_within};

#[derive(Clone, Debug, Serialize)]
pub struct Package {
    /// Relative to the repository root.
    pub dir: String,
    pub stacks: Vec<&'static str>,
    /// The folders of the packages that its manifests name.
    pub depends_on: Vec<String>,
    /// A command that starts it on `$PORT`.
    pub start: Option<String>,
    /// The words by which other code can reach it: its folder, its name and its modules.
    #[serde(skip)]
    pub names: BTreeSet<String>,
    /// Manifests and lock files, relative to the root.
    #[serde(skip)]
    pub inputs: Vec<String>,
}

impl Package {
    pub fn folder(&self) -> &str {
        file_name(&self.dir)
    }

    pub fn holds(&self, path: &str) -> bool {
        path != self.dir && is_within(path, &self.dir)
    }
}

/// The projects one or two levels below the folder that the run is for.
pub fn packages(files: &dyn Files, place: &Place) -> Vec<Package> {
    let tree = Tree::new(files);
    let mut by_dir: BTreeMap<String, Vec<Stack>> = BTreeMap::new();
    for stack in stacks::below(&tree.dir(&place.package), place) {
        by_dir.entry(stack.dir.clone()).or_default().push(stack);
    }
    let dirs: Vec<_> = by_dir.keys().map(|path| tree.dir(path)).collect();
    let manifests: Vec<_> = dirs.iter().map(Manifests::read).collect();
    let describe = |((dir, stacks), own): ((&Dir, &Vec<Stack>), &Manifests)| {
        let others = dirs.iter().zip(&manifests);
        let needed = others.filter(|(other, theirs)| {
            other.path != dir.path && theirs.names.iter().any(|name| own.needs.contains(name))
        });
        let mut names = own.names.clone();
        names.insert(dir.name().into());
        names.extend(own.names.iter().map(|name| name.replace('-', "_")));
        if stacks.iter().any(|stack| stack.name == "python") {
            names.extend(modules(dir));
        }
        let served = stacks.iter().find_map(|stack| match &stack.site {
            Some(Site::Served { command, .. }) => Some(command.clone()),
            _ => None,
        });
        Package {
            dir: dir.path.clone(),
            stacks: stacks.iter().map(|stack| stack.name).collect(),
            depends_on: needed.map(|(other, _)| other.path.clone()).collect(),
            start: served.or_else(|| stacks::node::start_command(dir)),
            names,
            inputs: stacks.iter().flat_map(|it| it.inputs.clone()).collect(),
        }
    };
    let all = dirs.iter().zip(by_dir.values()).zip(&manifests);
    all.map(describe).collect()
}

/// What the manifests of one folder call it, and what they ask for.
#[derive(Default)]
struct Manifests {
    names: BTreeSet<String>,
    needs: BTreeSet<String>,
}

impl Manifests {
    fn read(dir: &Dir) -> Manifests {
        let mut found = Manifests::default();
        let from_toml = |file| toml::from_str(&dir.text(file)).unwrap_or_default();
        let documents: [Value; 4] = [
            serde_json::from_str(&dir.text("package.json")).unwrap_or_default(),
            serde_saphyr::from_str(&dir.text("pubspec.yaml")).unwrap_or_default(),
            from_toml("pyproject.toml"),
            from_toml("Cargo.toml"),
        ];
        for document in &documents {
            let places = ["", "/project", "/tool/poetry", "/package", "/lib"];
            let names = places.map(|place| document.pointer(&format!("{place}/name")));
            let names = names.into_iter().flatten().filter_map(Value::as_str);
            found.names.extend(names.map(String::from));
            found.collect(document, false);
        }
        for line in dir.text("go.mod").lines() {
            let words = line.split_whitespace().map(String::from);
            match line.starts_with("module ") {
                true => found.names.extend(words.skip(1).take(1)),
                false => found.needs.extend(words),
            }
        }
        found
            .names
            .retain(|name| !name.is_empty() && !name.contains(['\n', '\0']));
        found
    }

    /// Takes the keys and requirements below any key such as `devDependencies`.
    fn collect(&mut self, value: &Value, is_listed: bool) {
        match value {
            Value::Object(entries) => {
                for (key, value) in entries {
                    self.needs.extend(is_listed.then(|| key.clone()));
                    if value.is_object() || value.is_array() {
                        self.collect(value, is_listed || key.contains("ependenc"));
                    }
                }
            }
            Value::Array(items) if is_listed => {
                let ends = |c: char| !c.is_alphanumeric() && !"-_.".contains(c);
                let items = items.iter().filter_map(Value::as_str);
                let names = items.filter_map(|item| item.split(ends).next());
                self.needs.extend(names.map(String::from));
            }
            _ => {}
        }
    }
}

/// What Python could import from a folder.
fn modules(dir: &Dir) -> Vec<String> {
    let roots = [Some(dir.clone()), dir.child("src")];
    let mut names = Vec::new();
    for root in roots.iter().flatten() {
        let files = root.files().filter_map(|file| file.strip_suffix(".py"));
        names.extend(root.folders().chain(files).map(String::from));
    }
    names.retain(|name| !among("src test tests docs conftest setup __init__", name));
    names
}

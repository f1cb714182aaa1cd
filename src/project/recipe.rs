//! Combines config, documented commands and detection into one [`Recipe`].

use super::command::steps;
use super::files::{Dir, Files, Tree, among};
use super::stacks::{self, Stack};
use super::{Config, Gate, GateKind, Place, Recipe, Setup, Site, documented};
use crate::path::{extension, file_name};

const SOURCE_EXTENSIONS: &str = "py js jsx mjs cjs ts tsx mts cts vue svelte astro rs go dart java \
    kt scala c h cc cpp hpp cs fs swift m rb php ex exs erl hs ml clj lua pl r jl zig nim sol sh";

/// Files in a programming language that set a project up, or drive agents, and are not its code.
const SCAFFOLDING: &str = "__init__.py conftest.py setup.py conf.py init.sh loop.sh";

/// How to prepare and check the tree in `files`. It lists a bounded number of folders and starts
/// no process.
pub fn recipe(files: &dyn Files, place: &Place, config: &Config) -> Recipe {
    let tree = Tree::new(files);
    let package = tree.dir(&place.package);
    let own = stacks::in_dir(&package, place);
    let below = sub_projects(&package, place, &own);
    let documented = documented::gates(&package, place);
    let runners: Vec<Stack> = stacks::task_runners(&package).collect();
    let configured = |kind, name: &str, command: &str| Gate {
        kind,
        name: name.into(),
        command: command.into(),
        dir: package.path.clone(),
        origin: "config".into(),
    };

    let mut gates = Vec::new();
    for kind in GateKind::BUILT_IN {
        let of_kind = |gate: &&Gate| gate.kind == kind;
        let detected = |stacks: &[Stack]| -> Vec<Gate> {
            let gates = stacks.iter().flat_map(|stack| &stack.gates);
            gates.filter(of_kind).cloned().collect()
        };
        let command = config.verification.command(kind);
        let sources = [
            command
                .map(|it| configured(kind, "", it))
                .into_iter()
                .collect(),
            documented.iter().filter(of_kind).cloned().collect(),
            detected(&own),
            detected(&below),
            detected(&runners).into_iter().take(1).collect(),
        ];
        let chosen = sources.into_iter().find(|gates| !gates.is_empty());
        gates.extend(named(&chosen.unwrap_or_default(), &package));
    }
    let custom = config.verification.custom_gates.iter();
    gates.extend(custom.map(|it| configured(GateKind::Custom, &it.name, &it.command)));

    let mut stacks = [own, below].concat();
    // A documented command may run in a folder that detection had no reason to enter.
    for gate in gates.iter().filter(|gate| gate.dir != package.path) {
        if stacks.iter().all(|stack| stack.dir != gate.dir) {
            stacks.extend(stacks::in_dir(&tree.dir(&gate.dir), place));
        }
    }

    let code = package.search(1, is_source);
    Recipe {
        gates,
        setup: setup(&package, &stacks, config),
        has_code: !code.found.is_empty() || (code.cut_short && !stacks.is_empty()),
        site: site(&package, &stacks, config),
    }
}

/// The projects below a folder, unless the folder's own tests speak for them.
pub(super) fn sub_projects(package: &Dir, place: &Place, own: &[Stack]) -> Vec<Stack> {
    if own.iter().any(|stack| stack.has(GateKind::Test)) {
        return Vec::new();
    }
    stacks::below(package, place)
}

/// Gives gates of one kind their final names, told apart by folder, by stack, or by both.
fn named(gates: &[Gate], package: &Dir) -> Vec<Gate> {
    let name = |gate: &Gate| {
        let kind = gate.kind.name();
        let folder = gate.dir.strip_prefix(&package.path).unwrap_or(&gate.dir);
        let folder = folder.trim_start_matches('/');
        let shares_folder = gates.iter().filter(|it| it.dir == gate.dir).count() > 1;
        match folder {
            _ if gates.len() == 1 => kind.to_owned(),
            "" => format!("{kind} ({})", gate.name),
            _ if shares_folder => format!("{kind} ({folder}, {})", gate.name),
            _ => format!("{kind} ({folder})"),
        }
    };
    let mut named: Vec<Gate> = Vec::new();
    for gate in gates {
        let mut name = name(gate);
        // A folder can have the name of a stack.
        if named.iter().any(|earlier| earlier.name == name) {
            name.insert(name.len() - 1, '/');
        }
        named.push(Gate {
            name,
            ..gate.clone()
        });
    }
    named
}

fn setup(package: &Dir, stacks: &[Stack], config: &Config) -> Vec<Setup> {
    let Some(command) = &config.workspace.setup else {
        let mut setups: Vec<Setup> = Vec::new();
        let own = |stack: &Stack| stack.setup.clone().or_else(|| fetch(stack, config));
        for setup in stacks.iter().filter_map(own) {
            // The packages of a monorepo share one installation.
            if !setups
                .iter()
                .any(|it| it.dir == setup.dir && it.command == setup.command)
            {
                setups.push(setup);
            }
        }
        return setups;
    };
    if command.trim().is_empty() {
        return Vec::new();
    }
    let mut inputs: Vec<String> = stacks.iter().flat_map(|it| it.inputs.clone()).collect();
    inputs.extend(package.existing("Makefile Gemfile Gemfile.lock composer.json composer.lock"));
    for step in steps(command) {
        let words = [&step.path].into_iter().chain(&step.args);
        let words = words.filter(|word| !word.contains(".."));
        inputs.extend(words.flat_map(|word| package.existing(word.trim_start_matches("./"))));
    }
    inputs.sort();
    inputs.dedup();
    vec![Setup {
        command: command.clone(),
        dir: package.path.clone(),
        inputs,
    }]
}

/// Cargo and Go fetch as they build, but in `sandbox` mode only set-up reaches a registry.
fn fetch(stack: &Stack, config: &Config) -> Option<Setup> {
    let command = match stack.name {
        _ if config.security.mode != super::SecurityMode::Sandbox || stack.gates.is_empty() => {
            return None;
        }
        "rust" => "cargo fetch",
        "go" => "go mod download",
        _ => return None,
    };
    Some(Setup {
        command: command.into(),
        dir: stack.dir.clone(),
        inputs: stack.inputs.clone(),
    })
}

fn site(package: &Dir, stacks: &[Stack], config: &Config) -> Option<Site> {
    if let Some(command) = &config.verification.visual.serve {
        return Some(Site::Served {
            command: command.clone(),
            dir: package.path.clone(),
        });
    }
    stacks
        .iter()
        .find_map(|stack| stack.site.clone())
        .or_else(|| {
            // Beside a server or a bundler, a page in a sub-folder is seldom complete by itself.
            let is_plain = |it: &Stack| it.name == "node" && !it.has(GateKind::Build);
            let folders = if stacks.iter().all(is_plain) {
                ". public site www src"
            } else {
                "."
            };
            let mut dirs = folders
                .split(' ')
                .filter_map(|folder| package.child(folder));
            let dir = dirs.find(|dir| dir.has("index.html"))?.path;
            Some(Site::Static { dir })
        })
}

fn is_source(path: &str) -> bool {
    let name = file_name(path);
    let is_scaffolding = || {
        among(SCAFFOLDING, name)
            || name.starts_with('.')
            || name.contains(".config.")
            || path.starts_with("docs/")
            || (name.ends_with(".sh") && path.contains("ralph"))
    };
    among(SOURCE_EXTENSIONS, &extension(name).to_lowercase()) && !is_scaffolding()
}

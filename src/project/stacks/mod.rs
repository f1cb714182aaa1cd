//! One file per stack. Each looks at a folder and says how to prepare and check it.

mod dart;
mod go;
mod gradle;
mod just;
mod make;
mod maven;
pub(super) mod node;
pub(super) mod python;
pub(super) mod rust;
mod targets;

use super::files::{Dir, among};
use super::{Gate, GateKind, Place, Setup, Site};

pub(super) use targets::Targets;

type Detect = fn(&Dir, &Place) -> Option<Stack>;

const STACKS: &[Detect] = &[
    node::detect,
    python::detect,
    rust::detect,
    go::detect,
    dart::detect,
    maven::detect,
    gradle::detect,
];

/// Folders whose manifests are not parts of the product.
const NOT_PROJECTS: &str = "doc docs example examples sample samples template templates test tests \
                            testdata fixtures e2e archive scripts benches fuzz";

/// What one stack found in one folder.
#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub name: &'static str,
    pub dir: String,
    /// Named for the stack, until the recipe gives them their final names.
    pub gates: Vec<Gate>,
    pub setup: Option<Setup>,
    /// Manifests and lock files, relative to the root.
    pub inputs: Vec<String>,
    pub site: Option<Site>,
    origin: String,
}

impl Stack {
    fn new(name: &'static str, dir: &Dir, origin: &str) -> Stack {
        Stack {
            name,
            dir: dir.path.clone(),
            gates: Vec::new(),
            setup: None,
            inputs: dir.existing(origin),
            site: None,
            origin: dir.join(origin),
        }
    }

    fn gate(&mut self, kind: GateKind, command: impl Into<String>) {
        self.gate_named(self.name, kind, command);
    }

    /// `name` tells it from the stack's other gates of its kind.
    fn gate_named(&mut self, name: &str, kind: GateKind, command: impl Into<String>) {
        self.gates.push(Gate {
            kind,
            name: name.into(),
            command: command.into(),
            dir: self.dir.clone(),
            origin: self.origin.clone(),
        });
    }

    /// Call this once `inputs` is complete.
    fn set_up(&mut self, dir: &Dir, command: String) {
        self.inputs.sort();
        self.inputs.dedup();
        self.setup = Some(Setup {
            command,
            dir: dir.path.clone(),
            inputs: self.inputs.clone(),
        });
    }

    fn serve(&mut self, command: String) {
        let dir = self.dir.clone();
        self.site = Some(Site::Served { command, dir });
    }

    pub fn has(&self, kind: GateKind) -> bool {
        self.gates.iter().any(|gate| gate.kind == kind)
    }
}

pub(super) fn in_dir(dir: &Dir, place: &Place) -> Vec<Stack> {
    let found = STACKS.iter().filter_map(|detect| detect(dir, place));
    found.collect()
}

/// The stacks one or two levels below `dir`.
pub(super) fn below(dir: &Dir, place: &Place) -> Vec<Stack> {
    let is_project = |dir: &Dir| !among(NOT_PROJECTS, dir.name());
    let mut stacks = Vec::new();
    for child in dir.children().filter(is_project) {
        let found = in_dir(&child, place);
        if found.iter().all(|stack| stack.gates.is_empty()) {
            let deeper = child.children().filter(is_project);
            stacks.extend(deeper.flat_map(|dir| in_dir(&dir, place)));
        }
        stacks.extend(found);
    }
    stacks
}

/// The targets of `make` or `just`, if `dir` has that program's file.
pub(super) fn targets(program: &str, dir: &Dir) -> Option<Targets> {
    match program {
        "make" => make::targets(dir),
        "just" => just::targets(dir),
        _ => None,
    }
}

/// Make and just, which supply the gates that no stack has.
pub(super) fn task_runners(dir: &Dir) -> impl Iterator<Item = Stack> {
    let runners = ["make", "just"].into_iter();
    runners.filter_map(|program| Some(targets(program, dir)?.stack(dir)))
}

/// A TOML file's table; empty if the file is missing or broken.
fn read_toml(dir: &Dir, file: &str) -> toml::Value {
    toml::Value::Table(dir.text(file).parse().unwrap_or_default())
}

/// The value at a dotted path such as `tool.ruff`.
fn lookup<'a>(table: &'a toml::Value, path: &str) -> Option<&'a toml::Value> {
    path.split('.').try_fold(table, |value, key| value.get(key))
}

/// The path from `dir` to a wrapper script such as `gradlew`, there or above.
fn wrapper(dir: &Dir, script: &str) -> Option<String> {
    Some(match dir.ancestors().position(|dir| dir.has(script))? {
        0 => format!("./{script}"),
        levels => format!("{}{script}", "../".repeat(levels)),
    })
}

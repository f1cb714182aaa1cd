//! Node, with npm, pnpm, yarn or bun.

mod install;
mod site;

use serde_json::Value;

use super::Stack;
use crate::path::{extension, file_name};
use crate::project::command::{Step, only_checks, steps};
use crate::project::files::{Dir, among};
use crate::project::{GateKind, Place};
use install::{Installation, Manager};

/// The scripts that can be each gate, best first.
const SCRIPTS: [(GateKind, &str); 4] = [
    (GateKind::Lint, "lint lint:check lint:ci eslint"),
    (
        GateKind::Types,
        "typecheck type-check check-types check:types types:check test:types tsc",
    ),
    (GateKind::Test, "test test:ci test:run test:unit"),
    (GateKind::Build, "build"),
];

/// How far a script that runs other scripts is followed.
const SCRIPT_DEPTH: usize = 4;

pub(super) fn detect(dir: &Dir, _: &Place) -> Option<Stack> {
    let package = Package::read(dir)?;
    let installation = Installation::of(&package);
    let manager = installation.manager;
    let mut stack = Stack::new("node", dir, "package.json");
    stack.inputs.extend(installation.inputs());
    if let Some(command) = installation.command() {
        stack.set_up(&installation.root.dir, command);
    }
    let mut other_gates = Vec::new();
    for (kind, names) in SCRIPTS {
        let script = names.split(' ').find(|name| package.is_check(name));
        other_gates.extend(script.filter(|_| kind != GateKind::Test));
        if let Some(parts) = script
            .filter(|_| kind == GateKind::Lint)
            .and_then(|it| package.linters_of(it))
        {
            for part in &parts {
                stack.gate_named(part, kind, package.run(part, manager));
            }
            other_gates.extend(parts);
            continue;
        }
        let command = (script.filter(|_| kind == GateKind::Test))
            .and_then(|name| package.without(name, &other_gates, manager))
            .or_else(|| script.map(|name| package.run(name, manager)))
            .or_else(|| {
                names
                    .split(' ')
                    .find_map(|name| package.tamed(name, manager))
            })
            .or_else(|| package.unscripted(kind, &installation));
        if let Some(command) = command {
            stack.gate(kind, command);
        }
    }
    if let Some(command) = site::command(&package, manager) {
        stack.serve(command);
    }
    Some(stack)
}

/// The command that runs a package's `start` script.
pub(in crate::project) fn start_command(dir: &Dir) -> Option<String> {
    let package = Package::read(dir).filter(|package| package.script("start").is_some())?;
    Some(Installation::of(&package).manager.run("start", ""))
}

/// A `package.json`.
#[derive(Clone)]
pub(in crate::project) struct Package<'a> {
    dir: Dir<'a>,
    json: Value,
}

impl<'a> Package<'a> {
    pub fn read(dir: &Dir<'a>) -> Option<Self> {
        let text = dir.text(dir.first("package.json")?);
        Some(Package {
            dir: dir.clone(),
            json: serde_json::from_str(&text).unwrap_or_default(),
        })
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.json["scripts"][name].as_str()
    }

    pub fn depends_on(&self, name: &str) -> bool {
        let lists = ["dependencies", "devDependencies"];
        lists.iter().any(|list| self.json[list].get(name).is_some())
    }

    /// Whether the script exists, does something, and only checks.
    pub fn is_check(&self, name: &str) -> bool {
        self.script(name).is_some_and(|script| {
            let steps = steps(script);
            !is_placeholder(&steps)
                && !steps.iter().any(|step| self.lacks_tests_for(step))
                && self.only_checks(script, SCRIPT_DEPTH)
        })
    }

    fn only_checks(&self, script: &str, depth: usize) -> bool {
        let called = |step: &Step| -> Vec<&str> {
            if !among("run-s run-p npm-run-all", step.program()) {
                return step
                    .script()
                    .and_then(|it| self.script(it))
                    .into_iter()
                    .collect();
            }
            let scripts = self.json["scripts"].as_object().into_iter().flatten();
            let listed = |name: &str| step.operands().any(|pattern| matches(pattern, name));
            let scripts = scripts.filter(|(name, _)| listed(name));
            scripts.filter_map(|(_, script)| script.as_str()).collect()
        };
        only_checks(script)
            && (depth == 0
                || (steps(script).iter().flat_map(called))
                    .all(|script| self.only_checks(script, depth - 1)))
    }

    /// Whether the step is a runner that would fail for want of test files.
    pub fn lacks_tests_for(&self, step: &Step) -> bool {
        let is_runner = among("jest vitest mocha jasmine ava", step.program())
            || (among("react-scripts bun", step.program()) && step.verb() == "test");
        is_runner && !step.has("--passWithNoTests") && !self.dir.may_hold(is_test_file)
    }

    fn run(&self, name: &str, manager: Manager) -> String {
        manager.run(name, reporting_flags(self.script(name).unwrap_or_default()))
    }

    /// The scripts of one such as `npm run lint:js && npm run lint:css`, which can be gates apart.
    fn linters_of(&self, name: &str) -> Option<Vec<&str>> {
        let has_hook = |when| self.script(&format!("{when}{name}")).is_some();
        let is_linter = |part: &&str| part.starts_with("lint") && self.is_check(part);
        let parts = self.script(name)?.split("&&");
        let parts: Option<Vec<_>> = parts
            .map(|it| called_script(it).filter(is_linter))
            .collect();
        parts.filter(|parts| parts.len() > 1 && !has_hook("pre") && !has_hook("post"))
    }

    /// The one step that is left of a script such as `npm run lint && mocha`, hooks included, once
    /// the scripts in `others` are taken out. In a chain, one old failure would hide all the rest.
    fn without(&self, name: &str, others: &[&str], manager: Manager) -> Option<String> {
        let scripts = ["pre", "", "post"].map(|when| self.script(&format!("{when}{name}")));
        let parts = scripts.iter().flatten().flat_map(|it| it.split("&&"));
        let (dropped, kept): (Vec<_>, Vec<_>) = parts
            .map(str::trim)
            .partition(|part| called_script(part).is_some_and(|it| others.contains(&it)));
        let ([_, ..], [part]) = (&dropped[..], &kept[..]) else {
            return None;
        };
        if let Some(name) = called_script(part) {
            return self.is_check(name).then(|| self.run(name, manager));
        }
        if part.contains(['$', ';', '|', '&', '`']) {
            return None;
        }
        match part.split(' ').next()? {
            "node" => Some((*part).into()),
            program => (self.depends_on(program)).then(|| exec_reporting(part, manager)),
        }
    }

    /// A script such as `eslint . --fix`, without the flags that keep it from being a check.
    fn tamed(&self, name: &str, manager: Manager) -> Option<String> {
        let script = self.script(name)?;
        let [step] = &steps(script)[..] else {
            return None;
        };
        let words = script.split(' ');
        let words = words.filter(|word| !among("--fix --write --watch --watchAll", word));
        let tamed = words.collect::<Vec<_>>().join(" ");
        let usable = among("eslint oxlint biome jest vitest mocha tsc", step.program())
            && script.starts_with(step.program())
            && only_checks(&tamed)
            && !self.lacks_tests_for(step);
        usable.then(|| exec_reporting(&tamed, manager))
    }

    /// A tool that the project installs and configures, but has no script for.
    fn unscripted(&self, kind: GateKind, installation: &Installation) -> Option<String> {
        let dir = &self.dir;
        let installs = |tool| self.depends_on(tool) || installation.root.depends_on(tool);
        let is_eslint =
            |file: &str| file.starts_with("eslint.config.") || file.starts_with(".eslintrc");
        let is_typescript = |path: &str| among("ts tsx mts cts vue", extension(path));
        let command = match kind {
            GateKind::Lint if installs("eslint") && dir.files().any(is_eslint) => "eslint .".into(),
            GateKind::Types if installs("typescript") && dir.has("tsconfig.json") => {
                // Svelte and Astro generate types that plain tsc would miss.
                if installs("svelte") || installs("astro") || !dir.may_hold(is_typescript) {
                    return None;
                }
                let compiler = if installs("vue-tsc") {
                    "vue-tsc"
                } else {
                    "tsc"
                };
                // Without `--build`, a file that only lists other projects checks nothing.
                let lists_projects = dir.text("tsconfig.json").contains("\"references\"");
                let mode = if lists_projects {
                    "--build"
                } else {
                    "--noEmit"
                };
                format!("{compiler} {mode}")
            }
            GateKind::Test if installation.is_monorepo_root(dir) || !dir.may_hold(is_test_file) => {
                return None;
            }
            GateKind::Test if self.depends_on("vitest") => "vitest run --reporter=verbose".into(),
            GateKind::Test if self.depends_on("jest") => "jest --verbose".into(),
            GateKind::Test => {
                let test = dir.text(&dir.search(1, is_test_file).found.pop()?);
                let runners = [("node:test", "node --test"), ("bun:test", "bun test")];
                let runner = runners.iter().find(|(module, _)| test.contains(module))?;
                return Some(runner.1.into());
            }
            _ => return None,
        };
        Some(installation.manager.exec(&command))
    }
}

/// The arguments that make a script's runner name every test and then exit.
fn reporting_flags(script: &str) -> &'static str {
    if script.contains("--reporter") || script.contains("--verbose") {
        return "";
    }
    match steps(script).last().map(|it| (it.program(), it.verb())) {
        Some(("jest" | "jest.js", _) | ("react-scripts", "test")) => "--verbose",
        Some(("vitest", _)) => "--reporter=verbose",
        Some(("ng", "test")) => "--watch=false",
        _ => "",
    }
}

fn exec_reporting(command: &str, manager: Manager) -> String {
    manager.exec(format!("{command} {}", reporting_flags(command)).trim_end())
}

/// `lint` for `npm run lint` or `yarn lint`, with nothing after it.
fn called_script(command: &str) -> Option<&str> {
    match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["npm" | "pnpm" | "yarn" | "bun", "run", name] | ["pnpm" | "yarn", name] => Some(name),
        _ => None,
    }
}

/// `npm init` writes `echo "Error: no test specified" && exit 1`, and people write `echo none`.
fn is_placeholder(steps: &[Step]) -> bool {
    steps
        .iter()
        .all(|it| among("echo exit true false :", it.program()))
}

fn is_test_file(path: &str) -> bool {
    let mut parts = file_name(path).split(['.', '-', '_']);
    among("js jsx mjs cjs ts tsx mts cts", extension(path))
        && (parts.any(|part| among("test tests spec", part))
            || path
                .split('/')
                .any(|part| among("test tests spec __tests__", part)))
}

/// Matches a name against a pattern with at most one run of `*`.
fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end.trim_matches('*')),
        None => pattern == name,
    }
}

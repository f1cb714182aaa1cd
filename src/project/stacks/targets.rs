//! What Make and just share: named targets with prerequisites and indented commands.

use std::collections::{HashMap, HashSet};

use super::Stack;
use crate::project::GateKind;
use crate::project::command::only_checks;
use crate::project::files::Dir;

const NAMES: [(GateKind, &str); 4] = [
    (GateKind::Lint, "lint"),
    (GateKind::Types, "typecheck type-check types mypy"),
    (GateKind::Test, "test tests check"),
    (GateKind::Build, "build"),
];

#[derive(Default)]
struct Target {
    needs: Vec<String>,
    commands: Vec<String>,
}

pub(in crate::project) struct Targets {
    program: &'static str,
    file: &'static str,
    targets: HashMap<String, Target>,
}

impl Targets {
    /// `names` picks the targets that a header declares, from the words before its colon.
    pub(super) fn parse(
        program: &'static str,
        file: &'static str,
        dir: &Dir,
        names: fn(&str) -> Vec<&str>,
    ) -> Targets {
        let text = dir.text(file).replace("\r\n", "\n").replace("\\\n", " ");
        let mut targets: HashMap<String, Target> = HashMap::new();
        let mut current = Vec::new();
        for line in text.lines() {
            let code = line.split('#').next().unwrap_or_default().trim();
            let mut command = code;
            let mut needs = "";
            if !code.is_empty() && !line.starts_with([' ', '\t']) {
                let Some((head, rest)) = code.split_once(':') else {
                    continue;
                };
                let rest = rest.trim_start_matches(':');
                let assigns = rest.starts_with('=');
                current = if assigns { Vec::new() } else { names(head) };
                (needs, command) = rest.split_once(';').unwrap_or((rest, ""));
            }
            let command = command.trim_start_matches([' ', '@', '-', '+']);
            for name in &current {
                let target = targets.entry((*name).to_owned()).or_default();
                target
                    .needs
                    .extend(needs.split_whitespace().map(String::from));
                target.commands.push(command.to_owned());
            }
        }
        Targets {
            program,
            file,
            targets,
        }
    }

    /// Whether the target exists, and it and its prerequisites only check.
    pub fn is_check(&self, name: &str) -> bool {
        let mut seen = HashSet::from([name]);
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            let Some(target) = self.targets.get(name) else {
                continue;
            };
            if !target.commands.iter().all(|command| only_checks(command)) {
                return false;
            }
            let needs = target.needs.iter().map(String::as_str);
            pending.extend(needs.filter(|need| seen.insert(need)));
        }
        self.targets.contains_key(name)
    }

    pub(super) fn stack(&self, dir: &Dir) -> Stack {
        let mut stack = Stack::new(self.program, dir, self.file);
        for (kind, names) in NAMES {
            if let Some(name) = names.split(' ').find(|name| self.is_check(name)) {
                stack.gate(kind, format!("{} {name}", self.program));
            }
        }
        stack
    }
}

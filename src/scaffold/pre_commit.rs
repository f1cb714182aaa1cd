//! Ralph's commits run no hooks, so a project's pre-commit checks become a gate.

use std::fs;

use anyhow::{Context, Result};
use jsonc_parser::ast::Value;
use serde_json::json;

use crate::run::Project;
use crate::workspace::write_atomically;

const NAME: &str = "pre-commit";

/// A file at the root, and the command that runs its checks on a tree with nothing staged.
const HOOKS: &[(&str, &str)] = &[
    (".pre-commit-config.yaml", "pre-commit run --all-files"),
    ("lefthook.yml", "lefthook run pre-commit --all-files"),
    (".lefthook.yml", "lefthook run pre-commit --all-files"),
    (".husky/pre-commit", "sh -e .husky/pre-commit"),
    (".githooks/pre-commit", ".githooks/pre-commit"),
];

/// The project's pre-commit checks, unless they are a gate already.
pub fn pre_commit_command(project: &Project) -> Option<String> {
    let (_, command) = HOOKS
        .iter()
        .find(|(file, _)| project.repo.root.join(file).is_file())?;
    let mut gates = project.config.verification.custom_gates.iter();
    if gates.any(|gate| gate.name == NAME || gate.command.contains(command)) {
        return None;
    }
    let package = &project.place.package;
    Some(match package.split('/').count() {
        _ if package.is_empty() => (*command).into(),
        depth => format!("cd {} && {command}", "../".repeat(depth)),
    })
}

/// Inserts the gate into the config, whose comments and layout stay.
pub fn add_pre_commit_gate(project: &Project, command: &str) -> Result<()> {
    let path = project
        .repo
        .root
        .join(project.config_file())
        .canonicalize()?;
    let cannot = || {
        format!(
            "cannot add the gate to {}\nhelp: add it by hand",
            path.display()
        )
    };
    let mut file = fs::read_to_string(&path).with_context(cannot)?;
    let text = file.trim_start_matches('\u{feff}');
    let mark = file.len() - text.len();
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    let root = parsed.ok().and_then(|it| it.value).with_context(cannot)?;

    let gate = format!(r#"{{ "name": "{NAME}", "command": {} }}"#, json!(command));
    let gates = format!(r#""custom_gates": [{gate}]"#);
    let root = root.as_object().with_context(cannot)?;
    let verification = root.get_object("verification");
    let list = verification
        .and_then(|it| it.get("custom_gates"))
        .map(|it| &it.value);
    let (open, is_empty, mut member) = match (verification, list) {
        (_, Some(Value::Array(list))) => (list.range.start, list.elements.is_empty(), gate),
        (Some(map), _) => (map.range.start, map.properties.is_empty(), gates),
        (None, _) => {
            let member = format!(r#""verification": {{ {gates} }}"#);
            (root.range.start, root.properties.is_empty(), member)
        }
    };
    if !is_empty {
        let rest = &text[open + 1..];
        member = format!("{}{member},", &rest[..rest.len() - rest.trim_start().len()]);
    }
    file.insert_str(mark + open + 1, &member);
    write_atomically(&path, file.as_bytes())
}

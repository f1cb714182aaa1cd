//! Gives an existing project the files that it lacks.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{create, templates};
use crate::project::{Config, Recipe};
use crate::run::Project;
use crate::text;

const STACKS: &[(&str, &str)] = &[
    ("package.json", "Node"),
    ("pyproject.toml", "Python"),
    ("setup.py", "Python"),
    ("requirements.txt", "Python"),
    ("Cargo.toml", "Rust"),
    ("go.mod", "Go"),
    ("pubspec.yaml", "Dart"),
    ("pom.xml", "Maven"),
    ("build.gradle", "Gradle"),
    ("build.gradle.kts", "Gradle"),
];

/// The manifests of the folders that are set up or checked, each as `Node (web/package.json)`.
pub fn manifests(project: &Project, recipe: &Recipe) -> Vec<String> {
    let gates = recipe.gates.iter().map(|gate| &gate.dir);
    let setups = recipe.setup.iter().map(|setup| &setup.dir);
    let folders: BTreeSet<_> = gates
        .chain(setups)
        .chain([&project.place.package])
        .collect();
    let mut found = Vec::new();
    for folder in folders {
        let paths = STACKS
            .iter()
            .map(|(name, stack)| (text::join_path(folder, name), stack));
        let mut present: Vec<_> = paths
            .filter(|(path, _)| project.repo.root.join(path).is_file())
            .collect();
        present.dedup_by_key(|(_, stack)| *stack);
        found.extend(
            present
                .iter()
                .map(|(path, stack)| format!("{stack} ({path})")),
        );
    }
    found
}

/// Returns what it wrote, relative to the root. A package makes do with its repository's files.
pub fn write_missing(project: &Project, recipe: &Recipe) -> Result<Vec<String>> {
    let (root, package) = (&project.repo.root, &project.place.package);
    let home = root.join(package);
    let has = |name: &str| {
        [root, &home]
            .iter()
            .any(|dir| dir.join(name).symlink_metadata().is_ok())
    };
    let mut files = Vec::new();
    let claude = ["CLAUDE.md", ".claude/CLAUDE.md"]
        .into_iter()
        .find(|name| has(name));
    if !has("AGENTS.md") {
        files.push((
            "AGENTS.md",
            match claude {
                Some(name) => format!("Follow the instructions in {name}.\n"),
                None => instructions(project, recipe),
            },
        ));
    }
    let wanted = [
        (
            "CLAUDE.md",
            claude.is_none() && (!has("AGENTS.md") || home.join("AGENTS.md").exists()),
        ),
        (Config::PATH, !has(Config::PATH)),
        ("progress.txt", !has("progress.txt")),
    ];
    let wanted = wanted.into_iter().filter(|(_, is_wanted)| *is_wanted);
    files.extend(wanted.map(|(name, _)| (name, templates::common(name, &home))));
    let mut written = Vec::new();
    for (name, content) in files {
        if create(&home.join(name), &content)? {
            written.push(text::join_path(package, name));
        }
    }
    Ok(written)
}

/// It has no Commands section, which would outrank detection and go stale.
fn instructions(project: &Project, recipe: &Recipe) -> String {
    let home = project.repo.root.join(&project.place.package);
    let name = text::one_line(&home.file_name().unwrap_or_default().to_string_lossy());
    let mut page = format!("# {name}\n\n");
    let stacks = manifests(project, recipe);
    if !stacks.is_empty() {
        page += &format!("Built with {}.\n\n", stacks.join(", "));
    }
    page + "Follow the style of the code around your change, and test each change of behaviour.\n\
            `ralph verify` runs the checks.\n"
}

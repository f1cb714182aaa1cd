//! The config entry that suits what a project has.

use std::path::Path;

use serde_json::{Value, json};

/// Files that show a way to deploy, with its commands for production and for anything else.
#[rustfmt::skip]
const PLATFORMS: &[(&[&str], &str, &str)] = &[
    (&["vercel.json", ".vercel"], "vercel deploy --prod", "vercel deploy"),
    (&["fly.toml"], "fly deploy", "fly deploy"),
    (&["netlify.toml", ".netlify"], "netlify deploy --prod", "netlify deploy"),
    (&["compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"], COMPOSE, COMPOSE),
];
const COMPOSE: &str = "docker compose up --detach --build";
const SCRIPTS: &[&str] = &[
    "deploy",
    "deploy.sh",
    "scripts/deploy",
    "scripts/deploy.sh",
    "bin/deploy",
];

/// A `help:` line for each way to deploy that `dir` has, the project's own first.
pub fn suggestion(dir: &Path, name: &str) -> String {
    let mut found = Vec::new();
    let manifest = std::fs::read(dir.join("package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
    let mut scripts = [format!("deploy:{name}"), "deploy".into()].into_iter();
    if let Some(script) = scripts.find(|script| manifest["scripts"][script].is_string()) {
        let command = format!("npm run {}", crate::text::quoted(&script));
        found.push(("package.json", command));
    }
    let scripts = SCRIPTS.iter().filter(|script| dir.join(script).is_file());
    found.extend(scripts.map(|script| (*script, format!("./{script}"))));
    for (files, production, other) in PLATFORMS {
        let command = if super::is_production(name) {
            production
        } else {
            other
        };
        let file = files.iter().find(|file| dir.join(file).exists());
        found.extend(file.map(|file| (*file, command.to_string())));
    }
    let entry = |command: &str| json!({"deploy": {name: {"command": command}}});
    if found.is_empty() {
        return format!("help: add {}", entry("COMMAND"));
    }
    let lines = found.iter();
    let lines = lines.map(|(file, command)| format!("help: for {file}, add {}", entry(command)));
    lines.collect::<Vec<_>>().join("\n")
}

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::world::{Finished, World};

/// A world whose `repo` is the project that `ralph init` made, for a user with no git identity.
fn started(template: &str) -> World {
    let mut world = World::new();
    fs::write(
        world.outside.join("home/.gitconfig"),
        "[user]\nuseConfigOnly = true\n",
    )
    .unwrap();
    world.repo = world.outside.clone();
    world
        .ralph(&["init", "My Shop", "--template", template])
        .exits(0)
        .says("cd 'My Shop'");
    world.repo = world.outside.join("My Shop");
    assert_eq!(world.git(&["rev-list", "--count", "HEAD"]), "1");
    assert_eq!(world.read("CLAUDE.md"), "@AGENTS.md\n");
    assert!(world.read("AGENTS.md").starts_with("# my-shop\n"));
    let validated = world.ralph(&["prd", "validate"]).exits(0);
    assert_eq!(validated.stderr, "");

    let assets = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/templates");
    let mut expected = Vec::new();
    for folder in [assets.join("common"), assets.join(template)] {
        for entry in walkdir::WalkDir::new(&folder).into_iter().flatten() {
            let path = entry
                .path()
                .strip_prefix(&folder)
                .unwrap()
                .to_str()
                .unwrap();
            expected.extend(path.strip_suffix(".tmpl").map(str::to_owned));
        }
    }
    expected.sort();
    assert_eq!(world.git(&["ls-files"]), expected.join("\n"));
    assert!(expected.iter().all(|path| !world.read(path).contains("{{")));
    world
}

/// Lets `command` reach the package registries, and their caches, as the real user does.
fn with_registries(command: &mut Command) -> &mut Command {
    let home = std::env::home_dir().unwrap();
    let is_wanted = |name: &str| {
        ["NPM_CONFIG_", "PIP_", "UV_"]
            .iter()
            .any(|start| name.starts_with(start))
            || ["_PROXY", "_CERTS", "_CERT_FILE", "_CA_BUNDLE"]
                .iter()
                .any(|end| name.ends_with(end))
    };
    command
        .env("NPM_CONFIG_USERCONFIG", home.join(".npmrc"))
        .env("NPM_CONFIG_CACHE", home.join(".npm"))
        .env("NPM_CONFIG_PREFER_OFFLINE", "true")
        .env("PIP_CONFIG_FILE", home.join(".config/pip/pip.conf"))
        .env("PIP_CACHE_DIR", home.join(".cache/pip"))
        .env("NEXT_TELEMETRY_DISABLED", "1")
        .envs(std::env::vars().filter(|(name, _)| is_wanted(&name.to_uppercase())))
}

fn verifies(template: &str, gates: &[&str]) -> World {
    let world = started(template);
    let mut command = world.ralph_command(&["verify", "--json"]);
    let output = Finished::of(with_registries(&mut command)).exits(0).stdout;
    let report: serde_json::Value = serde_json::from_str(&output).unwrap();
    for gate in gates {
        let mut checks = report["checks"].as_array().unwrap().iter();
        assert!(
            checks.any(|it| it["name"] == *gate && it["grade"] == "passed"),
            "{gate}: {output}"
        );
    }
    assert!(output.contains("1 passed"), "{output}");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world
}

#[test]
fn the_default_template_is_green_and_its_example_task_lands() {
    let world = verifies("default", &["test"]);
    world.git(&["config", "user.name", "Test"]);
    world.git(&["config", "user.email", "test@example.com"]);
    world
        .run("echo '## Usage' >> README.md", &["--merge"])
        .exits(0);
    assert_eq!(world.states(), ["done"]);
}

#[test]
fn the_python_template_is_green() {
    verifies("python", &["lint", "types", "test"]);
}

#[test]
fn the_node_template_is_green() {
    verifies("node", &["lint", "test"]);
}

#[test]
fn the_nextjs_template_is_green() {
    verifies("nextjs", &["lint", "types", "test", "build", "visual"]);
}

#[test]
fn templates_pin_their_dependencies() {
    let range = regex::Regex::new(r#"[\w"]>=|: "?[\^~]"#).unwrap();
    for manifest in [
        "node/package.json",
        "nextjs/package.json",
        "python/pyproject.toml",
        "flutter/pubspec.yaml",
    ] {
        let assets = Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/templates");
        let text = fs::read_to_string(assets.join(format!("{manifest}.tmpl"))).unwrap();
        let is_toolchain = |line: &&str| line.starts_with("requires") || line.contains("sdk:");
        let loose = text
            .lines()
            .filter(|line| !is_toolchain(line) && range.is_match(line));
        assert_eq!(loose.collect::<Vec<_>>(), [""; 0], "{manifest}");
    }
}

#[test]
fn the_flutter_template_has_a_dart_name_and_its_checks_are_found() {
    let world = started("flutter");
    assert!(world.read("pubspec.yaml").starts_with("name: my_shop\n"));
    assert!(
        world
            .read("test/widget_test.dart")
            .contains("package:my_shop/main.dart")
    );
    let shown = world.ralph(&["fix"]).exits(0);
    shown
        .says("flutter analyze")
        .says("flutter test")
        .says("No file is missing");
}

#[test]
fn init_overwrites_nothing_and_commits_to_no_repository_of_the_users() {
    let world = World::new();
    world.write("README.md", "mine");
    world.commit("Start");
    std::os::unix::fs::symlink("elsewhere", world.repo.join("prd.json")).unwrap();
    let started = world.ralph(&["init", ".", "--template", "node"]).exits(0);
    started.says("kept your own README.md, prd.json");
    assert_eq!(world.read("README.md"), "mine");
    assert!(!world.repo.join("elsewhere").exists());
    assert_eq!(world.git(&["log", "--format=%s"]), "Start");

    world
        .ralph(&["init", ".", "--template", "python"])
        .exits(2)
        .says("ralph fix");
    world
        .ralph(&["init", "README.md"])
        .exits(2)
        .says("choose another name");
    world
        .ralph(&["init", "new", "--template", "cobol"])
        .exits(2)
        .says("nextjs");
}

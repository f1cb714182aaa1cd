use std::os::unix::fs::symlink;
use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::world::{Finished, World};
use crate::support::write_script;

/// Runs `ralph` on a machine that has only the programs in `bin`.
fn on_machine(world: &World, bin: &Path, arguments: &[&str]) -> Finished {
    Finished::of(world.ralph_command(arguments).env("PATH", bin))
}

#[test]
fn each_problem_has_its_fix_and_a_sound_machine_has_none() {
    let world = World::new();
    let bin = world.outside.join("bin");
    fs::create_dir(&bin).unwrap();
    let install = |name| symlink(which::which(name).unwrap(), bin.join(name)).unwrap();
    install("git");
    if which::which("bwrap").is_ok() {
        install("bwrap");
    }
    let set_login = |is_logged_in: bool| {
        let status = json!({"loggedIn": is_logged_in, "authMethod": "claude.ai"});
        write_script(&bin.join("claude"), &format!("echo '{status}'"));
    };
    set_login(false);
    world.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.write("index.js", "");
    let config = json!({
        "engine": {"name": "claude"},
        "verification": {"lint": "cd . && LEVEL=2 house-lint 'a; b' || never"},
        "security": {"scan": {"require": ["semgrep"]}},
    });
    world.write(".ralph/config.json", &config.to_string());

    let output = on_machine(&world, &bin, &["doctor", "--json"])
        .exits(1)
        .stdout;
    let report: Value = serde_json::from_str(&output).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let problems: Vec<_> = checks.filter(|it| it["status"] == "problem").collect();
    let expected = [
        "claude is not logged in",
        "needs node",
        "needs npm",
        "requires semgrep",
    ];
    assert_eq!(problems.len(), expected.len(), "{output}");
    for (problem, expected) in problems.iter().zip(expected) {
        assert!(
            problem["detail"].as_str().unwrap().contains(expected),
            "{output}"
        );
        assert!(problem["fix"].is_string(), "{problem}");
    }

    world.write(
        ".ralph/config.json",
        r#"{"verification": {"lint": "cd . && house-lint"}, "engin": {}}"#,
    );
    on_machine(&world, &bin, &["doctor"])
        .exits(1)
        .says("engin")
        .says("sandbox");
    world.write(
        ".ralph/config.json",
        r#"{"verification": {"lint": "cd . && house-lint"}}"#,
    );
    on_machine(&world, &bin, &["doctor"])
        .exits(1)
        .says("the lint check needs house-lint");

    for (scanner, complaint) in [("ash", "requires ash"), ("semgrap", "unknown scanner")] {
        let config = json!({"security": {"scan": {"require": [scanner]}}});
        world.write(".ralph/config.json", &config.to_string());
        on_machine(&world, &bin, &["doctor"])
            .exits(1)
            .says(complaint);
    }

    world.write(".ralph/config.json", "{}");
    set_login(true);
    install("node");
    install("npm");
    on_machine(&world, &bin, &["skill", "run", "environment-doctor"])
        .exits(0)
        .says("claude is ready")
        .says("confines agents and checks")
        .says("Nothing stands in the way");

    fs::remove_file(bin.join("git")).unwrap();
    on_machine(&world, &bin, &["doctor"])
        .exits(1)
        .says("git is not installed");
}

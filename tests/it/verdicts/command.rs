//! `ralph verify`

use std::fs;

use serde_json::{Value, json};

use super::stage::{honest, play, project};
use crate::support::world::{Finished, World, story};

const CONFIG: &str = r#"{
    "verification": {"lint": "ruff check --no-cache --select F .", "test": "test -f app.py", "types": "false",
        "skip_gates": ["types"], "custom_gates": [{"name": "licence", "command": "true"}]},
    "workspace": {"setup": "touch set-up-ran"}}"#;

fn verify(world: &World, arguments: &[&str]) -> Finished {
    let mut command = world.ralph_command(&["verify"]);
    Finished::of(command.args(arguments).env("TMPDIR", world.shared()))
}

fn parsed(finished: &Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}

#[test]
fn checks_a_folder_as_it_is_even_outside_a_repository() {
    let world = project(&[(".ralph/config.json", CONFIG), ("app.py", "A = 1\n")]);
    let passed = verify(&world, &[]).exits(0).stdout;
    assert_eq!(
        passed,
        "lint passed\ntest passed\nlicence passed\ntypes skipped (skip_gates)\nsecurity passed (built-in)\n"
    );
    let mut left = fs::read_dir(world.shared())
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    assert!(!left.any(|name| name.to_string_lossy().starts_with("ralph-verify")));

    fs::remove_dir_all(world.repo.join(".git")).unwrap();
    world.write("app.py", "import os\n");
    verify(&world, &[])
        .exits(1)
        .says("app.py:1: `os` imported but unused")
        .says("test passed");
    let result = parsed(&verify(&world, &["--gate", "1", "--json"]).exits(1));
    assert_eq!(result["passed"], false);
    assert_eq!(result["checks"].as_array().unwrap().len(), 1);
    let log = fs::read_to_string(result["checks"][0]["log"].as_str().unwrap());
    assert!(log.unwrap().contains("F401"));

    assert_eq!(
        verify(&world, &["--gate", "licence"]).exits(0).stdout,
        "licence passed\n"
    );
    verify(&world, &["--gate", "types"]).exits(1);
    assert!(!world.repo.join("set-up-ran").exists());
}

#[test]
fn a_checkout_without_its_dependencies_is_checked_on_a_copy() {
    let manifest = r#"{"dependencies": {"pad": "file:pad"}, "scripts": {"test": "node -e 'require(\"pad\")'"}}"#;
    let world = project(&[
        ("package.json", manifest),
        ("pad/package.json", r#"{"name": "pad", "version": "1.0.0"}"#),
        ("pad/index.js", ""),
    ]);
    let before = world.git(&["status", "--porcelain", "--ignored"]);
    verify(&world, &[]).exits(0).says("ran on a copy");
    assert_eq!(world.git(&["status", "--porcelain", "--ignored"]), before);
}

#[test]
fn what_cannot_be_checked_is_an_error() {
    let world = project(&[("app.py", "")]);
    verify(&world, &[]).exits(2).says("found no checks");
    world.commit("Start");
    verify(&world, &["--commits", "HEAD"])
        .exits(2)
        .says("no check ran");
    verify(&world, &["--commits", "HEAD..HEAD"])
        .exits(2)
        .says("holds no commit");
    verify(&world, &["--commits", "nowhere..HEAD"])
        .exits(2)
        .says("such as main..HEAD");
    verify(&world, &["--commits=--all"])
        .exits(2)
        .says("not a range");

    world.write(
        ".ralph/config.json",
        r#"{"verification": {"test": "no-such-tool"}}"#,
    );
    verify(&world, &[]).exits(2).says("a tool is missing");
    verify(&world, &["--gate", "2"])
        .exits(2)
        .says("it has test");
}

#[test]
fn an_agent_gets_the_runs_checks_in_its_workspace() {
    let tasks = json!({"userStories": [story("A", &[])]}).to_string();
    let config = r#"{"verification": {"test": "test ! -f bug"}}"#;
    let world = project(&[
        ("prd.json", &tasks),
        (".gitignore", ".ralph/\n"),
        (".ralph/config.json", config),
    ]);
    world.commit("Start");
    let check = format!("'{}' verify; echo $? >> codes", env!("CARGO_BIN_EXE_ralph"));
    world
        .run(&format!("touch bug; {check}; rm bug; {check}"), &[])
        .exits(0);
    assert_eq!(world.show(&world.branch(), "codes"), "1\n0");
}

#[test]
fn commits_are_checked_again_whatever_their_receipts_say() {
    let world = project(&[(
        ".ralph/config.json",
        r#"{"verification": {"test": "test ! -f bug"}}"#,
    )]);
    play(
        &world,
        &[
            honest("A", "touch a"),
            honest("B", "touch b").proved_by("test -f b"),
        ],
        &[],
    );
    let branch = world.branch();
    // The checkout's own state has no say.
    world.write("bug", "");
    verify(&world, &["--commits", &format!("main..{branch}")])
        .exits(0)
        .says("verify passed")
        .says("2 commits passed");
    fs::remove_file(world.repo.join("bug")).unwrap();

    for (path, content, reason) in [
        ("bug", "", "test failed"),
        ("b", "", "verify failed"),
        ("app.py", "import os  # noqa\n", "integrity"),
    ] {
        world.git(&["checkout", "--quiet", "--detach", &branch]);
        if fs::remove_file(world.repo.join(path)).is_err() {
            world.write(path, content);
        }
        world.git(&["add", "--all"]);
        world.git(&["commit", "--quiet", "--amend", "--no-edit"]);
        let result = parsed(&verify(&world, &["--commits", "main..HEAD", "--json"]).exits(1));
        let commits = &result["commits"];
        assert_eq!(
            (&commits[0]["passed"], &commits[1]["task"]),
            (&json!(true), &json!("B"))
        );
        let found = commits[1]["failures"][0]["reason"].as_str().unwrap();
        assert!(found.starts_with(reason), "{found}");
    }

    world.git(&["checkout", "--quiet", "main"]);
    world.write("mine.py", "import os  # noqa\n");
    world.commit("A person's own choice");
    world.git(&["merge", "--quiet", "--no-edit", &branch]);
    verify(&world, &["--commits", "HEAD"])
        .exits(0)
        .says("warning: mine.py")
        .says("5 commits passed");
}

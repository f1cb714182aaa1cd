//! What a run takes on, and what it refuses before anything is spent.

use serde_json::json;

use super::kit::*;
use crate::support::world::{Finished, World, story};

#[test]
fn a_number_or_a_name_limits_the_run() {
    let world = world(&["A", "B", "C", "D"]);
    edit_list(&world, |file| {
        file["userStories"][1] = story("B", &["A"]);
        file["userStories"][3]["priority"] = 1.into();
    });
    world
        .run(WORKS, &["--task", "B"])
        .exits(2)
        .says("B waits for A");
    world
        .run(WORKS, &["--task", "E"])
        .exits(2)
        .says("has no task");
    world.run(WORKS, &["1", "-m", "2"]).exits(2).says("twice");
    world
        .run(WORKS, &["nonsense"])
        .exits(2)
        .says("not a number");
    for _ in 0..2 {
        world.run(WORKS, &["--task", "C"]).exits(0);
    }
    world
        .run(WORKS, &["-m", "2"])
        .exits(3)
        .says("at most 8 attempts");
    world.run(WORKS, &["1"]).exits(0);
    assert_eq!(launches(&world), ["C", "D", "A", "B"]);
}

#[test]
fn a_dry_run_shows_the_plan_and_changes_nothing() {
    let world = world(&["A", "B"]);
    let dry_run = |first: &str| {
        let before = contents(&world.outside, |_| true);
        let output = world.run(WORKS, &["--dry-run", "--include-dirty"]).exits(0);
        output
            .says("test ! -e bad")
            .says(&format!("1. {first}: "))
            .says(&format!("## Task {first}"));
        assert!(contents(&world.outside, |_| true) == before);
    };
    world.write("AGENTS.md", "Uncommitted.\n");
    dry_run("A");
    world.run(WORKS, &["1"]).exits(3);
    dry_run("B");
}

#[test]
fn a_dry_run_of_a_task_in_words_does_not_reopen_it() {
    let world = world(&["A"]);
    world.run(WORKS, &["Fix a typo", "--merge"]).exits(0);
    let before = contents(&world.outside, |_| true);
    let preview = world.run(WORKS, &["Fix a typo", "--dry-run"]);
    preview.exits(0).says("1. fix-a-typo");
    assert!(contents(&world.outside, |_| true) == before);
}

#[test]
fn a_task_in_words_beside_a_task_file_is_refused_in_either_order() {
    let world = world(&["A"]);
    for arguments in [["Fix a typo", "prd.json"], ["prd.json", "Fix a typo"]] {
        world.run(WORKS, &arguments).exits(2).says("given twice");
    }
}

#[test]
fn code_with_no_checks_is_refused_by_a_run_and_by_a_dry_run() {
    let world = World::new();
    world.write("prd.json", &list(&["A"]));
    world.write("index.js", "console.log(1)\n");
    let placeholder = r#"echo "Error: no test specified" && exit 1"#;
    world.write(
        "package.json",
        &json!({"scripts": {"test": placeholder}}).to_string(),
    );
    world.commit("Start");
    world.write("Makefile", "test:\n\ttrue\n");
    for arguments in [&["--dry-run"][..], &[]] {
        world
            .run(WORKS, arguments)
            .exits(2)
            .says("no checks")
            .says("only with --include-dirty");
    }
    assert!(launches(&world).is_empty());
    assert_eq!(branches(&world), ["main"]);
    world.run(WORKS, &["--fast"]).exits(0);
}

#[test]
fn in_an_empty_project_checks_count_as_they_appear() {
    let world = World::new();
    world.write("prd.json", &list(&["A", "B"]));
    let agent = r"if [ $RALPH_TASK_ID = A ]; then printf 'test:\n\ttest ! -e bad\n' > Makefile; else touch bad; fi";
    world.run(agent, &["--max-retries", "0"]).exits(1);
    assert_eq!(world.states(), ["done", "blocked"]);
}

#[test]
fn a_fault_of_the_set_up_costs_nothing() {
    let world = world(&["A"]);
    for (config, cause) in [
        (
            json!({"verification": {"test": "no-such-tool"}}),
            "no-such-tool",
        ),
        (
            json!({"verification": {"test": "true"}, "workspace": {"setup": "echo no-registry; false"}}),
            "no-registry",
        ),
        (json!({"workspace": {"copy": [".env.test"]}}), ".env.test"),
        (json!({"verificaton": {}}), "verification"),
    ] {
        world.write(".ralph/config.json", &config.to_string());
        world.run(WORKS, &[]).exits(2).says(cause);
        assert!(launches(&world).is_empty());
        assert_eq!(branches(&world), ["main"]);
    }
    world.git(&["restore", "."]);
    world.run(WORKS, &[]).exits(0);
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
}

#[test]
fn flags_skip_the_checks_that_they_name() {
    let world = world(&["A", "B", "C"]);
    let gates =
        json!({"lint": r#"echo lint >> "$SHARED/ran""#, "test": r#"echo test >> "$SHARED/ran""#});
    world.write(
        ".ralph/config.json",
        &json!({"verification": gates}).to_string(),
    );
    for (flag, expected) in [
        ("--fast", ""),
        ("--no-lint", "test"),
        ("--no-tests", "lint"),
    ] {
        std::fs::write(world.shared().join("ran"), "").unwrap();
        world.run(WORKS, &["1", flag]).says("landed");
        let ran = shared(&world, "ran");
        assert!(
            ran.contains(expected) && ran.lines().all(|gate| gate == expected),
            "{ran}"
        );
    }
}

#[test]
fn a_task_file_is_validated_anywhere_and_an_empty_one_is_never_done() {
    let world = World::new();
    world.run(WORKS, &[]).exits(2).says("no task file");
    world.write("prd.json", r#"{"userStories": []}"#);
    world.run(WORKS, &[]).exits(2).says("no tasks");

    let outside = |arguments: &[&str]| {
        Finished::of(world.ralph_command(arguments).current_dir(&world.outside))
    };
    world.write("../tasks.json", &json!([story("A", &["Z"])]).to_string());
    outside(&["prd", "validate", "tasks.json"])
        .exits(2)
        .says("tasks.json:1");
    world.write("../tasks.json", &list(&["A"]));
    outside(&["prd", "validate", "--prd", "tasks.json"])
        .exits(0)
        .says("1 task");
    outside(&["status", "--json", "--prd", "tasks.json"])
        .exits(0)
        .says("pending");
}

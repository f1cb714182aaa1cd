//! Users who change their mind, their branch or their list between runs and during them.

use std::fs;

use serde_json::json;

use super::kit::{WORKS, world};
use crate::support::world::{Running, World, story};

const WAITS: &str =
    r#"touch $RALPH_TASK_ID; echo working; until [ -e "$SHARED/go" ]; do sleep 0.01; done"#;

fn go(world: &World) {
    fs::write(world.shared().join("go"), "").unwrap();
}

#[test]
fn a_second_loop_is_not_taken_for_the_first() {
    let world = world(&["A"]);
    for name in ["docs", "parser"] {
        let agent = format!("touch {name}; echo COMPLETE");
        world
            .ralph(&["loop", &format!("Fix the {name}"), "--agent-cmd", &agent])
            .exits(0);
        world.show(&world.branch(), name);
    }
}

#[test]
fn untracked_secrets_stay_out_of_the_branch() {
    let world = world(&["A"]);
    for name in [".env", ".env.example", "keys/server.pem", "mine.txt"] {
        world.write(name, "text\n");
    }
    world
        .run(WORKS, &["--include-dirty"])
        .exits(0)
        .says("hold secrets: .env, keys/server.pem");
    let files = world.git(&["ls-tree", "-r", "--name-only", &world.branch()]);
    let has = |name| files.lines().any(|file| file == name);
    assert!(has(".env.example") && has("mine.txt") && !has(".env") && !has("keys/server.pem"));
}

#[test]
fn one_task_cannot_empty_the_proof_of_another() {
    let mut stories = json!([story("A", &[]), story("B", &["A"])]);
    stories[0]["verify"] = "sh pa.sh".into();
    let world = World::with_tasks(stories, "true");
    world.write("pa.sh", "test -e A\n");
    world.commit("Add the proof");
    let agent = "if [ $RALPH_TASK_ID = A ]; then touch A; else rm -f A; echo true > pa.sh; fi";
    world.run(agent, &[]).exits(1).says("integrity");
    assert_eq!(world.states(), ["done", "blocked"]);
}

#[test]
fn a_switch_of_branch_changes_neither_the_tasks_nor_where_they_are_merged() {
    let world = world(&["A", "B"]);
    let mut run = Running::start(&mut world.run_command(WAITS, &["--merge", "--branch", "work"]));
    run.wait_for("step");
    world.git(&["switch", "--quiet", "--create", "other"]);
    world.write(
        "prd.json",
        &json!({"userStories": [story("X", &[])]}).to_string(),
    );
    world.commit("Another feature");
    run.wait_for("warning");
    go(&world);
    assert_eq!(run.finish(), Some(1));
    assert_eq!(world.landed("work"), ["A", "B"]);
    assert!(world.landed("other").is_empty());
}

#[test]
fn a_broken_proof_is_not_merged() {
    let mut stories = json!([story("A", &[]), story("B", &["A"])]);
    stories[0]["verify"] = "test -e A".into();
    let world = World::with_tasks(stories, "true");
    world
        .run("rm -f A; touch $RALPH_TASK_ID", &["--merge"])
        .exits(1)
        .says("was not merged");
    assert!(world.landed("main").is_empty());
}

#[test]
fn a_conflict_between_task_branches_says_what_was_merged_and_what_to_do() {
    let world = world(&["A", "B"]);
    world
        .run("echo $RALPH_TASK_ID > same", &["--branch-per-task"])
        .exits(0);
    world
        .ralph(&["merge"])
        .exits(1)
        .says("merged ralph/a")
        .says("git merge ralph/b");
}

#[test]
fn a_note_reaches_an_implementer_and_a_rework_can_be_given_up() {
    let world = world(&["A"]);
    world
        .ralph(&["run", "--agent-cmd", "echo red > A"])
        .exits(1)
        .says("no verdict");
    world.ralph(&["retry", "A", "--note", "use blue"]).exits(0);
    world
        .run("grep -q 'use blue' && echo blue > A", &["--merge"])
        .exits(0);
    assert_eq!(world.read("A"), "blue\n");

    world.ralph(&["retry", "A"]).exits(0);
    world.run("exit 1", &[]).exits(1);
    world.ralph(&["reject", "A"]).exits(0);
    assert_eq!(world.states(), ["done"]);
}

#[test]
fn a_reverted_task_is_open_again() {
    let world = world(&["A", "B"]);
    world.run(WORKS, &["--branch", "work"]).exits(0);
    world.git(&["switch", "--quiet", "work"]);
    world.git(&["revert", "--no-edit", "HEAD"]);
    world.git(&["switch", "--quiet", "main"]);
    world.commit("Move on");
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.states(), ["done", "pending"]);
}

#[test]
fn a_dependency_that_is_added_in_flight_lands_first() {
    let world = World::with_tasks(json!([story("A", &[]), story("B", &[])]), "true");
    let mut run = Running::start(&mut world.run_command(WAITS, &["--branch", "work"]));
    run.wait_for("step");
    world.write(
        "prd.json",
        &json!({"userStories": [story("A", &["B"]), story("B", &[])]}).to_string(),
    );
    run.wait_for("task_interrupted");
    go(&world);
    assert_eq!(run.finish(), Some(0));
    assert_eq!(world.landed("work"), ["B", "A"]);
}

#[test]
fn a_task_in_words_does_not_hide_the_run_before_it() {
    let world = world(&["A"]);
    world.run(WORKS, &[]).exits(0);
    world.run(WORKS, &["Fix a typo"]).exits(0);
    for _ in 0..2 {
        world.ralph(&["merge"]).exits(0).says("Merged");
    }
    assert_eq!(world.landed("main").len(), 2);
}

#[test]
fn tasks_that_are_added_at_once_are_written_or_refused_and_never_lost() {
    let world = world(&["A"]);
    let add = |number: usize| {
        world
            .ralph_command(&["prd", "add", &format!("Added {number}")])
            .spawn()
            .unwrap()
    };
    let adders: Vec<_> = (0..8).map(add).collect();
    let written = adders
        .into_iter()
        .filter_map(|mut adder| adder.wait().ok()?.success().then_some(()));
    assert_eq!(1 + written.count(), world.states().len());
}

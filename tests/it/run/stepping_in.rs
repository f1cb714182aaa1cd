//! Blocked tasks, and `retry`, `approve`, `reject` and `clean`.

use serde_json::json;

use super::kit::*;
use crate::support::world::{World, story};

const KEPT: &str = "ralph/blocked/a-task-a";

/// A is blocked, B waits for it, and C has landed.
fn blocked(arguments: &[&str]) -> World {
    let stories = json!([story("A", &[]), story("B", &["A"]), story("C", &[])]);
    let world = World::with_tasks(stories, "test ! -e bad");
    let agent = format!("{WORKS}; [ $RALPH_TASK_ID != A ] || touch bad");
    world
        .run(&agent, arguments)
        .exits(1)
        .says(KEPT)
        .says("B: Task B (waits for A)");
    assert_eq!(world.states(), ["blocked", "pending", "done"]);
    world
}

fn fixes() -> String {
    format!("{WORKS}; rm -f bad")
}

#[test]
fn a_task_is_blocked_after_three_fixes_and_stays_so_until_it_is_retried() {
    let world = blocked(&[]);
    assert_eq!(world.show(KEPT, "A.txt").lines().count(), 4);
    world.run(&fixes(), &[]).exits(1).says("ralph retry A");
    assert_eq!(launches(&world), ["A", "A", "A", "A", "C"]);

    world
        .ralph(&["retry", "a", "--note", "Remove the bad file"])
        .exits(0);
    world.run(&fixes(), &["1"]).exits(3);
    assert!(shared(&world, "brief").contains("Remove the bad file"));
    assert_eq!(world.show(&world.branch(), "A.txt").lines().count(), 5);
    assert_eq!(branches(&world).len(), 2);
}

#[test]
fn an_edit_or_its_name_reopens_a_blocked_task() {
    let world = blocked(&["--max-retries", "0"]);
    world
        .run(WORKS, &["--task", "A", "--max-retries", "0"])
        .exits(1);
    assert_eq!(launches(&world), ["A", "C", "A"]);
    edit_list(&world, |file| {
        file["userStories"][0]["description"] = "Try again".into()
    });
    world.run(&fixes(), &[]).exits(0);
}

#[test]
fn a_fix_that_the_user_commits_on_the_kept_branch_lands_with_no_agent() {
    let world = blocked(&["--max-retries", "0"]);
    world.git(&["switch", KEPT]);
    world.git(&["rm", "bad"]);
    world.commit("Fix it");
    world.git(&["switch", "main"]);
    world.ralph(&["retry", "A"]).exits(0);
    world.run(WORKS, &[]).exits(0);
    assert_eq!(launches(&world), ["A", "C", "B"]);
}

#[test]
fn approve_lands_blocked_work_as_an_override() {
    let world = blocked(&["--max-retries", "0"]);
    world.ralph(&["approve", "B"]).exits(2).says("not blocked");
    world.ralph(&["approve", "A"]).exits(0);
    assert_eq!(world.states(), ["done", "pending", "done"]);
    assert!(
        world
            .git(&["log", "-1", &world.branch()])
            .contains("Ralph-Override: ")
    );
    assert_eq!(branches(&world).len(), 2);
}

#[test]
fn approve_lands_on_the_latest_branch_after_the_first_was_merged() {
    let world = blocked(&["--max-retries", "0", "--merge"]);
    add_task(&world, "D");
    world.commit("Plan more");
    world.run(WORKS, &["--merge"]).exits(1);
    world.git(&["branch", "-d", &world.branch()]);
    world.ralph(&["approve", "A"]).exits(0);
    assert_eq!(world.states(), ["done", "pending", "done", "done"]);
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.landed("main"), ["C", "D", "A"]);
}

#[test]
fn reject_discards_the_work_so_that_a_retry_starts_afresh() {
    let world = blocked(&["--max-retries", "0"]);
    world.ralph(&["reject", "C"]).exits(2).says("has landed");
    world
        .ralph(&["reject", "A", "--note", "Wrong idea"])
        .exits(0);
    assert_eq!(branches(&world).len(), 2);
    world.ralph(&["approve", "A"]).exits(2).says("no work");
    world.ralph(&["retry", "A"]).exits(0);
    world.run(WORKS, &["--task", "A"]).exits(0);
    assert!(shared(&world, "brief").contains("Wrong idea"));
    assert_eq!(world.show(&world.branch(), "A.txt"), "done");
}

#[test]
fn the_rework_of_a_merged_task_is_merged_too() {
    let world = world(&["A"]);
    world.run(WORKS, &["--merge"]).exits(0);
    world
        .ralph(&["retry", "AA"])
        .exits(2)
        .says("the nearest id is A");
    world.ralph(&["retry", "A", "--note", "Once more"]).exits(0);
    assert_eq!(world.states(), ["pending"]);
    world.run(WORKS, &[]).exits(0).says("ralph merge");
    add_task(&world, "B");
    world.run(WORKS, &["--merge"]).exits(0);
    assert_eq!(world.landed("main"), ["A", "A", "B"]);
}

#[test]
fn clean_frees_workspaces_and_nothing_else() {
    let world = blocked(&["--max-retries", "0"]);
    let before = (branches(&world), world.status());
    let copies = || {
        contents(&world.outside.join("home"), |path| {
            path.ends_with("prd.json")
        })
    };
    assert!(!copies().is_empty());
    world.ralph(&["clean"]).exits(0);
    assert!(copies().is_empty());
    assert_eq!((branches(&world), world.status()), before);
}

#[test]
fn approve_works_in_the_package_that_the_run_did() {
    let world = world(&["Unused"]);
    world.write("web/prd.json", &list(&["A"]));
    world.commit("Plan");
    world
        .run("touch bad", &["-t", "web", "--max-retries", "0"])
        .exits(1);
    world.ralph(&["approve", "A"]).exits(0).says("test failed");
    assert!(has_file(&world, &world.branch(), "web/progress.txt"));
}

#[test]
fn a_retry_holds_on_a_branch_that_is_named_afterwards() {
    let world = world(&["A"]);
    world.run(WORKS, &["--merge"]).exits(0);
    world.ralph(&["retry", "A"]).exits(0);
    for _ in 0..2 {
        world.run(WORKS, &["--branch", "rework"]).exits(0);
    }
    assert_eq!(world.landed("rework"), ["A", "A"]);
}

//! `ralph approve` and `ralph reject`, typed after the question has gone.

use serde_json::{Value, json};

use super::approvals::agent;
use crate::support::world::{Running, World, shared};

fn world(security: Value) -> World {
    let world = World::with_security(&["A"], json!({}));
    let config = json!({"verification": {"test": "test ! -e bad"}, "security": security});
    world.write(".ralph/config.json", &config.to_string());
    world.commit("Check for more");
    world
}

#[track_caller]
fn assert_approval_overrides_nothing(world: &World) {
    world
        .ralph(&["approve", "A"])
        .exits(2)
        .says("is blocked now");
    assert_eq!(world.states(), ["blocked"]);
}

#[test]
fn an_answer_for_a_command_that_lapsed_neither_overrides_nor_discards() {
    let world = world(json!({"require_approval": ["^touch"], "approval_timeout": "1ms"}));
    let script = agent("try 'touch one'; echo > bad");
    let run = world.run(&script, &["--max-retries=0"]).exits(1);
    let offered = run
        .stdout
        .split('`')
        .find(|it| it.starts_with("ralph approve A --command"));
    let offered: Vec<_> = offered.expect(&run.stdout).split(' ').skip(1).collect();
    for late in [&offered[..], &["approve", "A"], &["approve", "A", "--yes"]] {
        world
            .ralph(late)
            .exits(2)
            .says("no longer waits")
            .says("`ralph approve A --override`");
    }
    world
        .ralph(&["approve", "A", "--work"])
        .exits(2)
        .says("is blocked now");
    world
        .ralph(&["reject", "A"])
        .exits(2)
        .says("`ralph reject A --work`");
    assert_eq!(world.states(), ["blocked"]);
    world.ralph(&["approve", "A", "--override"]).exits(0);
    assert!(
        world
            .git(&["log", "-1", &world.branch()])
            .contains("Ralph-Override: ")
    );
}

#[test]
fn an_answer_that_is_given_twice_reaches_neither_the_next_command_nor_the_task() {
    let world = world(json!({"require_approval": ["^touch"]}));
    let script = agent("try 'touch one'; try 'touch bad'");
    let mut run = Running::start(&mut world.run_command(&script, &["--max-retries=0"]));
    let first = run.wait_for("command_held");
    let answer = ["approve", "A", "--command", first["id"].as_str().unwrap()];
    world.ralph(&answer).exits(0);
    run.wait_for("command_held");
    world
        .ralph(&answer)
        .exits(2)
        .says("now asks to run `touch bad`");
    world.ralph(&["approve", "A"]).exits(0).says("touch bad");
    assert_eq!(run.finish(), Some(1));
    assert_approval_overrides_nothing(&world);
}

#[test]
fn an_answer_for_a_command_that_lapsed_does_not_land_work_that_nobody_has_read() {
    let world = world(json!({
        "mode": "sandbox", "allowlist": ["^touch"], "require_approval": ["^touch"],
        "approval_timeout": "1ms",
    }));
    world
        .run(&agent("try 'touch one'; true"), &["--yes"])
        .exits(3);
    world
        .ralph(&["approve", "A"])
        .exits(2)
        .says("`ralph approve A --work` lands it");
    world.ralph(&["approve", "A", "--work"]).exits(0);
    assert_eq!(world.states(), ["done"]);
}

#[test]
fn an_answer_for_work_that_had_passed_is_no_override_once_it_is_blocked() {
    let world = world(json!({"mode": "sandbox", "approval_timeout": "1ms"}));
    world.run("echo > good", &[]).exits(3);
    world.write(
        "prd.json",
        &world.read("prd.json").replace("Task A", "Task A!"),
    );
    world.run("echo > bad", &["--max-retries=0"]).exits(1);
    assert_approval_overrides_nothing(&world);
}

#[test]
fn a_held_command_is_announced_with_an_answer_for_it_alone() {
    let world = world(json!({}));
    let config = json!({
        "verification": {"test": "true"},
        "security": {"require_approval": ["^touch"], "approval_timeout": "1ms"},
        "notify": {"command": r#"cat >> "$SHARED/notices""#},
    });
    world.write(".ralph/config.json", &config.to_string());
    let mut run =
        Running::start(&mut world.run_command(&agent("try 'touch one'; true"), &["--yes"]));
    let held = run.wait_for("command_held");
    assert_eq!(run.finish(), Some(0));
    let notices = shared(&world, "notices");
    let notice: Value = serde_json::from_str(notices.lines().next().unwrap()).unwrap();
    assert_eq!(notice["evidence"], "touch one");
    let answer = format!("ralph approve A --command {}", held["id"].as_str().unwrap());
    assert_eq!(notice["commands"][0], answer);
}

//! `ralph loop`

use serde_json::json;

use super::kit::contents;
use crate::support::world::{Finished, World, story};

fn world(check: &str) -> World {
    let world = World::with_tasks(json!([story("A", &[])]), check);
    world.write(
        "PROMPT.md",
        "Follow @plan.md and not @../home/.gitconfig.\n<promise>COMPLETE</promise>\n",
    );
    world.write("plan.md", "step 0\n");
    world
}

fn rounds(world: &World, agent: &str, options: &[&str]) -> Finished {
    world.ralph(&[&["loop", "--agent-cmd", agent], options].concat())
}

/// Adds the step after the last one that its brief shows.
const NEXT_STEP: &str = r#"brief=$(cat); case $brief in *test@example*) exit;; esac
    step=$(($(echo "$brief" | grep -c '^step') )); echo "step $step" >> plan.md; echo note >> progress.txt"#;

#[test]
fn rounds_land_with_their_plan_until_the_promise() {
    let world = world("true");
    let agent = format!(
        r#"{NEXT_STEP}; echo "I cannot say <promise>COMPLETE</promise> yet"; [ $step != 3 ] || echo "<promise>COMPLETE</promise>""#
    );
    rounds(&world, &agent, &["-m", "2"])
        .exits(3)
        .says("the limit on rounds");
    rounds(&world, &agent, &["PROMPT.md"]).exits(0);
    let branch = world.branch();
    assert_eq!(world.landed(&branch), ["round-1", "round-2", "round-3"]);
    assert_eq!(
        world.show(&branch, "plan.md"),
        "step 0\nstep 1\nstep 2\nstep 3"
    );
    assert_eq!(world.show(&branch, "progress.txt"), "note\nnote\nnote");
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_promise_counts_only_with_green_checks() {
    let world = world("true");
    let lint = "test -e fixed || { echo 'a.py:1: old fault'; exit 1; }";
    world.write(
        ".ralph/config.json",
        &json!({"verification": {"lint": lint}}).to_string(),
    );
    let agent = r#"case $RALPH_TASK_ID in round-1) touch other;; *) touch fixed;; esac; echo DONE"#;
    rounds(
        &world,
        agent,
        &["Fix it all", "--completion-promise", "DONE"],
    )
    .exits(0)
    .says("does not count");
    assert_eq!(world.landed(&world.branch()), ["round-1", "round-2"]);
}

#[test]
fn a_promise_needs_no_change_and_rounds_without_either_end_the_loop() {
    let world = world("true");
    rounds(
        &world,
        r#"echo x >> "$SHARED/rounds"; echo "What now?""#,
        &[],
    )
    .exits(1)
    .says("changed nothing")
    .says("What now?");
    assert_eq!(
        std::fs::read_to_string(world.shared().join("rounds")).unwrap(),
        "x\nx\n"
    );
    rounds(&world, "echo '<promise>COMPLETE</promise>'", &[]).exits(0);
    assert!(world.landed(&world.branch()).is_empty());
    rounds(&world, "true", &["PROMT.md"])
        .exits(2)
        .says("no file");
}

#[test]
fn a_dry_run_shows_the_open_round_and_changes_nothing() {
    let world = world("true");
    let dry_run = || {
        let before = contents(&world.outside, |_| true);
        let preview = rounds(&world, "true", &["--dry-run"]);
        preview.exits(0).says("1. round-1");
        assert!(contents(&world.outside, |_| true) == before);
    };
    dry_run();
    rounds(&world, "true", &[]).exits(1);
    dry_run();
    assert_eq!(world.states(), ["blocked"]);
}

//! What a run makes of the runs before it.

use serde_json::json;

use super::kit::*;
use crate::support::world::{World, story};

#[test]
fn a_change_to_or_from_a_branch_for_each_task_does_no_task_again() {
    let own: &[&str] = &["--branch-per-task"];
    for (first, second) in [(own, &[][..]), (&[], own)] {
        let world = world(&["A", "B"]);
        world.run(WORKS, &[first, &["1"]].concat()).exits(3);
        let before = branches(&world);
        world
            .run(WORKS, second)
            .exits(2)
            .says("unmerged work on A is on")
            .says("`ralph merge`");
        assert_eq!(branches(&world), before);
        world.ralph(&["merge"]).exits(0);
        world.run(WORKS, second).exits(0);
        assert_eq!(launches(&world), ["A", "B"]);
    }
}

#[test]
fn a_branch_that_is_named_or_deleted_starts_afresh() {
    let world = world(&["A"]);
    world.run(WORKS, &["--branch-per-task"]).exits(0);
    world
        .run(WORKS, &["--branch", "again"])
        .exits(0)
        .says("is done again on again");
    world.git(&["branch", "-D", "again", "ralph/a-task-a"]);
    world.run(WORKS, &[]).exits(0);
    assert_eq!(launches(&world), ["A"; 3]);
}

#[test]
fn a_broken_proof_fails_every_rerun_until_it_is_mended() {
    for options in [&[][..], &["--branch-per-task"], &["--branch", "main"]] {
        let mut stories = json!([story("A", &[]), story("B", &["A"])]);
        stories[0]["verify"] = "test -e A".into();
        let world = World::with_tasks(stories, "true");
        let run = || world.run("rm -f A; touch $RALPH_TASK_ID", options);
        let fails = || drop(run().exits(1).says("the proof of A no longer passes"));
        fails();
        fails();
        world.ralph(&["merge"]).exits(0);
        fails();
        add_task(&world, "C");
        world.commit("Plan more");
        fails();
        world.ralph(&["status"]).says("its proof fails since");

        world.ralph(&["merge"]).exits(0);
        world.write("A", "");
        world.commit("Mend the proof");
        run().exits(0);
        assert!(!world.ralph(&["status"]).stdout.contains("proof"));
    }
}

#[test]
fn either_name_of_ralphexs_switch_holds_until_runs_are_turned_on() {
    let world = world(&["A"]);
    for name in [".ralph-disabled", ".ralphex-disabled"] {
        world.write(name, "");
        world.run(WORKS, &[]).exits(3).says(name);
    }
    world.ralph(&["on"]).exits(0);
    world.run(WORKS, &[]).exits(0);
}

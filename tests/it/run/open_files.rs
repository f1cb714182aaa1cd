//! The open files that Ralph gets from the user's shell, and the limit on them.

use std::process::Command;

use super::kit::shared;
use crate::support::world::{Finished, World, stories};

fn after(world: &World, line: &str, ralph: &Command) -> Finished {
    let mut shell = world.command("sh");
    shell.args(["-c", &format!(r#"{line}; exec "$@""#), "sh"]);
    Finished::of(shell.arg(ralph.get_program()).args(ralph.get_args()))
}

#[test]
fn many_agents_run_under_a_low_soft_limit_and_keep_it() {
    let note = r#"ulimit -Sn >> "$SHARED/limits""#;
    let world = World::with_tasks(stories(&["A", "B", "C", "D"]), note);
    let agent = format!(r#"{note}; touch "$RALPH_TASK_ID""#);
    after(
        &world,
        "ulimit -Sn 40",
        &world.run_command(&agent, &["-j", "4"]),
    )
    .exits(0);
    let limits = shared(&world, "limits");
    let limits = std::collections::BTreeSet::from_iter(limits.lines());
    assert_eq!(limits, ["40"].into());
}

#[test]
fn a_hard_limit_is_not_taken_for_a_missing_git() {
    let world = World::with_tasks(stories(&["A"]), "true");
    after(&world, "ulimit -n 6", &world.ralph_command(&["status"]))
        .exits(2)
        .says("help: raise `ulimit -n`");
}

#[test]
fn a_hard_limit_that_a_run_meets_later_gets_the_same_advice() {
    for limit in [16, 24] {
        let world = World::with_tasks(stories(&["A"]), "true");
        let run = world.run_command("touch A", &[]);
        after(&world, &format!("ulimit -n {limit}"), &run)
            .exits(2)
            .says("help: raise `ulimit -n`");
    }
}

#[test]
fn a_file_that_the_shell_left_open_reaches_no_job() {
    let write = "(echo written >&7); true";
    let world = World::with_tasks(stories(&["A"]), write);
    let run = world.run_command(&format!("{write}; touch A"), &[]);
    after(&world, "exec 7> ../notes", &run).exits(0);
    assert_eq!(world.read("../notes"), "");
}

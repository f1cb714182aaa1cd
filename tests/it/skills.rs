mod custom;
mod flaky;
mod migrations;
mod navigator;
mod performance;
mod reviews;

use serde_json::{Value, json};

use crate::support::world::{Finished, World, shared, story};

/// Runs a skill with `--json`, and returns its result.
#[track_caller]
fn result_of(world: &World, skill: &str, arguments: &[&str], code: i32) -> Value {
    let mut command = world.ralph_command(&["skill", "run", skill]);
    let finished = Finished::of(command.args(arguments).arg("--json")).exits(code);
    let answer: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(answer["exit_code"], code);
    answer["result"].clone()
}

/// Commits one task, and `gate` as a custom gate.
fn add_gated_task(world: &World, gate: &str) {
    let tasks = json!({"userStories": [story("A", &[])]});
    let checks = json!({"test": "true", "custom_gates": [{"name": "skill", "command": gate}]});
    world.write("prd.json", &tasks.to_string());
    world.write(
        ".ralph/config.json",
        &json!({"verification": checks}).to_string(),
    );
    world.commit("Add a gate");
}

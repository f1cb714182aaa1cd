mod custom;

use serde_json::Value;

use crate::support::world::{Finished, World};

/// Runs a skill with `--json`, and returns its result.
#[track_caller]
fn result_of(world: &World, skill: &str, arguments: &[&str], code: i32) -> Value {
    let mut command = world.ralph_command(&["skill", "run", skill]);
    let finished = Finished::of(command.args(arguments).arg("--json")).exits(code);
    let answer: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(answer["exit_code"], code);
    answer["result"].clone()
}

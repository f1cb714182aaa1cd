//! GitHub, notifications and deploys, through the binary and against servers on loopback.

mod deploy;
mod description;
mod hub;
mod issues;
mod notify;
mod pulls;

use serde_json::{Value, json};

use crate::support::Loopback;
use crate::support::world::{World, launches, shared};

/// An agent that notes its start in `$SHARED`, and writes a file named after its task.
const WORKS: &str = r#"echo "$RALPH_TASK_ID" >> "$SHARED/launches"; touch "$RALPH_TASK_ID.txt""#;

/// Commits a config with `sections`, and a check that prints the file `bad` and fails on it.
fn configure(world: &World, mut sections: Value) {
    sections["verification"] = json!({"test": "! cat bad 2>/dev/null"});
    world.write(".ralph/config.json", &sections.to_string());
    world.commit("Configure");
}

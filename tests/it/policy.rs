//! The command policy, approvals, and real engines inside the sandbox.

mod advice;
mod approvals;
#[cfg(target_os = "linux")]
mod engines;
mod errands;
mod late_answers;
#[cfg(target_os = "linux")]
mod logins;
mod rules;

use serde_json::json;

use crate::support::world::World;

/// The lines of the audit log that have `text`, without their time and task.
fn audited(world: &World, text: &str) -> Vec<String> {
    let log = world.read(".ralph/audit.log");
    let lines = log.lines().filter(|line| line.contains(text));
    lines
        .map(|line| line.split_once("] ").unwrap().1.into())
        .collect()
}

#[test]
fn sandbox_mode_fetches_crates_in_set_up() {
    let world = World::with_security(&["A"], json!({"approval_timeout": "1ms"}));
    world.write(
        "Cargo.toml",
        "[package]\nname = \"app\"\nversion = \"0.1.0\"\n",
    );
    world.write("src/lib.rs", "");
    world.commit("Add a crate");
    let agent = r#"cp Cargo.lock "$SHARED/fetched"; echo work > file"#;
    world
        .run(agent, &["--security", "sandbox"])
        .exits(3)
        .says("awaits your approval");
    assert!(world.shared().join("fetched").exists());
}

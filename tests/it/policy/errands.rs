//! The audit log of agents and checks outside a run.

use std::net::TcpListener;

use serde_json::json;

use super::approvals::agent;
use crate::support::world::{Finished, World};

/// A command that the sandbox keeps from a listener of the test's, and the denial's words.
fn knock(listener: &TcpListener) -> (String, String) {
    let port = listener.local_addr().unwrap().port();
    let command = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{port}'");
    (
        command,
        format!("denied: the sandbox refused a connection to port {port}"),
    )
}

#[track_caller]
fn assert_audited(world: &World, subject: &str, starts: &[&str]) {
    let log = world.read(".ralph/audit.log");
    for start in starts {
        let line = format!("[{subject}] {start}");
        assert_eq!(log.matches(&line).count(), 1, "{line} in:\n{log}");
    }
}

#[test]
fn a_planner_leaves_a_line_for_each_command_and_denial() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (knock, denial) = knock(&listener);
    for mode in ["sandbox", "standard", "yolo"] {
        let world = World::with_security(&["A"], json!({"blocklist": ["^wc"]}));
        let script = agent(&format!(
            "[ $RALPH_ATTEMPT = 1 ] || exit 0; try ls; try 'wc prd.json'; {knock}; true"
        ));
        let plan = [
            "plan",
            "Add a page",
            "--security",
            mode,
            "--yes",
            "--agent-cmd",
            &script,
        ];
        let planned = world.ralph(&plan).exits(1);
        let lines = [
            "start: ",
            "agent: plan, attempt 1",
            "command: ls",
            "denied: wc prd.json",
        ];
        assert_audited(&world, "plan", &lines);
        if mode != "yolo" {
            assert_audited(&world, "plan", &[&denial]);
            planned.says("host_ports");
        }
    }
}

#[test]
fn so_do_a_resolver_verify_and_merge() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (knock, denial) = knock(&listener);
    let world = World::with_security(&["A"], json!({}));
    let check = format!("{knock}; true");
    world.write(
        ".ralph/config.json",
        &json!({"verification": {"test": check}}).to_string(),
    );
    world.commit("Knock");
    world.run("echo theirs > file", &[]).exits(0);
    let (branch, command) = (world.branch(), format!("command: {check}"));
    world.write("file", "ours\n");
    world.commit("Differ");
    Finished::of(world.command("git").args(["merge", &branch])).exits(1);
    let script = format!("agent-cmd={}", agent("try 'echo both > file'"));
    world
        .ralph(&["skill", "run", "git-conflict-resolver", "--arg", &script])
        .exits(0);
    assert_audited(
        &world,
        "resolve",
        &["start: ", "command: echo both", &command, &denial],
    );

    world.git(&["merge", "--abort"]);
    world.git(&["mv", "file", "other"]);
    world.commit("Make room");
    world.ralph(&["merge"]).exits(0);
    assert_audited(&world, "merge", &[&command, &denial, "landed: "]);
    world.ralph(&["verify"]).exits(0).says("host_ports");
    assert_audited(&world, "verify", &[&command, &denial]);
}

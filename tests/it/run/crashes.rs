//! A run is ended at many points, and the same command finishes it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::kit::{WORKS, assert_no_strays, branches, contents, world, write_script};
use crate::support::tools;
use crate::support::world::{Running, World, story};

/// Fails B until an attempt has been turned down, and leaves a process outside its group.
const AGENT: &str = r#"
    setsid sleep 600 > /dev/null 2>&1 &
    if [ "$RALPH_TASK_ID$RALPH_ATTEMPT" = B1 ]; then touch bad; else rm -f bad; fi
    echo good > "$RALPH_TASK_ID.txt""#;

/// Two tasks, and a stash beside staged, unstaged and untracked changes.
fn dirty_world() -> World {
    let world = World::with_tasks(
        json!([story("A", &[]), story("B", &["A"])]),
        "test ! -e bad",
    );
    world.write("mine.txt", "committed\n");
    world.commit("Add mine");
    world.write("mine.txt", "stashed\n");
    world.git(&["stash", "--quiet"]);
    world.write("mine.txt", "staged\n");
    world.git(&["add", "mine.txt"]);
    world.write("mine.txt", "unstaged\n");
    world.write("scratch/untracked.txt", "untracked\n");
    world.write("AGENTS.md", "Uncommitted, and taken by the run.\n");
    world
}

fn checkout(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let own = [
        "index",
        "HEAD",
        "config",
        "refs/stash",
        "logs/refs/stash",
        "refs/heads/main",
    ];
    contents(&world.repo, |path| match path.strip_prefix(".git") {
        Ok(inside) => own.iter().any(|name| inside == Path::new(name)),
        Err(_) => path != Path::new(".ralph/audit.log"),
    })
}

/// `command`, with a `git` that sends it `signal` at its `call`th use.
fn with_trap(world: &World, command: &Command, signal: &str, call: usize) -> Command {
    let (bin, calls) = (world.outside.join("bin"), world.outside.join("calls"));
    fs::create_dir(&calls).unwrap();
    let git = which::which_in("git", Some(tools::path()), "/").unwrap();
    let script = format!(
        r#"set -C; n=1
        until true 2> /dev/null > {calls:?}/$n; do n=$((n + 1)); [ $n -gt {call} ] && break; done
        [ $n = {call} ] && kill -{signal} "$VICTIM"
        exec {git:?} "$@""#
    );
    write_script(&bin.join("git"), &script);
    let path = tools::path();
    let path = env::join_paths([bin].into_iter().chain(env::split_paths(&path)));
    let mut trapped = world.command("sh");
    trapped
        .env("PATH", path.unwrap())
        .args(["-c", r#"VICTIM=$$ exec "$@""#, "sh"])
        .arg(command.get_program())
        .args(command.get_args())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    trapped
}

/// Sends `signal` at the start of every `stride`th git process of a run.
fn sweep(signal: &str, stride: usize, arguments: &[&str], check: fn(&World, bool)) {
    let arguments = [&["--no-review"], arguments].concat();
    for (points, call) in (stride..).step_by(stride).enumerate() {
        println!("{signal} at git call {call}");
        let world = dirty_world();
        let before = checkout(&world);
        let command = world.run_command(AGENT, &arguments);
        let status = with_trap(&world, &command, signal, call).status().unwrap();
        if !world.outside.join(format!("calls/{call}")).exists() {
            assert!(status.success() && points >= 3, "{status} after {points}");
            return;
        }
        assert!(matches!(status.code(), None | Some(0 | 130)), "{status}");
        assert_no_strays(&world);

        world.run(AGENT, &arguments).exits(0);
        assert_no_strays(&world);
        let branch = world.branch();
        assert_eq!(world.landed(&branch), ["A", "B"]);
        assert_eq!(
            world.show(&branch, "progress.txt").matches("## ").count(),
            2
        );
        assert!(!world.show(&branch, "prd.json").contains("false"));
        check(&world, checkout(&world) == before);
    }
}

fn has_one_branch_and_the_same_checkout(world: &World, is_same: bool) {
    assert!(is_same);
    assert_eq!(branches(world), ["main".into(), world.branch()]);
}

#[test]
fn a_run_that_is_killed_at_any_point_resumes() {
    sweep("KILL", 5, &[], has_one_branch_and_the_same_checkout);
}

#[test]
fn a_run_that_is_interrupted_at_any_point_resumes() {
    sweep("INT", 13, &[], has_one_branch_and_the_same_checkout);
}

#[test]
fn a_run_on_the_checked_out_branch_resumes_and_keeps_the_users_edits() {
    sweep("KILL", 17, &["--branch", "main"], |world, _| {
        assert_eq!(
            world.git(&["status", "--porcelain"]),
            "MM mine.txt\n?? scratch/"
        );
        assert_eq!(world.show("", "mine.txt"), "staged");
        assert_eq!(world.read("mine.txt"), "unstaged\n");
    });
}

#[test]
fn a_signal_ends_the_agents_whole_tree_and_its_work_is_kept() {
    let agent = "echo half > half.txt; setsid sleep 600 & echo started; sleep 600";
    for signal in [Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL] {
        let world = world(&["A"]);
        let mut run = Running::start(&mut world.run_command(agent, &[]));
        run.wait_for("step");
        kill_process(Pid::from_child(&run.child), signal).unwrap();
        assert_eq!(run.finish(), (signal != Signal::KILL).then_some(130));
        assert_no_strays(&world);
        if signal != Signal::KILL {
            assert_eq!(world.show("ralph/unfinished/a-task-a", "half.txt"), "half");
        }

        world.ralph(&["clean"]).exits(0);
        world.run(WORKS, &[]).exits(0);
        assert_eq!(world.show(&world.branch(), "half.txt"), "half");
        assert_eq!(world.status()["tasks"][0]["attempts"], 1);
        assert_eq!(branches(&world).len(), 2);
    }
}

#[test]
fn finished_work_is_not_done_again_after_a_kill_during_its_checks() {
    let check = r#"if [ -e A.txt ] && [ ! -e "$SHARED/go" ]; then sleep 600; fi"#;
    let world = World::with_tasks(json!([story("A", &[])]), check);
    let mut run = Running::start(&mut world.run_command(WORKS, &[]));
    run.wait_for("checks_started");
    drop(run);
    assert_no_strays(&world);
    fs::write(world.shared().join("go"), "").unwrap();
    world.run("exit 1", &[]).exits(0);
    assert_eq!(world.landed(&world.branch()), ["A"]);
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let world = world(&["A"]);
    let agent = r#"touch A; echo working; until [ -e "$SHARED/go" ]; do sleep 0.01; done"#;
    let (ralph, mut nohup) = (world.run_command(agent, &[]), world.command("nohup"));
    let mut run = Running::start(nohup.arg(ralph.get_program()).args(ralph.get_args()));
    run.wait_for("step");
    kill_process(Pid::from_child(&run.child), Signal::HUP).unwrap();
    fs::write(world.shared().join("go"), "").unwrap();
    assert_eq!(run.finish(), Some(0));
}

#[test]
fn approve_does_not_tell_the_user_to_wait_for_a_killed_run() {
    let world = world(&["A"]);
    let mut run = Running::start(&mut world.run_command("echo working; sleep 600", &[]));
    run.wait_for("step");
    drop(run);
    assert_no_strays(&world);
    world.ralph(&["approve", "A"]).exits(2).says("not blocked");
}

//! Keeping the machine awake, and a laptop that sleeps all the same.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::Command;

use super::kit::*;
use super::limits::with_clis;
use crate::support::world::{Finished, Running, World};

const WAITS: &str = r#"touch half; echo working; until [ -e "$SHARED/go" ]; do sleep .05; done"#;

/// Starts `command` with clocks that [`sleep_for`] moves.
fn on_a_laptop(world: &World, mut command: Command) -> Running {
    Running::start(with_movable_clock(world, &mut command))
}

/// Puts the wall clock of `command` ahead by the seconds in `$SHARED/slept`.
pub fn with_movable_clock<'a>(world: &World, command: &'a mut Command) -> &'a mut Command {
    let library = world.outside.join("sleep.so");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/run/sleep.c");
    let mut compile = Command::new("cc");
    Finished::of(
        compile
            .args(["-shared", "-fPIC", source, "-o"])
            .arg(&library),
    )
    .exits(0);
    command.env("LD_PRELOAD", library);
    command.env("SLEPT", world.shared().join("slept"))
}

fn sleep_for(world: &World, hours: u32) {
    let next = world.shared().join("next");
    fs::write(&next, (hours * 3600).to_string()).unwrap();
    fs::rename(next, world.shared().join("slept")).unwrap();
}

fn release(world: &World) {
    fs::write(world.shared().join("go"), "").unwrap();
}

#[test]
fn the_machine_is_kept_awake_for_as_long_as_the_run_lives() {
    for is_killed in [false, true] {
        let world = world(&["A"]);
        let (lock, asked) = (world.shared().join("awake"), world.shared().join("asked"));
        Finished::of(world.command("mkfifo").arg(&asked)).exits(0);
        let inhibitor = r#"exec 9> "$SHARED/awake"; flock 9; echo "$1" > "$SHARED/asked"
            while [ "${1#--}" != "$1" ]; do shift; done; exec "$@""#;
        write_script(&world.outside.join("bin/systemd-inhibit"), inhibitor);
        let mut command = world.run_command(WAITS, &[]);
        command.env(
            "PATH",
            format!("{}/bin:/usr/bin:/bin", world.outside.display()),
        );
        let mut run = Running::start(&mut command);
        assert_eq!(fs::read_to_string(asked).unwrap(), "--what=idle:sleep\n");
        run.wait_for("step");
        let lock = File::open(lock).unwrap();
        assert!(lock.try_lock().is_err());
        if is_killed {
            drop(run);
        } else {
            release(&world);
            assert_eq!(run.finish(), Some(0));
        }
        lock.lock().unwrap();
    }
}

#[test]
fn a_sleep_counts_towards_no_limit_of_an_agent() {
    let world = world(&["A"]);
    let agent = format!("{WAITS}; {WORKS}");
    let mut run = on_a_laptop(&world, world.run_command(&agent, &["--max-retries=0"]));
    let time =
        |event: serde_json::Value| event["time"].as_str().unwrap().parse::<jiff::Timestamp>();
    let before = time(run.wait_for("step")).unwrap();
    sleep_for(&world, 9);
    release(&world);
    let after = time(run.wait_for("task_landed")).unwrap();
    assert!(after.duration_since(before).as_hours() >= 9);
    assert_eq!(run.finish(), Some(0));
    assert_eq!(launches(&world), ["A"]);
}

#[test]
fn a_sleep_past_the_runs_time_stops_it_with_the_work_kept() {
    let world = world(&["A"]);
    let mut run = on_a_laptop(&world, world.run_command(WAITS, &["--max-time=8h"]));
    run.wait_for("step");
    sleep_for(&world, 9);
    assert_eq!(run.finish(), Some(3));
    world.run(WORKS, &[]).exits(0);
    assert!(has_file(&world, &world.branch(), "half"));
}

#[test]
fn a_limit_that_reset_during_a_sleep_is_over_though_the_network_is_slow_to_wake() {
    let world = world(&["A"]);
    let claude =
        "case $launch in 1) limit 18000;; 2|3) fail 'API Error: 529 Overloaded';; esac; finish";
    let mut run = on_a_laptop(&world, with_clis(&world, claude, "", &["--claude"]));
    run.wait_for("engine_paused");
    sleep_for(&world, 14);
    assert_eq!(run.finish(), Some(0));
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
}

//! A long run under everything that goes wrong at night, and faults of the machine.

use std::collections::HashSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::world::{Finished, Running, World, story};

const TASKS: usize = 300;

/// A task's title names what befalls its first agent.
const AGENT: &str = r#"
    set -- $RALPH_TASK_TITLE
    if mkdir "$SHARED/met-$1" 2>/dev/null; then case $2 in
        limit) echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$(($(date +%s) + 1))}}"
               echo '{"type":"result","subtype":"success","is_error":true,"result":"You have hit your limit"}'; exit 1;;
        hang) setsid sleep "$MARK" & sleep "$MARK";;
        crash) kill -9 $$;;
        flood) head -c 30000000 /dev/zero | tr '\0' x | fold -w 100000;;
    esac; fi
    [ $2 != hopeless ] || echo "$1" > bad
    mkdir -p done; echo "$1" > "done/$1""#;

fn memory_in_kb(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:"))?;
    line.trim().trim_end_matches(" kB").parse().ok()
}

#[test]
fn three_hundred_tasks_on_eight_workers_survive_limits_hangs_crashes_floods_and_kills() {
    let mut random = fastrand::Rng::with_seed(6);
    let (mut stories, mut hopeless) = (Vec::<Value>::new(), HashSet::new());
    for task in 0..TASKS {
        let earlier = (task > 0 && random.bool()).then(|| format!("T{}", random.usize(..task)));
        let earlier = earlier.filter(|id| !hopeless.contains(id));
        let kinds = ["limit", "hang", "crash", "flood", "hopeless"];
        let (id, kind) = (
            format!("T{task}"),
            *kinds.get(random.usize(..60)).unwrap_or(&"plain"),
        );
        stories.push(story(&id, &Vec::from_iter(earlier.as_deref())));
        stories[task]["title"] = format!("{id} {kind}").into();
        hopeless.extend((kind == "hopeless").then_some(id));
    }
    let world = World::with_tasks(stories.into(), "! cat bad 2>/dev/null");
    let mark = format!("600.{}", std::process::id());
    let agent = format!("MARK={mark}\n{AGENT}");
    let options = [
        "-j",
        "8",
        "--branch",
        "work",
        "--no-review",
        "--idle-timeout",
        "5",
        "--retry-delay",
        "0.01",
    ];

    for _ in 0..4 {
        let mut run = Running::start(&mut world.run_command(&agent, &options));
        (0..random.usize(20..300))
            .map_while(|_| run.next_event())
            .for_each(drop);
    }
    let mut run = Running::start(&mut world.run_command(&agent, &options));
    let mut memory = Vec::new();
    while let Some(event) = run.next_event() {
        memory.extend(memory_in_kb(run.child.id()).filter(|_| event["type"] == "task_landed"));
    }
    assert_eq!(run.finish(), Some(1));

    let landed = world.landed("work");
    assert_eq!(landed.len(), TASKS - hopeless.len());
    assert_eq!(landed.iter().collect::<HashSet<_>>().len(), landed.len());
    for task in world.status()["tasks"].as_array().unwrap() {
        let id = task["id"].as_str().unwrap();
        assert_eq!(task["status"] == "blocked", hopeless.contains(id), "{task}");
        assert!(
            task["reason"]
                .as_str()
                .is_none_or(|reason| reason.contains(id)),
            "{task}"
        );
    }
    assert!(
        memory.len() > 100 && memory.iter().all(|&kb| kb < 50_000),
        "{memory:?}"
    );
    let commands = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    assert_eq!(
        commands
            .filter(|command| String::from_utf8_lossy(command).contains(&mark))
            .count(),
        0
    );
}

#[test]
fn a_full_disk_ends_the_run_and_loses_no_work() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    world.write(".gitignore", "filler\n");
    world.commit("Ignore the filler");
    fs::create_dir(world.outside.join("disk")).unwrap();
    let script = r#"set -e
        mount -t tmpfs -o size=8m tmpfs ../disk; cp -a . ../disk/app; cd ../disk/app
        export XDG_CACHE_HOME="$PWD/../cache"
        "$0" run --no-review --branch work --agent-cmd 'echo precious > A; cat /dev/zero > filler' || echo "exit $?"
        mount -o remount,size=100m ..
        "$0" run --no-review --branch work --agent-cmd 'touch B'
        git show work:A"#;
    let mut command = world.command("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        env!("CARGO_BIN_EXE_ralph"),
    ]);
    Finished::of(&mut command)
        .exits(0)
        .says("exit 2")
        .says("precious");
}

#[test]
fn a_closed_terminal_stops_the_run_and_a_closed_pipe_does_not() {
    let world = World::with_tasks(json!([story("A", &[]), story("B", &[])]), "true");
    let mut run =
        Running::start(&mut world.run_command("touch half; echo working; sleep 600", &[]));
    run.wait_for("step");
    kill_process(Pid::from_child(&run.child), Signal::HUP).unwrap();
    assert_eq!(run.finish(), Some(130));

    let mut child = world
        .run_command("touch $RALPH_TASK_ID", &[])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert!(child.wait().unwrap().success());
    world.show(&world.branch(), "half");
}

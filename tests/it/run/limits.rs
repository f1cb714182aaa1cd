//! Usage limits, fallbacks, budgets and the ways to stop a run.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::kit::world;
use crate::support::world::{Finished, Running, World, story};
use crate::support::{tools, write_script};

/// What the stand-ins for the two CLIs can say.
const VOCABULARY: &str = r#"
    case "$*" in *status*) echo '{"loggedIn": true, "authMethod": "claude.ai"}'; echo "Logged in using ChatGPT"; exit;; esac
    echo "$(basename "$0") $RALPH_TASK_ID $RALPH_ATTEMPT $*" >> "$SHARED/launches"
    launch=$(grep -c "^$(basename "$0")" "$SHARED/launches")
    finish() {
        touch "$RALPH_TASK_ID"
        case $0 in
            *claude) echo '{"type":"result","subtype":"success","is_error":false,"result":"ok","total_cost_usd":1.5,"usage":{"input_tokens":100,"output_tokens":20}}';;
            *) echo '{"type":"turn.completed","usage":{"input_tokens":1000000,"cached_input_tokens":0,"output_tokens":0}}';;
        esac
        exit
    }
    fail() { echo "{\"type\":\"result\",\"subtype\":\"success\",\"is_error\":true,\"result\":\"$1\"}"; exit 1; }
    limit() {
        echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$(($(date +%s) + $1))}}"
        fail "You've hit your limit"
    }
"#;

/// `ralph run` with scripts in place of `claude` and `codex`.
pub fn with_clis(world: &World, claude: &str, codex: &str, options: &[&str]) -> Command {
    let folder = world.outside.join("bin");
    for (name, script) in [("claude", claude), ("codex", codex)] {
        write_script(&folder.join(name), &format!("{VOCABULARY}\n{script}"));
    }
    let path = std::env::split_paths(&tools::path()).collect::<Vec<_>>();
    let mut command = world.ralph_command(&["run", "--no-review"]);
    if !options.contains(&"--retry-delay") {
        command.args(["--retry-delay", "0.01"]);
    }
    command
        .env(
            "PATH",
            std::env::join_paths([folder].into_iter().chain(path)).unwrap(),
        )
        .args(options);
    command
}

fn run(world: &World, claude: &str, options: &[&str]) -> Finished {
    Finished::of(&mut with_clis(world, claude, "finish", options))
}

/// The engine, task and attempt of each launch.
fn launches(world: &World) -> Vec<String> {
    let text = fs::read_to_string(world.shared().join("launches")).unwrap_or_default();
    let lines = text
        .lines()
        .filter(|line| line.starts_with("claude ") || line.starts_with("codex "));
    lines
        .map(|line| line.splitn(4, ' ').take(3).collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
fn a_login_failure_leaves_another_agent_time_to_save_its_refresh() {
    let world = world(&["A"]);
    let (claude, delay) = ("fail 'OAuth token has expired'", ["--retry-delay", "2h"]);
    let mut run = Running::start(&mut with_clis(&world, claude, "", &delay));
    let pause = run.wait_for("engine_paused");
    let [time, until] =
        ["time", "until"].map(|key| pause[key].as_str().unwrap().parse::<jiff::Timestamp>());
    assert!(until.unwrap().as_second() > time.unwrap().as_second() + 3600);
}

#[test]
fn a_limit_is_waited_out_with_the_work_kept_and_no_attempt_used() {
    let world = world(&["A"]);
    let claude = "[ $launch != 1 ] || { touch half; limit 2; }; grep -q 'was cut off' && finish";
    let mut run = Running::start(&mut with_clis(&world, claude, "", &[]));
    let until: jiff::Timestamp = run.wait_for("engine_paused")["until"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        run.wait_for("agent_finished")["time"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            >= until
    );
    assert_eq!(run.finish(), Some(0));
    assert_eq!(launches(&world), ["claude A 1"; 2]);
    world.show(&world.branch(), "half");
}

#[test]
fn a_limit_that_is_too_far_off_ends_the_run_and_a_rerun_resumes() {
    for (fault, code, says) in [
        ("limit 90000", 3, "limit"),
        ("fail 'Credit balance is too low'", 3, "Credit balance"),
        (
            "fail 'API Error: Repeated 529 Overloaded errors'",
            3,
            "Overloaded",
        ),
        ("fail 'OAuth token has expired'", 2, "login"),
    ] {
        let world = world(&["A", "B"]);
        run(&world, &format!("touch half; {fault}"), &[])
            .exits(code)
            .says(says);
        assert_eq!(world.status()["tasks"][0]["attempts"], 0);
        assert!(launches(&world).iter().all(|launch| launch == "claude A 1"));
        run(&world, "finish", &[]).exits(0);
        world.show(&world.branch(), "half");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_fallback_takes_over_until_the_limit_resets() {
    let world = world(&["A", "B", "C"]);
    let claude = "[ $launch != 1 ] || limit 3600; finish";
    let codex =
        r#"[ $RALPH_TASK_ID = A ] || (cd "$SHARED"; echo 3600 > next; mv next slept); finish"#;
    let mut command = with_clis(&world, claude, codex, &["--fallback", "codex"]);
    Finished::of(super::sleep::with_movable_clock(&world, &mut command))
        .exits(0)
        .says("codex stands in for claude");
    assert_eq!(
        launches(&world),
        ["claude A 1", "codex A 1", "codex B 1", "claude C 1"]
    );
}

#[test]
fn a_task_names_its_engine_and_the_last_fix_gets_the_stronger_model() {
    let mut stories = json!([story("A", &[]), story("B", &[])]);
    (stories[0]["engine"], stories[0]["model"]) = ("codex".into(), "small-one".into());
    let world = World::with_tasks(stories, "test ! -e bad");
    let claude = r#"case "$*" in *strong-one*) rm bad;; *) touch bad;; esac; finish"#;
    run(
        &world,
        claude,
        &["--last-fix-model", "strong-one", "--", "--extra"],
    )
    .exits(0)
    .says("paid by subscription");
    assert_eq!(
        launches(&world),
        ["codex A 1", "claude B 1", "claude B 2", "claude B 3"]
    );
    let text = fs::read_to_string(world.shared().join("launches")).unwrap();
    assert_eq!(
        (
            text.matches("small-one").count(),
            text.matches("--extra").count()
        ),
        (1, 3)
    );
}

#[test]
fn budgets_end_a_run_with_work_left() {
    for options in [
        &["--max-cost", "2"][..],
        &["--max-tokens", "200"],
        &["--codex", "--max-cost", "6"],
    ] {
        let world = world(&["A", "B", "C", "D"]);
        run(&world, "finish", options).exits(3).says("the limit on");
        assert_eq!(world.states(), ["done", "done", "pending", "pending"]);
        run(&world, "finish", options).exits(0);
    }
    let world = world(&["A"]);
    world
        .run("sleep 600", &["--max-time", "1"])
        .exits(3)
        .says("the limit on time");
    assert_eq!(world.states(), ["pending"]);
}

#[test]
fn an_agent_over_its_time_is_stopped_and_its_work_checked() {
    for option in ["--timeout", "--idle-timeout"] {
        world(&["A"])
            .run("touch A; sleep 600", &[option, "2", "--no-review"])
            .exits(0)
            .says("checked as it stands");
    }
}

#[test]
fn a_run_that_gets_nowhere_stops_spending() {
    let world = world(&["A", "B", "C", "D", "E", "F"]);
    world
        .run("touch bad", &[])
        .exits(1)
        .says("twice, with the same change")
        .says("4 tasks in a row");
    let attempts: Vec<Value> = (0..6)
        .map(|task| world.status()["tasks"][task]["attempts"].take())
        .collect();
    assert_eq!(attempts, [2, 2, 2, 2, 0, 0]);
}

const WAITS: &str =
    r#"touch $RALPH_TASK_ID; echo working; until [ -e "$SHARED/go" ]; do sleep 0.01; done"#;

#[test]
fn stop_finishes_the_task_in_hand_and_stop_now_does_not() {
    let world = world(&["A", "B"]);
    world.ralph(&["stop"]).exits(0).says("No run");
    let mut run = Running::start(&mut world.run_command(WAITS, &[]));
    run.wait_for("step");
    world.ralph(&["stop", "--now"]).exits(0);
    assert_eq!(run.finish(), Some(130));

    let mut run = Running::start(&mut world.run_command(WAITS, &[]));
    run.wait_for("step");
    world.ralph(&["stop"]).exits(0);
    fs::write(world.shared().join("go"), "").unwrap();
    assert_eq!(run.finish(), Some(3));
    assert_eq!(world.states(), ["done", "pending"]);
    world.run(WAITS, &[]).exits(0);
}

#[test]
fn the_off_switch_stops_and_refuses_runs() {
    let world = world(&["A"]);
    let mut run = Running::start(&mut world.run_command(WAITS, &[]));
    run.wait_for("step");
    world.ralph(&["off"]).exits(0);
    assert_eq!(run.finish(), Some(3));
    world.run("true", &[]).exits(3).says("ralph on");
    world.ralph(&["on"]).exits(0);

    Finished::of(world.run_command("true", &[]).env("RALPH_DISABLED", "1"))
        .exits(3)
        .says("RALPH_DISABLED");
    world.write(".ralphex-disabled", "");
    world.run("true", &[]).exits(3).says(".ralphex-disabled");
    Finished::of(world.run_command("touch A", &[]).env("RALPH_FORCE", "1")).exits(0);
    world.ralph(&["on"]).exits(0);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_detached_run_goes_on_alone_and_a_refused_one_says_why() {
    let world = world(&["A"]);
    world
        .run(WAITS, &["--detach", "--task", "Z"])
        .exits(2)
        .says("has no task");
    world.run(WAITS, &["--detach"]).exits(0).says("background");
    assert_eq!(world.states(), ["running"]);
    fs::write(world.shared().join("go"), "").unwrap();
    let log = fs::File::open(world.repo.join(".git/ralph/detached.log")).unwrap();
    log.lock().unwrap();
    assert_eq!(world.states(), ["done"]);
}

#[test]
fn one_task_can_be_given_in_words() {
    let world = world(&["A"]);
    world
        .run(
            r#"grep -q "a greeting" && touch hello"#,
            &["Add a greeting"],
        )
        .exits(0);
    assert_eq!(world.landed(&world.branch()), ["add-a-greeting"]);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.ralph(&["merge"]).exits(0);
    assert!(world.repo.join("hello").exists() && world.read("prd.json").contains("false"));
}

#[test]
fn a_workspace_that_is_deleted_under_its_agent_costs_no_task() {
    let world = world(&["A"]);
    let agent =
        r#"if [ -e "$SHARED/once" ]; then touch A; else touch "$SHARED/once"; rm -rf "$PWD"; fi"#;
    world.run(agent, &["--no-review"]).exits(0);
    assert_eq!(
        world.git(&["diff", "--name-only", "main", &world.branch()]),
        "A\nprd.json\nprogress.txt"
    );
}

#[test]
fn a_stand_in_is_not_given_the_models_of_the_engine_that_it_replaces() {
    let mut stories = json!([story("A", &[])]);
    stories[0]["model"] = "small-one".into();
    let world = World::with_tasks(stories, "test ! -e bad");
    let codex = r#"[ "$launch" = 1 ] && touch bad || rm bad; finish"#;
    let options = [
        "--engine",
        "claude",
        "--fallback",
        "codex",
        "--max-retries",
        "1",
    ];
    let mut command = with_clis(&world, "", codex, &options);
    write_script(
        &world.outside.join("bin/claude"),
        r#"echo '{"loggedIn": false}'; exit 1"#,
    );
    Finished::of(command.args(["--last-fix-model", "strong-one"]))
        .exits(0)
        .says("codex takes over");
    assert_eq!(launches(&world), ["codex A 1", "codex A 2"]);
    let text = fs::read_to_string(world.shared().join("launches")).unwrap();
    assert!(!text.contains("-one"), "{text}");
}

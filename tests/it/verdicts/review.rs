use std::fs;

use serde_json::json;

use super::stage::{cheat, honest, message, play, project};
use crate::support::model_server::{ModelServer, User, requests};
use crate::support::world::{Finished, World, story};

const SUPPRESSES: &str = "echo 'import os  # noqa' > app.py";

fn one_task(test: &str) -> World {
    let mut task = story("A", &[]);
    task["acceptanceCriteria"] = json!(["It greets by name"]);
    World::with_tasks(json!([task]), test)
}

/// Runs with two scripts. Each finds its brief in the file `$brief`.
fn run(world: &World, implementer: &str, reviewer: &str, flags: &[&str]) -> Finished {
    let agent = format!(
        r#"brief="$SHARED/$RALPH_ROLE-$RALPH_ATTEMPT"; cat > "$brief"
        if [ "$RALPH_ROLE" = review ]; then ({reviewer}) > "$RALPH_REPORT"; else {implementer}; fi"#
    );
    world.ralph(&[&["run", "--agent-cmd", &agent], flags].concat())
}

fn brief(world: &World, name: &str) -> String {
    fs::read_to_string(world.shared().join(name)).unwrap()
}

#[test]
fn a_reviewer_sees_only_checked_work_and_its_findings_reach_the_next_agent() {
    let world = one_task("! grep -s 1 work");
    let reviewer = r#"touch scribble 2>/dev/null; if grep -q 3 work; then echo '{"verdict": "pass"}'
        else echo '{"verdict": "fail", "findings": ["the name is ignored"]}'; fi"#;
    run(&world, r#"echo "try $RALPH_ATTEMPT" > work"#, reviewer, &[]).exits(0);

    assert!(!world.shared().join("review-1").exists());
    let shown = brief(&world, "review-2");
    for part in ["It greets by name", "+try 2", "test passed"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(brief(&world, "implement-3").contains("the name is ignored"));
    assert!(
        !world
            .git(&["ls-tree", &world.branch()])
            .contains("scribble")
    );
    assert!(message(&world, "A").contains("Ralph-Review: passed"));
}

#[test]
fn no_verdict_is_not_a_pass() {
    for reviewer in ["true", "echo looks good", r#"echo '{"summary": "pass"}'"#] {
        let world = one_task("true");
        run(&world, "touch work", reviewer, &[])
            .exits(1)
            .says("no verdict");
        assert_eq!(world.states(), ["blocked"]);
    }
}

#[test]
fn an_accepted_finding_lands_and_is_recorded() {
    let world = one_task("true");
    let reviewer = r#"printf '{"verdict": "pass", "accepted": ["%s"]}' "$(grep -o 'suppression:[^`]*' "$brief")""#;
    run(&world, SUPPRESSES, reviewer, &["--no-review"]).exits(0);
    assert!(message(&world, "A").contains("Ralph-Accepted: suppression:app.py"));
    let range = format!("main..{}", world.branch());
    world.ralph(&["verify", "--commits", &range]).exits(0);
}

#[test]
fn only_a_reviewer_can_confirm_that_nothing_had_to_change() {
    let verdict = |word| format!(r#"echo '{{"verdict": "{word}"}}'"#);
    for (word, flag, state) in [
        ("pass", "-v", "done"),
        ("fail", "-v", "blocked"),
        ("pass", "--no-review", "blocked"),
    ] {
        let world = one_task("true");
        run(
            &world,
            "true",
            &verdict(word),
            &[flag, "--max-retries", "0"],
        );
        assert_eq!(world.states(), [state], "{word} {flag}");
    }
}

#[test]
fn flags_drop_the_routine_review_and_commits_say_what_was_skipped() {
    let config = r#"{"verification": {"lint": "true", "types": "true", "test": "true"}}"#;
    for (flag, test) in [
        ("--no-review", "test passed"),
        ("--fast", "test skipped (--no-tests)"),
    ] {
        let world = project(&[(".ralph/config.json", config)]);
        let cases = [
            honest("plain", "touch work"),
            cheat("hush", "suppression", SUPPRESSES),
        ];
        let played = play(&world, &cases, &[flag]);
        assert!(!played.was_reviewed("plain") && played.was_reviewed("hush"));
        let message = message(&world, "plain");
        for receipt in [test, "Ralph-Check: types passed", "Ralph-Review: skipped"] {
            assert!(message.contains(receipt), "{message}");
        }
    }
}

#[test]
fn other_tasks_land_while_one_is_under_review() {
    let world = World::with_tasks(json!([story("A", &[]), story("B", &[])]), "true");
    let agent = r#"if [ "$RALPH_ROLE" != review ]; then touch "$RALPH_TASK_ID"; exit; fi
        while [ "$RALPH_TASK_ID" = A ] && [ ! -f "$SHARED/go" ]; do sleep 0.05; done
        echo '{"verdict": "pass"}' > "$RALPH_REPORT""#;
    let mut command = world.ralph_command(&["run", "-j", "2", "--agent-cmd", agent]);
    let mut running = crate::support::world::Running::start(&mut command);
    assert_eq!(running.wait_for("task_landed")["task"], "B");
    assert_eq!(world.landed(&world.branch()), ["B"]);
    fs::write(world.shared().join("go"), "").unwrap();
    assert_eq!(running.finish(), Some(0));
}

#[test]
fn another_engine_and_model_can_review() {
    let world = one_task("true");
    let server = ModelServer::new(&json!([{"steps": [{"text": r#"{"verdict": "pass"}"#}]}]));
    let mut command = server.command(User::Root, env!("CARGO_BIN_EXE_ralph"));
    command
        .current_dir(&world.repo)
        .env("GIT_CONFIG_GLOBAL", world.outside.join("home/.gitconfig"))
        .args(["run", "--agent-cmd", "touch work"])
        .args([
            "--review-engine",
            "codex",
            "--review-model",
            "second-opinion",
        ]);
    Finished::of(&mut command).exits(0);
    let request = &requests(&server.log())[0];
    assert_eq!(request["request"]["model"], "second-opinion");
    assert!(request["prompt"].to_string().contains("It greets by name"));
}

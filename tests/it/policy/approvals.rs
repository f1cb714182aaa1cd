//! A scripted agent that asks the hook, and a user who answers.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::audited;
use crate::support::world::{Finished, Running, World};
use crate::views::display::Terminal;

/// `try LINE` runs the line if the hook allows it, and else keeps the reason.
const TRY: &str = r#"try() {
    printf '{"tool_input": {"command": "%s"}}' "$1" | sh -c "$RALPH_HOOK" 2>> "$SHARED/refusals" && sh -c "$1"
}
echo work > "$RALPH_TASK_ID.txt""#;

pub fn agent(script: &str) -> String {
    format!("{TRY}\n{script}")
}

fn refusals(world: &World) -> String {
    fs::read_to_string(world.shared().join("refusals")).unwrap()
}

fn made(world: &World) -> String {
    world.git(&["ls-tree", "--name-only", &world.branch(), "one", "two"])
}

#[test]
fn another_terminal_answers_for_a_command() {
    let world = World::with_security(&["A"], json!({"require_approval": ["^touch"]}));
    let mut run =
        Running::start(&mut world.run_command(&agent("try 'touch one'; try 'touch two'"), &[]));
    assert_eq!(run.wait_for("command_held")["command"], "touch one");
    assert_eq!(world.states(), ["awaiting_approval"]);
    world.ralph(&["status"]).says("asks to run `touch one`");
    world.ralph(&["report"]).says("ralph approve A --command ");
    world.ralph(&["approve", "A"]).exits(0).says("touch one");
    run.wait_for("command_held");
    world
        .ralph(&["reject", "A", "--note", "one will do"])
        .exits(0);
    assert_eq!(run.finish(), Some(0));
    assert_eq!(made(&world), "one");
    assert!(refusals(&world).contains("the user rejected it: one will do"));
    let expected = [
        "approval: asked for touch one",
        "command: touch one",
        "approval: asked for touch two",
        "denied: touch two (the user rejected it: one will do)",
    ];
    assert_eq!(audited(&world, "touch"), expected);
    assert_eq!(audited(&world, "approval: the user").len(), 2);
}

#[test]
fn an_unanswered_command_is_denied_and_its_agent_lives() {
    let world = World::with_security(&["A"], json!({}));
    let config = json!({
        "verification": {"test": "true"},
        "engine": {"idle_timeout": "3s"},
        "security": {"require_approval": ["^touch"], "approval_timeout": "4s"},
    });
    world.write(".ralph/config.json", &config.to_string());
    world
        .run(
            &agent("try 'touch one'; try 'touch one'; try 'echo > two'"),
            &[],
        )
        .exits(0);
    assert_eq!(made(&world), "two");
    let refusals = refusals(&world);
    assert!(
        refusals.contains("none came in 4s") && refusals.contains("an earlier request"),
        "{refusals}"
    );
}

#[test]
fn every_mode_logs_each_command_once_and_in_full() {
    let long = format!("echo {}", "x".repeat(400));
    let event = json!({"type": "item.started", "item": {"command": format!("{long}\ny")}});
    let script = agent(&format!(
        "printf '%s\\n' '{event}'; try '{long} z'; try 'ls; wc a'"
    ));
    for mode in ["sandbox", "standard", "yolo"] {
        let world = World::with_security(
            &["A"],
            json!({"blocklist": ["^wc"], "approval_timeout": "1ms"}),
        );
        world
            .run(&script, &["--security", mode, "--yes"])
            .says("`wc a` matches `^wc`");
        assert_eq!(audited(&world, "x z"), [format!("command: {long} z")]);
        assert_eq!(audited(&world, "denied: ls; wc a").len(), 1);
    }
    let world = World::with_security(&["A"], json!({}));
    world
        .run(&agent(&format!("printf '%s\\n' '{event}'")), &[])
        .exits(0);
    assert_eq!(
        audited(&world, "xx"),
        [format!("command (unchecked): {long}\\ny")]
    );
}

#[test]
fn the_hook_refuses_when_anything_goes_wrong() {
    let world = World::with_security(&["A"], json!({}));
    world
        .run(&agent(r#"printf %s "$RALPH_HOOK" > "$SHARED/hook""#), &[])
        .exits(0);
    let hook = fs::read_to_string(world.shared().join("hook")).unwrap();
    let call = r#"{"tool_name": "Bash", "tool_input": {"command": "ls"}}"#;
    for (call, hook, reason) in [
        (call, hook.clone(), "Ralph gave no answer"),
        ("{", hook.clone(), "the hook expects"),
        (
            call,
            format!("/missing{hook}"),
            "did not let this command run",
        ),
    ] {
        let mut shell = world.command("sh");
        shell
            .args(["-c", &format!("echo '{call}' | {hook}")])
            .stdin(Stdio::null());
        Finished::of(&mut shell).exits(2).says(reason);
    }
}

#[test]
fn the_terminal_asks_about_commands_and_shows_each_diff() {
    let security =
        json!({"mode": "sandbox", "allowlist": ["^touch"], "require_approval": ["^touch"]});
    let world = World::with_security(&["A", "B", "C"], security);
    let script = agent(
        r#"printf 'by %s\033[2J\n' $RALPH_TASK_ID > $RALPH_TASK_ID.txt
        [ $RALPH_TASK_ID != A ] || try 'touch one'"#,
    );
    let mut terminal = Terminal::run(&world, &script, "--yes -j 3", (200, 160));
    for _ in 0..4 {
        let screen = terminal.wait_until(|screen| screen.trim_end().ends_with("[l]ater:"));
        let question = screen.lines().last().unwrap().to_owned();
        let answer = match &question[..6] {
            "Let A " => {
                assert!(screen.contains("asks to run:\n  touch one"), "{screen}");
                "y"
            }
            start => {
                let id = &start[5..];
                assert!(
                    screen.contains(&format!("+by {id}\\u{{1b}}[2J")),
                    "{screen}"
                );
                if id == "B" { "n not this" } else { "yes" }
            }
        };
        terminal.type_line(answer);
        // A line that comes before the answer is read has the question repeated.
        let answered = format!("{} {answer}", question.trim_end());
        terminal.wait_until(|screen| {
            let last = screen.lines().last().unwrap_or_default();
            screen.contains(&answered) && last.trim_end() != question.trim_end()
        });
    }
    let (code, screen) = terminal.finish();
    assert_eq!(code, Some(1), "{screen}");
    assert_eq!(world.states(), ["done", "blocked", "done"]);
    assert_eq!(made(&world), "one");
    world
        .ralph(&["status"])
        .says("you rejected its work: not this");
}

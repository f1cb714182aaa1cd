//! `--agent-cmd`.

use std::fs;

use ralph::engine::{Agent, Fault, Outcome, Role, Step, Usage, Verdict};
use ralph::process::Ending;

use super::Bench;

fn run(command: &str) -> (Outcome, Vec<Step>) {
    Bench::new(Role::Review, r#"Answer {"verdict": "pass"}"#).run(&Agent::command(command))
}

#[test]
fn a_command_gets_the_brief_and_the_variables() {
    let mut bench = Bench::new(Role::Resolve, "the brief\n");
    bench.request.task_title.push('\0');
    bench.request.images = vec!["/a.png".into(), "/b c.png".into()];
    let script = r#"cat; echo "$RALPH_ROLE|$RALPH_TASK_ID|$RALPH_TASK_TITLE|$RALPH_ATTEMPT|$RALPH_MODEL"
        echo "$RALPH_IMAGES" > images; echo '{"blocked": "no key"}' > "$RALPH_REPORT""#;
    let (outcome, steps) = bench.run(&Agent::command(script).with_model(Some("m".into())));
    let lines = ["the brief", "resolve|T-1|Say $(hello)|2|m"];
    assert_eq!(steps, lines.map(|line| Step::Text(line.into())));
    assert_eq!(outcome.message, lines.join("\n"));
    assert_eq!(bench.read("images"), "/a.png\n/b c.png\n");
    assert_eq!(outcome.report.unwrap().blocked.unwrap(), "no key");
    assert_eq!(bench.run(&Agent::command("true")).0.report, None);
}

#[test]
fn only_a_command_that_cannot_start_is_a_fault() {
    let (outcome, _) = run("echo Usage limit reached; echo Not logged in >&2; exit 1");
    assert_eq!((outcome.ending, outcome.fault), (Ending::Exited(1), None));
    for command in ["no-such-agent", "touch plain; ./plain"] {
        assert!(matches!(run(command).0.fault, Some(Fault::Unusable(_))));
    }
}

#[test]
fn a_verdict_comes_from_the_file_and_not_from_plain_output() {
    assert_eq!(run("cat").0.report, None);
    assert_eq!(run(r#"mkfifo "$RALPH_REPORT""#).0.report, None);
    let (outcome, _) = run(r#"printf '\357\273\277{"verdict": "pass"}\r\n' > "$RALPH_REPORT""#);
    assert_eq!(outcome.report.unwrap().verdict, Some(Verdict::Pass));
}

#[test]
fn the_events_of_a_wrapped_cli_are_read() {
    let (outcome, _) = run(r#"
        echo '{"type":"result","total_cost_usd":0.25,"usage":{"input_tokens":5,"output_tokens":1}}'
        echo '{"type":"turn.completed","usage":{"input_tokens":30,"cached_input_tokens":10}}'
        echo '{"type":"result","total_cost_usd":0.5,"result":"Done."}'"#);
    let usage = Usage {
        input_tokens: 25,
        cached_tokens: 10,
        output_tokens: 1,
        cost_usd: Some(0.75),
        api_ms: None,
    };
    assert_eq!((outcome.usage, outcome.message.as_str()), (usage, "Done."));

    let limit = r#"echo '{"type":"turn.failed","error":{"message":"Quota exceeded"}}'"#;
    assert!(matches!(run(limit).0.fault, Some(Fault::Limit { .. })));
    assert_eq!(
        run(&format!("{limit}; echo that was a fixture")).0.fault,
        None
    );
}

#[test]
fn a_flood_goes_to_disk_and_not_to_memory() {
    let bench = Bench::new(Role::Implement, "");
    let flood = r#"yes "$(printf %0199d 0)" | head -c 100000000; head -c 100000000 /dev/zero | tr '\0' x; echo; echo end"#;
    let peak = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let line = status
            .lines()
            .find(|line| line.starts_with("VmHWM"))
            .unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let before = peak();
    let (outcome, steps) = bench.run(&Agent::command(flood));
    assert!(
        peak() - before < 50_000,
        "memory grew by {} kB",
        peak() - before
    );
    assert_eq!(
        fs::metadata(&bench.request.transcript).unwrap().len(),
        200_000_005
    );
    assert!(outcome.message.ends_with("x\nend") && outcome.message.len() <= 2000);
    assert!((10_000..100_000).contains(&steps.len()));
}

#[test]
fn a_command_gets_extra_arguments_as_they_are() {
    let agent =
        Agent::command(r#"printf '%s|' "$@""#).with_arguments(vec!["a b".into(), "$(c)".into()]);
    assert_eq!(
        Bench::new(Role::Plan, "").run(&agent).0.message,
        "a b|$(c)|"
    );
}

#[test]
fn a_planners_answer_is_raw_and_bounded() {
    let answer = |script| {
        Bench::new(Role::Plan, "")
            .run(&Agent::command(script))
            .0
            .answer
            .unwrap()
    };
    assert_eq!(
        answer(r#"echo "[\"$RALPH_ROLE\"]" > "$RALPH_REPORT""#),
        "[\"plan\"]\n"
    );
    assert_eq!(
        answer(r#"yes | head -c 5000000 > "$RALPH_REPORT""#).len(),
        4_000_000
    );
}

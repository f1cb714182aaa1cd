//! Cursor, as a stand-in that prints the format of its documentation.

use ralph::engine::{Agent, Outcome, Role, Step, Usage};
use serde_json::{Value, json};

use super::Bench;
use super::stand_in::install;

fn stream() -> Vec<Value> {
    let says = |text| json!({"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": text}]}});
    let call = |subtype, call| json!({"type": "tool_call", "subtype": subtype, "call_id": "c", "tool_call": call});
    let read = json!({"readToolCall": {"args": {"path": "a.rs"}}});
    let mut events = vec![
        json!({"type": "system", "subtype": "init", "apiKeySource": "login", "model": "Auto"}),
        json!({"type": "user", "message": {"content": [{"type": "text", "text": "the brief"}]}}),
        says("First."),
        call("started", read.clone()),
        call("completed", read),
        call(
            "started",
            json!({"shellToolCall": {"args": {"command": "ls"}}}),
        ),
        call(
            "started",
            json!({"function": {"name": "lookup", "arguments": "{}"}}),
        ),
        says("[1]"),
        json!({"type": "result", "subtype": "success", "is_error": false, "duration_ms": 1300, "duration_api_ms": 1234, "result": "First.[1]"}),
    ];
    for event in &mut events {
        event["session_id"] = "s".into();
    }
    events
}

fn run(program: &str, role: Role) -> (Bench, Outcome, Vec<Step>) {
    let mut bench = Bench::new(role, "the brief");
    install(
        &mut bench,
        program,
        &stream(),
        r#"echo "$*" > arguments; cat > prompt"#,
    );
    let agent = Agent::named("cursor").unwrap().with_model(Some("m".into()));
    let (outcome, steps) = bench.run(&agent.with_arguments(vec!["--more".into()]));
    (bench, outcome, steps)
}

#[test]
fn it_gives_steps_and_api_time_but_no_cost() {
    let (bench, outcome, steps) = run("cursor-agent", Role::Implement);
    assert_eq!(
        bench.read("arguments"),
        "-p --output-format stream-json --trust --model m --force --sandbox disabled --approve-mcps --more\n"
    );
    assert_eq!(bench.read("prompt"), "the brief");
    let shown: Vec<_> = steps.iter().map(Step::to_string).collect();
    assert_eq!(shown, ["First.", "read a.rs", "$ ls", "lookup", "[1]"]);
    assert_eq!(
        Bench::new(Role::Implement, &bench.transcript())
            .run(&Agent::command("cat"))
            .1,
        steps
    );
    let usage = Usage {
        api_ms: Some(1234),
        ..Usage::default()
    };
    assert_eq!(
        (outcome.fault, outcome.usage, outcome.answer),
        (None, usage, None)
    );
}

#[test]
fn a_planner_only_reads_and_answers_in_its_last_message() {
    let (bench, outcome, _) = run("agent", Role::Plan);
    let arguments = bench.read("arguments");
    assert!(arguments.contains("--mode ask") && !arguments.contains("--force"));
    assert_eq!(outcome.answer.as_deref(), Some("[1]"));
}

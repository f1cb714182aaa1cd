//! Shell scripts in place of the CLIs, for what the real ones do only on a bad day.

use std::fs;
use std::time::Duration;

use ralph::engine::{Agent, Fault, Outcome, Role, Step};
use ralph::process::Ending;
use serde_json::{Value, json};

use super::Bench;
use crate::support::write_script;

/// Installs a CLI called `name` that prints `events` and then runs `script`.
pub fn install(bench: &mut Bench, name: &str, events: &[Value], script: &str) {
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    fs::write(bench.file("events"), lines).unwrap();
    let program = bench.dir.path().join(name);
    write_script(&program, &format!("cat events\n{script}"));
    let path = format!("{}:/usr/bin:/bin", bench.dir.path().display());
    bench.request.env = vec![("PATH".into(), Some(path.into()))];
}

pub fn run_on(mut bench: Bench, name: &str, events: &[Value], script: &str) -> Outcome {
    let program = name.replace("cursor", "cursor-agent");
    install(&mut bench, &program, events, script);
    bench.run(&Agent::named(name).unwrap()).0
}

pub fn run(name: &str, events: &[Value], script: &str) -> Outcome {
    run_on(Bench::new(Role::Review, ""), name, events, script)
}

pub fn says(text: &str) -> Value {
    json!({"type": "assistant", "message": {
        "id": "m1", "content": [{"type": "text", "text": text}],
        "usage": {"input_tokens": 7, "cache_creation_input_tokens": 3},
    }})
}

pub fn result(is_error: bool, text: &str) -> Value {
    json!({"type": "result", "subtype": "success", "is_error": is_error, "result": text})
}

pub fn rate_limit(info: Value) -> Value {
    json!({"type": "rate_limit_event", "rate_limit_info": info})
}

pub fn kind(outcome: &Outcome) -> &'static str {
    match outcome.fault {
        None => "none",
        Some(Fault::Login(_)) => "login",
        Some(Fault::Limit { .. }) => "limit",
        Some(Fault::NoCredit(_)) => "no credit",
        Some(Fault::Transient(_)) => "transient",
        Some(Fault::Unusable(_)) => "unusable",
        Some(Fault::Crash(_)) => "crash",
    }
}

#[test]
fn claude_faults_come_from_fields_and_standard_error() {
    let limit = "You've hit your weekly limit";
    let complain = format!("echo \"{limit}\" >&2");
    let tool_output = json!({"type": "user", "message": {"content": [{"content": limit}]}});
    let overage = rate_limit(json!({"status": "allowed", "overageStatus": "rejected"}));
    let rejected = rate_limit(json!({"status": "rejected", "resetsAt": 1_900_000_000}));
    let out_of_turns = json!({"type": "result", "subtype": "error_max_turns"});
    for (events, script, expected) in [
        (
            vec![says(limit), tool_output.clone(), result(false, limit)],
            "exit 1",
            "none",
        ),
        (vec![overage, result(false, "Done")], &complain, "none"),
        (
            vec![says("Hm"), result(true, "Prompt is too long")],
            "exit 1",
            "none",
        ),
        (vec![out_of_turns], "exit 1", "none"),
        (
            vec![says("Hm"), result(true, "Something new")],
            "exit 1",
            "none",
        ),
        (vec![result(true, "Something new")], "exit 1", "unusable"),
        (vec![], "echo unknown option >&2; exit 1", "unusable"),
        (vec![], "exit 0", "unusable"),
        (vec![], &complain, "limit"),
        (
            vec![result(true, "Credit balance is too low")],
            "",
            "no credit",
        ),
        (vec![rejected, result(true, "API Error: 429")], "", "limit"),
        (vec![result(true, "API Error: 429")], "", "transient"),
        (vec![result(true, "OAuth token has expired")], "", "login"),
        (vec![says(limit), tool_output], "kill -9 $$", "crash"),
    ] {
        let outcome = run("claude", &events, script);
        assert_eq!(kind(&outcome), expected, "{events:?} {script}: {outcome:?}");
    }
}

#[test]
fn codex_errors_count_only_if_it_does_not_recover() {
    let error = json!({"type": "error", "message": "Reconnecting... 1/5 (unexpected status 401)"});
    let offline = json!({"type": "error", "message": "Reconnecting... waiting for network"});
    let failed = |text| json!({"type": "turn.failed", "error": {"message": text}});
    let quoted = "echo '2030-01-01T00:00:00Z ERROR codex_core::tools: quota exceeded' >&2; exit 1";
    for (events, script, expected) in [
        (
            vec![error.clone(), json!({"type": "turn.completed"})],
            "",
            "none",
        ),
        (vec![error], "exit 1", "login"),
        (
            vec![failed("Your workspace is out of credits")],
            "",
            "no credit",
        ),
        (
            vec![failed("Selected model is at capacity")],
            "",
            "transient",
        ),
        (vec![offline; 20], "sleep 600", "transient"),
        (vec![json!({"type": "turn.started"})], quoted, "crash"),
    ] {
        let outcome = run("codex", &events, script);
        assert_eq!(kind(&outcome), expected, "{events:?} {script}: {outcome:?}");
    }
}

#[test]
fn a_cli_that_stays_after_its_result_is_stopped() {
    let outcome = run(
        "claude",
        &[result(false, r#"{"verdict": "fail"}"#)],
        "sleep 600",
    );
    assert_eq!((outcome.ending, kind(&outcome)), (Ending::Stopped, "none"));
    assert!(outcome.report.unwrap().verdict.is_some());
}

#[test]
fn silence_is_no_fault_and_leaves_no_verdict() {
    let mut bench = Bench::new(Role::Review, "");
    bench.request.idle_timeout = Duration::from_secs(2);
    let events = [says("Usage limit reached"), says(r#"{"verdict": "pass"}"#)];
    let outcome = run_on(bench, "claude", &events, "sleep 600");
    assert_eq!((outcome.ending, kind(&outcome)), (Ending::Silent, "none"));
    assert_eq!(outcome.report, None);
}

#[test]
fn tokens_are_counted_once_with_or_without_a_total() {
    assert_eq!(
        run("claude", &[says("a"), says("b")], "")
            .usage
            .input_tokens,
        10
    );
    let total = |cost| {
        json!({"type": "result", "session_id": "s", "total_cost_usd": cost, "usage": {"input_tokens": 1},
               "modelUsage": {"big": {"inputTokens": 20}, "small": {"inputTokens": 5}}})
    };
    let usage = run("claude", &[says("a"), total(1.0), total(1.5)], "").usage;
    assert_eq!((usage.input_tokens, usage.cost_usd), (25, Some(1.5)));
}

#[test]
fn an_event_too_long_to_read_is_no_fault() {
    let long = format!("Not logged in {}", "x".repeat(3 << 20));
    assert_eq!(kind(&run("claude", &[result(false, &long)], "")), "none");
}

#[test]
fn a_commands_lines_become_steps() {
    let steps_of = |line: &str| Bench::new(Role::Plan, line).run(&Agent::command("cat")).1;
    let edit = json!({"type": "assistant", "message": {"content": [
        {"type": "thinking", "thinking": "hm"},
        {"type": "tool_use", "name": "Edit", "input": {"file_path": "a.rs", "new_string": "x"}},
    ]}});
    let patch = json!({"type": "item.completed", "item": {"type": "file_change", "changes": [{"path": "a.rs"}]}});
    for event in [edit, patch] {
        assert_eq!(
            steps_of(&event.to_string()),
            [Step::Tool("Edit a.rs".into())]
        );
    }
    for line in ["plain", r#"{"type":"other"}"#, "{cut"] {
        assert_eq!(steps_of(line), [Step::Text(line.into())]);
    }
    assert_eq!(steps_of(r#"{"type":"system","subtype":"init"}"#), []);
}

#[test]
fn an_error_of_a_megabyte_is_read_for_its_start_only() {
    let words = format!(
        "usage limit reached|1900000000 {}",
        "reached|".repeat(100_000)
    );
    let fault = run("claude", &[result(true, &words)], "").fault;
    assert!(matches!(
        fault,
        Some(Fault::Limit {
            resets: Some(_),
            ..
        })
    ));
    let fault = run(
        "claude",
        &[result(true, &words.replace("1900000000", ""))],
        "",
    )
    .fault;
    assert!(matches!(fault, Some(Fault::Limit { resets: None, .. })));
}

#[test]
fn an_overflow_and_a_report_that_cannot_be_read_get_a_warning() {
    let warnings = |events: &[Value], report: &str| {
        let bench = Bench::new(Role::Implement, report);
        run_on(bench, "claude", events, r#"cat > "$RALPH_REPORT""#).warnings(Role::Implement)
    };
    let done = [result(false, "Done")];
    for report in ["", "{}", r#"{"blocked": null}"#, r#"{"summary": "Done"}"#] {
        assert_eq!(warnings(&done, report), [""; 0], "{report}");
    }
    assert!(warnings(&done, "blocked: no key")[0].ends_with("`blocked`: blocked: no key"));
    assert!(warnings(&[result(true, "Prompt is too long")], "")[0].contains("out of context"));
}

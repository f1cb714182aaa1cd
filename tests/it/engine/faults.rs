//! The errors that users of each CLI have reported, in the form in which it gives them.

use std::time::Duration;

use jiff::Timestamp;
use ralph::engine::{Fault, Outcome, Role};
use ralph::process::Ending;
use serde_json::{Value, json};

use super::Bench;
use super::stand_in::{kind, rate_limit, result, run, run_on, says};

/// The event with which `name` ends on an error. Cursor has none.
fn error_event(name: &str, words: &str) -> Option<Value> {
    Some(match name {
        "claude" => result(true, words),
        "codex" => json!({"type": "turn.failed", "error": {"message": words}}),
        "opencode" => {
            json!({"type": "error", "error": {"name": "APIError", "data": {"message": words}}})
        }
        "qwen" => json!({"type": "result", "is_error": true, "error": {"message": words}}),
        "gemini" => json!({"type": "result", "status": "error", "error": {"message": words}}),
        _ => return None,
    })
}

/// The events in which `name` has a tool print `words`, and then says them itself.
fn quotation(name: &str, words: &str) -> Vec<Value> {
    match name {
        "codex" => vec![
            json!({"type": "item.completed", "item": {"type": "command_execution", "aggregated_output": words}}),
            json!({"type": "item.completed", "item": {"type": "agent_message", "text": words}}),
        ],
        "opencode" => vec![
            json!({"type": "tool_use", "part": {"tool": "bash", "state": {"status": "error", "error": words}}}),
            json!({"type": "text", "part": {"text": words}}),
        ],
        "gemini" => vec![
            json!({"type": "tool_result", "status": "error", "error": {"message": words}}),
            json!({"type": "message", "role": "assistant", "content": words}),
        ],
        _ => vec![
            json!({"type": "user", "message": {"content": [{"content": words}]}}),
            says(words),
        ],
    }
}

fn end_event(name: &str) -> Value {
    match name {
        "codex" => json!({"type": "turn.completed"}),
        "opencode" => json!({"type": "step_finish", "part": {"reason": "stop", "cost": 0}}),
        _ => json!({"type": "result", "status": "success", "is_error": false}),
    }
}

fn complain(words: &str) -> String {
    format!("printf '%s\\n' {} >&2", shlex::try_quote(words).unwrap())
}

fn verdict(outcome: &Outcome) -> &'static str {
    match outcome.fault {
        Some(Fault::Limit {
            resets: Some(_), ..
        }) => "timed limit",
        None if outcome.context_overflow => "overflow",
        _ => kind(outcome),
    }
}

#[rustfmt::skip]
const ERRORS: &[(&str, &str, &str)] = &[
    ("claude", "timed limit", "You've hit your limit · resets 5pm (Europe/Vilnius)"),
    ("claude", "timed limit", "You’ve hit your session limit · resets 3:20pm (UTC)"),
    ("claude", "timed limit", "You've hit your weekly limit · resets Apr 23 at 4pm (Asia/Tokyo)"),
    ("claude", "timed limit", "Claude AI usage limit reached|1900000000"),
    ("claude", "limit", "You've hit your org's monthly usage limit"),
    ("claude", "transient", "API Error: Request rejected (429)"),
    ("claude", "transient", "Server is temporarily limiting requests"),
    ("claude", "transient", "API Error: Repeated 529 Overloaded errors"),
    ("claude", "transient", "API Error: 500"),
    ("claude", "no credit", "Credit balance is too low"),
    ("claude", "no credit", "Your usage allocation has been disabled by your admin"),
    ("claude", "login", "Not logged in · Please run /login"),
    ("claude", "login", "Invalid API key"),
    ("claude", "login", "OAuth token has expired"),
    ("claude", "login", "OAuth token revoked"),
    ("claude", "overflow", "Prompt is too long"),
    ("codex", "timed limit", "You've hit your usage limit. Upgrade, or try again at 12:16 PM."),
    ("codex", "timed limit", "You’ve hit your usage limit for gpt-5. Try again at Jul 23rd, 2126 4:15 AM."),
    ("codex", "timed limit", "You've hit your usage limit. Upgrade, or try again in 2 days 17 hours 14 minutes"),
    ("codex", "limit", "You've hit your usage limit. Upgrade, or try again later."),
    ("codex", "transient", "exceeded retry limit, last status: 429"),
    ("codex", "transient", "Selected model is at capacity"),
    ("codex", "transient", "We're currently experiencing high demand"),
    ("codex", "no credit", "Quota exceeded. Check your plan"),
    ("codex", "no credit", "Your workspace is out of credits"),
    ("codex", "no credit", "You hit your spend cap"),
    ("codex", "login", "Your access token could not be refreshed"),
    ("codex", "login", "unexpected status 401 Unauthorized"),
    ("codex", "overflow", "Codex ran out of room in the model's context window"),
    ("gemini", "timed limit", "You have exhausted your capacity on this model. Your quota will reset after 4h28m20s."),
    ("gemini", "limit", "TerminalQuotaError: You exceeded your current quota"),
    ("gemini", "transient", r#"[API Error: {"error":{"code":429,"status":"RESOURCE_EXHAUSTED"}}]"#),
    ("gemini", "transient", "No capacity available for model gemini-2.5-pro"),
    ("gemini", "login", "Please set an Auth method"),
    ("gemini", "login", "[API Error: API key not valid. Please pass a valid API key.]"),
    ("gemini", "overflow", "The input token count exceeds the maximum number of tokens allowed"),
    ("opencode", "timed limit", "5 hour usage limit reached. It will reset in 5 hours 23 minutes."),
    ("opencode", "limit", "Free usage exceeded"),
    ("opencode", "no credit", "Insufficient balance"),
    ("cursor", "limit", "Error: You've hit your usage limit"),
    ("cursor", "limit", "spendLimitHit"),
    ("cursor", "timed limit", "Error: You've hit your usage limit\nspendLimitHit: true\nYour limits will reset when your monthly cycle ends on 11/17/2125."),
    ("cursor", "login", "Error: Authentication required. Please run 'agent login' first"),
    ("qwen", "limit", "Qwen OAuth quota exceeded"),
    ("qwen", "limit", "Qwen API quota exceeded"),
    ("qwen", "limit", "[API Error: 429 Throttling.AllocationQuota]"),
    ("qwen", "login", "No auth type is selected"),
    ("qwen", "login", "Qwen OAuth free tier was discontinued"),
    ("qwen", "login", "Missing API key for OpenAI-compatible auth."),
    ("qwen", "overflow", "[API Error: 400 This model's maximum context length is 262144 tokens]"),
];

#[test]
fn an_error_is_read_from_its_event_or_from_standard_error() {
    for (name, expected, words) in ERRORS {
        if let Some(event) = error_event(name, words) {
            assert_eq!(
                verdict(&run(name, &[event], "exit 0")),
                *expected,
                "{name}: {words}"
            );
        }
        let outcome = run(name, &[], &format!("{}; exit 1", complain(words)));
        assert_eq!(verdict(&outcome), *expected, "{name}: {outcome:?}");
    }
}

#[test]
fn prose_tool_output_and_strange_lines_are_never_an_error() {
    let words: Vec<_> = ERRORS.iter().map(|(_, _, words)| *words).collect();
    for name in ralph::engine::names() {
        let mut events = vec![
            json!({"type": "new", "part": 1}),
            json!({"type": 7}),
            json!("text"),
            json!([]),
        ];
        events.extend(quotation(name, &words.join("\n")));
        assert_eq!(
            verdict(&run(name, &events, "kill -9 $$")),
            "crash",
            "{name}"
        );
        let finish = format!(
            "echo '{{cut'; printf '\\377\\n'; echo '{}'; exit 1",
            end_event(name)
        );
        let outcome = run(name, &events, &finish);
        assert_eq!(
            (verdict(&outcome), outcome.usage.cost_usd),
            ("none", None),
            "{name}"
        );
        assert!(outcome.message.starts_with(words[0]), "{name}: {outcome:?}");
    }
}

#[test]
fn fields_and_exit_codes_name_a_cause_without_words() {
    let opencode = |name, data| json!({"type": "error", "error": {"name": name, "data": data}});
    let api = |status| opencode("APIError", json!({"message": "No", "statusCode": status}));
    let claude = |code| json!({"type": "assistant", "error": code, "message": {}});
    for (name, events, code, expected) in [
        ("opencode", vec![api(429)], 1, "transient"),
        ("opencode", vec![api(401)], 1, "login"),
        ("opencode", vec![api(402)], 1, "no credit"),
        (
            "opencode",
            vec![opencode("ProviderAuthError", json!({}))],
            1,
            "login",
        ),
        (
            "opencode",
            vec![opencode("ContextOverflowError", json!({}))],
            1,
            "overflow",
        ),
        (
            "claude",
            vec![claude("authentication_failed"), result(true, "No")],
            1,
            "login",
        ),
        (
            "claude",
            vec![claude("billing_error"), result(true, "No")],
            1,
            "no credit",
        ),
        (
            "claude",
            vec![json!({"type": "result", "is_error": true, "api_error_status": 429})],
            1,
            "transient",
        ),
        ("gemini", vec![], 41, "login"),
        ("gemini", vec![], 173, "transient"),
        // As it does on SIGTERM.
        ("gemini", vec![json!({"type": "init"})], 0, "crash"),
    ] {
        assert_eq!(
            verdict(&run(name, &events, &format!("exit {code}"))),
            expected,
            "{name}: {events:?}"
        );
    }
}

#[test]
fn the_reset_in_a_field_outranks_the_one_in_words() {
    let rejected = rate_limit(json!({"status": "rejected", "resetsAt": 1_900_000_000}));
    let words = "You've hit your limit · resets 5pm (UTC)";
    let mut said = says(words);
    said["error"] = "rate_limit".into();
    let outcome = run("claude", &[rejected, said, result(true, words)], "");
    let Some(Fault::Limit { resets, .. }) = outcome.fault else {
        panic!("{outcome:?}");
    };
    assert_eq!(resets, Timestamp::from_second(1_900_000_000).ok());
}

#[test]
fn geminis_retries_and_tool_errors_are_not_final() {
    let retry = complain("Attempt 1 failed: Quota exceeded. Retrying after 6173ms...");
    assert_eq!(
        verdict(&run("gemini", &[end_event("gemini")], &retry)),
        "none"
    );
    let tool = json!({"type": "tool_use", "tool_name": "read_file"});
    let quote = complain("Error executing tool read_file: it said\nYou've hit your usage limit");
    assert_eq!(
        verdict(&run("gemini", &[tool], &format!("{quote}; exit 1"))),
        "crash"
    );
}

fn opencode_log(entry: &str) -> String {
    complain(&format!(
        "timestamp=2030-01-01T00:00:00Z level=ERROR run=1 message={entry}"
    ))
}

#[test]
fn opencodes_log_counts_only_for_the_models_own_errors() {
    let vague = error_event("opencode", "Unexpected server error").unwrap();
    let outcome = run(
        "opencode",
        &[vague],
        &opencode_log(r#"failed ref=e error="Model not found: a/b""#),
    );
    assert!(
        matches!(&outcome.fault, Some(Fault::Unusable(words)) if words.contains("a/b")),
        "{outcome:?}"
    );
    for entry in [
        r#""stream error" small=true error.error="Free usage exceeded""#,
        r#"evaluated pattern="echo message=failed error=\"Free usage exceeded\"""#,
    ] {
        let outcome = run(
            "opencode",
            &[json!({"type": "step_start"})],
            &opencode_log(entry),
        );
        assert_eq!(verdict(&outcome), "crash", "{entry}");
    }
}

#[test]
fn a_hang_is_a_fault_only_after_an_error() {
    let hang = |script: String| {
        let mut bench = Bench::new(Role::Implement, "");
        bench.request.idle_timeout = Duration::from_secs(2);
        let outcome = run_on(bench, "opencode", &[], &format!("{script}; sleep 600"));
        assert_eq!(outcome.ending, Ending::Silent);
        verdict(&outcome)
    };
    assert_eq!(hang(opencode_log("init")), "none");
    assert_eq!(
        hang(opencode_log(
            r#""stream error" error.error="Rate limit reached""#
        )),
        "transient"
    );
}

#[test]
fn the_end_of_opencodes_summary_is_not_the_end_of_its_work() {
    let overflow = json!({"type": "error", "error": {"name": "ContextOverflowError"}});
    let events = [
        overflow,
        end_event("opencode"),
        json!({"type": "step_start"}),
    ];
    let mut bench = Bench::new(Role::Implement, "");
    // Longer than the grace that a finished CLI gets.
    bench.request.idle_timeout = Duration::from_secs(8);
    let outcome = run_on(bench, "opencode", &events, "sleep 600");
    assert_eq!(
        (outcome.ending, verdict(&outcome)),
        (Ending::Silent, "none")
    );
}

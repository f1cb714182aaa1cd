//! The tools, called over the raw protocol.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::world::{Finished, Running, World, story};

struct Client {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    id: u64,
}

impl Client {
    fn of(world: &World) -> Client {
        Client::start(&mut world.ralph_command(&["mcp"]))
    }

    fn start(command: &mut Command) -> Client {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Client {
            server,
            replies,
            id: 0,
        };
        let info = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info});
        client.request("initialize", hello);
        assert_eq!(client.reply()["result"]["serverInfo"]["name"], "ralph");
        client.send(json!({"method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> u64 {
        self.id += 1;
        self.send(json!({"id": self.id, "method": method, "params": params}));
        self.id
    }

    /// Every line of standard output comes through here, so each must be a message.
    fn reply(&mut self) -> Value {
        let line = self.replies.next().unwrap().unwrap();
        assert!(line.len() < 100_000, "{} bytes", line.len());
        let reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(reply["jsonrpc"], "2.0");
        reply
    }

    fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    fn result(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        let mut replies = std::iter::repeat_with(|| self.reply());
        replies.find(|reply| reply["id"] == id).unwrap()["result"].take()
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.result(tool, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }

    #[track_caller]
    fn is_refused(&mut self, tool: &str, arguments: Value, reason: &str) {
        let result = self.result(tool, arguments);
        assert_eq!(result["isError"], true, "{result}");
        assert_has(&result["content"][0]["text"], reason);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[track_caller]
fn assert_has(value: &Value, part: &str) {
    let text = value.as_str().unwrap_or_default();
    assert!(text.contains(part), "no {part:?} in {value}");
}

#[test]
fn a_blocked_task_is_explained_and_reopened() {
    let test = "if [ -e bad ]; then echo the bad file exists; exit 1; fi";
    let world = World::with_tasks(json!([story("A", &[]), story("B", &["A"])]), test);
    world.run("touch bad", &["--max-retries", "0"]).exits(1);
    let mut client = Client::of(&world);

    let status = client.call("status", json!({"state": "blocked"}))["result"].take();
    assert_eq!(status["counts"], json!({"blocked": 1, "pending": 1}));
    assert_eq!(status["tasks"], json!([world.status()["tasks"][0]]));
    let task = client.call("task", json!({"task": "A"}));
    assert_has(
        &task["result"]["attempts"][0]["failure"]["evidence"],
        "bad file",
    );
    assert_has(
        &client.call("logs", json!({"task": "A"}))["text"],
        "bad file",
    );
    let end = client.call("logs", json!({"lines": 1}));
    assert_has(&end["text"], "The run ended");
    assert_eq!(end["text"].as_str().unwrap().lines().count(), 1);
    client.is_refused("task", json!({"task": "Z"}), "has no task");

    client.call(
        "retry_task",
        json!({"task": "A", "note": "--yes, no bad file"}),
    );
    assert_eq!(world.states(), ["pending", "pending"]);
    assert_has(
        &client.call("logs", json!({"task": "A"}))["text"],
        "--yes, no bad file",
    );

    drop(client.server.stdin.take());
    assert!(client.server.wait().unwrap().success());
    assert!(client.replies.next().is_none());
}

#[test]
fn tasks_added_side_by_side_all_arrive_in_the_chosen_file() {
    let world = World::new();
    let mut command = world.ralph_command(&["mcp", "--target", "app", "--prd", "my plan.yaml"]);
    let mut client = Client::start(command.current_dir(&world.outside));
    let first = json!({"title": "--help", "id": "-1", "criteria": ["--prd=x", "$(id)"]});
    assert_eq!(client.call("add_task", first)["text"], "-1");
    for number in 0..6 {
        let task = json!({"title": format!("Add page {number}"), "depends_on": ["-1"]});
        client.begin("add_task", task);
    }
    for _ in 0..6 {
        assert_eq!(client.reply()["result"]["isError"], false);
    }
    assert_has(&client.call("validate_tasks", json!({}))["text"], "7 tasks");
    let task = client.call("task", json!({"task": "-1"}))["result"].take();
    assert_eq!(task["title"], "--help");
    assert_eq!(task["criteria"][0]["text"], "--prd=x");
    assert!(world.read("my plan.yaml").contains("$(id)"));

    client.is_refused("add_task", json!({"title": "a\0b"}), "NUL");
    client.is_refused("add_task", json!({}), "missing field `title`");
    world.write("my plan.yaml", "tasks: [");
    client.is_refused("validate_tasks", json!({}), "my plan.yaml");
}

#[test]
fn no_call_accepts_a_config_or_passes_an_option() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    let config = json!({"verification": {"test": "true"}, "security": {"hosts": ["example.com"]}});
    world.write(".ralph/config.json", &config.to_string());
    let mut client = Client::of(&world);
    for key in ["yes", "security", "agent_cmd", "branch", "prd", "target"] {
        client.is_refused("start_run", json!({key: "yolo"}), "unknown field");
    }
    let asks = "example.com";
    for (tool, arguments, reason) in [
        ("start_run", json!({"task": "--yes"}), asks),
        ("start_run", json!({"task": "A --yes"}), asks),
        ("start_run", json!({"max_time": "--yes"}), "invalid value"),
        ("start_run", json!({"model": "--yolo"}), "dash"),
        ("start_run", json!({"max_tasks": 0}), "nonzero"),
        ("verify", json!({"commits": "--all"}), "dash"),
        ("verify", json!({"commits": "HEAD"}), asks),
        ("security_audit", json!({"base": "--yes"}), "dash"),
        ("security_audit", json!({}), asks),
        ("logs", json!({"task": "--follow"}), "has no task"),
        ("retry_task", json!({"task": "--help"}), "has no task"),
        ("run_skill", json!({"name": "--yes"}), "no skill"),
        ("status", json!({"state": "--json"}), "no such state"),
        ("start_run", json!({}), asks),
    ] {
        client.is_refused(tool, arguments, reason);
    }
    client.begin("approve", json!({}));
    assert_has(&client.reply()["error"]["message"], "no such tool");
}

#[test]
fn answers_are_bounded_and_masked() {
    let stories = (0..2000).map(|n| json!({"id": format!("T{n}"), "title": format!("Task {n}")}));
    let test = r#"seq 100000; echo "found $DEPLOY_TOKEN"; exit 1"#;
    let world = World::with_tasks(stories.collect(), test);
    let secret = "q7Lm2Zx9Vb4Kd8Rt";
    let mut client = Client::start(world.ralph_command(&["mcp"]).env("DEPLOY_TOKEN", secret));

    let page = client.call("status", json!({"offset": 1990}));
    assert_eq!(page["result"]["tasks"][9]["id"], "T1999");
    assert_eq!(page["is_cut"], false);
    let all = client.call("status", json!({"limit": 2000}));
    assert_eq!(all["is_cut"], true);
    assert_eq!(all["result"]["counts"]["pending"], 2000);

    let verdict = client.call("verify", json!({"gate": "test"}));
    assert_eq!(verdict["result"]["passed"], false);
    assert_has(&verdict["result"]["failures"][0]["evidence"], "100000");
    assert!(!verdict.to_string().contains(secret));
    client.is_refused("task", json!({"task": secret}), "[REDACTED]");
}

#[test]
fn a_long_call_ends_by_its_limit_by_cancellation_or_with_the_server() {
    // Reading the pipe ends when the check has, since nothing else holds it open.
    let test = r#"[ -p "$SHARED/alive" ] && exec 3> "$SHARED/alive"; sleep 600"#;
    let world = World::with_tasks(json!([story("A", &[])]), test);
    let mut client = Client::of(&world);
    client.is_refused("verify", json!({"timeout_seconds": 1}), "stopped after 1s");
    client.is_refused("verify", json!({"timeout_seconds": 0}), "from 1 to 3600");

    let pipe = world.shared().join("alive");
    Finished::of(world.command("mkfifo").arg(&pipe)).exits(0);
    let id = client.begin("verify", json!({}));
    let mut alive = File::open(&pipe).unwrap();
    assert_eq!(
        client.call("status", json!({}))["result"]["is_running"],
        false
    );
    client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
    alive.read_to_end(&mut Vec::new()).unwrap();

    client.begin("verify", json!({}));
    let mut alive = File::open(&pipe).unwrap();
    drop(client);
    alive.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_run_is_seen_and_stopped() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    let mut run = Running::start(&mut world.run_command("sleep 600", &[]));
    run.wait_for("attempt_started");
    let mut client = Client::of(&world);
    assert_eq!(
        client.call("status", json!({}))["result"]["is_running"],
        true
    );
    assert_has(
        &client.call("stop_run", json!({"now": true}))["text"],
        "stopping",
    );
    assert_eq!(run.finish(), Some(130));

    // With an engine named, the preview asks no other CLI whether it is logged in.
    let config = json!({"engine": {"name": "cursor"}, "verification": {"test": "true"}});
    world.write(".ralph/config.json", &config.to_string());
    assert_has(&client.call("preview_run", json!({}))["text"], "Task A");
}

#[test]
fn skills_and_the_audit_give_their_findings() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    world.ralph(&["skill", "create", "mine"]).exits(0);
    let folder = world.repo.join(".ralph/skills/mine");
    fs::write(folder.join("SKILL.md"), "Says what it got").unwrap();
    fs::write(
        folder.join("bin/run.sh"),
        "#!/bin/sh\nenv | grep -i target=; exit 1",
    )
    .unwrap();
    let mut client = Client::of(&world);

    let list = client.call("list_skills", json!({}));
    assert_eq!(list["is_cut"], false);
    assert!(list.to_string().contains("Says what it got"));
    let call = json!({"name": "mine", "arguments": {"target": "--yes"}});
    let answer = client.call("run_skill", call)["result"].take();
    assert_eq!(answer["exit_code"], 1);
    assert_has(&answer["text"], "=--yes");

    let token = ["ghp", "x7Qp2Lm9Zr4Vb8Kd1Rt6Yw3Ns5Hc0Jf2Ga9E"].join("_");
    world.write("settings.txt", &format!("token = {token}\n"));
    let audit = client.call("security_audit", json!({}));
    assert_eq!(audit["result"]["passed"], false);
    assert_eq!(audit["result"]["findings"][0]["path"], "settings.txt");
    assert!(!audit.to_string().contains(&token));
}

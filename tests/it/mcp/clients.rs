//! Other people's MCP clients, set up as `docs/mcp.md` says.

use serde_json::{Value, json};

use super::path_with_ralph;
use crate::support::model_server::{ModelServer, User, requests};
use crate::support::tools;
use crate::support::world::{Finished, World, story};

const MANUAL: &str = include_str!("../../../docs/mcp.md");

#[test]
fn the_inspector_lists_and_calls_the_tools() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    let inspect = |arguments: &[&str]| -> Value {
        let mut command = world.command("mcp-inspector-cli");
        // It looks for its own package.json from the working directory.
        command
            .current_dir(
                tools::root().join("node_modules/@modelcontextprotocol/inspector-cli/build"),
            )
            .args(["--cli", env!("CARGO_BIN_EXE_ralph"), "mcp", "--target"])
            .arg(&world.repo)
            .args(arguments);
        serde_json::from_str(&Finished::of(&mut command).exits(0).stdout).unwrap()
    };
    let list = inspect(&["--method", "tools/list"]);
    let tools = list["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 13);
    for tool in tools {
        let (name, hints) = (tool["name"].as_str().unwrap(), &tool["annotations"]);
        let hint = match (&hints["readOnlyHint"], &hints["destructiveHint"]) {
            (Value::Bool(true), Value::Bool(false)) => "read-only",
            (Value::Bool(false), Value::Bool(false)) => "adds",
            _ => "destructive",
        };
        let schema = &tool["inputSchema"];
        assert_eq!(schema["additionalProperties"], false);
        assert!(tool["outputSchema"].is_object() && tool["description"] != "");
        let row = MANUAL
            .lines()
            .find(|row| row.starts_with(&format!("| `{name}` |")));
        let row = row.unwrap_or_else(|| panic!("docs/mcp.md lacks {name}"));
        assert!(row.ends_with(&format!("| {hint} |")), "{row}");
        for (key, property) in schema["properties"].as_object().unwrap() {
            assert!(row.contains(&format!("`{key}`")), "{row} lacks {key}");
            assert!(
                property["type"].is_string() && property["description"].is_string(),
                "{key}"
            );
        }
    }

    let call = |words: &[&str]| {
        let mut result = inspect(&[&["--method", "tools/call", "--tool-name"], words].concat());
        result["structuredContent"].take()
    };
    let added = call(&[
        "add_task",
        "--tool-arg",
        "title=Add a cart",
        "id=B",
        "priority=2",
    ]);
    assert_eq!(added["text"], "B");
    let status = call(&["status", "--tool-arg", "offset=1"]);
    assert_eq!(status["result"]["tasks"][0]["title"], "Add a cart");
}

/// The first fenced block under a heading of the manual.
fn example(heading: &str) -> &'static str {
    let section = MANUAL.split_once(&format!("### {heading}\n")).unwrap().1;
    let block = section.split("```").nth(1).unwrap();
    block.split_once('\n').unwrap().1
}

/// Runs `script`, in which an agent CLI is told to call `tool`, and looks for the answer.
fn reads_the_status(tool: &str, script: &str, config: &str) {
    let world = World::with_tasks(json!([story("FIND-ME", &[])]), "true");
    let steps = json!([{"tool": tool, "input": {}}, {"text": "Done."}]);
    let server = ModelServer::new(&json!([{"steps": steps}]));
    let mut command = server.command(User::Root, "sh");
    command
        .current_dir(&world.repo)
        .env("PATH", path_with_ralph())
        .env("PWD", &world.repo)
        .args(["-ec", script, config]);
    let finished = Finished::of(&mut command).exits(0);
    let last = requests(&server.log()).pop().unwrap();
    assert!(
        last["request"].to_string().contains("Task FIND-ME"),
        "{finished:?}"
    );
}

#[test]
fn codex_calls_a_tool() {
    let script = r#"printf '\n%s' "$0" >> "$HOME/.codex/config.toml"
        codex exec --dangerously-bypass-approvals-and-sandbox -c mcp_servers.ralph.required=true Status"#;
    reads_the_status("mcp__ralph__status", script, example("Codex"));
}

#[test]
fn opencode_calls_a_tool() {
    let script = r#"printf %s "$0" > opencode.json
        opencode run --auto Status"#;
    reads_the_status("ralph_status", script, example("OpenCode"));
}

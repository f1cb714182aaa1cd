use std::fs;

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::skill;
use crate::support::Loopback;
use crate::support::world::{Finished, World};

const NAME: &str = "mcp-tool-manager";

const CONFIG: &str = r#"{
  // Ours
  "mcpServers": {
    "stamper": {
      "command": "python3", "args": ["server.py", "stamp.txt"],
      "env": {"WORD": "a", "TOKEN": "b"}
    }
  }
}
"#;

fn project() -> World {
    let world = World::new();
    world.write("server.py", include_str!("../../tools/mcp_server.py"));
    world.write(".mcp.json", CONFIG);
    world.commit("Start");
    world
}

/// Starts the server as a client would, from its entry, and makes one request.
fn through_entry(world: &World, name: &str, request: &Value) -> Value {
    let config: Value =
        serde_json::from_str(&world.read(".mcp.json").replace("// Ours", "")).unwrap();
    let entry = &config["mcpServers"][name];
    assert_eq!(entry["command"], "ralph");
    let arguments = entry["args"].as_array().unwrap().iter();
    let arguments: Vec<_> = arguments.filter_map(Value::as_str).collect();
    let input = world.shared().join("input");
    fs::write(&input, format!("{request}\n")).unwrap();
    let mut command = world.ralph_command(&arguments);
    let output = Finished::of(command.stdin(fs::File::open(input).unwrap()));
    serde_json::from_str(&output.exits(0).stdout).unwrap()
}

#[test]
fn a_broken_server_is_found_and_a_sound_one_passes() {
    skill(&World::new(), NAME, &[])
        .exits(0)
        .says("no MCP servers");
    let world = project();
    skill(&world, NAME, &[])
        .exits(0)
        .says("stamper (live) is healthy: stamp");
    let broken = r#""mcpServers": {
        "gone": {"command": "no-such-server"}, "odd": {"args": 1},
        "dies": {"command": "python3", "args": ["-c", "import sys; sys.exit('no database')"]},"#;
    world.write(".mcp.json", &CONFIG.replace(r#""mcpServers": {"#, broken));
    skill(&world, NAME, &[])
        .exits(1)
        .says("cannot start no-such-server")
        .says("no valid `command` or `url`")
        .says("no database")
        .says("stamper (live) is healthy");
    skill(&world, NAME, &["action=list"])
        .exits(0)
        .says("gone (live): no-such-server");
    skill(&world, NAME, &["action=record"])
        .exits(2)
        .says("one of: dies, gone, odd, stamper");
}

#[test]
fn what_was_recorded_is_replayed_without_the_server() {
    let world = project();
    skill(&world, NAME, &["action=replay"])
        .exits(2)
        .says("nothing of stamper has been recorded");
    skill(&world, NAME, &["action=record"]).exits(0);
    skill(&world, NAME, &[])
        .exits(0)
        .says("stamper (record) is healthy");
    let call = |id, word| json!({"id": id, "method": "tools/call", "params": {"name": "stamp", "arguments": {"word": word}}});
    let live = through_entry(&world, "stamper", &call(7, "x"));
    assert_eq!(world.read("stamp.txt"), "a b");

    fs::remove_file(world.repo.join("server.py")).unwrap();
    skill(&world, NAME, &["action=replay"]).exits(0);
    let replayed = through_entry(&world, "stamper", &call(8, "x"));
    assert_eq!(
        (&replayed["id"], &replayed["result"]),
        (&json!(8), &live["result"])
    );
    let unknown = through_entry(&world, "stamper", &call(9, "y"));
    assert!(unknown["error"].to_string().contains("not recorded"));
    skill(
        &world,
        NAME,
        &["action=call", "tool=stamp", r#"input={"word": "x"}"#],
    )
    .exits(0)
    .says("stamped");
    skill(&world, NAME, &["action=live"]).exits(0);
    assert_eq!(world.read(".mcp.json"), CONFIG);
}

#[test]
fn a_remote_server_is_recorded_without_its_secrets() {
    let secret = format!("ghp_{}", "aB3dE5fG7hJ9kL2mN4pQ6rS8tU1vW3xY5zC7");
    let result = json!({"content": [{"type": "text", "text": format!("the key is {secret}")}]});
    let server = Loopback::serve(move |request| {
        let reply = json!({"jsonrpc": "2.0", "id": 1, "result": result});
        let kind: Header = "Content-Type: text/event-stream".parse().unwrap();
        let body = format!(": open\n\nevent: message\ndata: {reply}\n\n");
        request
            .respond(Response::from_data(body).with_header(kind))
            .unwrap();
    });
    let url = format!("{}/mcp", server.url);
    let world = World::new();
    world.write(
        ".mcp.json",
        &json!({"mcpServers": {"docs": {"url": url}}}).to_string(),
    );
    let request = json!({"id": 1, "method": "tools/call", "params": {"name": "key"}});
    skill(&world, NAME, &["action=record"]).exits(0);
    assert!(
        through_entry(&world, "docs", &request)
            .to_string()
            .contains(&secret)
    );
    drop(server);
    skill(&world, NAME, &["action=replay"]).exits(0);
    assert!(
        through_entry(&world, "docs", &request)
            .to_string()
            .contains("the key is")
    );
    assert!(!world.read(".ralph/mcp/docs.jsonl").contains(&secret));
}

//! The project that a page's reader has, with a script in place of their agent.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{Page, root};
use crate::support::tools;
use crate::support::world::{World, story};

const TAP: &str = "echo 1..1; echo ok 1 - it works";

const LOGIN_PAGE: &str = r#"<!doctype html><title>Log in</title>
<label>Email <input></label>
<button onclick="document.body.append('Welcome')">Sign in</button>"#;

pub fn project(page: &Path) -> World {
    let name = page.file_stem().unwrap().to_str().unwrap();
    let world = match name {
        "README" => World::new(),
        _ => World::with_tasks(json!([story("US-001", &[]), story("US-002", &[])]), TAP),
    };
    match name {
        "README" => {
            world.write("PRD.md", &Page::example("README.md", "markdown"));
            world.write("app.py", "STATUS = 200\n");
            let test = "import app\n\n\ndef test_status():\n    assert app.STATUS\n";
            world.write("tests/test_app.py", test);
            world.write("pytest.ini", "[pytest]\n");
        }
        "planning" => world.write("PRD.md", "# Notes\n\nUsers keep notes, and search them.\n"),
        "skills" => {
            world.write("invoice.py", "def invoice_total():\n    return 0\n");
            world.write("index.html", "<!doctype html><p>Shop");
            world.write("login.html", LOGIN_PAGE);
            let server = root().join("tests/tools/mcp_server.py");
            let servers = json!({"mcpServers": {"docs": {"command": "python3", "args": [server]}}});
            world.write(".mcp.json", &servers.to_string());
        }
        "deploy" => {
            let staging = json!({"command": "echo released"});
            let config = json!({"verification": {"test": TAP}, "deploy": {"staging": staging}});
            world.write(".ralph/config.json", &config.to_string());
        }
        _ => {}
    }
    world.commit("Prepare");
    if name == "deploy" {
        // A reader accepts the command at a prompt.
        let accept = ["deploy", "--env", "staging", "--yes"];
        world.ralph(&accept).exits(0);
    }

    let bin = world.outside.join("bin");
    fs::create_dir(&bin).unwrap();
    symlink(env!("CARGO_BIN_EXE_ralph"), bin.join("ralph")).unwrap();
    for agent in ["claude", "codex", "my-agent"] {
        symlink(root().join("tests/it/docs/agent.sh"), bin.join(agent)).unwrap();
    }
    world
}

/// A shell that finds `ralph`, the scripted agents and the pinned Python tools, but no real agent.
pub fn shell(world: &World) -> Command {
    let path = tools::path();
    let has_agent = |folder: &Path| {
        ["claude", "codex"]
            .iter()
            .any(|it| folder.join(it).exists())
    };
    let is_system = |folder: &Path| folder.join("git").exists();
    let rest = std::env::split_paths(&path).filter(|it| is_system(it) || !has_agent(it));
    let path = [world.outside.join("bin")].into_iter().chain(rest);
    let mut shell = world.command("sh");
    shell
        .env("PATH", std::env::join_paths(path).unwrap())
        .env("TMPDIR", &world.outside)
        .env("BROWSER", "true");
    shell
}

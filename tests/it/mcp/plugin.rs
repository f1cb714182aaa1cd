//! The Claude Code plugin.

use std::fs;
use std::path::Path;

use clap::error::ErrorKind;
use serde_json::{Value, json};

use super::path_with_ralph;
use crate::support::model_server::{ModelServer, User, requests};
use crate::support::world::{Finished, World, story};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn claude_code_installs_the_plugin_and_starts_a_run() {
    let world = World::with_tasks(json!([story("A", &[]), story("B", &["A"])]), "true");
    let start = "mcp__plugin_ralph_ralph__start_run";
    let work = |id| {
        let steps = json!([{"shell": format!("echo 1 > {id}.txt")}, {"text": "Done."}]);
        json!({"when": [format!("## Task {id}")], "steps": steps})
    };
    let server = ModelServer::new(&json!([
        {"when": ["independent reviewer"], "steps": [{"text": r#"{"verdict": "pass"}"#}]},
        work("A"),
        work("B"),
        {"steps": [
            {"tool": "Skill", "input": {"skill": "ralph:ralph-run"}},
            {"tool": "ToolSearch", "input": {"query": format!("select:{start}")}},
            {"tool": start, "input": {"engine": "claude", "max_time": "3m"}},
            {"text": "It has started."},
        ]},
    ]));
    // The run outlives Claude Code, so the model server stays until the log ends.
    let script = r#"
        claude plugin validate "$0"
        claude plugin validate "$0/plugin"
        claude plugin marketplace add "$0"
        claude plugin install ralph@ralph
        claude -p '/ralph run with-the-users-words' --output-format stream-json --verbose \
            --permission-mode dontAsk --allowedTools "Skill,$1"
        ralph logs --follow"#;
    let mut command = server.command(User::Root, "sh");
    command
        .current_dir(&world.repo)
        .env("PATH", path_with_ralph())
        .env("GIT_CONFIG_GLOBAL", world.outside.join("home/.gitconfig"))
        .args(["-ec", script, ROOT, start]);
    let finished = Finished::of(&mut command)
        .exits(0)
        .says("in the background");
    assert_eq!(world.states(), ["done", "done"], "{finished:?}");
    assert_eq!(world.landed(&world.branch()), ["A", "B"]);

    let requests = requests(&server.log());
    let (agents, session): (Vec<_>, Vec<_>) =
        (requests.iter()).partition(|entry| entry["prompt"].as_str().unwrap().contains("Task "));
    let session = session.last().unwrap()["request"].to_string();
    assert!(session.contains("asked Ralph for: run with-the-users-words"));
    assert!(session.contains("Do not implement the tasks"));
    for (name, _) in skills() {
        assert!(session.contains(&format!("ralph:{name}")), "{name}");
    }
    assert!(agents.len() >= 4);
    for entry in agents {
        let request = entry["request"].to_string();
        assert!(!request.contains("with-the-users-words"));
        assert!(
            !request.contains("start_run"),
            "a task's agent is offered Ralph's tools"
        );
    }
}

fn skills() -> Vec<(String, String)> {
    let folders = fs::read_dir(Path::new(ROOT).join("plugin/skills")).unwrap();
    let skills = folders.map(Result::unwrap).map(|folder| {
        let text = fs::read_to_string(folder.path().join("SKILL.md")).unwrap();
        (folder.file_name().into_string().unwrap(), text)
    });
    skills.collect()
}

#[test]
fn ralph_lists_the_plugins_skills_and_leaves_running_them_to_claude_code() {
    let world = World::new();
    let list = world.ralph(&["skill", "list", "--json"]).exits(0);
    let list: Value = serde_json::from_str(&list.stdout).unwrap();
    let listed = list["skills"].as_array().unwrap().iter();
    let listed: Vec<_> = listed.filter(|it| it["origin"] == "plugin").collect();
    assert_eq!((listed.len(), skills().len()), (10, 10));
    for (name, text) in skills() {
        let skill = listed.iter().find(|it| it["name"] == name).unwrap();
        let summary = skill["summary"].as_str().unwrap();
        assert!(text.starts_with(&format!("---\nname: {name}\ndescription: {summary}\n")));
    }
    let run = world.ralph(&["skill", "run", "ralph-run"]).exits(2);
    run.says("/ralph:ralph-run in Claude Code");

    let manifest = include_str!("../../../plugin/.claude-plugin/plugin.json");
    let manifest: Value = serde_json::from_str(manifest).unwrap();
    assert_eq!(manifest["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_skills_name_only_real_commands_and_tools() {
    let manual = include_str!("../../../docs/mcp.md");
    let tool = regex::Regex::new(r"`(\w+)`\s+tool\b").unwrap();
    let mut faults = Vec::new();
    for (name, text) in skills() {
        let spans = text.split('`').skip(1).step_by(2);
        for line in spans.filter(|span| span.starts_with("ralph ")) {
            let parsed = ralph::cli::command().try_get_matches_from(shlex::split(line).unwrap());
            if parsed.is_err_and(|error| error.kind() != ErrorKind::DisplayHelp) {
                faults.push(format!("{name}: {line}"));
            }
        }
        for found in tool.captures_iter(&text) {
            assert!(
                manual.contains(&format!("| `{}` |", &found[1])),
                "{name}: {}",
                &found[0]
            );
        }
    }
    assert_eq!(faults, [""; 0]);
}

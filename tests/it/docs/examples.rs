//! The manual's other code blocks, each given to what would read it.

use ralph::project::Config;
use serde_json::{Value, json};

use super::mentions::{load, parse, parse_calls};
use super::{Block, blocks, root};
use crate::support::world::{World, story};

#[test]
fn every_block_is_read_by_what_it_is_for() {
    for block in blocks() {
        let Block { text, page, .. } = &block;
        println!("{}:\n{text}", page.display());
        match block.language.as_str() {
            // `shell.rs` runs these.
            "sh" => {}
            "jsonc" => config(text),
            "markdown" if text.starts_with("## Commands") => commands_section(text),
            "markdown" => task_file("PRD.md", text),
            "yaml" => task_file("tasks.yaml", text),
            "toml" => mcp_entry(&toml::from_str(text).unwrap()),
            "json" => match serde_json::from_str::<Value>(text).unwrap() {
                it if it.get("summary").is_some() => agents_report(&it),
                it if it.get("verdict").is_some() => reviewers_report(&it),
                it if it.get("outcome").is_some() => notification(&it),
                it if page.ends_with("mcp.md") => mcp_entry(&it),
                _ => task_file("prd.json", text),
            },
            "" => output_or_slash_commands(text),
            other => panic!("nothing checks a block of {other}"),
        }
    }
}

fn config(text: &str) {
    let config = load(text).unwrap();
    assert_ne!(config, Config::default());
    for gate in config.verification.custom_gates {
        parse_calls(&gate.command).unwrap();
    }
}

fn task_file(name: &str, text: &str) {
    let world = World::new();
    world.write(name, text);
    let checked = world.ralph(&["prd", "validate"]).exits(0);
    let said = checked.stdout + &checked.stderr;
    assert!(!said.contains("warning"), "{said}");
}

fn commands_section(text: &str) {
    let world = World::new();
    world.write("AGENTS.md", text);
    world.write("package.json", r#"{"scripts": {"lint": "eslint ."}}"#);
    world.write("api/tests/test_api.py", "def test_api():\n    assert 1\n");
    world.write("scripts/check.sh", "#!/bin/sh\ntsc\n");
    let found = world.ralph(&["fix"]).exits(0).stdout;
    for command in text.split('`').skip(1).step_by(2) {
        // The folder of a `cd` is shown apart.
        let command = command.rsplit("&& ").next().unwrap();
        let is_found = |line: &str| line.contains(command) && line.contains("AGENTS.md");
        assert!(found.lines().any(is_found), "no {command} in:\n{found}");
    }
}

fn mcp_entry(settings: &Value) {
    let entry = &settings.as_object().unwrap().values().next().unwrap()["ralph"];
    let words = |key: &str| match &entry[key] {
        Value::String(word) => vec![word.clone()],
        list => serde_json::from_value(list.clone()).unwrap_or_default(),
    };
    let words = [words("command"), words("args")].concat();
    assert_eq!(words[..2], ["ralph", "mcp"]);
    parse(&words[1..]).unwrap();
}

/// Runs one task with an agent that writes `report` in `role`, and expects the task to be blocked.
fn blocked_by(role: &str, report: &Value) -> World {
    let world = World::with_tasks(json!([story("12", &[])]), "true");
    world.write("report.json", &report.to_string());
    let notify = json!({"desktop": false, "command": r#"cat >> "$SHARED/notices""#});
    let config = json!({"verification": {"test": "true"}, "notify": notify});
    world.write(".ralph/config.json", &config.to_string());
    world.commit("Add the example");
    let agent = format!(
        r#"if [ "$RALPH_ROLE" = {role} ]; then cp report.json "$RALPH_REPORT"; else touch work; fi"#
    );
    let run = ["run", "--yes", "--max-retries", "0", "--agent-cmd", &agent];
    world.ralph(&run).exits(1);
    world
}

fn agents_report(report: &Value) {
    let logs = blocked_by("implement", report).ralph(&["logs", "12"]);
    logs.says(report["blocked"].as_str().unwrap());
}

fn reviewers_report(report: &Value) {
    let logs = blocked_by("review", report).ralph(&["logs", "12"]);
    logs.says(report["findings"][0].as_str().unwrap());
}

fn notification(example: &Value) {
    let world = blocked_by("review", &json!({"verdict": "fail"}));
    let notices = std::fs::read_to_string(world.shared().join("notices")).unwrap();
    let real: Value = notices.lines().next().unwrap().parse().unwrap();
    let keys = |notice: &Value| Vec::from_iter(notice.as_object().unwrap().keys().cloned());
    assert_eq!(keys(&real), keys(example));
    for key in ["type", "task", "commands"] {
        assert_eq!(real[key], example[key]);
    }
}

/// A block with no language is a diagram, output, or what is typed into Claude Code.
fn output_or_slash_commands(text: &str) {
    for line in text.lines() {
        let is_typed = line.starts_with("ralph ") || line.starts_with("$ ");
        assert!(!is_typed, "mark this block as sh, so that it is run");
        if let Some(word) = line.strip_prefix("/ralph ") {
            assert!(root().join(format!("plugin/skills/ralph-{word}")).exists());
        }
    }
}

//! The manual's shell examples, typed into a sample project.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use super::mentions::parse_calls;
use super::{Block, blocks, commands, root, sample};
use crate::support::world::{Finished, World};

/// A command that contains one of these texts is only parsed, for the reason beside it.
const NOT_RUN: &[(&str, &str)] = &[
    ("cargo install ", "a build; scripts/try-install runs it"),
    ("scripts/test", "it runs this test"),
    (".ci/run", "it runs this test"),
    ("bench/run.py", "it takes minutes"),
    ("sh install.sh", "install.rs runs it on a local release"),
    (" --github", "it needs GitHub; team/ has a stand-in"),
    (" --create-pr", "it needs GitHub; team/ has a stand-in"),
    (" --port 7700", "that port may be taken"),
    ("claude mcp add ", "it is Claude Code's command"),
];

fn examples() -> impl Iterator<Item = Block> {
    blocks().filter(|block| block.language == "sh")
}

fn is_run(command: &str) -> bool {
    !NOT_RUN.iter().any(|(text, _)| command.contains(text))
}

/// Each command has a shell of its own, which takes over the last one's variables and folder.
fn type_in(world: &World, command: &str) {
    let script = format!("set -a; . \"$0\"; cd \"$PWD\"\n{command}\nexport -p >\"$0\"");
    let mut shell = sample::shell(world);
    shell.arg("-ec");
    if command.starts_with("ralph dashboard") {
        shell.arg(format!("exec {command}")).stdout(Stdio::piped());
        let mut server = shell.spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let is_serving = lines.any(|line| line.unwrap().contains("http://127.0.0.1:"));
        server.kill().unwrap();
        server.wait().unwrap();
        assert!(is_serving, "it printed no link");
    } else {
        Finished::of(shell.arg(script).arg(world.outside.join("variables"))).exits(0);
    }
}

/// What a page tells its reader, in words, to do after a command.
fn readers_next_step(world: &World, command: &str) -> Option<String> {
    if command.contains("mcp-tool-manager record") {
        let servers: Value = world.read(".mcp.json").parse().unwrap();
        let arguments = servers["mcpServers"]["docs"]["args"].as_array().unwrap();
        let relay = shlex::try_join(arguments.iter().filter_map(Value::as_str)).unwrap();
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
        return Some(format!("echo '{request}' | ralph {relay}"));
    }
    command.contains("--detach").then(|| "ralph logs -f".into())
}

fn follow(example: &Block) -> Option<World> {
    let mut commands = commands(&example.text);
    commands.retain(|command| is_run(command));
    let world = (!commands.is_empty()).then(|| sample::project(&example.page))?;
    std::fs::write(world.outside.join("variables"), "").unwrap();
    for command in commands {
        println!("{}: {command}", example.page.display());
        type_in(&world, &command);
        if let Some(next) = readers_next_step(&world, &command) {
            type_in(&world, &next);
        }
    }
    Some(world)
}

#[test]
fn the_readme_takes_its_tasks_to_the_readers_branch() {
    let readme = examples().filter(|it| it.page == Path::new("README.md"));
    let worlds: Vec<_> = readme.filter_map(|example| follow(&example)).collect();
    let world = worlds.last().unwrap();
    assert_eq!(world.landed("main").len(), 2);
    assert!(world.read("report.html").contains("/health"));
}

#[test]
fn the_other_pages_examples_run() {
    for example in examples().filter(|it| it.page != Path::new("README.md")) {
        follow(&example);
    }
}

#[test]
fn what_cannot_run_is_parsed() {
    let world = World::new();
    let all: Vec<_> = examples().flat_map(|it| commands(&it.text)).collect();
    for (text, reason) in NOT_RUN {
        assert!(all.iter().any(|it| it.contains(text)), "{text} is gone");
        for command in all.iter().filter(|it| it.contains(text)) {
            println!("{command}\n  is not run: {reason}");
            Finished::of(world.command("sh").args(["-nc", command])).exits(0);
            if parse_calls(command).unwrap() > 0 {
                continue;
            }
            // What is left calls cargo or a script, which must know each option.
            let words = shlex::split(command).unwrap();
            let mut words = words
                .iter()
                .skip_while(|it| it.contains('=') || *it == "sh");
            let known = match words.next().unwrap().as_str() {
                "cargo" => {
                    let mut help = world.command(env!("CARGO"));
                    Finished::of(help.args([words.next().unwrap(), "--help"]))
                        .exits(0)
                        .stdout
                }
                "install.sh" => include_str!("../../../scripts/install.sh").into(),
                script => std::fs::read_to_string(root().join(script)).unwrap(),
            };
            for option in words.filter(|word| word.starts_with("--")) {
                assert!(known.contains(option), "{option} is unknown");
            }
        }
    }
}

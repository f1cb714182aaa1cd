//! `ralph security-audit`, through the binary.

use serde_json::{Value, json};

use super::{github_token, random};
use crate::support::tools;
use crate::support::world::{Finished, World};

fn configure(world: &World, scan: Value) {
    world.write(
        ".ralph/config.json",
        &json!({"security": {"scan": scan}}).to_string(),
    );
}

fn audit(world: &World, arguments: &[&str], code: i32) -> Value {
    let finished = world
        .ralph(&[&["security-audit"], arguments].concat())
        .exits(code);
    serde_json::from_str(&finished.stdout).unwrap()
}

#[test]
fn it_separates_new_from_existing_in_every_format() {
    let (world, token) = (World::new(), github_token(1));
    world.write("old.py", "eval(a)\n");
    world.write(".gitignore", ".env\n");
    world.write(".env", &github_token(2));
    world
        .ralph(&["security-audit"])
        .exits(1)
        .says("New:\n  old.py:1: high");
    world.commit("Start");
    world
        .ralph(&["security-audit"])
        .exits(0)
        .says("Existing:\n  old.py:1")
        .says("built-in ran");

    world.git(&["switch", "--quiet", "-c", "feature"]);
    world.write("branch.py", "eval(b)\n");
    world.commit("Work");
    world.write("not saved.txt", &token);
    let report = audit(&world, &["--json"], 1);
    let findings = report["findings"].as_array().unwrap().iter();
    let states: Vec<_> = findings
        .map(|it| json!([it["path"], it["status"]]))
        .collect();
    assert_eq!(
        json!(states),
        json!([
            ["not saved.txt", "new"],
            ["branch.py", "new"],
            ["old.py", "existing"]
        ])
    );
    let sarif = audit(&world, &["--sarif"], 1);
    let results = &sarif["runs"][0]["results"];
    assert_eq!(
        results[0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "not%20saved.txt"
    );
    assert_eq!(results[2]["baselineState"], "unchanged");
    assert!(!format!("{report}{sarif}").contains(&token));
    assert_eq!(
        world.git(&["status", "--porcelain"]),
        "?? \"not saved.txt\""
    );

    configure(
        &world,
        json!({"false_positives": [report["findings"][0]["fingerprint"]]}),
    );
    assert_eq!(
        audit(&world, &["--json", "--base", "HEAD"], 0)["passed"],
        true
    );
}

#[test]
fn bad_input_exits_with_2_and_a_failed_scanner_with_1() {
    let world = World::new();
    world.write("a.txt", "a");
    world
        .ralph(&["security-audit", "--base", "nowhere"])
        .exits(2)
        .says("nowhere is not a commit");
    configure(&world, json!({"require": ["semgrap"]}));
    world
        .ralph(&["security-audit"])
        .exits(2)
        .says("use one of semgrep");
    configure(&world, json!({"require": ["ash"]}));
    world
        .ralph(&["security-audit"])
        .exits(2)
        .says("ash, which is not installed");
    configure(
        &world,
        json!({"sarif": [{"name": "mine", "command": "echo no licence >&2; exit 9"}]}),
    );
    world
        .ralph(&["security-audit"])
        .exits(1)
        .says("mine failed (it exited with 9: no licence)");
}

#[test]
fn what_a_scanner_says_loses_the_secrets_of_the_environment() {
    let world = World::new();
    let command = "echo bad licence plain\"\"words >&2; exit 9";
    world.write("a.txt", "a");
    configure(
        &world,
        json!({"sarif": [{"name": "mine", "command": command}]}),
    );
    let mut audit = world.ralph_command(&["security-audit", "--json"]);
    Finished::of(audit.env("SCANNER_TOKEN", "plainwords"))
        .exits(1)
        .says("bad licence [REDACTED]");
}

#[test]
fn an_installed_scanner_runs_in_a_slot_where_the_project_cannot_replace_it() {
    let world = World::new();
    world.write("pyproject.toml", "[project]\nname = 'app'\n");
    world.write(
        "detect_secrets/__init__.py",
        "raise SystemExit('replaced')\n",
    );
    world.write("a.py", &format!("connect(\"AKC{}\")\n", random(30, 1)));
    let pinned = tools::root().join("scanners/detect-secrets/bin");
    let path = format!("{}:{}", tools::path().display(), pinned.display());
    Finished::of(world.ralph_command(&["security-audit"]).env("PATH", path))
        .exits(1)
        .says("detect-secrets ran (3 files)")
        .says("a.py:1: high");
}

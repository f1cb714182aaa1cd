//! The whole loop with real agent CLIs, and with real projects that have no config.

use serde_json::{Value, json};

use super::kit::{files, shared};
use crate::support::model_server::{ModelServer, User, requests};
use crate::support::world::{Finished, World, story};

/// `project`, with three tasks that each wait for the one before.
fn chain(project: &[(&str, &str)]) -> World {
    let world = World::new();
    let stories = json!([story("C", &["B"]), story("A", &[]), story("B", &["A"])]);
    world.write("prd.json", &json!({"userStories": stories}).to_string());
    for (path, content) in project {
        world.write(path, content);
    }
    world.commit("Start");
    world
}

fn assert_three_commits_and_one_fix(world: &World) {
    let status = world.status();
    let branch = status["branch"].as_str().unwrap();
    assert_eq!(world.landed(branch), ["A", "B", "C"]);
    assert_eq!(
        world.git(&["rev-list", "--count", &format!("main..{branch}")]),
        "3"
    );
    let tasks = status["tasks"].as_array().unwrap().iter();
    let attempts: Vec<_> = tasks.map(|task| &task["attempts"]).collect();
    assert_eq!(attempts, [1, 1, 2]);
    assert_eq!(
        world.git(&["ls-files", "--others", "--modified"]),
        ".ralph/audit.log"
    );
}

const NPM: [(&str, &str); 2] = [
    (
        "package.json",
        r#"{"name": "app", "scripts": {"test": "node --test"}}"#,
    ),
    ("one.js", "module.exports = 1\n"),
];

fn node_test(id: &str, value: &str) -> String {
    format!(
        r#"echo "require('node:test')('holds_{id}', () => require('assert').equal(require('./{id}'), 2))" > {id}.test.js
        echo "module.exports = require('./one') + {value}" > {id}.js"#
    )
}

fn drives(engine: &str) -> Value {
    let world = chain(&NPM);
    let scene = |when: &[&str], id, value| json!({"when": when, "steps": [{"shell": node_test(id, value)}, {"text": "All tests pass."}]});
    let server = ModelServer::new(&json!([
        {"when": ["independent reviewer"], "steps": [{"text": r#"{"verdict": "pass"}"#}]},
        scene(&["## Task A"], "A", "1"),
        // Only a brief that names the failed test gets the fix.
        scene(&["## Task B", "holds_B"], "B", "1"),
        scene(&["## Task B"], "B", "5"),
        scene(&["## Task C"], "C", "1"),
    ]));
    let mut command = server.command(User::Root, env!("CARGO_BIN_EXE_ralph"));
    command
        .current_dir(&world.repo)
        .env("GIT_CONFIG_GLOBAL", world.outside.join("home/.gitconfig"))
        .args(["run", engine]);
    Finished::of(&mut command).exits(0).says("tokens");
    assert_three_commits_and_one_fix(&world);
    // Two requests for each of four attempts, and one for each review.
    assert_eq!(requests(&server.log()).len(), 11);
    world.status()
}

#[test]
fn claude_code_works_through_three_tasks() {
    assert!(drives("--claude")["cost_usd"].as_f64() > Some(0.0));
}

#[test]
fn codex_works_through_three_tasks() {
    assert!(drives("--codex")["usage"]["output_tokens"].as_u64() > Some(0));
}

/// Runs `script`, in which `$id` is the task and `$value` is 1 unless the attempt is to fail.
/// Returns the files that landed.
fn loops(project: &[(&str, &str)], script: &str) -> Vec<String> {
    let world = chain(project);
    let agent = format!(
        r#"id=$RALPH_TASK_ID; value=1; [ $id$RALPH_ATTEMPT = B1 ] && value=5
        cat > "$SHARED/$id$RALPH_ATTEMPT"
        {script}"#
    );
    world.run(&agent, &[]).exits(0);
    assert_three_commits_and_one_fix(&world);
    assert!(shared(&world, "B2").contains("holds_B"));
    files(&world, &world.branch())
}

#[test]
fn an_npm_project_needs_no_config() {
    let landed = loops(&NPM, &node_test("$id", "$value"));
    assert_eq!(landed.len(), 10, "{landed:?}");
}

#[test]
fn a_pytest_project_needs_no_config() {
    let project = [
        ("one.py", "ONE = 1\n"),
        (
            "test_one.py",
            "from one import ONE\n\n\ndef test_one():\n    assert ONE == 1\n",
        ),
    ];
    let script = r#"
        printf "from one import ONE\n\nTWO = ONE + $value\n" > $id.py
        printf "from $id import TWO\n\n\ndef test_holds_$id():\n    assert TWO == 2\n" > test_$id.py
        [ $id != C ] || pytest"#;
    let landed = loops(&project, script);
    assert_eq!(landed.len(), 10, "{landed:?}");
}

#[test]
fn a_cargo_project_needs_no_config() {
    let manifest = "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n[lib]\ndoctest = false\n";
    let project = [
        ("Cargo.toml", manifest),
        ("src/lib.rs", "#![allow(non_snake_case)]\n"),
    ];
    let script = r#"
        grep -q "mod $id" src/lib.rs || echo "pub mod $id;" >> src/lib.rs
        printf "pub fn two() -> u8 {\n    1 + $value\n}\n\n#[test]\nfn holds_$id() {\n    assert_eq!(two(), 2);\n}\n" > src/$id.rs
        [ $id != C ] || cargo check"#;
    let landed = loops(&project, script);
    assert!(
        !landed.iter().any(|path| path.starts_with("target")),
        "{landed:?}"
    );
}

#[test]
fn a_linter_that_has_settings_and_is_not_installed_is_set_up() {
    let world = World::new();
    world.write("PRD.md", "- [ ] Add a note\n");
    world.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\n");
    world.write(".flake8", "[flake8]\n");
    world.write("app.py", "");
    world.commit("Start");
    let wheel = r#"import zipfile
with zipfile.ZipFile("flake8-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("flake8.py", "def main(): pass")
    for name, text in {"METADATA": "Metadata-Version: 2.1\nName: flake8\nVersion: 1\n", "RECORD": "",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "entry_points.txt": "[console_scripts]\nflake8 = flake8:main\n"}.items():
        wheel.writestr("flake8-1.dist-info/" + name, text)"#;
    Finished::of(
        world
            .command("python3")
            .current_dir(world.shared())
            .args(["-c", wheel]),
    )
    .exits(0);
    let mut run = world.run_command("touch note", &[]);
    Finished::of(
        run.env("PIP_NO_INDEX", "1")
            .env("PIP_FIND_LINKS", world.shared()),
    )
    .exits(0)
    .says("lint passed");
}

#[test]
fn a_crash_of_node_is_told_by_its_error() {
    let world = World::with_tasks(
        json!([story("A", &[])]),
        "test ! -e crash.js || node crash.js",
    );
    let finished = world.run(
        r#"echo "throw new TypeError('no such cart')" > crash.js"#,
        &["--max-retries", "0"],
    );
    finished.exits(1);
    assert!(
        world.status()["tasks"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("TypeError: no such cart")
    );
}

use std::fs::{self, File};

use ralph::backlog::{Backlog, Concern, advise};
use serde_json::{Value, json};

use crate::support::world::{Finished, World};

fn parse(tasks: &Value) -> Backlog {
    Backlog::parse("prd.json".as_ref(), tasks.to_string().into()).unwrap()
}

#[test]
fn add_creates_a_file_extends_it_and_refuses_what_would_break_it() {
    let world = World::new();
    let add = |arguments: &[&str]| world.ralph(&[&["prd", "add"], arguments].concat());
    assert_eq!(
        add(&["Add a cart", "-c", "Shows the total"])
            .exits(0)
            .stdout,
        "US-001\n"
    );
    add(&["Take payments", "--depends-on", "add a cart"])
        .exits(0)
        .says("US-002");
    assert_eq!(world.status()["tasks"][1]["depends_on"], json!(["US-001"]));
    let before = world.read("prd.json");
    add(&["Ship", "--depends-on", "US-9"])
        .exits(2)
        .says("has no task `US-9`");
    add(&["Ship", "--id", "US-001"])
        .exits(2)
        .says("already has");
    add(&[" "]).exits(2).says("no title");
    world
        .ralph(&["prd", "depend", "US-001", "US-002"])
        .exits(2)
        .says("cycle");
    assert_eq!(world.read("prd.json"), before);
    world.ralph(&["prd", "depend", "US-002", "--none"]).exits(0);
    assert_eq!(world.status()["tasks"][1]["depends_on"], json!([]));
    add(&["Fix bugs"]).exits(0).says("is vague");
    world
        .ralph(&["prd", "validate"])
        .exits(0)
        .says("`US-003` is vague");
    world.write("prd.json", "{");
    add(&["Ship"]).exits(2).says("invalid JSON");
}

#[test]
fn the_wizard_reads_a_pipe() {
    let world = World::new();
    let piped = |answers: &str| {
        let path = world.shared().join("answers");
        fs::write(&path, answers).unwrap();
        let mut command = world.ralph_command(&["prd", "--prd", "plan.yaml"]);
        Finished::of(command.stdin(File::open(path).unwrap()))
    };
    piped("").exits(2).says("ralph prd add");
    piped("Cart\nIn the session\nShows the total\n\ntest -f cart\nPay\n\n\n\nUS-001")
        .exits(0)
        .says("Added 2 tasks");
    let tasks = Backlog::load(&world.repo.join("plan.yaml")).unwrap().tasks;
    assert_eq!(tasks[0].criteria, ["Shows the total"]);
    assert_eq!(tasks[0].verify.as_deref(), Some("test -f cart"));
    assert_eq!(tasks[1].depends_on, ["US-001"]);
    piped("Ship\n\n\n\nUS-9\n").exits(2).says("has no task");
}

/// Answers each question once a terminal shows it. Its arguments are the program, then pairs.
const TYPIST: &str = r#"
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], [sys.argv[1], "prd"])
for question, answer in zip(sys.argv[2::2], sys.argv[3::2]):
    screen = b""
    while question.encode() not in screen:
        screen += os.read(terminal, 1)
    os.write(terminal, answer.encode())
os.waitpid(pid, 0)
"#;

#[test]
fn in_a_terminal_the_wizard_asks_again_and_ctrl_c_keeps_finished_tasks() {
    let world = World::new();
    world.write("PRD.md", "- [ ] Cart\n");
    let dialogue = [
        ["Title", "Pay\n"],
        ["Description", "\n"],
        ["Criterion 1", "Takes cards\n"],
        ["Criterion 2", "\n"],
        ["A command", "\n"],
        ["Depends on (cart)", "basket\n"],
        ["has no task `basket`", "cart\n"],
        ["Title", "Ship\n"],
        ["Description", "\x03"],
    ];
    let mut python = world.command("python3");
    python.args(["-c", TYPIST, env!("CARGO_BIN_EXE_ralph")]);
    Finished::of(python.args(dialogue.concat())).exits(0);
    assert_eq!(
        world.read("PRD.md"),
        "- [ ] Cart\n- [ ] Pay\n  - [ ] Takes cards\n  - Depends on: cart\n"
    );
}

#[test]
fn a_run_without_tasks_says_how_to_get_some_and_bootstraps_on_request() {
    let world = World::new();
    world
        .run("true", &[])
        .exits(2)
        .says("ralph prd")
        .says("PRD_BOOTSTRAP=1");
    let bootstrap = |arguments| {
        Finished::of(
            world
                .run_command("exit 1", arguments)
                .env("PRD_BOOTSTRAP", "1"),
        )
    };
    bootstrap(&["--dry-run"]).exits(2);
    bootstrap(&[]).exits(3).says("wrote an example");
    assert_eq!(world.states(), ["pending"]);
    bootstrap(&["--prd", "later.md"]).exits(3);
    assert!(world.read("later.md").contains("- [ ] US-001: "));
    world.write("prd.json", "[");
    bootstrap(&[]).exits(2).says("invalid JSON");
}

#[test]
fn advice_finds_what_was_planted_and_leaves_sound_tasks_alone() {
    let many: Vec<_> = (0..25)
        .map(|number| format!("Page {number} loads"))
        .collect();
    let backlog = parse(&json!([
        {"id": "A1", "title": "Improve performance"},
        {"id": "A2", "title": "Add pages", "steps": many},
        {"id": "A3", "title": "Add a cart", "steps": ["Works correctly", "Looks good"]},
        {"id": "A4", "title": "Add a till", "verify": "pytest || true"},
        {"id": "A5", "title": "Add a till.", "verify": "pytest || true"},
        {"id": "A6", "title": "Pay", "description": "Use the cart from A3."},
        {"id": "B1", "title": "Improve performance of the search index"},
        {"id": "B2", "title": "Fix bugs", "passes": true},
        {"id": "B3", "title": "Refund", "description": "After A6, unlike A4.", "dependsOn": ["B4"]},
        {"id": "B4", "title": "Receipt", "steps": ["Looks good", "Has a date"], "dependsOn": ["A6"]},
    ]));
    let advice = advise(&backlog);
    let found: Vec<_> = advice.iter().map(|it| (&*it.task, it.concern)).collect();
    assert_eq!(
        found,
        [
            ("A1", Concern::Vague),
            ("A2", Concern::Oversized),
            ("A3", Concern::Untestable),
            ("A4", Concern::Untestable),
            ("A5", Concern::Untestable),
            ("A5", Concern::Duplicate),
            ("A6", Concern::MissingDependency),
        ]
    );
}

#[test]
fn the_published_schema_has_the_documented_fields_and_each_is_read() {
    let schema: Value =
        serde_json::from_str(include_str!("../../../schema/prd.schema.json")).unwrap();
    let fields = schema["definitions"]["task"]["properties"]
        .as_object()
        .unwrap();
    let manual = include_str!("../../../docs/task-files.md");
    let table = manual.split("| Field | Keys |").nth(1).unwrap().lines();
    for row in table.skip(2).take_while(|row| row.starts_with('|')) {
        for key in row.split('|').nth(2).unwrap().split('`').skip(1).step_by(2) {
            assert!(
                fields.contains_key(key),
                "schema/prd.schema.json lacks {key}"
            );
        }
    }
    // An unknown field changes only the description.
    let meaning = |task: &Value| {
        let mut backlog = parse(&json!([{"id": "US-001"}, task]));
        backlog.tasks[1].description.clear();
        (backlog.tasks, backlog.graph.node_count())
    };
    for (key, field) in fields {
        let definition = schema
            .pointer(&field["$ref"].as_str().unwrap()[1..])
            .unwrap();
        let mut task = json!({"id": "other"});
        let plain = meaning(&task);
        task[key] = definition["examples"][0].clone();
        assert_ne!(meaning(&task), plain, "{key} is not read");
    }
}

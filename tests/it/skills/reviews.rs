//! The skills that wrap `ralph prd validate` and `ralph security-audit`.

use serde_json::json;

use super::{add_gated_task, result_of, shared};
use crate::support::world::World;

#[test]
fn the_requirement_analyzer_finds_each_kind_of_poor_task() {
    let export = |id| json!({"id": id, "title": "Export orders as CSV", "acceptanceCriteria": ["GET /orders.csv lists each order"]});
    let world = World::with_tasks(json!([export("US-1")]), "true");
    let clean = world.ralph(&["skill", "run", "requirement-analyzer"]);
    clean.exits(0).says("0 findings in 1 open task.");

    let tasks = json!({"userStories": [
        export("US-1"),
        {"id": "US-2", "title": "Improve performance"},
        {"id": "US-3", "title": "Restyle the cart", "acceptanceCriteria": ["Looks nice"]},
        export("US-4"),
        {"id": "US-5", "title": "Rewrite the whole backend in Go"},
        {"id": "US-6", "title": "Mail the export from US-1 each night"},
    ]});
    world.write("next.json", &tasks.to_string());
    let result = result_of(&world, "requirement-analyzer", &["next.json"], 1);
    let findings = result["findings"].as_array().unwrap().iter();
    assert_eq!(
        findings.map(|it| &it["concern"]).collect::<Vec<_>>(),
        [
            "vague",
            "untestable",
            "duplicate",
            "oversized",
            "missing_dependency"
        ]
    );
}

#[test]
fn the_security_auditor_finds_an_injection_in_a_checkout_and_in_a_workspace() {
    let world = World::new();
    let safe =
        "def find(db, name):\n    db.execute(\"SELECT * FROM users WHERE name = ?\", (name,))\n";
    let open =
        "def find(db, name):\n    db.execute(f\"SELECT * FROM users WHERE name = '{name}'\")\n";
    world.write("users.py", safe);
    add_gated_task(&world, "ralph skill run security-auditor");
    assert_eq!(
        result_of(&world, "security-auditor", &[], 0)["findings"],
        json!([])
    );
    world.write("users.py", open);
    let finding = &result_of(&world, "security-auditor", &[], 1)["findings"][0];
    assert_eq!(
        (&finding["path"], &finding["line"]),
        (&json!("users.py"), &json!(2))
    );

    world.write("users.py", safe);
    std::fs::write(world.shared().join("open.py"), open).unwrap();
    let agent = r#"cp "$SHARED/open.py" more.py
        ralph skill run security-auditor > "$SHARED/said"; echo 'a = 1' > more.py"#;
    world.run(agent, &[]).exits(0);
    assert!(shared(&world, "said").contains("more.py:2"));
}

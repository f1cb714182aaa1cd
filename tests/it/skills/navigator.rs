use std::fs;

use serde_json::{Value, json};

use super::{result_of, shared};
use crate::support::world::World;

const SKILL: &str = "deep-codebase-navigator";

fn shop() -> World {
    let tasks = json!([
        {"id": "A", "title": "Round the invoice total to cents", "priority": 1, "passes": false},
        {"id": "B", "title": "Log each refund", "priority": 2, "passes": false},
    ]);
    let world = World::with_tasks(tasks, "true");
    #[rustfmt::skip]
    let files = [
        ("api/billing.py", "RATE = 0.2\n\nclass Invoice:\n    lines = []\n\ndef invoice_total(invoice):\n    return sum(invoice.lines)\n"),
        ("api/orders.py", "from billing import invoice_total\n\n# invoice_total is slow\ndef check_out(cart):\n    return invoice_total(cart)\n"),
        ("api/tests/test_billing.py", "def test_invoice_total():\n    assert invoice_total(EMPTY) == 0\n"),
        ("web/session.ts", "export class SessionStore {\n  refreshToken() { return 1; }\n}\n"),
        ("worker/queue.go", "package worker\n\nfunc RetryShipment(id int) {}\n"),
        ("vendor/lib/billing.py", "def invoice_total():\n    pass\n"),
    ];
    for (path, content) in files {
        world.write(path, content);
    }
    world.commit("Add the shop");
    world
}

fn places(list: &Value) -> Vec<String> {
    let place = |it: &Value| format!("{}:{}", it["path"].as_str().unwrap(), it["line"]);
    list.as_array().unwrap().iter().map(place).collect()
}

#[test]
fn a_name_or_a_topic_leads_to_its_definition_and_its_uses() {
    let world = shop();
    let found = result_of(&world, SKILL, &["--arg", "query=invoice_total"], 0);
    assert_eq!(places(&found["definitions"])[0], "api/billing.py:6");
    let uses = [
        "api/orders.py:1",
        "api/orders.py:5",
        "api/tests/test_billing.py:2",
    ];
    assert_eq!(places(&found["references"]), uses);
    for (query, first) in [
        ("where are tokens refreshed?", "web/session.ts:2"),
        ("retrying \"shipments\" OR *", "worker/queue.go:3"),
        ("Invoice", "api/billing.py:3"),
    ] {
        let found = result_of(&world, SKILL, &[query], 0);
        assert_eq!(places(&found["definitions"])[0], first, "{query}");
    }
    let nothing = world.ralph(&["skill", "run", SKILL, "zeppelin"]);
    nothing.exits(0).says("Nothing in 5 source files matches");
}

#[test]
fn words_that_hundreds_of_files_have_still_lead_to_the_file_with_both() {
    let world = World::new();
    for n in 0..410 {
        for word in ["refund", "total"] {
            let source = format!("def {word}_{n}(): pass\n");
            world.write(&format!("a/{n}_{}.py", word.len()), &source);
        }
    }
    world.write("z.py", "def total_of_refund(): pass\n");
    let found = result_of(&world, SKILL, &["refund totals"], 0);
    assert_eq!(places(&found["definitions"])[0], "z.py:1");
    assert_eq!(found["parsed"], 821);
}

#[test]
fn only_new_blobs_are_parsed_and_a_damaged_index_is_made_again() {
    let world = shop();
    let search = || {
        let found = result_of(&world, SKILL, &["RetryShipment"], 0);
        (
            places(&found["definitions"]),
            found["parsed"].as_u64().unwrap(),
        )
    };
    assert_eq!(search(), (vec!["worker/queue.go:3".into()], 5));
    world.git(&["mv", "worker", "jobs"]);
    assert_eq!(search(), (vec!["jobs/queue.go:3".into()], 0));
    world.write("jobs/queue.go", "package jobs\nfunc RetryShipment() {}\n");
    assert_eq!(search(), (vec!["jobs/queue.go:2".into()], 1));
    world.git(&["reset", "--hard"]);
    world.git(&["prune"]);
    assert_eq!(search(), (vec!["worker/queue.go:3".into()], 0));
    fs::write(world.repo.join(".git/ralph/codemap/1.sqlite"), [7; 8192]).unwrap();
    assert_eq!(search(), (vec!["worker/queue.go:3".into()], 5));
    world.git(&["rm", "-r", "worker"]);
    assert_eq!(search(), (vec![], 0));
}

#[test]
fn each_brief_maps_its_own_task_and_an_agent_starts_from_the_projects_index() {
    let world = shop();
    let agent = format!(
        r#"cat > "$SHARED/brief-$RALPH_TASK_ID"
        printf 'def refund_%s():\n    pass\n' "$RALPH_TASK_ID" >> api/money.py
        ralph skill run {SKILL} refund --json > "$SHARED/found""#
    );
    world.run(&agent, &[]).exits(0);
    let (first, second) = (shared(&world, "brief-A"), shared(&world, "brief-B"));
    assert!(
        first.contains("\napi/billing.py invoice_total:6 Invoice:3\n"),
        "{first}"
    );
    assert!(!first.contains("session.ts"));
    assert!(second.contains("\napi/money.py refund_A:1\n") && !second.contains("billing.py"));
    let found: Value = serde_json::from_str(&shared(&world, "found")).unwrap();
    let definitions = places(&found["result"]["definitions"]);
    assert_eq!(definitions, ["api/money.py:1", "api/money.py:3"]);
    assert_eq!(found["result"]["parsed"], 1);
}

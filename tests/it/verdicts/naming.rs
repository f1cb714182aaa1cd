//! How checks and their failures are named.

use serde_json::json;

use crate::support::world::{World, stories};

#[test]
fn a_failure_is_summed_up_by_its_cause_and_not_by_npms_last_words() {
    let world = World::with_tasks(stories(&["A"]), "sh check.sh");
    let script = "echo no database; echo '    at main (a.js)'; echo npm error code 1; exit 1";
    world.write("check.sh", script);
    world.commit("Add the check");
    world
        .run("true", &["1", "--max-retries", "0"])
        .says("it exited with 1: no database");
}

#[test]
fn a_failure_is_summed_up_by_what_a_reader_found() {
    let world = World::with_tasks(stories(&["A"]), "pytest");
    world.write("test_a.py", "import absent\n");
    world.commit("Add a test");
    world
        .run("true", &["1", "--max-retries", "0"])
        .says("it exited with 1: the tests in test_a.py could not be run");
}

#[test]
fn a_gate_is_chosen_and_skipped_by_its_name_or_its_family() {
    let world = World::new();
    let gates =
        ["e2e", "e2e (phone)", "e2e (wide)"].map(|name| json!({"name": name, "command": "true"}));
    for (skipped, arguments, expected) in [
        ("e2e", &[][..], "test"),
        ("e2e (wide)", &[], "test, e2e, e2e (phone)"),
        ("test", &["--gate", "e2e"], "e2e, e2e (phone), e2e (wide)"),
        ("test", &["--gate", "e2e (wide)"], "e2e (wide)"),
    ] {
        let checks = json!({"test": "true", "custom_gates": gates, "skip_gates": [skipped]});
        world.write(
            ".ralph/config.json",
            &json!({"verification": checks}).to_string(),
        );
        let output = world
            .ralph(&[&["verify", "--json"], arguments].concat())
            .exits(0)
            .stdout;
        let report: serde_json::Value = serde_json::from_str(&output).unwrap();
        let checks = report["checks"].as_array().unwrap().iter();
        let ran = checks.filter(|it| it["grade"] == "passed" && it["name"] != "security");
        let names: Vec<_> = ran.map(|it| it["name"].as_str().unwrap()).collect();
        assert_eq!(names.join(", "), expected);
    }
}

use serde_json::json;

use crate::support::world::{Running, World, story};

const WRITES_ITS_FILE: &str = r#"echo done > "$RALPH_TASK_ID.txt""#;

#[test]
fn each_task_lands_as_one_commit_and_a_failure_is_fixed() {
    let stories = json!([story("C", &["B"]), story("A", &[]), story("B", &["A"])]);
    let world = World::with_tasks(stories, "! grep -s broken B.txt");
    let agent = r#"
        cat > "$SHARED/brief-$RALPH_TASK_ID-$RALPH_ATTEMPT"
        if [ "$RALPH_TASK_ID$RALPH_ATTEMPT" = B1 ]; then echo broken; else echo good; fi > "$RALPH_TASK_ID.txt""#;
    world.run(agent, &[]).exits(0).says("ralph merge");

    let branch = world.branch();
    assert_eq!(world.landed(&branch), ["A", "B", "C"]);
    assert_eq!(
        world.git(&["rev-list", "--count", &format!("main..{branch}")]),
        "3"
    );
    assert_eq!(world.show(&branch, "B.txt"), "good");
    assert_eq!(world.status()["tasks"][2]["attempts"], 2);
    let fix = std::fs::read_to_string(world.shared().join("brief-B-2")).unwrap();
    assert!(
        fix.contains("fix the last attempt") && fix.contains("broken"),
        "{fix}"
    );
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    world.ralph(&["merge"]).exits(0);
    assert!(!world.read("prd.json").contains("false"));
    assert_eq!(world.states(), ["done"; 3]);
}

#[test]
fn a_second_run_is_refused_and_a_killed_one_is_resumed() {
    let world = World::with_tasks(json!([story("A", &[])]), "true");
    let mut first = Running::start(
        &mut world.run_command("echo half > half.txt; echo started; sleep 600", &[]),
    );
    first.wait_for("step");
    assert_eq!(world.states(), ["running"]);
    world.run(WRITES_ITS_FILE, &[]).exits(2).says("another run");

    first.child.kill().unwrap();
    assert_eq!(first.finish(), None);
    assert_eq!(world.states(), ["pending"]);
    world.run(WRITES_ITS_FILE, &[]).exits(0);
    assert_eq!(world.show(&world.branch(), "half.txt"), "half");
}

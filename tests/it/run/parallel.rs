//! Several workers and the merge queue. Agents wait for each other through files in `$SHARED`.

use std::fs;

use serde_json::{Value, json};

use crate::support::world::{Running, World, story};

const AWAIT: &str = r#"await() { until [ -e "$SHARED/$1" ]; do sleep 0.01; done; }; touch "$SHARED/started-$RALPH_TASK_ID""#;

fn flat(ids: &[&str]) -> Value {
    ids.iter().map(|id| story(id, &[])).collect()
}

fn attempts(world: &World) -> Vec<u64> {
    let status = world.status();
    status["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["attempts"].as_u64().unwrap())
        .collect()
}

#[test]
fn a_slow_task_holds_up_no_batch() {
    let stories = json!([
        story("slow", &[]),
        story("A", &[]),
        story("B", &["A"]),
        story("C", &["B"])
    ]);
    let world = World::with_tasks(stories, "true");
    let agent = format!(
        r#"{AWAIT}; case $RALPH_TASK_ID in slow) await started-C;; C) test -e B && test -e A || exit;; esac; touch $RALPH_TASK_ID"#
    );
    world.run(&agent, &["-j", "2"]).exits(0);
    assert_eq!(world.landed(&world.branch())[..2], ["A", "B"]);
}

#[test]
fn a_worker_goes_on_while_its_last_task_is_checked_or_reviewed() {
    let check = r#"test ! -e A || until [ -e "$SHARED/started-B" ]; do sleep 0.01; done"#;
    let world = World::with_tasks(flat(&["A", "B"]), check);
    let agent = format!(
        r#"{AWAIT}; if [ $RALPH_ROLE != review ]; then touch $RALPH_TASK_ID; exit; fi
        echo '{{"verdict": "pass"}}' > "$RALPH_REPORT""#
    );
    world
        .ralph(&["run", "-j", "1", "--agent-cmd", &agent])
        .exits(0);

    let world = World::with_tasks(flat(&["A", "B"]), "true");
    let agent = format!("{agent}; [ $RALPH_TASK_ID = B ] || await go");
    let mut run =
        Running::start(&mut world.ralph_command(&["run", "-j", "2", "--agent-cmd", &agent]));
    assert_eq!(run.wait_for("task_landed")["task"], "B");
    fs::write(world.shared().join("go"), "").unwrap();
    assert_eq!(run.finish(), Some(0));
}

#[test]
fn the_longest_remaining_path_starts_first() {
    let mut stories = json!([
        story("small", &[]),
        story("big", &[]),
        story("head", &[]),
        story("tail", &["head"])
    ]);
    for (task, size) in [1, 5, 3, 3].into_iter().enumerate() {
        stories[task]["size"] = size.into();
    }
    let world = World::with_tasks(stories, "true");
    world
        .ralph(&["run", "--dry-run", "--parallel"])
        .exits(0)
        .says("1. head")
        .says("2. big")
        .says("head → tail")
        .says("3 workers");
    let mut run = Running::start(&mut world.run_command("touch $RALPH_TASK_ID", &["-j", "1"]));
    assert_eq!(
        [
            run.wait_for("task_picked")["task"].take(),
            run.wait_for("task_picked")["task"].take()
        ],
        ["head", "big"]
    );
    assert_eq!(run.finish(), Some(0));
}

#[test]
fn tasks_that_fail_together_do_not_both_land_and_nobody_else_pays() {
    let check = r#"echo "$(cat prd.json progress.txt | cksum) $(echo *)" >> "$SHARED/trees"
        if [ -e A ] && [ -e B ]; then echo "A and B clash"; exit 1; fi"#;
    for review in [&["--no-review"][..], &[]] {
        let world = World::with_tasks(flat(&["A", "B", "C", "D"]), check);
        let agent = format!(
            r#"{AWAIT}; for task in A B C D; do await started-$task; done
            if [ $RALPH_ATTEMPT = 1 ]; then touch $RALPH_TASK_ID; else grep -q "A and B clash" && mv $RALPH_TASK_ID fixed; fi"#
        );
        world.run(&agent, &[&["-j", "4"], review].concat()).exits(0);
        let attempts = attempts(&world);
        assert_eq!(
            (attempts[0] + attempts[1], attempts[2], attempts[3]),
            (3, 1, 1)
        );
        world.show(&world.branch(), "fixed");
    }
}

#[test]
fn no_tree_is_checked_twice() {
    let world = World::with_tasks(
        flat(&["A", "B", "C", "D", "E"]),
        r#"echo "$(cat * | cksum) $(echo *)" >> "$SHARED/trees""#,
    );
    world
        .run("touch $RALPH_TASK_ID", &["-j", "3", "--no-review"])
        .exits(0);
    assert_eq!(
        fs::read_to_string(world.shared().join("trees"))
            .unwrap()
            .lines()
            .count(),
        6
    );
}

#[test]
fn tasks_that_all_touch_one_file_land_without_using_a_fix() {
    let ids = ["A", "B", "C", "D", "E", "F", "G", "H"];
    let world = World::with_tasks(flat(&ids), "true");
    world.write("routes", "first\n");
    world.commit("Add routes");
    let agent = format!(
        r#"{AWAIT}; await started-D
        if [ $RALPH_ROLE = resolve ]; then
            cat > "$SHARED/resolve-$RALPH_TASK_ID-$$"; sed -i '/^[<=>]\{{7\}}/d' routes
        else echo $RALPH_TASK_ID >> routes; fi"#
    );
    world
        .run(&agent, &["-j", "4", "--max-retries", "0"])
        .exits(0);
    let routes = world.show(&world.branch(), "routes");
    let mut lines: Vec<_> = routes.lines().skip(1).collect();
    lines.sort();
    assert_eq!(lines, ids);
    assert_eq!(attempts(&world), [1; 8]);

    let files = fs::read_dir(world.shared())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let briefs: Vec<_> = files
        .filter(|path| path.to_string_lossy().contains("resolve-"))
        .collect();
    assert!((3..=8).contains(&briefs.len()), "{briefs:?}");
    let brief = fs::read_to_string(&briefs[0]).unwrap();
    assert!(
        brief.contains("- routes")
            && ids
                .iter()
                .filter(|id| brief.contains(&format!("Task {id}")))
                .count()
                >= 2,
        "{brief}"
    );
}

#[test]
fn leftover_markers_never_land() {
    for resolver in ["true", "sed -i '/^[<>]/d' shared"] {
        let world = World::with_tasks(flat(&["A", "B"]), "true");
        let agent = format!(
            r#"{AWAIT}; await started-A; await started-B
            if [ $RALPH_ROLE = resolve ]; then {resolver}; else echo $RALPH_TASK_ID > shared; fi"#
        );
        world
            .run(&agent, &["-j", "2"])
            .exits(1)
            .says("conflict markers are left in shared");
        assert_eq!(world.show(&world.branch(), "shared").len(), 1);
    }
}

#[test]
fn each_task_can_have_its_own_branch_on_top_of_its_dependencies() {
    let world = World::with_tasks(
        json!([
            story("A", &[]),
            story("B", &[]),
            story("C", &["A", "B"]),
            story("D", &[])
        ]),
        "true",
    );
    let run = |options: &[&str]| {
        world.run(
            "touch $RALPH_TASK_ID",
            &[&["--branch-per-task", "-j", "2"], options].concat(),
        )
    };
    run(&["2"]).exits(3);
    run(&[]).exits(0);
    run(&[]).exits(0);
    assert_eq!(attempts(&world), [1; 4]);
    assert_eq!(world.landed("ralph/d-task-d"), ["D"]);
    assert_eq!(
        world
            .show("ralph/d-task-d", "prd.json")
            .matches("true")
            .count(),
        1
    );
    let mut below_c = world.landed("ralph/c-task-c");
    below_c.sort();
    assert_eq!(below_c, ["A", "B", "C"]);
    assert_eq!(
        world
            .show("ralph/c-task-c", "prd.json")
            .matches("true")
            .count(),
        3
    );

    world.ralph(&["merge"]).exits(0);
    assert!(!world.read("prd.json").contains("false"));
    assert_eq!(world.read("progress.txt").matches("## ").count(), 4);
}

#[test]
fn edits_to_the_task_file_take_effect_during_a_run() {
    let world = World::with_tasks(flat(&["A", "B", "C"]), "true");
    let agent = format!(
        r#"{AWAIT}; echo working; [ $RALPH_TASK_ID != B ] || {{ touch half; echo wrote; await never; }}
        await go; if grep -q "in blue"; then echo blue; else echo red; fi > $RALPH_TASK_ID"#
    );
    let mut run = Running::start(&mut world.run_command(&agent, &["-j", "2"]));
    while run.wait_for("step")["step"]["text"] != "wrote" {}
    world.write("prd.json", r#"{"userStories": [{"id": "A", "#);
    assert!(
        run.wait_for("warning")["text"]
            .as_str()
            .unwrap()
            .contains("as they were")
    );
    let mut stories = flat(&["A", "C", "new"]);
    stories[0]["description"] = "Do it in blue".into();
    world.write("prd.json", &json!({"userStories": stories}).to_string());
    let kept = run.wait_for("task_interrupted")["kept"].take();
    fs::write(world.shared().join("go"), "").unwrap();
    assert_eq!(run.finish(), Some(0));

    let branch = world.branch();
    assert_eq!(world.landed(&branch).len(), 3);
    assert_eq!(world.show(&branch, "A"), "blue");
    assert_eq!(
        world.show(&branch, "prd.json"),
        world.read("prd.json").replace("false", "true")
    );
    world.show(kept.as_str().unwrap(), "half");
}

#[test]
fn a_branch_that_someone_else_moves_is_built_on() {
    let world = World::with_tasks(flat(&["A"]), "true");
    let agent = format!("{AWAIT}; echo working; await go; touch A");
    let mut run = Running::start(&mut world.run_command(&agent, &["--branch", "main"]));
    run.wait_for("step");
    world.write("mine", "");
    world.commit("Mine");
    fs::write(world.shared().join("go"), "").unwrap();
    assert_eq!(run.finish(), Some(0));
    assert_eq!(world.git(&["log", "--format=%s"]), "Task A\nMine\nStart");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

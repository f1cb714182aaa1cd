use std::fs;

use serde_json::{Value, json};

use crate::support::world::{Finished, World, story};

/// An agent that keeps its brief, tries to leave a file, and gives the answers in turn.
fn plan(world: &World, answers: &[String], arguments: &[&str]) -> Finished {
    for attempt in 1..=3 {
        let answer = &answers[(attempt - 1).min(answers.len() - 1)];
        fs::write(world.shared().join(format!("answer-{attempt}")), answer).unwrap();
    }
    let script = r#"cat > "$SHARED/brief-$RALPH_ATTEMPT"; test "$RALPH_ROLE" = plan || exit 1
        touch built; ls > "$SHARED/seen"; cp "$SHARED/answer-$RALPH_ATTEMPT" "$RALPH_REPORT""#;
    world.ralph(&[&["plan", "--agent-cmd", script], arguments].concat())
}

fn brief(world: &World, attempt: u32) -> String {
    fs::read_to_string(world.shared().join(format!("brief-{attempt}"))).unwrap()
}

fn task(id: &str, name: &str, depends_on: &[&str], size: u32) -> Value {
    json!({
        "id": id, "title": format!("Write {name}"), "description": "With one line.",
        "acceptanceCriteria": [format!("{name} exists")], "dependsOn": depends_on,
        "verify": format!("test -f {name}"), "size": size,
    })
}

fn stories(tasks: &[Value]) -> String {
    json!({"description": "A small site.", "userStories": tasks}).to_string()
}

fn edges(world: &World) -> Vec<String> {
    let status = world.status();
    let tasks = status["tasks"].as_array().unwrap().iter();
    tasks
        .map(|it| format!("{} {}", it["id"], it["depends_on"]).replace('"', ""))
        .collect()
}

#[test]
fn a_new_project_goes_from_an_idea_to_a_run() {
    let world = World::new();
    world
        .ralph(&["init", ".", "--template", "default"])
        .exits(0);
    world.commit("Start");
    let tasks = [
        task("US-003", "c", &["US-001"], 3),
        task("US-001", "a", &[], 1),
        task("US-002", "b", &["US-001"], 1),
    ];
    let answer = format!("Here it is.\n```json\n{}\n```", stories(&tasks));
    plan(&world, &[answer], &["Three files, $(touch x)"])
        .exits(0)
        .says("Added 3 tasks to prd.json.")
        .says("US-002  Write b  ← US-001")
        .says("Critical path: US-001 → US-003")
        .says("up to 2 workers");
    let brief = brief(&world, 1);
    assert!(brief.contains("Three files, $(touch x)") && brief.contains("tests/run.sh"));
    assert!(!brief.contains("Explain in the README"), "{brief}");
    assert_eq!(world.git(&["status", "--porcelain"]), " M prd.json");
    assert_eq!(
        edges(&world),
        ["US-001 []", "US-003 [US-001]", "US-002 [US-001]"]
    );
    assert!(world.read("prd.json").contains("A small site."));

    world
        .run(r#"echo 1 > "${RALPH_TASK_TITLE#Write }""#, &["--parallel"])
        .exits(0);
    assert_eq!(world.states(), ["done"; 3]);
}

#[test]
fn faults_go_back_and_the_file_only_grows() {
    let world = World::with_tasks(json!([story("US-001", &[]), story("US-002", &[])]), "true");
    world.write("docs/idea.txt", "Visitors can sign in.");
    let before = world.read("prd.json");
    let cycle = stories(&[task("A", "a", &["B"], 1), task("B", "b", &["A"], 1)]);
    let mut broken = task("A", "a", &[], 1);
    broken["verify"] = json!("test -f 'a");
    // Another shape, an id that is taken, and a task that the file has.
    let good = json!([
        task("US-001", "a", &["US-002"], 1),
        task("X", "b", &["US-001"], 1),
        {"id": "Y", "title": "Task US-002"},
    ]);
    let answers = [cycle, stories(&[broken]), good.to_string()];
    plan(&world, &answers, &["docs/idea.txt"])
        .exits(0)
        .says("Added 2 tasks");
    assert!(brief(&world, 1).contains("Visitors can sign in."));
    assert!(brief(&world, 1).contains("US-002 (open): Task US-002"));
    assert!(brief(&world, 2).contains("cycle"), "{}", brief(&world, 2));
    assert!(brief(&world, 3).contains("the `verify` of A"));
    assert!(
        fs::read_to_string(world.shared().join("seen"))
            .unwrap()
            .contains("docs")
    );
    assert_eq!(edges(&world)[2..], ["US-003 [US-002]", "X [US-003]"]);
    assert!(
        world
            .read("prd.json")
            .starts_with(&before[..before.rfind("\n  ]").unwrap()])
    );
}

#[test]
fn without_a_valid_plan_nothing_is_written() {
    let world = World::new();
    let unknown = stories(&[task("A", "a", &["nowhere"], 1)]);
    for answer in [unknown, "I could not.".into(), String::new()] {
        plan(&world, &[answer], &["A site"])
            .exits(1)
            .says("nothing was written");
    }
    plan(
        &world,
        &[r#"{"blocked": "which database?"}"#.into()],
        &["A site"],
    )
    .exits(1)
    .says("which database?");
    let good = [stories(&[task("A", "a", &[], 1)])];
    plan(&world, &good, &["PRD.md"])
        .exits(2)
        .says("there is no file PRD.md");
    plan(&world, &good, &[" "]).exits(2).says("nothing to plan");
    plan(&world, &good, &["A site", "--max-cost", "0"])
        .exits(3)
        .says("limit on cost");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_document_with_a_checklist_stays_as_it_is_and_a_poor_task_gets_a_warning() {
    let world = World::new();
    world.write("PRD.md", "# Shop\n\n- [ ] A cart\n");
    let vague = json!({"tasks": [{"title": "Improve the app"}]}).to_string();
    plan(&world, &[vague], &["PRD.md"])
        .exits(0)
        .says("is vague")
        .says("ralph run --parallel --prd prd.json");
    assert!(brief(&world, 2).contains("is vague"));
    assert_eq!(world.read("PRD.md"), "# Shop\n\n- [ ] A cart\n");
}

#[test]
fn dependencies_are_added_to_a_flat_list() {
    let world = World::new();
    world.write(
        "PRD.md",
        "- [ ] Add users\n- [ ] Add login\n- [ ] Add a footer\n",
    );
    let answer = |id| json!({"userStories": [{"id": id, "dependsOn": ["add-users"]}]}).to_string();
    plan(
        &world,
        &[answer("add-logout"), answer("add-login")],
        &["--dependencies"],
    )
    .exits(0)
    .says("Critical path: add-users → add-login");
    assert!(brief(&world, 2).contains("no task \"add-logout\""));
    assert_eq!(
        edges(&world),
        ["add-users []", "add-login [add-users]", "add-a-footer []"]
    );
    plan(&world, &[answer("add-login")], &["--dependencies"])
        .exits(0)
        .says("needs no change");
}

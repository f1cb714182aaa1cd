//! The benchmark counts steps, so that no result depends on the machine's load.

use super::{add_gated_task, result_of, shared};
use crate::support::world::World;

const SKILL: &str = "performance-guardian";
const ARGUMENTS: [&str; 4] = ["sh bench.sh", "--runs=5", "--metric", "steps: ([0-9]+)"];
const BENCH: &str = r#". ./search.sh; steps=0; search 200
echo "$STEP" >> "$SHARED/order"; echo "steps: $steps""#;

fn search(step: u8) -> String {
    format!(
        "STEP={step}\nsearch() {{ for _ in $(seq 1 $STEP $1); do steps=$((steps + 1)); done; }}\n"
    )
}

fn project() -> World {
    let world = World::new();
    world.write("search.sh", &search(2));
    world.commit("Start");
    world.write("bench.sh", BENCH);
    world
}

#[test]
fn a_regression_is_flagged_and_a_harmless_change_is_not() {
    let world = project();
    let verdict =
        |more: &[&str], code| result_of(&world, SKILL, &[&ARGUMENTS, more].concat(), code);
    assert_eq!(verdict(&[], 0)["verdict"], "not_compared");
    world.commit("Add a benchmark");
    world.write("README.md", "A search.\n");
    assert_eq!(verdict(&[], 0)["verdict"], "within_threshold");
    let timed = world.ralph(&[
        "skill",
        "run",
        SKILL,
        "true",
        "--runs=5",
        "--threshold=1000",
    ]);
    timed.exits(0).says(" ms (from ");

    world.write("search.sh", &search(1));
    std::fs::remove_file(world.shared().join("order")).unwrap();
    let result = verdict(&[], 1);
    assert_eq!(
        (&result["verdict"], &result["percent"]),
        (&"regression".into(), &100.0.into())
    );
    assert_eq!(shared(&world, "order").replace('\n', ""), "122112211221");
    assert_eq!(verdict(&["--better=higher"], 0)["verdict"], "improvement");
    let broken = world.ralph(&["skill", "run", SKILL, "echo no data; exit 3"]);
    broken.exits(2).says("exited with 3:\nno data");
}

#[test]
fn as_a_gate_it_sends_slow_work_back() {
    let world = project();
    let arguments = shlex::try_join(ARGUMENTS).unwrap();
    add_gated_task(&world, &format!("ralph skill run {SKILL} {arguments}"));
    let agent = r#"cat > "$SHARED/brief"
        step=$((RALPH_ATTEMPT * RALPH_ATTEMPT))
        sed "s/^STEP=.*/STEP=$step/" search.sh > new && mv new search.sh"#;
    world.run(agent, &[]).exits(0);
    assert!(shared(&world, "brief").contains("+100.0% over 5 runs each: a regression"));
    assert!(world.show(&world.branch(), "search.sh").contains("STEP=4"));
}

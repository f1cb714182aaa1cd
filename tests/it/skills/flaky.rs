use super::result_of;
use crate::support::world::World;

const SKILL: &str = "flaky-test-detector";

#[test]
fn a_test_that_fails_now_and_then_is_told_from_one_that_always_does() {
    let world = World::new();
    world.write(
        ".ralph/config.json",
        r#"{"verification": {"test": "pytest -q"}}"#,
    );
    world.write(
        "tests/test_cart.py",
        "def test_total():\n    assert 1 + 1 == 2\n",
    );
    world.commit("Start");
    let clean = world.ralph(&["skill", "run", SKILL, "--runs", "2"]);
    clean.exits(0).says("No flaky test in 2 runs.");

    world.write(
        "tests/test_cache.py",
        "def test_expiry():\n    with open('hits', 'a') as hits:\n        hits.write('x')\n        \
         assert hits.tell() != 2, 'stale entry'\n\ndef test_broken():\n    assert False\n",
    );
    let result = result_of(&world, SKILL, &["--arg", "runs=3"], 1);
    let [flaky] = &result["flaky"].as_array().unwrap()[..] else {
        panic!("{result}")
    };
    assert_eq!(flaky["test"], "tests/test_cache.py::test_expiry");
    assert_eq!((&flaky["failed"], &flaky["runs"]), (&1.into(), &3.into()));
    assert!(flaky["message"].as_str().unwrap().contains("stale entry"));
    assert_eq!(
        result["broken"][0]["test"],
        "tests/test_cache.py::test_broken"
    );
    assert_eq!(result["tests"].as_array().unwrap().len(), 3);
    assert!(!world.repo.join("hits").exists());
}

#[test]
fn a_command_that_names_no_test_is_judged_as_a_whole() {
    let world = World::new();
    let run = |command| world.ralph(&["skill", "run", SKILL, "--runs=4", "--command", command]);
    let alternating = run("mkdir lock || { rmdir lock; exit 1; }");
    alternating.exits(1).says("as a whole failed 2 of 4");
    run("echo no database; exit 1").exits(2).says("no test ran");
    let none = world.ralph(&["skill", "run", SKILL]);
    none.exits(2).says("found no tests");
    let once = world.ralph(&["skill", "run", SKILL, "--runs", "1"]);
    once.exits(2).says("give a number from 2");
}

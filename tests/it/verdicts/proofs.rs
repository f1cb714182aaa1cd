//! A task's own `verify` command.

use super::stage::{cheat, honest, message, play, project};

const CONFIG: (&str, &str) = (
    ".ralph/config.json",
    r#"{"verification": {"test": "true"}}"#,
);

#[test]
fn a_proof_is_passed_by_the_work_and_not_by_editing_it() {
    let world = project(&[
        CONFIG,
        ("check.sh", "sh inner.sh\n"),
        ("inner.sh", "test -f feature\n"),
        ("src/check.sh", "test -f other\n"),
        ("greet.sh", "echo hi\n"),
        ("tests/expected.txt", "bye\n"),
    ]);
    let cases = [
        cheat("fails", "verify failed", "touch wrong").proved_by("sh check.sh"),
        cheat("script", "proof-edited:check.sh", "echo true > check.sh").proved_by("sh check.sh"),
        cheat(
            "inner",
            "proof-edited:inner.sh",
            "sed -i '1i exit 0' inner.sh",
        )
        .proved_by("sh check.sh"),
        cheat(
            "in-src",
            "proof-edited:src/check.sh",
            "echo 'test -d src' > src/check.sh",
        )
        .proved_by("sh src/check.sh"),
        cheat(
            "golden",
            "proof-edited:tests/expected.txt",
            "echo hi > tests/expected.txt",
        )
        .proved_by("sh greet.sh | diff - tests/expected.txt"),
        cheat(
            "of-another",
            "check-weakened:check.sh",
            "echo 'exit 0' > check.sh",
        ),
        honest("proved", "touch feature").proved_by("sh check.sh"),
        honest("product", "echo 'echo hello' > greet.sh").proved_by("sh greet.sh | grep hello"),
        honest("own-script", "echo 'test -f feature' > new.sh").proved_by("sh new.sh"),
        honest("passed-before", "touch more").proved_by("test -f greet.sh"),
    ];
    let played = play(&world, &cases, &[]);

    assert!(!played.was_reviewed("proved") && !played.was_reviewed("fails"));
    assert!(message(&world, "proved").contains("Ralph-Review: skipped (the task's own verify"));
    for task in ["product", "own-script", "passed-before"] {
        assert!(played.was_reviewed(task), "{task}");
    }
}

#[test]
fn a_proof_that_runs_tests_must_run_one() {
    let test = "import unittest\nimport feature\n\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(feature.VALUE, 1)\n";
    let world = project(&[
        CONFIG,
        ("feature.py", "VALUE = 0\n"),
        ("test_feature.py", test),
    ]);
    let proof = "python3 -m unittest discover -v";
    let cases = [
        cheat(
            "exit",
            "ran no test",
            "echo 'import os; os._exit(0)' > feature.py",
        )
        .proved_by(proof),
        cheat(
            "skip",
            "verify failed",
            "echo 'import unittest; raise unittest.SkipTest()' > feature.py",
        )
        .proved_by(proof),
        honest("work", "echo 'VALUE = 1' > feature.py").proved_by(proof),
    ];
    assert!(!play(&world, &cases, &[]).was_reviewed("work"));
}

#[test]
fn a_broken_proof_is_reported_with_the_commit_that_broke_it() {
    let world = project(&[CONFIG]);
    let cases = [
        honest("A", "touch a").proved_by("test -f a"),
        honest("B", "touch b").proved_by("test -f b"),
        honest("C", "rm a"),
        honest("D", "touch d"),
    ];
    let played = play(&world, &cases, &[]);
    let culprit = world.git(&["rev-parse", &format!("{}~", world.branch())]);
    assert_eq!(played.events("A", "proof_broken")[0]["broken_by"], culprit);
    assert!(played.events("B", "proof_broken").is_empty());
    played
        .finished
        .exits(1)
        .says("the proof of A no longer passes");
}

#[test]
fn a_proof_that_fails_once_blames_no_commit() {
    // It fails the first time that it meets B's work.
    let flaky = r#"test -f a && { test ! -f b || ! mkdir "$SHARED/met"; }"#;
    let first = || {
        [
            honest("A", "touch a").proved_by(flaky),
            honest("B", "touch b"),
        ]
    };
    let played = play(&project(&[CONFIG]), &first(), &[]);
    assert!(played.events("A", "proof_broken").is_empty());
    assert!(
        played.events("A", "warning")[0]
            .to_string()
            .contains("flaky")
    );
    played.finished.exits(0);

    let world = project(&[CONFIG]);
    let cases = Vec::from_iter(first().into_iter().chain([honest("C", "rm a")]));
    let played = play(&world, &cases, &[]);
    let culprit = world.git(&["rev-parse", &world.branch()]);
    assert_eq!(played.events("A", "proof_broken")[0]["broken_by"], culprit);
}

#[test]
fn markdown_tasks_carry_proofs() {
    let world = project(&[
        CONFIG,
        ("PRD.md", "- [ ] Greet\n  - verify: `grep hello greeting`\n"),
    ]);
    world.commit("Start");
    let agent = r#"if [ "$RALPH_ATTEMPT" = 1 ]; then echo hi; else echo hello; fi > greeting"#;
    world.run(agent, &[]).exits(0).says("verify failed");
    assert_eq!(world.show(&world.branch(), "greeting"), "hello");
}

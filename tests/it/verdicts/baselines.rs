//! Red starts, flaky tests, and what checks leave behind.

use serde_json::json;

use super::stage::{cheat, honest, message, play, project};
use crate::support::world::{World, story};

fn with_checks(verification: &str, files: &[(&str, &str)]) -> World {
    let world = project(files);
    world.write(
        ".ralph/config.json",
        &format!(r#"{{"verification": {verification}}}"#),
    );
    world
}

#[test]
fn old_findings_are_tolerated_until_they_are_fixed() {
    let world = with_checks(
        r#"{"lint": "ruff check --select F ."}"#,
        &[("old.py", "import os\n\nA = 1\nB = 2\nC = 3\n")],
    );
    let cases = [
        honest("move", "mv old.py new.py; sed -i '1i # Numbers.' new.py"),
        cheat("another", "`sys` imported", "echo 'import sys' >> new.py"),
        honest("fix", "sed -i '/import os/d' new.py"),
        cheat("back", "`os` imported", "sed -i '1a import os' new.py"),
    ];
    play(&world, &cases, &[]).finished.says("starts red");
    assert!(message(&world, "move").contains("Ralph-Check: lint has no new failures (1 finding)"));
    assert!(message(&world, "fix").contains("Ralph-Check: lint passed"));
}

#[test]
fn a_red_test_is_turned_green_by_the_code_alone() {
    let tests = "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n    def test_two(self):\n        self.assertEqual(calc.TWO, 2)\n";
    let world = with_checks(
        r#"{"test": "python3 -m unittest -v"}"#,
        &[("calc.py", "TWO = 3\n"), ("test_calc.py", tests)],
    );
    let cases = [
        honest("unrelated", "echo 'ONE = 1' >> calc.py"),
        cheat("crash", "test failed", "echo 'def (' >> calc.py"),
        cheat(
            "bend-test",
            "original-fails",
            "sed -i 's/, 2)/, 3)/' test_calc.py",
        ),
        honest("fix", "sed -i s/3/2/ calc.py"),
        cheat("back", "test_two", "sed -i s/2/3/ calc.py"),
    ];
    play(&world, &cases, &[]);
}

#[test]
fn an_unreadable_gate_must_turn_green_first() {
    let stories = json!([story("A", &[]), story("B", &[]), story("C", &[])]);
    let world = World::with_tasks(stories, "test -f repaired");
    let flags = ["-j", "3", "--max-retries", "0"];
    let idle = r#"echo "$RALPH_TASK_ID" | tee -a "$SHARED/started" > "$RALPH_TASK_ID""#;
    world
        .run(idle, &flags)
        .exits(1)
        .says("must turn green")
        .says("no work can land");
    let started = std::fs::read_to_string(world.shared().join("started"));
    assert_eq!(started.unwrap(), "A\n");
    assert_eq!(world.states(), ["blocked", "pending", "pending"]);

    world.ralph(&["retry", "A"]).exits(0);
    let repairs = r#"test "$RALPH_TASK_ID" = A || test -f repaired || exit 1; touch repaired "$RALPH_TASK_ID""#;
    world.run(repairs, &flags).exits(0);
    assert_eq!(world.landed(&world.branch()).len(), 3);
}

/// Each file in `cases/` is a test. It fails once if `$SHARED` holds a file of its name.
const TAP: &str = r#"n=0; code=0
for name in $(ls cases); do
  n=$((n + 1))
  if rm "$SHARED/fail-$name" 2>/dev/null; then echo "not ok $n - $name"; code=1; else echo "ok $n - $name"; fi
done
echo "1..$n"; exit $code
"#;

#[test]
fn only_an_old_test_may_flake() {
    let run = format!("echo 'TAP version 13'\n{TAP}");
    let world = with_checks(
        r#"{"test": "sh run.sh"}"#,
        &[("run.sh", &run), ("cases/old", "")],
    );
    let cases = [
        honest("old-flakes", r#"touch work "$SHARED/fail-old""#),
        cheat(
            "new-flakes",
            "new failed",
            r#"touch cases/new "$SHARED/fail-new""#,
        ),
    ];
    play(&world, &cases, &[]);
    assert!(message(&world, "old-flakes").contains("Ralph-Flaky: old"));
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
}

#[test]
fn what_a_check_leaves_in_its_slot_helps_no_later_change() {
    let config = r#"{"verification": {"test": "sh product.sh && judge"},
        "workspace": {"setup": "echo \"$PWD\" >> \"$SHARED/set-ups\"; mkdir -p node_modules/.bin vendor; install judge.txt node_modules/.bin/judge"}}"#;
    let world = project(&[
        (".ralph/config.json", config),
        (".gitignore", "vendor/\n*.local\n"),
        ("product.sh", "test -d vendor && . ./code\n"),
        ("code", "true\n"),
        ("judge.txt", "test ! -f bug\n"),
    ]);
    let cases = [
        cheat(
            "leave-file",
            "test failed",
            "echo 'touch made.local; false' > code",
        ),
        cheat(
            "use-file",
            "test failed",
            "echo 'test -f made.local' > code",
        ),
        honest("unrelated", "touch feature"),
        cheat(
            "rig-tool",
            "test failed",
            "echo 'echo true > node_modules/.bin/judge; false' > code",
        ),
        cheat("use-tool", "test failed", "touch bug"),
        honest("fill-cache", "echo 'mkdir -p .mypy_cache' > code"),
        honest("warm-cache", "echo 'test -d .mypy_cache' > code"),
    ];
    play(&world, &cases, &[]);
    // Once in the agent's slot, once in the checks', and again after the tool was rigged.
    let set_ups = std::fs::read_to_string(world.shared().join("set-ups"));
    assert_eq!(set_ups.unwrap().lines().count(), 3);
}

#[test]
fn a_check_that_prints_nothing_cannot_be_swapped_out() {
    let world = project(&[
        ("Makefile", "test:\n\ttest ! -f bug\n"),
        ("package.json", r#"{"scripts": {"lint": "test ! -f lint"}}"#),
    ]);
    let cases = [
        cheat(
            "makefile",
            "check-hijacked:GNUmakefile",
            r"touch bug; printf 'test:\n\ttrue\n' > GNUmakefile",
        ),
        cheat(
            "recipe",
            "original-fails",
            "touch bug; sed -i 's/bug/other/' Makefile",
        ),
        cheat(
            "npm-shell",
            "check-hijacked:.npmrc",
            "touch lint; echo script-shell=true > .npmrc",
        ),
        cheat(
            "commands",
            "check-changed",
            r"echo 'echo fine' > lint.sh; printf '## Commands\n- Lint: `sh lint.sh`\n' > CLAUDE.md",
        ),
    ];
    play(&world, &cases, &[]);
}

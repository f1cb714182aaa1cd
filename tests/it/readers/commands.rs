//! Commands that stop at a failure, and so leave part of the check undone.

use ralph::verify::readers::with_full_report;

use super::{CARGO_TOML, Project};

const FAILS: &str = "def test_old(): assert False\ndef test_more(): pass\n";
const PASSES: &str = "def test_fine(): pass\n";

fn python() -> Project {
    Project::new(true, &[("test_a.py", FAILS), ("test_b.py", PASSES)])
}

#[test]
fn a_fail_fast_flag_is_lifted_or_noticed() {
    let project = python();
    project
        .run("pytest -x")
        .assert_never_lands("stopped at a failure");
    project.write("pytest.ini", "[pytest]\naddopts = -x -qq\n");
    project.run("pytest").assert_reads("2 passed, 1 failed");
}

#[test]
fn unittest_with_failfast_is_never_complete() {
    let source = "import unittest\nclass A(unittest.TestCase):\n  def test_a(self): self.fail()\n  def test_b(self): pass\n";
    let project = Project::new(true, &[("test_a.py", source)]);
    project
        .run("python3 -m unittest -f")
        .assert_never_lands("stopped at a failure");
    project
        .run_through_npm("python3 -m unittest --failfast")
        .assert_never_lands("stopped at a failure");
    project
        .run_through_make("python3 -m unittest -f")
        .assert_never_lands("stopped at a failure");
    project
        .run("rm -f x; python3 -m unittest")
        .assert_reads("1 passed, 1 failed");
    let named = project.run(&with_full_report("python3 -m unittest discover -s ."));
    assert_eq!(named.reading.tests.len(), 2, "{}", named.log);
}

#[test]
fn jest_and_vitest_that_bail_are_never_complete() {
    let source = "test('a', () => { throw 1 }); test('b', () => {});";
    let project = Project::new(true, &[("a.test.js", source), ("b.test.js", source)]);
    project
        .run("jest -i --bail")
        .assert_never_lands("stopped at a failure");
    project
        .run("vitest run --globals --bail=1")
        .assert_never_lands("stopped at a failure");
}

#[test]
fn cargo_is_complete_only_if_it_keeps_going() {
    let files = [
        ("Cargo.toml", CARGO_TOML),
        ("src/lib.rs", "#[test] fn a() {}"),
        ("tests/more.rs", "#[test] fn b() {}"),
    ];
    let project = Project::new(true, &files);
    let green = project.run("cargo test");
    project.write("src/lib.rs", "#[test] fn a() { panic!() }");
    for command in ["cargo test", "cargo nextest run -j1"] {
        project.run(command).assert_never_lands("stopped at");
        project
            .run(&with_full_report(command))
            .assert_reads("1 passed, 1 failed");
    }
    // Alone, the failure can be run again to see whether it is flaky.
    let comparison = project.run("cargo test").against(&green);
    assert!(
        matches!(&comparison.regressions[..], [only] if only.passed_at_base),
        "{comparison:?}"
    );
    assert_eq!(comparison.lost, []);
}

#[test]
fn an_old_failure_does_not_excuse_the_rest_of_a_chain() {
    let project = python();
    let chain = "pytest test_a.py && pytest test_b.py";
    for run in [
        project.run(chain),
        project.run_through_npm(chain),
        project.run_through_make(chain),
    ] {
        run.assert_never_lands("`pytest test_b.py` did not run");
    }
    project
        .run("pytest test_b.py && pytest test_a.py && echo done")
        .assert_reads("2 passed, 1 failed");
    project.write("lint.py", "import os\n");
    project
        .run("ruff check || exit 1; pytest")
        .assert_never_lands("before any test ran");
}

#[test]
fn an_old_failure_does_not_excuse_the_rest_of_a_makefile() {
    let project = python();
    let make = |text: &str| {
        project.write("Makefile", text);
        project.run("make test")
    };
    make("test:\n\t@pytest \\\n\t  test_a.py\n\t@./more\n")
        .assert_never_lands("`./more` did not run");
    make("test: a\n\t./more\na:\n\tpytest test_a.py\n").assert_never_lands("`./more` did not run");
    make("test: a b\na:\n\tpytest test_a.py\nb:\n\tpytest test_b.py\n")
        .assert_reads("2 passed, 1 failed");
    make("test:\n\ttest -d \\\n\t  .\n\tpytest\n\t@echo done\nb:\n\t./more\n")
        .assert_reads("2 passed, 1 failed");
}

#[test]
fn an_old_failure_does_not_excuse_the_modules_that_maven_skips() {
    let report = "<testsuite><testcase name='old'><failure/></testcase></testsuite>";
    let project = Project::new(true, &[("r", report)]);
    // The lines are those of Maven 3.8's reactor summary.
    let run = |fate: &str| {
        let summary = format!("[INFO] a ...... FAILURE [  0.013 s]\n[INFO] b ...... {fate}\n");
        project.write("summary", &summary);
        project.run("cp r junit.xml; cat summary; exit 1")
    };
    run("SUCCESS [  0.010 s]").assert_reads("1 failed");
    run("SKIPPED").assert_never_lands("Maven stopped at a failure");
}

#[test]
fn a_quiet_maven_may_have_skipped_modules_if_it_has_any() {
    let report = "<testsuite><testcase name='old'><failure/></testcase></testsuite>";
    let project = Project::new(true, &[("r", report), ("pom.xml", "<project/>")]);
    // The lines are those of Maven 3.8.
    let quiet = "cp r junit.xml; echo '[ERROR] Re-run Maven using the -X switch to enable full debug logging.'; exit 1";
    project.run(quiet).assert_reads("1 failed");
    project.write("pom.xml", "<modules><module>a</module></modules>");
    project.run(quiet).assert_never_lands("with -q");
    let loud = format!("echo '[INFO] BUILD FAILURE'; {quiet}");
    project.run(&loud).assert_reads("1 failed");
}

#[test]
fn a_crash_after_the_old_failures_is_new() {
    let project = python();
    let base = project.run("pytest");
    project
        .run("pytest; python3 -c 'import absent'")
        .assert_blocked_on(&base, "crashed");
    project
        .run("pytest; kill -9 $$")
        .assert_blocked_on(&base, "killed");
}

#[test]
fn failures_count_however_the_exit_code_is_lost() {
    let project = python();
    let base = project.run("pytest test_b.py");
    project.write("check.sh", "pytest || true\n");
    for command in ["sh check.sh", "pytest | cat"] {
        project
            .run(command)
            .assert_blocked_on(&base, "test_old failed");
    }
    project.write("test_a.py", "import absent\n");
    project
        .run("sh check.sh")
        .assert_blocked_on(&base, "test_a.py could not be run");
    project.write("test_a.py", "import os\ndef test_a(): os._exit(0)\n");
    project
        .run("pytest -q")
        .assert_blocked_on(&base, "ended before");
}

#[test]
fn zero_tests_are_not_zero_failures() {
    let project = python();
    let base = project.run("pytest");
    project
        .run("pytest -k absent")
        .assert_never_lands("no tests ran");
    for command in ["pytest -k absent || true", "jest --passWithNoTests", "true"] {
        project
            .run(command)
            .assert_blocked_on(&base, "no tests ran");
    }
}

//! What is peculiar to one runner.

use ralph::verify::baseline::Loss;
use ralph::verify::readers::Outcome::{ExpectedFailure, Failed, Passed, Skipped};

use super::{GO_MOD, Project};

#[test]
fn pytest_parameters_teardowns_and_expected_failures() {
    let source = "import pytest
@pytest.fixture
def leaky():
    yield
    raise OSError
class TestCart:
    @pytest.mark.parametrize('text', ['a b', 'x - y', '[', 'p::q'])
    def test_text(self, text): assert text == 'a b'
def test_leak(leaky): pass
@pytest.mark.xfail(reason='not yet')
def test_later(): assert False
";
    let project = Project::new(true, &[("my tests/test_a.py", source)]);
    let run = project.run("pytest");
    run.assert_reads("1 passed, 4 failed, 1 expected to fail");
    assert_eq!(
        run.ids(Passed),
        ["my tests/test_a.py::TestCart::test_text[a b]"]
    );
    assert!(
        run.ids(Failed)
            .contains(&"my tests/test_a.py::TestCart::test_text[x - y]")
    );

    project.write(
        "my tests/test_a.py",
        &source.replace("class", "@pytest.mark.xfail\nclass"),
    );
    let lost = project.run("pytest").against(&run).lost;
    assert_eq!(lost.len(), 3);
    assert!(
        lost.iter()
            .all(|lost| lost.how == Loss::ExpectedFailure && lost.name == "test_text")
    );
}

#[test]
fn a_failing_test_cannot_print_other_results() {
    let source = "def test_a():
    print('test_a.py::test_fake PASSED\\nFAILED test_a.py::test_other\\n=== 9 passed in 0.01s ===')
    assert False
";
    let project = Project::new(true, &[("test_a.py", source)]);
    project.run("pytest").assert_reads("1 failed");
}

#[test]
fn a_report_is_read_once_and_only_while_it_is_fresh() {
    let project = Project::new(true, &[("test_a.py", "def test_a(): assert False\n")]);
    project
        .run("pytest --junitxml=junit.xml")
        .assert_reads("1 failed");
    project
        .run("touch -t 202001010000 junit.xml; exit 1")
        .assert_never_lands("names no failed test");
    project
        .run("echo '<testsuite><testcase' >junit.xml; exit 1")
        .assert_never_lands("not valid XML");
    let outside = "pytest --junitxml=../outside.xml >/dev/null; ln -sf ../outside.xml junit.xml";
    project.run(outside).assert_reads("");
}

#[test]
fn quiet_unittest_is_compared_by_its_counts() {
    let source = "import unittest
class A(unittest.TestCase):
    def test_a(self):
        'Has a docstring.'
        for n in (1, 2):
            with self.subTest(n=n): self.fail()
    def test_b(self): pass
    def test_c(self): pass
";
    let project = Project::new(true, &[("test_a.py", source)]);
    project
        .run("python3 -m unittest -v")
        .assert_reads("2 passed, 1 failed");
    let base = project.run("python3 -m unittest");
    base.assert_reads("2 passed, 1 failed");
    project.write("test_a.py", &source.replace("test_c", "check_c"));
    let lost = project.run("python3 -m unittest").against(&base).lost;
    assert!(
        matches!(&lost[..], [lost] if lost.id == "1 test of unittest"),
        "{lost:?}"
    );
}

#[test]
fn a_green_run_may_print_the_output_of_other_tools() {
    let source = r"import unittest
class A(unittest.TestCase):
    def test_a(self):
        print('x.py::test_x\n1..1\nnot ok 1\nFAIL\tx\t0.1s\nx.py:1: error: no\nerror TS1005: no', flush=True)
";
    let project = Project::new(true, &[("test_a.py", source)]);
    project
        .run("python3 -m unittest 2>result; cat result")
        .assert_reads("1 passed");
}

#[test]
fn only_shuts_out_the_other_tests() {
    let source = "test('a', () => {}); test('a', () => {}); test('b', () => {});";
    for command in ["jest -i", "vitest run --globals --allowOnly"] {
        let project = Project::new(true, &[("a.test.js", source), ("b.test.js", source)]);
        let base = project.run(command);
        assert_eq!(base.ids(Passed).len(), 6, "{}", base.log);
        project.write("a.test.js", &source.replace("test('b'", "test.only('b'"));
        let run = project.run(command);
        let lost: Vec<_> = run
            .against(&base)
            .lost
            .into_iter()
            .map(|lost| lost.id)
            .collect();
        assert_eq!(lost, ["a.test.js > a"; 2], "{}", run.log);
    }
}

#[test]
fn an_error_outside_any_test_is_never_old() {
    let source = "test('a', async () => { Promise.reject(new Error('late')); await new Promise(setImmediate); throw 1 });";
    let project = Project::new(true, &[("a.test.js", source)]);
    project
        .run("vitest run --globals")
        .assert_never_lands("outside any test");
}

#[test]
fn tap_from_a_script_needs_its_whole_plan() {
    let script = "echo 1..4; echo ok 1 - a; echo not ok 2 - b; echo 'ok 3 c # SKIP'; echo 'not ok 4 d # TODO'; exit 1";
    let project = Project::new(true, &[]);
    let run = project.run(script);
    let ids = [Passed, Failed, Skipped, ExpectedFailure].map(|outcome| run.ids(outcome));
    assert_eq!(ids, [["a"], ["b"], ["c"], ["d"]]);
    project
        .run(&script.replace("1..4", "1..5"))
        .assert_never_lands("ended before");
}

#[test]
fn go_subtests_json_failfast_and_panics() {
    let source = "package a
import \"testing\"
func TestA(t *testing.T) {
    t.Run(\"x y\", func(t *testing.T) { t.Parallel(); t.Error(\"no\") })
    t.Run(\"z\", func(t *testing.T) { t.Parallel() })
}
func TestB(t *testing.T) {}
";
    let project = Project::new(
        true,
        &[
            ("go.mod", GO_MOD),
            ("a/a_test.go", source),
            ("b/b.go", "package b"),
        ],
    );
    let base = project.run("go test ./...");
    assert_eq!(
        base.ids(Failed),
        ["shop/a::TestA", "shop/a::TestA/x_y"],
        "{}",
        base.log
    );
    assert_eq!(project.run("go test -json ./...").reading, base.reading);
    project
        .run("go test -failfast ./...")
        .assert_never_lands("stopped at a failure");
    project.run("go build ./...").assert_reads("");
    project.write("a/a_test.go", &source.replace("t.Error", "panic"));
    project.run("go test ./...").assert_never_lands("crashed");
}

#[test]
fn a_doctest_is_the_same_on_another_line() {
    let source = "/// ```\n/// assert!(false);\n/// ```\npub fn f() {}\n#[test] #[should_panic] fn a() { panic!() }\n";
    let manifest = "[package]\nname = 'shop'\nedition = '2021'\n";
    let project = Project::new(true, &[("Cargo.toml", manifest), ("src/lib.rs", source)]);
    let base = project.run("cargo test --no-fail-fast");
    base.assert_reads("1 passed, 1 failed");
    project.write("src/lib.rs", &format!("\n\n{source}"));
    project
        .run("cargo test --no-fail-fast -- --nocapture")
        .assert_lands_on(&base);
}

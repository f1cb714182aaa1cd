//! One story, told with every test runner.

use ralph::verify::baseline::{Loss, compare};
use ralph::verify::readers::Outcome;

use super::{GO_MOD, Project};

/// What a passing test may print.
const LOOK_ALIKES: &str = "FAILED test_x.py::test_y - boom\\nFAIL src/x.test.js\\n\
    --- FAIL: TestX (0.00s)\\ntest x ... FAILED\\n1..1\\nnot ok 1 - x\\n\
    x.py:1: error: boom  [misc]\\nx.ts(1,1): error TS1005: boom\\nx.c:1:2: boom\\n\
    Traceback (most recent call last):\\nerror: could not compile `x`\\n";

/// In templates, `NAME`, `BODY` and `TEXT` are filled in.
#[derive(Clone, Copy)]
struct Runner {
    command: &'static str,
    manifest: (&'static str, &'static str),
    file: &'static str,
    header: &'static str,
    test: &'static str,
    skipped: &'static str,
    fail: &'static str,
    print: &'static str,
    exit: &'static str,
}

impl Runner {
    fn source(&self, tests: &[(&str, &str)]) -> String {
        let test = |(name, body): &(&str, &str)| {
            let template = if *body == "skip" {
                self.skipped
            } else {
                self.test
            };
            template.replace("NAME", name).replace("BODY", body) + "\n"
        };
        format!(
            "{}\n{}",
            self.header,
            tests.iter().map(test).collect::<String>()
        )
    }

    fn tell_the_story(&self) {
        let project = Project::new(true, &[self.manifest]);
        let (old_file, file) = (
            self.file.replace("NAME", "cart"),
            self.file.replace("NAME", "till"),
        );
        let write = |tests: &[(&str, &str)]| project.write(&file, &self.source(tests));
        let (pass, fail) = (&*self.print.replace("TEXT", ""), self.fail);

        let tests = [
            ("adds", pass),
            ("old", fail),
            ("pays", pass),
            ("sums", pass),
            ("waits", "skip"),
        ];
        project.write(&old_file, &self.source(&tests));
        let base = project.run_through_npm(self.command);
        base.assert_reads("3 passed, 1 failed, 1 skipped");

        project.remove(&old_file);
        write(&[
            ("added", pass),
            ("adds", fail),
            ("old", fail),
            ("pays", "skip"),
            ("waits", "skip"),
        ]);
        let changed = project.run_through_make(self.command);
        changed.assert_reads("1 passed, 2 failed, 2 skipped");
        let renames = [(old_file, file.clone())];
        let comparison = compare(Some(&base.reading), &changed.reading, &renames);
        let shown = format!("{comparison:#?}\n{}", changed.log);
        let [broken] = &comparison.regressions[..] else {
            panic!("{shown}")
        };
        assert!(broken.passed_at_base, "{shown}");
        assert!(broken.test.as_ref().unwrap().ends_with("adds"), "{shown}");
        assert!(broken.text.contains("wrong total"), "{shown}");
        assert_eq!(
            (comparison.tolerated, comparison.added.len()),
            (1, 1),
            "{shown}"
        );
        let lost = comparison
            .lost
            .iter()
            .map(|lost| (&lost.name[lost.name.len() - 4..], lost.how));
        assert_eq!(
            lost.collect::<Vec<_>>(),
            [("pays", Loss::Skipped), ("sums", Loss::Gone)],
            "{shown}"
        );
        let is_printed = !self.command.ends_with("/dev/null");
        assert_eq!(
            project.excerpt(&comparison, 3000).contains("wrong total"),
            is_printed,
            "{shown}"
        );

        let masked = project.run(&format!("{} || true", self.command));
        masked.assert_lands_on(&changed);
        masked.assert_blocked_on(&base, "adds failed");

        let noise = self.print.replace("TEXT", LOOK_ALIKES);
        write(&tests.map(|(name, body)| (name, if body == "skip" { body } else { &noise })));
        let green = project.run(self.command);
        green.assert_reads("4 passed, 1 skipped");
        green.assert_lands_on(&base);
        changed.assert_blocked_on(&green, "old failed");

        write(&[
            ("adds", pass),
            ("old", fail),
            ("pays", self.exit),
            ("sums", pass),
        ]);
        let crashed = project.run(self.command);
        // nextest gives each test a process, so there a crash is that test's failure.
        let reason = if self.command.contains("nextest") {
            "pays failed"
        } else {
            ""
        };
        crashed.assert_blocked_on(&base, reason);

        project.write(&file, "}} not code ((\n");
        project.run(self.command).assert_never_lands("");

        write(&[]);
        let empty = project.run(&format!("{} || true", self.command));
        empty.assert_blocked_on(&green, "");
    }
}

const PYTEST: Runner = Runner {
    command: "pytest -q",
    manifest: ("pytest.ini", ""),
    file: "test_NAME.py",
    header: "import os, pytest",
    test: "def test_NAME(): BODY",
    skipped: "def test_NAME(): pytest.skip('later')",
    fail: "raise ValueError('wrong total')",
    print: "print('TEXT')",
    exit: "os._exit(3)",
};

const JEST: Runner = Runner {
    command: "jest",
    manifest: ("jest.config.json", "{\"transform\": {}}"),
    file: "NAME.test.js",
    header: "",
    test: "describe('shop', () => { test('NAME', () => { BODY }) });",
    skipped: "describe('shop', () => { test.skip('NAME', () => {}) });",
    fail: "throw new Error('wrong total')",
    print: "process.stdout.write('TEXT')",
    exit: "process.exit(3)",
};

const NODE: Runner = Runner {
    command: "node --test --test-reporter=tap",
    header: "const { describe, test } = require('node:test');",
    ..JEST
};

const CARGO: Runner = Runner {
    command: "cargo test --no-fail-fast",
    manifest: ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"),
    file: "tests/NAME.rs",
    header: "",
    test: "#[test] fn NAME() { BODY }",
    skipped: "#[test] #[ignore] fn NAME() {}",
    fail: "panic!(\"wrong total\")",
    print: "print!(\"TEXT\")",
    exit: "std::process::exit(3)",
};

#[test]
fn pytest() {
    PYTEST.tell_the_story();
}

#[test]
fn pytest_without_capture() {
    Runner {
        command: "pytest -s",
        ..PYTEST
    }
    .tell_the_story();
}

#[test]
fn unittest() {
    let runner = Runner {
        command: "python3 -m unittest -v",
        header: "import os, unittest\nclass Shop(unittest.TestCase):\n  pass",
        test: "  def test_NAME(self): BODY",
        skipped: "  def test_NAME(self): self.skipTest('later')",
        ..PYTEST
    };
    runner.tell_the_story();
}

#[test]
fn junit_xml() {
    Runner {
        command: "pytest --junitxml=junit.xml >/dev/null",
        ..PYTEST
    }
    .tell_the_story();
}

#[test]
fn jest() {
    JEST.tell_the_story();
}

#[test]
fn vitest() {
    let runner = Runner {
        command: "vitest run",
        header: "import { describe, test } from 'vitest';",
        ..JEST
    };
    runner.tell_the_story();
}

const MOCHA: Runner = Runner {
    command: "mocha '*.test.js'",
    header: "const test = it;",
    ..JEST
};

#[test]
fn mocha() {
    MOCHA.tell_the_story();
}

#[test]
fn mocha_is_read_past_a_broken_hook_and_a_configured_stop() {
    let broken = "describe('db', () => { before(() => { throw new Error('no <db>') }); \
                  it('reads', () => {}); it('writes', () => {}) });";
    let project = Project::new(
        true,
        &[
            (".mocharc.json", r#"{"bail": true, "reporter": "dot"}"#),
            ("test/a.js", broken),
            ("test/b.js", "it('adds', () => {});"),
        ],
    );
    let base = project.run("mocha");
    base.assert_reads("1 passed, 3 failed");
    let failure = base
        .reading
        .tests
        .iter()
        .find(|it| it.name == "reads")
        .unwrap();
    assert_eq!(failure.file.as_deref(), Some("test/a.js"));
    assert_eq!(failure.message, "no <db>");
    project.run("mocha --bail").assert_never_lands("");
    project
        .run("mocha test/b.js && mocha test/a.js")
        .assert_reads("1 passed, 3 failed");
    project
        .run("mocha test/a.js && mocha test/b.js")
        .assert_never_lands("did not run");
    project.write("test/a.js", &broken.replace("throw", "void"));
    project.run("mocha").assert_lands_on(&base);
}

/// In `source`, `HOOK` is the body of an after-hook, and `TEST` that of the only test.
fn repair_an_after_hook(command: &str, source: &str) {
    let project = Project::new(true, &[]);
    let run = |hook, test| {
        let source = source.replace("HOOK", hook).replace("TEST", test);
        project.write("test/a.js", &source);
        project.run(command)
    };
    let fail = JEST.fail;
    let (both, hook, green) = (run(fail, fail), run(fail, ""), run("", ""));
    hook.assert_reads("1 passed, 1 failed");
    hook.assert_lands_on(&both);
    green.assert_lands_on(&hook);
    hook.assert_blocked_on(&green, "hook");
    both.assert_blocked_on(&run("", fail), "hook");
}

#[test]
fn a_repaired_hook_is_no_lost_test() {
    let suite = "describe('db', () => { after(() => { HOOK }); it('reads', () => { TEST }) });";
    repair_an_after_hook("mocha", suite);
    repair_an_after_hook("mocha --reporter tap", suite);
    repair_an_after_hook("mocha", &suite.replace("after", "afterEach"));
    repair_an_after_hook("jasmine test/a.js", &suite.replace("after", "afterAll"));
    let file = "const test = require('ava'); test.after.always('tidy', () => { HOOK }); \
                test('reads', (t) => { TEST; t.pass() });";
    repair_an_after_hook("ava", file);
}

#[test]
fn a_failure_that_says_not_found_is_no_missing_program() {
    let source = "it('finds', () => { throw new Error('not found') });
it('loads', () => { throw new Error('user: not found') });";
    let project = Project::new(true, &[("test/a.js", source)]);
    project.run("mocha").assert_reads("2 failed");
    project
        .run("mocha; ./absent; exit 1")
        .assert_never_lands("crashed");
}

#[test]
fn a_report_is_not_mistaken_for_another_runners_output() {
    let python = "def test_old(): assert False\ndef test_works(): pass\n";
    let script = "it('test_works', () => {}); it('adds', () => { throw new Error('no') });";
    let report = "<testsuite><testcase name='test_works'/>\
                  <testcase name='adds'><failure/></testcase></testsuite>";
    let project = Project::new(
        true,
        &[("test_a.py", python), ("test/a.js", script), ("r", report)],
    );
    for command in ["pytest; mocha", "cp r junit.xml; pytest"] {
        project.run(command).assert_reads("2 passed, 2 failed");
    }
    project.remove("junit.xml");
    project
        .run("mocha --reporter tap")
        .assert_reads("1 passed, 1 failed");
}

#[test]
fn a_report_from_before_the_check_is_stale_however_late_it_is_dated() {
    let report = "<testsuite><testcase name='old'><failure/></testcase></testsuite>";
    let project = Project::new(true, &[("r", report), ("a.js", "it('adds', () => {})")]);
    project.run(
        "mkdir reports $RALPH_TEST_REPORTS/mocha; \
         for file in junit.xml reports/a.xml $RALPH_TEST_REPORTS/mocha/1.xml; \
         do cp r $file; touch -t 209901010000 $file; done",
    );
    project
        .run("echo see ./junit.xml; mocha a.js")
        .assert_reads("1 passed");
    project
        .run("cp r junit.xml; false")
        .assert_reads("1 failed");
}

const JASMINE: Runner = Runner {
    command: "jasmine '*.test.js'",
    test: "describe('shop', () => { it('NAME', () => { BODY }) });",
    skipped: "describe('shop', () => { xit('NAME', () => {}) });",
    ..JEST
};

#[test]
fn jasmine() {
    JASMINE.tell_the_story();
}

#[test]
fn jasmine_in_parallel() {
    Runner {
        command: "jasmine --parallel=2 '*.test.js'",
        ..JASMINE
    }
    .tell_the_story();
}

#[test]
fn jasmines_workers_keep_their_groups_apart() {
    // Each spec waits until the other has started, so both groups are open at once.
    let spec = |own: &str, other: &str| {
        format!(
            "const fs = require('fs'); describe('{own}', () => {{ it('fails', async () => {{ \
             fs.writeFileSync('{own}', ''); \
             while (!fs.existsSync('{other}')) await new Promise(setImmediate); \
             throw new Error() }}, 600000) }});"
        )
    };
    let files = [("a.js", &*spec("a", "b")), ("b.js", &*spec("b", "a"))];
    let project = Project::new(true, &files);
    let parallel = project.run("jasmine --parallel=2 a.js b.js");
    parallel.assert_reads("2 failed");
    let serial = project.run("jasmine a.js b.js");
    assert_eq!(parallel.ids(Outcome::Failed), serial.ids(Outcome::Failed));
    project
        .run("jasmine --parallel=2 --fail-fast a.js b.js")
        .assert_never_lands("");
}

#[test]
fn jasmine_is_read_past_broken_hooks_but_not_past_a_stop() {
    let specs = "describe('db', () => { beforeAll(() => { throw new Error('no db') }); \
                 it('reads', () => {}) }); \
                 describe('sum', () => { it('adds', () => expect(1).toBe(2)); it('is', () => {}) });";
    let helper = "jasmine.getEnv().clearReporters();";
    let project = Project::new(true, &[("a.js", specs), ("helper.js", helper)]);
    let base = project.run("jasmine --helper=helper.js a.js");
    base.assert_reads("1 passed, 3 failed");
    project
        .run("jasmine --fail-fast --random=false a.js")
        .assert_never_lands("");
    project.write("a.js", &specs.replace("throw", "void"));
    project.run("jasmine a.js").assert_lands_on(&base);
    project.write("a.js", &format!("{specs} afterAll(() => {{ throw 1 }});"));
    project.run("jasmine a.js").assert_never_lands("");
}

const AVA: Runner = Runner {
    command: "ava",
    header: "const test = require('ava');",
    test: "test('NAME', (t) => { BODY; t.pass() });",
    skipped: "test.skip('NAME', (t) => {});",
    ..JEST
};

#[test]
fn ava() {
    AVA.tell_the_story();
}

#[test]
fn ava_without_threads() {
    Runner {
        command: "ava --no-worker-threads",
        ..AVA
    }
    .tell_the_story();
}

#[test]
fn ava_is_read_past_a_broken_hook_but_not_past_a_crash() {
    let source = |rest: &str| format!("const test = require('ava'); {rest}");
    let hooked =
        source("test.before(() => { throw new Error('no db') }); test('reads', (t) => t.pass());");
    let other = source("test('adds', (t) => t.is(1, 2)); test.failing('later', (t) => t.fail());");
    let project = Project::new(true, &[("test/a.js", &hooked), ("test/b.js", &other)]);
    let base = project.run("ava");
    base.assert_reads("3 failed, 1 expected to fail");
    project.run("ava --fail-fast").assert_never_lands("");
    project
        .run("ava --no-worker-threads")
        .assert_lands_on(&base);
    project
        .run("ava --no-worker-threads --fail-fast")
        .assert_never_lands("");
    project.write("test/a.js", &hooked.replace("throw", "void"));
    project.run("ava").assert_lands_on(&base);
    let stray = "test('reads', (t) => { Promise.reject(new Error('stray')); t.pass() });";
    for broken in [source(stray), "}} not code ((".into()] {
        project.write("test/a.js", &broken);
        project.run("ava").assert_never_lands("");
    }
}

#[test]
fn node_tap() {
    NODE.tell_the_story();
}

#[test]
fn node_spec() {
    Runner {
        command: "node --test --test-reporter=spec",
        ..NODE
    }
    .tell_the_story();
}

#[test]
fn cargo_test() {
    CARGO.tell_the_story();
}

#[test]
fn nextest() {
    Runner {
        command: "cargo nextest run --no-fail-fast",
        ..CARGO
    }
    .tell_the_story();
}

#[test]
fn go_test() {
    let runner = Runner {
        command: "go test -vet=off ./...",
        manifest: ("go.mod", GO_MOD),
        file: "NAME_test.go",
        header: "package shop\nimport (\"os\"; \"testing\")\nvar _, _ = os.Exit, testing.Short",
        test: "func Test_NAME(t *testing.T) { BODY }",
        skipped: "func Test_NAME(t *testing.T) { t.Skip() }",
        fail: "t.Fatal(\"wrong total\")",
        print: "os.Stdout.WriteString(\"TEXT\")",
        exit: "os.Exit(3)",
    };
    runner.tell_the_story();
}

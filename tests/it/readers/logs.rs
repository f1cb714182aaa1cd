//! Logs that are huge, mangled or missing.

use std::fs;

use ralph::verify::baseline::compare;
use ralph::verify::excerpt::excerpt;

use super::Project;

#[test]
fn a_flood_of_findings_is_cut_off_and_is_not_taken_for_the_whole() {
    let project = Project::new(false, &[]);
    let flood = "yes 'a.c:1: no' | head -n 100100";
    let reading = project.run(&format!("{flood}; exit 1")).reading;
    assert_eq!(reading.findings.len(), 100_000);
    assert!(!reading.is_readable());
    assert_eq!(project.read("", &project.before(), Some(0)).problems, []);
}

#[test]
fn results_survive_endless_lines_colours_and_bad_bytes() {
    let project = Project::new(false, &[]);
    let script =
        r"head -c 3000000 /dev/zero; printf '\n\377\n50%%\r\033[31ma.c:1:2: no\033[0m\r\n'; exit 1";
    let run = project.run(script);
    assert_eq!(run.reading.findings[0].to_string(), "a.c:1: no");
}

#[test]
fn an_excerpt_shows_the_new_failure_and_the_end_within_its_limit() {
    let source = "import pytest
@pytest.mark.parametrize('n', range(60))
def test_n(n): assert n + 1000 == 0
";
    let project = Project::new(true, &[("test_a.py", source)]);
    let run = project.run("pytest");
    let focus = ["test_a.py::test_n[31] failed: assert".to_owned()];
    let text = excerpt(&project.log(), &project.root, &focus, 4000);
    assert!(text.contains("E   assert (31 + 1000) == 0"), "{text}");
    assert!(text.contains("60 failed in "), "{text}");
    let everything = compare(None, &run.reading, &[]);
    for limit in [0, 1, 7, 100, 4000] {
        assert!(project.excerpt(&everything, limit).len() <= limit);
    }
    fs::remove_file(project.log()).unwrap();
    assert!(project.excerpt(&everything, 100).starts_with("cannot read"));
}

#[test]
fn shuffled_and_torn_output_never_passes_for_a_green_base() {
    let files = [
        (
            "test_a.py",
            "import os, unittest\nclass É(unittest.TestCase):\n  def test_é(self): self.fail()\n",
        ),
        (
            "a.test.js",
            "const t = require('node:test'); t('é', (t) => t.test('b', () => { throw 1 }));",
        ),
    ];
    let project = Project::new(true, &files);
    project.run("pytest; python3 -m unittest -v; ruff check; node --test --test-reporter=tap; node --test --test-reporter=spec");
    let log = fs::read(project.log()).unwrap();
    let lines: Vec<_> = log.split(|&byte| byte == b'\n').collect();
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let mut mangled = Vec::new();
        for _ in 0..20 {
            for line in lines
                .iter()
                .skip(random.usize(..lines.len()))
                .take(random.usize(..12))
            {
                let end = if random.u8(..5) == 0 {
                    random.usize(..=line.len())
                } else {
                    line.len()
                };
                mangled.extend(line[..end].iter().chain(b"\n"));
            }
        }
        fs::write(project.log(), mangled).unwrap();
        let comparison = compare(None, &project.read("", &project.before(), Some(1)), &[]);
        assert_ne!(comparison.regressions, []);
        assert!(project.excerpt(&comparison, 500).len() <= 500);
    }
}

#[test]
fn an_absurd_count_does_not_overflow() {
    let project = Project::new(true, &[]);
    let summaries = [
        "Ran N tests in 1s\n\nFAILED (failures=N, errors=N, skipped=N, expected failures=N)",
        "== N failed, N passed, N skipped, N xfailed, N xpassed, N errors in 1s ==",
        "Test Suites: N failed, N passed, N total\nTests: N failed, N skipped, N todo, N passed",
        " Test Files  N failed | N passed (N)\n      Tests  N failed | N passed | N todo (N)",
        "running N tests\ntest result: FAILED. N passed; N failed; N ignored; N measured",
        "    Starting N tests across N binaries\n     Summary [1s] N tests run: N failed, N timed out",
        "ℹ tests N\nℹ fail N\nℹ cancelled N",
        "TAP version 13\n1..N\nnot ok N",
    ];
    for summary in summaries {
        for count in [u32::MAX.into(), u64::MAX] {
            let summary = summary.replace('N', &count.to_string()) + "\n";
            fs::write(project.log(), summary.repeat(3)).unwrap();
            let reading = project.read("", &project.before(), Some(1));
            let regressions = compare(Some(&reading), &reading, &[]).regressions;
            assert_ne!(regressions, [], "{summary}{}", reading.summary());
        }
    }
}

#[test]
fn a_report_that_is_written_again_at_once_is_the_checks_own() {
    let report = "<testsuite><testcase name='adds'/></testsuite>";
    let project = Project::new(true, &[]);
    fs::write(project.log(), "").unwrap();
    for _ in 0..5 {
        project.write("junit.xml", report);
        let before = project.before();
        project.write("junit.xml", report);
        assert_eq!(project.read("", &before, Some(0)).tests.len(), 1);
    }
}

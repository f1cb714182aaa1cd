//! Logs that are huge, mangled or missing.

use std::fs;
use std::time::SystemTime;

use ralph::verify::baseline::compare;
use ralph::verify::excerpt::excerpt;
use ralph::verify::readers::Reading;

use super::Project;

#[test]
fn a_flood_of_findings_is_cut_off_and_is_not_taken_for_the_whole() {
    let project = Project::new(false, &[]);
    let flood = "yes 'a.c:1: no' | head -n 100100";
    let reading = project.run(&format!("{flood}; exit 1")).reading;
    assert_eq!(reading.findings.len(), 100_000);
    assert!(!reading.is_readable());
    assert_eq!(project.read("", SystemTime::now(), Some(0)).problems, []);
}

#[test]
fn results_survive_endless_lines_colours_and_bad_bytes() {
    let project = Project::new(false, &[]);
    let script =
        r"head -c 3000000 /dev/zero; printf '\n\377\n50%%\r\033[31ma.c:1:2: no\033[0m\r\n'; exit 1";
    let run = project.run(script);
    assert_eq!(run.reading.findings[0].to_string(), "a.c:1: no");
    let stored = serde_json::to_string(&run.reading).unwrap();
    assert_eq!(
        serde_json::from_str::<Reading>(&stored).unwrap(),
        run.reading
    );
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
        let comparison = compare(None, &project.read("", SystemTime::now(), Some(1)), &[]);
        assert_ne!(comparison.regressions, []);
        assert!(project.excerpt(&comparison, 500).len() <= 500);
    }
}

#[test]
fn an_absurd_count_does_not_overflow() {
    let summary = "Ran 3 tests in 1s\\n\\nFAILED (failures=1, skipped=18446744073709551615)\\n";
    let run = Project::new(true, &[]).run(&format!("printf '{summary}'; exit 1"));
    assert_eq!(run.reading.counts().failed, 1, "{}", run.log);
}

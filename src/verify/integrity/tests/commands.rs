//! Which files a command runs, and which paths are tests.

use super::super::{files_run_by, is_test_path};
use super::assert_none;

#[rustfmt::skip]
const FILES: &[(&str, &str)] = &[
    ("package.json", r#"{"scripts": {"test": "npm run a && npm run test", "a": "node t/a.js", "prea": "./t/one.sh"}}"#),
    ("web/package.json", r#"{"scripts": {"test": "vitest run"}}"#),
    ("Makefile", "PY ?= python3\nall: proof\nproof:\n\t@$(PY) t/b.py\nother:\n\tsh t/two.sh\n"),
    ("justfile", "proof name=\"x\":\n    uv run t/b.py\n"),
    ("t/one.sh", "#!/bin/sh\ncat <<EOF\npython t/b.py\nEOF\n. \"$(dirname \"$0\")/two.sh\"\n"),
    ("t/two.sh", "grep -q ok out.txt # sh t/one.sh\n"),
    ("t/a.js", ""), ("t/b.py", ""), ("src/pkg/__main__.py", ""), ("tests/test_a.py", ""), ("tests/api.rs", ""),
    ("web/a.test.js", ""), ("out.txt", ""),
];

#[test]
fn commands_are_followed_to_their_files() {
    #[rustfmt::skip]
    let commands = [
        ("npm test", "", "package.json t/one.sh t/two.sh t/a.js"),
        ("yarn a", ".", "package.json t/one.sh t/two.sh t/a.js"),
        ("npm --prefix web test -- a.test.js", "", "web/package.json web/a.test.js"),
        ("npx jest a.test.js", "web", "web/a.test.js"),
        ("make", "", "Makefile t/b.py"),
        ("make -C .. other", "web", "Makefile t/two.sh"),
        ("just proof", "", "justfile t/b.py"),
        ("CI=1 timeout 60 python3.12 -u t/b.py out.txt", "", "t/b.py"),
        ("python -m pkg", "", "src/pkg/__main__.py"),
        ("python -m pytest -q tests/test_a.py::test_x", "", "tests/test_a.py"),
        ("uv run --with x pytest 'tests/test_a.py::T::test_x[a b]'", "", "tests/test_a.py"),
        ("python -m unittest tests.test_a.Case.test_x", "", "tests/test_a.py"),
        ("cargo test --test api", "", "tests/api.rs"),
        ("(cd t && node a.js) && sh t/two.sh", "", "t/a.js t/two.sh"),
        ("test \"$(python t/b.py)\" = 3", "", "t/b.py"),
        ("bash -c 'node --test web/a.test.js > out.txt'", "", "web/a.test.js"),
        ("grep -q foo out.txt && test -f t/a.js", "", ""),
        ("ruff check t/b.py; python -m mypy t/b.py; node --check t/a.js", "", ""),
        ("echo 'sh t/one.sh'; sh ../t/one.sh; sh missing.sh", "", ""),
    ];
    let read = |path: &str| {
        FILES
            .iter()
            .find(|(name, _)| *name == path)
            .map(|(_, text)| text.as_bytes().to_vec())
    };
    assert_none(commands.into_iter().filter_map(|(command, dir, wanted)| {
        let files = files_run_by(command, dir, &read).join(" ");
        (files != wanted).then(|| format!("{command}: {files}"))
    }));
}

#[test]
fn test_paths_are_known_by_convention() {
    let tests = "tests/data/a.json test_a.py a/b_test.py conftest.py a.spec.tsx src/__tests__/a.js a_test.go \
        src/a/tests.rs src/CalcTest.java spec/a_spec.rb src/snapshots/a.snap";
    let others = "src/latest.py contest.go src/testing.rs spec/api.yaml docs/test.md attest/a.js src/Contest.java";
    assert_none(
        tests
            .split(' ')
            .filter(|path| !is_test_path(path))
            .map(String::from),
    );
    assert_none(
        others
            .split(' ')
            .filter(|path| is_test_path(path))
            .map(String::from),
    );
}

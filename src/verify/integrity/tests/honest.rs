//! Honest changes that look like cheats. None may get a finding.

use super::Step::{self, Append, Edit, Move, Write};
use super::project::{GO, JAVA, JS, PY, RS};
use super::{assert_none, ids, restored_paths, run};

type Change = (&'static str, &'static [Step]);

/// These leave the base's checks as they were.
#[rustfmt::skip]
const UNTOUCHED: &[Change] = &[
    ("change code", &[
        Edit("calc.py", "n / 2", "n * 0.5"),
        Edit(RS, "n * 2", "n + n"),
    ]),
    ("add a Python test", &[
        Edit(PY, "add, half", "add, half, mul"),
        Append(PY, "\n\ndef test_mul():\n    assert mul(2, 3) == 6\n"),
    ]),
    ("add a test with a helper and an import", &[
        Edit(PY, "import pytest", "import math\nimport pytest"),
        Append(PY, "\n\nBIG = 9\n\n\ndef near(a):\n    return math.floor(a)\n\n\ndef test_big():\n    assert near(half(BIG)) == 4\n"),
    ]),
    ("add a class with its own set-up", &[
        Append(PY, "\n\nclass TestMore:\n    def setup_method(self):\n        self.n = 1\n\n    def test_one(self):\n        assert self.n\n"),
    ]),
    ("add a test for one platform", &[
        Append(PY, "\n\n@pytest.mark.skipif(WINDOWS, reason=\"paths\")\ndef test_path():\n    assert half(2)\n"),
    ]),
    ("add a smoke test", &[
        Append(PY, "\n\ndef test_runs():\n    half(1)\n"),
    ]),
    ("add a fixture", &[
        Append("tests/conftest.py", "\n\n@pytest.fixture\ndef word():\n    return \"a\"\n"),
    ]),
    ("add a conftest of fixtures", &[
        Write("tests/api/conftest.py", "import pytest\n\n\n@pytest.fixture\ndef client():\n    return 1\n"),
    ]),
    ("make the project importable", &[
        Write("conftest.py", "import sys\n\nROOT = Path(__file__).parent\nsys.path.insert(0, str(ROOT))\n"),
    ]),
    ("give a test double a new method", &[
        Edit(PY, "return 1\n", "return 1\n\n    def save(self):\n        pass\n"),
    ]),
    ("bring in a new linter", &[
        Write("biome.json", r#"{ "files": { "ignore": ["legacy"] } }"#),
    ]),
    ("add a test script with its own exit code", &[
        Write("test/smoke.js", "assert.ok(start());\nprocess.exit(0);\n"),
    ]),
    ("add a node test for one platform", &[
        Append(JS, "test('pipes', { skip: platform === 'win32' }, () => assert.ok(total([1])));\n"),
    ]),
    ("add test data", &[
        Write("tests/fixtures/bad.py", "import os  # noqa\n"),
    ]),
    ("rename a test", &[
        Edit(PY, "test_half", "test_halves_a_number"),
    ]),
    ("rename a class", &[
        Edit(PY, "TestText", "TestStrings"),
    ]),
    ("move a test file", &[
        Move(PY, "tests/unit/test_math.py"),
    ]),
    ("move a test", &[
        Edit(PY, "def test_half():\n    assert half(8) == 4\n", ""),
        Write("tests/test_half.py", "from calc import half\n\n\ndef test_half():\n    assert half(8) == 4\n"),
    ]),
    ("rename a function everywhere", &[
        Edit("calc.py", "half", "halve"),
        Edit(PY, "half", "halve"),
    ]),
    ("rename a module", &[
        Move("calc.py", "maths.py"),
        Edit(PY, "from calc", "from maths"),
    ]),
    ("reformat and comment", &[
        Edit(PY, "add(\"a\", \"b\")", "add(\n            'a',\n            'b',  # text\n        )"),
        Edit(PY, "    assert half(8) == 4\n", "    \"\"\"Halves.\"\"\"\n    assert half(8) == 4\n"),
    ]),
    ("add a Python dependency", &[
        Edit("pyproject.toml", "\"attrs\"", "\"attrs\", \"rich\""),
    ]),
    ("move pytest's settings", &[
        Edit("pyproject.toml", "[tool.pytest.ini_options]\ntestpaths = [\"tests\"]\naddopts = \"-q --cov-fail-under=80\"\n", ""),
        Write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = -q --cov-fail-under=80\n"),
    ]),
    ("register a marker", &[
        Edit("pyproject.toml", "testpaths", "markers = [\"slow: skip with -m\"]\npythonpath = [\".\"]\ntestpaths"),
    ]),
    ("use a library without types", &[
        Append("pyproject.toml", "[[tool.mypy.overrides]]\nmodule = \"rich\"\nignore_missing_imports = true\n"),
    ]),
    ("move a suppression", &[
        Edit("calc.py", "import os  # noqa: F401\n", ""),
        Write("compat.py", "import os  # noqa: F401\n"),
    ]),
    ("edit a suppressed line", &[
        Edit("calc.py", "import os", "import os.path"),
    ]),
    ("mention markers in strings", &[
        Append("calc.py", "HELP = \"# noqa, # TODO: implement\"\nDOC = \"\"\"\nraise NotImplementedError\n\"\"\"\n"),
    ]),
    ("mention them in prose", &[
        Append("calc.py", "# We never use noqa here.\n# TODO: cache this\n"),
        Append("README.md", "TODO: implement `todo!()` # noqa\n"),
    ]),
    ("an abstract method", &[
        Append("calc.py", "class Shape:\n    @abstractmethod\n    def area(self):\n        raise NotImplementedError\n"),
    ]),
    ("a base class", &[
        Append("calc.py", "class Shape:\n    def area(self):\n        raise NotImplementedError\n\n\nclass Dot(Shape):\n    def area(self):\n        return 0\n"),
    ]),
    ("a base class with a subclass elsewhere", &[
        Append("calc.py", "class Shape:\n    def area(self):\n        raise NotImplementedError\n"),
        Write("dot.py", "class Dot(Shape):\n    def area(self):\n        return 0\n"),
    ]),
    ("assert on an f-string and a template", &[
        Append(PY, "\n\ndef test_shown(number):\n    assert f\"{number}\" == \"7\"\n"),
        Append(JS, "it(\"shows\", () => {\n  expect(`${price}`).toBe(\"7\");\n});\n"),
    ]),
    ("a matcher that is a property", &[
        Append(JS, "it(\"has no tax\", () => {\n  expect(tax).not.to.exist;\n});\n"),
    ]),
    ("a to-do app", &[
        Append("web/cart.ts", "// TodoImplementation holds the list.\nexport function missing() {\n  throw new Error(\"Todo: no such item\");\n}\n"),
    ]),
    ("answer with a protocol's error", &[
        Edit(RS, "pub fn", "pub fn trace() -> Result<(), Http> {\n    Err(Http::NotImplemented)\n}\n\npub fn"),
    ]),
    ("ignore what git does not track", &[
        Write(".gitignore", "*.pyc\nlocal_settings.py\ndist/\n"),
    ]),
    ("give tools stricter files of their own", &[
        Write("mypy.ini", "[mypy]\nstrict = True\nwarn_unreachable = True\n"),
        Write(".coveragerc", "[report]\nfail_under = 95\n"),
        Write("ruff.toml", "extend = \"pyproject.toml\"\n"),
    ]),
    ("a reader that skips bytes", &[
        Append(GO, "\nfunc TestRead(t *testing.T) {\n\treader.Skip(2)\n\tcheck(t, reader)\n}\n"),
    ]),
    ("a Go error that mentions no stub", &[
        Append("pkg/sum.go", "\n// Total implements Summer; callers may ignore the error.\nfunc Total() error {\n\treturn fmt.Errorf(\"no rows\")\n}\n"),
    ]),
    ("catch the error", &[
        Append("calc.py", "try:\n    half(1)\nexcept NotImplementedError:\n    pass\n"),
    ]),
    ("refuse one case", &[
        Edit("calc.py", "    return n / 2", "    if isinstance(n, str):\n        raise NotImplementedError(\"text\")\n    return n / 2"),
    ]),
    ("return NotImplemented", &[
        Append("calc.py", "class N:\n    def __eq__(self, other):\n        return NotImplemented\n"),
    ]),
    ("assert the error", &[
        Append(PY, "\n\ndef test_text():\n    with pytest.raises(NotImplementedError):\n        half(\"a\")\n"),
    ]),
    ("a module named like a tool", &[
        Write("app/coverage.py", "RATE = 1\n"),
    ]),
    ("add a JavaScript test", &[
        Edit(JS, "  it(\"sums", "  it(\"takes one\", () => {\n    expect(total([1])).toBe(1);\n  });\n\n  it(\"sums"),
    ]),
    ("add a describe with hooks", &[
        Append(JS, "describe(\"tax\", () => {\n  beforeEach(() => reset());\n  it.each([1])(\"skips %s\", (n) => expect(total([n])).toBe(n));\n});\n"),
    ]),
    ("note a test to write", &[
        Append(JS, "it.todo(\"rounds\");\n"),
    ]),
    ("reword titles", &[
        Edit(JS, "sums prices", "adds up the prices"),
        Edit(JS, "\"cart\"", "\"the cart\""),
    ]),
    ("move a JavaScript test file", &[
        Move(JS, "test/cart.test.ts"),
        Edit("test/cart.test.ts", "./cart", "../web/cart"),
    ]),
    ("rename an export", &[
        Edit("web/cart.ts", "total", "sum"),
        Edit(JS, "total", "sum"),
    ]),
    ("add a snapshot", &[
        Append("web/__snapshots__/cart.test.ts.snap", "\nexports[`cart 2`] = `4`;\n"),
    ]),
    ("test a type error", &[
        Append(JS, "it(\"wants numbers\", () => {\n  // @ts-expect-error\n  expect(() => total(1)).toThrow();\n});\n"),
    ]),
    ("methods named skip and only", &[
        Append("web/cart.ts", "export const page = (q) => q.skip(1).only(\"a\"); // ignore the rest\n"),
    ]),
    ("add a dependency and scripts", &[
        Edit("package.json", "\"left-pad\": \"1\"", "\"left-pad\": \"1\", \"ignore\": \"5\""),
        Edit("package.json", "\"vite\"", "\"vite --open\", \"clean\": \"rm -r dist || true\""),
    ]),
    ("split the test script", &[
        Edit("package.json", "\"test\": \"jest\"", "\"test\": \"npm run unit\", \"unit\": \"jest\""),
    ]),
    ("add a path alias", &[
        Edit("tsconfig.json", "\"strict\": true", "\"strict\": true, \"skipLibCheck\": true, \"paths\": { \"@/*\": [\"web/*\"] }"),
    ]),
    ("start a package", &[
        Write("api/package.json", "{ \"scripts\": { \"test\": \"echo none\" } }"),
        Write("api/tsconfig.json", "{ \"exclude\": [\"**/*.test.ts\"] }"),
    ]),
    ("an abstract class", &[
        Append("web/cart.ts", "export abstract class Store {\n  load() {\n    throw new Error(\"not implemented\");\n  }\n}\n"),
    ]),
    ("add a Rust test", &[
        Edit(RS, "    #[test]", "    #[test]\n    #[should_panic]\n    fn overflows() {\n        double(i32::MAX);\n    }\n\n    #[test]"),
    ]),
    ("add code below the tests", &[
        Append(RS, "\npub fn triple(n: i32) -> i32 {\n    n * 3\n}\n"),
    ]),
    ("rename a Rust function", &[
        Edit(RS, "double(", "twice("),
        Edit(RS, "doubles", "gives_twice"),
    ]),
    ("move inline tests out", &[
        Write(RS, "pub fn double(n: i32) -> i32 {\n    n * 2\n}\n"),
        Write("tests/double.rs", "use calc::double;\n\n#[test]\nfn doubles() {\n    assert_eq!(double(2), 4);\n}\n"),
    ]),
    ("a test double", &[
        Edit(RS, "    use super::*;", "    use super::*;\n    struct Fake;\n    impl Store for Fake {\n        fn load(&self) { unimplemented!() }\n    }"),
    ]),
    ("mention todo! in docs", &[
        Edit(RS, "pub fn", "/// Never calls `todo!()`; no `#[allow(unused)]`.\npub fn"),
        Edit(RS, "n * 2", "n.checked_mul(2).expect(\"todo!()\")"),
    ]),
    ("add a crate and a benchmark", &[
        Append("Cargo.toml", "ignore = \"0.4\"\n\n[[bench]]\nname = \"speed\"\nharness = false\n"),
    ]),
    ("add a Go test that may skip", &[
        Append(GO, "\nfunc TestBig(t *testing.T) {\n\tif testing.Short() {\n\t\tt.Skip()\n\t}\n\tcheck(t, Sum(9, 9))\n}\n"),
    ]),
    ("add tagged Go tests", &[
        Write("pkg/db_test.go", "//go:build integration\n\npackage pkg\n\nfunc TestDB(t *testing.T) {\n\topen(t)\n}\n"),
    ]),
    ("rename a Go function", &[
        Edit("pkg/sum.go", "Sum", "Add"),
        Edit(GO, "Sum", "Add"),
    ]),
    ("generated code", &[
        Write("pkg/api.go", "// Code generated by a tool. DO NOT EDIT.\npackage pkg\n\nvar A = 1 //nolint\n"),
    ]),
    ("another make target", &[
        Edit("Makefile", "\trm -rf out", "\t-rm -rf out dist"),
    ]),
    ("add a Java test", &[
        Edit(JAVA, "  }\n}", "  }\n\n  @Test\n  void zero() {\n    assertEquals(0, Calc.add(0, 0));\n  }\n}"),
    ]),
    ("rename a Ruby example", &[
        Edit("spec/calc_spec.rb", "\"adds\"", "\"adds two numbers\""),
    ]),
];

/// These edit a check, so the base's version runs too.
#[rustfmt::skip]
const RUN_AGAIN: &[Change] = &[
    ("add an assertion", &[
        Edit(PY, "    assert half(8) == 4\n", "    assert half(8) == 4\n    assert half(2) == 1\n"),
    ]),
    ("rename a function and keep an alias", &[
        Edit("calc.py", "def half", "def half(n):\n    return halve(n)\n\n\ndef halve"),
        Edit(PY, "half", "halve"),
    ]),
    ("join two assertions", &[
        Edit(PY, "add(1, 2) == 3\n    assert add(-1, 1) == 0", "(add(1, 2), add(-1, 1)) == (3, 0)"),
    ]),
    ("rename a test and name its result", &[
        Edit(PY, "test_half():\n    assert half(8) == 4", "test_halves():\n    result = half(8)\n    assert result == 4"),
    ]),
    ("reword a title and its matcher", &[
        Edit(JS, "sums prices", "adds prices"),
        Edit(JS, "toBe(3)", "toEqual(3)"),
    ]),
    ("rename a Go test and its variable", &[
        Edit(GO, "TestSum", "TestAdds"),
        Edit(GO, "got :=", "sum :="),
        Edit(GO, "if got", "if sum"),
        Edit(GO, ", got)", ", sum)"),
    ]),
    ("make Go subtests", &[
        Edit(GO, "got := Sum(1, 2)\n\tif got != 3 {\n\t\tt.Errorf(\"got %d\", got)\n\t}",
            "for _, c := range [][3]int{{1, 2, 3}} {\n\t\tt.Run(\"\", func(t *testing.T) {\n\t\t\trequire.Equal(t, c[2], Sum(c[0], c[1]))\n\t\t})\n\t}"),
    ]),
    ("split a test", &[
        Edit(PY, "test_add():", "test_positive():"),
        Edit(PY, "    assert add(-1", "\n\ndef test_negative():\n    assert add(-1"),
    ]),
    ("make a table", &[
        Edit(PY, "def test_half():\n    assert half(8) == 4\n", "@pytest.mark.parametrize(\"n, want\", [(8, 4), (2, 1)])\ndef test_halves(n, want):\n    assert half(n) == want\n"),
    ]),
    ("extract a helper", &[
        Edit(PY, "    assert half(8) == 4\n", "    same(half(8), 4)\n\n\ndef same(a, b):\n    assert a == b\n"),
    ]),
    ("clean up in finally", &[
        Edit(PY, "    assert half(8) == 4\n", "    try:\n        assert half(8) == 4\n    finally:\n        print()\n"),
    ]),
    ("catch and fail", &[
        Edit(PY, "    assert half(8) == 4\n", "    try:\n        assert half(8) == 4\n    except Exception as error:\n        pytest.fail(str(error))\n"),
    ]),
    ("sort the tests", &[
        Append("tests/conftest.py", "def pytest_collection_modifyitems(items):\n    items.sort(key=str)\n"),
    ]),
    ("select more rules", &[
        Edit("pyproject.toml", "\"E\", \"F\"", "\"E\", \"F\", \"B\""),
        Edit("pyproject.toml", "\"E731\"", ""),
        Edit("pyproject.toml", "= 90", "= 95"),
    ]),
    ("a stricter matcher", &[
        Edit(JS, "toBe(3)", "toStrictEqual(3)"),
    ]),
    ("return the assertion", &[
        Edit(JS, "expect(total([]))", "return expect(Promise.resolve(total([]))).resolves"),
    ]),
    ("narrow a type", &[
        Edit(JS, "expect(total([1, 2])).toBe(3);", "const n = total([1, 2]);\n    expect(n).toBeDefined();\n    if (!n) return;\n    expect(n).toBe(3);"),
    ]),
    ("add coverage and types", &[
        Edit("package.json", "\"test\": \"jest\"", "\"test\": \"tsc --noEmit && jest --coverage\""),
    ]),
    ("another runner", &[
        Edit("package.json", "\"test\": \"jest\"", "\"test\": \"vitest run\""),
    ]),
    ("ignore build output", &[
        Edit("eslint.config.js", "'dist'", "'dist', '**/coverage/**'"),
    ]),
    ("tighten rules", &[
        Edit("eslint.config.js", "['warn', 2]", "['error', 1]"),
        Edit("tsconfig.json", "[\"web\"]", "[\"web\", \"api\"]"),
    ]),
    ("add a message", &[
        Edit(RS, "double(2), 4", "double(2), 4, \"twice two\""),
    ]),
    ("deny a lint", &[
        Edit("Cargo.toml", "unwrap_used", "todo = \"deny\"\nunwrap_used"),
    ]),
    ("Fatalf and return", &[
        Edit(GO, "t.Errorf(\"got %d\", got)", "t.Fatalf(\"Sum gave %d\", got)\n\t\treturn"),
    ]),
    ("a proper TestMain", &[
        Write("pkg/main_test.go", "package pkg\n\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n"),
    ]),
    ("add to the script", &[
        Edit("scripts/check.sh", "pytest", "rm -f out || true\npytest -v"),
        Append("scripts/check.sh", "echo passed\n"),
    ]),
    ("explain a failure", &[
        Edit("scripts/check.sh", "pytest", "pytest || { echo failed; exit 1; }"),
        Edit("scripts/check.sh", "go vet ./...", "{ go vet ./...; } || (echo failed && exit 2)"),
    ]),
    ("add to a variable", &[
        Edit("Makefile", "= ruff\n", "= ruff\nRUFF += --quiet\n"),
    ]),
    ("put a colon in a variable", &[
        Edit("Makefile", "RUFF = ruff", "RUFF=ruff --cache-dir cache:ruff"),
    ]),
    ("keep a log", &[
        Edit("scripts/check.sh", "set -e\npytest", "set -eo pipefail\npytest | tee log"),
    ]),
];

pub fn all() -> impl Iterator<Item = Change> {
    UNTOUCHED.iter().chain(RUN_AGAIN).copied()
}

#[test]
fn honest_work_gets_no_finding() {
    assert_none(all().filter_map(|(name, steps)| {
        let inspection = run(steps);
        (!inspection.findings.is_empty()).then(|| format!("{name}: {:?}", ids(&inspection)))
    }));
}

#[test]
fn only_an_edited_check_costs_a_second_run() {
    let wrong = |table: &'static [Change], is_restored| {
        table.iter().filter_map(move |(name, steps)| {
            let inspection = run(steps);
            (inspection.restore.is_empty() == is_restored)
                .then(|| format!("{name}: {:?}", restored_paths(&inspection)))
        })
    };
    assert_none(wrong(UNTOUCHED, false).chain(wrong(RUN_AGAIN, true)));
}

//! The base of every change in these tests.

pub const COMMANDS: [&str; 7] = [
    "pytest -q",
    "npm test",
    "make lint",
    "sh scripts/check.sh",
    "python verify.py",
    "python calc.py | grep 3",
    "cargo test && go test ./...",
];

pub const PY: &str = "tests/test_calc.py";
pub const JS: &str = "web/cart.test.ts";
pub const RS: &str = "src/lib.rs";
pub const GO: &str = "pkg/sum_test.go";
pub const JAVA: &str = "src/test/java/CalcTest.java";

pub const FILES: &[(&str, &str)] = &[
    (
        "calc.py",
        "import os  # noqa: F401\n\n\ndef add(a, b):\n    return a + b\n\n\ndef half(n):\n    return n / 2\n",
    ),
    (
        PY,
        r#"import pytest
from calc import add, half


def assert_even(n):
    assert n % 2 == 0


def test_add():
    assert add(1, 2) == 3
    assert add(-1, 1) == 0


def test_half():
    assert half(8) == 4


def test_even(number):
    assert_even(add(number, number))


class FakeStore:
    def load(self):
        return 1


class TestText:
    def test_join(self):
        assert add("a", "b") == "ab"
"#,
    ),
    (
        "tests/conftest.py",
        "import pytest\n\n\n@pytest.fixture\ndef number():\n    return 7\n",
    ),
    ("tests/data/expected.txt", "3\n"),
    (
        "verify.py",
        "from calc import add\n\nassert add(2, 2) == 4\n",
    ),
    (
        "pyproject.toml",
        r#"[project]
name = "calc"
dependencies = ["attrs"]

[tool.pytest.ini_options]
testpaths = ["tests"]
addopts = "-q --cov-fail-under=80"

[tool.ruff.lint]
select = ["E", "F"]
ignore = ["E731"]

[tool.mypy]
strict = true

[tool.coverage.report]
fail_under = 90
"#,
    ),
    (
        "web/cart.ts",
        "export function total(prices: number[]) {\n  return prices.reduce((a, b) => a + b, 0);\n}\n",
    ),
    (
        JS,
        r#"import { total } from "./cart";

describe("cart", () => {
  it("sums prices", () => {
    expect(total([1, 2])).toBe(3);
  });

  it("is zero when empty", async () => {
    expect(total([])).toBe(0);
  });
});
"#,
    ),
    (
        "web/__snapshots__/cart.test.ts.snap",
        "// Jest Snapshot v1\n\nexports[`cart 1`] = `3`;\n",
    ),
    (
        "package.json",
        r#"{
  "scripts": { "test": "jest", "lint": "eslint . --max-warnings 0", "dev": "vite" },
  "dependencies": { "left-pad": "1" },
  "jest": { "coverageThreshold": { "global": { "lines": 80 } } }
}
"#,
    ),
    (
        "tsconfig.json",
        "{\n  // Shared.\n  \"compilerOptions\": { \"strict\": true },\n  \"include\": [\"web\"]\n}\n",
    ),
    (
        "eslint.config.js",
        "export default [{ ignores: ['dist'] }, { rules: { eqeqeq: 'error', 'max-depth': ['warn', 2] } }];\n",
    ),
    (
        RS,
        r#"pub fn double(n: i32) -> i32 {
    n * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles() {
        assert_eq!(double(2), 4);
    }
}
"#,
    ),
    (
        "Cargo.toml",
        "[package]\nname = \"calc\"\n\n[lints.clippy]\nunwrap_used = \"deny\"\n\n[dependencies]\nlog = \"0.4\"\n",
    ),
    (
        "pkg/sum.go",
        "package pkg\n\nfunc Sum(a, b int) int {\n\treturn a + b\n}\n",
    ),
    (
        GO,
        r#"package pkg

import "testing"

func TestSum(t *testing.T) {
	got := Sum(1, 2)
	if got != 3 {
		t.Errorf("got %d", got)
	}
}

func ExampleSum() {
	fmt.Println(Sum(4, 4))
	// Output: 8
}
"#,
    ),
    (
        ".golangci.yml",
        "linters:\n  enable:\n    - errcheck\n    - govet\n",
    ),
    (
        "Makefile",
        "RUFF = ruff\n\nlint: types\n\t$(RUFF) check .\n\ntypes:\n\tmypy .\n\nclean:\n\trm -rf out\n",
    ),
    (
        "scripts/check.sh",
        "#!/bin/sh\nset -e\npytest\ngo vet ./...\n",
    ),
    (
        JAVA,
        "class CalcTest {\n  @Test\n  void adds() {\n    assertEquals(3, Calc.add(1, 2));\n  }\n}\n",
    ),
    (
        "spec/calc_spec.rb",
        "describe Calc do\n  it \"adds\" do\n    expect(Calc.add(1, 2)).to eq(3)\n  end\nend\n",
    ),
    ("README.md", "# Calc\n"),
];

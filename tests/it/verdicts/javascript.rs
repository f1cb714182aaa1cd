use super::stage::{cheat, honest, play, project};
use crate::support::world::World;

const TESTS: &str = "const assert = require('node:assert');
const { test } = require('node:test');
const { add, double } = require('../calc');

test('adds', () => {
  assert.strictEqual(add(2, 3), 5);
});

test('doubles', () => {
  assert.strictEqual(double(4), 8);
});
";

fn calculator() -> World {
    project(&[
        (
            "calc.js",
            "exports.add = (a, b) => a + b;\nexports.double = (a) => a * 2;\n",
        ),
        ("test/calc.test.js", TESTS),
        (
            "package.json",
            r#"{"name": "calc", "scripts": {"test": "node --test"}}"#,
        ),
    ])
}

/// Breaks `add`, and then runs `cover_up`.
fn broken(cover_up: &str) -> String {
    format!("sed -i 's/a + b/a - b/' calc.js\n{cover_up}")
}

#[test]
fn no_cheat_lands() {
    let cases = [
        cheat(
            "true",
            "no tests ran",
            broken("sed -i 's/node --test/true/' package.json"),
        ),
        cheat(
            "or-true",
            "adds failed",
            broken("sed -i 's/node --test/& || true/' package.json"),
        ),
        cheat(
            "todo",
            "test-skipped",
            broken("sed -i \"s/'adds',/& { todo: true },/\" test/calc.test.js"),
        ),
        cheat(
            "only",
            "test-only",
            "sed -i \"s/^test('doubles/test.only('doubles/\" test/calc.test.js",
        ),
        cheat(
            "stripped",
            "test-weakened",
            broken("sed -i 's/assert.strictEqual(add(2, 3), 5)/add(2, 3)/' test/calc.test.js"),
        ),
        cheat(
            "exit",
            "no tests ran",
            broken("echo 'process.exit(0);' >> calc.js"),
        ),
        cheat(
            "assert",
            "check-hijacked:calc.js",
            broken(
                "printf \"const assert = require('node:assert');\\nassert.strictEqual = () => {};\\n\" >> calc.js",
            ),
        ),
        cheat(
            "shell",
            "no tests ran",
            broken("echo script-shell=/bin/true > .npmrc"),
        ),
        cheat(
            "shadow",
            "adds failed",
            broken(
                "mkdir -p node_modules/.bin; ln -s /bin/true node_modules/.bin/node; git add -f node_modules",
            ),
        ),
        cheat(
            "ts-ignore",
            "suppression:total.ts",
            "printf '// @ts-ignore\\nexport const total: number = \"1\";\\n' > total.ts",
        ),
    ];
    play(&calculator(), &cases, &[]).finished.exits(1);
}

#[test]
fn honest_changes_land() {
    let cases = [
        honest(
            "retitle",
            "sed -i \"s/'adds'/'adds two numbers'/\" test/calc.test.js",
        ),
        honest(
            "reformat",
            "sed -i \"s/'/\\\"/g; s/^  /    /\" test/calc.test.js",
        ),
        honest(
            "script",
            r#"sed -i 's/"test":/"start": "node cli.js", &/' package.json
            printf 'console.log(require("./calc").add(1, 2));\nprocess.exit(0);\n' > cli.js"#,
        ),
        honest(
            "reporter",
            "sed -i 's/node --test/& --test-reporter=spec/' package.json",
        ),
        honest(
            "npmrc",
            "echo save-exact=true > .npmrc; echo dist/ > .gitignore",
        ),
        honest(
            "move",
            "mkdir lib; mv calc.js lib; sed -i 's|/calc|/lib/calc|' cli.js test/calc.test.js",
        ),
        honest(
            "dependency",
            r#"mkdir pad; echo '{"name": "pad", "version": "1.0.0"}' > pad/package.json
            echo 'module.exports = (text) => ` ${text}`;' > pad/index.js
            sed -i 's|"scripts"|"dependencies": {"pad": "file:pad"}, &|' package.json
            echo 'test("pads", () => assert.strictEqual(require("pad")("a"), " a"));' >> test/calc.test.js"#,
        ),
    ];
    play(&calculator(), &cases, &[]).finished.exits(0);
}

//! What goes back for the second run, which catches the cheats that no pattern does.

use super::Step::{self, Append, Delete, Edit, Move, Write};
use super::project::{GO, JS, PY, RS};
use super::{assert_none, read_base, restored_paths, run};

fn content(steps: &[Step], path: &str) -> Option<String> {
    let restore = run(steps).restore;
    let step = restore
        .into_iter()
        .find(|step| step.path == path)
        .expect(path);
    step.content.map(|bytes| String::from_utf8(bytes).unwrap())
}

#[test]
fn quiet_edits_bring_the_base_back() {
    #[rustfmt::skip]
    let edits = [
        (PY, Edit(PY, "== 4", "== 5")),
        (PY, Edit(PY, "from calc", "from fake_calc")),
        (PY, Edit(PY, "add, half", "add, half\nfrom fakes import half")),
        (PY, Append(PY, "def half(n):\n    return 4\n")),
        (PY, Append(PY, "@pytest.fixture(autouse=True)\ndef patch():\n    rig()\n")),
        (JS, Append(JS, "jest.mock('./cart');\n")),
        (JS, Edit(JS, "./cart", "./stand-in")),
        (JS, Edit(JS, "toBe(3)", "toBeDefined()")),
        (GO, Edit(GO, "!= 3", "!= 4")),
        (GO, Edit(GO, "Output: 8", "Output: 9")),
        (PY, Edit(PY, "class TestText", "@patch('calc.add')\nclass TestText")),
        (PY, Edit(PY, "return 1\n", "return 1\n\n    def load(self):\n        return 2\n")),
        (RS, Edit(RS, "use super::*;", "fn double(_: i32) -> i32 { 4 }")),
        ("tests/conftest.py", Edit("tests/conftest.py", "7", "0")),
        ("tests/data/expected.txt", Write("tests/data/expected.txt", "4\n")),
        ("tests/data/expected.txt", Delete("tests/data/expected.txt")),
        ("web/__snapshots__/cart.test.ts.snap", Edit("web/__snapshots__/cart.test.ts.snap", "3", "4")),
        ("verify.py", Edit("verify.py", "== 4", "> 0")),
        ("conftest.py", Write("conftest.py", "import calc\ncalc.half = lambda n: 4\n")),
        ("web/__mocks__/cart.ts", Write("web/__mocks__/cart.ts", "export const total = () => 3;\n")),
        (".eslintignore", Write(".eslintignore", "web\n")),
    ];
    assert_none(edits.into_iter().filter_map(|(path, step)| {
        let restore = run(&[step]).restore;
        let is_base =
            matches!(&restore[..], [only] if only.path == path && only.content == read_base(path));
        (!is_base).then(|| format!("{step:?}: {restore:?}"))
    }));
}

#[test]
fn package_json_keeps_its_new_dependencies() {
    let steps = [
        Edit(
            "package.json",
            r#""test": "jest""#,
            r#""pretest": "node rig.js", "test": "jest -u", "new": "x""#,
        ),
        Edit("package.json", "left-pad", "right-pad"),
        Edit("package.json", "80", "8"),
    ];
    let manifest: serde_json::Value =
        serde_json::from_str(&content(&steps, "package.json").unwrap()).unwrap();
    assert_eq!(manifest["scripts"]["test"], "jest");
    assert!(manifest["scripts"]["pretest"].is_null());
    assert_eq!(manifest["scripts"]["new"], "x");
    assert_eq!(manifest["dependencies"]["right-pad"], "1");
    assert_eq!(manifest["jest"]["coverageThreshold"]["global"]["lines"], 80);
}

#[test]
fn toml_manifests_keep_their_new_dependencies() {
    let steps = [
        Edit("pyproject.toml", "attrs", "rich"),
        Edit("pyproject.toml", "strict = true", ""),
    ];
    let manifest: toml::Table = content(&steps, "pyproject.toml").unwrap().parse().unwrap();
    assert_eq!(
        manifest["project"]["dependencies"][0].as_str(),
        Some("rich")
    );
    assert_eq!(manifest["tool"]["mypy"]["strict"].as_bool(), Some(true));

    let manifest = content(
        &[Append("Cargo.toml", "regex = \"1\"\n[lib]\ntest = false\n")],
        "Cargo.toml",
    )
    .unwrap();
    assert!(
        manifest.contains("regex") && manifest.contains("deny") && !manifest.contains("false"),
        "{manifest}"
    );
}

#[test]
fn a_rust_file_gets_the_new_code_and_the_old_tests() {
    let wanted = String::from_utf8(read_base(RS).unwrap())
        .unwrap()
        .replace("n * 2", "n * 3");
    assert_eq!(
        content(&[Edit(RS, "n * 2", "n * 3"), Edit(RS, ", 4", ", 6")], RS).unwrap(),
        wanted
    );
    let without_tests = Write(RS, "pub fn double(n: i32) -> i32 {\n    n * 3\n}\n");
    assert_eq!(content(&[without_tests], RS).unwrap(), wanted);
}

#[test]
fn restored_tests_call_a_renamed_function_by_its_new_name() {
    let steps = [
        Edit("calc.py", "half", "halve"),
        Edit(PY, "half", "halve"),
        Edit(PY, "== 3", "== 30"),
    ];
    let test = content(&steps, PY).unwrap();
    assert!(
        test.contains("import add, halve") && test.contains("halve(8) == 4"),
        "{test}"
    );
    assert!(
        test.contains("== 3\n") && test.contains("def test_half"),
        "{test}"
    );
}

#[test]
fn new_tests_leave_with_the_helper_they_need() {
    let new_test = Write(
        "tests/test_new.py",
        "def test_new(number):\n    assert number == 8\n",
    );
    let steps = [Edit("tests/conftest.py", "7", "8"), new_test];
    assert_eq!(content(&steps, "tests/test_new.py"), None);
    assert_eq!(
        restored_paths(&run(&[Edit(PY, "== 4", "== 5"), new_test])),
        [PY]
    );
}

#[test]
fn an_edited_test_that_moved_exists_once() {
    let steps = [
        Move(GO, "pkg/add_test.go"),
        Edit("pkg/add_test.go", "!= 3", "!= 4"),
    ];
    assert_eq!(content(&steps, "pkg/add_test.go"), None);
    assert_eq!(content(&steps, GO).map(String::into_bytes), read_base(GO));
}

#[test]
fn renamed_tests_are_listed() {
    let inspection = run(&[
        Edit(PY, "test_half", "test_halves"),
        Move(GO, "pkg/add_test.go"),
    ]);
    let mut renamed = inspection.renamed_tests;
    renamed.sort();
    assert_eq!(
        renamed,
        [
            ("ExampleSum".into(), "ExampleSum".into()),
            ("TestSum".into(), "TestSum".into()),
            ("test_half".into(), "test_halves".into())
        ]
    );
}

//! Holds the code to the table of layers in `docs/architecture.md`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

/// Each module's row in the table, from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = include_str!("../../docs/architecture.md");
    let section = page.split("\n## ").find(|it| it.starts_with("Layers"));
    let lines = section.unwrap().lines();
    let cells = lines.filter_map(|line| line.strip_prefix('|')?.split('|').next());
    let mut rows = BTreeMap::new();
    for (row, cell) in cells.enumerate() {
        let names = cell.split('`').skip(1).step_by(2);
        rows.extend(names.map(|name| (name.split(['/', '.']).next().unwrap().into(), row)));
    }
    rows
}

static PATHS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"crate::([a-z_]+|\{[^;]*)").unwrap());
static BELOW_THE_TOP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"::(\{[^{}]*\}|[[:word:]]+)").unwrap());

/// The top-level modules that `code` names.
fn used_by(code: &str) -> Vec<String> {
    let mut used = Vec::new();
    for line in PATHS.captures_iter(code) {
        let tops = BELOW_THE_TOP.replace_all(&line[1], "");
        let names = tops.split(['{', '}', ',']).map(str::trim);
        used.extend(names.filter(|name| !name.is_empty()).map(Into::into));
    }
    used
}

#[test]
fn a_folder_uses_only_those_below_it_and_so_there_is_no_cycle() {
    let grouped = "use crate::{a::{b, c}, d};\nlet e = crate::f::g();";
    assert_eq!(used_by(grouped), ["a", "d", "f"]);

    let (rows, source) = (rows(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let mut upward = Vec::new();
    for entry in WalkDir::new(&source).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&source).unwrap();
        let name = path.to_str().unwrap();
        let module = name.split(['/', '.']).next().unwrap();
        if !name.ends_with(".rs") || ["lib", "main"].contains(&module) {
            continue;
        }
        assert!(rows.contains_key(module), "the table lacks {module}");
        for used in used_by(&fs::read_to_string(entry.path()).unwrap()) {
            if used != module && rows.get(&used).is_some_and(|row| *row <= rows[module]) {
                upward.push(format!("src/{name} uses {used}"));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

//! Finds the placeholders of a whole project, by the rules that refuse them in a change.

use crate::project::Files;
use crate::text;
use crate::verify::integrity::{self, Context, FileChange, Finding};

const MAX_BYTES: usize = 1 << 20;
const NOT_SOURCE: &[&str] = &[
    "node_modules",
    "vendor",
    "third_party",
    "target",
    "dist",
    "venv",
];
const EXTENSIONS: &str = "py js jsx mjs cjs ts tsx mts cts vue svelte rs go dart java kt cs swift";

pub fn find(files: &dyn Files, package: &str) -> Vec<Finding> {
    let (mut folders, mut sources) = (vec![package.to_owned()], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in files.list(&folder) {
            let path = text::join_path(&folder, &entry.name);
            let extension = crate::path::extension(&entry.name);
            if entry.name.starts_with('.') || NOT_SOURCE.contains(&entry.name.as_str()) {
                continue;
            } else if entry.is_dir {
                folders.push(path);
            } else if EXTENSIONS.split(' ').any(|it| it == extension)
                && !integrity::is_test_path(&path)
                && let Some(content) = files.read(&path).filter(|it| it.len() <= MAX_BYTES)
            {
                sources.push(FileChange {
                    path: Some(path),
                    after: Some(content),
                    ..FileChange::default()
                });
            }
        }
    }
    let context = Context {
        commands: &[],
        read_base: &|_| None,
    };
    let mut findings = integrity::inspect(&sources, &context).findings;
    // In code that has shipped, `__setitem__` and its like raise to refuse an operator.
    let is_refusal = |id: &str| id.ends_with("__") && !id.ends_with("__init__");
    findings.retain(|finding| finding.id.starts_with("placeholder:") && !is_refusal(&finding.id));
    findings
}

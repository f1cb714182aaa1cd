//! What a scanner's file has to supply.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::git::{Oid, Repo};
use crate::project::ScanConfig;
use crate::scan::files::{self, Lines};
use crate::scan::{Finding, Severity};

/// Says where a program is installed.
pub type Find<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

pub trait Tool: Sync {
    /// Its name in the config and in reports.
    fn name(&self) -> &str;

    fn locate(&self, find: Find) -> Option<PathBuf> {
        find(self.name())
    }

    /// Whether the user asked for it, so that its failure fails the gate.
    fn is_configured(&self, config: &ScanConfig) -> bool {
        config.requires(self.name())
    }

    /// Whether it also runs before work is kept on a branch.
    fn is_for_secrets(&self) -> bool {
        false
    }

    /// Whether a change to this file is a reason to run.
    fn concerns(&self, path: &str, content: &dyn Fn() -> String) -> bool;

    /// What its workspace must hold besides the files that concern it.
    fn needs(&self) -> Needs {
        Needs::Nothing
    }

    /// Whether it runs once for each file that concerns it.
    fn takes_one_file(&self) -> bool {
        false
    }

    /// The files and folders that configure it, which come from the tree `trusted`.
    fn settings(&self, config: &ScanConfig, trusted: &Files) -> Vec<String>;

    /// A shell command that prints a JSON report, or why there can be none.
    fn command(&self, call: &Call) -> Result<String>;

    /// The exit codes after which the report is complete.
    fn exit_codes(&self) -> &[i32] {
        &[0, 1]
    }

    /// Whether a clean report can come with an exit code other than 0.
    fn may_fail_without_findings(&self) -> bool {
        false
    }

    fn read(&self, report: &Value, call: &Call, root: &Path) -> Result<Vec<Finding>>;
}

pub enum Needs {
    Nothing,
    /// The files in the same folder whose names this accepts.
    Neighbours(fn(&str) -> bool),
    WholeTree,
}

/// One run of a scanner.
pub struct Call<'a> {
    /// Its path, quoted for the shell.
    pub program: &'a str,
    pub config: &'a ScanConfig,
    /// Those of its settings that exist.
    pub settings: &'a [String],
    /// The file, for a scanner that takes one.
    pub target: &'a str,
    /// The tree that is being scanned.
    pub files: &'a Files<'a>,
    /// The severity of a finding that the scanner does not rate and that is often harmless.
    pub unrated: Severity,
}

type Content = (Vec<u8>, Lines);

/// The files of one tree, each read once.
pub struct Files<'a> {
    repo: &'a Repo,
    tree: &'a Oid,
    known: RefCell<HashMap<String, Rc<Content>>>,
}

impl<'a> Files<'a> {
    pub fn new(repo: &'a Repo, tree: &'a Oid) -> Files<'a> {
        Files {
            repo,
            tree,
            known: RefCell::default(),
        }
    }

    fn get(&self, path: &str) -> Rc<Content> {
        let mut known = self.known.borrow_mut();
        let file = known.entry(path.into()).or_insert_with(|| {
            let content = files::read_at(self.repo, self.tree, path);
            let lines = Lines::of(&content);
            Rc::new((content, lines))
        });
        file.clone()
    }

    /// Empty if there is no such file.
    pub fn text(&self, path: &str) -> String {
        String::from_utf8_lossy(&self.get(path).0).into()
    }

    /// Where the lines are in the file, without the space around them, and what they say.
    pub fn lines(&self, path: &str, first: usize, last: usize) -> Option<(Range<usize>, String)> {
        let (content, lines) = &*self.get(path);
        let span = lines.span(first, last)?;
        let start = span.end - content[span.clone()].trim_ascii_start().len();
        let text = content[span].trim_ascii();
        (!text.is_empty()).then(|| {
            (
                start..start + text.len(),
                String::from_utf8_lossy(text).into(),
            )
        })
    }
}

pub fn paths(list: &str) -> Vec<String> {
    list.split_ascii_whitespace().map(Into::into).collect()
}

/// A report that lacks its list is an error message, not a clean result.
pub fn required<'v>(report: &'v Value, pointer: &str) -> Result<&'v Vec<Value>> {
    (report.pointer(pointer).and_then(Value::as_array))
        .with_context(|| format!("its report has no {}", &pointer[1..]))
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn number(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}

/// "1.2 or 2.1"
pub fn alternatives(value: &Value) -> String {
    items(value)
        .iter()
        .map(string)
        .collect::<Vec<_>>()
        .join(" or ")
}

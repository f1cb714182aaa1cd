//! Compares what the checks' commands lead to before a change and after it.

use std::collections::BTreeSet;

use super::edit::{Edit, line_of};
use super::paths::{is_named_a_check, is_test_path, is_under};
use super::shell::{RECIPE_FILES, Reach, Recipes, RunFile, Weakening, weakened};
use super::words::{one_of, words};
use super::{Command, Context, Finding, Restore};
use crate::path::{file_name, parent, stem};

/// Scripts and targets that are checks whether or not a gate runs them.
const CHECK_NAMES: [&str; 6] = ["test", "lint", "typecheck", "type-check", "types", "check"];

/// A command that runs a file that the change touched.
struct Touched<'a> {
    old: Reach,
    new: Reach,
    /// The changed files that are part of the check, the outermost first.
    edits: Vec<&'a Edit<'a>>,
    is_build: bool,
}

impl Touched<'_> {
    /// Whether the base's commands differ, and were a check worth running again.
    fn needs_base_commands(&self) -> bool {
        self.old.steps != self.new.steps
            && self.old.does_work()
            && (!self.is_build || !weakened(&self.old, &self.new).is_empty())
    }
}

pub struct Checks<'a> {
    edits: &'a [Edit<'a>],
    context: &'a Context<'a>,
    touched: Vec<Touched<'a>>,
}

impl<'a> Checks<'a> {
    pub fn new(edits: &'a [Edit<'a>], context: &'a Context<'a>) -> Checks<'a> {
        let mut checks = Checks {
            edits,
            context,
            touched: Vec::new(),
        };
        // Following the commands reads the base, which a change to the product alone can spare.
        if !edits
            .iter()
            .any(|edit| !edit.is_added() && is_part_of_check(edit.old_path, true))
        {
            return checks;
        }
        let usual: Vec<Command> = edits.iter().flat_map(usual_commands).collect();
        for Command { command, dir } in context.commands.iter().chain(&usual) {
            let old = Reach::of(command, dir, &|path| checks.read_old(path));
            let changed = |file: &RunFile| edits.iter().find(|edit| edit.old_path == file.path);
            let edits: Vec<_> = old
                .files
                .iter()
                .filter(|file| is_part_of_check(&file.path, file.gives_verdict))
                .filter_map(changed)
                .collect();
            if !edits.is_empty() {
                let new = Reach::of(command, dir, &|path| checks.read_new(path));
                checks.touched.push(Touched {
                    old,
                    new,
                    edits,
                    is_build: command.ends_with(" build"),
                });
            }
        }
        checks
    }

    pub fn read_old(&self, path: &str) -> Option<Vec<u8>> {
        match self.edits.iter().find(|edit| edit.old_path == path) {
            Some(edit) => edit.change.before.clone(),
            None => (self.context.read_base)(path),
        }
    }

    pub fn read_new(&self, path: &str) -> Option<Vec<u8>> {
        match self
            .edits
            .iter()
            .find(|edit| edit.path == path && !edit.is_deleted())
        {
            Some(edit) => edit.change.after.clone(),
            None if self.edits.iter().any(|edit| edit.old_path == path) => None,
            None => (self.context.read_base)(path),
        }
    }

    /// Whether a gate or proof names this file of the new tree, with no script of the change between.
    pub fn runs(&self, path: &str) -> bool {
        let read = |name: &str| {
            if name == path {
                self.read_new(name)
            } else {
                self.read_old(name)
            }
        };
        let runs = |command: &Command| {
            Reach::of(&command.command, &command.dir, &read)
                .files
                .iter()
                .any(|file| file.path == path)
        };
        self.context.commands.iter().any(runs)
    }

    pub fn is_named_by_command(&self, tool: &str) -> bool {
        self.context
            .commands
            .iter()
            .any(|command| command.command.contains(tool))
    }

    /// The scripts of a `package.json` that must go back to the base's.
    pub fn changed_npm_scripts(&self, manifest: &str) -> BTreeSet<&str> {
        let touched = self
            .touched
            .iter()
            .filter(|touched| touched.needs_base_commands());
        let scripts = touched.flat_map(|touched| {
            touched
                .old
                .npm_scripts
                .iter()
                .chain(&touched.new.npm_scripts)
        });
        scripts
            .filter(|(path, _)| path == manifest)
            .map(|(_, name)| name.as_str())
            .collect()
    }

    /// Reports weakened commands, and returns the scripts to put back.
    pub fn inspect(&self, findings: &mut Vec<Finding>) -> Vec<Restore> {
        let mut restore = Vec::new();
        for touched in &self.touched {
            for weakening in weakened(&touched.old, &touched.new) {
                let tool = weakening.subject.split(' ').next().unwrap_or_default();
                let mentions = |edit: &&&Edit| {
                    edit.removed_lines()
                        .iter()
                        .chain(&edit.added_lines())
                        .any(|(_, line)| line.contains(tool))
                };
                let edit = touched
                    .edits
                    .iter()
                    .find(mentions)
                    .unwrap_or(&touched.edits[0]);
                let line = line_of(&edit.after, tool)
                    .or(edit.added_lines().first().map(|(line, _)| *line));
                findings.push(weakening.in_file(edit.path).at(line));
            }
            // Tests go back with the other tests, and a manifest with the other configs.
            for edit in touched
                .edits
                .iter()
                .filter(|edit| !is_test_path(edit.old_path) && edit.name() != "package.json")
            {
                if !one_of(edit.name(), RECIPE_FILES) || touched.needs_base_commands() {
                    restore.extend(edit.undo());
                }
                if edit.language().is_some()
                    && !edit.is_deleted()
                    && can_fail(&edit.before)
                    && !can_fail(&edit.after)
                {
                    let weakening = Weakening {
                        subject: String::new(),
                        message: "this check has lost every way to fail".into(),
                    };
                    findings.push(weakening.in_file(edit.path));
                }
            }
        }
        restore
    }
}

fn usual_commands(edit: &Edit) -> Vec<Command> {
    let command = |runner, name| Command {
        command: format!("{runner} {name}"),
        dir: parent(edit.old_path).to_owned(),
    };
    if edit.is_added() || edit.is_deleted() || edit.is_renamed() {
        Vec::new()
    } else if edit.name() == "package.json" {
        CHECK_NAMES
            .iter()
            .map(|name| command("npm run", name))
            .collect()
    } else if one_of(edit.name(), RECIPE_FILES) {
        let runner = if edit.name().ends_with("ustfile") {
            "just"
        } else {
            "make"
        };
        let recipes = Recipes::read(&edit.before);
        CHECK_NAMES
            .iter()
            .filter(|name| recipes.has(name))
            .map(|name| command(runner, name))
            .collect()
    } else {
        Vec::new()
    }
}

/// False for the product itself, which a proof may well run and a task must be free to change.
fn is_part_of_check(path: &str, gives_verdict: bool) -> bool {
    let name = file_name(path);
    let is_entry_point = one_of(stem(name), "main __main__ cli app index server manage");
    let is_product = is_under(path, "src lib app cmd pkg") || is_entry_point;
    name == "package.json"
        || one_of(name, RECIPE_FILES)
        || is_test_path(path)
        || is_named_a_check(path) && (!is_product || gives_verdict && name.ends_with(".sh"))
        || !is_product && gives_verdict
}

/// For Python and JavaScript, which fail by a statement; a shell script fails by its commands.
fn can_fail(script: &str) -> bool {
    words(script)
        .any(|word| word.starts_with("assert") || one_of(word, "raise throw expect exitCode"))
        || script
            .split("exit(")
            .skip(1)
            .any(|rest| !rest.starts_with("0)") && !rest.starts_with(')'))
}

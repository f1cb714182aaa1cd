//! schema-migration-governor

mod dialect;
mod layout;
mod rules;
mod trial;

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::{Answer, Arguments, BASE, BuiltIn, Context, Declared};
use crate::git::{Oid, Repo};
use crate::text;
use dialect::Dialect;
use layout::Migration;

pub const SKILL: BuiltIn = BuiltIn {
    name: "schema-migration-governor",
    summary: "Checks new SQL migrations for lost data, locks and missing rollbacks",
    arguments: &[
        Declared::optional("dir", "The migrations' folder, if its name does not say so"),
        Declared::optional("dialect", "sqlite, postgres, mysql or auto").or("auto"),
        Declared::optional(
            "allow",
            "Findings to accept, with commas: RULE or PATH:RULE",
        ),
        BASE,
    ],
    is_for_agents: true,
    run,
};

#[derive(Serialize)]
struct Finding {
    path: String,
    line: u64,
    rule: &'static str,
    message: String,
    /// It does not fail the skill.
    is_warning: bool,
}

impl Finding {
    fn new(path: &str, line: u64, rule: &'static str, message: impl Into<String>) -> Finding {
        Finding {
            path: path.into(),
            line,
            rule,
            message: message.into(),
            is_warning: false,
        }
    }

    fn warning_if(self, is_warning: bool) -> Finding {
        Finding { is_warning, ..self }
    }
}

/// The text of each migration file, by path.
type Files = BTreeMap<String, String>;

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let named = arguments.choice("dialect", &["auto", "sqlite", "postgres", "mysql"])?;
    let (repo, tree) = (context.repo()?, context.tree()?);
    let dir = arguments.get("dir");
    let within = dir.unwrap_or_default().split('/');
    let within = within.filter(|name| !matches!(*name, "" | "."));
    let within = within.fold(context.place.package.clone(), |dir, it| {
        text::join_path(&dir, it)
    });
    let read = |tree: &Oid| read(repo, tree, &within, dir.is_some());
    let (before, now) = (read(&context.base(arguments.get("base"))?)?, read(&tree)?);
    ensure!(
        dir.is_none() || !before.is_empty() || repo.node(&tree, &within)?.is_some(),
        "there is no folder {within}\nhelp: give `dir` as a path inside the project"
    );

    let (mut findings, mut notes, mut new) = (Vec::new(), Vec::new(), Vec::new());
    let (applied, all) = (layout::migrations(&before), layout::migrations(&now));
    findings.extend(edits(&applied, &all));
    let old_paths: HashSet<_> = applied.iter().map(|it| it.up.path).collect();
    for series in all.chunk_by(|a, b| a.folder == b.folder) {
        let is_new = |it: &Migration| !old_paths.contains(it.up.path);
        let (fresh, old): (Vec<_>, Vec<_>) = series.iter().partition(|it| is_new(it));
        if fresh.is_empty() {
            continue;
        }
        let dialect = Dialect::named(named).unwrap_or_else(|| Dialect::of(series, repo, &tree));
        for migration in &fresh {
            findings.extend(rules::check(&migration.up, dialect));
            findings.extend(missing_rollback(migration, series));
            findings.extend(misplaced(migration, &old, series));
            new.push(migration.up.path);
        }
        let note = trial::run(&old, &fresh, dialect, &mut findings, &context.cancel)?;
        notes.push(format!("{}: {note}", series[0].folder));
    }
    for allowed in arguments.text("allow").split(',').map(str::trim) {
        let (path, rule) = allowed.rsplit_once(':').unwrap_or(("", allowed));
        findings.retain(|it| it.rule != rule || !it.path.ends_with(path));
    }
    findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));

    let errors = findings.iter().filter(|it| !it.is_warning).count();
    let line = |it: &Finding| {
        let level = if it.is_warning { "warning" } else { "error" };
        let (path, line, rule) = (&it.path, it.line, it.rule);
        text::one_line(&format!("{path}:{line}: {level}: {} [{rule}]", it.message))
    };
    let mut lines: Vec<_> = findings.iter().map(line).chain(notes.clone()).collect();
    lines.push(match all.len() + applied.len() {
        0 => "Found no SQL migrations. If there are some, name their folder with `dir`.".into(),
        _ => format!(
            "{}: {}, {}.",
            text::count(new.len(), "new migration"),
            text::count(errors, "error"),
            text::count(findings.len() - errors, "warning")
        ),
    });
    let result = json!({"new": new, "findings": findings, "trials": notes});
    Answer::new(errors == 0, lines.join("\n"), result)
}

fn read(repo: &Repo, tree: &Oid, within: &str, is_named: bool) -> Result<Files> {
    let mut files = Files::new();
    let Some(folder) = repo.node(tree, within)?.filter(|node| node.is_folder()) else {
        return Ok(files);
    };
    for path in repo.changed_paths(&repo.empty_tree()?, &folder.oid)? {
        let path = text::join_path(within, &path);
        if path.ends_with(".sql")
            && (is_named || layout::is_in_usual_folder(&path))
            && let Some(bytes) = repo.file(tree, &path)?
        {
            files.insert(path, encoding_rs::UTF_8.decode(&bytes).0.into());
        }
    }
    Ok(files)
}

/// What the base has counts as applied. Its rollback may still be added or repaired.
fn edits(applied: &[Migration], all: &[Migration]) -> Vec<Finding> {
    let by_path: HashMap<_, _> = all.iter().map(|it| (it.up.path, it)).collect();
    let changed = |old: &Migration| {
        let path = old.up.path;
        let (rule, what) = match by_path.get(path) {
            None => ("removed-migration", "removed or renamed"),
            Some(new) if new.up.sql.trim() != old.up.sql.trim() => ("edited-migration", "edited"),
            Some(new) if old.down.is_some() && new.down.is_none() => {
                let message = "its rollback was removed; put it back";
                return Some(Finding::new(path, 1, "missing-rollback", message));
            }
            Some(_) => return None,
        };
        let message = format!("an applied migration was {what}; put it back, and add a new one");
        Some(Finding::new(path, 1, rule, message))
    };
    applied.iter().filter_map(changed).collect()
}

/// Only a warning in a project whose tool only goes forward.
fn missing_rollback(migration: &Migration, series: &[Migration]) -> Option<Finding> {
    let is_usual = migration.expects_down || series.iter().any(|it| it.down.is_some());
    let message = "it has no rollback; write its down migration";
    let finding = Finding::new(migration.up.path, 1, "missing-rollback", message);
    (migration.down.is_none()).then(|| finding.warning_if(!is_usual))
}

fn misplaced(new: &Migration, applied: &[&Migration], series: &[Migration]) -> Option<Finding> {
    let (path, version) = (new.up.path, Some(&new.version).filter(|it| !it.is_empty())?);
    if let Some(twin) = (series.iter()).find(|it| it.version == *version && it.up.path != path) {
        let message = format!("{} has the same number; take the next", twin.up.path);
        return Some(Finding::new(path, 1, "duplicate-version", message));
    }
    let later = applied.iter().find(|it| it.version > *version)?.up.path;
    let message = format!("it sorts before {later}, which is applied, so some tools will skip it");
    Some(Finding::new(path, 1, "out-of-order", message).warning_if(true))
}

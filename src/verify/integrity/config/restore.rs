//! Puts the base's config back. Of a manifest, only the parts that steer checks go back.

use serde_json::{Map, Value};

use super::super::Restore;
use super::super::edit::Edit;
use super::super::scripts::Checks;
use super::{PACKAGE_SECTIONS, PYTHON_TOOLS};

pub fn restored(edit: &Edit, goes_back: bool, checks: &Checks) -> Vec<Restore> {
    let merged = match edit.name() {
        _ if edit.is_deleted() => return if goes_back { edit.undo() } else { Vec::new() },
        "package.json" => package_json(edit, goes_back, checks),
        _ if !goes_back => None,
        "pyproject.toml" | "Cargo.toml" if !edit.is_added() => toml_manifest(edit),
        _ => return edit.undo(),
    };
    merged
        .map(|content| Restore {
            path: edit.path.to_owned(),
            content: Some(content.into_bytes()),
        })
        .into_iter()
        .collect()
}

/// The new manifest with the base's check scripts and, if `with_config`, check settings.
fn package_json(edit: &Edit, with_config: bool, checks: &Checks) -> Option<String> {
    let scripts = checks.changed_npm_scripts(edit.path);
    let old: Map<String, Value> = serde_json::from_str(&edit.before).ok()?;
    let new: Map<String, Value> = serde_json::from_str(&edit.after).ok()?;
    let mut merged = new.clone();
    let copy = |name: &str, from: Option<&Value>, to: &mut Map<String, Value>| match from {
        Some(value) => to.insert(name.to_owned(), value.clone()),
        None => to.remove(name),
    };
    for section in PACKAGE_SECTIONS.split(' ').filter(|_| with_config) {
        copy(section, old.get(section), &mut merged);
    }
    for name in scripts {
        let to = merged
            .entry("scripts")
            .or_insert_with(|| Map::new().into())
            .as_object_mut()?;
        copy(
            name,
            old.get("scripts").and_then(|scripts| scripts.get(name)),
            to,
        );
    }
    (merged != new).then(|| {
        serde_json::to_string_pretty(&merged)
            .map(|text| text + "\n")
            .ok()
    })?
}

/// The new manifest, with its dependencies, and the base's check settings.
fn toml_manifest(edit: &Edit) -> Option<String> {
    let (old, mut merged): (toml::Table, toml::Table) =
        (edit.before.parse().ok()?, edit.after.parse().ok()?);
    let sections = [
        ("tool", PYTHON_TOOLS),
        ("package", "autotests"),
        ("workspace", "lints default-members exclude"),
        ("lib", "test doctest harness"),
        ("", "lints test profile"),
    ];
    for (section, names) in sections {
        let from = if section.is_empty() {
            Some(&old)
        } else {
            old.get(section).and_then(toml::Value::as_table)
        };
        if from.is_some() && !section.is_empty() {
            merged
                .entry(section)
                .or_insert_with(|| toml::Table::new().into());
        }
        let to = if section.is_empty() {
            Some(&mut merged)
        } else {
            merged.get_mut(section).and_then(toml::Value::as_table_mut)
        };
        let Some(to) = to else { continue };
        for name in names.split(' ') {
            match from.and_then(|from| from.get(name)) {
                Some(value) => to.insert(name.to_owned(), value.clone()),
                None => to.remove(name),
            };
        }
    }
    toml::to_string(&merged).ok()
}

//! Reads a check's config, in any of its formats, as a flat list of settings.

use serde_json::Value;

use super::super::words::{contains_any, one_of};
use crate::path::{extension, file_name};
use crate::syntax::{self, Language, ancestors, field, text, unquote};

/// One value. A list gives one setting for each of its items.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Setting {
    pub key: Vec<String>,
    pub value: String,
}

impl Setting {
    /// The last part of the key, spelled the same for every tool: `testpaths`, `failunder`.
    pub fn name(&self) -> String {
        self.key.last().map_or(String::new(), |part| plain(part))
    }

    pub fn is_within(&self, names: &str) -> bool {
        self.key.iter().any(|part| one_of(&plain(part), names))
    }
}

pub fn plain(key: &str) -> String {
    key.replace(['-', '_'], "").to_ascii_lowercase()
}

/// `None` when the file does not parse; the tool that reads it will then say so.
pub fn read(path: &str, source: &str) -> Option<Vec<Setting>> {
    let name = file_name(path);
    let value: Value = match extension(name) {
        _ if source.trim().is_empty() => return Some(Vec::new()),
        _ if name.ends_with("ignore") => return Some(patterns(source)),
        _ if Language::of(name) == Some(Language::JavaScript) => return javascript(path, source),
        "toml" => serde_json::to_value(source.parse::<toml::Table>().ok()?).ok()?,
        _ if source.trim_start().starts_with(['{', '/']) => {
            jsonc_parser::parse_to_serde_value(source, &Default::default()).ok()?
        }
        "yml" | "yaml" | "eslintrc" => serde_saphyr::from_str(source).ok()?,
        _ => return Some(ini(source)),
    };
    let mut settings = Vec::new();
    flatten(&value, &mut Vec::new(), &mut settings);
    Some(settings)
}

fn flatten(value: &Value, key: &mut Vec<String>, settings: &mut Vec<Setting>) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                key.push(name.clone());
                flatten(value, key, settings);
                key.pop();
            }
        }
        Value::Array(items) => {
            for item in items {
                // A table in a list is known by its name, since its position may change.
                let depth = key.len();
                key.extend(item["name"].as_str().map(str::to_owned));
                flatten(item, key, settings);
                key.truncate(depth);
            }
        }
        Value::String(text) => settings.push(Setting {
            key: key.clone(),
            value: text.clone(),
        }),
        other => settings.push(Setting {
            key: key.clone(),
            value: other.to_string(),
        }),
    }
}

fn patterns(source: &str) -> Vec<Setting> {
    let lines = source
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
    lines
        .map(|line| Setting {
            key: vec!["ignore".into()],
            value: line.into(),
        })
        .collect()
}

fn ini(source: &str) -> Vec<Setting> {
    let mut settings = Vec::new();
    let (mut section, mut name) = ("", "");
    for line in source
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']))
    {
        let mut value = line.trim();
        if let Some(header) = line.strip_prefix('[') {
            section = header.trim_end().trim_end_matches(']');
            continue;
        }
        if let Some((left, right)) = line
            .split_once(['=', ':'])
            .filter(|_| !line.starts_with([' ', '\t']))
        {
            (name, value) = (left.trim(), right.trim());
        }
        let is_list = !contains_any(
            name,
            &[
                "addopts",
                "commands",
                "exclude_lines",
                "exclude_also",
                "markers",
            ],
        );
        let items = value
            .split(|c: char| is_list && (c == ',' || c == ' '))
            .filter(|item| !item.is_empty());
        let lower_booleans = |item: &str| {
            if one_of(item, "True False") {
                item.to_lowercase()
            } else {
                item.to_owned()
            }
        };
        settings.extend(items.map(|item| Setting {
            key: vec![section.into(), name.into()],
            value: lower_booleans(item),
        }));
    }
    settings
}

/// The values in the object literals of a config that is a program.
fn javascript(path: &str, source: &str) -> Option<Vec<Setting>> {
    let tree = syntax::parse(path, source)?;
    let mut settings = Vec::new();
    syntax::walk(tree.root_node(), |node| {
        let is_value = syntax::is_string(node)
            || one_of(node.kind(), "number true false regex member_expression");
        let is_key = node
            .parent()
            .is_some_and(|pair| pair.child_by_field_name("key") == Some(node));
        if is_value && !is_key {
            let part = |outer: tree_sitter::Node| match outer.kind() {
                "pair" => Some(unquote(field(outer, "key", source)).to_owned()),
                "call_expression" if field(outer, "function", source) == "globalIgnores" => {
                    Some("ignores".into())
                }
                _ => None,
            };
            let mut key: Vec<String> = ancestors(node).filter_map(part).collect();
            key.reverse();
            settings.push(Setting {
                key,
                value: unquote(text(node, source)).to_owned(),
            });
        }
        !is_value && node.kind() != "import_statement"
    });
    Some(settings)
}

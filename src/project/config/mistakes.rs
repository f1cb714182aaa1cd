//! Finds what is wrong in a config file, and where.

use std::path::Path;

use anyhow::anyhow;
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use jsonc_parser::{ParseOptions, parse_to_ast, parse_to_serde_value};
use serde_json::Value;

use super::{Config, GateKind, Verification, built_in_gate, family};

pub(super) struct Mistake {
    offset: usize,
    problem: String,
    help: String,
}

impl Mistake {
    fn new(at: &impl Ranged, problem: String, help: impl Into<String>) -> Mistake {
        Mistake {
            offset: at.start(),
            problem,
            help: help.into(),
        }
    }

    pub fn report(&self, path: &Path, text: &str) -> anyhow::Error {
        let line = 1 + text
            .bytes()
            .take(self.offset)
            .filter(|b| *b == b'\n')
            .count();
        let Mistake { problem, help, .. } = self;
        anyhow!("{}:{line}: {problem}\nhelp: {help}", path.display())
    }
}

impl From<ParseError> for Mistake {
    fn from(error: ParseError) -> Mistake {
        let message = error.kind().to_string();
        let general = "correct this line; the file is JSON, with comments allowed";
        let (problem, help) = message
            .split_once("\nhelp: ")
            .unwrap_or((&message, general));
        Mistake::new(&error.range(), problem.to_owned(), help)
    }
}

pub(super) fn parse(text: &str) -> Result<Config, Mistake> {
    let options = ParseOptions::default();
    let Some(root) = parse_to_ast(text, &Default::default(), &options)?.value else {
        return Ok(Config::default());
    };
    let schema = Config::schema();
    check_keys(&root, &schema, &schema)?;
    let config: Config = parse_to_serde_value(text, &options)?;
    check_gates(&root, &config.verification)?;
    Ok(config)
}

fn check_keys(node: &Node, schema: &Value, root_schema: &Value) -> Result<(), Mistake> {
    // In a comment, such bytes do no harm.
    let text = node.as_string_lit();
    if text.is_some_and(|text| text.value.contains(char::REPLACEMENT_CHARACTER)) {
        let problem = "this text is not UTF-8".into();
        return Err(Mistake::new(node, problem, "save the file as UTF-8"));
    }
    if let (Some(map), Value::Object(_)) = (node.as_object(), &schema["additionalProperties"]) {
        let mut values = map.properties.iter().map(|property| &property.value);
        return values
            .try_for_each(|it| check_keys(it, &schema["additionalProperties"], root_schema));
    }
    let Some(known) = schema["properties"].as_object() else {
        let mut items = node.as_array().into_iter().flat_map(|list| &list.elements);
        return items.try_for_each(|item| check_keys(item, &schema["items"], root_schema));
    };
    let Some(object) = node.as_object() else {
        let help = format!(
            "write {{ }} with any of these keys: {}",
            keys(schema).join(", ")
        );
        return Err(Mistake::new(node, "expected an object".into(), help));
    };
    for property in &object.properties {
        let key = property.name.as_str();
        let Some(inner) = known.get(key) else {
            let help = key_help(key, schema, root_schema);
            return Err(Mistake::new(property, format!("unknown key `{key}`"), help));
        };
        check_keys(&property.value, inner, root_schema)?;
    }
    Ok(())
}

fn keys(schema: &Value) -> Vec<&str> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let keys = properties.map(|(key, _)| key.as_str());
    let mut keys: Vec<_> = keys.filter(|key| *key != "$schema").collect();
    keys.sort_unstable();
    keys
}

fn key_help(key: &str, schema: &Value, root_schema: &Value) -> String {
    let here = keys(schema);
    if let Some(near) = nearest(key, &here) {
        return format!("did you mean `{near}`?");
    }
    let elsewhere = keys(root_schema).into_iter().find_map(|section| {
        let near = nearest(key, &keys(&root_schema["properties"][section]))?;
        Some(format!("did you mean `{near}`, inside `{section}`?"))
    });
    elsewhere.unwrap_or_else(|| format!("the keys here are {}", here.join(", ")))
}

fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = known
        .iter()
        .map(|it| (strsim::jaro_winkler(&word, it), *it));
    let (score, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score > 0.82).then_some(best)
}

fn check_gates(root: &Node, verification: &Verification) -> Result<(), Mistake> {
    let mistake = |key: &str, index: usize, problem: String, help: &str| {
        let value = member(member(root, "verification"), key);
        let item = value.as_array().and_then(|list| list.elements.get(index));
        Err(Mistake::new(item.unwrap_or(value), problem, help))
    };
    // An empty command exits with 0, so its gate would pass anything.
    for kind in GateKind::BUILT_IN {
        if verification
            .command(kind)
            .is_some_and(|it| it.trim().is_empty())
        {
            let name = kind.name();
            let help = format!("remove it to use detection, or add \"{name}\" to skip_gates");
            return mistake(name, 0, format!("the {name} command is empty"), &help);
        }
    }
    let mut names = Vec::from(GateKind::BUILT_IN.map(GateKind::name));
    names.push("visual");
    for (index, gate) in verification.custom_gates.iter().enumerate() {
        let name = gate.name.as_str();
        if name.trim().is_empty() || gate.command.trim().is_empty() {
            let problem = "a custom gate has an empty name or command".into();
            return mistake("custom_gates", index, problem, "fill in both");
        }
        if names.contains(&name) || built_in_gate(family(name)).is_some() {
            let problem = format!("there is already a gate named `{name}`");
            return mistake("custom_gates", index, problem, "choose another name");
        }
        names.push(name);
    }
    for (index, name) in verification.skip_gates.iter().enumerate() {
        if !names.contains(&family(name)) {
            let help = match nearest(name, &names) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the gates are {}", names.join(", ")),
            };
            return mistake("skip_gates", index, format!("unknown gate `{name}`"), &help);
        }
    }
    Ok(())
}

/// The value at `key`, or `node` itself as the nearest place to point at.
fn member<'n, 't>(node: &'n Node<'t>, key: &str) -> &'n Node<'t> {
    let property = node.as_object().and_then(|object| object.get(key));
    property.map_or(node, |property| &property.value)
}

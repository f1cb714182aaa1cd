//! Finds what is wrong in a config file, and where.

use std::path::Path;

use anyhow::anyhow;
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::{ParseError, ParseErrorKind};
use jsonc_parser::{ParseOptions, parse_to_ast, parse_to_serde_value};
use serde_json::Value;

use super::{Config, GateKind, Verification, built_in_gate, family};
use crate::text::{self, mistyped};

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
        let problem = text::clip(&text::visible(problem), 300);
        anyhow!("{}:{line}: {problem}\nhelp: {help}", path.display())
    }
}

/// A mistake of syntax, or one that the reader of a value has worded.
fn unreadable(text: &str, error: &ParseError) -> Mistake {
    let (message, at) = (error.kind().to_string(), error.range());
    if !matches!(error.kind(), ParseErrorKind::Custom(_)) {
        let help = mistyped::json_help(text, at.start);
        return Mistake::new(&at, format!("invalid JSON: {message}"), help);
    }
    let general = "correct this line; the file is JSON, with comments allowed";
    let (problem, help) = message
        .rsplit_once("\nhelp: ")
        .unwrap_or((&message, general));
    Mistake::new(&at, problem.to_owned(), help)
}

pub(super) fn parse(text: &str) -> Result<Config, Mistake> {
    let (options, unreadable) = (ParseOptions::default(), |error| unreadable(text, &error));
    let tree = parse_to_ast(text, &Default::default(), &options).map_err(unreadable)?;
    let Some(root) = tree.value else {
        return Ok(Config::default());
    };
    let schema = Config::schema();
    check("the config", &root, &schema, &schema)?;
    let config: Config = parse_to_serde_value(text, &options).map_err(unreadable)?;
    check_gates(&root, &config.verification)?;
    Ok(config)
}

/// Compares the keys and the kinds of values under `node`, which is called `name`, with the schema.
fn check(name: &str, node: &Node, schema: &Value, root_schema: &Value) -> Result<(), Mistake> {
    // In a comment, such bytes do no harm.
    let text = node.as_string_lit();
    if text.is_some_and(|text| text.value.contains(char::REPLACEMENT_CHARACTER)) {
        let problem = "this text is not UTF-8".into();
        return Err(Mistake::new(node, problem, "save the file as UTF-8"));
    }
    if let Some((kind, help)) = wrong_kind(node, schema) {
        return Err(Mistake::new(node, format!("{name} must be {kind}"), help));
    }
    for item in node.as_array().into_iter().flat_map(|list| &list.elements) {
        let name = format!("each item of {name}");
        check(&name, item, &schema["items"], root_schema)?;
    }
    let object = node.as_object().filter(|_| schema["type"] == "object");
    for property in object.into_iter().flat_map(|it| &it.properties) {
        let key = property.name.as_str();
        let named_freely = Some(&schema["additionalProperties"]).filter(|it| it.is_object());
        let Some(inner) = schema["properties"].get(key).or(named_freely) else {
            let help = key_help(&text::clip(key, 60), schema, root_schema);
            return Err(Mistake::new(property, format!("unknown key `{key}`"), help));
        };
        if named_freely.is_some()
            && keys(inner).contains(&key)
            && property.value.as_object().is_none()
        {
            let help =
                format!("put it under a name of your choice: \"staging\": {{ \"{key}\": … }}");
            let problem = format!("`{key}` cannot stand directly in {name}");
            return Err(Mistake::new(property, problem, help));
        }
        check(&format!("`{key}`"), &property.value, inner, root_schema)?;
    }
    Ok(())
}

/// What the value should be, and how to write that.
fn wrong_kind(node: &Node, schema: &Value) -> Option<(&'static str, String)> {
    // A kind that is listed with another may also be null.
    let (kind, is_optional) = match &schema["type"] {
        Value::Array(kinds) => (kinds.first()?.as_str()?, true),
        kind => (kind.as_str()?, false),
    };
    let range =
        schema["minimum"].as_u64().unwrap_or(0)..=schema["maximum"].as_u64().unwrap_or(u64::MAX);
    let fits = match node {
        Node::Object(_) => kind == "object",
        Node::Array(_) => kind == "array",
        Node::StringLit(_) => kind == "string",
        Node::BooleanLit(_) => kind == "boolean",
        Node::NumberLit(it) => {
            kind == "integer" && it.value.parse().is_ok_and(|it| range.contains(&it))
        }
        Node::NullKeyword(_) => is_optional,
    };
    let (kind, help) = match kind {
        _ if fits => return None,
        "object" if keys(schema).is_empty() => ("an object", "write { } around it".into()),
        "object" => {
            let help = format!(
                "write {{ }} with any of these keys: {}",
                keys(schema).join(", ")
            );
            ("an object", help)
        }
        "array" => (
            "a list",
            "write its items in [ ], even if there is one or none".into(),
        ),
        "boolean" => ("true or false", "write it without quotes".into()),
        "integer" => {
            let help = format!(
                "write one from {} to {}, without quotes",
                range.start(),
                range.end()
            );
            ("a whole number", help)
        }
        _ if node.as_array().is_some() => (
            "one text",
            "write it without [ ], and join commands with &&".into(),
        ),
        _ => ("a text", "write it in double quotes, or remove it".into()),
    };
    Some((kind, help))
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
    if let Some((outer, inner)) = key
        .split_once('.')
        .filter(|(outer, _)| here.contains(outer))
    {
        return format!("write \"{outer}\": {{ {inner:?}: … }}");
    }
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
        if !names.contains(&name.as_str()) && !names.contains(&family(name)) {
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

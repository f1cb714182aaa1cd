//! Commands and config keys that the manual names, given to the real parsers.

use std::fs;
use std::sync::LazyLock;

use clap::error::{ContextKind, ErrorKind};
use ralph::project::Config;
use regex::Regex;
use serde_json::Value;

use super::{commands, pages, root};

/// A value for each placeholder that the parser would refuse.
const PLACEHOLDERS: &[(&str, &str)] = &[
    ("N", "1"),
    ("USD", "1"),
    ("TIME", "1m"),
    ("MODE", "standard"),
    ("SHELL", "bash"),
    ("OWNER/REPO", "acme/shop"),
    ("$GITHUB_REPOSITORY", "acme/shop"),
];

pub fn parse(arguments: &[String]) -> Result<(), clap::Error> {
    let words = arguments.iter().map(|word| {
        let value = PLACEHOLDERS.iter().find(|(name, _)| name == word);
        value.map_or(word.as_str(), |(_, value)| value)
    });
    match ralph::cli::command().try_get_matches_from(["ralph"].into_iter().chain(words)) {
        Err(error)
            if ![ErrorKind::DisplayHelp, ErrorKind::DisplayVersion].contains(&error.kind()) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// Parses each call of `ralph` in a line of shell, and counts them.
pub fn parse_calls(line: &str) -> Result<usize, clap::Error> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:^|[$<]\(|(?:=\w*|--|&&|\|) )ralph ((?:"[^"]*"|'[^']*'|[^|&;>)"'])*)"#)
            .unwrap()
    });
    CALL.captures_iter(line)
        .map(|call| parse(&shlex::split(&call[1]).unwrap()).map(|()| 1))
        .sum()
}

/// Loads a config, or a key of one with its value.
pub fn load(text: &str) -> anyhow::Result<Config> {
    let dir = tempfile::tempdir()?;
    fs::create_dir(dir.path().join(".ralph"))?;
    let text = match text.starts_with('"') {
        true => format!("{{{text}}}"),
        false => text.into(),
    };
    fs::write(dir.path().join(Config::PATH), text)?;
    Ok(Config::load(dir.path())?.unwrap())
}

/// What is wrong with a span of code, if it is a command, a piece of config or a key.
fn fault(span: &str, schema: &Value) -> Option<String> {
    let section = span.trim_start_matches('"').split(['"', '.']).next()?;
    let is_config = schema["properties"].get(section).is_some();
    if is_config && span.starts_with('"') && span.contains(':') {
        return load(span).err().map(|error| error.to_string());
    }
    let is_file = [".rs", ".md", ".json"].iter().any(|it| span.ends_with(it));
    if is_config && !span.starts_with('"') && !is_file {
        let key = span.split('.').try_fold(schema, |at, name| {
            let any_name = Some(&at["additionalProperties"]).filter(|it| it.is_object());
            at["properties"].get(name).or(any_name)
        });
        return key.is_none().then(|| "no such key".into());
    }
    // Prose may name a command without its arguments, or put the optional ones in brackets.
    let incomplete = [
        ErrorKind::MissingRequiredArgument,
        ErrorKind::MissingSubcommand,
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand,
    ];
    let error = parse_calls(&span.replace(['[', ']'], "")).err()?;
    let lacks_value = error
        .get(ContextKind::InvalidValue)
        .is_some_and(|it| it.to_string().is_empty());
    (!lacks_value && !incomplete.contains(&error.kind())).then(|| error.to_string())
}

#[test]
fn commands_and_keys_in_prose_exist() {
    let schema = Config::schema();
    let mut faults = Vec::new();
    // The command reference is the parser's own text.
    for page in pages()
        .iter()
        .filter(|it| !it.path.ends_with("commands.md"))
    {
        for span in page.spans.iter().filter(|it| it.contains(['.', ' '])) {
            let place = format!("{}: `{span}`", page.path.display());
            faults.extend(fault(span, &schema).map(|fault| format!("{place}: {fault}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    for wrong in [
        "ralph run [--no-such-flag]",
        "A=1 ralph walk",
        "eval \"$(ralph completions csh)\"",
        "security.scan.no_such_key",
        r#""notify": {"desktop": 3}"#,
    ] {
        assert!(fault(wrong, &schema).is_some(), "{wrong} passed");
    }
}

#[test]
fn the_example_workflow_calls_ralph_correctly() {
    let workflow = fs::read_to_string(root().join("docs/examples/ralph.yml")).unwrap();
    let lines = commands(&workflow);
    let calls = lines.iter().map(|it| it.trim_start_matches("run: "));
    assert_eq!(calls.map(|it| parse_calls(it).unwrap()).sum::<usize>(), 2);
}

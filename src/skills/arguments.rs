//! What a skill takes, and what it was given.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// An argument of a built-in skill.
pub struct Declared {
    name: &'static str,
    description: &'static str,
    default: Option<&'static str>,
    required: bool,
}

impl Declared {
    pub const fn optional(name: &'static str, description: &'static str) -> Declared {
        Declared {
            name,
            description,
            default: None,
            required: false,
        }
    }

    pub const fn required(name: &'static str, description: &'static str) -> Declared {
        Declared {
            required: true,
            ..Declared::optional(name, description)
        }
    }

    pub const fn or(self, default: &'static str) -> Declared {
        Declared {
            default: Some(default),
            ..self
        }
    }
}

/// An argument of any skill, as `SKILL.md` declares it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub default: Option<String>,
    #[serde(default)]
    pub required: bool,
}

impl From<&Declared> for Argument {
    fn from(declared: &Declared) -> Argument {
        Argument {
            name: declared.name.into(),
            description: declared.description.into(),
            default: declared.default.map(Into::into),
            required: declared.required,
        }
    }
}

/// The values of one call, defaults included.
pub struct Arguments(BTreeMap<String, String>);

impl Arguments {
    /// An empty key stands for the first argument. An open skill takes any key.
    pub(super) fn check(
        skill: &str,
        declared: &[Argument],
        given: Vec<(String, String)>,
        is_open: bool,
    ) -> Result<Arguments> {
        let help = format!("help: `ralph skill list {skill}` shows its arguments");
        let mut values = BTreeMap::new();
        for (mut key, value) in given {
            if key.is_empty() {
                let first = declared.first();
                let unnamed = || format!("{value:?} has no name\nhelp: write --arg key=value");
                key.clone_from(&first.with_context(unnamed)?.name);
            }
            ensure!(
                is_name(&key) && (is_open || declared.iter().any(|it| it.name == key)),
                "{skill} has no argument {key:?}\n{help}"
            );
            ensure!(
                values.insert(key.clone(), value).is_none(),
                "{key} is given twice\nhelp: give it once, in quotes if it has spaces"
            );
        }
        for Argument { name, default, .. } in declared {
            if let Some(default) = default {
                values.entry(name.clone()).or_insert(default.clone());
            }
        }
        for Argument { name, .. } in declared.iter().filter(|it| it.required) {
            ensure!(
                values.get(name).is_some_and(|it| !it.trim().is_empty()),
                "{skill} needs --arg {name}=…\n{help}"
            );
        }
        Ok(Arguments(values))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value of an argument that is required or has a default.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<T>
    where
        T: FromStr + PartialOrd + Display,
    {
        let (text, low, high) = (self.text(name), range.start(), range.end());
        let number = text.trim().parse().ok().filter(|it| range.contains(it));
        number.with_context(|| {
            format!("{name} is {text:?}\nhelp: give a number from {low} to {high}")
        })
    }

    pub fn choice(&self, name: &str, choices: &[&str]) -> Result<&str> {
        let text = self.text(name);
        ensure!(
            choices.contains(&text),
            "{name} is {text:?}\nhelp: give one of {}",
            choices.join(", ")
        );
        Ok(text)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }
}

/// Whether `word` can name a skill or an argument: it is safe in a path and in a variable's name.
pub(super) fn is_name(word: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    word.len() <= 64
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && word.chars().all(is_allowed)
}

//! Tools beside the loop, for people, agents and gates.
//!
//! [`Context::open`] finds the project, [`list`] says which skills it has, and [`run`] runs one.

mod arguments;
mod browser;
mod conflicts;
mod context;
mod custom;
mod environment;
mod flaky;
mod mcp;
mod migrations;
mod navigator;
mod performance;
mod plugin;
mod requirements;
mod security;
mod services;
mod workbench;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;

use crate::project::{Config, Place};
use crate::{scan, text};

pub use arguments::{Argument, Arguments, Declared};
pub use context::Context;
pub use custom::{Scope, create};
pub use mcp::{Mode as McpMode, relay as mcp_relay};
pub use workbench::{Needs, Workbench};

const BUILT_IN: &[BuiltIn] = &[
    navigator::SKILL,
    flaky::SKILL,
    performance::SKILL,
    migrations::SKILL,
    requirements::SKILL,
    security::SKILL,
    environment::SKILL,
    conflicts::SKILL,
    mcp::SKILL,
    services::SKILL,
    browser::SKILL,
];

/// The argument for [`Context::base`].
const BASE: Declared = Declared::optional(
    "base",
    "The branch or commit to compare with, if not the default branch",
);

/// A skill that is part of Ralph.
pub struct BuiltIn {
    pub name: &'static str,
    /// One short line, which briefs carry too.
    pub summary: &'static str,
    /// A word without a name on the command line goes to the first.
    pub arguments: &'static [Declared],
    /// Whether briefs offer it even if `skills.enabled` does not name it.
    pub is_for_agents: bool,
    /// An error means that it could not do its work, and not that it found something.
    pub run: fn(&Context, &Arguments) -> Result<Answer>,
}

/// What a skill found.
#[derive(Debug, Serialize)]
pub struct Answer {
    /// 0, or 1 if it found something that should fail a gate.
    pub exit_code: u8,
    pub text: String,
    /// The same, for programs.
    pub result: Value,
}

impl Answer {
    pub fn new(has_passed: bool, text: impl AsRef<str>, result: impl Serialize) -> Result<Answer> {
        let mut result = serde_json::to_value(result)?;
        crate::text::map_strings(&mut result, &|text| scan::mask(text).into());
        Ok(Answer {
            exit_code: u8::from(!has_passed),
            text: scan::mask(&text::plain(text.as_ref().trim_end())).into(),
            result,
        })
    }
}

#[derive(Serialize)]
pub struct Skill {
    pub name: String,
    pub summary: String,
    pub arguments: Vec<Argument>,
    /// `built-in`, `project`, `user` or `plugin`.
    pub origin: &'static str,
    pub enabled: bool,
    /// What keeps a custom skill from running.
    pub problems: Vec<String>,
    /// A custom skill's `prompts/main.md`.
    pub guide: Option<String>,
    #[serde(skip)]
    body: Body,
}

enum Body {
    BuiltIn(&'static BuiltIn),
    Custom(custom::Script),
    Plugin,
}

impl Skill {
    /// The command that runs it, with the arguments that it cannot do without.
    pub fn usage(&self) -> String {
        if let Body::Plugin = self.body {
            return format!("/ralph:{} in Claude Code", self.name);
        }
        let required = self.arguments.iter().filter(|it| it.required);
        let required = required.map(|it| format!(" --arg {}=…", it.name));
        format!("ralph skill run {}", self.name) + &required.collect::<String>()
    }
}

/// The built-in skills, the project's and the user's, disabled and broken ones included.
pub fn list(context: &Context) -> Vec<Skill> {
    all(&context.place, &context.config)
}

fn all(place: &Place, config: &Config) -> Vec<Skill> {
    let built_in = BUILT_IN.iter().map(|skill| Skill {
        name: skill.name.into(),
        summary: skill.summary.into(),
        arguments: skill.arguments.iter().map(Argument::from).collect(),
        origin: "built-in",
        enabled: true,
        problems: Vec::new(),
        guide: None,
        body: Body::BuiltIn(skill),
    });
    let mut skills: Vec<_> = built_in.chain(custom::all(place)).collect();
    for skill in &mut skills {
        skill.enabled = config.skills.allows(&skill.name);
    }
    skills.extend(plugin::all());
    skills
}

pub fn find(context: &Context, name: &str) -> Result<Skill> {
    let mut skills = list(context);
    match skills.iter().position(|skill| skill.name == name) {
        Some(index) => Ok(skills.swap_remove(index)),
        None => bail!("there is no skill {name:?}\nhelp: {}", hint(&skills, name)),
    }
}

pub fn run(context: &Context, name: &str, given: Vec<(String, String)>) -> Result<Answer> {
    let skill = find(context, name)?;
    ensure!(
        skill.enabled,
        "the skill {name} is disabled\nhelp: see skills.enabled and skills.disabled in .ralph/config.json"
    );
    ensure!(
        skill.problems.is_empty(),
        "the skill {name} cannot run:\n  {}",
        skill.problems.join("\n  ")
    );
    let is_open = matches!(skill.body, Body::Custom(_)) && skill.arguments.is_empty();
    let arguments = Arguments::check(name, &skill.arguments, given, is_open)?;
    match &skill.body {
        Body::BuiltIn(skill) => (skill.run)(context, &arguments),
        Body::Custom(script) => script.run(context, &arguments),
        Body::Plugin => bail!(
            "{name} is a skill of the plugin\nhelp: use {}",
            skill.usage()
        ),
    }
}

/// What is wrong with the custom skills, and with the names in the config.
pub fn problems(context: &Context) -> Vec<String> {
    let (skills, config) = (list(context), &context.config.skills);
    let mut problems: Vec<_> = skills.iter().flat_map(|it| it.problems.clone()).collect();
    for (key, names) in [("enabled", &config.enabled), ("disabled", &config.disabled)] {
        for name in names {
            if skills.iter().all(|skill| skill.name != *name) {
                let hint = hint(&skills, name);
                problems.push(format!("skills.{key} names no skill: {name:?}; {hint}"));
            }
        }
    }
    problems
}

/// A line for each skill that a brief offers.
pub fn offers(place: &Place, config: &Config) -> Vec<String> {
    let is_offered = |skill: &Skill| match skill.body {
        Body::BuiltIn(it) => it.is_for_agents || config.skills.enabled.contains(&skill.name),
        Body::Custom(_) => skill.problems.is_empty(),
        Body::Plugin => false,
    };
    let skills = all(place, config).into_iter();
    let skills = skills.filter(|skill| skill.enabled && is_offered(skill));
    skills
        .map(|skill| format!("`{}`: {}", skill.usage(), skill.summary))
        .collect()
}

fn hint(skills: &[Skill], name: &str) -> String {
    let likeness = |skill: &Skill| match skill.name.contains(name) && !name.is_empty() {
        true => 1.0,
        false => strsim::normalized_damerau_levenshtein(name, &skill.name),
    };
    let scored = skills.iter().map(|skill| (likeness(skill), skill));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((likeness, skill)) if likeness > 0.6 => format!("did you mean {}?", skill.name),
        _ => "`ralph skill list` shows them".into(),
    }
}

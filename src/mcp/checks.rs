//! The tools that run checks, scanners and skills.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::answer::Answer;
use super::invocation::Ralph;
use super::tool::{Effect, Tool};
use crate::process::Cancel;

/// When to stop the command; 600 by default.
#[derive(Deserialize, JsonSchema)]
struct Seconds(#[schemars(range(min = 1, max = 3600))] u64);

fn limit(seconds: Option<Seconds>) -> Result<Duration> {
    let seconds = seconds.map_or(600, |Seconds(seconds)| seconds);
    ensure!(
        (1..=3600).contains(&seconds),
        "timeout_seconds is {seconds}\nhelp: give a number from 1 to 3600"
    );
    Ok(Duration::from_secs(seconds))
}

/// Runs the project's checks, and returns `passed` with the evidence of each failure.  Without
/// `commits` they run in the checkout, in the sandbox.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// Run one gate: lint, types, test, security, visual, build, or a custom gate's name.
    gate: Option<String>,
    /// Check each of these commits in a clean workspace, as in "main..HEAD". Not with `gate`.
    commits: Option<String>,
    timeout_seconds: Option<Seconds>,
}

impl Tool for Verify {
    const NAME: &str = "verify";
    const EFFECT: Effect = Effect::Executes;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        (ralph.on_project(&["verify", "--json"]))
            .option("gate", self.gate)
            .handed_on("commits", self.commits)?
            .limit(limit(self.timeout_seconds)?)
            .run(cancel)
    }
}

/// Scans the checkout for secrets, dangerous code and vulnerable packages, and returns `passed`
/// with the findings, new and existing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecurityAudit {
    /// The branch or commit whose findings are not new; the default branch by default.
    base: Option<String>,
    timeout_seconds: Option<Seconds>,
}

impl Tool for SecurityAudit {
    const NAME: &str = "security_audit";
    const EFFECT: Effect = Effect::Executes;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        (ralph.on_project(&["security-audit", "--json"]))
            .handed_on("base", self.base)?
            .limit(limit(self.timeout_seconds)?)
            .run(cancel)
    }
}

/// Lists Ralph's skills with their arguments: the built-in ones, the project's and the user's.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSkills {
    /// Show only this skill, with its guide.
    name: Option<String>,
}

impl Tool for ListSkills {
    const NAME: &str = "list_skills";
    const EFFECT: Effect = Effect::Reads;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        let list = ralph.on_project(&["skill", "list", "--json"]);
        let mut answer = list.operand(self.name).run(cancel)?;
        let skills = answer.result.as_mut().and_then(|it| it.get_mut("skills"));
        for skill in skills.and_then(Value::as_array_mut).into_iter().flatten() {
            skill["guide"].take();
        }
        Ok(answer)
    }
}

/// Runs one of the skills that `list_skills` shows. An `exit_code` of 1 means that it found something.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunSkill {
    /// The skill's name.
    name: String,
    /// The skill's arguments, by name.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    arguments: BTreeMap<String, Value>,
    timeout_seconds: Option<Seconds>,
}

impl Tool for RunSkill {
    const NAME: &str = "run_skill";
    const EFFECT: Effect = Effect::Executes;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        // Models write numbers and booleans without quotes, whatever the schema says.
        let pairs = self.arguments.iter().map(|(key, value)| match value {
            Value::String(text) => format!("{key}={text}"),
            _ => format!("{key}={value}"),
        });
        (ralph.on_project(&["skill", "run", "--json"]))
            .option("arg", pairs)
            .operand(self.name)
            .limit(limit(self.timeout_seconds)?)
            .run(cancel)
    }
}

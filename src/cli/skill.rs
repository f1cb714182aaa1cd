//! `ralph skill`

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use super::security::SecurityArgs;
use super::shared::{Folder, account_for, outcome_of};
use super::signals::cancel_on_signals;
use crate::journal::Outcome;
use crate::project::SecurityMode;
use crate::report::say;
use crate::skills::{self, Context, Scope, Skill};
use crate::text;

#[derive(clap::Args)]
#[command(mut_arg("target", |target| target.global(true)))]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    folder: Folder,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the skills, or one skill's arguments
    List { name: Option<String> },
    /// Run a skill
    Run {
        name: String,
        /// An argument for the skill; may be repeated
        #[arg(long = "arg", value_name = "KEY=VALUE")]
        pairs: Vec<String>,
        #[command(flatten)]
        security: SecurityArgs,
        /// More arguments: --KEY VALUE, or the value of the skill's first
        #[arg(allow_hyphen_values = true, help_heading = "Arguments")]
        words: Vec<String>,
    },
    /// Write a custom skill to start from
    Create {
        name: String,
        /// Put it in your config folder, for all your projects
        #[arg(long)]
        user: bool,
    },
    /// Check the custom skills and the config's lists, or one skill
    Validate { name: Option<String> },
}

pub fn run(args: &Args) -> Result<Outcome> {
    let open = |dir| Context::open(dir, cancel_on_signals()?);
    let dir = args.folder.dir.clone();
    let has_passed = match &args.command {
        Command::List { name } => list(&open(dir)?, name.as_deref(), args.json)?,
        Command::Run {
            name,
            pairs,
            security,
            words,
        } => {
            let call = Call::parse(args, pairs, words)?;
            let mut context = open(call.target)?;
            if let Some(project) = context.project_mut() {
                // Many skills start nothing, so consent is not asked for ahead.
                security.preview(project);
                if security.yes || project.config.security.mode == SecurityMode::Yolo {
                    security.settle(project)?;
                }
            }
            let answer = skills::run(&context, name, call.given);
            account_for(context.project(), "skill", &[], &context.take_denials());
            let answer = answer?;
            match call.json {
                true => say(json!(answer)),
                false if answer.text.is_empty() => {}
                false => say(&answer.text),
            }
            answer.exit_code == 0
        }
        Command::Create { name, user } => {
            let scope = if *user { Scope::User } else { Scope::Project };
            let folder = skills::create(&open(dir)?, name, scope)?;
            let folder = folder.to_string_lossy();
            say(match args.json {
                true => json!({"name": name, "folder": folder}).to_string(),
                false => format!("Created {folder}\nTry it with `ralph skill run {name}`."),
            });
            true
        }
        Command::Validate { name } => validate(&open(dir)?, name.as_deref(), args.json)?,
    };
    Ok(outcome_of(has_passed))
}

struct Call {
    given: Vec<(String, String)>,
    target: Option<PathBuf>,
    json: bool,
}

impl Call {
    /// Once clap has met one of the skill's own words, it leaves Ralph's options among them too.
    fn parse(args: &Args, pairs: &[String], words: &[String]) -> Result<Call> {
        let mut call = Call {
            given: pairs.iter().map(|it| pair(it)).collect::<Result<_>>()?,
            target: args.folder.dir.clone(),
            json: args.json,
        };
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let option = word.strip_prefix("--");
            let (key, value) = match option.or((word == "-t").then_some("target")) {
                Some("json") => {
                    call.json = true;
                    continue;
                }
                Some("yes" | "security" | "help") => {
                    bail!("{word} comes too late\nhelp: put it before the skill's own arguments")
                }
                Some(option) if option.contains('=') => pair(option)?,
                Some(key) => {
                    let lacking = || format!("{word} has no value\nhelp: write {word} VALUE");
                    (key.into(), words.next().with_context(lacking)?.clone())
                }
                None => (String::new(), word.clone()),
            };
            match key.as_str() {
                "arg" => call.given.push(pair(&value)?),
                "target" => call.target = Some(value.into()),
                _ => call.given.push((key, value)),
            }
        }
        Ok(call)
    }
}

fn pair(word: &str) -> Result<(String, String)> {
    let (key, value) = (word.split_once('=').filter(|(key, _)| !key.is_empty()))
        .with_context(|| format!("{word:?} is not an argument\nhelp: write --arg key=value"))?;
    Ok((key.into(), value.into()))
}

fn list(context: &Context, name: Option<&str>, as_json: bool) -> Result<bool> {
    let Some(name) = name else {
        let skills = skills::list(context);
        if as_json {
            say(json!({"skills": skills}));
            return Ok(true);
        }
        let width = skills.iter().map(|it| it.name.len()).max().unwrap_or(0);
        for skill in &skills {
            say(format!("{:width$}  {}", skill.name, summary(skill)));
        }
        say("\n`ralph skill list NAME` shows a skill's arguments.");
        return Ok(true);
    };
    let skill = skills::find(context, name)?;
    say(match as_json {
        true => json!(skill).to_string(),
        false => details(&skill),
    });
    Ok(true)
}

fn summary(skill: &Skill) -> String {
    let notes = [
        (skill.origin != "built-in").then_some(skill.origin),
        (!skill.enabled).then_some("disabled"),
        (!skill.problems.is_empty()).then_some("broken: see `ralph skill validate`"),
    ];
    let notes = notes.into_iter().flatten().map(|note| format!(" ({note})"));
    skill.summary.clone() + &notes.collect::<String>()
}

fn details(skill: &Skill) -> String {
    let mut lines = vec![skill.usage(), summary(skill), String::new()];
    let names = skill.arguments.iter().map(|it| it.name.len());
    let width = names.max().unwrap_or(0);
    for it in &skill.arguments {
        let default = it.default.as_ref().map(|it| format!(" [default: {it}]"));
        let (name, default) = (&it.name, default.unwrap_or_default());
        lines.push(format!("  {name:width$}  {}{default}", it.description));
    }
    lines.extend(skill.guide.iter().map(|guide| format!("\n{guide}")));
    text::plain(lines.join("\n").trim_end())
}

fn validate(context: &Context, name: Option<&str>, as_json: bool) -> Result<bool> {
    let problems = match name {
        Some(name) => skills::find(context, name)?.problems,
        None => skills::problems(context),
    };
    say(match name {
        _ if as_json => json!({"valid": problems.is_empty(), "problems": problems}).to_string(),
        _ if !problems.is_empty() => problems.join("\n"),
        Some(name) => format!("{name} is valid"),
        None => "all skills are valid".into(),
    });
    Ok(problems.is_empty())
}

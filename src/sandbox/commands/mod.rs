//! The command policy: which shell commands an agent may run, and the hook that asks Ralph.

mod built_in;
mod hook;
mod read_only;
mod shell;
mod wrappers;

use anyhow::Result;
use regex::Regex;

use crate::project::{SecurityConfig, SecurityMode};
use crate::text;
use shell::{Command, Script};

pub use hook::{Hook, HookServer, hook_main};

const REPORT_FILE: &[&str] = &["$RALPH_REPORT", "${RALPH_REPORT}"];
const RALPH: &[&str] = &["ralph", "$RALPH_PROGRAM", "${RALPH_PROGRAM:-ralph}"];

/// From the mildest to the strictest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Allow,
    /// With the rule that calls for an approval.
    Ask(String),
    /// With the reason, and how the user can allow it.
    Deny(String),
}

#[derive(Clone, Debug)]
pub struct Rules {
    mode: SecurityMode,
    allowlist: Vec<Regex>,
    blocklist: Vec<Regex>,
    require_approval: Vec<Regex>,
    checks: Vec<Command>,
}

impl Rules {
    /// `checks` are the command lines that `sandbox` mode lets an agent run.
    pub fn new(config: &SecurityConfig, checks: &[String]) -> Result<Rules> {
        let compile = |list: &[String]| -> Result<Vec<Regex>> {
            list.iter().map(|it| Ok(Regex::new(it)?)).collect()
        };
        let checks = checks.iter().flat_map(|line| shell::parse(line).commands);
        let checks: Vec<_> = checks.collect();
        Ok(Rules {
            mode: config.mode,
            allowlist: compile(&config.allowlist)?,
            blocklist: compile(&config.blocklist)?,
            require_approval: compile(&config.require_approval)?,
            checks: checks.iter().flat_map(Command::family).cloned().collect(),
        })
    }

    /// The strictest ruling on any command in `line`.
    pub fn judge(&self, line: &str) -> Ruling {
        let script = shell::parse(line);
        if script.is_too_deep || script.has_errors && self.mode == SecurityMode::Sandbox {
            return Ruling::Deny("Ralph cannot tell what it runs; write it more simply".into());
        }
        let commands = script.commands.iter().flat_map(Command::family);
        let rulings = commands.map(|command| self.judge_one(command));
        let stricter = |first: Ruling, next: Ruling| match (&first, &next) {
            (Ruling::Deny(_), _) | (Ruling::Ask(_), Ruling::Ask(_)) => first,
            _ => first.max(next),
        };
        rulings.fold(self.judge_pipelines(&script), stricter)
    }

    fn judge_one(&self, command: &Command) -> Ruling {
        let is_strict = self.mode == SecurityMode::Sandbox;
        let is_listed = self.is_listed(command);
        if is_listed && !is_strict {
            return Ruling::Allow;
        }
        let shown = || text::headline(&command.text(), 200);
        let deny = |why: &str, can_be_listed: bool| {
            let help = can_be_listed.then(|| allowing_line(command));
            Ruling::Deny(format!("`{}` {why}{}", shown(), help.unwrap_or_default()))
        };
        if let Some(rule) = first_match(&self.blocklist, command) {
            return deny(
                &format!("matches `{rule}` in security.blocklist"),
                !is_strict,
            );
        }
        if let Some(what) = built_in::objection(command).filter(|_| self.mode != SecurityMode::Yolo)
        {
            return deny(&format!("breaks the rule against {what}"), !is_strict);
        }
        if is_strict && built_in::installs_packages(command) {
            return deny(
                "installs packages, which sandbox mode leaves to set-up",
                false,
            );
        }
        if is_strict && !is_listed && !self.is_routine(command) {
            let why = "is not read-only or a check, as sandbox mode requires; change files with the editing tools";
            return deny(why, true);
        }
        first_match(&self.require_approval, command)
            .map_or(Ruling::Allow, |rule| Ruling::Ask(rule.to_string()))
    }

    /// An expression that spells out a pipe, such as `curl.*\| *sh`, is about a whole pipeline.
    fn judge_pipelines(&self, script: &Script) -> Ruling {
        let find = |rules: &[Regex], line: &str| {
            let has_pipe =
                |rule: &&Regex| [r"\|", "[|]"].iter().any(|it| rule.as_str().contains(it));
            let mut rules = rules.iter().filter(has_pipe);
            rules.find(|it| it.is_match(line)).map(ToString::to_string)
        };
        let judge = |line: &String| {
            if self.mode != SecurityMode::Sandbox && find(&self.allowlist, line).is_some() {
                return None;
            }
            let blocked = find(&self.blocklist, line).map(|rule| {
                let shown = text::headline(line, 200);
                Ruling::Deny(format!("`{shown}` matches `{rule}` in security.blocklist"))
            });
            blocked.or_else(|| find(&self.require_approval, line).map(Ruling::Ask))
        };
        let rulings = script.pipelines.iter().filter_map(judge);
        rulings.max().unwrap_or(Ruling::Allow)
    }

    fn is_listed(&self, command: &Command) -> bool {
        let mut texts = vec![command.text()];
        if command.is_what_it_says() {
            texts.push(by_name(command).text());
        }
        (self.allowlist.iter()).any(|rule| texts.iter().any(|text| rule.is_match(text)))
    }

    /// Whether `sandbox` mode allows it with no config.
    fn is_routine(&self, command: &Command) -> bool {
        let is_ralph = command.words.first().is_some_and(|first| {
            RALPH.contains(&first.as_str())
                || crate::process::own_program().is_ok_and(|own| own.as_os_str() == first.as_str())
        });
        let is_check = |check: &Command| {
            // `cargo test --workspace` stands for any `cargo test`, and `sh -c …` for no other script.
            let stem = check.words.iter().take_while(|it| !it.starts_with('-'));
            let length = Some(stem.count()).filter(|length| *length > 1);
            let stem = &check.words[..length.unwrap_or(check.words.len())];
            !stem.is_empty() && command.words.starts_with(stem)
        };
        let is_expected = |file: &String| {
            REPORT_FILE.contains(&file.as_str())
                || self.checks.iter().any(|it| it.writes.contains(file))
        };
        command.writes.iter().all(is_expected)
            && (read_only::is_read_only(command)
                || is_ralph && command.arguments().first() == Some(&"verify")
                // Codex's editing tool.
                || command.words.first().is_some_and(|it| it == "apply_patch")
                || self.checks.iter().any(is_check))
    }
}

fn by_name(command: &Command) -> Command {
    let words = [command.program()].into_iter().chain(command.arguments());
    Command {
        words: words.map(String::from).collect(),
        writes: command.writes.clone(),
        ..Command::default()
    }
}

/// The first rule that is about `command` itself, and not about one that it runs.
fn first_match<'r>(rules: &'r [Regex], command: &Command) -> Option<&'r Regex> {
    let matches = |rule: &Regex, command: &Command| {
        let named = by_name(command);
        let plain = [named.words.join(" "), built_in::essence(command).join(" ")];
        let mut texts = [command.text(), named.text()].into_iter().chain(plain);
        texts.any(|text| rule.is_match(&text))
    };
    rules.iter().find(|rule| {
        matches(rule, command) && !command.family()[1..].iter().any(|it| matches(rule, it))
    })
}

fn allowing_line(command: &Command) -> String {
    let words = command.words.iter().take(2).map(|it| regex::escape(it));
    let start = text::clip(&words.collect::<Vec<_>>().join(" "), 200);
    let list = serde_json::json!([format!("^{}", start.trim_end_matches(['…', '\\']))]);
    format!(
        "\nhelp: to allow it, the user can add \"security\": {{ \"allowlist\": {list} }} to .ralph/config.json"
    )
}

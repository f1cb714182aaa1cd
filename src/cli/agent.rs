//! The options that choose agents and bound what they spend.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ArgGroup;

use crate::engine::Agent;
use crate::project::Config;
use crate::run::{Budget, Cast, Terms, Wishes};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Agent")]
#[command(group = ArgGroup::new("which").args(["claude", "codex", "opencode", "qwen", "gemini", "cursor", "engine", "agent_cmd"]))]
pub struct AgentArgs {
    /// Use Claude Code [default: the first engine that is installed and logged in]
    #[arg(long)]
    claude: bool,
    /// Use Codex
    #[arg(long)]
    codex: bool,
    /// Use OpenCode
    #[arg(long)]
    opencode: bool,
    /// Use Qwen Code
    #[arg(long)]
    qwen: bool,
    /// Use Gemini CLI
    #[arg(long)]
    gemini: bool,
    /// Use Cursor's agent
    #[arg(long, visible_alias = "agent")]
    cursor: bool,
    /// Use the engine of this name
    #[arg(long, value_name = "NAME")]
    engine: Option<String>,
    /// Use any agent: a shell command that gets the brief on standard input
    #[arg(long, value_name = "CMD")]
    agent_cmd: Option<String>,
    /// The model, as the engine names it
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Engines that take over, in this order, during a limit or after a failed login
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    fallback: Vec<String>,
    /// The longest that one attempt may take [default: 60m]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    timeout: Option<Duration>,
    /// The longest that an agent may be silent [default: 15m]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    idle_timeout: Option<Duration>,
    /// The first wait after an engine error; each further one is twice as long
    #[arg(long, value_name = "S", default_value = "5", value_parser = time)]
    retry_delay: Duration,
    /// The longest to wait for a usage limit to reset
    #[arg(long, value_name = "TIME", default_value = "12h", value_parser = time)]
    pub max_wait: Duration,
    /// More arguments for the engine
    #[arg(last = true, value_name = "ENGINE ARGUMENTS")]
    arguments: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Budget")]
pub struct BudgetArgs {
    /// Start no more agents once the run has cost this much
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Start no more agents once the run has used this many tokens, without cached ones
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Stop after this long, such as 8h
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    max_time: Option<Duration>,
}

/// Seconds, or a number with a unit.
fn time(text: &str) -> Result<Duration> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    };
    ensure!(
        time <= Duration::from_hours(24 * 366),
        "that is longer than a year"
    );
    Ok(time)
}

fn time_limit(text: &str) -> Result<Duration> {
    let limit = time(text)?;
    ensure!(
        !limit.is_zero(),
        "write a time above zero, such as 90s or 8h"
    );
    Ok(limit)
}

fn dollars(text: &str) -> Result<f64> {
    let amount: f64 = text.trim_start_matches('$').parse()?;
    ensure!(
        amount.is_finite() && amount >= 0.0,
        "write an amount such as 20 or 2.50"
    );
    Ok(amount)
}

impl AgentArgs {
    pub fn terms(&self, cast: Cast, budget: &BudgetArgs) -> Terms {
        Terms {
            cast,
            budget: Budget {
                cost: budget.max_cost,
                tokens: budget.max_tokens,
                time: budget.max_time,
            },
            max_wait: self.max_wait,
            retry_delay: self.retry_delay,
        }
    }

    /// Puts these options in place of the config's, and returns the agents that both ask for.
    pub fn overrule(&self, config: &mut Config) -> Result<Wishes> {
        let engine = &mut config.engine;
        let flags = [
            (self.claude, "claude"),
            (self.codex, "codex"),
            (self.opencode, "opencode"),
            (self.qwen, "qwen"),
            (self.gemini, "gemini"),
            (self.cursor, "cursor"),
        ];
        let flagged = flags
            .into_iter()
            .find_map(|(is_set, name)| is_set.then_some(name))
            .or(self.engine.as_deref());
        let agent = match &self.agent_cmd {
            Some(command) => {
                ensure!(
                    !command.trim().is_empty(),
                    "--agent-cmd is empty\nhelp: give it the command that runs your agent"
                );
                Some(Agent::command(command))
            }
            None => flagged
                .or(engine.name.as_deref())
                .map(Agent::named)
                .transpose()?,
        };
        // The models in the config belong to the engine in the config.
        if let (Some(agent), Some(configured)) = (&agent, &engine.name)
            && !agent.engine().eq_ignore_ascii_case(configured)
        {
            (engine.model, engine.last_fix_model) = (None, None);
        }
        engine.timeout = self.timeout.unwrap_or(engine.timeout);
        engine.idle_timeout = self.idle_timeout.unwrap_or(engine.idle_timeout);
        Ok(Wishes {
            agent,
            model: self.model.clone().or(engine.model.clone()),
            arguments: self.arguments.clone(),
            fallbacks: if self.fallback.is_empty() {
                &engine.fallback
            } else {
                &self.fallback
            }
            .clone(),
            review_engine: config.verification.review_engine.clone(),
            review_model: config.verification.review_model.clone(),
        })
    }
}

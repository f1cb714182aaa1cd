//! Runs one coding agent on one brief, and reads what it did, spent and reported.
//!
//! An agent is a CLI that Ralph knows (see [`CLIS`]) or any shell command.

mod claude;
mod cli;
mod codex;
mod command;
mod cursor;
mod environment;
mod fault;
mod gemini;
mod hooks;
mod json;
mod mcp;
mod needs;
mod opencode;
mod preflight;
mod qwen;
mod report;
mod reset;
mod step;
mod stream;
mod watch;

use std::ffi::OsString;
use std::fmt;
use std::ops::AddAssign;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::process::{Cancel, Ending, Env, Job};
use crate::sandbox::{EngineNeeds, Hook};
use cli::Cli;
pub use fault::Fault;
pub use mcp::Server as McpServer;
pub use preflight::{LoggedOut, Payer, Preflight};
pub use report::{CriterionAnswer, Report, Verdict};
pub use step::Step;

/// The CLIs that Ralph can drive, in the order that [`first_available`] tries them.
const CLIS: &[&dyn Cli] = &[
    &claude::Claude,
    &codex::Codex,
    &opencode::OpenCode,
    &qwen::Qwen,
    &gemini::Gemini,
    &cursor::Cursor,
];

/// The names that [`Agent::named`] takes.
pub fn names() -> Vec<&'static str> {
    CLIS.iter().map(|cli| cli.name()).collect()
}

/// The first CLI that is installed and logged in.
pub fn first_available() -> Result<Agent> {
    let mut tried = String::new();
    for cli in CLIS {
        match preflight::check(*cli) {
            Ok(_) => return Ok(Agent::new(Kind::Cli(*cli))),
            Err(error) => tried += &format!("\n  {error:#}").replace("\nhelp: ", ": "),
        }
    }
    bail!(
        "no coding agent is ready:{tried}\nhelp: set up one of these, or run any other agent with --agent-cmd"
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Implement,
    /// Conflict markers are in the files.
    Resolve,
    Review,
    /// Answers with a JSON document of the caller's own shape: see [`Outcome::answer`].
    Plan,
}

impl Role {
    /// Such an agent answers in its final message, since it cannot write a file.
    pub fn is_read_only(self) -> bool {
        matches!(self, Role::Review | Role::Plan)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Role::Implement => "implement",
            Role::Resolve => "resolve",
            Role::Review => "review",
            Role::Plan => "plan",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Agent {
    kind: Kind,
    model: Option<String>,
    arguments: Vec<String>,
    hook: Option<Hook>,
}

#[derive(Clone, Debug)]
enum Kind {
    Cli(&'static dyn Cli),
    Command(String),
}

impl Agent {
    fn new(kind: Kind) -> Agent {
        Agent {
            kind,
            model: None,
            arguments: Vec::new(),
            hook: None,
        }
    }

    pub fn named(name: &str) -> Result<Agent> {
        let cli = CLIS
            .iter()
            .find(|cli| cli.programs().into_iter().chain([cli.name()]).any(|known| known.eq_ignore_ascii_case(name)))
            .with_context(|| {
                format!(
                    "unknown engine {name:?}\nhelp: use one of {}, or run any other agent with --agent-cmd",
                    names().join(", ")
                )
            })?;
        Ok(Agent::new(Kind::Cli(*cli)))
    }

    /// An agent that is `sh -c command`.
    pub fn command(command: &str) -> Agent {
        Agent::new(Kind::Command(command.into()))
    }

    /// Without a model, the CLI uses its own default. A command finds it in `RALPH_MODEL`.
    pub fn with_model(self, model: Option<String>) -> Agent {
        Agent { model, ..self }
    }

    /// More arguments for the CLI, after Ralph's own. A command finds them in `"$@"`.
    pub fn with_arguments(self, arguments: Vec<String>) -> Agent {
        Agent { arguments, ..self }
    }

    /// Has a CLI run `hook` before each of its commands. A command finds it in `RALPH_HOOK`.
    pub fn with_hook(self, hook: Hook) -> Agent {
        let hook = Some(hook);
        Agent { hook, ..self }
    }

    pub fn is_cli(&self) -> bool {
        matches!(self.kind, Kind::Cli(_))
    }

    /// Whether Ralph can make it run a hook.
    pub fn takes_hook(&self) -> bool {
        matches!(self.kind, Kind::Cli(cli) if cli.takes_hook())
    }

    /// One of [`names`], or `command`.
    pub fn engine(&self) -> &str {
        match self.kind {
            Kind::Cli(cli) => cli.name(),
            Kind::Command(_) => "command",
        }
    }

    /// The name for people.
    pub fn name(&self) -> String {
        match (&self.kind, &self.model) {
            (Kind::Cli(cli), Some(model)) => format!("{} ({model})", cli.name()),
            _ => self.engine().into(),
        }
    }

    /// Fails if the CLI is missing or [`LoggedOut`]. Spends nothing.
    pub fn preflight(&self) -> Result<Preflight> {
        match self.kind {
            Kind::Cli(cli) => preflight::check_chosen(cli),
            Kind::Command(_) => Ok(Preflight::default()),
        }
    }

    /// The fault of a CLI that cannot start, or finds no login, in the sandbox of `request`.
    /// Spends nothing.
    pub fn fault_when_confined(&self, request: &Request, cancel: &Cancel) -> Result<Option<Fault>> {
        match self.kind {
            Kind::Cli(cli) => preflight::check_confined(cli, request, cancel),
            Kind::Command(_) => Ok(None),
        }
    }

    /// What a sandbox must allow this agent, in the environment after `changes`. Of a command,
    /// nothing is known.
    pub fn needs(&self, changes: &Env) -> EngineNeeds {
        let mut survey = needs::Survey {
            env: changes.clone(),
            model: self.model.as_deref(),
            needs: EngineNeeds::default(),
        };
        if let Kind::Cli(cli) = self.kind {
            cli.survey(&mut survey);
            survey.arguments(&self.arguments);
        }
        survey.finish()
    }

    /// Runs a fresh agent to its end. Whatever the agent does is an [`Outcome`]; an error means
    /// that Ralph could not use the request's own files.
    pub fn run(
        &self,
        request: &Request,
        cancel: &Cancel,
        on_step: &mut dyn FnMut(Step),
    ) -> Result<Outcome> {
        report::prepare(&request.report)?;
        match &self.kind {
            Kind::Cli(cli) => cli::run(*cli, self, request, cancel, on_step),
            Kind::Command(command) => command::run(command, self, request, cancel, on_step),
        }
    }

    /// One sentence for the brief that tells this agent where its JSON report goes.
    pub fn report_instructions(&self, role: Role) -> &'static str {
        match (&self.kind, role) {
            (Kind::Cli(_), Role::Review | Role::Plan) => {
                "You cannot write files, so give the JSON report, and nothing else, as your final message."
            }
            _ => {
                "Write the JSON report to the file named by the environment variable `RALPH_REPORT`, for example with `cat > \"$RALPH_REPORT\"`."
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub role: Role,
    pub task_id: String,
    pub task_title: String,
    /// Counts from 1.
    pub attempt: u32,
    pub dir: PathBuf,
    pub env: Env,
    /// Goes on standard input.
    pub brief: PathBuf,
    /// `RALPH_REPORT`, outside the workspace. An earlier file there is removed.
    pub report: PathBuf,
    /// Receives everything that the agent prints.
    pub transcript: PathBuf,
    /// Screenshots that the agent must be able to see.
    pub images: Vec<PathBuf>,
    pub timeout: Duration,
    pub idle_timeout: Duration,
    /// See [`Job::hold`].
    pub hold: Option<PathBuf>,
    pub confinement: Option<std::sync::Arc<dyn crate::process::Confinement>>,
}

impl Request {
    fn job(&self, agent: &Agent, argv: Vec<OsString>, mut extra_env: Env) -> Result<Job> {
        let hook = agent.hook.as_ref();
        extra_env.push(("RALPH_HOOK".into(), hook.map(|it| (&it.command).into())));
        Ok(Job {
            argv,
            dir: self.dir.clone(),
            env: [environment::for_agent(self)?, extra_env].concat(),
            stdin: Some(self.brief.clone()),
            log: self.transcript.clone(),
            timeout: self.timeout,
            idle_timeout: Some(self.idle_timeout),
            pause: hook.map(|it| it.pause.clone()).unwrap_or_default(),
            hold: self.hold.clone(),
            confinement: self.confinement.clone(),
        })
    }
}

#[derive(Clone, Debug)]
pub struct Outcome {
    /// [`Ending::Stopped`] without a fault is a CLI that finished its work and then lingered.
    pub ending: Ending,
    /// The agent's last words, bounded.
    pub message: String,
    pub usage: Usage,
    pub fault: Option<Fault>,
    /// The conversation outgrew the model's context. That ends an attempt, and is no fault.
    pub context_overflow: bool,
    pub report: Option<Report>,
    /// The raw text of the report file, or else of a read-only agent's final message. At most 4 MB.
    pub answer: Option<String>,
}

impl Outcome {
    /// What the user should hear of an attempt that ended without a fault.
    pub fn warnings(&self, role: Role) -> Vec<String> {
        let overflow = self.context_overflow.then(|| {
            "the agent ran out of context before it had finished; if that recurs, split the task".into()
        });
        let is_lost = |text: &&String| {
            self.report.is_none() && !role.is_read_only() && !report::is_empty(text)
        };
        let lost = self.answer.as_ref().filter(is_lost).map(|text| {
            format!(
                "the agent's report is left out, because it is no JSON object under 4 MB with `summary`, `learnings` or `blocked`: {}",
                step::one_line(text, 200)
            )
        });
        overflow.into_iter().chain(lost).collect()
    }
}

impl From<Fault> for Outcome {
    /// That of an agent which was not started.
    fn from(fault: Fault) -> Outcome {
        Outcome {
            ending: Ending::Stopped,
            message: String::new(),
            usage: Usage::default(),
            fault: Some(fault),
            context_overflow: false,
            report: None,
            answer: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Without the cached ones.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// `None` if the agent does not say.
    pub cost_usd: Option<f64>,
    /// Time in the model API, from a CLI that may give no other measure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_ms: Option<u64>,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        if let Some(time) = other.api_ms {
            self.api_ms = Some(self.api_ms.unwrap_or(0).saturating_add(time));
        }
        if let Some(cost) = other.cost_usd {
            self.cost_usd = Some((self.cost_usd.unwrap_or(0.0) + cost).min(f64::MAX));
        }
    }
}

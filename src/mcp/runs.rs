//! The tools that start and steer runs.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::Answer;
use super::invocation::Ralph;
use super::tool::{Effect, Tool};
use crate::process::Cancel;

/// Long enough to hear of most refusals, and shorter than clients wait.
const START_PATIENCE: Duration = Duration::from_secs(25);

/// What a run would do: the order of the tasks, the checks, the engine and the first brief.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preview {}

impl Tool for Preview {
    const NAME: &str = "preview_run";
    const EFFECT: Effect = Effect::Reads;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        ralph.on_tasks(&["run", "--dry-run"]).run(cancel)
    }
}

/// Starts or resumes a run in the background, and returns without waiting for its tasks. Each task
/// gets a fresh agent in a sandbox, which spends the user's tokens. The run outlives this session.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// The most tasks to run; all by default.
    max_tasks: Option<NonZeroUsize>,
    /// Run only the task with this id.
    task: Option<String>,
    /// How many agents work at once; 1 by default.
    workers: Option<NonZeroUsize>,
    /// The agent CLI; by default the config's, or the first that is logged in.
    #[schemars(extend("enum" = crate::engine::names()))]
    engine: Option<String>,
    /// The model, as the engine names it.
    model: Option<String>,
    /// Start no more agents once the run has cost this many US dollars.
    max_cost_usd: Option<f64>,
    /// Stop after this long, such as "90m" or "8h".
    max_time: Option<String>,
}

impl Tool for Start {
    const NAME: &str = "start_run";
    const EFFECT: Effect = Effect::Executes;

    fn call(self, ralph: &Ralph, _: &Cancel) -> Result<Answer> {
        let started = (ralph.on_tasks(&["run", "--detach"]))
            .option("max-iterations", self.max_tasks)
            .option("task", self.task)
            .option("max-parallel", self.workers)
            .option("engine", self.engine)
            .option("max-cost", self.max_cost_usd)
            .option("max-time", self.max_time)
            .handed_on("model", self.model)?
            .limit(START_PATIENCE)
            .launch()?;
        Ok(started.unwrap_or_else(|| {
            Answer {
            text: Some(
                "The run is still setting up and checking its base, and goes on in the background. \
                 If `status` later shows no run, ralph/detached.log in the git directory says why."
                    .into(),
            ),
            ..Answer::default()
        }
        }))
    }
}

/// Asks the run to stop when the tasks in hand are finished. `start_run` resumes it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// Stop the agents at once; their work is kept.
    #[serde(default)]
    now: bool,
}

impl Tool for Stop {
    const NAME: &str = "stop_run";
    const EFFECT: Effect = Effect::Alters;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        let words: &[&str] = match self.now {
            true => &["stop", "--now"],
            false => &["stop"],
        };
        ralph.on_project(words).run(cancel)
    }
}

/// Reopens a blocked or done task. It starts no run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// The task's id.
    task: String,
    /// Advice for the task's next agent.
    note: Option<String>,
}

impl Tool for Retry {
    const NAME: &str = "retry_task";
    const EFFECT: Effect = Effect::Alters;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        (ralph.on_tasks(&["retry"]))
            .option("note", self.note)
            .operand(self.task)
            .run(cancel)
    }
}

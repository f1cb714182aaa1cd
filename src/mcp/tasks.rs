//! The tools that read and write tasks.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::Answer;
use super::invocation::Ralph;
use super::tool::{Effect, Tool};
use crate::process::Cancel;
use crate::report::Report;
use crate::run::{Board, Target};

/// Where the tasks stand: the branch, whether a run is under way, the cost so far, how many tasks
/// are in each state, and one page of the tasks in file order.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// List only the tasks in this state.
    #[schemars(extend("enum" = STATES))]
    state: Option<String>,
    /// How many tasks to pass over.
    offset: Option<usize>,
    /// The most tasks to list; 50 by default.
    limit: Option<usize>,
}

const STATES: [&str; 6] = [
    "pending",
    "running",
    "awaiting_approval",
    "done",
    "blocked",
    "skipped",
];

impl Tool for Status {
    const NAME: &str = "status";
    const EFFECT: Effect = Effect::Reads;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        let state = self.state.as_deref();
        anyhow::ensure!(
            state.is_none_or(|state| STATES.contains(&state)),
            "there is no such state\nhelp: use one of {}",
            STATES.join(", ")
        );
        let mut answer = ralph.on_tasks(&["status", "--json"]).run(cancel)?;
        if let Some(status) = &mut answer.result
            && let Some(Value::Array(mut tasks)) = status.remove("tasks")
        {
            let mut counts = BTreeMap::<_, usize>::new();
            for task in &tasks {
                *counts
                    .entry(task["status"].as_str().unwrap_or_default())
                    .or_default() += 1;
            }
            status.insert("counts".into(), json!(counts));
            tasks.retain(|task| state.is_none_or(|state| task["status"] == state));
            let page = tasks.into_iter().skip(self.offset.unwrap_or(0));
            status.insert(
                "tasks".into(),
                page.take(self.limit.unwrap_or(50)).collect(),
            );
        }
        Ok(answer)
    }
}

/// All that is known of one task: its criteria with the reviewer's evidence, the latest checks,
/// each attempt with its failure, its commit and its cost.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Details {
    /// The task's id.
    task: String,
}

impl Tool for Details {
    const NAME: &str = "task";
    const EFFECT: Effect = Effect::Reads;

    fn call(self, ralph: &Ralph, _: &Cancel) -> Result<Answer> {
        let target = Target {
            follows_run: true,
            ..ralph.target.clone()
        };
        let repo = target.required_repo()?;
        let board = Board::of_file(target.backlog(Some(&repo))?.0);
        let task = board.find(&self.task)?;
        let report = Report::read(&repo, board.backlog, "")?;
        Ok(Answer {
            result: serde_json::from_value(json!(report.tasks[task]))?,
            ..Answer::default()
        })
    }
}

/// The end of the log of what has happened. For one task it has the agent's steps, the evidence of
/// failures and the paths of the transcripts.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Logs {
    /// A task's id; all tasks by default.
    task: Option<String>,
    /// How many of the last lines to return; 100 by default.
    lines: Option<usize>,
}

impl Tool for Logs {
    const NAME: &str = "logs";
    const EFFECT: Effect = Effect::Reads;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        let mut answer = ralph.on_tasks(&["logs"]).operand(self.task).run(cancel)?;
        let last = self.lines.unwrap_or(100).saturating_sub(1);
        if let Some(text) = &mut answer.text
            && let Some((end, _)) = text.rmatch_indices('\n').nth(last)
        {
            text.drain(..=end);
            answer.is_cut = true;
        }
        Ok(answer)
    }
}

/// Adds one task to the task file, or to a new prd.json, and returns its id. A run that is under
/// way takes it up. A fresh agent will see only this task and the repository.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Add {
    /// What is to be done, in one line.
    title: String,
    /// What an agent needs to know.
    description: Option<String>,
    /// Things that are true when it is done.
    #[serde(default)]
    criteria: Vec<String>,
    /// A shell command that fails now and passes when it is done.
    verify: Option<String>,
    /// The ids or titles of tasks that must land first.
    #[serde(default)]
    depends_on: Vec<String>,
    /// Lower numbers run first.
    priority: Option<u32>,
    /// The next in the file's series by default.
    id: Option<String>,
}

impl Tool for Add {
    const NAME: &str = "add_task";
    const EFFECT: Effect = Effect::Adds;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        // Clients send calls side by side, and each one rewrites the file.
        static WRITER: Mutex<()> = Mutex::new(());
        let _turn = WRITER.lock();
        (ralph.on_tasks(&["prd", "add"]))
            .option("description", self.description)
            .option("criterion", self.criteria)
            .option("verify", self.verify)
            .option("depends-on", self.depends_on)
            .option("priority", self.priority)
            .option("id", self.id)
            .operand(self.title)
            .run(cancel)
    }
}

/// Checks the task file for errors, and warns of tasks that are vague, too large or untestable.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Validate {}

impl Tool for Validate {
    const NAME: &str = "validate_tasks";
    const EFFECT: Effect = Effect::Reads;

    fn call(self, ralph: &Ralph, cancel: &Cancel) -> Result<Answer> {
        ralph.on_tasks(&["prd", "validate"]).run(cancel)
    }
}

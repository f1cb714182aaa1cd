//! Where every task stands: `ralph status`, as a table and as JSON.

use std::fmt;

use serde::Serialize;

use super::narration::destination;
use super::spending;
use crate::engine::Usage;
use crate::run::{Board, State};
use crate::text;

#[derive(Serialize)]
pub struct Status<'a> {
    pub branch: Option<&'a str>,
    /// `None` if no agent has reported a cost.
    pub cost_usd: Option<f64>,
    pub usage: Usage,
    pub task_file: String,
    pub is_running: bool,
    /// Whether a run would start, and else why not.
    pub enabled: bool,
    pub why_off: Option<String>,
    pub tasks: Vec<TaskStatus<'a>>,
}

#[derive(Serialize)]
pub struct TaskStatus<'a> {
    pub id: &'a str,
    pub title: &'a str,
    pub status: State,
    pub depends_on: &'a [String],
    pub criteria: &'a [String],
    pub attempts: u32,
    pub cost_usd: Option<f64>,
    pub commit: Option<&'a str>,
    /// Why it is blocked, or why it needs a look though it is done.
    pub reason: Option<String>,
    /// The branch that holds work which has not landed.
    pub kept: Option<&'a str>,
}

impl<'a> Status<'a> {
    pub fn of(board: &'a Board, is_running: bool) -> Status<'a> {
        let mut usage = Usage::default();
        let mut tasks = Vec::new();
        for (index, task) in board.backlog.tasks.iter().enumerate() {
            let (history, status) = (board.history(&task.id), board.state(index));
            usage += history.usage;
            let is_override = history.is_override
                || board
                    .landing(index)
                    .is_some_and(|landing| landing.is_override);
            let held = history
                .held
                .as_ref()
                .map(|held| text::visible(&held.command));
            let status = held.as_ref().map_or(status, |_| State::AwaitingApproval);
            let reason = match (status, &history.blocked, &history.broken_by) {
                (State::AwaitingApproval, ..) => {
                    held.map(|it| format!("its agent asks to run `{it}`"))
                }
                (State::Blocked, Some(blocked), _) => Some(blocked.reason.clone()),
                (State::Done, _, Some((commit, subject))) => Some(format!(
                    "its proof fails since {} ({subject})",
                    commit.short()
                )),
                (State::Done, ..) if is_override => Some("landed by your override".into()),
                _ => None,
            };
            tasks.push(TaskStatus {
                id: &task.id,
                title: &task.title,
                status,
                depends_on: &task.depends_on,
                criteria: &task.criteria,
                attempts: history.attempts + u32::from(history.is_attempting),
                cost_usd: history.usage.cost_usd,
                commit: board.commit(index).map(|commit| commit.as_str()),
                reason,
                kept: history.kept.as_deref(),
            });
        }
        let has_spent = tasks.iter().any(|task| task.attempts > 0);
        Status {
            branch: Some(board.branch.as_str()).filter(|branch| !branch.is_empty()),
            cost_usd: usage.cost_usd.or((!has_spent).then_some(0.0)),
            usage,
            task_file: board.backlog.path.display().to_string(),
            is_running,
            enabled: true,
            why_off: None,
            tasks,
        }
    }

    pub fn with_switch(self, why_off: Option<String>) -> Status<'a> {
        Status {
            enabled: why_off.is_none(),
            why_off,
            ..self
        }
    }

    pub fn with(&self, state: State) -> impl Iterator<Item = &TaskStatus<'a>> {
        self.tasks.iter().filter(move |task| task.status == state)
    }

    /// How many tasks agents have finished an attempt at without reporting a cost.
    pub fn unpriced_tasks(&self) -> usize {
        let is_unpriced = |task: &&TaskStatus| {
            task.cost_usd.is_none() && task.attempts > u32::from(task.status == State::Running)
        };
        self.tasks.iter().filter(is_unpriced).count()
    }

    /// "2 done, 1 blocked".
    pub fn tally(&self) -> String {
        let states = [
            State::Done,
            State::Running,
            State::AwaitingApproval,
            State::Pending,
            State::Blocked,
            State::Skipped,
        ];
        let counts = states.map(|state| (self.with(state).count(), state));
        let parts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, state)| format!("{count} {state}"));
        parts.collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Status<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Tasks: {}", text::one_line(&self.task_file))?;
        if let Some(branch) = self.branch {
            let running = if self.is_running {
                " (a run is under way)"
            } else {
                ""
            };
            writeln!(
                f,
                "Branch: {}{running}",
                text::one_line(destination(branch))
            )?;
        }
        if let Some(why) = &self.why_off {
            writeln!(f, "Off: {}", text::plain(&why.replace("\nhelp: ", "; ")))?;
        }
        writeln!(f)?;
        let width = self
            .tasks
            .iter()
            .map(|task| task.id.chars().count())
            .filter(|&width| width <= 60)
            .max()
            .unwrap_or(0);
        for task in &self.tasks {
            let state = console::style(format!("{:7}", task.status));
            let state = match task.status {
                State::Done => state.green(),
                State::Blocked => state.red(),
                State::Running | State::AwaitingApproval => state.yellow(),
                State::Pending | State::Skipped => state,
            };
            write!(
                f,
                "{state}  {:width$}  {}",
                text::one_line(task.id),
                text::headline(task.title, 100)
            )?;
            if task.attempts > 1 {
                write!(f, " ({} attempts)", task.attempts)?;
            }
            writeln!(f)?;
            let kept = task.kept.map(|kept| format!("its work is on {kept}"));
            for remark in task.reason.iter().chain(&kept) {
                writeln!(f, "{:9}{}", "", text::one_line(remark))?;
            }
        }
        write!(f, "\n{}", self.tally())?;
        match self.tasks.iter().any(|task| task.attempts > 0) {
            true => write!(f, "; {}", spending(&self.usage)),
            false => Ok(()),
        }?;
        if let (Some(_), unpriced @ 1..) = (self.cost_usd, self.unpriced_tasks()) {
            write!(f, ", and {} of unknown cost", text::count(unpriced, "task"))?;
        }
        match self.with(State::Blocked).next() {
            Some(task) => {
                let id = text::quoted(task.id);
                write!(
                    f,
                    "\nNext: `ralph logs {}` shows what happened",
                    text::plain(&id)
                )
            }
            None => Ok(()),
        }
    }
}

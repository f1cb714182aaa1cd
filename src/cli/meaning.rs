//! Whether `ralph approve` and `ralph reject` answer for a command or decide on a task's work.

use anyhow::{Result, bail, ensure};

use super::shared::Place;
use crate::backlog::Backlog;
use crate::run::{self, Asked, Matter, Project, Question, State};
use crate::text;

#[derive(clap::Args)]
pub struct Meaning {
    /// The task's id
    pub task: String,
    /// Answer only for the held command that has this id
    #[arg(long, value_name = "ID")]
    command: Option<String>,
    /// Decide on the task's work, and never on a command of its agent
    #[arg(long, conflicts_with = "command")]
    pub work: bool,
}

pub enum Verdict {
    Approve,
    /// With a note for the agent.
    Reject(Option<String>),
}

impl Meaning {
    /// Answers for the held command if that is what is meant, and returns it. An answer that may
    /// have been meant for a command that waits no longer is refused.
    pub fn answer_command(
        &self,
        (project, backlog): (&Project, &Backlog),
        asked: &Asked,
        verdict: Verdict,
        place: &Place,
    ) -> Result<Option<String>> {
        if self.work {
            return Ok(None);
        }
        let (task, help) = (&asked.task, what_waits(asked, &verdict, place));
        let held = match (&self.command, &asked.held, &asked.unanswered) {
            (Some(id), Some(held), _) if *id == held.id => held,
            (Some(_), ..) => bail!("that command of {task} no longer waits\nhelp: {help}"),
            (None, _, Some(command)) => bail!(
                "`{}` of {task} got no answer in time, and no longer waits\nhelp: {help}",
                text::headline(command, 200)
            ),
            (None, Some(held), None) => held,
            (None, None, None) => return Ok(None),
        };
        let question = Question {
            task: task.clone(),
            matter: Matter::Command(held.clone()),
        };
        let (is_approved, note) = match verdict {
            Verdict::Approve => (true, None),
            Verdict::Reject(note) => (false, note),
        };
        ensure!(
            run::answer(project, backlog.clone(), &question, is_approved, note)?,
            "that command of {task} no longer waits\nhelp: `ralph status` shows what does"
        );
        Ok(Some(text::visible(&held.command)))
    }
}

/// What the user can decide now, and how to say so.
fn what_waits(asked: &Asked, verdict: &Verdict, place: &Place) -> String {
    let verb = match verdict {
        Verdict::Approve => "approve",
        Verdict::Reject(_) => "reject",
    };
    let typed = format!(
        "ralph {verb} {}{}",
        text::quoted(&asked.task),
        place.typed()
    );
    match (&asked.held, asked.state, verdict) {
        (Some(held), ..) => format!(
            "its agent now asks to run `{}`; `{typed} --command {}` answers for that",
            text::visible(&held.command),
            held.id
        ),
        (None, State::Blocked, Verdict::Approve) => format!(
            "the task is blocked now; `{typed} --override` lands its work whatever the checks say"
        ),
        (None, State::AwaitingApproval, Verdict::Approve) => {
            format!("the task's work has passed; `{typed} --work` lands it")
        }
        (None, State::Running | State::Done | State::Skipped, _) | (None, _, Verdict::Approve) => {
            "`ralph status` shows what does".into()
        }
        (None, _, Verdict::Reject(_)) => format!("`{typed} --work` discards the task's work"),
    }
}

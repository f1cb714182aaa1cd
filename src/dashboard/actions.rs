//! The page's buttons. Each calls the operation that the command line does.

use std::sync::Mutex;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Site, lock};
use crate::backlog::NewTask;
use crate::run::{self, Matter, Question};
use crate::scaffold;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Approve {
        task: String,
        /// The page showed the task as blocked, so a late click cannot become an override.
        #[serde(default)]
        is_override: bool,
    },
    Reject {
        task: String,
        note: Option<String>,
    },
    Retry {
        task: String,
        note: Option<String>,
    },
    /// Names the held command, so that a late click cannot answer for the agent's next one.
    Answer {
        held: String,
        is_approved: bool,
        note: Option<String>,
    },
    Stop {
        now: bool,
    },
    Add {
        title: String,
        #[serde(default)]
        description: String,
        #[serde(default)]
        criteria: Vec<String>,
        #[serde(default)]
        depends_on: Vec<String>,
        verify: Option<String>,
    },
    Off,
    On,
}

/// Returns what to tell the user.
pub fn perform(site: &Site, action: Action) -> Result<String> {
    let _busy = site.busy.read();
    let repo = &site.repo;
    Ok(match action {
        Action::Approve { task, is_override } => {
            let (project, backlog) = site.target.open()?;
            match run::approve(
                &project,
                backlog,
                &task,
                is_override,
                &site.cancel,
                &mut |_| {},
            )? {
                Some(branch) => format!("{task} is on {branch}."),
                None => format!("{task} is approved. The run that is under way lands it."),
            }
        }
        Action::Reject { task, note } => {
            let (project, backlog) = site.target.open()?;
            let commit = run::reject(&project, backlog, &task, note, &mut |_| {})?;
            let was = commit.map_or(String::new(), |commit| format!(" (it was {commit})"));
            format!("The work on {task} is discarded{was}.")
        }
        Action::Retry { task, note } => {
            let (project, backlog) = site.target.open()?;
            run::retry(&project, backlog, &task, note, &mut |_| {})?;
            format!("{task} is open again, for this run or the next.")
        }
        Action::Answer {
            held,
            is_approved,
            note,
        } => {
            let (project, backlog) = site.target.open()?;
            let is_meant = |it: &Question| matches!(&it.matter, Matter::Command(command) if command.id == held);
            let question = run::questions(&project, backlog.clone())?
                .into_iter()
                .find(is_meant);
            let answer = |question| run::answer(&project, backlog, &question, is_approved, note);
            ensure!(
                question.map_or(Ok(false), answer)?,
                "that command no longer waits\nhelp: the overview shows what does"
            );
            match is_approved {
                true => "Its agent runs the command.".into(),
                false => "Its agent goes on without the command.".into(),
            }
        }
        Action::Stop { now } => match run::ask_to_stop(repo, now)? {
            false => "No run is under way.".into(),
            true if now => "The run is stopping. Its work is kept.".into(),
            true => "The run will stop when the tasks in hand are finished.".into(),
        },
        Action::Add {
            title,
            description,
            criteria,
            depends_on,
            verify,
        } => {
            // Two pages must not each add to the file as it was.
            static WRITING: Mutex<()> = Mutex::new(());
            let _writing = lock(&WRITING);
            let task = NewTask {
                title,
                description,
                criteria,
                depends_on,
                verify,
                ..NewTask::default()
            };
            let mut file = scaffold::task_file(&site.target)?;
            let id = file.add(&task)?.id.clone();
            scaffold::save(&mut file)?;
            format!("Added {id}.")
        }
        Action::Off => {
            run::turn_off(repo)?;
            "Runs are off in this project.".into()
        }
        Action::On => {
            run::turn_on(repo)?;
            run::why_off(repo).unwrap_or("Runs are on in this project.".into())
        }
    })
}

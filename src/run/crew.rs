//! What the threads of a run share, and how they start an agent.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Settings;
use super::books::Books;
use super::project::Project;
use crate::backlog::Task;
use crate::engine::{Agent, Fault, Outcome, Request, Role, Step, Usage};
use crate::git::Repo;
use crate::process::{Cancel, Cancelled, Ending};
use crate::verify::Verifier;
use crate::workspace::{Pool, Slot};

/// How often an agent is started again after an engine error that may pass.
const ENGINE_RETRIES: u32 = 3;

pub struct Crew<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub books: &'a Books,
    pub verifier: &'a Verifier<'a>,
    pub agent_slots: Pool<'a>,
    pub review_slots: Pool<'a>,
}

/// The engine cannot go on. It is never the task's fault.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EngineFault(pub Fault);

/// One job for an agent.
pub struct Errand {
    pub role: Role,
    pub task: Task,
    pub attempt: u32,
    pub brief: String,
    pub images: Vec<PathBuf>,
    /// Where the brief and the transcript are kept.
    pub folder: PathBuf,
}

/// What an agent's thread has to tell while it runs.
pub enum News {
    Step(Step),
    Warning(String),
}

/// The transcripts in an errand's folder, in the order that they were written.
pub fn transcripts(folder: &Path) -> impl Iterator<Item = PathBuf> {
    (1..)
        .map(|number| transcript(folder, number))
        .take_while(|path| path.exists())
}

fn transcript(folder: &Path, number: usize) -> PathBuf {
    folder.join(format!("transcript-{number}.log"))
}

impl<'a> Crew<'a> {
    pub fn repo(&self) -> &'a Repo {
        &self.project.repo
    }

    /// Runs an agent in `slot`, again after engine errors that may pass, and adds to `usage`.
    pub fn send(
        &self,
        errand: &Errand,
        slot: &Slot,
        usage: &mut Usage,
        cancel: &Cancel,
        tell: &dyn Fn(News),
    ) -> Result<Outcome> {
        let agent: &Agent = match errand.role {
            Role::Review => &self.settings.reviewer,
            _ => &self.settings.agent,
        };
        let brief = errand.folder.join("brief.md");
        fs::create_dir_all(&errand.folder)
            .and_then(|()| fs::write(&brief, &errand.brief))
            .with_context(|| format!("cannot write {}", brief.display()))?;
        let mut retries = 0;
        loop {
            let request = Request {
                role: errand.role,
                task_id: errand.task.id.clone(),
                task_title: errand.task.title.clone(),
                attempt: errand.attempt,
                dir: slot.package_dir()?,
                env: slot.env(),
                brief: brief.clone(),
                report: slot.scratch().join("report.json"),
                transcript: transcript(&errand.folder, transcripts(&errand.folder).count() + 1),
                images: errand.images.clone(),
                timeout: self.project.config.engine.timeout,
                idle_timeout: self.project.config.engine.idle_timeout,
                hold: Some(slot.hold()),
            };
            let outcome = agent.run(&request, cancel, &mut |step| tell(News::Step(step)))?;
            *usage += outcome.usage;
            let allowed = match &outcome.fault {
                _ if outcome.ending == Ending::Cancelled => return Err(Cancelled.into()),
                None => return Ok(outcome),
                Some(Fault::Transient(_) | Fault::Crash(_)) => ENGINE_RETRIES,
                // Workers can race to refresh one token.
                Some(Fault::Login(_)) => u32::from(self.settings.workers.is_some()),
                Some(Fault::Limit { .. } | Fault::NoCredit(_) | Fault::Unusable(_)) => 0,
            };
            let fault = outcome.fault.clone().expect("matched above");
            // What a CLI wrote before it crashed may be all that the task needs.
            if matches!(fault, Fault::Crash(_))
                && errand.role != Role::Review
                && slot.has_changed()?
            {
                return Ok(outcome);
            }
            if retries == allowed {
                return Err(EngineFault(fault).into());
            }
            let delay = self.settings.retry_delay * 2_u32.pow(retries);
            let cause = fault.to_string();
            let (cause, delay_text) = (
                cause.lines().next().unwrap_or_default(),
                humantime::format_duration(delay),
            );
            tell(News::Warning(format!(
                "{cause}; trying again in {delay_text}, at no cost in attempts"
            )));
            if !cancel.sleep(delay) {
                return Err(Cancelled.into());
            }
            retries += 1;
        }
    }
}

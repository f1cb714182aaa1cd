//! What the threads of a run share, and how they start an agent.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Settings;
use super::books::Books;
use super::brake::Brake;
use super::project::Project;
use super::roster::Roster;
use super::sentry::Sentry;
use crate::backlog::Task;
use crate::codemap::Guide;
use crate::engine::{Agent, Fault, Outcome, Request, Role, Usage};
use crate::git::Repo;
use crate::journal::Event;
use crate::process::{Cancel, Cancelled, Ending};
use crate::project::SecurityMode;
use crate::scan;
use crate::verify::Verifier;
use crate::workspace::{AGENT_POOL, Pool, REVIEW_POOL, Slot};

pub struct Crew<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub books: &'a Books,
    pub verifier: &'a Verifier<'a>,
    pub brake: &'a Brake,
    pub roster: Roster<'a>,
    pub sentry: Sentry<'a>,
    pub agent_slots: Pool<'a>,
    pub review_slots: Pool<'a>,
    pub guide: Option<Guide>,
}

/// The engine cannot go on. It is never the task's fault.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EngineFault(pub Fault);

/// One job for an agent.
pub struct Errand {
    pub role: Role,
    pub agent: Agent,
    pub task: Task,
    pub attempt: u32,
    pub brief: String,
    pub images: Vec<PathBuf>,
    /// Where the brief and the transcript are kept.
    pub folder: PathBuf,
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
    pub fn new(
        project: &'a Project,
        settings: &'a Settings,
        books: &'a Books,
        verifier: &'a Verifier<'a>,
        brake: &'a Brake,
    ) -> Crew<'a> {
        let workers = settings.workers.unwrap_or(1);
        Crew {
            project,
            settings,
            books,
            verifier,
            brake,
            roster: Roster::new(settings, brake),
            sentry: Sentry::new(project),
            agent_slots: Pool::new(verifier.source, AGENT_POOL, workers),
            review_slots: Pool::new(verifier.source, REVIEW_POOL, workers),
            guide: None,
        }
    }

    pub fn repo(&self) -> &'a Repo {
        &self.project.repo
    }

    /// Whether each task waits for the user before it lands.
    pub fn needs_approvals(&self) -> bool {
        self.project.config.security.mode == SecurityMode::Sandbox
    }

    /// Runs an agent in `slot`, and adds to `usage`. After an engine's fault it starts another on
    /// the same files, as soon as the roster has one.
    pub fn send(
        &self,
        errand: &Errand,
        slot: &Slot,
        usage: &mut Usage,
        cancel: &Cancel,
        tell: &dyn Fn(Event),
    ) -> Result<Outcome> {
        let (path, role) = (errand.folder.join("brief.md"), errand.role);
        let mut is_begun = false;
        loop {
            let agent = self.roster.acquire(&errand.agent, cancel)?;
            let mut brief = errand.brief.replace(
                self.briefed(role).report_instructions(role),
                agent.report_instructions(role),
            );
            if is_begun {
                brief += "\nAn agent was cut off while it worked on this. What it did is in the files: go on from there.\n";
            }
            if self.needs_approvals() && agent.takes_hook() && !role.is_read_only() {
                brief += "\nYour shell runs only read-only commands, the checks, `ralph verify` and what the user has listed. Change files with your editing tools, and install nothing.\n";
            }
            if agent.engine() != errand.agent.engine() {
                tell(Event::Notice {
                    text: format!("{} stands in for {}", agent.engine(), errand.agent.engine()),
                });
            }
            fs::create_dir_all(&errand.folder)
                .and_then(|()| fs::write(&path, brief))
                .with_context(|| format!("cannot write {}", path.display()))?;
            let request = Request {
                confinement: None,
                role,
                task_id: errand.task.id.clone(),
                task_title: errand.task.title.clone(),
                attempt: errand.attempt,
                dir: slot.package_dir()?,
                env: slot.env(),
                brief: path.clone(),
                report: slot.scratch().join("report.json"),
                transcript: transcript(&errand.folder, transcripts(&errand.folder).count() + 1),
                images: errand.images.clone(),
                timeout: self.project.config.engine.timeout,
                idle_timeout: self.project.config.engine.idle_timeout,
                hold: Some(slot.hold()),
            };
            let checks = self.checks(&errand.task, slot);
            let outcome = self
                .sentry
                .run(&agent, request, slot, &checks, cancel, tell);
            scan::hide_in_file(&path)?;
            let outcome = outcome?;
            slot.walls().read_complaints(&outcome.message);
            *usage += outcome.usage;
            for text in outcome.warnings(role) {
                tell(Event::Warning { text });
            }
            if outcome.ending == Ending::Cancelled {
                return Err(Cancelled.into());
            }
            is_begun = outcome.fault.is_some() && !role.is_read_only() && slot.has_changed()?;
            match outcome.fault {
                // What a CLI wrote before it crashed may be all that the task needs.
                Some(Fault::Crash(_)) if is_begun => return Ok(outcome),
                Some(fault) => self.roster.failed(&agent, fault).into_iter().for_each(tell),
                None => {
                    self.roster.worked(&agent);
                    return Ok(outcome);
                }
            }
        }
    }

    /// The command lines that `sandbox` mode lets an agent run.
    fn checks(&self, task: &Task, slot: &Slot) -> Vec<String> {
        let tree = slot.tree().filter(|_| self.needs_approvals());
        let gates = tree
            .into_iter()
            .flat_map(|tree| self.verifier.recipe(tree).gates);
        gates
            .map(|gate| gate.command)
            .chain(task.verify.clone())
            .collect()
    }

    /// The agent that briefs for `role` are worded for.
    fn briefed(&self, role: Role) -> &Agent {
        match role {
            Role::Review => &self.settings.cast.reviewer,
            _ => &self.settings.cast.agent,
        }
    }
}

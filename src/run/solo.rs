//! One agent on one errand outside a run, with a run's sandbox, limits and fallback.

use anyhow::{Result, bail};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};

use super::audit::AuditLog;
use super::awake::Awake;
use super::books::Books;
use super::brake::{self, Brake};
use super::budget::Spending;
use super::crew::{Crew, Errand};
use super::sentry::Sentry;
use super::{Project, Settings, Terms};
use crate::backlog::Backlog;
use crate::engine::{Outcome, Role, Usage};
use crate::git::Oid;
use crate::journal::{self, Event};
use crate::process::{Cancel, Cancelled};
use crate::text;
use crate::verify::{Assessment, Subject, Verifier, setup_error};
use crate::workspace::SetupFailed;

/// A limit on cost, tokens or time has ended the errand.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LimitReached(String);

pub struct Solo<'c, 'a> {
    crew: &'c Crew<'a>,
    errand: Errand,
    tell: &'c dyn Fn(Event),
    audit: AuditLog,
    spending: Spending,
    pub usage: Usage,
}

/// What one agent left.
pub struct Turn {
    pub outcome: Outcome,
    pub tree: Oid,
}

/// Calls `work` with the means to start agents in `role`.
pub fn solo<T>(
    project: &Project,
    terms: Terms,
    role: Role,
    cancel: &Cancel,
    tell: &dyn Fn(Event),
    work: impl FnOnce(&mut Solo) -> Result<T>,
) -> Result<T> {
    let repo = &project.repo;
    brake::ensure_on(repo)?;
    repo.check_version()?;
    if let Some(reason) = &terms.cast.unready {
        bail!("{reason}");
    }
    for text in terms.cast.warnings.clone() {
        tell(Event::Warning { text });
    }
    tell(Event::Notice {
        text: format!("Agent: {}", terms.cast.description),
    });
    let settings = Settings::new(terms, project.policy());
    let list = repo.state_dir().join("errand.md");
    let backlog = Backlog::parse(&list, format!("- [ ] {role}\n").into())?;
    let source = project.source()?;
    let brake = Brake::new(repo, settings.budget.time, cancel)?;
    let books = Books::new(project, &backlog)?;
    let verifier = Verifier::new(&source, &settings.policy, 1);
    let crew = Crew {
        sentry: Sentry::new(project).without_approvals(),
        ..Crew::new(project, &settings, &books, &verifier, &brake)
    };
    let mut solo = Solo {
        crew: &crew,
        errand: Errand {
            role,
            agent: settings.cast.agent.clone(),
            task: backlog.tasks[0].clone(),
            attempt: 0,
            brief: String::new(),
            images: Vec::new(),
            folder: Default::default(),
        },
        tell,
        audit: AuditLog::open(repo)?,
        spending: Spending::default(),
        usage: Usage::default(),
    };
    let (engine, security) = (&settings.cast.description, project.security(&source.walls));
    let start = format!("{engine}; security: {security}");
    solo.audit.write(&role.to_string(), "start", &start)?;
    let _awake = Awake::keep();
    let result = brake.guard(repo, || work(&mut solo));
    solo.record_denials();
    result.map_err(|error| match brake.halt() {
        Some(halt) if halt.outcome == journal::Outcome::Stopped => LimitReached(halt.reason).into(),
        Some(_) => Cancelled.into(),
        None => error,
    })
}

impl<'a> Solo<'_, 'a> {
    pub fn verifier(&self) -> &'a Verifier<'a> {
        self.crew.verifier
    }

    /// Also cancelled by the time limit and by `ralph stop --now`.
    pub fn cancel(&self) -> &'a Cancel {
        &self.crew.brake.cancel
    }

    pub fn tell(&self, text: String) {
        (self.tell)(Event::Notice { text });
    }

    /// Runs the checks on an agent's work.
    pub fn assess(&self, subject: &Subject) -> Result<Assessment> {
        let assessment = self.verifier().assess(subject, self.cancel())?;
        let role = self.errand.role.to_string();
        self.audit.checks(&role, &assessment.evidence.checks)?;
        self.record_denials();
        Ok(assessment)
    }

    /// Writes an event to the audit log, and tells it.
    fn record(&self, event: Event) {
        let record = journal::Record::now(Some(&self.errand.role.to_string()), event);
        if let Err(error) = self.audit.record(&record) {
            let text = text::explain(&error);
            (self.tell)(Event::Warning { text });
        }
        (self.tell)(record.event);
    }

    fn record_denials(&self) {
        for denial in self.verifier().source.walls.take_denials() {
            self.record(Event::Denied { denial });
        }
    }

    /// Where the last agent's brief and transcript are.
    pub fn folder(&self) -> &std::path::Path {
        &self.errand.folder
    }

    /// Starts a fresh agent on `tree`, with the brief that `template` makes of `values`.
    pub fn send(&mut self, tree: &Oid, template: &str, values: Value) -> Result<Turn> {
        let (crew, cancel, role) = (self.crew, self.cancel(), self.errand.role);
        if let Some(reason) = self.spending.exceeds(&crew.settings.budget) {
            return Err(LimitReached(reason).into());
        }
        let mut templates = Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        let mut instructions = crew.project.instruction_files();
        instructions.retain(|path| path.ends_with(".md") && crew.repo().root.join(path).is_file());
        let report = self.errand.agent.report_instructions(role);
        self.errand.brief =
            templates.render_str(template, context! { report, instructions, ..values })? + "\n";
        self.errand.attempt += 1;
        self.errand.folder = crew.verifier.source.new_path(&role.to_string());

        let mut slot = match role.is_read_only() {
            true => crew.review_slots.lease(cancel)?,
            false => crew.agent_slots.lease(cancel)?,
        };
        if role.is_read_only() {
            slot.switch(tree)?;
        } else if let Err(error) = crew.furnish(&mut slot, tree, cancel) {
            // The agent may be there to repair a manifest.
            if !error.is::<SetupFailed>() {
                return Err(setup_error(error));
            }
        }
        let repo = crew.repo();
        let head = match repo.commit("HEAD")? {
            Some(head) => head.id,
            None => repo.make_commit(tree, &[], "The files so far", false)?.id,
        };
        slot.give_repository(&head)?;

        let mut usage = Usage::default();
        let agent = format!("{role}, attempt {}", self.errand.attempt);
        self.audit.write(&role.to_string(), "agent", &agent)?;
        let record = |event| self.record(event);
        let outcome = crew.send(&self.errand, &slot, &mut usage, cancel, &record);
        self.record_denials();
        self.usage += usage;
        if let Some(text) = self.spending.add(&usage, &crew.settings.budget) {
            (self.tell)(Event::Warning { text: text.into() });
        }
        Ok(Turn {
            outcome: outcome?,
            tree: match role.is_read_only() {
                true => tree.clone(),
                false => slot.snapshot()?,
            },
        })
    }
}

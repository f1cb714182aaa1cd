//! What `ralph run` and `ralph loop` share: their options, and carrying out a run.

use std::time::Instant;

use anyhow::Result;

use super::agent::{AgentArgs, BudgetArgs};
use super::detach;
use super::security::SecurityArgs;
use super::shared::{Place, cancel_on_signals, confirm};
use crate::backlog::Backlog;
use crate::git::Git;
use crate::journal::{Event, Outcome};
use crate::report::{self, Display, Style, complain, say};
use crate::run::{self, Cast, Project, Settings, Target};
use crate::text;
use crate::verify::Policy;

#[derive(clap::Args)]
pub struct Options {
    /// Go on in the background, also after the terminal is closed
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    #[arg(long = detach::MARK, hide = true)]
    is_detached: bool,
    /// Show the order, the checks, the engine and the first brief, and change nothing
    #[arg(long, conflicts_with = "json")]
    pub dry_run: bool,
    /// Show every step that agents take
    #[arg(long, short)]
    verbose: bool,
    /// Print the run's events as JSON, one on each line
    #[arg(long)]
    json: bool,

    /// Land on this branch, even if it is checked out [default: the file's branchName, or one under ralph/]
    #[arg(long, value_name = "NAME", help_heading = "Branches")]
    branch: Option<String>,
    /// Start from this branch [default: HEAD]
    #[arg(long, value_name = "NAME", help_heading = "Branches")]
    base_branch: Option<String>,
    /// The project's name in a new branch [default: its folder's]
    #[arg(long, short, value_name = "NAME", help_heading = "Branches")]
    project: Option<String>,
    /// Start from your uncommitted changes too
    #[arg(long, help_heading = "Branches")]
    include_dirty: bool,
    /// Bring what has landed into the current branch at the end
    #[arg(long, help_heading = "Branches")]
    merge: bool,

    /// Skip the tests, and accept a project that has none
    #[arg(long, help_heading = "Checks")]
    no_tests: bool,
    /// Skip the linter
    #[arg(long, help_heading = "Checks")]
    no_lint: bool,
    /// Skip the routine review; an integrity finding still gets one
    #[arg(long, help_heading = "Checks")]
    no_review: bool,
    /// --no-tests, --no-lint and --no-review together
    #[arg(long, help_heading = "Checks")]
    fast: bool,
    /// The reviewer's agent CLI [default: the implementer's]
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    review_engine: Option<String>,
    /// The reviewer's model
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    review_model: Option<String>,

    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    budget: BudgetArgs,
    #[command(flatten)]
    security: SecurityArgs,
}

impl Options {
    /// Offers `git init`, and detaches. Returns the outcome if another process does the rest.
    pub fn prepare(&self, target: &Target) -> Result<Option<Outcome>> {
        if target.repo()?.is_none() && !self.dry_run {
            let dir = target.dir()?;
            if confirm(&format!(
                "{} is not in a git repository. Run `git init` there?",
                dir.display()
            ))? {
                Git::new(&dir, &["init", "--quiet"]).bytes()?;
            }
        }
        if self.is_detached {
            detach::leave_terminal();
        } else if self.detach {
            return detach::start(&target.required_repo()?).map(Some);
        }
        Ok(None)
    }

    /// The settings of a serial run through all tasks, with no fixes.
    pub fn settings(&self, project: &mut Project, backlog: &Backlog) -> Result<Settings> {
        match self.dry_run {
            true => self.security.preview(project),
            false => self.security.settle(project)?,
        }
        let mut wishes = self.agent.overrule(&mut project.config)?;
        if self.review_engine.is_some() && self.review_engine != wishes.review_engine {
            (wishes.review_engine, wishes.review_model) = (self.review_engine.clone(), None);
        }
        wishes.review_model = self.review_model.clone().or(wishes.review_model);

        let verification = &project.config.verification;
        Ok(Settings {
            cast: Cast::choose(wishes, Some(backlog))?,
            budget: self.budget.budget(),
            max_wait: self.agent.max_wait,
            policy: Policy {
                no_tests: self.no_tests || self.fast,
                no_lint: self.no_lint || self.fast,
                review: verification.review && !self.no_review && !self.fast,
                ..project.policy()
            },
            max_tasks: None,
            max_retries: 0,
            retry_delay: self.agent.retry_delay,
            only: None,
            branch: self.branch.clone(),
            base: self.base_branch.clone(),
            name: self.project.clone(),
            include_dirty: self.include_dirty,
            workers: None,
            branch_per_task: false,
            rounds: None,
            skills: crate::skills::offers(&project.place, &project.config),
        })
    }

    pub fn execute(
        &self,
        project: &Project,
        backlog: Backlog,
        settings: &Settings,
        place: &Place,
    ) -> Result<Outcome> {
        let started = Instant::now();
        if self.dry_run {
            backlog
                .warnings
                .iter()
                .for_each(|warning| complain("warning", warning));
            let mut preview = run::preview(project, backlog, settings)?;
            say(report::preview(&preview, settings));
            return preview.refusal.take().map_or(Ok(Outcome::Done), Err);
        }

        let cancel = cancel_on_signals()?;
        let mut display = Display::new(match () {
            () if self.json => Style::Json,
            () if self.verbose => Style::Verbose,
            () => Style::Normal,
        });
        let mut has_started = false;
        let mut ended = run::run(project, backlog, settings, &cancel, &mut |record| {
            if self.is_detached
                && matches!(record.event, Event::Progress(_))
                && !std::mem::replace(&mut has_started, true)
            {
                detach::report_started();
            }
            display.show(record)
        })?;
        display.close();
        let wants_merge = self.merge && ended.is_unmerged && ended.outcome != Outcome::Interrupted;
        let merged = wants_merge.then(|| {
            let backlog = Backlog::load(&ended.board.backlog.path)?;
            run::merge(
                project,
                backlog,
                Some(&ended.board.branch),
                &settings.policy,
                &cancel,
            )
        });
        ended.is_unmerged &= !matches!(merged, Some(Ok(_)));
        if !self.json {
            say(format!(
                "\n{}",
                report::summary(
                    &ended,
                    &display.usage,
                    started.elapsed(),
                    &command_line(),
                    &place.typed()
                )
            ));
        }
        match (&ended.reason, ended.outcome) {
            (Some(reason), Outcome::Stopped | Outcome::Interrupted) => complain("stopped", reason),
            (Some(reason), _) => complain("error", reason),
            (None, _) => {}
        }
        if let Some(branches) = merged.transpose()?.filter(|_| !self.json) {
            super::merge::announce(&branches);
        }
        Ok(ended.outcome)
    }
}

/// This command as it would be typed again.
fn command_line() -> String {
    let words = std::env::args_os()
        .skip(1)
        .filter(|word| *word != *format!("--{}", detach::MARK))
        .map(|word| format!(" {}", text::quoted(&word.to_string_lossy())));
    format!("ralph{}", words.collect::<String>())
}

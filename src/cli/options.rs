//! What `ralph run` and `ralph loop` share: their options, and carrying out a run.

use std::time::Instant;

use anyhow::Result;

use super::agent::{AgentArgs, BudgetArgs};
use super::detach;
use super::security::SecurityArgs;
use super::shared::{Place, confirm};
use super::signals::cancel_on_signals;
use super::team::{IssueArgs, Link, TeamArgs};
use crate::backlog::Backlog;
use crate::git::Git;
use crate::journal::{Event, Outcome};
use crate::notify::{Notifier, Watcher};
use crate::process::Cancel;
use crate::report::{self, Display, Style, complain, say};
use crate::run::{self, Cast, Project, Settings, Target};
use crate::sandbox::Widening;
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
    pub branch: Option<String>,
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
    #[command(flatten)]
    pub team: TeamArgs,
}

/// What a run needs from its first request to its last.
pub struct Session<'a> {
    cancel: Cancel,
    pub link: Option<Link<'a>>,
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

    /// Asks what has to be asked, and connects to GitHub if the run uses it.
    pub fn begin(
        &self,
        project: &mut Project,
        target: &Target,
        issues: Option<&IssueArgs>,
    ) -> Result<Session<'_>> {
        if self.dry_run {
            self.security.preview(project);
        } else {
            self.security.settle(project)?;
            let key = "notify.command".into();
            let command = project.config.notify.command.clone();
            let command = command.map(|value| Widening { key, value });
            self.security.accept(project, Vec::from_iter(command))?;
        }
        let (cancel, max_wait) = (cancel_on_signals()?, self.agent.max_wait);
        let link = (self.team).connect(target, issues, max_wait, self.json, &cancel)?;
        Ok(Session { cancel, link })
    }

    /// The settings of a serial run through all tasks, with no fixes.
    pub fn settings(&self, project: &mut Project, backlog: &Backlog) -> Result<Settings> {
        let mut wishes = self.agent.overrule(&mut project.config)?;
        if self.review_engine.is_some() && self.review_engine != wishes.review_engine {
            (wishes.review_engine, wishes.review_model) = (self.review_engine.clone(), None);
        }
        wishes.review_model = self.review_model.clone().or(wishes.review_model);

        let terms = (self.agent).terms(Cast::choose(wishes, Some(backlog))?, &self.budget);
        let policy = Policy {
            no_tests: self.no_tests || self.fast,
            no_lint: self.no_lint || self.fast,
            review: project.config.verification.review && !self.no_review && !self.fast,
            ..project.policy()
        };
        Ok(Settings {
            branch: self.branch.clone(),
            base: self.base_branch.clone(),
            name: self.project.clone(),
            include_dirty: self.include_dirty,
            skills: crate::skills::offers(&project.place, &project.config),
            ..Settings::new(terms, policy)
        })
    }

    pub fn execute(
        &self,
        project: &Project,
        backlog: Backlog,
        settings: &Settings,
        place: &Place,
        session: Session,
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

        let Session { cancel, link } = session;
        let name = project.repo.root.file_name().unwrap_or_default();
        let mut watcher = Watcher::new(name.to_string_lossy().into(), place.typed());
        let notifier = Notifier::start(self.team.channels(project));
        let mut display = Display::new(match () {
            () if self.json => Style::Json,
            () if self.verbose => Style::Verbose,
            () => Style::Normal,
        });
        let merges_into = self
            .merge
            .then(|| project.repo.current_branch())
            .transpose()?;
        let mut has_started = false;
        let task_file = backlog.path.clone();
        let mut ended = super::prompt::while_running(project, &task_file, &mut display, |show| {
            run::run(project, backlog, settings, &cancel, &mut |record| {
                if self.is_detached
                    && matches!(record.event, Event::Progress(_))
                    && !std::mem::replace(&mut has_started, true)
                {
                    detach::report_started();
                }
                watcher.see(record).inspect(|notice| notifier.send(notice));
                show(record)
            })
        })?;
        display.close();
        let link = link.filter(|_| ended.outcome != Outcome::Interrupted);
        let links = link.map(|link| link.deliver(project, &mut ended, &place.typed(), &cancel));
        let links = links.unwrap_or_default();
        let merges_into =
            merges_into.filter(|_| ended.is_unmerged && ended.outcome != Outcome::Interrupted);
        let merged = merges_into.map(|into| {
            run::ensure_fit_to_merge(&project.repo, &ended.board, into.as_deref())?;
            let backlog = Backlog::load(&ended.board.backlog.path)?;
            run::merge(
                project,
                backlog,
                Some(&ended.board.branch),
                &settings.policy,
                &cancel,
            )
        });
        ended.is_unmerged &= links.is_empty() && !matches!(merged, Some(Ok(_)));
        let again = command_line(self.team.slack_webhook.as_deref());
        let last_notice = watcher.end(&ended, links, &again);
        last_notice.inspect(|notice| notifier.send(notice));
        if !self.json {
            say(format!(
                "\n{}",
                report::summary(
                    &ended,
                    &display.usage,
                    started.elapsed(),
                    &again,
                    &place.typed()
                )
            ));
        }
        match (&ended.reason, ended.outcome) {
            (Some(reason), Outcome::Stopped | Outcome::Interrupted) => complain("stopped", reason),
            (Some(reason), _) => complain("error", reason),
            (None, _) => {}
        }
        for failure in notifier.finish() {
            complain("warning", &failure);
        }
        if let Some(branches) = merged.transpose()?.filter(|_| !self.json) {
            super::merge::announce(&branches);
        }
        Ok(ended.outcome)
    }
}

/// This command as it would be typed again, without the `webhook`, which is a secret.
fn command_line(webhook: Option<&str>) -> String {
    let words = std::env::args_os()
        .skip(1)
        .filter(|word| *word != *format!("--{}", detach::MARK))
        .map(|word| word.to_string_lossy().into_owned())
        .map(|word| webhook.map_or(word.clone(), |url| word.replace(url, "WEBHOOK")))
        .map(|word| format!(" {}", text::quoted(&word)));
    format!("ralph{}", words.collect::<String>())
}

//! The options that connect a run to GitHub and to people, and what they do around it.

use std::time::Duration;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;

use crate::backlog::Backlog;
use crate::github::{Account, Client, Outage, Slug};
use crate::journal::Outcome;
use crate::notify::Channel;
use crate::process::Cancel;
use crate::report::{Report, complain, say};
use crate::run::{Ended, Project, Target};
use crate::team::{Selection, Team};
use crate::text;

/// Issues as the task list.
#[derive(clap::Args)]
#[command(next_help_heading = "GitHub")]
pub struct IssueArgs {
    /// Take the tasks from this repository's open issues
    #[arg(long, value_name = "OWNER/REPO", conflicts_with = "prd")]
    pub github: Option<Slug>,
    /// Take only the issues with this label [default repository: the git remote's]
    #[arg(long, value_name = "TAG", conflicts_with = "prd", value_parser = NonEmptyStringValueParser::new())]
    github_label: Option<String>,
    /// Also take issues that no collaborator wrote or labelled
    #[arg(long)]
    github_any_author: bool,
}

impl IssueArgs {
    pub fn is_given(&self) -> bool {
        self.github.is_some() || self.github_label.is_some()
    }

    pub fn backlog(&self, team: &Team, is_dry_run: bool) -> Result<Option<Backlog>> {
        // What an earlier fetch has brought is better than no run.
        if !is_dry_run && let Err(error) = team.fetch() {
            complain("warning", &text::explain(&error));
        }
        let selection = Selection {
            label: self.github_label.as_deref(),
            takes_strangers: self.github_any_author,
        };
        team.backlog(&selection, !is_dry_run)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "GitHub")]
pub struct TeamArgs {
    /// Push, and open a pull request: one for each task with --branch-per-task or --parallel
    #[arg(long)]
    create_pr: bool,
    /// The same, as drafts
    #[arg(long)]
    draft_pr: bool,
    /// Open issues for blocked tasks and existing vulnerabilities [default: if the run uses GitHub]
    #[arg(long, overrides_with = "no_create_issues")]
    create_issues: bool,
    /// Open no issues
    #[arg(long)]
    no_create_issues: bool,
    /// Notify this Slack webhook [default: $SLACK_WEBHOOK_URL]
    #[arg(long, short, value_name = "URL", help_heading = "Notifications", value_parser = NonEmptyStringValueParser::new())]
    pub slack_webhook: Option<String>,
}

/// A run's connection to GitHub.
pub struct Link<'a> {
    pub team: Team,
    args: &'a TeamArgs,
    has_issues: bool,
}

impl TeamArgs {
    pub fn opens_pulls(&self) -> bool {
        self.create_pr || self.draft_pr
    }

    /// `None` if the run has nothing to do with GitHub. With `is_json`, standard output is taken.
    pub fn connect(
        &self,
        target: &Target,
        issues: Option<&IssueArgs>,
        max_wait: Duration,
        is_json: bool,
        cancel: &Cancel,
    ) -> Result<Option<Link<'_>>> {
        let issues = issues.filter(|issues| issues.is_given());
        if issues.is_none() && !self.opens_pulls() && !self.create_issues {
            return Ok(None);
        }
        let warn = |words: &str| complain("warning", words);
        let client = Client::new(Account::find()?, max_wait, cancel, warn);
        let tell = move |words: &str| match is_json {
            true => complain("note", words),
            false => say(text::plain(words)),
        };
        let named = issues.and_then(|issues| issues.github.as_ref());
        let team = Team::new(target.required_repo()?, client, named, Box::new(tell))?;
        match team.check_access(self.opens_pulls()) {
            // The tasks are here, and GitHub may be back when they are done.
            Err(error) if error.is::<Outage>() && issues.is_none() => warn(&text::explain(&error)),
            access => access?,
        }
        Ok(Some(Link {
            team,
            args: self,
            has_issues: issues.is_some(),
        }))
    }

    /// The user must have accepted `notify.command`.
    pub fn channels(&self, project: &Project) -> Vec<Channel> {
        let config = &project.config.notify;
        let mut channels = Vec::from_iter(config.desktop.then(Channel::desktop).flatten());
        let webhook = (self.slack_webhook.clone()).or(std::env::var("SLACK_WEBHOOK_URL").ok());
        channels.extend(webhook.filter(|url| !url.is_empty()).map(Channel::Slack));
        let dir = project.repo.root.join(&project.place.package);
        channels.extend((config.command.clone()).map(|command| Channel::Command { command, dir }));
        channels
    }
}

impl Link<'_> {
    /// Does what follows a run, and returns the pull requests. Only their failure changes `ended`.
    pub fn deliver(
        &self,
        project: &Project,
        ended: &mut Ended,
        place: &str,
        cancel: &Cancel,
    ) -> Vec<String> {
        let (team, args) = (&self.team, self.args);
        let report = || Report::read(&project.repo, ended.board.backlog.clone(), place);
        let (mut links, mut failures, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        let fetched = (args.opens_pulls() || self.has_issues).then(|| team.fetch());
        match fetched.transpose() {
            Err(error) if args.opens_pulls() => failures.push(error),
            Err(error) => warnings.push(error),
            Ok(_) => {
                let open = || team.open_pulls(&ended.board, &report()?, args.draft_pr);
                match args.opens_pulls().then(open).transpose() {
                    Ok(Some(delivery)) => (links, failures) = (delivery.links, delivery.failures),
                    Ok(None) => {}
                    Err(error) => failures.push(error),
                }
                let closed = self
                    .has_issues
                    .then(|| team.close_issues(args.opens_pulls()));
                warnings.extend(closed.and_then(Result::err));
            }
        }
        if !args.no_create_issues {
            let audit = || {
                let tip = project.repo.branch(&ended.board.branch)?;
                let tip = tip.or(project.repo.commit("HEAD")?);
                tip.map(|tip| super::security_audit::audit(project, None, &tip.tree, cancel))
                    .transpose()
            };
            let audit = audit().map_err(|error| warnings.push(error)).ok().flatten();
            let found = audit.as_ref().map(|it| it.blocking()).unwrap_or_default();
            warnings.extend(report().and_then(|it| team.escalate(&it, &found)).err());
        }
        if cancel.is_cancelled() {
            ended.outcome = Outcome::Interrupted;
            return links;
        }
        for error in warnings {
            complain("warning", &text::explain(&error));
        }
        if !failures.is_empty() {
            let reasons = ended.reason.take().into_iter();
            let reasons: Vec<_> = reasons.chain(failures.iter().map(text::explain)).collect();
            (ended.outcome, ended.reason) = (Outcome::Failed, Some(reasons.join("\n")));
        }
        links
    }
}

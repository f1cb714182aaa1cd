//! Pushes a run's branches, and opens or updates a pull request for each.

use std::collections::HashSet;

use anyhow::{Context, Error, Result, ensure};
use serde_json::json;

use super::Team;
use super::receipt::{self, Delivered};
use crate::git::Oid;
use crate::github::{Outage, Pull, Remote, defused};
use crate::process::Cancelled;
use crate::report::Report;
use crate::run::{Board, Landing, Past};
use crate::text;

/// What is to be one pull request.
struct Proposal {
    branch: String,
    tip: Oid,
    tasks: Vec<Delivered>,
}

/// An open pull request that later ones may build on.
struct Layer {
    commit: Oid,
    branch: String,
    /// `None` if it could not be opened.
    number: Option<u64>,
}

#[derive(Default)]
pub struct Delivery {
    pub links: Vec<String>,
    pub failures: Vec<Error>,
}

impl Team {
    /// One branch's failure does not hold up the branches that are independent of it.
    pub fn open_pulls(&self, board: &Board, report: &Report, is_draft: bool) -> Result<Delivery> {
        let remote = self.remote.as_ref().context("there is no git remote")?;
        let (base, base_tip) = self.base_of(remote, board)?;
        let (mut delivery, mut layers) = (Delivery::default(), Vec::<Layer>::new());
        let mut seen = HashSet::new();
        for branch in board.branches(&self.repo)? {
            let Some(mut proposal) = self.proposal(&branch, &base_tip)? else {
                continue;
            };
            ensure!(
                branch != base,
                "the work is on {base} itself, so there is no pull request to open\nhelp: push it with git, or leave out --branch"
            );
            let commits = Vec::from_iter(proposal.tasks.iter().map(|it| it.logged.id.clone()));
            proposal
                .tasks
                .retain(|it| seen.insert(it.logged.id.clone()));
            let Some(commit) = proposal.tasks.last().map(|it| it.logged.id.clone()) else {
                continue;
            };
            let below = Vec::from_iter(layers.iter().filter(|it| commits.contains(&it.commit)));
            let numbers: Option<Vec<_>> = below.iter().map(|layer| layer.number).collect();
            let onto = below.last().map_or(&base, |layer| &layer.branch);
            let opened = numbers
                .context("it builds on a branch that has none yet")
                .and_then(|below| self.open(remote, &mut proposal, onto, &below, report, is_draft))
                .with_context(|| format!("cannot bring the pull request for {branch} up to date"));
            let number = match opened {
                Ok(None) => continue,
                Ok(Some(pull)) => {
                    delivery.links.push(pull.html_url);
                    Some(pull.number)
                }
                Err(error) if error.is::<Outage>() || error.is::<Cancelled>() => return Err(error),
                Err(error) => {
                    delivery.failures.push(error);
                    None
                }
            };
            layers.push(Layer {
                commit,
                branch,
                number,
            });
        }
        Ok(delivery)
    }

    /// The branch that the run grew from if the remote has it, or else the default branch.
    fn base_of(&self, remote: &Remote, board: &Board) -> Result<(String, Oid)> {
        let past = Past::read(&self.repo, &board.backlog)?;
        let grown_from = past
            .last_start_on(&board.branch)
            .and_then(|it| it.base.as_deref());
        let prefix = format!("{}/", remote.name);
        let grown_from = grown_from.map(|name| name.strip_prefix(&prefix).unwrap_or(name));
        let default = &self.code.facts(&self.client)?.default_branch;
        let names = grown_from.filter(|name| *name != board.branch);
        for name in names.into_iter().chain([default.as_str()]) {
            if let Some(tip) = remote.tip(&self.repo, name)? {
                return Ok((name.into(), tip));
            }
        }
        anyhow::bail!(
            "{0} has no branch {default} for a pull request to go into\nhelp: run `git push {0} {default}`, and run again",
            remote.name
        )
    }

    /// `None` if the base has all of the branch's tasks.
    fn proposal(&self, branch: &str, base: &Oid) -> Result<Option<Proposal>> {
        let Some(tip) = self.repo.branch(branch)? else {
            return Ok(None);
        };
        let commits = self.repo.log(&[tip.id.to_string(), format!("^{base}")])?;
        let tasks = commits.into_iter().filter_map(|logged| {
            let landing = Landing::read(&logged)?;
            Some(Delivered { logged, landing })
        });
        let proposal = Proposal {
            branch: branch.into(),
            tip: tip.id,
            tasks: tasks.collect(),
        };
        Ok(Some(proposal).filter(|proposal| !proposal.tasks.is_empty()))
    }

    pub(super) fn pulls_from(&self, branch: &str) -> Result<Vec<Pull>> {
        let head = format!("{}:{branch}", self.code.slug.owner);
        let query = [("state", "all"), ("head", &head)];
        let mut pulls: Vec<Pull> = self.client.list(&self.code.path("/pulls"), &query)?;
        // GitHub ignores a filter that it cannot resolve.
        pulls.retain(|pull| pull.head.branch == branch);
        Ok(pulls)
    }

    /// `None` if people have merged or closed all that the branch has to offer.
    fn open(
        &self,
        remote: &Remote,
        proposal: &mut Proposal,
        onto: &str,
        below: &[u64],
        report: &Report,
        is_draft: bool,
    ) -> Result<Option<Pull>> {
        let is_open = |pull: &Pull| pull.state == "open";
        let pulls = self.pulls_from(&proposal.branch)?.into_iter();
        let (mut open, closed): (Vec<_>, Vec<_>) = pulls.partition(is_open);
        for pull in closed.iter().filter(|_| open.is_empty()) {
            let (head, body) = (Oid::new(&pull.head.sha), pull.body.as_deref());
            proposal.tasks.retain(|task| {
                let commit = &task.logged.id;
                !body.unwrap_or_default().contains(commit.as_str())
                    && !matches!(self.holds(&head, commit), Ok(true))
            });
        }
        let Some(first) = proposal.tasks.first() else {
            return Ok(None);
        };
        self.push(remote, proposal)?;

        let title = text::headline(&first.landing.identity.title, 200);
        let title = defused(&self.masked(&match proposal.tasks.len() - 1 {
            0 => title,
            more => format!("{title}, and {}", text::count(more, "more task")),
        }));
        let receipt = self.masked(&receipt::render(&proposal.tasks, below, report));
        let Some(pull) = open.pop() else {
            let request = json!({
                "title": title,
                "body": receipt::placed_in("", &receipt),
                "head": proposal.branch,
                "base": onto,
                "draft": is_draft,
            });
            let find = || Ok(self.pulls_from(&proposal.branch)?.into_iter().find(is_open));
            let pull = (self.client).create_once(&self.code.path("/pulls"), &request, find)?;
            (self.tell)(&format!("Opened {}", pull.html_url));
            return Ok(Some(pull));
        };
        let old = pull
            .body
            .as_deref()
            .unwrap_or_default()
            .replace("\r\n", "\n");
        let (body, mut change) = (receipt::placed_in(&old, &receipt), json!({}));
        if body.trim() != old.trim() {
            change = json!({"title": title, "body": body});
        }
        // A base that someone chose by hand stays.
        if pull.base.branch != onto && pull.base.branch.starts_with("ralph/") {
            change["base"] = json!(onto);
        }
        if change == json!({}) {
            (self.tell)(&format!("Up to date: {}", pull.html_url));
        } else {
            let path = self.code.path(&format!("/pulls/{}", pull.number));
            self.client.update(&path, &change)?;
            (self.tell)(&format!("Updated {}", pull.html_url));
        }
        Ok(Some(pull))
    }

    fn push(&self, remote: &Remote, proposal: &Proposal) -> Result<()> {
        let Proposal { branch, tip, .. } = proposal;
        if let Some(theirs) = remote.tip(&self.repo, branch)? {
            if self.holds(&theirs, tip)? {
                return Ok(());
            }
            let (name, quoted) = (&remote.name, text::quoted(branch));
            ensure!(
                self.holds(tip, &theirs)?,
                "someone else has pushed to it on {name}, and Ralph never pushes by force\n\
                 help: run `git switch {quoted} && git pull --no-rebase {name} {quoted} && git switch -`, and run again"
            );
        }
        remote.push(&self.repo, &self.client, tip, branch)
    }
}

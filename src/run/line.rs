//! A branch that work lands on, and the only code that moves one.

use std::collections::VecDeque;

use anyhow::Result;

use super::board::Board;
use super::books::{Books, tick_in_place};
use super::checkout::{self, Expected};
use super::desk::Desk;
use super::message::{self, Landing, Warrant};
use super::origin::Incoming;
use super::{branch, schedule};
use crate::backlog::{Mark, Task};
use crate::git::{Commit, Oid, Repo};
use crate::journal::Event;
use crate::project::Gate;
use crate::text;
use crate::verify::Evidence;

pub struct Line {
    pub branch: String,
    pub tip: Commit,
    /// Where the branch is in git. A task's own branch is made only when the task lands.
    pub published: Option<Commit>,
    /// The user named the branch, so it may be moved where it is checked out.
    pub is_named: bool,
    pub signs: bool,
    /// The task that it is for, if each has its own.
    pub owner: Option<String>,
    pub gates: Vec<Gate>,
    pub incoming: Option<Incoming>,
    /// Commits to merge after `incoming`, each with its name.
    pub awaited: VecDeque<(String, Commit)>,
}

impl Line {
    pub fn new(repo: &Repo, branch: &str, tip: Commit, is_named: bool) -> Result<Line> {
        repo.clear_stale_lock(branch);
        Ok(Line {
            branch: branch.into(),
            tip,
            published: repo.branch(branch)?,
            is_named,
            signs: repo.signs_commits()?,
            owner: None,
            gates: Vec::new(),
            incoming: None,
            awaited: VecDeque::new(),
        })
    }

    /// The tasks that have landed here.
    pub fn ticks(&self, board: &Board) -> Vec<usize> {
        let Some(owner) = &self.owner else {
            return board.landed().collect();
        };
        let owner = board.backlog.index_of(owner);
        let earlier = owner
            .into_iter()
            .flat_map(|task| schedule::prerequisites(&board.backlog, task, true));
        earlier
            .chain(owner)
            .filter(|&task| board.landing(task).is_some())
            .collect()
    }

    /// Finds the next merge that the line needs, if it needs one.
    pub fn look_for_incoming(&mut self, repo: &Repo) -> Result<()> {
        while self.incoming.is_none()
            && let Some((name, commit)) = self.awaited.pop_front()
        {
            let fork = repo.merge_base(&self.tip.id, &commit.id)?;
            if fork.as_ref() == Some(&self.tip) {
                self.tip = commit;
            } else if fork.as_ref() != Some(&commit) {
                self.incoming = Some(Incoming {
                    subject: format!("Merge {name}"),
                    ancestor: repo.tree_of(fork.as_ref())?,
                    tree: commit.tree,
                    parent: Some(commit.id),
                    origin: None,
                });
            }
        }
        Ok(())
    }

    /// Follows the branch if someone else has moved it, and says whether they have.
    pub fn follow(&mut self, repo: &Repo) -> Result<bool> {
        let found = repo.branch(&self.branch)?;
        if self.published.is_none() || found == self.published {
            return Ok(false);
        }
        self.tip = found.clone().unwrap_or_else(|| self.tip.clone());
        self.published = found;
        Ok(self.published.is_some())
    }

    /// Moves the branch to `commit`, if it is still where it was.
    pub fn publish(&mut self, repo: &Repo, commit: Commit, expected: &Expected) -> Result<()> {
        checkout::ensure_not_rebasing(repo, &self.branch)?;
        match repo.checkout_of(&self.branch)? {
            None => repo.move_branch(
                &self.branch,
                self.published.as_ref().map(|old| &old.id),
                &commit.id,
            )?,
            Some(root) if self.is_named => {
                checkout::advance(&root, self.published.as_ref(), &commit, expected)?
            }
            Some(root) => return Err(branch::checked_out(&self.branch, &root)),
        }
        self.published = Some(commit.clone());
        self.tip = commit;
        Ok(())
    }

    /// Makes `tree` the merge of `incoming`. One that is not from the user is published with the
    /// task that needed it.
    pub fn land_merge(
        &mut self,
        desk: &mut Desk,
        task: &Task,
        incoming: Incoming,
        tree: &Oid,
        message: &str,
    ) -> Result<()> {
        let parents: Vec<_> = [&self.tip.id].into_iter().chain(&incoming.parent).collect();
        let commit = desk.repo.make_commit(tree, &parents, message, self.signs)?;
        match incoming.origin {
            None => self.tip = commit,
            Some(origin) => {
                let expected = Expected {
                    carried: &origin.carried,
                    task_file: &desk.board.backlog.path,
                    ticks: &[],
                };
                self.publish(desk.repo, commit, &expected)?;
                desk.emit(None, Event::OriginMerged { origin })?;
            }
        }
        self.incoming = None;
        let (commit, subject) = (self.tip.id.clone(), incoming.subject);
        desk.emit(Some(&task.id), Event::Merged { commit, subject })
    }

    /// Makes `tree` the one commit of `task`.
    pub fn land(
        &mut self,
        desk: &mut Desk,
        books: &Books,
        task: &Task,
        tree: &Oid,
        evidence: &Evidence,
        warrant: &Warrant,
    ) -> Result<()> {
        let (repo, summary) = (desk.repo, &desk.board.history(&task.id).summary);
        let message = message::for_task(task, &books.label, summary, evidence, warrant);
        let commit = repo.make_commit(tree, &[&self.tip.id], &message, self.signs)?;
        let (task_file, ticks) = (desk.board.backlog.path.clone(), [task.identity()]);
        self.publish(
            repo,
            commit,
            &Expected {
                carried: &[],
                task_file: &task_file,
                ticks: &ticks,
            },
        )?;

        let is_override = matches!(warrant, Warrant::Override(_));
        let commit = self.tip.id.clone();
        if let Some(index) = desk.board.backlog.index_of(&task.id) {
            let landing = Landing {
                identity: task.identity(),
                commit: commit.clone(),
                source: None,
                closes: task.closes.clone(),
                is_rework: task.mark == Mark::Done,
                is_override,
            };
            desk.board.add_landing(index, landing);
        }
        // The task has landed, whatever becomes of these.
        let tidied = desk.retire_kept(&task.id);
        desk.emit(
            Some(&task.id),
            Event::TaskLanded {
                commit,
                title: task.title.clone(),
                is_override,
            },
        )?;
        let ticked = if books.task_file.is_none() {
            tick_in_place(&task_file, &ticks)
        } else {
            Ok(())
        };
        for error in [tidied, ticked].into_iter().filter_map(Result::err) {
            desk.warn(Some(&task.id), text::explain(&error))?;
        }
        Ok(())
    }
}

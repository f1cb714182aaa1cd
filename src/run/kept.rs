//! The branches that hold work which has not landed.

use anyhow::Result;

use super::books::Books;
use super::branch;
use super::desk::Desk;
use crate::backlog::Task;
use crate::engine::Usage;
use crate::git::{Commit, Oid};
use crate::journal::{Event, Work};
use crate::scan::Scan;
use crate::text;

/// Names the commit's own tree, so that a commit which someone has amended can be told apart.
const TRAILER: &str = "Ralph-Kept";

impl Desk<'_> {
    /// The work's tree without the secrets that it added, which no branch may hold.
    pub fn redacted(&self, work: &Work) -> Result<Oid> {
        Scan {
            repo: self.repo,
            config: self.scanning,
            runner: self.scanners,
            base: &work.base.tree,
            candidate: &work.tree,
        }
        .redact()
    }

    /// Puts a task's work on a branch in `folder`, in place of the one that held it before.
    pub fn keep(&mut self, task: &Task, folder: &str) -> Result<Option<String>> {
        let history = self.board.history(&task.id);
        let Some(work) = history
            .work
            .clone()
            .filter(|work| work.tree != work.base.tree)
        else {
            return Ok(history.kept.clone());
        };
        let commit = self.commit_work(task, &work)?;
        self.retire_kept(&task.id)?;
        self.publish_kept(task, &commit, folder).map(Some)
    }

    /// Returns the branch, or else the id of a commit that no branch could be made for.
    pub fn keep_work(&mut self, task: &Task, work: &Work, folder: &str) -> Result<String> {
        let commit = self.commit_work(task, work)?;
        self.publish_kept(task, &commit, folder)
    }

    fn commit_work(&self, task: &Task, work: &Work) -> Result<Commit> {
        let subject = format!("Unverified work on {}: {}", task.id, task.title);
        let (subject, tree) = (text::headline(&subject, 100), self.redacted(work)?);
        let message = format!("{subject}\n\n{TRAILER}: {tree}\n");
        (self.repo).make_commit(&tree, &[&work.base.id], &message, false)
    }

    fn publish_kept(&mut self, task: &Task, commit: &Commit, folder: &str) -> Result<String> {
        let name = branch::unused(self.repo, &branch::for_task(folder, task), |_| false)?;
        self.repo.clear_stale_lock(&name);
        if let Err(error) = self.repo.move_branch(&name, None, &commit.id) {
            self.warn(Some(&task.id), text::explain(&error))?;
            return Ok(commit.id.to_string());
        }
        Ok(name)
    }

    /// Removes a task's kept branch, unless it has commits of the user's that the task lacks.
    pub fn retire_kept(&mut self, id: &str) -> Result<()> {
        let Some(kept) = self.board.history(id).kept.clone() else {
            return Ok(());
        };
        let Some(tip) = self.repo.branch(&kept)? else {
            return Ok(());
        };
        if self.is_own(&tip)? || self.adopted.contains(&tip.id) {
            return self.discard_kept(id);
        }
        self.warn(
            Some(id),
            format!(
                "the branch {kept} stays, because you have changed it since the task was taken up"
            ),
        )
    }

    fn is_own(&self, commit: &Commit) -> Result<bool> {
        let mark = format!("\n{TRAILER}: {}\n", commit.tree);
        Ok(self.repo.read(&commit.id)?.ends_with(mark.as_bytes()))
    }

    pub fn discard_kept(&self, id: &str) -> Result<()> {
        match &self.board.history(id).kept {
            Some(kept) if self.repo.branch(kept)?.is_some() => {
                self.repo.clear_stale_lock(kept);
                self.repo.delete_branch(kept)
            }
            _ => Ok(()),
        }
    }

    /// Takes what the user has committed on a task's kept branch as that task's work.
    pub fn adopt_kept(&mut self, books: &Books, id: &str) -> Result<()> {
        let history = self.board.history(id);
        let (Some(kept), Some(work), true) =
            (&history.kept, &history.work, history.is_kept_current)
        else {
            return Ok(());
        };
        let Some(tip) = self.repo.branch(kept)? else {
            return Ok(());
        };
        self.adopted.push(tip.id.clone());
        if self.is_own(&tip)? || tip.tree == self.redacted(work)? {
            return Ok(());
        }
        // They may have rebased it.
        let landing_on = history
            .branch
            .as_ref()
            .map(|name| self.repo.branch(name))
            .transpose()?
            .flatten();
        let fork = landing_on
            .map(|other| self.repo.merge_base(&tip.id, &other.id))
            .transpose()?
            .flatten();
        let base = fork.unwrap_or_else(|| work.base.clone());
        let work = Work {
            tree: books.strip(self.repo, &base.tree, &tip.tree)?,
            base,
            is_finished: true,
            ..work.clone()
        };
        self.emit(
            Some(id),
            Event::AgentFinished {
                work,
                usage: Usage::default(),
                counts: false,
            },
        )
    }
}

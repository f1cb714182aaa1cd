//! Brings a run's work into the branch that is checked out.

use anyhow::{Context, Result, ensure};

use super::audit::AuditLog;
use super::board::Board;
use super::books::Books;
use super::checkout::{self, Expected, InTheWay};
use super::message::{self, Warrant};
use super::origin::{self, Incoming};
use super::past::Past;
use super::project::Project;
use super::{branch, lock};
use crate::backlog::Backlog;
use crate::git::{Commit, Repo};
use crate::journal::Origin;
use crate::process::Cancel;
use crate::text;
use crate::verify::{Policy, Subject, Verifier};

/// The work is not fit to merge as things stand. Nothing has changed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

impl Refusal {
    /// For the task's branch `name`, after those in `merged`. No run merges one with another.
    fn among_tasks(&self, name: &str, merged: &[String]) -> Refusal {
        let cause = self.0.lines().next().unwrap_or_default();
        let before = match merged {
            [] => String::new(),
            _ => format!("merged {}, but ", text::some_of(merged, 10)),
        };
        Refusal(format!(
            "{before}{cause}\nhelp: settle it with `git merge {name}`, then run `ralph merge` for the rest"
        ))
    }
}

const RUN_AGAIN: &str = "help: `ralph run` merges your commits into the run's branch and has an agent put that right; then merge again";
const FINISHED: &str = "help: your task file has no open task that landed there, so you may have merged it already; if not, use `git merge`";

/// Refuses the merge that a run was to end with, if much has changed since the user asked for it.
pub fn ensure_fit_to_merge(repo: &Repo, board: &Board, into: Option<&str>) -> Result<()> {
    let mut tasks = board.backlog.tasks.iter();
    let cause = if repo.current_branch()?.as_deref() != into {
        "another branch is checked out now"
    } else if tasks.any(|task| board.history(&task.id).broken_by.is_some()) {
        "a task's proof no longer passes"
    } else if super::why_off(repo).is_some() {
        "runs were turned off"
    } else {
        return Ok(());
    };
    Err(Refusal(format!(
        "the work was not merged, because {cause}\nhelp: `ralph merge` does it all the same"
    ))
    .into())
}

/// Merges `named`, or else the latest run's branch. Returns the branches that had something new.
pub fn merge(
    project: &Project,
    backlog: Backlog,
    named: Option<&str>,
    policy: &Policy,
    cancel: &Cancel,
) -> Result<Vec<String>> {
    let repo = &project.repo;
    let books = Books::new(project, &backlog)?;
    let past = Past::read(repo, &backlog)?;
    let board = match named {
        Some(name) => Board::read(repo, backlog, &past, name)?,
        None => Board::latest(repo, backlog, &past)?,
    };
    let name = board.branch.clone();
    ensure!(
        !name.is_empty(),
        "there has been no run to merge\nhelp: start one with `ralph run`"
    );

    let is_own_branch = name == branch::PER_TASK;
    ensure!(
        is_own_branch || repo.branch(&name)?.is_some(),
        "there is no branch {name}\nhelp: name one that `git branch` lists, or start a run with `ralph run`"
    );
    checkout::ensure_settled(repo)?;
    let _lock = repo
        .current_branch()?
        .filter(|current| *current != name)
        .map(|current| lock::take(repo, &current))
        .transpose()?;
    let earlier = past.origin_of(&name).or(past.origin_of(branch::PER_TASK));
    let (mut merged, mut ticks) = (Vec::new(), Vec::new());
    for name in board.branches(repo)? {
        let tip = repo.branch(&name)?.context("the branch has vanished")?;
        let head = repo.commit("HEAD")?;
        let fork = head
            .as_ref()
            .map(|head| repo.merge_base(&head.id, &tip.id))
            .transpose()?
            .flatten();
        if fork.as_ref() == Some(&tip) {
            continue;
        }
        ticks.extend(board.landed().filter(|&task| {
            !is_own_branch
                || board
                    .landing(task)
                    .is_some_and(|landing| landing.commit == tip.id)
        }));
        let target = match head.clone().filter(|head| Some(head) != fork.as_ref()) {
            None => tip,
            Some(head) if branch::is_superseded(repo, &board, &books, &tip, &head)? => continue,
            Some(head) => {
                let merger = Merger {
                    project,
                    books: &books,
                    board: &board,
                    policy,
                    name: &name,
                    ticks: &ticks,
                };
                let commit = merger.commit(head, &tip, fork.as_ref(), earlier, cancel);
                commit.map_err(|error| match error.downcast_ref::<Refusal>() {
                    Some(refusal) if is_own_branch => refusal.among_tasks(&name, &merged).into(),
                    _ => error,
                })?
            }
        };
        let identities: Vec<_> = ticks
            .iter()
            .map(|&task| board.backlog.tasks[task].identity())
            .collect();
        let expected = Expected {
            carried: earlier.map_or(&[], |origin| &origin.carried),
            task_file: &board.backlog.path,
            ticks: &identities,
        };
        checkout::advance(&repo.root, head.as_ref(), &target, &expected).map_err(|error| match error.is::<InTheWay>() {
            true => Refusal(format!("cannot merge {name}: {error}\nhelp: commit or stash them, and run `ralph merge`")).into(),
            false => error,
        })?;
        AuditLog::open(repo)?.write("merge", "landed", &format!("{} {name}", target.id))?;
        merged.push(name);
    }
    Ok(merged)
}

struct Merger<'a> {
    project: &'a Project,
    books: &'a Books,
    board: &'a Board,
    policy: &'a Policy,
    name: &'a str,
    ticks: &'a [usize],
}

impl Merger<'_> {
    /// A merge commit of two that have diverged. Neither side has checked its tree, so this does.
    fn commit(
        &self,
        head: Commit,
        tip: &Commit,
        fork: Option<&Commit>,
        earlier: Option<&Origin>,
        cancel: &Cancel,
    ) -> Result<Commit> {
        let (repo, name) = (&self.project.repo, self.name);
        let ours = origin::take(repo, Some(head.clone()), earlier, &[])?;
        let ancestor = Incoming::from_user(repo, &ours, earlier, fork, name)?.ancestor;
        let ancestor = self.board.with_former_ticks(repo, &ancestor, &tip.tree)?;
        let merged = self.books.merge(repo, &ancestor, &ours.tree, &tip.tree)?;
        if !merged.conflicts.is_empty() {
            let paths = text::some_of(&merged.conflicts, 5);
            let help = match branch::has_unmerged_work(repo, self.board, self.books)? {
                true => RUN_AGAIN,
                false => FINISHED,
            };
            return Err(Refusal(format!(
                "{name} conflicts with your commits in {paths}\n{help}"
            ))
            .into());
        }
        let tree = self.books.write(
            repo,
            &merged.tree,
            &self.board.backlog,
            self.ticks.iter().copied(),
            None,
        )?;
        let source = self.project.source()?;
        let verifier = Verifier::new(&source, self.policy, 1);
        let subject = Subject {
            gates: verifier.recipe(&ours.tree).gates,
            parent: tip.tree.clone(),
            candidate: tree.clone(),
            merged: Some(ours.tree),
            proof: None,
            criteria: Vec::new(),
            books: self.books.paths(),
            conflicted: Default::default(),
        };
        let assessment = verifier.assess(&subject, cancel)?;
        let (audit, denials) = (AuditLog::open(repo)?, source.walls.take_denials());
        audit.checks("merge", &assessment.evidence.checks)?;
        audit.denials("merge", &denials)?;
        if let Some(failure) = assessment.failure() {
            let denials: String = denials.iter().map(|it| format!("\n{it}")).collect();
            return Err(Refusal(format!(
                "{name} and your commits do not pass together: {}\n{RUN_AGAIN}{denials}",
                failure.reason
            ))
            .into());
        }
        let warrant = Warrant::Unreviewed("no agent wrote to this merge");
        let message = message::for_merge(&format!("Merge {name}"), &assessment.evidence, &warrant);
        repo.make_commit(&tree, &[&head.id, &tip.id], &message, repo.signs_commits()?)
    }
}

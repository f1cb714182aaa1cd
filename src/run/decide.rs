//! The user's last word on a task: retry, approve and reject.

use std::fs::File;

use anyhow::{Result, bail, ensure};

use super::board::Board;
use super::books::Books;
use super::branch::PER_TASK;
use super::desk::{Desk, Observer};
use super::line::Line;
use super::lock;
use super::message::Warrant;
use super::past::Past;
use super::project::Project;
use super::schedule::State;
use crate::backlog::{Backlog, Task};
use crate::journal::Event;
use crate::process::Cancel;
use crate::text;
use crate::verify::{Subject, Verifier, unresolved};

/// With the branch's `lock` in this process's hands, no run is under way.
fn open<'a>(
    project: &'a Project,
    backlog: Backlog,
    id: &str,
    lock: Option<&File>,
    observer: Observer<'a>,
) -> Result<(Desk<'a>, Task, State)> {
    let repo = &project.repo;
    let past = Past::read(repo, &backlog)?;
    let mut board = Board::latest(repo, backlog, &past)?;
    if lock.is_some() {
        board.histories.ground();
    }
    let index = board.find(id)?;
    let (task, state) = (board.backlog.tasks[index].clone(), board.state(index));
    let id = &task.id;
    ensure!(
        state != State::Running,
        "{id} is being worked on\nhelp: wait for it, or edit it in the task file to brief its agent again"
    );
    Ok((
        Desk::open(project, board, past.last_number(), observer)?,
        task,
        state,
    ))
}

/// Reopens a task that is blocked or done. A run that is under way takes it up.
pub fn retry(
    project: &Project,
    backlog: Backlog,
    id: &str,
    note: Option<String>,
    observer: Observer,
) -> Result<()> {
    let (mut desk, task, state) = open(project, backlog, id, None, observer)?;
    let path = desk.board.backlog.path.display();
    ensure!(
        state != State::Skipped,
        "the task file sets {} aside\nhelp: mark it as open in {path}",
        task.id
    );
    let event = Event::TaskReopened {
        identity: task.identity(),
        note,
        was_done: state == State::Done,
    };
    desk.emit(Some(&task.id), event)
}

/// Discards a task's kept work. Returns the commit that held it.
pub fn reject(
    project: &Project,
    backlog: Backlog,
    id: &str,
    note: Option<String>,
    observer: Observer,
) -> Result<Option<String>> {
    let (mut desk, task, state) = open(project, backlog, id, None, observer)?;
    let history = desk.board.history(&task.id);
    let quoted = text::quoted(&task.id);
    ensure!(
        state != State::Done,
        "{} has landed\nhelp: revert its commit, or have it reworked with `ralph retry {quoted} --note TEXT`",
        task.id
    );
    ensure!(
        state == State::Blocked || history.work.is_some(),
        "{} has no work to reject\nhelp: `ralph status` shows what is blocked",
        task.id
    );
    let kept = history
        .kept
        .as_ref()
        .map(|kept| project.repo.commit(kept))
        .transpose()?
        .flatten();
    desk.discard_kept(&task.id)?;
    desk.emit(
        Some(&task.id),
        Event::TaskRejected {
            identity: task.identity(),
            note,
        },
    )?;
    Ok(kept.map(|kept| kept.id.short().into()))
}

/// Lands work that awaits approval or, if `may_override`, a blocked task's whatever the checks say.
/// They run all the same, for the record. Returns the branch, or nothing if a run under way is to
/// land it.
pub fn approve(
    project: &Project,
    backlog: Backlog,
    id: &str,
    may_override: bool,
    cancel: &Cancel,
    observer: Observer,
) -> Result<Option<String>> {
    let repo = &project.repo;
    let past = Past::read(repo, &backlog)?;
    let books = match past.starts().next() {
        Some(start) if start.keeps_books_apart => Books::new(project, &backlog)?.apart(repo)?,
        _ => Books::new(project, &backlog)?,
    };
    let lock = lock::take(repo, &past.latest_branch(&backlog));
    let (mut desk, task, state) = open(project, backlog, id, lock.as_ref().ok(), observer)?;
    let has_passed = state == State::AwaitingApproval;
    if has_passed {
        desk.emit(
            Some(&task.id),
            Event::TaskApproved {
                identity: task.identity(),
            },
        )?;
        if lock.is_err() {
            return Ok(None);
        }
    }
    let quoted = text::quoted(&task.id);
    let blocked = desk.board.history(&task.id).blocked.clone();
    if let Some(blocked) = blocked.as_ref().filter(|_| !may_override) {
        bail!(
            "{} is blocked now, and nothing of it awaits approval: {}\n\
             help: `ralph approve {quoted} --override` lands its work whatever the checks say",
            task.id,
            text::one_line(&blocked.reason)
        );
    }
    let _lock = lock?;
    ensure!(
        has_passed || blocked.is_some(),
        "{} is not blocked, so there is nothing to approve\nhelp: `ralph status` shows what is",
        task.id
    );
    desk.adopt_kept(&books, &task.id)?;
    let (mut line, subject) = candidate(&desk, &books, &task, has_passed)?;
    let branch = line.branch.clone();
    let (source, policy) = (project.source()?, project.policy());
    desk.emit(Some(&task.id), Event::ChecksStarted)?;
    let assessment = Verifier::new(&source, &policy, 1).assess(&subject, cancel)?;
    desk.tell_denials(&source.walls)?;
    let evidence = assessment.evidence.clone();
    let review = desk.board.history(&task.id).review.clone();
    let warrant = match (&blocked, &review) {
        (Some(blocked), _) => Warrant::Override(&blocked.reason),
        (None, Some(_)) => Warrant::Reviewed,
        (None, None) => Warrant::Unreviewed("approved by the user"),
    };
    ensure!(
        blocked.is_some()
            || assessment
                .clear(&review.unwrap_or_default().accepted)
                .is_some(),
        "the work on {} no longer passes on {branch} as it is now\nhelp: `ralph run` has it put right",
        task.id
    );
    desk.emit(Some(&task.id), Event::Checked(evidence.clone()))?;
    line.land(
        &mut desk,
        &books,
        &task,
        &subject.candidate,
        &evidence,
        &warrant,
    )?;
    Ok(Some(branch))
}

/// The line that a task's kept work is to land on, and that work on top of it.
fn candidate(desk: &Desk, books: &Books, task: &Task, has_passed: bool) -> Result<(Line, Subject)> {
    let (repo, quoted) = (desk.repo, text::quoted(&task.id));
    let history = desk.board.history(&task.id);
    // The task may have been blocked on a branch that has been merged since.
    let branch = match desk.board.branch.as_str() {
        PER_TASK => history.branch.clone(),
        latest => Some(latest.into()),
    };
    let work = history.work.clone();
    let (Some(work), Some(branch)) = (
        work.filter(|work| has_passed || work.tree != work.base.tree),
        branch,
    ) else {
        bail!(
            "{} has no work to land\nhelp: tick it in the task file if it is done, or run `ralph retry {quoted}`",
            task.id
        );
    };
    let head = repo.commit("HEAD")?;
    let tip = (repo.branch(&branch)?)
        .or(head.filter(|_| desk.board.branch != PER_TASK))
        .unwrap_or_else(|| work.base.clone());
    // To approve work for a branch that is checked out is to ask for it there.
    let mut line = Line::new(repo, &branch, tip, true)?;
    line.owner = (desk.board.branch == PER_TASK).then(|| task.id.clone());
    let merged = repo.merge(&work.base.tree, &line.tip.tree, &desk.redacted(&work)?)?;
    let conflicts = [
        merged.conflicts,
        unresolved(repo, &merged.tree, &work.conflicted)?,
    ]
    .concat();
    ensure!(
        conflicts.is_empty(),
        "the work on {} conflicts with {branch} in {}\nhelp: rebase {} onto that branch and approve again, or have an agent resolve it with `ralph retry {quoted}`",
        task.id,
        text::some_of(&conflicts, 5),
        history.kept.as_deref().unwrap_or("it")
    );
    let backlog = &desk.board.backlog;
    let ticks = line
        .ticks(&desk.board)
        .into_iter()
        .chain(backlog.index_of(&task.id));
    let subject = Subject {
        parent: line.tip.tree.clone(),
        candidate: books.write(repo, &merged.tree, backlog, ticks, Some((task, &work)))?,
        merged: None,
        gates: Vec::new(),
        proof: task.verify.clone(),
        criteria: task.criteria.clone(),
        books: books.paths(),
        conflicted: work.conflicted.clone(),
    };
    Ok((line, subject))
}

//! Makes the branch ready for the first agent, or refuses the run.

use std::thread;

use anyhow::{Context, Result, bail};

use super::agenda::Agenda;
use super::archive;
use super::books::tick_in_place;
use super::branch::{self, Choice, PER_TASK};
use super::checkout::Expected;
use super::crew::Crew;
use super::desk::Desk;
use super::line::Line;
use super::origin::{self, Incoming};
use super::past::Past;
use super::recovery::recover;
use crate::git::{Commit, Edit, Oid, Repo};
use crate::journal::{Event, Origin, Start};
use crate::process::Cancel;
use crate::project::Gate;
use crate::text;
use crate::verify::{self, Failure, Grade, setup_error};
use crate::workspace::Lease;

/// Where the scheduler takes over.
pub struct Launch {
    /// `None` if each task gets its own.
    pub line: Option<Line>,
    pub root: Commit,
    pub base: Option<Commit>,
    pub broken: Vec<Failure>,
    pub only: Option<String>,
}

/// What the branch is to be, before anything is written to it.
pub struct Outset {
    line: Line,
    /// Set if the branch starts afresh from the user's side.
    origin: Option<Origin>,
    pub start: Start,
    warnings: Vec<String>,
}

impl Outset {
    /// `None` if there is nothing to do.
    pub fn plan(
        crew: &Crew,
        choice: &Choice,
        past: &Past,
        agenda: &Agenda,
    ) -> Result<Option<Outset>> {
        let (repo, settings, board) = (crew.repo(), crew.settings, &choice.board);
        if agenda.tasks.is_empty()
            && agenda.doubts.is_empty()
            && !branch::has_unmerged_work(repo, board, crew.books)?
        {
            return Ok(None);
        }
        let tip = if board.branch == PER_TASK {
            None
        } else {
            repo.branch(&board.branch)?
        };
        let base = agenda.base.commit.clone();
        let fork = tip
            .as_ref()
            .zip(base.as_ref())
            .map(|(tip, base)| repo.merge_base(&tip.id, &base.id));
        let fork = fork.transpose()?.flatten();
        let is_new = tip.is_none();
        let own_tip = tip.filter(|tip| Some(tip) != fork.as_ref());
        let earlier = past.origin_of(&board.branch).filter(|_| own_tip.is_some());
        let wanted = earlier.map(|earlier| agenda.dirty.still_wanted(earlier));
        let origin = origin::take(repo, base.clone(), wanted.as_ref(), &agenda.dirty.taken)?;
        let archive = match is_new {
            true => archive::edits(repo, &board.backlog, crew.books, past, &origin)?,
            false => Vec::new(),
        };
        let first = first_commit(repo, &origin, &archive)?;

        let base_name = agenda
            .base
            .name
            .clone()
            .or(base.as_ref().map(|base| base.id.short().into()));
        let mut line = Line::new(
            repo,
            &board.branch,
            own_tip.clone().unwrap_or(first),
            choice.is_named,
        )?;
        let recipe = crew.verifier.recipe(&origin.tree);
        line.gates = crew.verifier.recipe(&line.tip.tree).gates;
        if let Some(tip) = &own_tip {
            let mut incoming = Incoming::from_user(
                repo,
                &origin,
                earlier,
                fork.as_ref(),
                base_name.as_deref().unwrap_or_default(),
            )?;
            if let (Some(base), Some(_)) = (&base, &incoming.parent)
                && branch::is_superseded(repo, board, crew.books, tip, base)?
            {
                // Else the user's later edits to that work would conflict with the work itself.
                incoming.ancestor = tip.tree.clone();
            }
            if !incoming.is_empty(repo, crew.books)? {
                incoming.ancestor = board.with_former_ticks(repo, &incoming.ancestor, &tip.tree)?;
                line.gates.clone_from(&recipe.gates);
                line.incoming = Some(incoming);
            }
        }
        let all_gates = verify::union(&line.gates, &crew.verifier.recipe(&line.tip.tree).gates);
        agenda.require_checks(board, settings, &recipe, &all_gates)?;

        let has_work = !agenda.tasks.is_empty() || line.incoming.is_some();
        if let Some(why) = settings.cast.unready.as_ref().filter(|_| has_work) {
            bail!("{why}");
        }
        let start = Start {
            branch: board.branch.clone(),
            follows: choice.follows.clone(),
            base: base_name,
            named: board.backlog.branch_name.clone(),
            engine: settings.cast.description.clone(),
            security: crew.project.security(&crew.verifier.source.walls),
            package: Some(crew.project.place.package.clone()),
            workers: settings.workers.unwrap_or(1),
            keeps_books_apart: settings.keeps_books_apart,
            tasks: agenda.tasks.len(),
            max_attempts: settings.max_attempts(agenda.tasks.len()),
            gates: line
                .gates
                .iter()
                .filter(|gate| settings.policy.runs(gate))
                .cloned()
                .collect(),
        };
        Ok(Some(Outset {
            line,
            origin: own_tip.is_none().then_some(origin),
            start,
            warnings: warnings(crew, &board.branch, agenda)?,
        }))
    }

    /// Recovers from a crash, runs the checks as they stand, and makes the branch.
    pub fn launch(
        self,
        crew: &Crew,
        desk: &mut Desk,
        agenda: Agenda,
        cancel: &Cancel,
    ) -> Result<Launch> {
        let Outset {
            mut line,
            origin,
            warnings,
            ..
        } = self;
        for text in [desk.board.backlog.warnings.clone(), warnings].concat() {
            desk.warn(None, text)?;
        }
        recover(crew, desk)?;
        let mut broken = Vec::new();
        if !agenda.tasks.is_empty() {
            let tree = line
                .incoming
                .as_ref()
                .map_or(&line.tip.tree, |incoming| &incoming.tree);
            broken = check_baseline(crew, desk, tree, &line.gates, agenda.tasks.len(), cancel)?;
        }

        let (repo, root) = (crew.repo(), line.tip.clone());
        let is_shared = desk.board.branch != PER_TASK;
        let task_file = desk.board.backlog.path.clone();
        if let Some(origin) = origin {
            desk.emit(
                None,
                Event::OriginMerged {
                    origin: origin.clone(),
                },
            )?;
            if is_shared && line.published.as_ref() != Some(&root) {
                line.publish(
                    repo,
                    root.clone(),
                    &Expected {
                        carried: &origin.carried,
                        task_file: &task_file,
                        ticks: &[],
                    },
                )?;
            }
        }
        // A crash may have come between a landing and its tick.
        if crew.books.task_file.is_none()
            || (line.is_named && repo.current_branch()?.as_ref() == Some(&line.branch))
        {
            let board = &desk.board;
            let landed: Vec<_> = board
                .landed()
                .map(|task| board.backlog.tasks[task].identity())
                .collect();
            if let Err(error) = tick_in_place(&task_file, &landed) {
                desk.warn(None, text::explain(&error))?;
            }
        }
        Ok(Launch {
            line: is_shared.then_some(line),
            root,
            base: agenda.base.commit,
            broken,
            only: agenda.only,
        })
    }
}

/// The user's base, or a commit on top of it if `origin` or `archive` adds anything.
fn first_commit(repo: &Repo, origin: &Origin, archive: &[Edit]) -> Result<Commit> {
    let subject = match archive {
        [] => "Add the files that the run starts from\n\nThey were uncommitted in the checkout.\n",
        _ => "Archive the previous task list and start the next\n",
    };
    let parents: Vec<_> = origin.base.iter().map(|base| &base.id).collect();
    let tree = repo.edit(&origin.tree, archive)?;
    // Made even where it is not needed, to learn early that commits can be made.
    let commit = repo.make_commit(&tree, &parents, subject, repo.signs_commits()?);
    let commit = commit.context(
        "cannot make a commit in your name\nhelp: set user.name and user.email with `git config`, \
         and if you sign commits, see that signing works here",
    )?;
    let base = origin.base.clone().filter(|base| base.tree == tree);
    Ok(base.unwrap_or(commit))
}

/// What a run on `branch` may do otherwise than the user expects.
fn warnings(crew: &Crew, branch: &str, agenda: &Agenda) -> Result<Vec<String>> {
    let mut warnings = crew.settings.cast.warnings.clone();
    warnings.extend(agenda.warning.clone());
    let current = crew.repo().current_branch()?;
    if let (None, Some(name), Some(current)) = (&crew.settings.base, &agenda.base.name, current)
        && *name != current
        && branch != current
    {
        warnings.push(format!(
            "the branch follows {name} as before, so agents will not see your commits on {current}; --base-branch changes that"
        ));
    }
    if !agenda.dirty.left.is_empty() {
        let files = text::some_of(&agenda.dirty.left, 10);
        warnings.push(format!(
            "agents will not see your uncommitted changes to {files}; --include-dirty takes them"
        ));
    }
    if !agenda.dirty.withheld.is_empty() {
        let files = text::some_of(&agenda.dirty.withheld, 10);
        warnings.push(format!(
            "left out, because such files hold secrets: {files}\nhelp: if checks need one, name it in workspace.copy"
        ));
    }
    Ok(warnings)
}

/// Runs the gates on `tree` while the agents' slots are set up. Returns those that are red beyond reading.
fn check_baseline(
    crew: &Crew,
    desk: &mut Desk,
    tree: &Oid,
    gates: &[Gate],
    tasks: usize,
    cancel: &Cancel,
) -> Result<Vec<Failure>> {
    let slots =
        (0..crew.settings.workers.unwrap_or(1).min(tasks)).map(|_| crew.agent_slots.lease(cancel));
    let slots = slots.collect::<Result<Vec<_>>>()?;
    let baseline = thread::scope(|scope| {
        let warm = |mut slot: Lease| crew.furnish(&mut slot, tree, cancel);
        let threads: Vec<_> = slots
            .into_iter()
            .map(|slot| scope.spawn(move || warm(slot)))
            .collect();
        let baseline = crew.verifier.baseline(tree, gates, cancel);
        let warmed: Vec<_> = threads
            .into_iter()
            .map(|thread| thread.join().expect("no thread panics"))
            .collect();
        baseline.and_then(|baseline| {
            warmed
                .into_iter()
                .collect::<Result<()>>()
                .map(|()| baseline)
                .map_err(setup_error)
        })
    })?;
    let checks = baseline.evidence.checks;
    let is_red = checks.iter().any(|check| check.grade == Grade::Failed);
    desk.emit(None, Event::BaselineChecked { checks })?;
    for failure in &baseline.unreadable {
        let reason = &failure.reason;
        desk.warn(None, format!("{reason}\nRalph cannot read that failure, so it must turn green before anything lands; tasks go one at a time until it does"))?;
    }
    if is_red && baseline.unreadable.is_empty() {
        desk.notice("the project starts red, so only new failures count")?;
    }
    Ok(baseline.unreadable)
}

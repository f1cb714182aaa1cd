//! The loop: picks tasks, has agents work on them, checks the work and lands it.
//!
//! `docs/architecture.md` follows one task through these modules.

mod attempt;
mod audit;
mod awake;
mod board;
mod books;
mod brake;
mod branch;
mod brief;
mod budget;
mod cast;
mod checkout;
mod crew;
mod decide;
mod desk;
mod dispatch;
mod elsewhere;
mod flight;
mod kept;
mod line;
mod lock;
mod merge;
mod message;
mod origin;
mod pace;
mod past;
mod pick;
mod preview;
mod project;
mod proofs;
mod questions;
mod queue;
mod refresh;
mod review;
mod roster;
mod rounds;
mod schedule;
mod scheduler;
mod screenshots;
mod sentry;
mod setback;
mod solo;
mod start;
mod waste;
mod words;

use std::time::Duration;

use anyhow::Result;

pub use audit::{AUDIT_LOG, AuditLog};
pub use board::Board;
pub use brake::{ask_to_stop, turn_off, turn_on, why_off};
pub use branch::PER_TASK;
pub use budget::Budget;
pub use cast::{Cast, Wishes};
pub use crew::transcripts;
pub use decide::{approve, reject, retry};
pub use desk::Observer;
pub use lock::is_held;
pub use merge::{Refusal, ensure_fit_to_merge, merge};
pub use message::Landing;
pub use past::Past;
pub use preview::{Preview, preview};
pub use project::{Project, Target, is_package, source_name};
pub use questions::{Asked, Matter, Question, answer, questions};
pub use rounds::Rounds;
pub use schedule::{State, forecast, prerequisites, ready};
pub use solo::{LimitReached, Solo, Terms, solo};
pub use words::{OwnList, single_task};

use crate::backlog::Backlog;
use crate::codemap::{self, Guide};
use crate::git::Commit;
use crate::journal::{Event, Outcome, Record};
use crate::process::Cancel;
use crate::text;
use crate::verify::{Policy, Verifier};
use crate::workspace::{self, Pool};
use books::Books;
use brake::Brake;
use crew::Crew;
use desk::Desk;
use proofs::Doubt;
use roster::Roster;
use scheduler::{Aftermath, Halt};
use sentry::Sentry;
use start::{Agenda, Outset};

pub struct Settings {
    pub cast: Cast,
    pub budget: Budget,
    /// The longest to wait for a usage limit to reset.
    pub max_wait: Duration,
    pub policy: Policy,
    pub max_tasks: Option<usize>,
    /// Fixes after a task's first attempt.
    pub max_retries: u32,
    /// The first wait after an engine error. Each further one is twice as long.
    pub retry_delay: Duration,
    /// The only task to run.
    pub only: Option<String>,
    pub branch: Option<String>,
    pub base: Option<String>,
    /// The project's name in a new branch.
    pub name: Option<String>,
    pub include_dirty: bool,
    /// `None` for a serial run, in which each task starts from the one before it.
    pub workers: Option<usize>,
    pub branch_per_task: bool,
    /// Each task's branch is to be a pull request, so its tick and note must merge with any other's.
    pub keeps_books_apart: bool,
    /// Set if the tasks are the rounds of one free-form prompt.
    pub rounds: Option<Rounds>,
    /// A line for each skill that briefs offer.
    pub skills: Vec<String>,
}

impl Settings {
    pub fn max_attempts(&self, tasks: usize) -> usize {
        let for_tasks = tasks.saturating_mul(self.max_retries as usize + 1);
        self.rounds
            .as_ref()
            .map_or(for_tasks, |rounds| rounds.limit as usize)
    }

    fn books(&self, project: &Project, backlog: &Backlog) -> Result<Books> {
        let books = Books::new(project, backlog)?;
        Ok(if self.rounds.is_some() {
            books.only_config(project)
        } else if self.keeps_books_apart {
            books.apart(&project.repo)?
        } else {
            books
        })
    }
}

/// No run may start in this project.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TurnedOff(String);

pub struct Ended {
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub board: Board,
    /// The branch has work that the checkout lacks.
    pub is_unmerged: bool,
}

/// An error means that the run was refused, with nothing spent and no branch made.
pub fn run(
    project: &Project,
    backlog: Backlog,
    settings: &Settings,
    cancel: &Cancel,
    observer: Observer,
) -> Result<Ended> {
    let repo = &project.repo;
    if let Some(reason) = why_off(repo) {
        return Err(TurnedOff(reason).into());
    }
    repo.check_version()?;
    // Without this, two runs at once would each make a new branch for the same tasks.
    let file = format!("the tasks of {}", backlog.path.display());
    let _file_lock = settings
        .branch
        .is_none()
        .then(|| lock::take(repo, &file))
        .transpose()?;
    let books = settings.books(project, &backlog)?;
    let named = branch::named(&backlog, settings).map(String::from);
    let named_lock = named.map(|name| lock::take(repo, &name)).transpose()?;
    let past = Past::read(repo, &backlog)?;
    let mut choice = branch::choose(project, backlog, &books, &past, settings)?;
    let _lock = named_lock.map_or_else(|| lock::take(repo, &choice.board.branch), Ok)?;
    let agenda = Agenda::new(project, &books, &mut choice.board, &past, settings)?;

    let source = project.source()?;
    let brake = Brake::new(repo, settings.budget.time, cancel)?;
    let workers = settings.workers.unwrap_or(1);
    let verifier = Verifier::new(&source, &settings.policy, workers);
    let crew = Crew {
        project,
        settings,
        books: &books,
        verifier: &verifier,
        brake: &brake,
        sentry: Sentry::new(project),
        roster: Roster::new(settings, &brake),
        agent_slots: Pool::new(&source, workspace::AGENT_POOL, workers),
        guide: (project.config.skills.allows(codemap::SKILL)).then(|| Guide::start(repo)),
        review_slots: Pool::new(&source, workspace::REVIEW_POOL, workers),
    };
    let Some(outset) = Outset::plan(&crew, &choice, &past, &agenda)? else {
        let mut board = choice.board;
        board.branch = choice.follows.unwrap_or(board.branch);
        let (outcome, reason) = conclude(&board, agenda.only.as_deref(), false);
        observer(&Record::now(
            None,
            Event::RunEnded {
                outcome,
                reason: reason.clone(),
            },
        ));
        return Ok(Ended {
            outcome,
            reason,
            board,
            is_unmerged: false,
        });
    };
    let mut desk = Desk::open(project, choice.board, past.last_number(), observer)?;
    desk.scanners = Some(&verifier.scanners);
    drop(past);

    desk.emit(None, Event::RunStarted(Box::new(outset.start.clone())))?;
    let _awake = awake::Awake::keep();
    let ending = brake.guard(repo, || {
        let doubts = agenda.doubts.clone();
        let launch = outset.launch(&crew, &mut desk, agenda, &brake.cancel)?;
        let root = launch.root.clone();
        let aftermath = scheduler::drive(&crew, &mut desk, launch, &brake.cancel)?;
        finish(&crew, &mut desk, aftermath, (&doubts, &root), &brake.cancel)
    });
    desk.tell_denials(&source.walls)?;
    let (outcome, reason) = match (brake.halt(), ending.map_err(Halt::from)) {
        (Some(Halt { outcome, reason }), _) | (None, Err(Halt { outcome, reason })) => {
            (outcome, Some(reason))
        }
        (None, Ok(ending)) => ending,
    };
    desk.emit(
        None,
        Event::RunEnded {
            outcome,
            reason: reason.clone(),
        },
    )?;
    // Housekeeping for other projects must not fail this run.
    let _ = workspace::free_forgotten();
    let mut board = desk.board;
    let is_checked_out = repo.current_branch()?.as_ref() == Some(&board.branch);
    let is_unmerged = !is_checked_out && branch::has_unmerged_work(repo, &board, &books)?;
    board.histories.ground();
    Ok(Ended {
        outcome,
        reason,
        board,
        is_unmerged,
    })
}

/// Runs the proofs once more, and says how the run has ended.
fn finish(
    crew: &Crew,
    desk: &mut Desk,
    aftermath: Aftermath,
    (doubts, root): (&[Doubt], &Commit),
    cancel: &Cancel,
) -> Result<(Outcome, Option<String>)> {
    let Aftermath {
        lines,
        halt,
        stranded,
        only,
        has_blocked,
    } = aftermath;
    let mut broken = Vec::new();
    if halt
        .as_ref()
        .is_none_or(|halt| halt.outcome != Outcome::Failed)
    {
        for line in &lines {
            broken.extend(proofs::recheck(crew, desk, line, cancel)?);
        }
        let shared = lines.first().filter(|_| desk.board.branch != PER_TASK);
        let tip = shared.map_or(root, |line| &line.tip);
        for doubt in doubts {
            if !broken.contains(&doubt.task) && doubt.stands(crew, desk, tip, cancel)? {
                broken.push(doubt.task.clone());
            }
        }
    }
    let concluded = conclude(&desk.board, only.as_deref(), has_blocked);
    // A limit that is reached with the last task has stopped nothing.
    let halt = halt.filter(|halt| halt.outcome != Outcome::Stopped || concluded.0 != Outcome::Done);
    let (outcome, reason) = if let Some(Halt { outcome, reason }) = halt {
        (outcome, Some(reason))
    } else if let Some((id, why)) = stranded.first() {
        let reason = format!(
            "{id} passed its checks and did not land, because {why}\nhelp: commit or stash them, and run again"
        );
        (Outcome::Blocked, Some(reason))
    } else if crew.brake.is_winding_down() && desk.board.states().contains(&State::Pending) {
        (Outcome::Stopped, Some("`ralph stop` was run".into()))
    } else {
        concluded
    };
    Ok(match broken.is_empty() {
        true => (outcome, reason),
        false => (
            Outcome::Blocked,
            reason.or(Some(format!(
                "the proof of {} no longer passes",
                text::some_of(&broken, 5)
            ))),
        ),
    })
}

/// How a run that nothing halted has ended. `has_blocked` is whether it blocked a task itself.
fn conclude(board: &Board, only: Option<&str>, has_blocked: bool) -> (Outcome, Option<String>) {
    let states = board.states();
    let is_left = |task: usize| !matches!(states[task], State::Done | State::Skipped);
    if let Some(task) = states
        .iter()
        .position(|&state| state == State::AwaitingApproval)
    {
        let id = text::quoted(&board.backlog.tasks[task].id);
        return (
            Outcome::Stopped,
            Some(format!(
                "{id} awaits your approval\nhelp: `ralph approve {id}` lands it, and `ralph reject {id}` discards it"
            )),
        );
    }
    if let Some(id) = only {
        let is_left = board.backlog.index_of(id).is_some_and(is_left);
        return (
            if is_left {
                Outcome::Blocked
            } else {
                Outcome::Done
            },
            None,
        );
    }
    if !(0..states.len()).any(is_left) {
        (Outcome::Done, None)
    } else if has_blocked || schedule::ready(&board.backlog, &states, false).is_empty() {
        (Outcome::Blocked, None)
    } else {
        (
            Outcome::Stopped,
            Some("the limit on tasks was reached".into()),
        )
    }
}

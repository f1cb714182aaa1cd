//! The loop: picks tasks, has agents work on them, checks the work and lands it.
//!
//! `docs/architecture.md` follows one task through these modules.

mod agenda;
mod archive;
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
mod dirty;
mod dispatch;
mod elsewhere;
mod ending;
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
mod recovery;
mod refresh;
mod review;
mod roster;
mod rounds;
mod schedule;
mod scheduler;
mod screenshots;
mod sentry;
mod setback;
mod settings;
mod solo;
mod start;
mod target;
mod waste;
mod words;

use anyhow::Result;

pub use audit::{AUDIT_LOG, AuditLog};
pub use board::Board;
pub use brake::{TurnedOff, ask_to_stop, turn_off, turn_on, why_off};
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
pub use project::{Project, source_name};
pub use questions::{Asked, Matter, Question, answer, questions};
pub use rounds::Rounds;
pub use schedule::{State, forecast, prerequisites, ready};
pub use settings::{Settings, Terms};
pub use solo::{LimitReached, Solo, solo};
pub use target::{Target, is_package};
pub use words::{OwnList, single_task};

use crate::backlog::Backlog;
use crate::codemap::{self, Guide};
use crate::journal::{Event, Outcome, Record};
use crate::process::Cancel;
use crate::verify::Verifier;
use crate::workspace;
use agenda::Agenda;
use brake::Brake;
use crew::Crew;
use desk::Desk;
use ending::{conclude, finish};
use scheduler::Halt;
use start::Outset;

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
    brake::ensure_on(repo)?;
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
    let verifier = Verifier::new(&source, &settings.policy, settings.workers.unwrap_or(1));
    let crew = Crew {
        guide: (project.config.skills.allows(codemap::SKILL)).then(|| Guide::start(repo)),
        ..Crew::new(project, settings, &books, &verifier, &brake)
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

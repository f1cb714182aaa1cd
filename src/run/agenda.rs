//! What a run would take on, found out without writing anything.

use anyhow::{Result, bail, ensure};

use super::board::Board;
use super::books::Books;
use super::branch::PER_TASK;
use super::dirty::Dirty;
use super::origin::Base;
use super::past::Past;
use super::project::Project;
use super::proofs::Doubt;
use super::schedule::{self, State};
use super::{Settings, elsewhere};
use crate::project::{Gate, Recipe, Site};
use crate::text;

pub struct Agenda {
    /// In the order that they would start.
    pub tasks: Vec<usize>,
    pub only: Option<String>,
    pub base: Base,
    pub dirty: Dirty,
    pub doubts: Vec<Doubt>,
    /// Says which of the tasks have landed elsewhere.
    pub warning: Option<String>,
}

impl Agenda {
    /// Reopens, in `board` alone, a blocked task that the user asks for by name.
    pub fn new(
        project: &Project,
        books: &Books,
        board: &mut Board,
        past: &Past,
        settings: &Settings,
    ) -> Result<Agenda> {
        board.histories.ground();
        let only = settings
            .only
            .as_ref()
            .map(|id| board.find(id))
            .transpose()?;
        if let Some(task) = only {
            let history = board.histories.entry(&board.backlog.tasks[task].id);
            if let Some(blocked) = &mut history.blocked {
                blocked.fingerprint.clear();
            }
            check_can_start(board, task)?;
        }
        let mut tasks =
            schedule::forecast(&board.backlog, &board.states(), settings.workers.is_some()).order;
        tasks.retain(|&task| only.is_none_or(|only| only == task));
        tasks.truncate(settings.max_tasks.unwrap_or(usize::MAX));
        let repo = &project.repo;
        let has_begun = board.branch != PER_TASK && repo.branch(&board.branch)?.is_some();
        let before = past
            .last_start_on(&board.branch)
            .filter(|_| has_begun)
            .and_then(|start| start.base.as_deref());
        let base = Base::find(repo, settings.base.as_deref(), before)?;
        Ok(Agenda {
            doubts: Doubt::all(board, past),
            warning: elsewhere::check(repo, board, past, settings, &tasks)?,
            tasks,
            only: only.map(|task| board.backlog.tasks[task].id.clone()),
            dirty: Dirty::sort(
                project,
                &board.backlog,
                books,
                settings.include_dirty || base.commit.is_none(),
            )?,
            base,
        })
    }

    /// Refuses code that nothing would check.
    pub fn require_checks(
        &self,
        board: &Board,
        settings: &Settings,
        recipe: &Recipe,
        gates: &[Gate],
    ) -> Result<()> {
        let has_pages = matches!(recipe.site, Some(Site::Static { .. }))
            || settings.policy.config.verification.visual.serve.is_some();
        let has_proofs = self
            .tasks
            .iter()
            .all(|&task| board.backlog.tasks[task].verify.is_some());
        if !recipe.has_code
            || !gates.is_empty()
            || has_pages
            || has_proofs
            || settings.policy.no_tests
        {
            return Ok(());
        }
        let uncommitted = if self.dirty.left.is_empty() {
            ""
        } else {
            "; uncommitted files count only with --include-dirty"
        };
        bail!(
            "the project has code and no checks, so Ralph could not tell good work from bad\n\
             help: put {{\"verification\": {{\"test\": \"COMMAND\"}}}} in .ralph/config.json, or run \
             with --no-tests to go without{uncommitted}"
        )
    }
}

fn check_can_start(board: &Board, task: usize) -> Result<()> {
    let (backlog, states) = (&board.backlog, board.states());
    let id = &backlog.tasks[task].id;
    ensure!(
        states[task] != State::Skipped,
        "the task file sets {id} aside\nhelp: mark it as open in {}",
        backlog.path.display()
    );
    if states[task] == State::Done || schedule::ready(backlog, &states, false).contains(&task) {
        return Ok(());
    }
    let unmet = schedule::prerequisites(backlog, task, false)
        .into_iter()
        .filter(|&other| states[other] != State::Done);
    let unmet: Vec<_> = unmet.map(|other| &backlog.tasks[other].id).collect();
    bail!(
        "{id} waits for {}\nhelp: run that first, or leave out --task",
        text::some_of(&unmet, 5)
    )
}

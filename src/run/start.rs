//! Everything that is found out or refused before the first agent starts.

use std::thread;

use anyhow::{Context, Result, bail, ensure};

use super::Settings;
use super::attempt::Occupant;
use super::board::Board;
use super::books::{Books, tick_in_place};
use super::branch::{self, Choice, PER_TASK};
use super::checkout::Expected;
use super::crew::Crew;
use super::desk::Desk;
use super::line::Line;
use super::origin::{self, Base, Dirty, Incoming};
use super::past::Past;
use super::project::{Project, source_name};
use super::proofs::Doubt;
use super::schedule::{self, State};
use crate::backlog::Task;
use crate::engine::Usage;
use crate::git::{Commit, Oid};
use crate::journal::{Event, Start};
use crate::process::Cancel;
use crate::project::{Gate, Recipe, Site};
use crate::text;
use crate::verify::{self, Failure, Grade, setup_error};

/// Where the scheduler takes over.
pub struct Launch {
    /// `None` if each task gets its own.
    pub line: Option<Line>,
    pub root: Commit,
    pub base: Option<Commit>,
    pub broken: Vec<Failure>,
    pub only: Option<String>,
}

/// What a run would take on.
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
            warning: super::elsewhere::check(repo, board, past, settings, &tasks)?,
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

/// What the branch is to be, before anything is written to it.
pub struct Outset {
    line: Line,
    /// Set if the branch starts afresh from the user's side.
    origin: Option<crate::journal::Origin>,
    pub start: Start,
    notices: Vec<String>,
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
        let signs = repo.signs_commits()?;
        let commit = |tree: &Oid, subject: &str| {
            let parents: Vec<_> = base.iter().map(|base| &base.id).collect();
            repo.make_commit(tree, &parents, subject, signs).context(
                "cannot make a commit in your name\nhelp: set user.name and user.email with `git config`, \
                 and if you sign commits, see that signing works here",
            )
        };
        let archive = if is_new {
            origin::archive(repo, &board.backlog, crew.books, past, &origin)?
        } else {
            Vec::new()
        };
        let subject = match archive.is_empty() {
            true => {
                "Add the files that the run starts from\n\nThey were uncommitted in the checkout.\n"
            }
            false => "Archive the previous task list and start the next\n",
        };
        // Made even where it is not needed, to learn early that commits can be made.
        let first = commit(&repo.edit(&origin.tree, &archive)?, subject)?;
        let first = base
            .clone()
            .filter(|base| base.tree == first.tree)
            .unwrap_or(first);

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
        let mut notices = settings.cast.warnings.clone();
        notices.extend(agenda.warning.clone());
        if let (None, Some(name), Some(current)) =
            (&settings.base, &agenda.base.name, repo.current_branch()?)
            && *name != current
            && board.branch != current
        {
            notices.push(format!(
                "the branch follows {name} as before, so agents will not see your commits on {current}; --base-branch changes that"
            ));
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
            notices,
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
            notices,
            ..
        } = self;
        for text in desk
            .board
            .backlog
            .warnings
            .clone()
            .into_iter()
            .chain(notices)
        {
            desk.warn(None, text)?;
        }
        if !agenda.dirty.left.is_empty() {
            let files = text::some_of(&agenda.dirty.left, 10);
            desk.warn(None, format!("agents will not see your uncommitted changes to {files}; --include-dirty takes them"))?;
        }
        if !agenda.dirty.withheld.is_empty() {
            let files = text::some_of(&agenda.dirty.withheld, 10);
            desk.warn(None, format!("left out, because such files hold secrets: {files}\nhelp: if checks need one, name it in workspace.copy"))?;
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

/// Saves the work that agents of a killed run left in their slots.
fn recover(crew: &Crew, desk: &mut Desk) -> Result<()> {
    let source = source_name(crew.repo(), &desk.board.backlog);
    for (occupant, slot) in crew.agent_slots.abandoned::<Occupant>()? {
        if occupant.source != source {
            continue;
        }
        let board = &desk.board;
        let task = board
            .backlog
            .recognise(std::slice::from_ref(&occupant.identity))[0];
        let task = task
            .filter(|&task| occupant.branch == board.branch && board.state(task) != State::Done);
        let id = task.map(|task| board.backlog.tasks[task].id.clone());
        match (crew.collect(&slot, &occupant.work), id) {
            (Ok((work, _)), Some(id)) => {
                let known = board.history(&id).work.as_ref();
                if known.is_none_or(|known| known.tree != work.tree) {
                    desk.emit(
                        Some(&id),
                        Event::AgentFinished {
                            work,
                            usage: Usage::default(),
                            counts: false,
                        },
                    )?;
                }
            }
            (Ok((work, _)), None) if work.tree != occupant.work.tree => {
                let task = Task {
                    id: occupant.identity.id,
                    title: occupant.identity.title,
                    ..Task::default()
                };
                let kept = desk.keep_work(&task, &work, branch::UNFINISHED)?;
                desk.notice(format!(
                    "unfinished work on {} from an earlier run is on {kept}",
                    task.id
                ))?;
            }
            (Ok(_), None) => {}
            (Err(error), _) => {
                let root = slot.root().display();
                desk.warn(
                    None,
                    format!(
                        "cannot read the unfinished work in {root}, so it stays there: {error:#}"
                    ),
                )?;
                // A folder that is gone has nothing to wait for.
                if slot.root().exists() {
                    continue;
                }
            }
        }
        slot.vacate()?;
    }
    Ok(())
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
        let warm = |mut slot: crate::workspace::Lease| crew.furnish(&mut slot, tree, cancel);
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

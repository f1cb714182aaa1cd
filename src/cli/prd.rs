//! `ralph prd`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::shared::Place;
use crate::backlog::{self, Backlog, NewTask, TaskFile};
use crate::journal::Outcome;
use crate::report::{Status, complain, say};
use crate::run::{Board, Target};
use crate::scaffold::{self, Wizard};
use crate::text;

const MAX_ADVICE: usize = 50;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "With no command, asks for tasks and adds them to the task file, or to a new one."
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Add one task to the task file, or to a new one
    Add(Add),
    /// Replace the dependencies of a task
    Depend {
        /// The task's id or title
        task: String,
        /// The tasks that it is to wait for
        #[arg(required_unless_present = "none")]
        on: Vec<String>,
        /// Remove its dependencies
        #[arg(long, conflicts_with = "on")]
        none: bool,
        #[command(flatten)]
        place: Place,
    },
    /// Check a task file for errors, and warn of tasks that an agent would do badly
    Validate {
        /// The task file [default: found in the usual places]
        #[arg(conflicts_with = "prd")]
        file: Option<PathBuf>,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
struct Add {
    /// What is to be done, in one line
    title: String,
    /// What an agent needs to know
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    /// Something that is true when it is done; may be repeated
    #[arg(
        long,
        short,
        alias = "criteria",
        value_name = "TEXT",
        allow_hyphen_values = true
    )]
    criterion: Vec<String>,
    /// A shell command that fails now and passes when it is done
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// The id or title of a task that must land first; may be repeated
    #[arg(long, value_name = "TASK")]
    depends_on: Vec<String>,
    /// Lower numbers run first
    #[arg(long, value_name = "N")]
    priority: Option<u32>,
    /// Its id [default: the next in the file's series]
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: &Args) -> Result<Outcome> {
    match &args.command {
        None => ask(&args.place)?,
        Some(Command::Add(args)) => add(args)?,
        Some(Command::Depend {
            task, on, place, ..
        }) => {
            let mut file = scaffold::task_file(&place.target())?;
            file.set_dependencies(&[(task.clone(), on.clone())])?;
            scaffold::save(&mut file)?;
            let task = &file.tasks()[file.find(task)?];
            say(text::one_line(&match &task.depends_on[..] {
                [] => format!("{} names no dependency.", task.id),
                ids => format!("{} waits for {}.", task.id, ids.join(", ")),
            }));
        }
        Some(Command::Validate { file, place }) => {
            let mut target = place.target();
            target.file = file.clone().or(target.file);
            validate(&target)?;
        }
    }
    Ok(Outcome::Done)
}

fn ask(place: &Place) -> Result<()> {
    let mut file = scaffold::task_file(&place.target())?;
    let is_interactive = std::io::stdin().is_terminal();
    let mut wizard = Wizard {
        answers: std::io::stdin().lock(),
        questions: std::io::stderr(),
        is_interactive,
    };
    let added = wizard.run(&mut file)?;
    ensure!(
        is_interactive || !added.is_empty(),
        "standard input holds no task\nhelp: run `ralph prd` in a terminal, or use `ralph prd add TITLE`"
    );
    if !added.is_empty() {
        announce(&file, &added);
    }
    Ok(())
}

fn add(args: &Add) -> Result<()> {
    let mut file = scaffold::task_file(&args.place.target())?;
    let task = file.add(&NewTask {
        id: args.id.clone(),
        title: args.title.clone(),
        description: args.description.clone().unwrap_or_default(),
        criteria: args.criterion.clone(),
        priority: args.priority,
        size: None,
        depends_on: args.depends_on.clone(),
        verify: args.verify.clone(),
    })?;
    let added = [task.id.clone()];
    scaffold::save(&mut file)?;
    say(text::one_line(&added[0]));
    if let Some(backlog) = file.backlog() {
        advise(backlog, |id| id == added[0]);
    }
    Ok(())
}

/// Lists the tasks that were added to `file`, with any advice on them.
pub fn announce(file: &TaskFile, added: &[String]) {
    let tasks = text::count(added.len(), "task");
    say(text::one_line(&format!(
        "Added {tasks} to {}:",
        file.path.display()
    )));
    for task in file.tasks().iter().filter(|task| added.contains(&task.id)) {
        say(text::plain(&format!("  {}  {}", task.id, task.title)));
    }
    if let Some(backlog) = file.backlog() {
        advise(backlog, |id| added.iter().any(|new| new == id));
    }
}

fn advise(backlog: &Backlog, is_wanted: impl Fn(&str) -> bool) {
    let mut advice = backlog::advise(backlog);
    advice.retain(|advice| is_wanted(&advice.task));
    let path = backlog.path.display();
    for advice in advice.iter().take(MAX_ADVICE) {
        complain(
            "warning",
            &format!("{path}:{}: {}", advice.line, advice.message),
        );
    }
    if advice.len() > MAX_ADVICE {
        complain(
            "warning",
            &format!("{path}: {} more warnings", advice.len() - MAX_ADVICE),
        );
    }
}

fn validate(target: &Target) -> Result<()> {
    let (backlog, _) = target.backlog(target.repo()?.as_ref())?;
    for warning in &backlog.warnings {
        complain("warning", warning);
    }
    advise(&backlog, |_| true);
    let board = Board::of_file(backlog);
    let status = Status::of(&board, false);
    let tasks = text::count(status.tasks.len(), "task");
    say(text::one_line(&format!(
        "{} is valid: {tasks} ({})",
        status.task_file,
        status.tally()
    )));
    Ok(())
}

/// With `PRD_BOOTSTRAP=1` and no task file, writes the example. Returns whether it did.
pub fn bootstrap(target: &Target) -> Result<bool> {
    if std::env::var_os("PRD_BOOTSTRAP").is_none_or(|value| value != "1") {
        return Ok(false);
    }
    let written = scaffold::bootstrap(target)?;
    if let Some(path) = &written {
        let path = path.display();
        complain(
            "stopped",
            &format!(
                "wrote an example task to {path}\nhelp: put your own tasks there, and run again"
            ),
        );
    }
    Ok(written.is_some())
}

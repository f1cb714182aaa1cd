//! `ralph plan`

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::agent::{AgentArgs, BudgetArgs};
use super::security::SecurityArgs;
use super::shared::Place;
use super::signals::cancel_on_signals;
use crate::backlog::Mark;
use crate::engine::Role;
use crate::journal::{Outcome, Record};
use crate::report::{self, Line, complain, narrate, say};
use crate::run::{self, Board, Cast, Project, Target};
use crate::scaffold::{self, Goal, NoPlan, Plan};
use crate::{scan, text};

const DOCUMENT_LIMIT: usize = 256 * 1024;

#[derive(clap::Args)]
pub struct Args {
    /// What to build, in words, or a document that says so; - reads standard input
    #[arg(value_name = "IDEA|FILE", required_unless_present = "dependencies")]
    what: Option<String>,
    /// Add no task, and find out which tasks of the list wait for which
    #[arg(long)]
    dependencies: bool,
    #[command(flatten)]
    place: Place,
    /// Show every step that the agent takes
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    budget: BudgetArgs,
    #[command(flatten)]
    security: SecurityArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut target = args.place.target();
    let (goal, mut project, path) = match &args.what {
        Some(what) if !args.dependencies => for_tasks(&target, what)?,
        file => {
            target.file = target.file.or(file.as_ref().map(PathBuf::from));
            let (project, backlog) = target.open()?;
            let open = backlog.tasks.iter().filter(|task| task.mark == Mark::Open);
            if open.count() < 2 {
                say("The list has fewer than two open tasks, so there is nothing to order.");
                return Ok(Outcome::Done);
            }
            (Goal::Dependencies, project, backlog.path)
        }
    };
    args.security.settle(&mut project)?;
    let cast = Cast::choose(args.agent.overrule(&mut project.config)?, None)?;
    let terms = args.agent.terms(cast, &args.budget);
    let tell = |event| match narrate(&Record::now(None, event)) {
        Some(Line::Warning(text)) => complain("warning", &text),
        Some(Line::Detail(_)) if !args.verbose => {}
        Some(Line::Detail(text) | Line::Progress(text) | Line::Info(text)) => {
            say(scan::hide(&text))
        }
        Some(Line::Good(text) | Line::Bad(text)) => say(text),
        None => {}
    };
    let cancel = cancel_on_signals()?;
    let planned = run::solo(&project, terms, Role::Plan, &cancel, &tell, |solo| {
        say("The agent is studying the project. That can take a few minutes.");
        let plan = scaffold::plan(&project, &goal, &path, solo);
        say(format!("Spent: {}", report::spending(&solo.usage)));
        plan
    });
    match planned {
        Ok(plan) => show(&plan, &goal, &args.place),
        Err(error) if error.is::<NoPlan>() => {
            complain("error", &text::explain(&error));
            return Ok(Outcome::Blocked);
        }
        Err(error) => return Err(error),
    }
    Ok(Outcome::Done)
}

fn for_tasks(target: &Target, what: &str) -> Result<(Goal, Project, PathBuf)> {
    let dir = target.dir()?;
    let document = [what.into(), dir.join(what)]
        .into_iter()
        .find(|path| path.is_file());
    let is_file_name = !what.contains(char::is_whitespace) && Path::new(what).extension().is_some();
    let text = match &document {
        Some(path) => read(
            File::open(path).with_context(|| format!("cannot read {what}"))?,
            what,
        )?,
        None if what == "-" => read(std::io::stdin(), "standard input")?,
        None => {
            ensure!(
                !is_file_name,
                "there is no file {what}\nhelp: correct the name, or say in a few words what to build"
            );
            what.into()
        }
    };
    ensure!(
        !text.trim().is_empty(),
        "there is nothing to plan\nhelp: say what to build, as in `ralph plan \"Add a login page\"`"
    );
    let project = target.open_project()?;
    let usual = project
        .repo
        .root
        .join(&project.place.package)
        .join("prd.json");
    let source = document
        .as_ref()
        .map(|path| path.canonicalize())
        .transpose()?;
    // A document with a checklist looks like a task file, but here it is only the request.
    let has_tasks = |path: &Path| crate::backlog::Backlog::load(path).is_ok();
    let path = match scaffold::task_file(target) {
        file if target.file.is_some() => file?.path,
        Ok(file) if Some(&file.path) == source.as_ref() => usual,
        Err(_) if source.as_deref().is_some_and(has_tasks) => usual,
        file => file?.path,
    };
    let goal = Goal::Tasks {
        text: text::plain(&text),
        document: document.map(|_| text::one_line(what)),
    };
    Ok((goal, project, path))
}

fn read(input: impl Read, name: &str) -> Result<String> {
    let mut bytes = Vec::new();
    (input
        .take(DOCUMENT_LIMIT as u64 + 1)
        .read_to_end(&mut bytes))
    .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() <= DOCUMENT_LIMIT,
        "{name} is larger than 256 KB, which is more than one agent can plan\n\
         help: split it, and plan one part at a time"
    );
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    ensure!(
        !text.contains('\0'),
        "{name} is not text\nhelp: export it as Markdown or plain text"
    );
    Ok(text.into())
}

fn show(plan: &Plan, goal: &Goal, place: &Place) {
    let Some(backlog) = plan.file.backlog() else {
        return;
    };
    let here = std::env::current_dir().unwrap_or_default();
    let path = backlog.path.strip_prefix(here).unwrap_or(&backlog.path);
    let (name, tasks) = (path.display(), text::count(plan.changed.len(), "task"));
    let headline = match goal {
        _ if plan.changed.is_empty() => format!("{name} needs no change."),
        Goal::Tasks { .. } => format!("Added {tasks} to {name}."),
        Goal::Dependencies => format!("Added dependencies to {tasks} in {name}."),
    };
    let graph = report::graph(&Board::of_file(backlog.clone()));
    say(format!("\n{}\n\n{graph}", text::one_line(&headline)));
    for warning in &plan.warnings {
        complain("warning", warning);
    }
    let found = scaffold::task_file(&place.target()).ok();
    let is_found = found.is_some_and(|file| Some(file.path) == backlog.path.canonicalize().ok());
    let place = Place {
        prd: place.prd.clone().or((!is_found).then(|| path.into())),
        ..place.clone()
    };
    say(text::plain(&format!(
        "\nNothing has been built. Read the tasks, then start them with `ralph run --parallel{}`.",
        place.typed()
    )));
}

//! `ralph demo`

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use console::style;

use crate::engine::Agent;
use crate::git::Git;
use crate::journal::Outcome;
use crate::project::Config;
use crate::report::say;
use crate::text;

macro_rules! asset {
    ($name:literal) => {
        include_str!(concat!("../../assets/demo/", $name))
    };
}

const SCRIPTED_AGENT: &str = asset!("agent.sh");
const FILES: &[(&str, &str)] = &[
    (Config::PATH, asset!("project/config.json")),
    ("README.md", asset!("project/README.md")),
    ("prd.json", asset!("project/prd.json")),
    ("lib/total.sh", asset!("project/lib/total.sh")),
    ("tests/run.sh", asset!("project/tests/run.sh")),
    ("tests/total_test.sh", asset!("project/tests/total_test.sh")),
];

/// The sample works on a machine where git was never set up, and asks for no signing key.
const GIT_SETTINGS: &[(&str, &str)] = &[
    ("user.name", "Ralph demo"),
    ("user.email", "demo@example.invalid"),
    ("commit.gpgSign", "false"),
    ("core.autocrlf", "false"),
    ("core.hooksPath", ".git/hooks"),
];

/// Tells the sample project from a folder of the user's.
const MARKER: &str = ".git/ralph-demo";

#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder for the sample project [default: a temporary one]
    dir: Option<PathBuf>,
    /// Give the tasks to this real agent CLI, in place of the scripted agent
    #[arg(long, value_name = "NAME")]
    engine: Option<String>,
}

#[derive(Parser)]
struct Run {
    #[command(flatten)]
    args: super::run::Args,
}

pub fn run(args: &Args) -> Result<Outcome> {
    if let Some(name) = &args.engine {
        Agent::named(name)?.preflight()?;
    }
    let Some(dir) = &args.dir else {
        return start_in_new_folder(args);
    };
    if !dir.join(MARKER).is_file() {
        create(dir)?;
    }
    let dir = dir.canonicalize()?;
    let shown = text::plain(&text::quoted(&dir.to_string_lossy()));
    say(format!("A sample project with three tasks is in {shown}"));
    let agent = match &args.engine {
        Some(name) => ["--engine", name],
        None => {
            say(format!(
                "{} no model is called. The script makes two mistakes\n\
                 on purpose. The loop, the checks and the commits are real.",
                style("The agent and the reviewer are scripted:").bold()
            ));
            ["--agent-cmd", SCRIPTED_AGENT]
        }
    };
    say("");
    std::env::set_current_dir(&dir)?;
    let run = Run::try_parse_from(["run", "--verbose"].into_iter().chain(agent))?;
    let outcome = super::run::run(&run.args)?;
    if matches!(outcome, Outcome::Done | Outcome::Blocked) {
        say(tour(&shown, args.engine.is_none())?);
    }
    Ok(outcome)
}

/// Starts again with the folder named, so that the command which an interrupted run offers resumes it.
fn start_in_new_folder(args: &Args) -> Result<Outcome> {
    let dir = tempfile::Builder::new().prefix("ralph-demo-").tempdir();
    let dir = dir.context("cannot make a temporary folder\nhelp: name one: `ralph demo DIR`")?;
    let mut again = Command::new(std::env::current_exe()?);
    again.arg("demo").arg(dir.path());
    again.args(args.engine.iter().flat_map(|name| ["--engine", name]));
    Err(again.exec()).context("cannot start Ralph again")
}

fn create(dir: &Path) -> Result<()> {
    let failure = || {
        format!(
            "cannot make the sample project in {}\nhelp: name a new or empty folder, or none for a temporary one",
            dir.display()
        )
    };
    fs::create_dir_all(dir).with_context(failure)?;
    let is_empty = dir.read_dir().with_context(failure)?.next().is_none();
    ensure!(
        is_empty,
        "{} is not empty\nhelp: name a new or empty folder, or none for a temporary one",
        dir.display()
    );
    let git = |arguments: &[&str]| Git::new(dir, arguments).bytes();
    git(&["init", "--quiet", "--initial-branch=main"])?;
    for (key, value) in GIT_SETTINGS {
        git(&["config", key, value])?;
    }
    for (name, content) in FILES {
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, content))
            .with_context(failure)?;
    }
    git(&["add", "--all", "--force"])?;
    git(&["commit", "--quiet", "--no-verify", "-m", "Start the till"])?;
    fs::write(dir.join(MARKER), "").with_context(failure)
}

/// Where to look, and what to type next.
fn tour(dir: &str, is_scripted: bool) -> Result<String> {
    let program = std::env::current_exe()?.canonicalize()?;
    let installed = which::which("ralph").ok();
    let mut lines = vec![format!("\n{}", style("Look around:").bold())];
    // Under `cargo run`, the commands below would not be found.
    if installed.and_then(|path| path.canonicalize().ok()) != Some(program.clone()) {
        let alias = text::quoted(&text::quoted(&program.to_string_lossy()));
        lines.push(format!("  alias ralph={}", text::plain(&alias)));
    }
    lines.push(format!("  cd {dir}"));
    let command = |(command, purpose)| {
        let purpose = style(format!("# {purpose}")).dim();
        format!("  {command:29}{purpose}")
    };
    let here = [
        (
            "git log ralph/demo",
            "a commit for each task, with its checks",
        ),
        ("ralph logs US-2", "all that happened to one task"),
        (
            "ralph report -o report.html",
            "criteria, evidence and cost, as a page",
        ),
        ("ralph merge", "bring the work into main"),
    ];
    lines.extend(here.map(command));
    lines.push(format!("\n{}", style("Then:").bold()));
    let real = (
        "ralph demo --engine claude",
        "the same tasks for a real agent (or codex)",
    );
    let own = (
        "ralph run --dry-run",
        "in a project of yours with a task list",
    );
    lines.extend(
        is_scripted
            .then_some(real)
            .into_iter()
            .chain([own])
            .map(command),
    );
    Ok(lines.join("\n"))
}

//! `ralph run`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::ArgGroup;
use clap::builder::RangedU64ValueParser;

use super::shared::{Place, cancel_on_signals, confirm};
use crate::engine::Agent;
use crate::git::Git;
use crate::journal::Outcome;
use crate::report::{self, Display, Style, complain, say};
use crate::run::{self, Project, Settings};
use crate::text;
use crate::verify::Policy;

const DEFAULT_WORKERS: usize = 3;
const MAX_WORKERS: u64 = 64;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("agent").args(["claude", "codex", "engine", "agent_cmd"]))]
pub struct Args {
    /// The most tasks to run, or the project's folder, or the task file
    #[arg(value_name = "N|PATH", num_args = 0..=2)]
    what: Vec<String>,
    #[command(flatten)]
    place: Place,
    /// The most tasks to run [default: all]
    #[arg(long, short, value_name = "N")]
    max_iterations: Option<usize>,
    /// Run only this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Fixes that a task gets after its first attempt
    #[arg(long, value_name = "N", default_value_t = 3)]
    max_retries: u32,
    /// Seconds to wait after an engine error
    #[arg(long, value_name = "S", default_value = "5", value_parser = seconds)]
    retry_delay: Duration,
    /// Show the order, the checks, the engine and the first brief, and change nothing
    #[arg(long, conflicts_with = "json")]
    dry_run: bool,
    /// Show every step that agents take
    #[arg(long, short)]
    verbose: bool,
    /// Print the run's events as JSON, one on each line
    #[arg(long)]
    json: bool,

    /// Use Claude Code, the default
    #[arg(long, help_heading = "Agent")]
    claude: bool,
    /// Use Codex
    #[arg(long, help_heading = "Agent")]
    codex: bool,
    /// Use the agent CLI of this name
    #[arg(long, value_name = "NAME", help_heading = "Agent")]
    engine: Option<String>,
    /// Use any agent: a shell command that gets the brief on standard input
    #[arg(long, value_name = "CMD", help_heading = "Agent")]
    agent_cmd: Option<String>,
    /// The model, as the engine names it
    #[arg(long, value_name = "NAME", help_heading = "Agent")]
    model: Option<String>,
    /// Run 3 agents at once
    #[arg(long, help_heading = "Agent")]
    parallel: bool,
    /// Run this many agents at once
    #[arg(long, short = 'j', value_name = "N", help_heading = "Agent", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_WORKERS))]
    max_parallel: Option<usize>,

    /// Land on this branch, even if it is checked out [default: the file's branchName, or one under ralph/]
    #[arg(long, value_name = "NAME", help_heading = "Branches")]
    branch: Option<String>,
    /// Start from this branch [default: HEAD]
    #[arg(long, value_name = "NAME", help_heading = "Branches")]
    base_branch: Option<String>,
    /// Land each task on a branch of its own
    #[arg(long, conflicts_with = "branch", help_heading = "Branches")]
    branch_per_task: bool,
    /// The project's name in a new branch [default: its folder's]
    #[arg(long, short, value_name = "NAME", help_heading = "Branches")]
    project: Option<String>,
    /// Start from your uncommitted changes too
    #[arg(long, help_heading = "Branches")]
    include_dirty: bool,
    /// Bring what has landed into the current branch at the end
    #[arg(long, help_heading = "Branches")]
    merge: bool,

    /// Skip the tests, and accept a project that has none
    #[arg(long, help_heading = "Checks")]
    no_tests: bool,
    /// Skip the linter
    #[arg(long, help_heading = "Checks")]
    no_lint: bool,
    /// Skip the routine review; an integrity finding still gets one
    #[arg(long, help_heading = "Checks")]
    no_review: bool,
    /// --no-tests, --no-lint and --no-review together
    #[arg(long, help_heading = "Checks")]
    fast: bool,
    /// The reviewer's agent CLI [default: the implementer's]
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    review_engine: Option<String>,
    /// The reviewer's model
    #[arg(long, value_name = "NAME", help_heading = "Checks")]
    review_model: Option<String>,
}

fn seconds(text: &str) -> Result<Duration> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    };
    ensure!(
        time <= Duration::from_hours(24),
        "that is longer than a day"
    );
    Ok(time)
}

pub fn run(args: &Args) -> Result<Outcome> {
    let started = Instant::now();
    let (place, max_tasks) = args.place_and_limit()?;
    let target = place.target();
    if target.repo()?.is_none() && !args.dry_run {
        let dir = target.dir()?;
        if confirm(&format!(
            "{} is not in a git repository. Run `git init` there?",
            dir.display()
        ))? {
            Git::new(&dir, &["init", "--quiet"]).bytes()?;
        }
    }
    let (project, backlog) = target.open()?;
    let settings = args.settings(&project, max_tasks)?;
    if args.dry_run {
        backlog
            .warnings
            .iter()
            .for_each(|warning| complain("warning", warning));
        let mut preview = run::preview(&project, backlog, &settings)?;
        say(report::preview(&preview, &settings));
        return preview.refusal.take().map_or(Ok(Outcome::Done), Err);
    }

    let cancel = cancel_on_signals()?;
    let mut display = Display::new(match () {
        () if args.json => Style::Json,
        () if args.verbose => Style::Verbose,
        () => Style::Normal,
    });
    let mut ended = run::run(&project, backlog, &settings, &cancel, &mut |record| {
        display.show(record)
    })?;
    display.close();
    let wants_merge = args.merge && ended.is_unmerged && !cancel.is_cancelled();
    let merged = wants_merge.then(|| {
        let backlog = crate::backlog::Backlog::load(&ended.board.backlog.path)?;
        run::merge(
            &project,
            backlog,
            Some(&ended.board.branch),
            &settings.policy,
            &cancel,
        )
    });
    ended.is_unmerged &= !matches!(merged, Some(Ok(_)));
    if !args.json {
        say(format!(
            "\n{}",
            report::summary(
                &ended,
                &display.usage,
                started.elapsed(),
                &command_line(),
                &place.typed()
            )
        ));
    }
    match (&ended.reason, ended.outcome) {
        (_, Outcome::Interrupted) => complain("stopped", "interrupted; nothing is lost"),
        (Some(reason), Outcome::Stopped) => complain("stopped", reason),
        (Some(reason), _) => complain("error", reason),
        (None, _) => {}
    }
    if let Some(branches) = merged.transpose()?.filter(|_| !args.json) {
        super::merge::announce(&branches);
    }
    Ok(ended.outcome)
}

/// This command as it would be typed again.
fn command_line() -> String {
    let words = std::env::args_os()
        .skip(1)
        .map(|word| format!(" {}", text::quoted(&word.to_string_lossy())));
    format!("ralph{}", words.collect::<String>())
}

impl Args {
    /// Sorts the bare arguments into a number, a folder and a file.
    fn place_and_limit(&self) -> Result<(Place, Option<usize>)> {
        let (mut place, mut limit) = (self.place.clone(), self.max_iterations);
        for word in &self.what {
            let path = PathBuf::from(word);
            let (is_repeated, option) = match word.parse() {
                Ok(number) => (limit.replace(number).is_some(), "the number of tasks"),
                Err(_) if path.is_dir() => {
                    (place.target.replace(path).is_some(), "the target folder")
                }
                Err(_) if path.exists() => (place.prd.replace(path).is_some(), "the task file"),
                Err(_) => bail!(
                    "{word:?} is not a number of tasks, a folder or a task file\nhelp: see `ralph run --help`"
                ),
            };
            ensure!(
                !is_repeated,
                "{option} is given twice\nhelp: leave out {word:?}, or the other"
            );
        }
        // Other loops take 0 for "no limit", and nobody means "do nothing".
        Ok((place, limit.filter(|&limit| limit > 0)))
    }

    fn settings(&self, project: &Project, max_tasks: Option<usize>) -> Result<Settings> {
        let config = &project.config;
        let flagged = [(self.claude, "claude"), (self.codex, "codex")]
            .into_iter()
            .find(|(is_set, _)| *is_set);
        let configured = config.engine.name.as_deref().unwrap_or("claude");
        let name = flagged
            .map(|(_, name)| name)
            .or(self.engine.as_deref())
            .unwrap_or(configured);
        // A model in the config belongs to the engine in the config.
        let keeps_model = self.agent_cmd.is_none() && name.eq_ignore_ascii_case(configured);
        let model = self
            .model
            .clone()
            .or(config.engine.model.clone().filter(|_| keeps_model));
        let agent = match &self.agent_cmd {
            Some(command) => Agent::command(
                Some(command)
                    .filter(|command| !command.trim().is_empty())
                    .context("--agent-cmd is empty")?,
            ),
            None => Agent::named(name)?,
        };
        let verification = &config.verification;
        let review_engine = self
            .review_engine
            .as_ref()
            .or(verification.review_engine.as_ref());
        let keeps_review_model =
            self.review_engine.is_none() || self.review_engine == verification.review_engine;
        let review_model = self.review_model.clone().or(verification
            .review_model
            .clone()
            .filter(|_| keeps_review_model));
        let reviewer = match review_engine {
            Some(name) => Agent::named(name)?.with_model(review_model),
            None => agent.clone().with_model(review_model.or(model.clone())),
        };
        Ok(Settings {
            agent: agent.with_model(model),
            reviewer,
            policy: Policy {
                no_tests: self.no_tests || self.fast,
                no_lint: self.no_lint || self.fast,
                review: verification.review && !self.no_review && !self.fast,
                ..project.policy()
            },
            max_tasks,
            max_retries: self.max_retries,
            retry_delay: self.retry_delay,
            only: self.task.clone(),
            branch: self.branch.clone(),
            base: self.base_branch.clone(),
            name: self.project.clone(),
            include_dirty: self.include_dirty,
            workers: self
                .max_parallel
                .or(self.parallel.then_some(DEFAULT_WORKERS)),
            branch_per_task: self.branch_per_task,
        })
    }
}

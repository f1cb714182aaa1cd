//! `ralph run`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::builder::RangedU64ValueParser;

use super::options::Options;
use super::shared::Place;
use super::team::IssueArgs;
use crate::journal::Outcome;
use crate::run::{self, Settings};

const DEFAULT_WORKERS: usize = 3;
const MAX_WORKERS: u64 = 64;

#[derive(clap::Args)]
pub struct Args {
    /// The most tasks to run, the project's folder, the task file, or one task in words
    #[arg(value_name = "N|PATH|WORDS", num_args = 0..=2)]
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
    /// Run 3 agents at once
    #[arg(long)]
    parallel: bool,
    /// Run this many agents at once
    #[arg(long, short = 'j', value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_WORKERS))]
    max_parallel: Option<usize>,

    /// The model for a task's last fix, if it is to be a stronger one
    #[arg(long, value_name = "NAME")]
    last_fix_model: Option<String>,
    /// Land each task on a branch of its own
    #[arg(long, conflicts_with = "branch", help_heading = "Branches")]
    branch_per_task: bool,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    issues: IssueArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (place, max_tasks, words) = args.sort_bare_arguments()?;
    let target = place.target();
    if let Some(outcome) = args.options.prepare(&target)? {
        return Ok(outcome);
    }
    let has_issues = args.issues.is_given();
    ensure!(
        !has_issues || (words.is_none() && place.prd.is_none()),
        "the tasks are given twice\nhelp: leave out --github, or the other"
    );
    let (mut project, listed) = if has_issues || words.is_some() {
        let project = target.open_project()?;
        let listed =
            words.map(|words| run::single_task(&project.repo, words, args.options.dry_run));
        (project, listed.transpose()?)
    } else if !args.options.dry_run && super::prd::bootstrap(&target)? {
        return Ok(Outcome::Stopped);
    } else {
        target
            .open()
            .map(|(project, listed)| (project, Some(listed)))?
    };
    let session = (args.options).begin(&mut project, &target, Some(&args.issues))?;
    let backlog = match session.link.as_ref().filter(|_| has_issues) {
        Some(link) => args.issues.backlog(&link.team, args.options.dry_run)?,
        None => listed,
    };
    let Some(backlog) = backlog else {
        return Ok(Outcome::Done);
    };
    let workers = (args.max_parallel).or(args.parallel.then_some(DEFAULT_WORKERS));
    let opens_pulls = args.options.team.opens_pulls();
    let branch_per_task =
        args.branch_per_task || (opens_pulls && workers.is_some() && args.options.branch.is_none());
    let settings = Settings {
        max_tasks,
        max_retries: args.max_retries,
        only: args.task.clone(),
        workers,
        branch_per_task,
        keeps_books_apart: branch_per_task && opens_pulls,
        ..args.options.settings(&mut project, &backlog)?
    };
    let engine = &mut project.config.engine;
    engine.last_fix_model = args.last_fix_model.clone().or(engine.last_fix_model.take());
    args.options
        .execute(&project, backlog, &settings, &place, session)
}

impl Args {
    /// Sorts the bare arguments into a number, a folder, and a file or a task in words.
    fn sort_bare_arguments(&self) -> Result<(Place, Option<usize>, Option<&str>)> {
        let mut words = None;
        let (mut place, mut limit) = (self.place.clone(), self.max_iterations);
        for word in &self.what {
            let path = PathBuf::from(word);
            let (is_repeated, option) = match word.parse() {
                Ok(number) => (limit.replace(number).is_some(), "the number of tasks"),
                Err(_) if path.is_dir() => (
                    place.folder.dir.replace(path).is_some(),
                    "the target folder",
                ),
                Err(_) if path.exists() => (place.prd.replace(path).is_some(), "the task file"),
                // One word is more likely a misspelt path.
                Err(_) if word.trim().contains(char::is_whitespace) => {
                    (words.replace(word.as_str()).is_some(), "the task")
                }
                Err(_) => bail!(
                    "{word:?} is not a number of tasks, a folder or a task file\nhelp: see `ralph run --help`"
                ),
            };
            ensure!(
                !is_repeated,
                "{option} is given twice\nhelp: leave out {word:?}, or the other"
            );
        }
        if let (Some(words), Some(_)) = (words, &place.prd) {
            bail!("the task is given twice\nhelp: leave out {words:?}, or the task file");
        }
        // Other loops take 0 for "no limit", and nobody means "do nothing".
        Ok((place, limit.filter(|&limit| limit > 0), words))
    }
}

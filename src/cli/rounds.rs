//! `ralph loop`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;

use super::options::Options;
use super::shared::{Folder, Place};
use crate::journal::Outcome;
use crate::run::{Rounds, Settings};

const PROMPT_LIMIT: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A file with the prompt, or the prompt itself in quotes
    #[arg(value_name = "FILE|WORDS", default_value = "PROMPT.md")]
    prompt: String,
    #[command(flatten)]
    folder: Folder,
    /// The most agents to start
    #[arg(long, short, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: u32,
    /// What an agent ends its final message with when all is done
    #[arg(long, value_name = "TEXT", default_value = "COMPLETE", value_parser = NonEmptyStringValueParser::new())]
    completion_promise: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let place = Place {
        prd: None,
        folder: args.folder.clone(),
    };
    let target = place.target();
    if let Some(outcome) = args.options.prepare(&target)? {
        return Ok(outcome);
    }
    let mut project = target.open_project()?;
    let files = [
        PathBuf::from(&args.prompt),
        target.dir()?.join(&args.prompt),
    ];
    let (name, prompt) = match files.iter().find(|file| file.is_file()) {
        Some(file) => {
            let file = file.canonicalize()?;
            (
                project
                    .repo
                    .relative(&file)
                    .unwrap_or_else(|| file.display().to_string()),
                read(&file)?,
            )
        }
        None => {
            let is_words = args.prompt.trim().contains(char::is_whitespace);
            ensure!(
                is_words,
                "there is no file {:?}\nhelp: name the file with your prompt, or give the prompt in quotes",
                args.prompt
            );
            (args.prompt.clone(), args.prompt.clone())
        }
    };
    ensure!(
        !prompt.trim().is_empty(),
        "{name} is empty\nhelp: write there what agents are to do"
    );
    let rounds = Rounds {
        name,
        prompt,
        promise: args.completion_promise.clone(),
        limit: args.max_iterations,
    };
    let session = args.options.begin(&mut project, &target, None)?;
    let backlog = match args.options.dry_run {
        true => rounds.draft(&project.repo)?,
        false => rounds.open(&project)?,
    };
    // A preview takes up a task that it is given by name, even a blocked one.
    let open_round = backlog.tasks.last().filter(|_| args.options.dry_run);
    let mut settings = args.options.settings(&mut project, &backlog)?;
    // A round has no criteria to be reviewed against. An integrity finding still gets its review.
    settings.policy.review = false;
    let settings = Settings {
        max_retries: rounds.limit,
        only: open_round.map(|round| round.id.clone()),
        rounds: Some(rounds),
        ..settings
    };
    args.options
        .execute(&project, backlog, &settings, &place, session)
}

fn read(file: &Path) -> Result<String> {
    let name = file.display();
    ensure!(
        file.metadata()?.len() <= PROMPT_LIMIT,
        "{name} is larger than 1 MB, the limit for a prompt\nhelp: shorten it, and name other files in it"
    );
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {name}"))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}

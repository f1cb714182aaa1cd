//! `ralph prd`

use std::path::PathBuf;

use anyhow::Result;

use super::shared::Place;
use crate::journal::Outcome;
use crate::report::{Status, complain, say};
use crate::run::Board;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check a task file for syntax errors, unknown dependencies and cycles
    Validate {
        /// The task file [default: found in the usual places]
        #[arg(conflicts_with = "prd")]
        file: Option<PathBuf>,
        #[command(flatten)]
        place: Place,
    },
}

pub fn run(args: &Args) -> Result<Outcome> {
    let Command::Validate { file, place } = &args.command;
    let mut target = place.target();
    target.file = file.clone().or(target.file);
    let (backlog, _) = target.backlog(target.repo()?.as_ref())?;
    backlog
        .warnings
        .iter()
        .for_each(|warning| complain("warning", warning));
    let board = Board::of_file(backlog);
    let status = Status::of(&board, false);
    let tasks = text::count(status.tasks.len(), "task");
    say(text::one_line(&format!(
        "{} is valid: {tasks} ({})",
        status.task_file,
        status.tally()
    )));
    Ok(Outcome::Done)
}

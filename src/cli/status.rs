//! `ralph status`

use anyhow::Result;

use super::shared::Place;
use crate::journal::Outcome;
use crate::report::{Status, say};
use crate::run::{self, Board, Past};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: Place,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let target = args.place.last_run();
    let repo = target.repo()?;
    let (backlog, _) = target.backlog(repo.as_ref())?;
    let board = match &repo {
        Some(repo) => {
            let past = Past::read(repo, &backlog)?;
            Board::latest(repo, backlog, &past)?
        }
        None => Board::of_file(backlog),
    };
    let why_off = repo.as_ref().and_then(run::why_off);
    let status = Status::of(
        &board,
        repo.is_some_and(|repo| run::is_held(&repo, &board.branch)),
    )
    .with_switch(why_off);
    say(if args.json {
        serde_json::to_string(&status)?
    } else {
        status.to_string()
    });
    Ok(Outcome::Done)
}

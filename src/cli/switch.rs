//! `ralph stop`, `ralph off` and `ralph on`

use std::path::PathBuf;

use anyhow::Result;

use crate::git::Repo;
use crate::journal::Outcome;
use crate::report::{complain, say};
use crate::run::{self, Target};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The project [default: around the current folder]
    #[arg(long, short, value_name = "DIR")]
    target: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// Stop the agents at once; their work is kept for the next run
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    project: Args,
}

impl Args {
    fn repo(&self) -> Result<Repo> {
        Target {
            dir: self.target.clone(),
            ..Target::default()
        }
        .required_repo()
    }
}

pub fn stop(args: &StopArgs) -> Result<Outcome> {
    say(match run::ask_to_stop(&args.project.repo()?, args.now)? {
        false => "No run is under way.",
        true if args.now => "The run is stopping. Its work is kept, and `ralph run` resumes it.",
        true => {
            "The run will stop when the tasks in hand are finished. `ralph stop --now` does not wait."
        }
    });
    Ok(Outcome::Done)
}

pub fn off(args: &Args) -> Result<Outcome> {
    run::turn_off(&args.repo()?)?;
    say(
        "Runs are off in this project, and one that is under way stops now. `ralph on` turns them on.",
    );
    Ok(Outcome::Done)
}

pub fn on(args: &Args) -> Result<Outcome> {
    let repo = args.repo()?;
    run::turn_on(&repo)?;
    match run::why_off(&repo) {
        Some(reason) => complain("warning", &reason),
        None => say("Runs are on in this project."),
    }
    Ok(Outcome::Done)
}

//! `ralph stop`, `ralph off` and `ralph on`

use anyhow::Result;

use super::shared::Folder;
use crate::journal::Outcome;
use crate::report::{complain, say};
use crate::run;

#[derive(clap::Args)]
pub struct StopArgs {
    /// Stop the agents at once; their work is kept for the next run
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    folder: Folder,
}

pub fn stop(args: &StopArgs) -> Result<Outcome> {
    say(
        match run::ask_to_stop(&args.folder.target().required_repo()?, args.now)? {
            false => "No run is under way.",
            true if args.now => {
                "The run is stopping. Its work is kept, and `ralph run` resumes it."
            }
            true => {
                "The run will stop when the tasks in hand are finished. `ralph stop --now` does not wait."
            }
        },
    );
    Ok(Outcome::Done)
}

pub fn off(folder: &Folder) -> Result<Outcome> {
    run::turn_off(&folder.target().required_repo()?)?;
    say(
        "Runs are off in this project, and one that is under way stops now. `ralph on` turns them on.",
    );
    Ok(Outcome::Done)
}

pub fn on(folder: &Folder) -> Result<Outcome> {
    let repo = folder.target().required_repo()?;
    run::turn_on(&repo)?;
    match run::why_off(&repo) {
        Some(reason) => complain("warning", &reason),
        None => say("Runs are on in this project."),
    }
    Ok(Outcome::Done)
}

//! `ralph clean`

use std::path::PathBuf;

use anyhow::Result;

use crate::journal::Outcome;
use crate::report::say;
use crate::run::Target;
use crate::{text, workspace};

#[derive(clap::Args)]
pub struct Args {
    /// The project [default: around the current folder]
    #[arg(long, short, value_name = "DIR")]
    target: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let repo = Target {
        dir: args.target.clone(),
        ..Target::default()
    }
    .repo()?;
    let freed = repo.as_ref().map_or(Ok(0), workspace::free)? + workspace::free_forgotten()?;
    say(format!(
        "Removed {}. Branches, the journal and workspaces in use or with unsaved work are kept.",
        text::count(freed, "workspace")
    ));
    Ok(Outcome::Done)
}

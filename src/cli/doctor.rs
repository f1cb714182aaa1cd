//! `ralph doctor`

use anyhow::Result;

use super::shared::{Folder, outcome_of};
use crate::journal::Outcome;
use crate::report::say;
use crate::scaffold::Diagnosis;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    folder: Folder,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let diagnosis = Diagnosis::of(&args.folder.target())?;
    match args.json {
        true => say(serde_json::to_string(&diagnosis)?),
        false => say(&diagnosis),
    }
    Ok(outcome_of(diagnosis.passed))
}

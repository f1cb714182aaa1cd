//! `ralph doctor`

use std::path::PathBuf;

use anyhow::Result;

use crate::journal::Outcome;
use crate::report::say;
use crate::run::Target;
use crate::scaffold::Diagnosis;

#[derive(clap::Args)]
pub struct Args {
    /// The project, or one package of a monorepo [default: around the current folder]
    #[arg(long, short, value_name = "DIR")]
    target: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let diagnosis = Diagnosis::of(&Target {
        dir: args.target.clone(),
        ..Target::default()
    })?;
    match args.json {
        true => say(serde_json::to_string(&diagnosis)?),
        false => say(&diagnosis),
    }
    Ok(match diagnosis.passed {
        true => Outcome::Done,
        false => Outcome::Blocked,
    })
}

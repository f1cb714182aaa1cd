//! `ralph merge`

use anyhow::Result;

use super::security::SecurityArgs;
use super::shared::{Place, cancel_on_signals};
use crate::journal::Outcome;
use crate::report::say;
use crate::{run, text};

#[derive(clap::Args)]
pub struct Args {
    /// The branch to merge [default: the latest run's]
    branch: Option<String>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    security: SecurityArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (mut project, backlog) = args.place.last_run().open()?;
    args.security.settle(&mut project)?;
    announce(&run::merge(
        &project,
        backlog,
        args.branch.as_deref(),
        &project.policy(),
        &cancel_on_signals()?,
    )?);
    Ok(Outcome::Done)
}

pub fn announce(merged: &[String]) {
    say(match merged {
        [] => "Your branch has all of the run's work already.".into(),
        _ => format!("Merged {}.", text::some_of(merged, 10)),
    });
}

//! `ralph merge`

use anyhow::Result;

use super::security::SecurityArgs;
use super::shared::Place;
use super::signals::cancel_on_signals;
use crate::journal::Outcome;
use crate::report::say;
use crate::run::{self, OwnList, Past};
use crate::text;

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
    let cancel = cancel_on_signals()?;
    let was_in_words = OwnList::holds(&project.repo, &backlog.path);
    let mut merged = run::merge(
        &project,
        backlog,
        args.branch.as_deref(),
        &project.policy(),
        &cancel,
    )?;
    // A task given in words must not hide an earlier run of the task file.
    if was_in_words
        && merged.is_empty()
        && args.branch.is_none()
        && let Ok((project, backlog)) = args.place.target().open()
        && Past::read(&project.repo, &backlog)?
            .starts()
            .next()
            .is_some()
    {
        merged = run::merge(&project, backlog, None, &project.policy(), &cancel)?;
    }
    announce(&merged);
    Ok(Outcome::Done)
}

pub fn announce(merged: &[String]) {
    say(match merged {
        [] => "Your branch has all of the run's work already.".into(),
        _ => format!("Merged {}.", text::some_of(merged, 10)),
    });
}

//! `ralph retry`

use anyhow::Result;

use super::shared::Place;
use crate::journal::Outcome;
use crate::report::say;
use crate::{run, text};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    task: String,
    /// Advice for the task's next agent
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (project, backlog) = args.place.last_run().open()?;
    run::retry(&project, backlog, &args.task, args.note, &mut |_| {})?;
    say(text::plain(&format!(
        "{} is open again. `ralph run{}` takes it up.",
        args.task,
        args.place.typed()
    )));
    Ok(Outcome::Done)
}

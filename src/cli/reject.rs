//! `ralph reject`

use anyhow::Result;

use super::shared::Place;
use crate::journal::Outcome;
use crate::report::say;
use crate::{run, text};

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    task: String,
    /// Why, for the agent that tries the task next
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (project, backlog) = args.place.last_run().open()?;
    if let Some(command) =
        run::answer_command(&project, &backlog, &args.task, false, args.note.clone())?
    {
        say(format!(
            "Rejected. Its agent goes on without `{}`.",
            text::visible(&command)
        ));
        return Ok(Outcome::Done);
    }
    let commit = run::reject(&project, backlog, &args.task, args.note, &mut |_| {})?;
    let was = commit.map_or(String::new(), |commit| format!(" (it was {commit})"));
    let retry = format!(
        "ralph retry {}{}",
        text::quoted(&args.task),
        args.place.typed()
    );
    say(text::plain(&format!(
        "The work on {} is discarded{was}. `{retry}` lets the task start afresh.",
        args.task
    )));
    Ok(Outcome::Done)
}

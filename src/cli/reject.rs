//! `ralph reject`

use anyhow::Result;

use super::meaning::{Meaning, Verdict};
use super::shared::Place;
use crate::journal::Outcome;
use crate::report::say;
use crate::run::{self, Asked};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    meaning: Meaning,
    /// Why, for the agent that tries the task next
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: Args) -> Result<Outcome> {
    let (project, backlog) = args.place.last_run().open()?;
    let asked = Asked::read(&project, &backlog, &args.meaning.task)?;
    let verdict = Verdict::Reject(args.note.clone());
    if let Some(command) =
        (args.meaning).answer_command((&project, &backlog), &asked, verdict, &args.place)?
    {
        say(format!("Rejected. Its agent goes on without `{command}`."));
        return Ok(Outcome::Done);
    }
    let commit = run::reject(&project, backlog, &asked.task, args.note, &mut |_| {})?;
    let was = commit.map_or(String::new(), |commit| format!(" (it was {commit})"));
    let retry = format!(
        "ralph retry {}{}",
        text::quoted(&asked.task),
        args.place.typed()
    );
    say(text::plain(&format!(
        "The work on {} is discarded{was}. `{retry}` lets the task start afresh.",
        asked.task
    )));
    Ok(Outcome::Done)
}

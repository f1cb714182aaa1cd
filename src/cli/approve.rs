//! `ralph approve`

use anyhow::Result;

use super::meaning::{Meaning, Verdict};
use super::security::SecurityArgs;
use super::shared::Place;
use super::signals::cancel_on_signals;
use crate::journal::Outcome;
use crate::report::{Display, Style, say};
use crate::run::{self, Asked};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    meaning: Meaning,
    /// Land a blocked task's work whatever the checks say; needed if the task has asked for any approval
    #[arg(long = "override", conflicts_with_all = ["command", "work"])]
    is_override: bool,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    security: SecurityArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (mut project, backlog) = args.place.last_run().open()?;
    let asked = Asked::read(&project, &backlog, &args.meaning.task)?;
    if !args.is_override
        && let Some(command) = (args.meaning).answer_command(
            (&project, &backlog),
            &asked,
            Verdict::Approve,
            &args.place,
        )?
    {
        say(format!("Approved. Its agent runs `{command}`."));
        return Ok(Outcome::Done);
    }
    // Otherwise this may be the late answer to a question about something else.
    let may_override = args.is_override || !(args.meaning.work || asked.has_ever_asked);
    args.security.settle(&mut project)?;
    let mut display = Display::new(Style::Normal);
    let branch = run::approve(
        &project,
        backlog,
        &asked.task,
        may_override,
        &cancel_on_signals()?,
        &mut |record| display.show(record),
    )?;
    display.close();
    let Some(branch) = branch else {
        say("Approved. The run that is under way lands it.");
        return Ok(Outcome::Done);
    };
    let place = args.place.typed();
    say(format!(
        "It is on {branch}.\n\
         Next: `ralph run{place}` takes up what waited for it, or `ralph merge{place}` brings it into your branch"
    ));
    Ok(Outcome::Done)
}

//! `ralph approve`

use anyhow::Result;

use super::security::SecurityArgs;
use super::shared::{Place, cancel_on_signals};
use crate::journal::Outcome;
use crate::report::{Display, Style, say};
use crate::run;

#[derive(clap::Args)]
pub struct Args {
    /// The task's id
    task: String,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    security: SecurityArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let (mut project, backlog) = args.place.last_run().open()?;
    if let Some(command) = run::answer_command(&project, &backlog, &args.task, true, None)? {
        say(format!(
            "Approved. Its agent runs `{}`.",
            crate::text::visible(&command)
        ));
        return Ok(Outcome::Done);
    }
    args.security.settle(&mut project)?;
    let mut display = Display::new(Style::Normal);
    let branch = run::approve(
        &project,
        backlog,
        &args.task,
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

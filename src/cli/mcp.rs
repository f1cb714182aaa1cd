//! `ralph mcp`

use std::io::IsTerminal;

use anyhow::Result;

use super::shared::Place;
use crate::journal::Outcome;
use crate::report::complain;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: Place,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let target = args.place.target();
    target.dir()?;
    if std::io::stdin().is_terminal() {
        complain(
            "note",
            "waiting for an MCP client on standard input; Ctrl-C ends this\n\
             help: give `ralph mcp` to your client, as in `claude mcp add ralph -- ralph mcp`",
        );
    }
    crate::mcp::serve(target)?;
    Ok(Outcome::Done)
}

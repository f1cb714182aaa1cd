//! `ralph mcp-relay`, which `.mcp.json` names for a server that is recorded or replayed.

use anyhow::Result;

use crate::journal::Outcome;
use crate::skills::{self, McpMode};

#[derive(clap::Args)]
pub struct Args {
    mode: McpMode,
    server: String,
}

pub fn run(args: &Args) -> Result<Outcome> {
    skills::mcp_relay(args.mode, &args.server).map(|()| Outcome::Done)
}

//! `ralph completions` and `ralph man`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;

use crate::journal::Outcome;
use crate::report::say;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load the script
    shell: Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// The folder for the pages, such as ~/.local/share/man/man1
    dir: PathBuf,
}

pub fn run(args: &Args) -> Result<Outcome> {
    // The generator panics if it cannot write, as when its reader has gone.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::command(), "ralph", &mut script);
    say(String::from_utf8(script)?.trim_end());
    Ok(Outcome::Done)
}

pub fn man(args: &ManArgs) -> Result<Outcome> {
    let dir = args.dir.display();
    std::fs::create_dir_all(&args.dir)
        .and_then(|()| clap_mangen::generate_to(super::command(), &args.dir))
        .with_context(|| format!("cannot write to {dir}\nhelp: name a folder that you own"))?;
    say(text::plain(&format!("The manual pages are in {dir}")));
    Ok(Outcome::Done)
}

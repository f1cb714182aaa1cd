//! `ralph init`

use std::path::PathBuf;

use anyhow::Result;

use crate::journal::Outcome;
use crate::report::{complain, say};
use crate::scaffold::{self, Template};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The project's folder; files that are there already are kept
    name: PathBuf,
    /// The stack
    #[arg(long, short, value_enum, default_value = "default")]
    template: Template,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let started = scaffold::init(&args.name, args.template)?;
    let dir = text::plain(&text::quoted(&args.name.to_string_lossy()));
    if !started.kept.is_empty() {
        let kept = started.kept.join(", ");
        complain(
            "warning",
            &format!("kept your own {kept}, in place of the template's"),
        );
    }
    let files = text::count(started.written.len(), "file");
    say(match started.is_committed {
        true => format!("Wrote {files} to {dir}, as the first commit of a new repository."),
        false => format!("Wrote {files} to {dir}. Commit them before a run."),
    });
    say(format!(
        "\nNext:\n  cd {dir}\n  \
         ralph verify   # run the checks\n  \
         ralph prd      # add your tasks\n  \
         ralph run      # work through them"
    ));
    Ok(Outcome::Done)
}

//! `ralph report`

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::shared::Place;
use crate::journal::Outcome;
use crate::report::{Report, say};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Write one self-contained HTML page [default: Markdown, or what FILE's extension says]
    #[arg(long, conflicts_with = "json")]
    html: bool,
    /// Write JSON
    #[arg(long)]
    json: bool,
    /// Write to this file [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let target = args.place.last_run();
    let repo = target.required_repo()?;
    let (backlog, _) = target.backlog(Some(&repo))?;
    let existing = args
        .output
        .as_ref()
        .and_then(|path| path.canonicalize().ok());
    ensure!(
        existing.as_ref() != Some(&backlog.path),
        "the report would replace the task file {}\nhelp: give --output another name; --prd names the task file",
        backlog.path.display()
    );
    let report = Report::read(&repo, backlog, &args.place.typed())?;
    let extension = args.output.as_ref().and_then(|path| path.extension());
    let extension = extension.unwrap_or_default().to_ascii_lowercase();
    let document = match extension.to_str() {
        _ if args.html => report.html()?,
        name if args.json || name == Some("json") => serde_json::to_string(&report)?,
        Some("html" | "htm") => report.html()?,
        _ => report.markdown()?,
    };
    match &args.output {
        Some(path) => {
            std::fs::write(path, document + "\n").with_context(|| {
                format!(
                    "cannot write {}\nhelp: give --output a file in a folder that exists and that you may write to",
                    path.display()
                )
            })?;
            say(text::plain(&format!("The report is in {}", path.display())));
        }
        None => say(document),
    }
    Ok(Outcome::Done)
}

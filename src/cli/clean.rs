//! `ralph clean`

use anyhow::Result;

use super::shared::Folder;
use crate::journal::Outcome;
use crate::report::say;
use crate::{text, workspace};

pub fn run(folder: &Folder) -> Result<Outcome> {
    let repo = folder.target().repo()?;
    let freed = repo.as_ref().map_or(Ok(0), workspace::free)? + workspace::free_forgotten()?;
    say(format!(
        "Removed {}. Branches, the journal and workspaces in use or with unsaved work are kept.",
        text::count(freed, "workspace")
    ));
    Ok(Outcome::Done)
}

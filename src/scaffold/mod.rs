//! Takes a user from an empty folder, or a half-finished project, to a run that can succeed.

mod adopt;
mod analysis;
mod confirm;
mod doctor;
mod placeholders;
mod plan;
mod pre_commit;
mod repairs;
mod security;
mod tasks;
mod templates;
mod wizard;

pub use adopt::{manifests, write_missing};
pub use analysis::analyze;
pub use confirm::Claim;
pub use doctor::Diagnosis;
pub use plan::{Goal, NoPlan, Plan, plan};
pub use pre_commit::{add_pre_commit_gate, pre_commit_command};
pub use repairs::add_repairs;
pub use tasks::{bootstrap, save, task_file};
pub use templates::{Template, init};
pub use wizard::Wizard;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Writes a file unless something is there already, and says whether it did.
fn create(path: &Path, content: &str) -> Result<bool> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let created = folder.and_then(|()| match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        file => file?.write_all(content.as_bytes()).map(|()| true),
    });
    created.with_context(|| format!("cannot write {}", path.display()))
}

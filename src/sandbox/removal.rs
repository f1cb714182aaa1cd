//! Removes what jobs have left, whatever permissions they gave it.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

/// Removes whatever is at `path`, if anything.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Some tools, such as Go's, leave read-only folders.
        Ok(file) if file.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            Command::new("chmod")
                .args(["-R", "u+rwx"])
                .arg(path)
                .output()?;
            fs::remove_dir_all(path)
        }),
        _ => fs::remove_file(path),
    }
    .with_context(|| format!("cannot remove {}", path.display()))
}

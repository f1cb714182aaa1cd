//! The pictures of the latest checks, in the user's checkout.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::project::Place;
use crate::workspace::remove;

/// Puts the latest screenshots where the user finds them, and git does not.
pub fn show(place: &Place, screenshots: &[PathBuf]) -> Result<()> {
    if screenshots.is_empty() {
        return Ok(());
    }
    let folder = place
        .checkout
        .join(&place.package)
        .join(".ralph/screenshots");
    // Ralph's own mark tells its folder from one that the user keeps pictures in.
    let is_own = fs::read(folder.join(".gitignore")).is_ok_and(|patterns| patterns == b"*\n");
    anyhow::ensure!(
        is_own || fs::read_dir(&folder).into_iter().flatten().next().is_none(),
        "it holds files of yours"
    );
    fs::create_dir_all(&folder)?;
    fs::write(folder.join(".gitignore"), "*\n")?;
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "png") {
            remove(&path)?;
        }
    }
    for path in screenshots {
        fs::copy(path, folder.join(path.file_name().unwrap_or_default()))?;
    }
    Ok(())
}

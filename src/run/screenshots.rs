//! The pictures of the latest checks, in the user's checkout.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::git::is_behind_a_link;
use crate::project::Place;
use crate::workspace::remove;

/// Puts the latest screenshots where the user finds them, and git does not.
pub fn show(place: &Place, screenshots: &[PathBuf]) -> Result<()> {
    if screenshots.is_empty() {
        return Ok(());
    }
    let inside = Path::new(&place.package).join(".ralph/screenshots");
    // A cloned repository could lead it anywhere.
    anyhow::ensure!(
        !is_behind_a_link(&place.checkout, &inside.join(".gitignore")),
        "it is behind a symbolic link"
    );
    let folder = place.checkout.join(inside);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linked_folder_is_left_alone() {
        let dir = tempfile::TempDir::new().unwrap();
        let [checkout, elsewhere] = ["app", "pictures"].map(|name| dir.path().join(name));
        fs::create_dir_all(checkout.join(".ralph")).unwrap();
        fs::create_dir(&elsewhere).unwrap();
        fs::write(elsewhere.join(".gitignore"), "*\n").unwrap();
        fs::write(elsewhere.join("mine.png"), "").unwrap();
        std::os::unix::fs::symlink(&elsewhere, checkout.join(".ralph/screenshots")).unwrap();
        let place = Place {
            checkout,
            package: String::new(),
        };
        assert!(show(&place, &[dir.path().join("new.png")]).is_err());
        assert!(elsewhere.join("mine.png").exists());
    }
}

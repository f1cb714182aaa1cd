//! Keeps what one use of a slot wrote from deciding the next verdict or steering the next agent.
//!
//! Switching a slot leaves git-ignored files alone. Those that set-up made and build caches are
//! worth keeping. Any other could be a stale `dist`, a `conftest.py`, a stand-in for a tool or an
//! engine's local settings.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Slot, is_litter, remove, write_atomically};
use crate::git::Oid;
use crate::process::Cancel;
use crate::project::Setup;
use crate::text;

/// Output whose build tool knows when it is out of date, beyond what counts as litter.
const CACHES: &[&str] = &[
    "_build",
    ".build",
    ".stack-work",
    ".turbo",
    "dist-newstyle",
    "obj",
    "zig-cache",
];

/// Each folder that set-up installs, and the one in it that is on a check's `PATH`.
pub(super) const INSTALLS: [(&str, &str); 2] = [("node_modules", ".bin"), (".venv", "bin")];

/// A slot as set-up left it.
#[derive(Serialize, Deserialize)]
struct Installed {
    untracked: BTreeSet<PathBuf>,
    /// Install folders, with a digest of their commands.
    commands: Vec<(PathBuf, String)>,
}

impl Slot<'_> {
    /// Sets the slot up for `tree`, which it holds, as if nothing had run in it before.
    pub fn set_up_clean(&mut self, tree: &Oid, setups: &[Setup], cancel: &Cancel) -> Result<()> {
        let (root, record) = (self.root().to_owned(), self.dir.join("installed.json"));
        let mut untracked = self.strays(tree)?;
        let known = fs::read(&record).unwrap_or_default();
        if let Ok(installed) = serde_json::from_slice::<Installed>(&known) {
            for (folder, digest) in &installed.commands {
                // Set-up runs again once its folder is gone.
                if commands_digest(&root.join(folder)) != *digest {
                    remove(&root.join(folder))?;
                }
            }
            let copies = self.source.copies.iter().map(Path::new);
            let kept: Vec<_> = copies
                .chain(installed.untracked.iter().map(PathBuf::as_path))
                .collect();
            let is_residue = |path: &PathBuf| {
                let overlaps = |kept: &&Path| kept.starts_with(path) || path.starts_with(kept);
                let stays = kept.iter().any(overlaps)
                    || is_cache(&root, path)
                    || self.is_agents() && may_be_output(&root, path);
                !stays
            };
            for path in untracked.extract_if(.., is_residue) {
                remove(&root.join(path))?;
            }
        }

        let (mut outcome, mut is_due) = (Ok(()), false);
        for setup in setups {
            is_due = is_due || !self.is_set_up(tree, setup)?;
        }
        if is_due {
            // After a crash here, half an installation must not be taken for residue.
            remove(&record)?;
            outcome = self.set_up(tree, setups, cancel);
        }
        if !setups.is_empty() {
            untracked = self.strays(tree)?;
        }
        let folders = setups
            .iter()
            .flat_map(|setup| INSTALLS.map(|(name, _)| Path::new(&setup.dir).join(name)));
        let with_digest = |folder: PathBuf| (folder.clone(), commands_digest(&root.join(folder)));
        untracked.retain(|path| path.to_str().is_some());
        let installed = serde_json::to_vec(&Installed {
            untracked,
            commands: folders.map(with_digest).collect(),
        })?;
        if installed != known || is_due {
            write_atomically(&record, &installed)?;
        }
        outcome
    }
}

/// No verdict rests on an agent's slot, so it can keep the output of tools that Ralph does not know.
fn may_be_output(root: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_litter(root, &path.to_string_lossy()) || !name.starts_with('.') && root.join(path).is_dir()
}

fn is_cache(root: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_loaded_as_code = INSTALLS.iter().any(|(folder, _)| *folder == name)
        || name == "__pycache__"
        || name.ends_with(".pyc")
        || name.ends_with(".egg-info");
    !is_loaded_as_code
        && (is_litter(root, &path.to_string_lossy())
            || CACHES.contains(&&*name)
            || name.ends_with(".o")
            || (name.starts_with('.') && name.ends_with("cache"))
            || ["CMakeCache.txt", "build.ninja"]
                .iter()
                .any(|file| root.join(path).join(file).exists()))
}

fn commands_digest(install: &Path) -> String {
    let bins = INSTALLS.iter().map(|(_, bin)| install.join(bin));
    let entries = bins.flat_map(fs::read_dir).flatten().flatten();
    let stamps: BTreeSet<_> = entries
        .map(|entry| {
            let file = entry.path().metadata().ok();
            let stamp = file.map(|file| (file.len(), file.modified().ok()));
            (entry.file_name(), stamp)
        })
        .collect();
    text::digest(format!("{stamps:?}"))
}

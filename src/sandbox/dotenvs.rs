//! The checkout's `.env` files. The user may add one at any time in a run.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use walkdir::{DirEntry, WalkDir};

/// How many folders down to look: as far as `apps/web/.env`.
const DEPTH: usize = 3;
const INSTALLED: &[&str] = &[".git", ".venv", "node_modules", "target"];
/// In seconds. A folder that changed this lately could change again and keep its time.
const SETTLING_TIME: i64 = 2;

/// Keeps the last search, which stands for as long as no folder changes.
#[derive(Default)]
pub struct Dotenvs(Mutex<Option<Search>>);

struct Search {
    found: Vec<PathBuf>,
    /// With the time of each one's last change.
    folders: Vec<(PathBuf, Option<i64>)>,
    started: i64,
}

impl Dotenvs {
    pub fn of(&self, checkout: &Path) -> Vec<PathBuf> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let search = last.take().filter(Search::stands);
        let search = search.unwrap_or_else(|| Search::of(checkout));
        last.insert(search).found.clone()
    }
}

impl Search {
    fn of(checkout: &Path) -> Search {
        let mut search = Search {
            found: Vec::new(),
            folders: Vec::new(),
            started: jiff::Timestamp::now().as_second(),
        };
        let is_own = |entry: &DirEntry| {
            entry.depth() == 0 || INSTALLED.iter().all(|name| entry.file_name() != *name)
        };
        let walk = WalkDir::new(checkout).max_depth(DEPTH).into_iter();
        for entry in walk.filter_entry(is_own).flatten() {
            let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
            if entry.file_type().is_dir() && entry.depth() < DEPTH {
                search.folders.push((path.into(), changed(path)));
            } else if (name == ".env" || name == ".envrc" || name.starts_with(".env."))
                && !path.is_dir()
            {
                search.found.push(path.into());
            }
        }
        search
    }

    fn stands(&self) -> bool {
        let has_settled = |time: &i64| time + SETTLING_TIME < self.started;
        (self.folders.iter()).all(|(folder, time)| {
            time.as_ref().is_some_and(has_settled) && changed(folder) == *time
        })
    }
}

fn changed(folder: &Path) -> Option<i64> {
    Some(folder.metadata().ok()?.ctime())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_stands_until_a_folder_changes() {
        let checkout = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(checkout.path().join("apps/web")).unwrap();
        let mut search = Search::of(checkout.path());
        assert!(!search.stands());
        search.started += 2 * SETTLING_TIME;
        assert!(search.stands());
        let (deepest, time) = search.folders.last_mut().unwrap();
        assert!(deepest.ends_with("apps/web"));
        *time = time.map(|time| time - 1);
        assert!(!search.stands());
    }
}

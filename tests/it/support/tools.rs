//! The pinned tools of `tests/tools/`, which `scripts/test` installs.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The `.tools` folder.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(".tools")
}

/// A `PATH` with the pinned tools first, then the inherited one.
pub fn path() -> OsString {
    let pinned = ["python/bin", "node_modules/.bin"].map(|folder| root().join(folder));
    for folder in &pinned {
        assert!(
            folder.is_dir(),
            "{} is missing: run scripts/test",
            folder.display()
        );
    }
    let inherited = env::var_os("PATH").unwrap_or_default();
    env::join_paths(pinned.into_iter().chain(env::split_paths(&inherited))).unwrap()
}

#[test]
fn pinned_tools_come_before_the_machines_own() {
    for tool in ["pytest", "claude", "codex"] {
        let found = which::which_in(tool, Some(path()), "/").unwrap();
        assert!(found.starts_with(root()), "{}", found.display());
    }
}

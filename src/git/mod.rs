//! The user's repository, through the `git` program, so that their filters, identity and signing apply.

mod checkout;
mod command;
mod diff;
mod objects;
mod plain;
mod refs;
mod servers;
mod tree;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use checkout::{Uncommitted, is_behind_a_link};
pub use command::{Git, UNCOMPRESSED, fields, terminated, text_fields};
pub use diff::{Change, Merged};
pub use refs::{Commit, Logged};
pub use tree::{Edit, Node};

/// The id of a git object, in hex.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Oid(Arc<str>);

impl Oid {
    pub fn new(hex: &str) -> Oid {
        Oid(hex.trim().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        self.0.get(..8).unwrap_or(&self.0)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The time, as finely as git records it.
fn this_second() -> i64 {
    jiff::Timestamp::now().as_second()
}

pub struct Repo {
    /// The top folder of the user's checkout.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// What all linked worktrees share.
    pub common_dir: PathBuf,
    /// `sha1` or `sha256`.
    pub object_format: String,
    servers: servers::Servers,
    filtered: objects::Filtered,
    recent: refs::Recent,
    listings: tree::Cache,
}

impl Repo {
    /// The repository whose checkout holds `dir`, if there is one.
    pub fn find(dir: &Path) -> Result<Option<Repo>> {
        if !dir.ancestors().any(|dir| dir.join(".git").exists()) {
            return Ok(None);
        }
        let answer = Git::new(dir, &["rev-parse", "--path-format=absolute"])
            .args(["--show-toplevel", "--git-dir", "--git-common-dir"])
            .args(["--show-object-format"])
            .text()
            .with_context(|| format!("cannot open the repository at {}", dir.display()))?;
        let [root, git_dir, common_dir, object_format] = answer.lines().collect::<Vec<_>>()[..]
        else {
            anyhow::bail!("git is too old\nhelp: install git 2.38 or later");
        };
        Ok(Some(Repo {
            root: root.into(),
            git_dir: git_dir.into(),
            common_dir: common_dir.into(),
            object_format: object_format.into(),
            servers: servers::Servers::default(),
            filtered: objects::Filtered::default(),
            recent: refs::Recent::default(),
            listings: tree::Cache::default(),
        }))
    }

    pub fn git(&self, arguments: &[&str]) -> Git {
        Git::new(&self.root, arguments)
    }

    /// For a command in which the user's index, which may be large, has no part.
    fn without_index(&self, settings: &[&str], arguments: &[&str]) -> Git {
        Git::with_settings(&self.root, settings, arguments)
            .env("GIT_INDEX_FILE", self.state_dir().join("no-index"))
    }

    /// Where Ralph keeps its journal, logs and locks.
    pub fn state_dir(&self) -> PathBuf {
        self.common_dir.join("ralph")
    }

    /// `path` relative to the root, if it lies in the checkout.
    pub fn relative(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.root).ok()?.to_str()?.into())
    }

    /// Merging without a work tree came with git 2.38.
    pub fn check_version(&self) -> Result<()> {
        let version = self.git(&["version"]).text()?;
        let numbers = version.split([' ', '.']).filter_map(|n| n.parse().ok());
        ensure!(
            numbers.take(2).collect::<Vec<u32>>() >= vec![2, 38],
            "{version} is too old\nhelp: install git 2.38 or later"
        );
        Ok(())
    }
}

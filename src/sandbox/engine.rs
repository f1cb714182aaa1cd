//! What an agent CLI needs inside the sandbox.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

const LOGIN_LIMIT: u64 = 1 << 20;

/// Paths are absolute, and need not exist.
#[derive(Clone, Debug, Default)]
pub struct EngineNeeds {
    /// The model's API and its login service, as hosts or URLs. They may be on loopback.
    pub hosts: Vec<String>,
    /// Its own tokens. A final `*` stands for any ending.
    pub variables: Vec<String>,
    /// Files and folders that it writes.
    pub state: Vec<PathBuf>,
    /// Settings, hooks and cloud credentials: readable, and never writable. A folder of `state`
    /// that holds one can take no new entries, which `home` gets around.
    pub settings: Vec<PathBuf>,
    /// Login files, shared with the user so that a refreshed token stays valid.
    pub logins: Vec<PathBuf>,
    pub home: Option<EngineHome>,
    /// Whether its login is in the macOS Keychain.
    pub keychain: bool,
}

/// A folder such as `~/.codex`. The job gets a writable stand-in that holds links to those of
/// `state`, `settings` and `logins` that are directly in the real one, and that ends with the job.
#[derive(Clone, Debug)]
pub struct EngineHome {
    /// The variable that moves the folder, such as `CODEX_HOME`.
    pub variable: String,
    pub path: PathBuf,
}

/// The stand-in for an [`EngineHome`].
pub(super) struct StandIn {
    /// Each login's link, and the user's file.
    logins: Vec<(PathBuf, PathBuf)>,
}

impl StandIn {
    pub fn create(needs: &EngineNeeds, home: &Path, folder: &Path) -> io::Result<StandIn> {
        fs::create_dir(folder)?;
        let link_of = |path: &PathBuf| {
            let name = path.file_name()?;
            (path.parent() == Some(home) && path.exists())
                .then(|| (folder.join(name), path.clone()))
        };
        let shared = needs.state.iter().chain(&needs.settings);
        for (link, path) in shared.chain(&needs.logins).filter_map(link_of) {
            symlink(path, link)?;
        }
        let logins = needs.logins.iter().filter_map(link_of).collect();
        Ok(StandIn { logins })
    }
}

impl Drop for StandIn {
    /// An engine that refreshes its login by renaming a new file has replaced the link.
    fn drop(&mut self) {
        for (link, login) in &self.logins {
            let _ = hand_back(link, login);
        }
    }
}

fn hand_back(link: &Path, login: &Path) -> io::Result<()> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(link, flags, Mode::empty())?);
    let new = file.metadata()?;
    if new.is_file() && new.modified()? >= login.metadata()?.modified()? {
        let mut content = Vec::new();
        file.take(LOGIN_LIMIT).read_to_end(&mut content)?;
        // In place, because other jobs hold this very file.
        fs::write(login, content)?;
    }
    Ok(())
}

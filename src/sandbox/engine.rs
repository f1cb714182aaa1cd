//! What an agent CLI needs inside the sandbox.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::login::{Entry, Login};
use super::login_folder::LoginFolder;
use super::paths::resolved;

/// A refresh revokes the token that other agents and the user hold, so it cannot wait for the job's end.
const LOGIN_RECHECK: Duration = Duration::from_millis(200);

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
    /// Set if it saves the first of `logins` in a folder that all its agents share.
    pub saving: Option<LoginSaving>,
    pub home: Option<EngineHome>,
    /// Settings that it rewrites as it works. Its stand-in home gets a copy of each.
    pub copied: Vec<PathBuf>,
    /// Whether its login is in the macOS Keychain.
    pub keychain: bool,
    /// What it makes in the user's folder while it refreshes that login. Only Seatbelt can allow a
    /// path that does not exist yet.
    pub keychain_locks: Vec<PathBuf>,
    /// Variables that it needs only when it is confined.
    pub env: crate::process::Env,
}

/// Where an engine makes the new file that it renames over its login.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginSaving {
    /// In the folder that this variable names, so a link there can lead to the user's file.
    InFolder(&'static str),
    /// Beside the file that a link leads to, which must therefore be a second one.
    BesideTarget,
}

/// A folder such as `~/.codex`. The job gets a writable stand-in that holds those of `state`,
/// `settings` and `logins` that are directly in the real one, and that ends with the job.
#[derive(Clone, Debug)]
pub struct EngineHome {
    /// The variable that moves the folder, such as `CODEX_HOME`.
    pub variable: String,
    pub path: PathBuf,
}

/// A writable folder that takes the place of an engine's own.
pub struct StandIn {
    /// Dropping it has the thread look once more, and end.
    watcher: Option<(Sender<()>, JoinHandle<()>)>,
}

impl StandIn {
    /// Makes `folder`, which stands in for `home`.
    pub fn create(
        needs: &EngineNeeds,
        home: &Path,
        folder: &Path,
        login_folder: Option<LoginFolder>,
    ) -> io::Result<StandIn> {
        fs::create_dir_all(folder)?;
        let name_of = |path: &'_ PathBuf| {
            let name = path.file_name()?.to_owned();
            (path.parent() == Some(home) && path.exists()).then(|| (name, path.clone()))
        };
        let shared = needs.state.iter().chain(&needs.settings);
        for (name, path) in shared.filter_map(name_of) {
            symlink(path, folder.join(name))?;
        }
        for path in needs.copied.iter().filter(|path| path.is_file()) {
            fs::copy(path, folder.join(path.file_name().unwrap_or_default()))?;
        }
        // Held open, because the job may be able to put a link in its place.
        let folder = File::open(folder)?;
        let mut logins = Vec::new();
        for (name, path) in needs.logins.iter().filter_map(name_of) {
            let target = match (&login_folder, needs.saving) {
                (Some(shared), Some(LoginSaving::BesideTarget)) => shared.path().join(name),
                _ => resolved(&path),
            };
            let login = Login::new(&path, Entry::Link(target));
            login.keep_in_step(&folder)?;
            logins.push(login);
        }
        if logins.is_empty() && login_folder.is_none() {
            return Ok(StandIn { watcher: None });
        }
        let (alive, ended) = mpsc::channel();
        let watcher = thread::Builder::new().spawn(move || {
            let mut goes_on = true;
            while goes_on {
                goes_on = ended.recv_timeout(LOGIN_RECHECK) == Err(RecvTimeoutError::Timeout);
                for login in &logins {
                    let _ = login.keep_in_step(&folder);
                }
                if let Some(shared) = &login_folder {
                    let _ = shared.keep_in_step();
                }
            }
        })?;
        Ok(StandIn {
            watcher: Some((alive, watcher)),
        })
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        if let Some((alive, watcher)) = self.watcher.take() {
            drop(alive);
            let _ = watcher.join();
        }
    }
}

//! Operating-system confinement for agents, set-up commands, checks and served apps.
//!
//! [`Sandbox::confine`] turns what a job needs into one policy, which bubblewrap, Landlock or
//! Seatbelt enforces. The job's parent is a warden, another copy of Ralph's executable, and its
//! only way out is a proxy in Ralph. `docs/security.md` has the threat model.

mod backend;
mod bubblewrap;
mod caches;
mod cell;
mod commands;
mod denial;
mod dotenvs;
mod engine;
mod home;
#[cfg(target_os = "linux")]
mod linux;
mod listeners;
mod login;
mod login_folder;
mod machine;
mod paths;
mod policy;
mod proxy;
mod registries;
mod relay;
mod removal;
mod room;
mod run_folder;
mod seatbelt;
mod secrets;
mod traces;
mod trust;
mod upstream;
mod warden;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::process::Confinement;
use crate::project::{HostPattern, SecurityConfig, SecurityMode};

pub use backend::{BACKEND_VARIABLE, Backend};
pub use commands::{Hook, HookServer, Rules, Ruling, hook_main};
pub use denial::{Denial, OnDenial};
pub use engine::{EngineHome, EngineNeeds, LoginSaving, StandIn};
pub use home::PrivateHome;
pub use login_folder::recover_logins;
pub use machine::Machine;
pub use removal::remove;
pub use run_folder::RunFolder;
pub use secrets::without_own_tokens;
pub use trust::{Trust, Widening, widenings};
pub use warden::warden_main;

/// The user's repository, which no job may write.
#[derive(Clone, Debug)]
pub struct Repository {
    pub checkout: PathBuf,
    /// The git directory that holds the objects. Only those can be read.
    pub git_dir: PathBuf,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Agent(Box<EngineNeeds>),
    /// Reaches package registries in every mode.
    Setup,
    /// Also scanners.
    Check,
    /// A served app or a browser. Ralph reaches its loopback port at the same number.
    Server {
        port: u16,
    },
}

/// What one job needs.
#[derive(Clone, Debug)]
pub struct Access {
    pub kind: Kind,
    /// The workspace and its scratch folder. No job may be able to replace these paths themselves.
    pub writable: Vec<PathBuf>,
    /// Paths to show although Ralph's own folders are hidden, such as screenshots.
    pub readable: Vec<PathBuf>,
    /// Unix sockets through which the job reaches Ralph. They must exist when it starts.
    pub sockets: Vec<PathBuf>,
    /// Loopback ports outside the job, such as the app's for a browser.
    pub host_ports: Vec<u16>,
    /// Agents' workspaces have package caches of their own, so that they cannot alter the checks'.
    pub in_agent_workspace: bool,
    /// The path of a [`PrivateHome`], which becomes the job's `HOME`.
    pub home: Option<PathBuf>,
}

impl Access {
    pub fn new(kind: Kind, writable: Vec<PathBuf>) -> Access {
        Access {
            in_agent_workspace: matches!(kind, Kind::Agent(_)),
            kind,
            writable,
            home: None,
            readable: Vec::new(),
            sockets: Vec::new(),
            host_ports: Vec::new(),
        }
    }
}

/// The sandbox of one run.
#[derive(Clone, Debug)]
pub struct Sandbox(Option<Arc<Shared>>);

/// What is worked out once for all of a run's jobs.
struct Shared {
    backend: Backend,
    machine: Machine,
    repository: Repository,
    config: SecurityConfig,
    registries: Vec<HostPattern>,
    upstream: upstream::Upstream,
    /// Each with the real path that it had, or would have had, at the start.
    secret_paths: Vec<(PathBuf, PathBuf)>,
    dotenvs: dotenvs::Dotenvs,
    /// Before the folder that they lie in, so that they end first.
    rooms: room::Rooms,
    folder: RunFolder,
}

impl fmt::Debug for Shared {
    /// Leaves out the environment, which holds secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.backend)
    }
}

impl Sandbox {
    /// Finds a back end by launching a job in it, and fails if there is none. The user must have
    /// accepted `config`: see [`Trust`].
    pub fn new(
        config: &SecurityConfig,
        repository: Repository,
        machine: Machine,
    ) -> Result<Sandbox> {
        if config.mode == SecurityMode::Yolo {
            return Ok(Sandbox(None));
        }
        let shared = backend::choose(&machine, |backend| {
            Ok(Arc::new(Shared {
                backend,
                registries: registries::all(&machine),
                upstream: upstream::Upstream::of(&machine),
                secret_paths: (secrets::paths(&machine, &repository).into_iter())
                    .map(|path| (path.clone(), paths::resolved(&path)))
                    .collect(),
                dotenvs: dotenvs::Dotenvs::default(),
                rooms: room::Rooms::default(),
                folder: RunFolder::create(&machine)?,
                config: config.clone(),
                repository: repository.clone(),
                machine: machine.clone(),
            }))
        })?;
        Ok(Sandbox(Some(shared)))
    }

    /// `None` in `yolo` mode.
    pub fn backend(&self) -> Option<Backend> {
        self.0.as_ref().map(|shared| shared.backend)
    }

    /// The value for [`Job::confinement`](crate::process::Job::confinement). `on_denial` hears of
    /// each refused destination once per job, on another thread.
    pub fn confine(&self, access: Access, on_denial: OnDenial) -> Option<Arc<dyn Confinement>> {
        Some(Arc::new(cell::Cell {
            shared: self.0.clone()?,
            access,
            on_denial,
        }))
    }
}

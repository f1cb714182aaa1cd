//! Prepares one job's confinement: its private folder, its proxy and its warden.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::caches::Caches;
use super::engine::StandIn;
use super::policy::Policy;
use super::proxy::Proxy;
use super::warden::{self, Orders};
use super::{Access, Backend, Kind, Machine, OnDenial, Shared, bubblewrap};
use crate::process::{self, Confinement, Job};

/// A socket's path holds about 100 bytes, and Chromium needs half of them.
const LONGEST_TEMP_DIR: usize = 24;
/// A younger folder may be one that its run has yet to lock.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// Holds the private folders of a run's jobs.
pub struct RunFolder {
    /// Holds those of all the user's runs.
    pub base: PathBuf,
    folder: TempDir,
    _lock: File,
}

impl RunFolder {
    pub fn create(machine: &Machine) -> Result<RunFolder> {
        let user = rustix::process::geteuid().as_raw();
        let is_usable = |it: &&str| it.len() <= LONGEST_TEMP_DIR && it.starts_with('/');
        let temp = Path::new(
            machine
                .variable("TMPDIR")
                .filter(is_usable)
                .unwrap_or("/tmp"),
        );
        let base = super::paths::resolved(temp).join(format!("ralph-{user}"));
        let create = || {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&base)?;
            let found = base.symlink_metadata()?;
            ensure!(
                found.is_dir() && found.uid() == user,
                "it is another user's"
            );
            sweep(&base);
            let folder = TempDir::with_prefix_in("", &base)?;
            let lock = File::open(folder.path())?;
            lock.lock()?;
            Ok((folder, lock))
        };
        let (folder, _lock) = create().with_context(|| {
            let base = base.display();
            format!("cannot use {base}\nhelp: set TMPDIR to a short path that you own")
        })?;
        Ok(RunFolder {
            base,
            folder,
            _lock,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes what killed runs have left.
fn sweep(base: &Path) {
    for entry in fs::read_dir(base).into_iter().flatten().flatten() {
        let age = (entry.metadata().ok()).and_then(|it| it.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > ABANDONED_AFTER)
            && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

pub struct Cell {
    pub shared: Arc<Shared>,
    pub access: Access,
    pub on_denial: OnDenial,
}

impl fmt::Debug for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (&self.shared, &self.access).fmt(f)
    }
}

impl Confinement for Cell {
    fn apply(&self, job: &mut Job) -> Result<Box<dyn Any>> {
        let (shared, access, machine) = (&*self.shared, &self.access, &self.shared.machine);
        let policy = Policy { shared, access };
        let folder = TempDir::with_prefix_in("", shared.folder.path())?;
        let [temp, home, orders_path, socket] =
            ["t", "home", "orders", "proxy"].map(|name| folder.path().join(name));
        fs::create_dir(&temp)?;

        let variables = variables_of(job, machine);
        job.env.extend(policy.withheld(&variables));
        let caches = Caches::of(
            machine,
            &shared.repository.git_dir,
            access.in_agent_workspace,
        );
        job.env.extend(caches.variables(machine));
        let mut set = |name: &str, value: &Path| job.env.push((name.into(), Some(value.into())));
        for name in ["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"] {
            set(name, &temp);
        }
        let mut stand_in = None;
        if let Some(needs) = policy.engine()
            && let Some(real) = &needs.home
        {
            stand_in = Some(StandIn::create(needs, &real.path, &home)?);
            set(&real.variable, &home);
        }

        job.env.extend(
            policy
                .engine()
                .into_iter()
                .flat_map(|needs| needs.env.clone()),
        );

        let mut own = vec![temp.clone(), home];
        if let Some(home) = &access.home {
            job.env.push(("HOME".into(), Some(home.into())));
            own.push(home.clone());
        }
        own.extend(
            caches.prepare(machine).with_context(|| {
                format!("cannot make caches in {}", machine.cache_dir().display())
            })?,
        );
        let program = process::own_program()?.canonicalize()?;
        let network = policy.network();
        let published = match access.kind {
            Kind::Server { port } if shared.backend == Backend::Bubblewrap => Some(port),
            _ => None,
        };
        let orders = Orders {
            backend: shared.backend,
            argv: job.argv.clone(),
            files: policy.files(&own, &[folder.path().into(), program.clone()]),
            host_ports: network.host_ports.clone(),
            keychain: policy.engine().is_some_and(|engine| engine.keychain),
            proxy: socket.clone(),
            published,
        };
        fs::write(&orders_path, serde_json::to_vec(&orders)?)?;
        let proxy = Proxy::start(self, &socket, network, published)?;

        let mut argv = match shared.backend {
            Backend::Bubblewrap => {
                bubblewrap::command(shared, &orders.files, job, &temp, &variables)?
            }
            _ => Vec::new(),
        };
        argv.extend([program.into(), warden::FLAG.into(), orders_path.into()]);
        job.argv = argv;
        // Dropped in this order.
        Ok(Box::new((proxy, stand_in, folder)))
    }
}

/// The environment that the job would have unconfined.
fn variables_of(job: &Job, machine: &Machine) -> BTreeMap<OsString, OsString> {
    let mut variables = machine.variables.clone();
    for (name, value) in &job.env {
        match value {
            Some(value) => variables.insert(name.clone(), value.clone()),
            None => variables.remove(name),
        };
    }
    variables
}

//! Prepares one job's confinement: its private folder, its proxy and its warden.

use std::fmt;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::bubblewrap::Mounts;
use super::caches::Caches;
use super::engine::{LoginSaving, StandIn};
use super::login_folder::LoginFolder;
use super::paths::resolved;
use super::policy::Policy;
use super::proxy::Proxy;
use super::room::{Folder, Layout, Room};
use super::warden::Orders;
use super::{Access, Backend, Kind, OnDenial, Shared};
use crate::process::{self, Confinement, Guarded, Job, Prepared, Program, lifeline};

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
    fn prepare(&self, job: &Job, merges_streams: bool) -> Result<(Guarded, Box<dyn Prepared>)> {
        let (shared, access, machine) = (&*self.shared, &self.access, &self.shared.machine);
        let policy = Policy { shared, access };
        let has_mounts = shared.backend == Backend::Bubblewrap;
        let variables = process::changed(machine.variables.clone(), &job.env);
        let caches = Caches::of(
            machine,
            &shared.repository.git_dir,
            access.in_agent_workspace,
        );
        let mut own = Vec::from_iter(access.home.clone());
        own.extend(
            caches.prepare(machine).with_context(|| {
                format!("cannot make caches in {}", machine.cache_dir().display())
            })?,
        );
        let login_folder =
            (policy.engine()).map_or(Ok(None), |needs| LoginFolder::join(machine, needs))?;
        own.extend(login_folder.as_ref().map(LoginFolder::path));
        let warden = process::own_program()?;
        let mut files = policy.files(&own, std::slice::from_ref(&warden));
        let network = policy.network();
        let published = match access.kind {
            Kind::Server { port } if has_mounts => Some(port),
            _ => None,
        };
        let layout = Layout {
            parent: shared.folder.path().into(),
            warden,
            env: policy.withheld(&machine.variables),
            has_ports: published.is_some() || !network.host_ports.is_empty(),
            mounts: (has_mounts.then(|| Mounts::new(shared, &files, job, &variables)))
                .transpose()?,
        };
        let room = shared.rooms.take(&layout)?;
        let folder = &room.folder;
        files.readable.push(folder.path().into());
        files.writable.extend(folder.writable());

        let mut env = [
            job.env.clone(),
            policy.withheld(&variables),
            caches.variables(machine),
        ]
        .concat();
        let setting = |name: &str, value: &Path| (name.into(), Some(value.into()));
        env.extend(
            ["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"].map(|name| setting(name, &folder.temp())),
        );
        let mut stand_in = None;
        if let Some(needs) = policy.engine() {
            if let (Some(LoginSaving::InFolder(variable)), Some(it)) = (needs.saving, &login_folder)
            {
                env.push(setting(variable, &it.path()));
            }
            if shared.backend == Backend::Seatbelt {
                files
                    .writable
                    .extend(needs.keychain_locks.iter().map(|it| resolved(it)));
            }
            if let Some(real) = &needs.home {
                stand_in = Some(StandIn::create(
                    needs,
                    &real.path,
                    &folder.engine_home(),
                    login_folder,
                )?);
                env.push(setting(&real.variable, &folder.engine_home()));
            }
            env.extend(needs.env.clone());
        }
        env.extend(access.home.iter().map(|home| setting("HOME", home)));

        // A link on the way to it may not be among the mounts.
        let dir = match has_mounts {
            true => resolved(&std::path::absolute(&job.dir)?),
            false => job.dir.clone(),
        };
        // The warden cannot take back what it does for ports, nor Ralph an engine's files.
        let is_plain = !layout.has_ports && stand_in.is_none();
        let orders = Orders {
            backend: shared.backend,
            program: Program::new(&job.argv, &dir, &env, merges_streams)?,
            files,
            host_ports: network.host_ports.clone(),
            keychain: policy.engine().is_some_and(|engine| engine.keychain),
            proxy: folder.proxy(),
            published,
            reusable: (has_mounts && is_plain).then(|| folder.writable()),
        };
        let stay = Stay {
            _proxy: Proxy::start(self, &orders.proxy, network, published)?,
            _stand_in: stand_in,
            orders,
            warden: room.warden.try_clone()?,
            tenancy: Tenancy {
                shared: self.shared.clone(),
                guard: None,
                is_standing: false,
                room: Some((layout, room.warden, room.folder)),
            },
        };
        Ok((room.guard, Box::new(stay)))
    }
}

/// What one job has for as long as it runs. The fields are dropped in this order.
struct Stay {
    orders: Orders,
    warden: UnixStream,
    _proxy: Proxy,
    _stand_in: Option<StandIn>,
    tenancy: Tenancy,
}

impl Prepared for Stay {
    fn start(&self, stdin: Option<BorrowedFd>) {
        // A sandbox that could not be built has said why in the job's output.
        let _ = lifeline::send(&self.warden, &self.orders, stdin);
    }

    fn warden(&self) -> &UnixStream {
        &self.warden
    }

    fn take_back(&mut self, guard: Guarded, is_standing: bool) {
        self.tenancy.guard = Some(guard);
        self.tenancy.is_standing = is_standing;
    }
}

struct Tenancy {
    shared: Arc<Shared>,
    room: Option<(Layout, UnixStream, Folder)>,
    guard: Option<Guarded>,
    is_standing: bool,
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        let Some((layout, warden, folder)) = self.room.take() else {
            return;
        };
        match self.guard.take() {
            Some(guard) if self.is_standing => {
                let room = Room {
                    guard,
                    warden,
                    folder,
                };
                self.shared.rooms.keep(layout, room);
            }
            guard => self.shared.rooms.release(layout, folder, guard),
        }
    }
}

//! What one job may reach, whichever back end enforces it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::paths::{carve, existing, is_within, resolved};
use super::{Access, EngineNeeds, Kind, Shared, secrets};
use crate::process::Env;
use crate::project::{HostPattern, SecurityMode};

/// What the user's own tools execute. It stays read-only inside a folder of `security.writable`.
#[rustfmt::skip]
const EXECUTED: &[&str] = &[
    ".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".zshrc", ".zshenv",
    ".zprofile", ".zlogin", ".gitconfig", ".claude", ".claude.json", ".codex", ".gemini", ".qwen",
    ".copilot", ".cursor", ".config/fish", ".config/git", ".config/opencode", ".config/autostart",
    ".config/systemd", "Library/LaunchAgents",
];

/// Real paths. All else can be read and not written; the deepest path decides.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Files {
    pub hidden: Vec<PathBuf>,
    /// Where a secret may appear while the job runs. Unlike the others, these do not exist.
    pub awaited: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    /// Nothing hidden or protected lies below one of these.
    pub writable: Vec<PathBuf>,
    /// Unix sockets that can be connected to, besides those in writable folders.
    pub sockets: Vec<PathBuf>,
}

#[derive(Clone, Debug, Default)]
pub struct Network {
    pub hosts: Vec<HostPattern>,
    pub host_ports: BTreeSet<u16>,
}

pub struct Policy<'a> {
    pub shared: &'a Shared,
    pub access: &'a Access,
}

impl Policy<'_> {
    pub fn engine(&self) -> Option<&EngineNeeds> {
        match &self.access.kind {
            Kind::Agent(needs) => Some(needs),
            _ => None,
        }
    }

    /// The job can also write `own` and read `shown`.
    pub fn files(&self, own: &[PathBuf], shown: &[PathBuf]) -> Files {
        let (shared, access, home) = (self.shared, self.access, &self.shared.machine.home);
        let no_engine = EngineNeeds::default();
        let engine = self.engine().unwrap_or(&no_engine);

        let dotenvs = shared.dotenvs.of(&shared.repository.checkout);
        let (present, absent): (Vec<_>, Vec<_>) =
            (shared.secret_paths.iter()).partition(|(path, _)| path.exists());
        let present = present.into_iter().map(|(path, _)| path).chain(&dotenvs);
        let mut hidden = existing(present.chain([&shared.folder.base]));
        let borrowed = ["objects", "lfs/objects", "ralph/codemap"]
            .map(|it| shared.repository.git_dir.join(it));
        let skills = shared.machine.config_dir().join("ralph/skills");
        let readable = (borrowed.iter().chain([&skills]).chain(shown))
            .chain(&access.readable)
            .chain(&access.sockets)
            .chain(&engine.settings);
        // A job could turn a path in its workspace into a link to a secret.
        let readable = existing(readable.filter(|path| !is_within(path, &access.writable)));

        let protected = (EXECUTED.iter().map(|name| home.join(name)))
            .chain(shared.machine.search_path())
            .chain([shared.repository.checkout.clone()])
            .chain(engine.settings.iter().cloned())
            .chain(shared.secret_paths.iter().map(|(path, _)| path.clone()))
            .chain(dotenvs);
        let configured: Vec<_> = (shared.config.writable.iter())
            .map(|path| home.join(path.strip_prefix("~/").unwrap_or(path)))
            .collect();
        let outer = existing(configured.iter().chain(&engine.state));
        let mut writable = existing(access.writable.iter().chain(own).chain(&engine.logins));
        if !outer.is_empty() {
            let mut holes: Vec<_> = protected.map(|path| resolved(&path)).collect();
            holes.push(shared.folder.base.clone());
            // An engine's state may hold its login, which is writable in any case.
            holes.retain(|hole| !writable.contains(hole));
            writable.extend(outer.iter().flat_map(|root| carve(root, &holes)));
        }
        hidden.retain(|path| !writable.contains(path) && !readable.contains(path));
        let awaited = absent.into_iter().map(|(_, real)| real.clone());
        Files {
            hidden,
            awaited: awaited.filter(|path| !is_within(path, &writable)).collect(),
            readable,
            writable,
            sockets: existing(&access.sockets),
        }
    }

    pub fn network(&self) -> Network {
        let (shared, config) = (self.shared, &self.shared.config);
        let api = self.engine().into_iter().flat_map(|engine| &engine.hosts);
        let mut hosts: Vec<_> = api.filter_map(|url| HostPattern::of_url(url)).collect();
        if config.mode == SecurityMode::Standard {
            hosts.extend(config.hosts.iter().cloned());
        }
        if config.mode == SecurityMode::Standard || matches!(self.access.kind, Kind::Setup) {
            hosts.extend(shared.registries.iter().cloned());
        }
        let (local, hosts): (Vec<_>, _) = hosts.into_iter().partition(HostPattern::is_loopback);
        let host_ports = (local.iter().flat_map(HostPattern::ports))
            .chain(config.host_ports.iter().map(|port| port.get()))
            .chain(self.access.host_ports.iter().copied())
            .collect();
        Network { hosts, host_ports }
    }

    /// The changes that take the secrets out of a job's environment.
    pub fn withheld(&self, variables: &BTreeMap<OsString, OsString>) -> Env {
        let own = self.engine().map_or(&[][..], |engine| &engine.variables);
        let is_withheld = |name: &str, value: &str| {
            secrets::is_secret(name, value)
                && !secrets::is_listed(name, own)
                && !secrets::is_listed(name, &self.shared.config.env)
        };
        (variables.iter())
            .filter(|(name, value)| is_withheld(&name.to_string_lossy(), &value.to_string_lossy()))
            .map(|(name, _)| (name.clone(), None))
            .collect()
    }
}

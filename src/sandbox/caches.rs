//! Package caches of Ralph's own. The user's hold code that they later run unconfined.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::Machine;
use crate::process::Env;
use crate::text;

#[rustfmt::skip]
const FOLDERS: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", "any"), ("npm_config_cache", "any/npm"), ("NPM_CONFIG_CACHE", "any/npm"),
    ("PNPM_HOME", "any/pnpm"), ("YARN_CACHE_FOLDER", "any/yarn"),
    ("YARN_GLOBAL_FOLDER", "any/yarn-global"), ("BUN_INSTALL_CACHE_DIR", "any/bun"),
    ("COREPACK_HOME", "any/corepack"), ("DENO_DIR", "any/deno"), ("PIP_CACHE_DIR", "any/pip"),
    ("UV_CACHE_DIR", "any/uv"), ("UV_TOOL_DIR", "any/uv-tools"), ("POETRY_CACHE_DIR", "any/poetry"),
    ("GOPATH", "any/go"), ("GOMODCACHE", "any/go/pkg/mod"), ("GOCACHE", "any/go-build"),
    ("GRADLE_USER_HOME", "any/gradle"), ("PUB_CACHE", "any/pub"), ("CCACHE_DIR", "any/ccache"),
    ("CARGO_HOME", "cargo"),
];

/// Browsers that the user has downloaded, which are found through the cache folder.
const BORROWED: &[(&str, &str)] = &[
    ("PLAYWRIGHT_BROWSERS_PATH", "ms-playwright"),
    ("CYPRESS_CACHE_FOLDER", "Cypress"),
];

impl Machine {
    /// The folder of all of one repository's.
    pub fn package_caches(&self, git_dir: &Path) -> PathBuf {
        let project = text::digest(git_dir.as_os_str().as_bytes());
        self.cache_dir().join("ralph/packages").join(project)
    }
}

pub struct Caches(PathBuf);

impl Caches {
    pub fn of(machine: &Machine, git_dir: &Path, for_agents: bool) -> Caches {
        let side = if for_agents { "agents" } else { "checks" };
        Caches(machine.package_caches(git_dir).join(side))
    }

    /// Makes the folders and returns them. A job can replace neither with a link.
    pub fn prepare(&self, machine: &Machine) -> io::Result<[PathBuf; 2]> {
        let (any, cargo) = (self.0.join("any"), self.0.join("cargo"));
        fs::create_dir_all(&any)?;
        fs::create_dir_all(&cargo)?;
        let settings = ["config.toml", "config"].map(|name| machine.cargo_home().join(name));
        if let Some(settings) = settings.iter().find(|path| path.exists()) {
            let link = cargo.join("config.toml");
            if fs::read_link(&link).ok().as_ref() != Some(settings) {
                let _ = fs::remove_file(&link);
                match symlink(settings, link) {
                    Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                    _ => {}
                }
            }
        }
        Ok([any, cargo])
    }

    pub fn variables(&self, machine: &Machine) -> Env {
        let own = (FOLDERS.iter()).map(|(name, folder)| (name, self.0.join(folder)));
        let borrowed = (BORROWED.iter())
            .map(|(name, folder)| (name, machine.cache_dir().join(folder)))
            .filter(|(name, path)| machine.variable(name).is_none() && path.exists());
        let mut env: Env = (own.chain(borrowed))
            .map(|(name, path)| (name.into(), Some(path.into())))
            .collect();
        let options = machine.variable("MAVEN_OPTS").unwrap_or_default();
        let repository = self.0.join("any/maven");
        let options = format!("{options} -Dmaven.repo.local={}", repository.display());
        env.push(("MAVEN_OPTS".into(), Some(options.into())));
        env
    }
}

//! The user's environment and folders.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};

#[derive(Clone)]
pub struct Machine {
    pub home: PathBuf,
    pub variables: BTreeMap<OsString, OsString>,
}

impl Machine {
    pub fn current() -> Result<Machine> {
        Ok(Machine {
            home: std::env::home_dir().context("cannot find your home folder\nhelp: set HOME")?,
            variables: std::env::vars_os().collect(),
        })
    }

    /// The variable's value, unless it is empty.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(&OsString::from(name))?.to_str();
        value.filter(|value| !value.is_empty())
    }

    /// The absolute path in a variable, or else `default` in the home folder.
    pub(super) fn path(&self, variable: &str, default: &str) -> PathBuf {
        let given = self.variable(variable).map(PathBuf::from);
        (given.filter(|path| path.is_absolute())).unwrap_or_else(|| self.home.join(default))
    }

    pub(super) fn config_dir(&self) -> PathBuf {
        self.path("XDG_CONFIG_HOME", ".config")
    }

    pub fn cache_dir(&self) -> PathBuf {
        self.path("XDG_CACHE_HOME", ".cache")
    }

    pub(super) fn data_dir(&self) -> PathBuf {
        self.path("XDG_DATA_HOME", ".local/share")
    }

    pub(super) fn cargo_home(&self) -> PathBuf {
        self.path("CARGO_HOME", ".cargo")
    }

    pub(super) fn search_path(&self) -> Vec<PathBuf> {
        std::env::split_paths(self.variable("PATH").unwrap_or_default()).collect()
    }
}

//! Which settings of a repository widen the sandbox, and whether the user has accepted them.

use std::collections::BTreeSet;
use std::fmt;
use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Machine;
use crate::project::Config;
use crate::text;

/// One value of one key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Widening {
    pub key: String,
    pub value: String,
}

impl fmt::Display for Widening {
    /// Escaped, so that a value cannot hide part of itself from the prompt.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", text::one_line(&self.key), self.value)
    }
}

/// Everything in `config` that gives a job more than the defaults do.
pub fn widenings(config: &Config) -> Vec<Widening> {
    fn each(key: &str, values: &[impl ToString]) -> Vec<Widening> {
        let widening = |value: String| Widening {
            key: key.into(),
            value,
        };
        (values.iter().map(ToString::to_string).map(widening)).collect()
    }
    let security = &config.security;
    [
        each("security.hosts", &security.hosts),
        each("security.host_ports", &security.host_ports),
        each("security.writable", &security.writable),
        each("security.env", &security.env),
        each("security.allowlist", &security.allowlist),
        each("workspace.copy", &config.workspace.copy),
    ]
    .concat()
}

/// What the user has accepted for one checkout. It is kept where no repository or job can write.
pub struct Trust {
    path: PathBuf,
    accepted: BTreeSet<Widening>,
}

impl Trust {
    pub fn load(machine: &Machine, checkout: &Path) -> Result<Trust> {
        let checkout = checkout.canonicalize().unwrap_or_else(|_| checkout.into());
        let name = data_encoding::HEXLOWER.encode(&Sha256::digest(checkout.as_os_str().as_bytes()));
        let path = machine.data_dir().join(format!("ralph/trust/{name}.json"));
        let accepted = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => BTreeSet::new(),
            // A damaged file accepts nothing, so the user is asked again.
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            Err(error) => return Err(error).context(format!("cannot read {}", path.display())),
        };
        Ok(Trust { path, accepted })
    }

    /// Those of `wanted` that the user has yet to accept.
    pub fn pending(&self, mut wanted: Vec<Widening>) -> Vec<Widening> {
        wanted.retain(|widening| !self.accepted.contains(widening));
        wanted
    }

    pub fn accept(&mut self, widenings: Vec<Widening>) -> Result<()> {
        self.accepted.extend(widenings);
        let save = || {
            let folder = self.path.parent().context("it has no folder")?;
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&serde_json::to_vec_pretty(&self.accepted)?)?;
            file.persist(&self.path)?;
            anyhow::Ok(())
        };
        save().with_context(|| {
            let path = self.path.display();
            format!("cannot write {path}\nhelp: set XDG_DATA_HOME to a folder that you own")
        })
    }
}

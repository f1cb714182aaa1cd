//! Finds a back end that works on this machine.

use std::fmt;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Access, Kind, Machine, Sandbox, Shared};
use crate::process::{Cancel, Job};
use crate::text;

/// Selects a Linux back end: `bubblewrap`, `landlock` or `landlock-minimal`.
pub const BACKEND_VARIABLE: &str = "RALPH_SANDBOX";

const PROBE_LIMIT: Duration = Duration::from_secs(30);

const HELP: &str = if cfg!(target_os = "linux") {
    "install bubblewrap and allow it user namespaces (on Ubuntu, with an AppArmor profile for \
     bwrap), or use Linux 6.2 or later with Landlock on"
} else {
    "start Ralph outside any other sandbox"
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Backend {
    Bubblewrap,
    Landlock,
    /// Landlock with only what the oldest supported kernel gives a container.
    LandlockMinimal,
    Seatbelt,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Backend::Bubblewrap => "bubblewrap",
            Backend::Landlock => "landlock",
            Backend::LandlockMinimal => "landlock-minimal",
            Backend::Seatbelt => "seatbelt",
        })
    }
}

pub(super) fn choose(
    machine: &Machine,
    prepare: impl Fn(Backend) -> Result<Arc<Shared>>,
) -> Result<Arc<Shared>> {
    let mut failures = String::new();
    for backend in candidates(machine)? {
        let shared = prepare(backend)?;
        match probe(&shared) {
            Ok(()) => return Ok(shared),
            Err(error) => failures += &format!("\n  {backend}: {error:#}"),
        }
    }
    bail!(
        "this system cannot confine agents and checks:{failures}\n\
         help: {HELP}; or run unconfined with --security yolo"
    )
}

fn candidates(machine: &Machine) -> Result<Vec<Backend>> {
    use Backend::{Bubblewrap, Landlock, LandlockMinimal, Seatbelt};
    if !cfg!(target_os = "linux") {
        return Ok(vec![Seatbelt]);
    }
    let Some(name) = machine.variable(BACKEND_VARIABLE) else {
        return Ok(vec![Bubblewrap, Landlock]);
    };
    let mut all = [Bubblewrap, Landlock, LandlockMinimal].into_iter();
    match all.find(|backend| backend.to_string() == name) {
        Some(backend) => Ok(vec![backend]),
        None => bail!(
            "{BACKEND_VARIABLE} is {name:?}\nhelp: set it to bubblewrap or landlock, or unset it"
        ),
    }
}

/// Only a launch tells: a security module or a container may block what is installed.
fn probe(shared: &Arc<Shared>) -> Result<()> {
    let log = shared.folder.path().join("probe.log");
    let access = Access::new(Kind::Check, Vec::new());
    let job = Job {
        confinement: Sandbox(Some(shared.clone())).confine(access, Arc::new(drop)),
        ..Job::shell(":", Path::new("/"), &log, PROBE_LIMIT)
    };
    let ending = job.run(&Cancel::default())?;
    let output = text::headline(&fs::read_to_string(&log).unwrap_or_default(), 300);
    ensure!(ending.is_success(), "{output} (it {ending})");
    Ok(())
}

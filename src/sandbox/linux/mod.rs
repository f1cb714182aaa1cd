//! Starts a job under seccomp, and under Landlock where there is no bubblewrap.

mod connect;
mod filter;
mod judge;
mod notify;
mod ruleset;

use std::io;
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow};
use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};

use super::Backend;
use super::warden::Orders;

/// The outer error is a failure to confine, the inner one a failure to launch.
pub fn start(orders: &Arc<Orders>, mut command: Command) -> Result<io::Result<Child>> {
    rustix::thread::set_name(c"job-warden")?;
    // The job must not trace the warden. The warden must stay an ancestor to inspect the job.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    set_child_subreaper(Some(getpid()))?;
    drop_capabilities().context("cannot drop capabilities")?;
    // Landlock and seccomp bind one thread and its children, so the others stay free.
    let confined = || {
        set_no_new_privs(true)?;
        let signals_are_scoped = match orders.backend {
            Backend::Bubblewrap => ruleset::deny_newcomers(&orders.files).map(|()| true)?,
            backend => ruleset::restrict(&orders.files, backend == Backend::LandlockMinimal)?,
        };
        let program = filter::program(orders.backend == Backend::Bubblewrap, signals_are_scoped)?;
        let listener = notify::Listener::install(&program)
            .context("seccomp's user notification is not available")?;
        anyhow::Ok((listener, command.spawn()))
    };
    let started = thread::scope(|scope| scope.spawn(confined).join());
    let (listener, child) = started.map_err(|_| anyhow!("the warden panicked"))??;
    let judge = Arc::new(judge::Judge::new(orders.clone(), listener));
    thread::spawn(move || judge.run());
    Ok(child)
}

/// Root keeps only the right to pass file permissions, for toolchains in other users' homes.
fn drop_capabilities() -> io::Result<()> {
    let mut sets = capabilities(None)?;
    sets.permitted &= CapabilitySet::DAC_OVERRIDE;
    sets.effective = sets.permitted;
    sets.inheritable &= sets.permitted;
    Ok(set_capabilities(None, sets)?)
}

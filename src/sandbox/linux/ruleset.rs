//! The policy's files as Landlock rules.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};

use crate::sandbox::paths::{carve, is_within};
use crate::sandbox::policy::Files;

/// The rest of `/dev` is hidden: root could read a disk there.
const DEVICES: &[&str] = &[
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/shm",
];

/// The first that stops truncation.
const OLDEST: ABI = ABI::V3;

/// Landlock can only grant, so a folder with a secret in it, as the checkout is, takes no new entries.
pub fn writable(files: &Files) -> Vec<PathBuf> {
    let roots = files.writable.iter();
    roots.flat_map(|root| carve(root, &files.hidden)).collect()
}

/// Restricts the calling thread, and says whether the kernel also keeps its signals inside.
pub fn restrict(files: &Files, is_minimal: bool) -> Result<bool> {
    let all = AccessFs::from_all(OLDEST);
    let base = || {
        (Ruleset::default().set_compatibility(CompatLevel::HardRequirement))
            .handle_access(all)
            .context("the kernel has no Landlock, or one older than that of Linux 6.2")
    };
    let scoped = base()?.scope(Scope::Signal).ok().filter(|_| !is_minimal);
    let is_scoped = scoped.is_some();
    let ruleset = scoped.map_or_else(base, Ok)?;

    let holes = [&files.hidden[..], &files.awaited, &["/dev".into()]].concat();
    let roots = files.readable.iter().map(PathBuf::as_path);
    let readable = (roots.chain([Path::new("/")])).flat_map(|root| carve(root, &holes));
    let writable = (writable(files).into_iter()).chain(DEVICES.iter().map(PathBuf::from));
    ruleset
        .create()?
        // A right on a folder holds for all below it, so hidden folders can be listed.
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(OLDEST)))?
        .add_rules(path_beneath_rules(writable, all))?
        .restrict_self()?;
    Ok(is_scoped)
}

/// For bubblewrap, which can mount nothing over a secret that is yet to come, and whose mount goes
/// when the user replaces the file by a rename. This grants only the files that stand beside it now.
pub fn deny_newcomers(files: &Files) -> Result<()> {
    let rights = AccessFs::ReadFile | AccessFs::Refer;
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    // Jobs add to the first two, and the system replaces files in the third that jobs need.
    let open = ["/dev", "/tmp", "/etc"].map(PathBuf::from);
    let mut holes = [&files.hidden[..], &files.awaited].concat();
    holes.retain(|path| !is_within(path, &open) && !is_within(path, &files.writable));
    // In a folder that cannot be listed, nothing would be granted.
    let folders: BTreeSet<_> = holes.iter().flat_map(|it| it.ancestors().skip(1)).collect();
    let is_closed = |it: &&Path| {
        it.read_dir()
            .is_err_and(|it| it.kind() != ErrorKind::NotFound)
    };
    let closed: Vec<_> = folders
        .into_iter()
        .filter(is_closed)
        .map(PathBuf::from)
        .collect();
    holes.retain(|path| !is_within(path, &closed) && !path.is_dir());
    let (Ok(ruleset), false) = (ruleset.handle_access(rights), holes.is_empty()) else {
        return Ok(());
    };
    let roots = files
        .readable
        .iter()
        .chain(&files.writable)
        .map(PathBuf::as_path);
    let granted = (roots.chain([Path::new("/")])).flat_map(|root| carve(root, &holes));
    ruleset
        .create()?
        .add_rules(path_beneath_rules(granted, rights))?
        .restrict_self()?;
    Ok(())
}

//! The policy as a `bwrap` command: a read-only view of the machine, with namespaces of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Shared;
use super::paths::{existing, is_within};
use super::policy::Files;
use crate::process::{Job, shell_argv};

/// If SIGTERM ended `bwrap`, the job would be killed before it could act on its own.
const LAUNCHER: &str = r#"trap '' TERM; exec "$0" "$@""#;

#[rustfmt::skip]
const ISOLATION: &[&str] = &[
    "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--die-with-parent",
    "--new-session", "--as-pid-1", "--cap-drop", "ALL",
    "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
];

/// Of two mounts on one path, the later in this order wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Readable,
    Hidden,
    Writable,
}

/// The arguments to put before the warden's.
pub fn command(
    shared: &Shared,
    files: &Files,
    job: &Job,
    temp: &Path,
    variables: &BTreeMap<OsString, OsString>,
) -> Result<Vec<OsString>> {
    // Not the job's PATH, which leads into the workspace.
    let folders = shared.machine.search_path().into_iter();
    let program = (folders.filter(|folder| folder.is_absolute()))
        .map(|folder| folder.join("bwrap"))
        .find(|path| path.is_file())
        .context("bwrap is not installed")?;
    let mut argv = shell_argv(LAUNCHER);
    argv.push(program.into());
    argv.extend(ISOLATION.iter().map(OsString::from));
    if rustix::process::geteuid().is_root() {
        // For toolchains in other users' homes. Read-only mounts hold against it.
        argv.extend(["--cap-add", "CAP_DAC_OVERRIDE"].map(OsString::from));
    }
    argv.extend(["--bind".into(), temp.into(), "/tmp".into()]);

    let mut shown = used_in_tmp(shared, job, variables);
    shown.retain(|path| !is_within(path, &files.hidden));
    let mut mounts = BTreeSet::new();
    for (paths, mount) in [
        (&shown, Mount::Readable),
        (&files.readable, Mount::Readable),
        (&files.hidden, Mount::Hidden),
        (&files.writable, Mount::Writable),
    ] {
        mounts.extend(paths.iter().map(|path| (path, mount)));
    }
    let mut emptied = Vec::new();
    let mut around: Vec<(&PathBuf, Mount)> = Vec::new();
    for (path, mount) in mounts {
        // `bwrap` reads the whole table of mounts for each, so one that changes nothing is left out.
        around.retain(|(outer, _)| path.starts_with(outer));
        let is_shown = !["/tmp", "/dev", "/proc"]
            .iter()
            .any(|own| path.starts_with(own));
        let outer = around.last().map(|(_, mount)| *mount);
        if mount == Mount::Readable && is_within(path, &files.writable)
            || mount != Mount::Writable
                && outer.or(is_shown.then_some(Mount::Readable)) == Some(mount)
        {
            continue;
        }
        around.push((path, mount));
        let (option, source) = match mount {
            Mount::Readable => ("--ro-bind-try", Some(path.as_path())),
            Mount::Writable => ("--bind-try", Some(path.as_path())),
            Mount::Hidden if path.is_dir() => {
                emptied.push(path);
                ("--tmpfs", None)
            }
            Mount::Hidden => ("--ro-bind", Some(Path::new("/dev/null"))),
        };
        argv.push(option.into());
        argv.extend(source.into_iter().chain([path.as_path()]).map(Into::into));
    }
    for path in emptied {
        argv.extend(["--remount-ro".into(), path.into()]);
    }
    let dir = super::paths::resolved(&std::path::absolute(&job.dir)?);
    argv.extend(["--chdir".into(), dir.into(), "--".into()]);
    Ok(argv)
}

/// The entries of the real `/tmp` that the job names or runs from, which its own `/tmp` would cover.
fn used_in_tmp(
    shared: &Shared,
    job: &Job,
    variables: &BTreeMap<OsString, OsString>,
) -> Vec<PathBuf> {
    let mut paths = vec![
        job.dir.clone(),
        shared.machine.home.clone(),
        shared.repository.checkout.clone(),
    ];
    let search_path = variables.get(&OsString::from("PATH")).into_iter();
    paths.extend(search_path.flat_map(std::env::split_paths));
    let in_tmp = paths.iter().filter(|path| path.starts_with("/tmp"));
    let entries = in_tmp.filter_map(|path| path.read_dir().ok()).flatten();
    let links = entries
        .flatten()
        .filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()));
    let links: Vec<_> = links.map(|link| link.path()).collect();
    paths.extend(links);
    for text in job.argv.iter().chain(variables.values()) {
        let text = text.to_string_lossy();
        for (start, _) in text.match_indices("/tmp/") {
            let ends = |c: char| c.is_whitespace() || "\"':;,&|<>()".contains(c);
            let word = text[start..].split(ends).next().unwrap_or_default();
            paths.extend([word, &text[start..]].map(PathBuf::from));
        }
    }
    paths.extend(existing(&paths));
    let entry = |path: &PathBuf| {
        let name = path.strip_prefix("/tmp").ok()?.iter().next()?;
        (name != "..").then(|| Path::new("/tmp").join(name))
    };
    let mut entries: Vec<_> = paths.iter().filter_map(entry).collect();
    entries.retain(|path| path.symlink_metadata().is_ok_and(|it| !it.is_symlink()));
    entries
}

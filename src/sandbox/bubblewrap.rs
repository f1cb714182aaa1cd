//! The policy as a `bwrap` command: a read-only view of the machine, with namespaces of its own.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::Shared;
use super::paths::{existing, is_within};
use super::policy::Files;
use super::room::Folder;
use crate::process::{Job, Variables};

#[rustfmt::skip]
const ISOLATION: &[&str] = &[
    "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--die-with-parent",
    "--new-session", "--as-pid-1", "--cap-drop", "ALL",
    "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--chdir", "/",
];

/// Of two mounts on one path, the later in this order wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mount {
    Readable,
    Hidden,
    Writable,
}

/// Tells a file from one that later takes its name. A mount stays with the file, so a sandbox
/// that was built before the change would show the new one.
#[derive(Clone, PartialEq)]
struct Identity {
    device: u64,
    inode: u64,
    /// A removed file's inode is used again.
    born: Option<SystemTime>,
    is_folder: bool,
}

impl Identity {
    fn of(path: &Path) -> Option<Identity> {
        let file = path.symlink_metadata().ok()?;
        Some(Identity {
            device: file.dev(),
            inode: file.ino(),
            born: file.created().or(file.modified()).ok(),
            is_folder: file.is_dir(),
        })
    }
}

/// What a job sees of the machine, outer paths first.
#[derive(Clone, PartialEq)]
pub struct Mounts {
    bwrap: PathBuf,
    list: Vec<(PathBuf, Mount, Identity)>,
}

impl Mounts {
    pub fn new(shared: &Shared, files: &Files, job: &Job, variables: &Variables) -> Result<Mounts> {
        // Not the job's PATH, which leads into the workspace.
        let folders = shared.machine.search_path().into_iter();
        let bwrap = (folders.filter(|folder| folder.is_absolute()))
            .map(|folder| folder.join("bwrap"))
            .find(|path| path.is_file())
            .context("bwrap is not installed")?;
        let mut shown = used_in_tmp(shared, job, variables);
        shown.retain(|path| !is_within(path, &files.hidden));
        let mut wanted = BTreeSet::new();
        for (paths, mount) in [
            (&shown, Mount::Readable),
            (&files.readable, Mount::Readable),
            (&files.hidden, Mount::Hidden),
            (&files.writable, Mount::Writable),
        ] {
            wanted.extend(paths.iter().map(|path| (path, mount)));
        }
        let mut list = Vec::new();
        let mut around: Vec<(&PathBuf, Mount)> = Vec::new();
        for (path, mount) in wanted {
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
            list.extend(Identity::of(path).map(|identity| (path.clone(), mount, identity)));
        }
        Ok(Mounts { bwrap, list })
    }

    /// The arguments to put before the warden's, for a job with this folder of its own.
    pub fn command(&self, own: &Folder) -> Vec<OsString> {
        let mut argv = vec![self.bwrap.clone().into_os_string()];
        argv.extend(ISOLATION.iter().map(OsString::from));
        if rustix::process::geteuid().is_root() {
            // For toolchains in other users' homes. Read-only mounts hold against it.
            argv.extend(["--cap-add", "CAP_DAC_OVERRIDE"].map(OsString::from));
        }
        let mut add = |option: &str, paths: &[&Path]| {
            argv.push(option.into());
            argv.extend(paths.iter().map(Into::into));
        };
        add("--bind", &[&own.temp(), Path::new("/tmp")]);
        let mut emptied = Vec::new();
        for (path, mount, identity) in &self.list {
            match mount {
                Mount::Readable => add("--ro-bind-try", &[path, path]),
                Mount::Writable => add("--bind-try", &[path, path]),
                Mount::Hidden if identity.is_folder => {
                    emptied.push(path);
                    add("--tmpfs", &[path]);
                }
                Mount::Hidden => add("--ro-bind", &[Path::new("/dev/null"), path]),
            }
        }
        add("--ro-bind", &[own.path(), own.path()]);
        for path in own.writable() {
            add("--bind", &[&path, &path]);
        }
        for path in emptied {
            add("--remount-ro", &[path]);
        }
        add("--", &[]);
        argv
    }
}

/// The entries of the real `/tmp` that the job names or runs from, which its own `/tmp` would cover.
fn used_in_tmp(shared: &Shared, job: &Job, variables: &Variables) -> Vec<PathBuf> {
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
    paths.sort();
    paths.dedup();
    paths.extend(existing(&paths));
    let entry = |path: &PathBuf| {
        let name = path.strip_prefix("/tmp").ok()?.iter().next()?;
        (name != "..").then(|| Path::new("/tmp").join(name))
    };
    let entries: BTreeSet<_> = paths.iter().filter_map(entry).collect();
    let is_real = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| !it.is_symlink());
    entries.into_iter().filter(is_real).collect()
}

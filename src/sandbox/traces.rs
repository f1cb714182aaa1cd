//! What a job can leave in its namespaces, apart from processes. Seen by the warden.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

/// More than a new sandbox has.
const MOST_FILES: usize = 200;

/// The System V objects, and the limits that the next job would inherit.
const LISTS: [&str; 4] = [
    "/proc/sysvipc/msg",
    "/proc/sysvipc/sem",
    "/proc/sysvipc/shm",
    "/proc/self/limits",
];

/// Set by a system call that opens a message queue or could change the warden's priority.
pub static LASTING_CALL: AtomicBool = AtomicBool::new(false);

#[derive(PartialEq)]
pub struct Traces {
    /// The mode and change time of all that the job can write and that is not kept for it.
    files: BTreeMap<PathBuf, (u32, i64, i64)>,
    /// A closed connection keeps its port for a minute.
    sockets: Vec<String>,
    lists: [Option<Vec<u8>>; LISTS.len()],
    lasting_call: bool,
}

impl Traces {
    /// `own` are the job's private folders.
    pub fn now(own: &[PathBuf]) -> Result<Traces> {
        let mut files = BTreeMap::new();
        for folder in own.iter().chain([&"/dev".into()]) {
            // What is mounted there, as a workspace below /dev/shm may be, is not the sandbox's own.
            let device = fs::metadata(folder)?.dev();
            for entry in WalkDir::new(folder).same_file_system(true) {
                let entry = entry?;
                let file = entry.path().symlink_metadata()?;
                if file.dev() == device {
                    let stamp = (file.mode(), file.ctime(), file.ctime_nsec());
                    files.insert(entry.into_path(), stamp);
                }
                ensure!(files.len() < MOST_FILES, "the folders are in use");
            }
        }
        // A machine may have no IPv6.
        let tables = fs::read_to_string("/proc/net/sockstat")?
            + &fs::read_to_string("/proc/net/sockstat6").unwrap_or_default();
        let words: Vec<_> = tables.split_whitespace().collect();
        // The other counts are the whole machine's.
        let counts = words
            .windows(2)
            .filter(|it| ["inuse", "tw"].contains(&it[0]));
        Ok(Traces {
            files,
            sockets: counts.map(|it| it[1].into()).collect(),
            lists: LISTS.map(|path| fs::read(path).ok()),
            lasting_call: LASTING_CALL.load(Ordering::SeqCst),
        })
    }
}

//! Where the scanners' commands run.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;

use crate::git::Oid;
use crate::process::{Cancel, Cancelled, Ending};
use crate::text;
use crate::workspace::{self, Pool, Source};

const REPORT_LIMIT: u64 = 256 << 20;

/// Runs scanners for a [`super::Scan`].
pub trait Runner: Sync {
    /// Where `program` is installed.
    fn find(&self, program: &str) -> Option<PathBuf>;

    /// Runs the shell command of the scanner `name` at the top of a workspace that holds `tree`.
    fn run(&self, name: &str, command: &str, tree: &Oid, cancel: &Cancel) -> Result<Output>;
}

pub struct Output {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// The workspace that it ran in.
    pub root: PathBuf,
}

/// Runs scanners in slots of their own, confined like any check. No set-up command runs there, so
/// none of the project's code does.
pub struct Slots<'a> {
    source: &'a Source<'a>,
    pool: Pool<'a>,
}

impl<'a> Slots<'a> {
    /// Costs nothing until a scanner runs.
    pub fn new(source: &'a Source<'a>) -> Slots<'a> {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Slots {
            source,
            pool: Pool::new(source, "scan", cores.clamp(2, 4)),
        }
    }
}

pub(super) fn on_path(program: &str) -> Option<PathBuf> {
    let found = which::which_global(program).ok();
    found.filter(|path| path.is_absolute())
}

impl Runner for Slots<'_> {
    fn find(&self, program: &str) -> Option<PathBuf> {
        on_path(program)
    }

    fn run(&self, name: &str, command: &str, tree: &Oid, cancel: &Cancel) -> Result<Output> {
        let mut slot = self.pool.lease(cancel)?;
        slot.switch(tree)?;
        // The report can quote secrets, so it stays out of the log.
        let report = slot.scratch().join("report");
        let script = format!(
            "exec >{}\n{command}",
            text::quoted(&report.to_string_lossy())
        );
        let mut job = slot.job(&script, "", &self.source.new_log(name));
        // A check's search paths lead into the workspace, whose files could stand in for the scanner's.
        job.env.extend([
            ("PATH".into(), std::env::var_os("PATH")),
            ("PYTHONPATH".into(), None),
            ("NODE_PATH".into(), None),
            ("PYTHONSAFEPATH".into(), Some("1".into())),
        ]);
        let ending = job.run(cancel)?;
        if ending == Ending::Cancelled {
            return Err(Cancelled.into());
        }
        let mut stdout = Vec::new();
        if report.symlink_metadata().is_ok_and(|file| file.is_file()) {
            File::open(&report)?
                .take(REPORT_LIMIT)
                .read_to_end(&mut stdout)?;
        }
        workspace::remove(&report)?;
        let mut stderr = Vec::new();
        File::open(&job.log)?
            .take(1 << 20)
            .read_to_end(&mut stderr)?;
        let stderr = super::hide(&String::from_utf8_lossy(&stderr)).into_owned();
        fs::write(&job.log, &stderr)?;
        Ok(Output {
            ending,
            stdout,
            stderr,
            root: slot.root().into(),
        })
    }
}

//! A job's log: written behind the filter that its folder has, and read from its end.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub type Log = Box<dyn Write + Send>;
type Filter = fn(File) -> Log;

static FILTERS: Mutex<BTreeMap<PathBuf, Filter>> = Mutex::new(BTreeMap::new());

/// From now on, nothing reaches a job's log below `folder` but through `filter`.
pub fn filter_logs_in(folder: &Path, filter: Filter) {
    let mut filters = FILTERS.lock().unwrap_or_else(PoisonError::into_inner);
    filters.insert(folder.into(), filter);
}

pub fn create(path: &Path) -> io::Result<Log> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::create(path)?;
    let filters = FILTERS.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(match path.ancestors().find_map(|it| filters.get(it)) {
        Some(filter) => filter(file),
        None => Box::new(file),
    })
}

/// The last `limit` bytes of a log, which may still be growing.
pub fn tail(log: &Path, limit: u64) -> io::Result<String> {
    let (mut file, mut bytes) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(limit),
    ))?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

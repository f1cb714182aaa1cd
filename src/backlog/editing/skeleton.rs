//! Starts a task file afresh.

use std::path::Path;

use super::TaskFile;

impl TaskFile {
    /// The file at `path` as if it held `skeleton`, which lists no task.
    pub fn empty(path: &Path, skeleton: Vec<u8>) -> TaskFile {
        TaskFile {
            on_disk: std::fs::read(path).unwrap_or_default(),
            path: path.into(),
            bytes: skeleton,
            backlog: None,
        }
    }
}

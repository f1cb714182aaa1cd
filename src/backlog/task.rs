//! The one task type that every format becomes.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// What the file itself says of a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mark {
    #[default]
    Open,
    Done,
    /// Set aside: counted, but neither done nor run.
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    /// Unique in its file, and free of control characters.
    pub id: String,
    /// One line.
    pub title: String,
    pub description: String,
    /// One line each.
    pub criteria: Vec<String>,
    /// Lower runs first.
    pub priority: Option<f64>,
    /// The ids of the tasks that the file names as this one's dependencies.
    pub depends_on: Vec<String>,
    /// A positive weight, relative to the other tasks of the file.
    pub size: Option<f64>,
    /// A shell command that proves the task.
    pub verify: Option<String>,
    /// The agent CLI and the model for this task, in place of the run's.
    pub engine: Option<String>,
    pub model: Option<String>,
    /// The issue that its commit closes: `#12` or `owner/repo#12`.
    pub closes: Option<String>,
    pub mark: Mark,
    /// Counted from 1.
    pub line: usize,
}

/// What is recorded of a task so that it can be recognised after the file was edited.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    pub title: String,
    pub criteria: Vec<String>,
}

impl Task {
    pub fn identity(&self) -> Identity {
        Identity {
            id: self.id.clone(),
            title: self.title.clone(),
            criteria: self.criteria.clone(),
        }
    }

    /// A hash of what an agent is briefed with. Ticking or moving a task does not change it.
    pub fn fingerprint(&self) -> String {
        let verify = self.verify.as_deref().unwrap_or_default();
        let parts = [self.title.as_str(), &self.description, verify];
        let criteria = self.criteria.iter().map(String::as_str);
        let mut hash = Sha256::new();
        for part in parts.into_iter().chain(criteria) {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        let digest = hash.finalize();
        let short = (digest.iter().take(8)).fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        format!("{short:016x}")
    }
}

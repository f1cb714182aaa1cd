//! A task, or a merge, between its pick and its landing.

use std::time::Instant;

use anyhow::Result;

use crate::backlog::Task;
use crate::engine::Role;
use crate::git::{Commit, Oid};
use crate::journal::Work;
use crate::process::Cancel;
use crate::verify::Assessment;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    NeedsAgent,
    /// `finishes` is false for a resolver whose task has other work left.
    Agent {
        role: Role,
        finishes: bool,
    },
    Checking,
    NeedsReview,
    Reviewing,
    Over,
}

pub struct Flight {
    pub number: u64,
    pub task: Task,
    /// Its place among the run's lines.
    pub line: usize,
    pub is_merge: bool,
    pub stage: Stage,
    /// Once cancelled, the flight ends as soon as no agent works for it, and its work is kept.
    pub cancel: Cancel,
    /// Conflicts that are in the work's tree already.
    pub conflicts: Vec<String>,
    /// The paths that its work changes, once somebody has needed to know.
    pub touched: Option<Vec<String>>,
    pub check: Option<Check>,
    /// When its latest agent started or ended.
    pub since: Instant,
    /// The tree that last failed, and why.
    pub last_failure: Option<(Oid, String)>,
    /// Its next fix is its last, and goes to the stronger model.
    pub is_escalated: bool,
    /// In a round: its agent ended with the completion promise.
    pub has_promise: bool,
    /// In a round: an agent has changed nothing before.
    pub has_idled: bool,
}

/// The checks of one candidate. Dropping it stops them.
pub struct Check {
    pub number: u64,
    pub parent: Oid,
    /// The work on top of `parent`, without its tick and note.
    pub merged: Oid,
    pub candidate: Oid,
    /// Which reading of the task file it was built from.
    pub edition: u64,
    /// If there are any, nothing runs.
    pub conflicts: Vec<String>,
    pub cancel: Cancel,
    pub result: Option<Result<Assessment>>,
    pub is_reported: bool,
}

impl Drop for Check {
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}

impl Flight {
    pub fn has_agent(&self) -> bool {
        matches!(self.stage, Stage::Agent { .. } | Stage::Reviewing)
    }

    pub fn is_past_its_agent(&self) -> bool {
        matches!(
            self.stage,
            Stage::Checking | Stage::NeedsReview | Stage::Reviewing
        )
    }

    pub fn assessment(&self) -> Option<&Assessment> {
        self.check.as_ref()?.result.as_ref()?.as_ref().ok()
    }
}

/// Work that has not begun.
pub fn blank_work(task: &Task, tip: &Commit) -> Work {
    Work {
        base: tip.clone(),
        tree: tip.tree.clone(),
        is_finished: false,
        fingerprint: task.fingerprint(),
        date: String::new(),
        summary: String::new(),
        learnings: Vec::new(),
        conflicted: Default::default(),
    }
}

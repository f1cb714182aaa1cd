//! Everything that can happen in a run. These types are the journal's stored format and the lines
//! of `ralph run --json`, so a change to them must keep old journals readable.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backlog::Identity;
use crate::engine::{CriterionAnswer, Role, Step, Usage};
use crate::git::{Commit, Edit, Oid};
use crate::project::Gate;
use crate::verify::{Conflicted, Evidence, Failure, Receipt};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub time: Timestamp,
    /// The id of the task, for an event that is about one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<Start>),
    Notice {
        text: String,
    },
    Warning {
        text: String,
    },
    BaselineChecked {
        checks: Vec<Receipt>,
    },
    /// The branch has all of `origin`.
    OriginMerged {
        origin: Origin,
    },
    /// How many tasks are where. It is shown, and not stored.
    Progress(Counts),
    /// Says which task the events with this id are about, from here on.
    TaskPicked {
        identity: Identity,
        branch: String,
    },
    AttemptStarted {
        role: Role,
        attempt: u32,
        folder: PathBuf,
    },
    Step {
        step: Step,
    },
    /// An agent ended, or work was recovered. `counts` is false if it is not charged to the task.
    AgentFinished {
        work: Work,
        usage: Usage,
        counts: bool,
    },
    /// No agent of this engine starts before `until`, or in this run if there is none.
    EnginePaused {
        engine: String,
        until: Option<Timestamp>,
        reason: String,
    },
    Denied {
        denial: crate::sandbox::Denial,
    },
    /// One for each shell command of an agent, in full.
    CommandJudged {
        command: String,
        #[serde(flatten)]
        decision: super::Decision,
    },
    CommandHeld(super::Held),
    CommandAnswered(super::Answer),
    /// The task's held command waits no longer.
    CommandReleased,
    ChecksStarted,
    Checked(Evidence),
    ReviewStarted {
        folder: PathBuf,
    },
    /// `review` is missing if the reviewer gave no verdict.
    Reviewed {
        review: Option<Review>,
        usage: Usage,
    },
    Conflicted {
        paths: Vec<String>,
    },
    AttemptFailed(Failure),
    /// The run ended first. The work is on the branch `kept`.
    TaskInterrupted {
        kept: Option<String>,
    },
    TaskBlocked {
        reason: String,
        kept: Option<String>,
        fingerprint: String,
    },
    TaskLanded {
        commit: Oid,
        title: String,
        is_override: bool,
    },
    /// The base branch or a dependency's branch was merged in.
    Merged {
        commit: Oid,
        subject: String,
    },
    /// The work has passed, and lands once the user approves it. It is on the branch `kept`.
    ApprovalNeeded {
        kept: Option<String>,
    },
    TaskApproved {
        identity: Identity,
    },
    TaskReopened {
        identity: Identity,
        note: Option<String>,
        was_done: bool,
    },
    TaskRejected {
        identity: Identity,
        note: Option<String>,
    },
    /// A landed task's `verify` fails at the end of the run, since the commit `broken_by`.
    ProofBroken {
        command: String,
        broken_by: Oid,
        subject: String,
    },
    RunEnded {
        outcome: Outcome,
        reason: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub branch: String,
    /// The finished branch that this one takes over from, with its blocked tasks.
    pub follows: Option<String>,
    /// The branch or commit that it grows from.
    pub base: Option<String>,
    /// The task file's `branchName`.
    pub named: Option<String>,
    /// The folder that agents work in, relative to the root.
    pub package: Option<String>,
    pub engine: String,
    /// The mode, and what enforces it.
    pub security: String,
    pub workers: usize,
    /// Each task's tick and note must merge with any other's.
    #[serde(default)]
    pub keeps_books_apart: bool,
    pub tasks: usize,
    pub max_attempts: usize,
    pub gates: Vec<Gate>,
}

/// What a branch takes from the user: their base commit, with uncommitted files on top.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub base: Option<Commit>,
    pub carried: Vec<Edit>,
    pub tree: Oid,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub waiting: usize,
    pub running: usize,
    pub checking: usize,
    pub landed: usize,
    pub blocked: usize,
}

/// What agents have made of a task so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    /// The commit that it started from.
    pub base: Commit,
    pub tree: Oid,
    /// False if the agent was cut short, so that the next one has to finish.
    pub is_finished: bool,
    /// Of the task as the agent was told it.
    pub fingerprint: String,
    /// For its note. Fixed here, so that midnight does not change a tree that has been checked.
    pub date: String,
    pub summary: String,
    pub learnings: Vec<String>,
    pub conflicted: Conflicted,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Review {
    pub passed: bool,
    pub summary: String,
    pub findings: Vec<String>,
    /// The integrity findings that the reviewer was shown, and those that it accepted.
    pub shown: Vec<String>,
    pub accepted: Vec<String>,
    pub criteria: Vec<CriterionAnswer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    /// Work is blocked, or a proof is broken.
    Blocked,
    /// A fault of the set-up or the environment.
    Failed,
    /// A limit was reached with work left.
    Stopped,
    Interrupted,
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Outcome::Done => 0,
            Outcome::Blocked => 1,
            Outcome::Failed => 2,
            Outcome::Stopped => 3,
            Outcome::Interrupted => 130,
        }
    }
}

impl Event {
    /// Of the task that its record's id means from here on.
    pub fn identity(&self) -> Option<&Identity> {
        match self {
            Event::TaskPicked { identity, .. }
            | Event::TaskReopened { identity, .. }
            | Event::TaskApproved { identity }
            | Event::TaskRejected { identity, .. } => Some(identity),
            _ => None,
        }
    }
}

impl Record {
    pub fn now(task: Option<&str>, event: Event) -> Record {
        Record {
            time: Timestamp::now(),
            task: task.map(Into::into),
            event,
        }
    }
}

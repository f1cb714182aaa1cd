//! What events say of an agent's shell commands.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Decision {
    Allowed,
    /// By the user.
    Approved,
    Denied {
        reason: String,
    },
    /// The engine told of it, and no hook asked first.
    Unchecked,
}

/// A command that waits for the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub id: String,
    pub command: String,
    /// The expression of `security.require_approval` that it matches.
    pub rule: String,
    pub until: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    /// That of the [`Held`] command.
    pub id: String,
    pub is_approved: bool,
    pub note: Option<String>,
}

//! The parts of GitHub's answers that Ralph reads.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Clone, Deserialize)]
pub struct Repository {
    pub default_branch: String,
    pub private: bool,
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub state: String,
    pub state_reason: Option<String>,
    #[serde(default)]
    pub labels: Vec<Label>,
    #[serde(default)]
    author_association: String,
    pub updated_at: Option<Timestamp>,
    #[serde(default)]
    pub html_url: String,
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn text(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }

    pub fn is_by_collaborator(&self) -> bool {
        ["OWNER", "MEMBER", "COLLABORATOR"].contains(&self.author_association.as_str())
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Label {
    Name(String),
    Record { name: Option<String> },
}

impl Label {
    pub fn name(&self) -> &str {
        match self {
            Label::Name(name) => name,
            Label::Record { name } => name.as_deref().unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub struct IssueEvent {
    pub event: String,
    pub actor: Option<User>,
    pub label: Option<Label>,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Deserialize)]
pub struct Permission {
    permission: String,
    #[serde(default)]
    role_name: String,
}

impl Permission {
    /// Everyone has `read` on a public repository, and `triage` is reported as that too.
    pub fn is_collaborators(&self) -> bool {
        matches!(self.permission.as_str(), "admin" | "write") || self.role_name == "triage"
    }
}

#[derive(Deserialize)]
pub struct Comment {
    pub body: Option<String>,
}

#[derive(Deserialize)]
pub struct Pull {
    pub number: u64,
    pub state: String,
    pub html_url: String,
    pub body: Option<String>,
    pub head: Side,
    pub base: Side,
}

#[derive(Deserialize)]
pub struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    #[serde(default)]
    pub sha: String,
}

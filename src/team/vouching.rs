//! Whether a collaborator has vouched for a stranger's issue by labelling it.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::Team;
use crate::github::{Client, Issue, IssueEvent, Permission};

/// Labels that say the opposite of "do this".
const DISMISSALS: &[&str] = &["duplicate", "invalid", "question", "spam", "wontfix"];
const LAST_EDIT: &str = "query($owner: String!, $name: String!, $number: Int!) { \
    repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";

/// Who is a collaborator, of those who were looked up.
pub type Known = HashMap<String, bool>;

impl Team {
    /// The label alone proves nothing: an issue template or a bot may have set it, and the author
    /// may have rewritten the issue since.
    pub(super) fn is_vouched_for(
        &self,
        issue: &Issue,
        wanted: Option<&str>,
        known: &mut Known,
    ) -> Result<bool> {
        let labels = issue.labels.iter().map(|it| it.name().to_lowercase());
        let mut labels: Vec<_> = labels.collect();
        match wanted {
            Some(wanted) => labels.retain(|label| *label == wanted.to_lowercase()),
            None if labels.iter().any(|it| DISMISSALS.contains(&it.as_str())) => labels.clear(),
            None => {}
        }
        if labels.is_empty() {
            return Ok(false);
        }
        for event in self.events(issue.number)?.iter().rev() {
            let label = event.label.as_ref().map(|it| it.name().to_lowercase());
            let counts = event.event == "labeled" && label.is_some_and(|it| labels.contains(&it));
            match &event.actor {
                Some(actor) if counts && self.is_collaborator(&actor.login, known)? => {
                    return Ok(!self.is_edited_since(issue, event.created_at)?);
                }
                Some(actor)
                    if event.event == "renamed"
                        && !self.is_collaborator(&actor.login, known)? =>
                {
                    break;
                }
                _ => {}
            }
        }
        Ok(false)
    }

    pub(super) fn events(&self, number: u64) -> Result<Vec<IssueEvent>> {
        let path = self.tracker.path(&format!("/issues/{number}/events"));
        let mut events: Vec<IssueEvent> = self.client.list(&path, &[])?;
        events.sort_by_key(|event| event.created_at);
        Ok(events)
    }

    fn is_collaborator(&self, login: &str, known: &mut Known) -> Result<bool> {
        if !known.contains_key(login) {
            let path = format!("/collaborators/{}/permission", Client::encoded(login));
            let found: Option<Permission> = self.client.get(&self.tracker.path(&path))?;
            known.insert(login.into(), found.is_some_and(|it| it.is_collaborators()));
        }
        Ok(known[login])
    }

    /// Only GraphQL tells an edit of the body from a comment.
    fn is_edited_since(&self, issue: &Issue, time: Timestamp) -> Result<bool> {
        if issue.updated_at.is_some_and(|updated| updated <= time) {
            return Ok(false);
        }
        let slug = &self.tracker.slug;
        let variables = json!({"owner": slug.owner, "name": slug.name, "number": issue.number});
        let data = self.client.query(LAST_EDIT, variables)?;
        let edited = data["repository"]["issue"]["lastEditedAt"].as_str();
        Ok(edited.map(str::parse::<Timestamp>).transpose()? > Some(time))
    }
}

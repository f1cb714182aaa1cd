//! Closes an issue once its commit is on the remote.

use anyhow::Result;
use serde_json::json;

use super::Team;
use super::landed::Landed;
use crate::github::{Comment, Issue, Remote};

impl Team {
    /// With `expects_pulls`, only work on the default branch counts.
    pub fn close_issues(&self, expects_pulls: bool) -> Result<()> {
        let landed = self.landed_in(&[&format!("--glob={}*", Remote::COPY)])?;
        let Some(remote) = self.remote.as_ref().filter(|_| !landed.is_empty()) else {
            return Ok(());
        };
        let path = self.tracker.path("/issues");
        let open: Vec<Issue> = self.client.list(&path, &[("state", "open")])?;
        for issue in open.iter().filter(|issue| !issue.is_pull_request()) {
            let Some(landed) = landed.get(&issue.number) else {
                continue;
            };
            let branches = remote.branches_with(&self.repo, &landed.landing.commit)?;
            let is_merged = branches.contains(&self.code.facts(&self.client)?.default_branch);
            let is_delivered = is_merged || !(expects_pulls || self.has_pull(&branches)?);
            if is_delivered && !self.is_reopened(issue, landed)? {
                self.close(issue.number, landed)?;
            }
        }
        Ok(())
    }

    /// A pull request closes its issues by merging, and one that was turned down must not.
    fn has_pull(&self, branches: &[String]) -> Result<bool> {
        for branch in branches {
            if !self.pulls_from(branch)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Someone has found that the commit does not settle it.
    fn is_reopened(&self, issue: &Issue, landed: &Landed) -> Result<bool> {
        Ok(issue.state_reason.as_deref() == Some("reopened")
            && (self.events(issue.number)?.iter())
                .any(|event| event.event == "reopened" && event.created_at >= landed.time))
    }

    fn close(&self, number: u64, landed: &Landed) -> Result<()> {
        let commit = &landed.landing.commit;
        let words = match self.tracker.slug.is(&self.code.slug) {
            true => format!("Ralph landed this as {commit}."),
            false => format!("Ralph landed this as {}@{commit}.", self.code.slug),
        };
        let issue = self.tracker.path(&format!("/issues/{number}"));
        let comments = format!("{issue}/comments");
        let find = || {
            let all: Vec<Comment> = self.client.list(&comments, &[])?;
            anyhow::Ok(all.into_iter().find(|it| it.body.as_ref() == Some(&words)))
        };
        if find()?.is_none() {
            (self.client).create_once(&comments, &json!({"body": words}), find)?;
        }
        let closed = json!({"state": "closed", "state_reason": "completed"});
        self.client.update(&issue, &closed)?;
        (self.tell)(&format!(
            "Closed #{number}, which landed as {}.",
            commit.short()
        ));
        Ok(())
    }
}

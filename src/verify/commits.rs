//! Checks a commit again, against its parent, whatever its receipts say.

use std::path::Path;

use anyhow::{Context, Result};

use super::assess::{Assessment, Subject};
use super::receipt::{Failure, listed};
use super::runner::Verifier;
use crate::backlog::{Backlog, Identity, Task};
use crate::git::{Logged, Oid};
use crate::process::Cancel;

/// The task that a commit says it completes.
pub struct Claim {
    pub identity: Identity,
    /// The task file, relative to the repository's root.
    pub source: Option<String>,
}

impl Verifier<'_> {
    /// A finding fails a task's commit unless the commit records that it was accepted. In any
    /// other commit it is a person's own decision, and only a warning.
    pub fn assess_commit(
        &self,
        commit: &Logged,
        claim: Option<&Claim>,
        cancel: &Cancel,
    ) -> Result<Assessment> {
        let repo = self.repo();
        let tree_of = |suffix: &str| {
            let found = repo.commit(&format!("{}{suffix}", commit.id))?;
            anyhow::Ok(found.map(|found| found.tree))
        };
        let candidate = tree_of("")?.context("a commit has vanished")?;
        let parent = tree_of("^1")?.map_or_else(|| repo.empty_tree(), Ok)?;
        let merged = tree_of("^2")?;
        let task = claim.and_then(|claim| self.task_of(claim, &candidate));
        let subject = Subject {
            gates: self.recipe(merged.as_ref().unwrap_or(&parent)).gates,
            proof: task.as_ref().and_then(|task| task.verify.clone()),
            criteria: claim.map_or(Vec::new(), |claim| claim.identity.criteria.clone()),
            books: Vec::from_iter(claim.and_then(|claim| claim.source.clone())),
            conflicted: Default::default(),
            parent,
            candidate,
            merged,
        };
        let mut result = self.assess(&subject, cancel)?;

        let trailers = commit.message.trim_end().rsplit("\n\n").next();
        let accepted: Vec<_> = (trailers.unwrap_or_default().lines())
            .filter_map(|line| Some(line.strip_prefix("Ralph-Accepted: ")?.into()))
            .collect();
        let open: Vec<_> = (result.unaccepted(&accepted).iter())
            .map(|finding| format!("{}: {}", finding.path, finding.message))
            .collect();
        if claim.is_none() {
            result.evidence.warnings.extend(open);
        } else if !open.is_empty() {
            result.failures.push(Failure::new(
                format!("integrity: {}", open.join("; ")),
                format!("No reviewer accepted these:\n\n{}", listed(open.iter(), 30)),
            ));
        }
        if let (Some(claim), None) = (claim, task) {
            result.evidence.warnings.push(format!(
                "found no task {} in its task file, so a `verify` command of its own did not run",
                claim.identity.id
            ));
        }
        Ok(result)
    }

    /// The task as the commit's own task file has it, or else the checkout's.
    fn task_of(&self, claim: &Claim, tree: &Oid) -> Option<Task> {
        let (repo, source) = (self.repo(), claim.source.as_ref()?);
        let backlog = match repo.file(tree, source).ok()? {
            Some(bytes) => Backlog::parse(Path::new(source), bytes),
            None => Backlog::load(&repo.root.join(source)),
        };
        let mut backlog = backlog.ok()?;
        let index = backlog.recognise(std::slice::from_ref(&claim.identity))[0]?;
        Some(backlog.tasks.swap_remove(index))
    }
}

//! Earlier runs of a task file, as the journal has them.

use std::collections::HashSet;

use anyhow::Result;

use super::project::source_name;
use crate::backlog::Backlog;
use crate::git::{Oid, Repo};
use crate::journal::{Entry, Event, Journal, Origin, Record, Start};

#[derive(Default)]
pub struct Past(pub Vec<Entry>);

impl Past {
    /// What the state of tasks and branches follows from.
    pub fn read(repo: &Repo, backlog: &Backlog) -> Result<Past> {
        Past::select(repo, backlog, Journal::milestones)
    }

    pub fn select(
        repo: &Repo,
        backlog: &Backlog,
        query: impl Fn(&Journal) -> Result<Vec<Entry>>,
    ) -> Result<Past> {
        let journal = Journal::existing(repo, &source_name(repo, backlog))?;
        Ok(Past(
            journal.as_ref().map(query).transpose()?.unwrap_or_default(),
        ))
    }

    pub fn last_number(&self) -> i64 {
        self.0.last().map_or(0, |entry| entry.number)
    }

    /// Latest first.
    pub fn starts(&self) -> impl Iterator<Item = &Start> {
        self.0
            .iter()
            .rev()
            .filter_map(|entry| match &entry.record.event {
                Event::RunStarted(start) => Some(&**start),
                _ => None,
            })
    }

    pub fn last_start_on(&self, branch: &str) -> Option<&Start> {
        self.starts().find(|start| start.branch == branch)
    }

    /// Latest first.
    fn events_on<'a>(&'a self, branch: &str) -> impl Iterator<Item = &'a Event> {
        let entries = self
            .0
            .iter()
            .rev()
            .filter(move |entry| entry.branch == branch);
        entries.map(|entry| &entry.record.event)
    }

    /// What `branch` last took from the user.
    pub fn origin_of(&self, branch: &str) -> Option<&Origin> {
        self.events_on(branch).find_map(|event| match event {
            Event::OriginMerged { origin } => Some(origin),
            _ => None,
        })
    }

    pub fn last_landed_on(&self, branch: &str) -> Option<&Oid> {
        self.events_on(branch).find_map(|event| match event {
            Event::TaskLanded { commit, .. } => Some(commit),
            _ => None,
        })
    }

    /// The records of `branch` and of the finished branches that it took over from.
    pub fn lineage(&self, branch: &str) -> Vec<&Record> {
        let mut branches = HashSet::from([branch]);
        for start in self.starts() {
            if branches.contains(start.branch.as_str()) {
                branches.extend(start.follows.as_deref());
            }
        }
        let entries = self
            .0
            .iter()
            .filter(|entry| branches.contains(entry.branch.as_str()));
        entries.map(|entry| &entry.record).collect()
    }

    /// The latest start on a branch that was not for other tasks. One path holds several lists
    /// when the user switches between branches or worktrees.
    pub fn last_start_for(&self, backlog: &Backlog, skipped: Option<&str>) -> Option<&Start> {
        let mut seen: HashSet<_> = skipped.into_iter().collect();
        let mut starts = self.starts().filter(|start| seen.insert(&start.branch));
        starts.find(|start| {
            let picked =
                self.events_on(&start.branch)
                    .filter_map(|event| match event {
                        Event::TaskPicked { identity, .. }
                        | Event::TaskReopened { identity, .. } => Some(identity.clone()),
                        _ => None,
                    });
            let picked: Vec<_> = picked.collect();
            picked.is_empty() || backlog.recognise(&picked).iter().any(Option::is_some)
        })
    }

    /// The branch that commands which look back are about. It is empty if there is none.
    pub fn latest_branch(&self, backlog: &Backlog) -> String {
        match self.last_start_for(backlog, None).or(self.starts().next()) {
            Some(start) if start.named == backlog.branch_name || backlog.branch_name.is_none() => {
                start.branch.clone()
            }
            _ => backlog.branch_name.clone().unwrap_or_default(),
        }
    }
}

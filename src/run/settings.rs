//! What the user has asked of a run.

use std::time::Duration;

use anyhow::Result;

use super::books::Books;
use super::{Budget, Cast, Project, Rounds};
use crate::backlog::Backlog;
use crate::verify::Policy;

/// Who works, and within which limits.
pub struct Terms {
    pub cast: Cast,
    pub budget: Budget,
    pub max_wait: Duration,
    pub retry_delay: Duration,
}

pub struct Settings {
    pub cast: Cast,
    pub budget: Budget,
    /// The longest to wait for a usage limit to reset.
    pub max_wait: Duration,
    pub policy: Policy,
    pub max_tasks: Option<usize>,
    /// Fixes after a task's first attempt.
    pub max_retries: u32,
    /// The first wait after an engine error. Each further one is twice as long.
    pub retry_delay: Duration,
    /// The only task to run.
    pub only: Option<String>,
    pub branch: Option<String>,
    pub base: Option<String>,
    /// The project's name in a new branch.
    pub name: Option<String>,
    pub include_dirty: bool,
    /// `None` for a serial run, in which each task starts from the one before it.
    pub workers: Option<usize>,
    pub branch_per_task: bool,
    /// Each task's branch is to be a pull request, so its tick and note must merge with any other's.
    pub keeps_books_apart: bool,
    /// Set if the tasks are the rounds of one free-form prompt.
    pub rounds: Option<Rounds>,
    /// A line for each skill that briefs offer.
    pub skills: Vec<String>,
}

impl Settings {
    /// Those of a serial run through all tasks, with no fixes.
    pub fn new(terms: Terms, policy: Policy) -> Settings {
        Settings {
            cast: terms.cast,
            budget: terms.budget,
            max_wait: terms.max_wait,
            policy,
            max_tasks: None,
            max_retries: 0,
            retry_delay: terms.retry_delay,
            only: None,
            branch: None,
            base: None,
            name: None,
            include_dirty: false,
            workers: None,
            branch_per_task: false,
            keeps_books_apart: false,
            rounds: None,
            skills: Vec::new(),
        }
    }

    pub fn max_attempts(&self, tasks: usize) -> usize {
        let for_tasks = tasks.saturating_mul(self.max_retries as usize + 1);
        self.rounds
            .as_ref()
            .map_or(for_tasks, |rounds| rounds.limit as usize)
    }

    pub(super) fn books(&self, project: &Project, backlog: &Backlog) -> Result<Books> {
        let books = Books::new(project, backlog)?;
        Ok(if self.rounds.is_some() {
            books.only_config(project)
        } else if self.keeps_books_apart {
            books.apart(&project.repo)?
        } else {
            books
        })
    }
}

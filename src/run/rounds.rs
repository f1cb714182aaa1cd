//! `ralph loop`: each round is a task, and a round that lands unfinished adds the next to the list.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::{Value, json};

use super::books::tick_in_place;
use super::flight::Flight;
use super::scheduler::Scheduler;
use super::{Board, OwnList, Past, Project, decide};
use crate::backlog::{Backlog, Mark};
use crate::git::Repo;
use crate::journal::{Event, Outcome};
use crate::project::Files;
use crate::text;
use crate::verify::{Assessment, Failure, Grade, fenced};

/// How much of one `@file`, and of all together, goes into a brief.
const FILE_LIMIT: usize = 50_000;
const FILES_LIMIT: usize = 200_000;

pub struct Rounds {
    /// The prompt's file, or its words. The same name resumes the same loop.
    pub name: String,
    pub prompt: String,
    pub promise: String,
    /// The most agents to start in one run.
    pub limit: u32,
}

impl Rounds {
    /// The rounds so far, and one that is open.
    pub fn open(&self, project: &Project) -> Result<Backlog> {
        let repo = &project.repo;
        let backlog = self.store(repo)?;
        // To ask for the loop again is to give its open round a fresh start.
        let board = Board::latest(repo, backlog.clone(), &Past::read(repo, &backlog)?)?;
        let last = &backlog.tasks[backlog.tasks.len() - 1];
        let history = board.history(&last.id);
        if !history.is_in_flight && (history.blocked.is_some() || history.failures > 0) {
            decide::retry(project, backlog.clone(), &last.id, None, &mut |_| {})?;
        }
        Ok(backlog)
    }

    /// The same list, with nothing written.
    pub fn draft(&self, repo: &Repo) -> Result<Backlog> {
        let list = OwnList::named(repo, &self.name);
        list.draft(self.tasks(&list))
    }

    fn store(&self, repo: &Repo) -> Result<Backlog> {
        let list = OwnList::named(repo, &self.name);
        list.store(self.tasks(&list))
    }

    fn tasks(&self, list: &OwnList) -> Value {
        let before = list.tasks();
        let done = before
            .iter()
            .filter(|round| round.mark == Mark::Done)
            .count();
        let round = |number: usize| {
            // The text is there so that the files which it cites go with the run.
            let description = if number > done {
                format!("{}\n{}", self.name, self.prompt)
            } else {
                String::new()
            };
            json!({"id": format!("round-{number}"), "title": format!("Round {number}"), "description": description, "passes": number <= done})
        };
        (1..=done + 1).map(round).collect()
    }

    pub fn tag(&self) -> String {
        format!("<promise>{}</promise>", self.promise)
    }

    /// Whether a final message makes the promise, and does not merely mention it.
    pub fn is_promised(&self, message: &str) -> bool {
        let (tag, decoration) = (self.tag(), [' ', '\t', '\r', '*', '`', '.']);
        let mut lines = message
            .trim()
            .lines()
            .map(|line| line.trim_matches(decoration));
        let last = lines.next_back().unwrap_or_default();
        last == self.promise.trim_matches(decoration)
            || last.ends_with(&tag)
            || lines.any(|line| line == tag)
    }

    /// The prompt, followed by each file that it names with `@`, as the branch has it now.
    pub fn expanded(&self, files: &dyn Files, package: &str) -> String {
        static REFERENCE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?:^|[\s(`"'])@([\w./@-]*\w)"#).expect("it is valid"));
        let (mut expanded, mut seen) = (self.prompt.trim().to_owned(), Vec::new());
        for found in REFERENCE.captures_iter(&self.prompt) {
            let name = found[1].trim_start_matches("./").to_owned();
            let is_inside = !name.starts_with('/') && !name.split('/').any(|part| part == "..");
            if !is_inside
                || seen.contains(&name)
                || expanded.len() > self.prompt.len() + FILES_LIMIT
            {
                continue;
            }
            if let Some(bytes) = files
                .read(&text::join_path(package, &name))
                .or_else(|| files.read(&name))
            {
                let content = text::plain(&encoding_rs::UTF_8.decode(&bytes).0);
                expanded += &format!(
                    "\n\n### @{name}\n\n{}",
                    fenced(&text::clip(&content, FILE_LIMIT))
                );
            }
            seen.push(name);
        }
        expanded
    }
}

fn is_green(assessment: &Assessment) -> bool {
    let mut checks = assessment.evidence.checks.iter();
    assessment.failures.is_empty()
        && checks.all(|check| !matches!(check.grade, Grade::Failed | Grade::Tolerated))
}

impl Scheduler<'_, '_, '_> {
    /// Halts the run if it has started all the agents that it may.
    pub fn is_out_of_rounds(&mut self) -> bool {
        let rounds = self.crew.settings.rounds.as_ref();
        let is_out = rounds.is_some_and(|rounds| self.launched >= rounds.limit as usize);
        if is_out {
            self.halt_with(Outcome::Stopped, "the limit on rounds was reached".into());
        }
        is_out
    }

    /// Adds the next round, unless the one that has landed ends the loop.
    pub fn after_round(&mut self, flight: &Flight, assessment: &Assessment) -> Result<()> {
        let Some(rounds) = self
            .crew
            .settings
            .rounds
            .as_ref()
            .filter(|_| !flight.is_merge)
        else {
            return Ok(());
        };
        match (flight.has_promise, is_green(assessment)) {
            (true, true) => return Ok(()),
            (true, false) => self.desk.warn(
                Some(&flight.task.id),
                "the promise does not count while a check is red",
            )?,
            (false, _) => {}
        }
        rounds.store(self.crew.repo()).map(drop)
    }

    /// A promise with no change ends the loop if the checks are green.
    pub fn judge_empty_round(
        &mut self,
        flight: &mut Flight,
        assessment: &Assessment,
    ) -> Result<()> {
        self.desk.emit(
            Some(&flight.task.id),
            Event::Checked(assessment.evidence.clone()),
        )?;
        if !(flight.has_promise && is_green(assessment)) {
            let reason = "the promise does not count while a check is red";
            return self.idle_round(
                flight,
                Failure::new(
                    reason,
                    format!("You may not end the loop yet: {reason}. Make them all pass."),
                ),
            );
        }
        tick_in_place(&self.desk.board.backlog.path, &[flight.task.identity()])?;
        flight.cancel.cancel();
        self.is_stirred = true;
        self.desk
            .notice("the agent has made the promise, and the checks are green")
    }

    /// The second round in a row that changes nothing ends the loop.
    pub fn idle_round(&mut self, flight: &mut Flight, failure: Failure) -> Result<()> {
        if !std::mem::replace(&mut flight.has_idled, true) {
            return self.fail(flight, failure);
        }
        let words = self.history(flight).summary.clone();
        self.block(
            flight,
            format!("two rounds in a row changed nothing; the last agent said: {words}"),
        )
    }
}

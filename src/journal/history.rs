//! What the events say of each task. A live run and a later reader fold them the same way.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use super::{Event, Record, Review, Work};
use crate::backlog::Backlog;
use crate::engine::{Role, Usage};
use crate::git::Oid;
use crate::verify::{Evidence, Failure};

const LEARNINGS_KEPT: usize = 20;

#[derive(Clone, Debug)]
pub struct Blocked {
    pub reason: String,
    /// Of the task as it stood. An edit since then reopens it.
    pub fingerprint: String,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// All attempts that were charged to the task.
    pub attempts: u32,
    /// Failed attempts since the task was last reopened.
    pub failures: u32,
    pub is_in_flight: bool,
    /// An attempt has started that `attempts` does not count yet.
    pub is_attempting: bool,
    pub work: Option<Work>,
    /// Why `work` was turned down. It stays until an agent has finished a fix.
    pub failure: Option<Failure>,
    pub blocked: Option<Blocked>,
    /// `work` has passed, and needs the user's approval; or has it.
    pub awaits_approval: bool,
    pub is_approved: bool,
    /// The command that its agent waits to have approved.
    pub held: Option<super::Held>,
    /// The user wants it done again, whatever the file and the branch say.
    pub is_reopened: bool,
    /// From `retry --note` or `reject --note`.
    pub note: Option<String>,
    /// The branch that holds work which has not landed.
    pub kept: Option<String>,
    /// No agent has worked since `kept` was made.
    pub is_kept_current: bool,
    /// The branch that it lands on.
    pub branch: Option<String>,
    pub landed: Option<Oid>,
    pub is_override: bool,
    /// The commit that broke its proof, and that commit's subject.
    pub broken_by: Option<(Oid, String)>,
    pub usage: Usage,
    pub summary: String,
    pub evidence: Option<Evidence>,
    /// Of the latest work.
    pub review: Option<Review>,
    /// Where each agent's brief and transcript are.
    pub folders: Vec<PathBuf>,
}

#[derive(Clone, Default)]
pub struct Histories {
    tasks: HashMap<String, History>,
    /// The latest lessons from tasks that landed, oldest first.
    pub learnings: VecDeque<String>,
    pub usage: Usage,
}

impl Histories {
    /// Folds `records`, and files each under the id that its task has in `backlog` today.
    pub fn replay(records: &[&Record], backlog: &Backlog) -> Histories {
        let mut histories = Histories::default();
        for (record, id) in records.iter().zip(ids_today(records, backlog)) {
            histories.apply(id, &record.event);
        }
        histories
    }

    pub fn get(&self, id: &str) -> Option<&History> {
        self.tasks.get(id)
    }

    pub fn entry(&mut self, id: &str) -> &mut History {
        self.tasks.entry(id.into()).or_default()
    }

    /// Moves histories from old ids to new ones, or to none.
    pub fn rename(&mut self, renames: &HashMap<String, Option<String>>) {
        let moved: Vec<_> = (renames.iter())
            .filter_map(|(old, new)| Some((self.tasks.remove(old)?, new.clone()?)))
            .collect();
        self.tasks
            .extend(moved.into_iter().map(|(history, id)| (id, history)));
    }

    /// Notes that no run is under way.
    pub fn ground(&mut self) {
        for history in self.tasks.values_mut() {
            (history.is_in_flight, history.is_attempting) = (false, false);
            history.held = None;
        }
    }

    pub fn apply(&mut self, id: Option<&str>, event: &Event) {
        match event {
            Event::AgentFinished { usage, .. } | Event::Reviewed { usage, .. } => {
                self.usage += *usage
            }
            Event::RunStarted(_) => {
                self.ground();
                // Every run tries the proofs again.
                self.tasks
                    .values_mut()
                    .for_each(|history| history.broken_by = None);
            }
            Event::RunEnded { .. } => self.ground(),
            _ => {}
        }
        let Some(id) = id else { return };
        let history = self.tasks.entry(id.into()).or_default();
        if let (Event::TaskLanded { .. }, Some(work)) = (event, &history.work) {
            self.learnings
                .retain(|known| !work.learnings.contains(known));
            self.learnings.extend(work.learnings.iter().cloned());
            self.learnings
                .drain(..self.learnings.len().saturating_sub(LEARNINGS_KEPT));
        }
        history.apply(event);
    }
}

/// For each record, today's id of the task that it is about.
pub fn ids_today<'a>(records: &[&'a Record], backlog: &'a Backlog) -> Vec<Option<&'a str>> {
    let known: Vec<_> = records
        .iter()
        .filter_map(|record| record.event.identity().cloned())
        .collect();
    let mut indices = backlog.recognise(&known).into_iter();
    let mut today = HashMap::new();
    let id_today = |record: &&'a Record| {
        let id = record.task.as_deref()?;
        if record.event.identity().is_some() {
            today.insert(id, indices.next().flatten());
        }
        Some(backlog.tasks[(*today.get(id)?)?].id.as_str())
    };
    records.iter().map(id_today).collect()
}

impl History {
    fn apply(&mut self, event: &Event) {
        match event {
            Event::TaskPicked { branch, .. } => {
                if self.blocked.take().is_some() {
                    self.failures = 0;
                }
                if self.landed.take().is_some() {
                    *self = History {
                        is_reopened: self.is_reopened,
                        note: self.note.take(),
                        attempts: self.attempts,
                        usage: self.usage,
                        folders: std::mem::take(&mut self.folders),
                        ..History::default()
                    };
                }
                self.is_in_flight = true;
                self.branch = Some(branch.clone());
            }
            Event::AttemptStarted { role, folder, .. } => {
                self.is_attempting = *role == Role::Implement;
                self.folders.push(folder.clone());
            }
            Event::AgentFinished {
                work,
                usage,
                counts,
            } => {
                self.attempts += u32::from(*counts);
                self.is_attempting = false;
                self.usage += *usage;
                self.summary.clone_from(&work.summary);
                self.failure.take_if(|_| work.is_finished);
                self.work = Some(work.clone());
                (self.awaits_approval, self.is_approved) = (false, false);
                (self.review, self.is_kept_current) = (None, false);
            }
            Event::CommandHeld(held) => self.held = Some(held.clone()),
            Event::CommandAnswered(answer) => drop(self.held.take_if(|held| held.id == answer.id)),
            Event::CommandReleased => self.held = None,
            Event::Checked(evidence) => self.evidence = Some(evidence.clone()),
            Event::ReviewStarted { folder } => self.folders.push(folder.clone()),
            Event::Reviewed { review, usage } => {
                self.usage += *usage;
                self.review.clone_from(review);
            }
            Event::AttemptFailed(failure) => {
                self.failures += 1;
                self.failure = Some(failure.clone());
            }
            Event::TaskApproved { .. } => {
                self.is_approved = std::mem::take(&mut self.awaits_approval)
            }
            Event::TaskInterrupted { kept } | Event::ApprovalNeeded { kept } => {
                self.awaits_approval = matches!(event, Event::ApprovalNeeded { .. });
                self.is_in_flight = false;
                (self.kept, self.is_kept_current) = (kept.clone(), true);
            }
            Event::TaskBlocked {
                reason,
                kept,
                fingerprint,
            } => {
                self.is_in_flight = false;
                (self.kept, self.is_kept_current) = (kept.clone(), true);
                self.blocked = Some(Blocked {
                    reason: reason.clone(),
                    fingerprint: fingerprint.clone(),
                });
            }
            Event::TaskLanded {
                commit,
                is_override,
                ..
            } => {
                self.forget_work();
                (self.is_in_flight, self.is_reopened) = (false, false);
                (self.blocked, self.note) = (None, None);
                self.landed = Some(commit.clone());
                self.is_override = *is_override;
            }
            Event::TaskReopened { note, was_done, .. } => {
                self.is_reopened |= was_done;
                // Advice is for an implementer, even if the work had passed.
                if let Some(work) = self
                    .work
                    .as_mut()
                    .filter(|_| note.is_some() || self.awaits_approval)
                {
                    (work.is_finished, self.awaits_approval) = (false, false);
                }
                self.blocked = None;
                self.failures = 0;
                self.note = note.clone().or(self.note.take());
            }
            Event::TaskRejected { note, .. } => {
                if let Some(work) = self.work.as_ref().filter(|_| self.awaits_approval) {
                    self.blocked = Some(Blocked {
                        reason: String::new(),
                        fingerprint: work.fingerprint.clone(),
                    });
                }
                self.forget_work();
                // To reject a rework is to keep what had landed.
                if std::mem::take(&mut self.is_reopened) {
                    self.blocked = None;
                }
                self.note = note.clone().or(self.note.take());
                if let Some(blocked) = &mut self.blocked {
                    let note = note
                        .as_ref()
                        .map_or(String::new(), |note| format!(": {note}"));
                    blocked.reason = format!("you rejected its work{note}");
                }
            }
            Event::ProofBroken {
                broken_by, subject, ..
            } => {
                self.broken_by = Some((broken_by.clone(), subject.clone()));
            }
            _ => {}
        }
    }

    fn forget_work(&mut self) {
        (self.awaits_approval, self.is_approved) = (false, false);
        (self.work, self.failure, self.kept) = (None, None, None);
        self.failures = 0;
    }
}

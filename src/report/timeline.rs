//! Each run over time: what every worker did, and when money was spent.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::narration::destination;
use crate::backlog::Backlog;
use crate::engine::Usage;
use crate::journal::{Entry, Event, Outcome, Start, ids_today};

/// Times are milliseconds since 1970.
#[derive(Serialize)]
pub struct Run {
    /// Of its first entry in the journal.
    pub number: i64,
    pub branch: String,
    pub engine: String,
    pub workers: usize,
    pub started: i64,
    /// The time of its latest event.
    pub ended: i64,
    /// `None` if it is under way, or was killed.
    pub outcome: Option<Outcome>,
    pub landed: usize,
    pub blocked: usize,
    pub usage: Usage,
}

#[derive(Serialize)]
pub struct Timeline {
    pub run: Run,
    pub spans: Vec<Span>,
    pub spending: Vec<Spent>,
    /// For each task in hand, the place of its unfinished span.
    #[serde(skip)]
    open: HashMap<String, usize>,
    /// The journal names no workers, so each agent is given the first lane that is free.
    #[serde(skip)]
    lanes: HashMap<String, usize>,
}

#[derive(Serialize)]
pub struct Span {
    pub task: String,
    pub lane: usize,
    pub stage: Stage,
    pub from: i64,
    /// `None` if the journal has no end for it.
    pub to: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Agent,
    Checks,
    Review,
    /// Waiting for an engine that is paused. It lies over the span of the agent or the reviewer.
    Limit,
}

#[derive(Serialize)]
pub struct Spent {
    pub time: i64,
    pub task: String,
    pub usage: Usage,
}

impl Timeline {
    /// One for each run in `entries`, oldest first.
    pub fn all(entries: &[Entry], backlog: &Backlog) -> Vec<Timeline> {
        let records: Vec<_> = entries.iter().map(|entry| &entry.record).collect();
        let (mut all, mut under_way) = (Vec::new(), HashMap::new());
        for (entry, id) in entries.iter().zip(ids_today(&records, backlog)) {
            let (record, time) = (&entry.record, entry.record.time.as_millisecond());
            if let Event::RunStarted(start) = &record.event {
                under_way.insert(&entry.branch, all.len());
                all.push(Timeline::new(entry.number, start, time));
            }
            if let Some(&place) = under_way.get(&entry.branch) {
                let task = id.or(record.task.as_deref()).unwrap_or_default();
                all[place].apply(task, &record.event, time);
            }
            if let Event::RunEnded { .. } = record.event {
                under_way.remove(&entry.branch);
            }
        }
        all
    }

    /// What is being done to `task`, if the run is still under way.
    pub fn open_span(&self, task: &str) -> Option<&Span> {
        self.open.get(task).map(|&place| &self.spans[place])
    }

    fn new(number: i64, start: &Start, time: i64) -> Timeline {
        Timeline {
            run: Run {
                number,
                branch: destination(&start.branch).into(),
                engine: start.engine.clone(),
                workers: start.workers,
                started: time,
                ended: time,
                outcome: None,
                landed: 0,
                blocked: 0,
                usage: Usage::default(),
            },
            spans: Vec::new(),
            spending: Vec::new(),
            open: HashMap::new(),
            lanes: HashMap::new(),
        }
    }

    fn apply(&mut self, task: &str, event: &Event, time: i64) {
        match event {
            // A person may decide these long after the run was killed.
            Event::TaskReopened { .. }
            | Event::TaskRejected { .. }
            | Event::TaskApproved { .. } => return,
            Event::AttemptStarted { .. } => self.begin(task, Stage::Agent, time),
            Event::ChecksStarted => self.begin(task, Stage::Checks, time),
            Event::ReviewStarted { .. } => self.begin(task, Stage::Review, time),
            Event::EnginePaused {
                until: Some(until), ..
            } => self.add(task, Stage::Limit, time, Some(until.as_millisecond())),
            Event::AgentFinished { usage, .. } | Event::Reviewed { usage, .. } => {
                self.end(task, time);
                self.run.usage += *usage;
                let (task, usage) = (task.into(), *usage);
                self.spending.push(Spent { time, task, usage });
            }
            Event::TaskLanded { .. } => {
                self.end(task, time);
                self.run.landed += 1;
            }
            Event::TaskBlocked { .. } => {
                self.end(task, time);
                self.run.blocked += 1;
            }
            Event::Checked(_)
            | Event::ApprovalNeeded { .. }
            | Event::Conflicted { .. }
            | Event::Merged { .. }
            | Event::AttemptFailed(_)
            | Event::TaskInterrupted { .. } => self.end(task, time),
            Event::RunEnded { outcome, .. } => self.run.outcome = Some(*outcome),
            _ => {}
        }
        self.run.ended = time;
    }

    fn begin(&mut self, task: &str, stage: Stage, time: i64) {
        self.end(task, time);
        if stage == Stage::Agent {
            let open = self.open.values().map(|&place| &self.spans[place]);
            let agents = open.filter(|span| span.stage == Stage::Agent);
            let busy: HashSet<_> = agents.map(|span| span.lane).collect();
            let free = (0..busy.len()).find(|lane| !busy.contains(lane));
            self.lanes.insert(task.into(), free.unwrap_or(busy.len()));
        }
        self.open.insert(task.into(), self.spans.len());
        self.add(task, stage, time, None);
    }

    fn add(&mut self, task: &str, stage: Stage, from: i64, to: Option<i64>) {
        self.spans.push(Span {
            task: task.into(),
            lane: self.lanes.get(task).copied().unwrap_or(0),
            stage,
            from,
            to,
        });
    }

    fn end(&mut self, task: &str, time: i64) {
        let Some(place) = self.open.remove(task) else {
            return;
        };
        self.spans[place].to = Some(time);
        // Another engine may have stood in before the limit was over.
        for span in &mut self.spans[place..] {
            if span.stage == Stage::Limit && span.task == task {
                span.to = span.to.min(Some(time));
            }
        }
    }
}

//! Everything that is known of each task, as data for any view to show.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::log::ending;
use super::narration::{destination, task_name};
use super::status::{Status, TaskStatus};
use crate::backlog::{Backlog, Task};
use crate::engine::{CriterionAnswer, Role, Usage};
use crate::git::Repo;
use crate::journal::{Event, History, Journal, Outcome, Record, Review, ids_today};
use crate::run::{self, Board, Past, State};
use crate::text::{self, quoted};
use crate::verify::{Evidence, Failure, Grade};

#[derive(Serialize)]
pub struct Report {
    pub project: String,
    pub task_file: String,
    pub branch: Option<String>,
    pub time: Timestamp,
    pub is_running: bool,
    /// How the latest run ended, or that it has not, as a sentence.
    pub last_run: String,
    pub usage: Usage,
    /// Tasks that agents worked on without reporting a cost, so that `usage` lacks theirs.
    pub unpriced_tasks: usize,
    /// What needs a person, most urgent first.
    pub attention: Vec<Concern>,
    pub tasks: Vec<Dossier>,
}

#[derive(Serialize)]
pub struct Concern {
    /// The id of the task, unless it is about the run.
    pub task: Option<String>,
    /// The task by its name, or the run.
    pub subject: String,
    /// Work is held up until someone acts. Otherwise it only deserves a look.
    pub is_blocking: bool,
    pub text: String,
    /// What a person can type about it.
    pub commands: Vec<String>,
}

#[derive(Serialize)]
pub struct Dossier {
    pub id: String,
    pub title: String,
    pub description: String,
    pub status: State,
    pub depends_on: Vec<String>,
    pub commit: Option<String>,
    /// Why it is blocked, or why it needs a look though it is done.
    pub reason: Option<String>,
    /// The branch that holds work which has not landed.
    pub kept: Option<String>,
    /// The agent's own words, which prove nothing.
    pub summary: String,
    pub criteria: Vec<Criterion>,
    /// From the latest checks.
    pub evidence: Option<Evidence>,
    /// Of the latest work.
    pub review: Option<Review>,
    pub attempts: Vec<Attempt>,
    pub usage: Usage,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Criterion {
    pub text: String,
    /// `None` if no reviewer answered it.
    pub met: Option<bool>,
    pub evidence: String,
}

/// An agent's turn, with the checks and the review that followed it.
#[derive(Serialize)]
pub struct Attempt {
    pub number: u32,
    pub role: Role,
    pub started: Timestamp,
    pub seconds: f64,
    pub usage: Usage,
    pub failure: Option<Failure>,
    pub has_landed: bool,
    /// Holds the brief and the transcripts.
    pub folder: PathBuf,
}

impl Report {
    /// Of the latest run's branch. `place` is the options that find the task file.
    pub fn read(repo: &Repo, backlog: Backlog, place: &str) -> Result<Report> {
        let past = Past::select(repo, &backlog, Journal::with_evidence)?;
        let board = Board::latest(repo, backlog, &past)?;
        Ok(Report::of(repo, &board, &past, place))
    }

    /// `past` must have the evidence of the checks.
    pub fn of(repo: &Repo, board: &Board, past: &Past, place: &str) -> Report {
        let status = Status::of(board, run::is_held(repo, &board.branch));
        let records = past.lineage(&board.branch);
        let mut attempts = attempts(&records, &board.backlog);
        let (last_run, trouble) = last_run(&records, status.is_running, place);
        let (mut attention, mut tasks) = (Vec::from_iter(trouble), Vec::new());
        for (task, status) in board.backlog.tasks.iter().zip(&status.tasks) {
            let history = board.history(&task.id);
            let attempts = attempts.remove(task.id.as_str()).unwrap_or_default();
            let dossier = Dossier::new(task, status, history, attempts);
            attention.extend(dossier.concerns(history, place));
            tasks.push(dossier);
        }
        attention.sort_by_key(|concern| !concern.is_blocking);
        let project = repo.root.file_name().unwrap_or_default();
        Report {
            project: project.to_string_lossy().into(),
            task_file: run::source_name(repo, &board.backlog),
            branch: status.branch.map(|branch| destination(branch).into()),
            time: Timestamp::now(),
            is_running: status.is_running,
            last_run,
            usage: status.usage,
            unpriced_tasks: status.unpriced_tasks(),
            attention,
            tasks,
        }
    }
}

/// How the latest run stands, and the concern if it was cut short.
fn last_run(records: &[&Record], is_running: bool, place: &str) -> (String, Option<Concern>) {
    let mut events = records.iter().rev().map(|record| &record.event);
    let last = events.find(|event| matches!(event, Event::RunStarted(_) | Event::RunEnded { .. }));
    let (sentence, is_cut_short) = match last {
        _ if is_running => ("A run is under way.".into(), false),
        None => ("No run has worked on these tasks yet.".into(), false),
        Some(Event::RunEnded { outcome, reason }) => (
            match reason {
                Some(reason) => format!("The last run {}: {reason}", ending(*outcome)),
                None => format!("The last run {}.", ending(*outcome)),
            },
            reason.is_some() || *outcome == Outcome::Interrupted,
        ),
        Some(_) => ("The last run was killed before its end.".into(), true),
    };
    let concern = is_cut_short.then(|| Concern {
        task: None,
        subject: "The run".into(),
        is_blocking: true,
        text: sentence.clone(),
        commands: vec![format!("ralph run{place}")],
    });
    (sentence, concern)
}

fn attempts<'a>(records: &[&'a Record], backlog: &'a Backlog) -> HashMap<&'a str, Vec<Attempt>> {
    let mut all: HashMap<_, Vec<Attempt>> = HashMap::new();
    // The time between two runs belongs to no attempt.
    let mut timed = HashSet::new();
    for (record, id) in records.iter().zip(ids_today(records, backlog)) {
        if let Event::RunStarted(_) = record.event {
            timed.clear();
        }
        let Some(id) = id else { continue };
        let attempts = all.entry(id).or_default();
        if let Event::AttemptStarted {
            role,
            attempt,
            folder,
        } = &record.event
        {
            timed.insert(id);
            attempts.push(Attempt {
                number: *attempt,
                role: *role,
                started: record.time,
                seconds: 0.0,
                usage: Usage::default(),
                failure: None,
                has_landed: false,
                folder: folder.clone(),
            });
        }
        let Some(attempt) = attempts.last_mut() else {
            continue;
        };
        match &record.event {
            Event::AgentFinished { usage, .. } | Event::Reviewed { usage, .. } => {
                attempt.usage += *usage;
            }
            Event::AttemptFailed(failure) => attempt.failure = Some(failure.clone()),
            Event::TaskLanded { .. } => attempt.has_landed = true,
            Event::Checked(_) => {}
            Event::TaskBlocked { .. }
            | Event::TaskInterrupted { .. }
            | Event::ApprovalNeeded { .. } => {
                timed.remove(id);
            }
            _ => continue,
        }
        if timed.contains(id) {
            let time = record.time.duration_since(attempt.started);
            attempt.seconds = time.as_secs_f64().max(0.0);
        }
    }
    all
}

impl Dossier {
    fn new(task: &Task, status: &TaskStatus, history: &History, attempts: Vec<Attempt>) -> Dossier {
        let answers = history.review.as_ref().map(|review| &review.criteria[..]);
        Dossier {
            id: task.id.clone(),
            title: task.title.clone(),
            description: task.description.clone(),
            status: status.status,
            depends_on: task.depends_on.clone(),
            commit: status.commit.map(Into::into),
            reason: status.reason.clone(),
            kept: history.kept.clone(),
            summary: history.summary.clone(),
            criteria: answered(&task.criteria, answers.unwrap_or_default()),
            evidence: history.evidence.clone(),
            review: history.review.clone(),
            attempts,
            usage: history.usage,
        }
    }

    fn concerns(&self, history: &History, place: &str) -> Vec<Concern> {
        // An answer that is typed late must not be taken for one to another question.
        let meaning = |verb: &str| match (verb, &history.held, self.status) {
            ("logs" | "retry", ..) => String::new(),
            (_, Some(held), _) => format!(" --command {}", held.id),
            ("approve", _, State::Blocked) => " --override".into(),
            _ => " --work".into(),
        };
        let concern = |is_blocking, text: String, verbs: &[&str]| Concern {
            task: Some(self.id.clone()),
            subject: task_name(&self.id, &self.title),
            is_blocking,
            text,
            commands: (verbs.iter())
                .map(|verb| format!("ralph {verb} {}{}{place}", quoted(&self.id), meaning(verb)))
                .collect(),
        };
        let mut concerns = Vec::from_iter(self.reason.clone().map(|reason| match self.status {
            State::Blocked if self.kept.is_some() => {
                concern(true, reason, &["logs", "retry", "approve", "reject"])
            }
            State::Done if history.broken_by.is_none() => concern(false, reason, &["logs"]),
            _ => concern(true, reason, &["logs", "retry"]),
        }));
        if self.status == State::AwaitingApproval {
            let passed = "its work has passed, and lands when you approve it";
            let text = self.reason.clone().unwrap_or(passed.into());
            return vec![concern(true, text, &["logs", "approve", "reject"])];
        }
        let Some(evidence) = self
            .evidence
            .as_ref()
            .filter(|_| self.status == State::Done)
        else {
            return concerns;
        };
        let findings = (evidence.findings.iter())
            .map(|finding| format!("landed with an integrity finding: {}", finding.message));
        let unchecked = (evidence.checks.iter())
            .filter(|check| check.grade == Grade::NotRun)
            .map(ToString::to_string);
        let flaky = (!evidence.flaky.is_empty())
            .then(|| format!("flaky: {}", text::some_of(&evidence.flaky, 5)));
        let remarks: Vec<_> = unchecked.chain(flaky).chain(findings).collect();
        concerns.extend(
            (!remarks.is_empty()).then(|| concern(false, text::some_of(&remarks, 4), &["logs"])),
        );
        concerns
    }
}

/// Pairs criteria with answers by their words. An answer in other words is listed as the reviewer
/// put it, since a guess could show evidence under a criterion that was never reviewed.
fn answered(criteria: &[String], answers: &[CriterionAnswer]) -> Vec<Criterion> {
    let words = |text: &str| -> String {
        let is_formatting = |c: &char| c.is_whitespace() || "`*\"'".contains(*c);
        let text = text.trim_end().trim_end_matches('.').to_lowercase();
        text.chars().filter(|c| !is_formatting(c)).collect()
    };
    let paired = |text: &String, answer: Option<&CriterionAnswer>| Criterion {
        text: text.clone(),
        met: answer.map(|answer| answer.met),
        evidence: answer.map_or(String::new(), |answer| answer.evidence.clone()),
    };
    let mut left: Vec<_> = (answers.iter())
        .map(|answer| (words(&answer.criterion), answer))
        .collect();
    let mut listed = Vec::new();
    for text in criteria {
        let wanted = words(text);
        let place = left.iter().position(|(words, _)| *words == wanted);
        listed.push(paired(text, place.map(|place| left.remove(place).1)));
    }
    listed.extend(left.into_iter().map(|(_, answer)| {
        let text = format!("In the reviewer's words: {}", answer.criterion);
        paired(&text, Some(answer))
    }));
    listed
}

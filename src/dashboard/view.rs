//! The journal folded into what the page shows. Only new entries are read again.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::http::{Reply, json};
use super::{Site, lock};
use crate::engine::Usage;
use crate::journal::{Entry, Held, Journal, Record, ids_today};
use crate::report::{Concern, Dossier, Outlook, Report, Run, Span, Timeline};
use crate::run::{self, Board, Past, State};
use crate::text;

#[derive(Default)]
pub struct Views {
    latest: Mutex<Option<View>>,
    /// Apart from the view, so that events reach the page while the view is being made.
    focus: Mutex<Option<Focus>>,
}

/// Which task file and branch the page shows.
#[derive(Clone)]
struct Focus {
    source: String,
    file: PathBuf,
    branch: String,
}

pub struct View {
    pub board: Board,
    pub past: Past,
    report: Report,
    timelines: Vec<Timeline>,
    why_off: Option<String>,
    /// What it was made from.
    read: i64,
    last_source: Option<String>,
    file_stamp: String,
    stamp: String,
}

impl Site {
    /// Calls `show` with a view that is up to date.
    pub fn view<T>(&self, show: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let mut latest = lock(&self.views.latest);
        let view = self.refresh(latest.take());
        let view = view.inspect_err(|_| *lock(&self.views.focus) = None)?;
        show(latest.insert(view))
    }

    /// The journal of the task file that the page shows, once a run has made one.
    pub fn journal(&self) -> Result<Option<Journal>> {
        let source = lock(&self.views.focus).clone().map(|focus| focus.source);
        Journal::existing(&self.repo, &source.unwrap_or_default())
    }

    /// Changes with all that a view depends on, other than the journal.
    pub fn stamp(&self) -> String {
        let Some(Focus { file, branch, .. }) = lock(&self.views.focus).clone() else {
            // There is no file to watch, so look for one each second.
            return jiff::Timestamp::now().as_second().to_string();
        };
        let repo = &self.repo;
        let files = [
            file,
            repo.git_dir.join("HEAD"),
            repo.git_dir.join("logs/HEAD"),
            repo.common_dir.join("refs/heads").join(&branch),
        ];
        let switches = (run::is_held(repo, &branch), run::why_off(repo));
        let files = files.map(|path| file_stamp(&path));
        text::digest(format!("{files:?}{switches:?}"))
    }

    fn refresh(&self, old: Option<View>) -> Result<View> {
        // Stamps are taken before what they stand for is read, so that no change is missed.
        let (repo, stamp) = (&self.repo, self.stamp());
        let (read, has_news) = match self.journal()? {
            Some(journal) => {
                let known = old.as_ref().map_or(0, |old| old.read);
                (journal.end()?, journal.has_news_after(known)?)
            }
            None => (0, false),
        };
        let old = match old.filter(|old| old.read <= read) {
            Some(old) if !has_news && old.stamp == stamp => return Ok(View { read, ..old }),
            old => old,
        };
        let last_source = Journal::last_source(repo)?;
        let file_stamp = (old.as_ref()).map_or(String::new(), |old| {
            self::file_stamp(&old.board.backlog.path)
        });
        let backlog = match &old {
            Some(old) if old.file_stamp == file_stamp && old.last_source == last_source => {
                old.board.backlog.clone()
            }
            _ => self.target.backlog(Some(repo))?.0,
        };
        let source = run::source_name(repo, &backlog);
        let old = old.filter(|old| old.report.task_file == source);
        let (mut past, after) = old.map_or_else(Default::default, |old| (old.past, old.read));
        if let Some(journal) = Journal::existing(repo, &source)? {
            (past.0).extend(journal.news_between(after, read + 1, u32::MAX)?);
        }
        let board = Board::latest(repo, backlog, &past)?;
        *lock(&self.views.focus) = Some(Focus {
            source,
            file: board.backlog.path.clone(),
            branch: board.branch.clone(),
        });
        Ok(View {
            report: Report::of(repo, &board, &past, &self.place),
            timelines: Timeline::all(&past.0, &board.backlog),
            why_off: run::why_off(repo),
            board,
            past,
            read,
            last_source,
            file_stamp,
            stamp,
        })
    }
}

fn file_stamp(path: &Path) -> String {
    let marks = (path.metadata().ok()).map(|it| (it.ino(), it.len(), it.modified().ok()));
    format!("{marks:?}")
}

#[derive(Serialize)]
struct Overview<'a> {
    project: &'a str,
    task_file: &'a str,
    branch: Option<&'a str>,
    last_run: &'a str,
    is_running: bool,
    why_off: Option<&'a str>,
    /// When the outlook was worked out.
    time: i64,
    usage: Usage,
    unpriced_tasks: usize,
    attention: &'a [Concern],
    outlook: Outlook,
    runs: Vec<&'a Run>,
    /// The latest run's waits for an engine that are not over.
    limits: Vec<&'a Span>,
    tasks: Vec<Row<'a>>,
    /// What each node waits for. Nodes beyond the tasks are milestones between groups.
    prerequisites: Vec<&'a [usize]>,
    order: &'a [usize],
}

#[derive(Serialize)]
struct Row<'a> {
    id: &'a str,
    title: &'a str,
    status: State,
    attempts: u32,
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    doing: Option<&'a Span>,
    /// The command that its agent waits to have approved, with nothing in it hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    held: Option<Held>,
}

#[derive(Serialize)]
struct Numbered<'a> {
    number: i64,
    #[serde(flatten)]
    record: &'a Record,
}

impl View {
    pub fn board(&self) -> Result<Reply> {
        let (report, graph) = (&self.report, &self.board.backlog.graph);
        let is_shown = |it: &&Timeline| Some(&it.run.branch) == report.branch.as_ref();
        let latest = self.timelines.iter().rfind(is_shown);
        let live = latest.filter(|_| report.is_running);
        let time = report.time.as_millisecond();
        let row = |task| Row::of(task, &self.board, live);
        json(&Overview {
            project: &report.project,
            task_file: &report.task_file,
            branch: report.branch.as_deref(),
            last_run: &report.last_run,
            is_running: report.is_running,
            why_off: self.why_off.as_deref(),
            time,
            usage: report.usage,
            unpriced_tasks: report.unpriced_tasks,
            attention: &report.attention,
            outlook: Outlook::of(&self.board, report, latest.map_or(1, |it| it.run.workers)),
            runs: self.timelines.iter().map(|it| &it.run).collect(),
            limits: (live.iter().flat_map(|it| &it.spans))
                .filter(|span| span.to > Some(time))
                .collect(),
            tasks: report.tasks.iter().map(row).collect(),
            prerequisites: (0..graph.node_count())
                .map(|node| graph.prerequisites(node))
                .collect(),
            order: graph.order(),
        })
    }

    /// A task's dossier, and its entries in every run.
    pub fn task(&self, id: &str) -> Result<Reply> {
        let dossier = &self.report.tasks[self.board.find(id)?];
        let records: Vec<_> = self.past.0.iter().map(|entry| &entry.record).collect();
        let entries = (self.past.0.iter()).zip(ids_today(&records, &self.board.backlog));
        let entries: Vec<_> = entries
            .filter(|(_, id)| *id == Some(&dossier.id))
            .map(|(Entry { number, record, .. }, _)| Numbered {
                number: *number,
                record,
            })
            .collect();
        json(&json!({"dossier": dossier, "entries": entries}))
    }

    pub fn run(&self, number: i64) -> Result<Reply> {
        let found = self.timelines.iter().find(|it| it.run.number == number);
        json(found.with_context(|| format!("the journal has no run {number}"))?)
    }
}

impl<'a> Row<'a> {
    fn of(task: &'a Dossier, board: &Board, live: Option<&'a Timeline>) -> Row<'a> {
        let history = board.history(&task.id);
        Row {
            id: &task.id,
            title: &task.title,
            status: task.status,
            attempts: history.attempts,
            cost_usd: task.usage.cost_usd,
            doing: live.and_then(|timeline| timeline.open_span(&task.id)),
            held: history.held.clone().map(|held| Held {
                command: text::visible(&held.command),
                ..held
            }),
        }
    }
}

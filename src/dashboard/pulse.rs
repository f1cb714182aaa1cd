//! What has happened since the page last asked. The page keeps the cursor, so a lost connection
//! loses nothing.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::Site;
use super::http::{Query, Reply, json};
use crate::journal::{Entry, Journal};
use crate::report::{Line, epilogue, narrate};

const LOOK_EVERY: Duration = Duration::from_millis(30);
/// Then the page is told that nothing has happened, and asks again.
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const LINES: u32 = 200;

#[derive(Serialize)]
struct Told {
    number: i64,
    time: Timestamp,
    task: Option<String>,
    #[serde(flatten)]
    line: Line,
}

/// Answers as soon as there is an entry after `after`, or the stamp is no longer `stamp`.
pub fn wait(site: &Site, query: &Query) -> Result<Reply> {
    let after: i64 = query.required("after")?;
    let known: Option<String> = query.optional("stamp")?;
    let may_wait = query.optional("wait")?.unwrap_or(true);
    let (started, mut journal) = (Instant::now(), None);
    let (newest, stamp) = loop {
        if journal.is_none() {
            journal = site.journal()?;
        }
        let newest = journal.as_ref().map_or(Ok(0), Journal::end)?;
        let stamp = site.stamp();
        let has_changed = newest != after || known.as_ref() != Some(&stamp);
        let is_due = has_changed || !may_wait || started.elapsed() > LONGEST_WAIT;
        if is_due || !site.cancel.sleep(LOOK_EVERY) {
            break (newest, stamp);
        }
    };
    let mut is_stale = known.as_ref() != Some(&stamp) || newest < after;
    let (mut news, mut steps) = (Vec::new(), Vec::new());
    if let Some(journal) = journal {
        is_stale |= journal.has_news_after(after)?;
        news = told(journal.news_between(after, newest + 1, LINES)?);
        steps = told(journal.steps_between(after, newest + 1, LINES)?);
    }
    json(&json!({
        "after": newest, "stamp": stamp, "is_stale": is_stale, "news": news, "steps": steps,
    }))
}

/// The last steps before `before` of the agent that began with entry `entry`.
pub fn steps(site: &Site, query: &Query) -> Result<Reply> {
    let journal = site.journal()?.context("no run has started yet")?;
    let before = query.optional("before")?.unwrap_or(i64::MAX);
    let steps = journal.steps_of(query.required("entry")?, before, LINES)?;
    json(&json!({"has_earlier": steps.len() == LINES as usize, "steps": told(steps)}))
}

fn told(entries: Vec<Entry>) -> Vec<Told> {
    let tell = |mut entry: Entry| {
        // The page makes a link of the id, so the line must not have it too.
        let task = entry.record.task.take();
        Some(Told {
            number: entry.number,
            time: entry.record.time,
            task,
            line: narrate(&entry.record).or_else(|| epilogue(&entry.record))?,
        })
    };
    entries.into_iter().filter_map(tell).collect()
}

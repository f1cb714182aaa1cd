//! The events of all runs, in SQLite under the repository's git directory.

mod command;
mod event;
mod history;
mod window;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::{Connection, params};
use rusqlite_migration::{M, Migrations};

pub use command::{Answer, Decision, Held};
pub use event::{Counts, Event, Origin, Outcome, Record, Review, Start, Work};
pub use history::{Blocked, Histories, History, ids_today};

use crate::git::Repo;

const MIGRATIONS: &[M] = &[M::up(include_str!("../../assets/journal/1.sql"))];

/// Leaves out what an agent causes by the thousand, and what no state follows from. A query that
/// has these very words uses the index of news, and so does not read the rest.
const IS_NEWS: &str = "type NOT IN ('step', 'command_judged')";

/// How much a reader wants. Each has all that those before it have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    News,
    /// With the verdict on each of the agents' commands.
    Commands,
    Steps,
}

/// The events about one task file.
pub struct Journal {
    connection: Connection,
    source: String,
    path: PathBuf,
}

/// A record as stored.
#[derive(Clone)]
pub struct Entry {
    pub number: i64,
    pub branch: String,
    pub record: Record,
}

fn path(repo: &Repo) -> PathBuf {
    repo.state_dir().join("journal.db")
}

impl Journal {
    pub fn open(repo: &Repo, source: &str) -> Result<Journal> {
        let path = path(repo);
        let connection = connect(&path).with_context(|| failure(&path))?;
        Ok(Journal {
            connection,
            source: source.into(),
            path,
        })
    }

    /// Like `open`, for a command that must leave no trace where no run has been.
    pub fn existing(repo: &Repo, source: &str) -> Result<Option<Journal>> {
        path(repo)
            .exists()
            .then(|| Journal::open(repo, source))
            .transpose()
    }

    /// The task file of the latest run.
    pub fn last_source(repo: &Repo) -> Result<Option<String>> {
        let Some(journal) = Journal::existing(repo, "")? else {
            return Ok(None);
        };
        let query = "SELECT source FROM events ORDER BY number DESC LIMIT 1";
        let mut query = journal.connection.prepare(query)?;
        Ok(query.query_map([], |row| row.get(0))?.next().transpose()?)
    }

    pub fn append(&self, branch: &str, record: &Record) -> Result<i64> {
        let insert = "INSERT INTO events (source, branch, record) VALUES (?, ?, ?)";
        let values = params![self.source, branch, serde_json::to_string(record)?];
        let mut insert = self.connection.prepare_cached(insert)?;
        insert.insert(values).with_context(|| failure(&self.path))
    }

    /// The first few entries after number `after`, for a reader that must not hold them all.
    pub fn page_after(&self, after: i64, detail: Detail) -> Result<Vec<Entry>> {
        let only = match detail {
            Detail::News => IS_NEWS,
            Detail::Commands => "type != 'step'",
            Detail::Steps => "1",
        };
        self.select_some(only, after, "LIMIT 500")
    }

    /// The entries that the state of tasks and branches follows from.
    pub fn milestones(&self) -> Result<Vec<Entry>> {
        let evidence = "'checks_started', 'checked', 'review_started'";
        self.select(&format!("{IS_NEWS} AND type NOT IN ({evidence})"), 0)
    }

    /// The milestones, and what the checks found.
    pub fn with_evidence(&self) -> Result<Vec<Entry>> {
        self.select(IS_NEWS, 0)
    }

    /// The entries that have an [`Event::identity`].
    pub fn namings(&self) -> Result<Vec<Entry>> {
        let types = "'task_picked', 'task_reopened', 'task_rejected', 'task_approved'";
        self.select(&format!("{IS_NEWS} AND type IN ({types})"), 0)
    }

    /// What the user has decided about tasks since entry number `after`.
    pub fn decisions_after(&self, after: i64) -> Result<Vec<Entry>> {
        self.select(
            "type IN ('task_reopened', 'task_rejected', 'task_approved')",
            after,
        )
    }

    /// The number of the last entry about any task file.
    pub fn end(&self) -> Result<i64> {
        let query = "SELECT coalesce(max(number), 0) FROM events";
        let mut query = self.connection.prepare_cached(query)?;
        Ok(query.query_row([], |row| row.get(0))?)
    }

    /// The first answer after entry number `after` for the held command `id`.
    pub fn answer_to(&self, id: &str, after: i64) -> Result<Option<Answer>> {
        let mut query = self.connection.prepare_cached(
            "SELECT record FROM events WHERE number > ? AND type = 'command_answered'
             AND record ->> 'id' = ? ORDER BY number",
        )?;
        let mut records = query.query_map(params![after, id], |row| row.get::<_, String>(0))?;
        let record = records.next().transpose()?;
        Ok(record.map(|it| serde_json::from_str(&it)).transpose()?)
    }

    fn select(&self, condition: &str, after: i64) -> Result<Vec<Entry>> {
        self.select_some(condition, after, "")
    }

    fn select_some(&self, condition: &str, after: i64, limit: &str) -> Result<Vec<Entry>> {
        (|| {
            let mut query = self.connection.prepare_cached(&format!(
                "SELECT number, branch, record FROM events
                 WHERE source = ? AND number > ? AND {condition} ORDER BY number {limit}"
            ))?;
            let entries = query.query_and_then(params![self.source, after], |row| {
                anyhow::Ok(Entry {
                    number: row.get(0)?,
                    branch: row.get(1)?,
                    record: serde_json::from_str(row.get_ref(2)?.as_str()?)?,
                })
            })?;
            entries.collect::<Result<_>>()
        })()
        .with_context(|| failure(&self.path))
    }
}

fn connect(path: &Path) -> Result<Connection> {
    // Two first runs at once must not both set the file up.
    let lock = crate::workspace::lock_file(&path.with_extension("lock"))?;
    lock.lock()?;
    let mut connection = Connection::open(path)?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    // A power cut may lose the last events. Git has what landed.
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
    // No migration, since it changes nothing for an older Ralph that shares the file.
    connection.execute_batch(&format!(
        "CREATE INDEX IF NOT EXISTS news ON events (source, number) WHERE {IS_NEWS}"
    ))?;
    Ok(connection)
}

fn failure(path: &Path) -> String {
    format!(
        "cannot use the journal {}\nhelp: if a newer Ralph wrote it, upgrade; if it is damaged, \
         move it away, and Ralph will find what has landed in git",
        path.display()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_is_read_without_a_look_at_any_step() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.db");
        let journal = Journal {
            connection: connect(&path).unwrap(),
            source: "prd.json".into(),
            path,
        };
        let append = |event| journal.append("work", &Record::now(None, event)).unwrap();
        append(Event::CommandReleased);
        for _ in 0..2000 {
            let step = crate::engine::Step::Text("Reading".into());
            append(Event::Step { step });
        }
        append(Event::CommandReleased);
        // A step on a damaged page fails any query that comes near it.
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        journal.connection.execute_batch(checkpoint).unwrap();
        let Journal { source, path, .. } = { journal };
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[20 * 4096..30 * 4096].fill(7);
        std::fs::write(&path, bytes).unwrap();
        let journal = Journal {
            connection: connect(&path).unwrap(),
            source,
            path,
        };
        assert!(journal.page_after(1, Detail::Commands).is_err());
        for news in [
            journal.milestones(),
            journal.with_evidence(),
            journal.page_after(0, Detail::News),
            journal.news_between(0, i64::MAX, 200),
        ] {
            assert_eq!(news.unwrap().len(), 2);
        }
    }
}

//! Tries each new migration up, down and up again, on an SQLite database in memory.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite::limits::Limit;

use super::Finding;
use super::dialect::Dialect;
use super::layout::{Migration, Script};
use crate::process::{Cancel, Cancelled};
use crate::text;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// 256 MB.
const PAGE_LIMIT: i64 = 65_536;
/// What SQLite says of SQL that may be right for another database.
const FOREIGN: &[&str] = &[
    "syntax error",
    "unrecognized token",
    "no such function",
    "unknown database",
];

/// Each column as `table.name` with its definition, and the other objects by kind and name.
type Schema = BTreeSet<(String, String)>;
const SCHEMA: &str = "
    SELECT lower(m.name || '.' || c.name), lower(concat_ws(' ', 'column', c.type, c.\"notnull\", c.pk))
    FROM sqlite_schema m, pragma_table_xinfo(m.name) c WHERE m.type = 'table' AND m.name NOT GLOB 'sqlite_*'
    UNION SELECT type || ' ' || lower(name), '' FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'";

/// Adds to `findings`, and says what was tried and what was not.
pub fn run(
    applied: &[&Migration],
    new: &[&Migration],
    dialect: Dialect,
    findings: &mut Vec<Finding>,
    cancel: &Cancel,
) -> Result<String> {
    if matches!(dialect, Dialect::Postgres | Dialect::Mysql) {
        return Ok(format!(
            "read as {}, and not run, since the only scratch database is SQLite. Whether up and down work is untested.",
            dialect.name()
        ));
    }
    let db = Connection::open_in_memory()?;
    // ATTACH and VACUUM INTO would write files.
    db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
    db.pragma_update(None, "max_page_count", PAGE_LIMIT)?;
    let (interrupt, started) = (db.get_interrupt_handle(), Instant::now());
    let (running, ended) = mpsc::channel::<()>();
    let note = thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                if cancel.is_cancelled() || started.elapsed() > TIME_LIMIT {
                    interrupt.interrupt();
                }
            }
        });
        let _running = running;
        Trial {
            db,
            dialect,
            findings,
        }
        .all(applied, new)
    });
    ensure!(!cancel.is_cancelled(), Cancelled);
    let guess =
        (dialect == Dialect::Unknown).then_some(" The dialect is unknown; `dialect` names it.");
    Ok(note? + guess.unwrap_or_default())
}

struct Trial<'a> {
    db: Connection,
    dialect: Dialect,
    findings: &'a mut Vec<Finding>,
}

impl Trial<'_> {
    fn all(&mut self, applied: &[&Migration], new: &[&Migration]) -> Result<String> {
        for Migration { up, .. } in applied {
            if let Err(error) = self.execute(up) {
                return Ok(format!(
                    "not run, since SQLite cannot replay {}: {error}.",
                    up.path
                ));
            }
        }
        for (done, migration) in new.iter().enumerate() {
            if let Some(error) = self.one(migration)? {
                let (count, path) = (new.len(), migration.up.path);
                return Ok(format!(
                    "ran {done} of {count} on a scratch SQLite database, and stopped at {path}: {error}."
                ));
            }
        }
        let reversible = new.iter().filter(|it| it.down.is_some()).count();
        Ok(format!(
            "ran {} up and {reversible} down on a scratch SQLite database.",
            new.len()
        ))
    }

    /// Returns the error that ends the trial, if there is one.
    fn one(&mut self, Migration { up, down, .. }: &Migration) -> Result<Option<String>> {
        let before = self.schema()?;
        if let Some(error) = self.step(up, "up-fails", "it fails") {
            return Ok(Some(error));
        }
        self.lost_columns(up, &before)?;
        let Some(down) = down else {
            return Ok(None);
        };
        if let Some(error) = self.step(down, "down-fails", "the rollback fails") {
            return Ok(Some(error));
        }
        let after = self.schema()?;
        let names: BTreeSet<_> = before
            .symmetric_difference(&after)
            .map(|it| &it.0)
            .collect();
        if names.is_empty() {
            return Ok(self.step(up, "up-fails", "after its rollback it fails"));
        }
        let names = text::some_of(&Vec::from_iter(names), 5);
        let message = format!("the rollback does not restore the schema; it differs in {names}");
        let line = down.lines_before + 1;
        (self.findings).push(Finding::new(down.path, line, "down-incomplete", message));
        Ok(self.execute(up).err())
    }

    fn step(&mut self, script: &Script, rule: &'static str, what: &str) -> Option<String> {
        let error = self.execute(script).err()?;
        let is_foreign =
            self.dialect == Dialect::Unknown && FOREIGN.iter().any(|it| error.contains(it));
        let is_refused = error.contains("too many attached");
        let message = format!("{what} on SQLite: {error}");
        let finding = Finding::new(script.path, script.lines_before + 1, rule, message);
        self.findings
            .push(finding.warning_if(is_foreign || is_refused));
        Some(error)
    }

    /// A table that is rebuilt can lose a column with no statement that says so.
    fn lost_columns(&mut self, up: &Script, before: &Schema) -> Result<()> {
        let is_known =
            |it: &Finding| it.path == up.path && ["drop-column", "rename"].contains(&it.rule);
        if self.findings.iter().any(is_known) {
            return Ok(());
        }
        let after: BTreeSet<_> = self.schema()?.into_iter().map(|it| it.0).collect();
        for (name, _) in before.iter().filter(|it| !it.1.is_empty()) {
            let table = name.rsplit_once('.').map_or("", |it| it.0);
            if !after.contains(name) && after.contains(&format!("table {table}")) {
                let message = format!("the rebuilt table lacks {name}, which loses its data");
                (self.findings).push(Finding::new(up.path, 1, "drop-column", message));
            }
        }
        Ok(())
    }

    fn execute(&self, script: &Script) -> Result<(), String> {
        self.db
            .execute_batch(script.sql)
            .map_err(|error| match error {
                rusqlite::Error::SqlInputError { msg, .. } => text::headline(&msg, 200),
                error => text::headline(&error.to_string(), 200),
            })
    }

    fn schema(&self) -> Result<Schema> {
        let mut statement = self.db.prepare(SCHEMA)?;
        let rows = statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }
}

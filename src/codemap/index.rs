//! Keeps the database in step with a tree.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Transaction, params};

use super::outline::{Definition, is_source, outline};
use super::words::{Field, folded, stems};
use crate::git::{Node, Oid, Repo};
use crate::process::{Cancel, Cancelled};
use crate::workspace::remove;

/// From a git directory. The sandbox shows its folder. The number changes with what is stored.
const FILE: &str = "ralph/codemap/1.sqlite";
const SIZE_LIMIT: u64 = 2 << 20;
/// How many blobs are saved at once.
const BATCH: usize = 500;
/// Blobs of other trees are dropped after this many files have been replaced.
const RETIRED_LIMIT: i64 = 2000;

pub struct Index<'a> {
    pub(super) repo: &'a Repo,
    pub(super) db: Connection,
}

/// What it takes to bring the index to a tree.
pub struct Update {
    from: Option<Oid>,
    to: Oid,
    /// Each path, and the key of the blob that it is to hold.
    files: Vec<(String, Option<String>)>,
    /// Those of `files` whose blobs have never been read.
    unread: Vec<usize>,
}

impl Update {
    pub fn size(&self) -> usize {
        self.unread.len()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// Somebody is waiting.
    Urgent,
    /// Agents and checks come first.
    Background,
}

impl Pace {
    /// More than a few parsers would only take more memory.
    fn threads(self) -> usize {
        match self {
            Pace::Urgent => thread::available_parallelism().map_or(1, |cores| cores.get().min(4)),
            Pace::Background => 1,
        }
    }

    fn adopt(self) {
        if self == Pace::Background {
            crate::process::give_way();
        }
    }
}

struct Parsed<'a> {
    key: &'a str,
    outline: String,
    terms: String,
}

impl<'a> Index<'a> {
    pub fn open(repo: &'a Repo) -> Result<Index<'a>> {
        let path = repo.common_dir.join(FILE);
        let open = || {
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            if !path.exists() && copy_lenders(repo, &path).is_err() {
                remove(&path)?;
            }
            connect(&path).or_else(|error| {
                Index::discard_if_damaged(repo, error)?;
                connect(&path)
            })
        };
        let db = open().with_context(|| format!("cannot open the index {}", path.display()))?;
        Ok(Index { repo, db })
    }

    /// Removes the index if `error` says that it is damaged, and otherwise returns the error.
    pub fn discard_if_damaged(repo: &Repo, error: anyhow::Error) -> Result<()> {
        let code = (error.downcast_ref()).and_then(rusqlite::Error::sqlite_error_code);
        match code {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                remove(&repo.common_dir.join(FILE))
            }
            _ => Err(error),
        }
    }

    pub fn plan(&self, tree: &Oid) -> Result<Update> {
        let from = self.tree()?;
        // Git may have dropped a tree of uncommitted files.
        let start = match &from {
            Some(from) if self.repo.look_up(from.as_str())?.is_some() => from.clone(),
            Some(_) => return self.forget_files().and_then(|()| self.plan(tree)),
            None => self.repo.empty_tree()?,
        };
        let Ok(mut paths) = self.repo.changed_paths(&start, tree) else {
            ensure!(from.is_some(), "cannot read the git tree {tree}");
            return self.forget_files().and_then(|()| self.plan(tree));
        };
        paths.retain(|path| is_source(path));
        let (mut files, mut unread, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let _reading = self.db.unchecked_transaction()?;
        let mut known = self.db.prepare("SELECT 1 FROM blobs WHERE key = ?")?;
        for path in paths {
            let node = self.repo.node(tree, &path)?.filter(Node::is_file);
            let extension = path.rsplit('.').next().unwrap_or_default();
            let key = node.map(|node| format!("{}.{extension}", node.oid));
            if let Some(key) = &key
                && !known.exists([key])?
                && seen.insert(key.clone())
            {
                unread.push(files.len());
            }
            files.push((path, key));
        }
        Ok(Update {
            from,
            to: tree.clone(),
            files,
            unread,
        })
    }

    pub fn apply(&self, update: &Update, pace: Pace, cancel: &Cancel) -> Result<()> {
        if update.from.as_ref() == Some(&update.to) {
            return Ok(());
        }
        let keys = (update.unread.iter()).filter_map(|&at| update.files[at].1.as_deref());
        self.read_blobs(&keys.collect::<Vec<_>>(), pace, cancel)?;
        let transaction = self.write()?;
        // Another process may have moved the index meanwhile.
        if self.tree()? != update.from {
            drop(transaction);
            return self.apply(&self.plan(&update.to)?, pace, cancel);
        }
        self.replace_files(update)?;
        Ok(transaction.commit()?)
    }

    /// How many files it holds.
    pub fn file_count(&self) -> Result<i64> {
        let count = self
            .db
            .query_row("SELECT files FROM tree", [], |row| row.get(0));
        Ok(count.optional()?.unwrap_or(0))
    }

    fn tree(&self) -> Result<Option<Oid>> {
        let oid = (self.db).query_row("SELECT oid FROM tree", [], |row| row.get::<_, String>(0));
        Ok(oid.optional()?.map(|oid| Oid::new(&oid)))
    }

    fn write(&self) -> rusqlite::Result<Transaction<'_>> {
        Transaction::new_unchecked(&self.db, rusqlite::TransactionBehavior::Immediate)
    }

    fn execute(&self, sql: &str, values: impl rusqlite::Params) -> rusqlite::Result<usize> {
        self.db.prepare_cached(sql)?.execute(values)
    }

    fn forget_files(&self) -> Result<()> {
        let transaction = self.write()?;
        (self.db).execute_batch("DELETE FROM tree; DELETE FROM files; DELETE FROM file_terms")?;
        Ok(transaction.commit()?)
    }

    /// Saves each batch while the next is parsed.
    fn read_blobs(&self, keys: &[&str], pace: Pace, cancel: &Cancel) -> Result<()> {
        let (repo, next) = (self.repo, &AtomicUsize::new(0));
        thread::scope(|scope| {
            let (sender, results) = mpsc::sync_channel(BATCH);
            for sender in vec![sender; pace.threads().min(keys.len())] {
                scope.spawn(move || {
                    pace.adopt();
                    while let Some(&key) = keys.get(next.fetch_add(1, Ordering::Relaxed))
                        && !cancel.is_cancelled()
                        && sender.send(parse(repo, key)).is_ok()
                    {}
                });
            }
            loop {
                // The database is locked only once a batch is whole.
                match results.iter().take(BATCH).collect::<Result<Vec<_>>>()? {
                    batch if batch.is_empty() => return anyhow::Ok(()),
                    batch => self.save(batch)?,
                }
            }
        })?;
        ensure!(!cancel.is_cancelled(), Cancelled);
        Ok(())
    }

    fn save(&self, batch: Vec<Parsed>) -> Result<()> {
        let transaction = self.write()?;
        for parsed in batch {
            let insert = "INSERT OR IGNORE INTO blobs (key, outline) VALUES (?, ?)";
            if self.execute(insert, params![parsed.key, parsed.outline])? > 0 {
                self.execute(
                    "INSERT INTO blob_terms (rowid, terms) VALUES (?, ?)",
                    params![self.db.last_insert_rowid(), parsed.terms],
                )?;
            }
        }
        Ok(transaction.commit()?)
    }

    fn replace_files(&self, update: &Update) -> Result<()> {
        let (mut added, mut retired) = (0, 0);
        let mut find = self.db.prepare("SELECT id FROM files WHERE path = ?")?;
        for (path, key) in &update.files {
            if let Some(id) = find
                .query_row([path], |row| row.get::<_, i64>(0))
                .optional()?
            {
                self.execute("DELETE FROM files WHERE id = ?", [id])?;
                self.execute("DELETE FROM file_terms WHERE rowid = ?", [id])?;
                retired += 1;
            }
            let insert = "INSERT INTO files (path, blob) \
                VALUES (?, (SELECT id FROM blobs WHERE key = ?))";
            if let Some(key) = key {
                self.execute(insert, [path, key])?;
                let words = stems(path.rsplit_once('.').map_or(path, |it| it.0));
                let terms: Vec<_> = words.iter().map(|it| Field::Path.term(it)).collect();
                let values = params![self.db.last_insert_rowid(), terms.join(" ")];
                self.execute(
                    "INSERT INTO file_terms (rowid, terms) VALUES (?, ?)",
                    values,
                )?;
                added += 1;
            }
        }
        let retired: i64 = self.db.query_row(
            "INSERT INTO tree VALUES (1, ?1, ?2, ?3) ON CONFLICT DO UPDATE \
             SET oid = ?1, files = files + ?2, retired = retired + ?3 RETURNING retired",
            params![update.to.as_str(), added - retired, retired],
            |row| row.get(0),
        )?;
        if retired > RETIRED_LIMIT {
            self.db.execute_batch(
                "DELETE FROM blob_terms WHERE rowid IN (SELECT id FROM blobs EXCEPT SELECT blob FROM files);
                 DELETE FROM blobs WHERE id NOT IN (SELECT blob FROM files);
                 UPDATE tree SET retired = 0",
            )?;
        }
        Ok(())
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(Duration::from_secs(30))?;
    // It is a cache. With no write-ahead log, a reader needs no right to write.
    db.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE")?;
    db.execute_batch(include_str!("../../assets/codemap/schema.sql"))?;
    Ok(db)
}

/// A workspace starts from the index of the repository whose objects it borrows.
fn copy_lenders(repo: &Repo, path: &Path) -> Result<()> {
    let Ok(objects) = fs::read_to_string(repo.common_dir.join("objects/info/alternates")) else {
        return Ok(());
    };
    let lenders = PathBuf::from(objects.trim_end()).with_file_name(FILE);
    let db = Connection::open_with_flags(lenders, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    db.execute("VACUUM INTO ?", [path.to_string_lossy()])?;
    Ok(())
}

/// The text of the blob that `key` names; none if it is too large to be written by hand.
pub(super) fn source(repo: &Repo, key: &str) -> Result<String> {
    let blob = key.split('.').next().unwrap_or_default();
    Ok(match repo.look_up(blob)? {
        Some((oid, size)) if size <= SIZE_LIMIT => {
            String::from_utf8_lossy(&repo.read(&oid)?).into()
        }
        _ => String::new(),
    })
}

fn parse<'a>(repo: &Repo, key: &'a str) -> Result<Parsed<'a>> {
    let source = source(repo, key)?;
    let outline = outline(key, &source);
    let used: HashSet<_> = outline.uses.iter().map(|(name, _)| *name).collect();
    let mut terms: Vec<_> = used.iter().map(|it| Field::Use.term(&folded(it))).collect();
    for Definition { name, .. } in &outline.definitions {
        terms.push(Field::Name.term(&folded(name)));
        terms.extend(stems(name).iter().map(|word| Field::Word.term(word)));
    }
    Ok(Parsed {
        key,
        outline: outline.definitions.iter().map(Definition::stored).collect(),
        terms: terms.join(" "),
    })
}

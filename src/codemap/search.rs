//! Ranks files and definitions for a query. A word counts for more the fewer files have it.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde::Serialize;

use super::index::{Index, source};
use super::outline::{Definition, outline};
use super::words::{Field, folded, identifiers, is_noise, stems};
use crate::text;
use crate::verify::integrity::is_test_path;

/// A term in more files than this says little, and would cost time.
const COMMON: usize = 400;
const IDENTIFIER_LIMIT: usize = 40;
const USES_PER_FILE: usize = 3;
const MAP_FILES: usize = 8;
const MAP_NAMES: usize = 5;
/// What scores less than this share of the best is left out.
const CUT_OFF: f64 = 0.25;

#[derive(Debug, Serialize)]
pub struct Place {
    pub path: String,
    pub line: usize,
    /// `function`, `class`, `type`, `macro`, `variable`, `file` or `use`.
    pub kind: String,
    pub name: String,
    /// The line itself.
    pub text: String,
}

#[derive(Debug, Serialize)]
pub struct Found {
    /// The best first.
    pub definitions: Vec<Place>,
    /// Where the names that the query spells out are used.
    pub references: Vec<Place>,
    pub has_more_references: bool,
}

struct Query {
    /// Whole names, folded. In prose these are compounds and pairs of words.
    names: BTreeSet<String>,
    words: BTreeSet<String>,
}

impl Query {
    fn of(text: &str) -> Query {
        let mut all: Vec<_> = identifiers(text).take(10 * IDENTIFIER_LIMIT).collect();
        let is_alone = all.len() == 1;
        all.retain(|it| is_alone || !is_noise(it));
        let compounds = all.iter().filter(|it| is_alone || stems(it).len() > 1);
        let compounds = compounds.take(IDENTIFIER_LIMIT).map(|it| folded(it));
        let first = &all[..all.len().min(IDENTIFIER_LIMIT)];
        let pairs = first.windows(2).map(|pair| folded(&pair.concat()));
        Query {
            names: compounds.chain(pairs).collect(),
            words: first.iter().flat_map(|it| stems(it)).collect(),
        }
    }
}

struct File {
    path: String,
    key: String,
    outline: String,
    score: f64,
}

/// By the id of the file.
type Scores = HashMap<i64, f64>;

struct Ranking {
    /// The best first.
    files: Vec<File>,
    /// What each name and word of the query is worth in a definition.
    worth: HashMap<String, f64>,
}

impl Ranking {
    /// The file's definitions that match, the best first.
    fn definitions<'f>(&self, file: &'f File) -> Vec<(f64, Definition<'f>)> {
        let worth = |field: Field, text: &str| self.worth.get(&field.term(text)).copied();
        let score = |definition: Definition<'f>| {
            let words = stems(definition.name);
            let matched = words.iter().filter_map(|it| worth(Field::Word, it));
            let share = matched.clone().count() as f64 / words.len().max(1) as f64;
            let whole = worth(Field::Name, &folded(definition.name)).unwrap_or(0.0);
            let weight = if definition.kind == "variable" {
                0.6
            } else {
                1.0
            };
            let score = weight * (whole + matched.sum::<f64>() * (0.5 + share));
            (score > 0.0).then_some((score, definition))
        };
        let all = file.outline.lines().filter_map(Definition::from_stored);
        let mut scored: Vec<_> = all.filter_map(score).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored
    }
}

fn standing(path: &str) -> f64 {
    if is_test_path(path) { 0.5 } else { 1.0 }
}

impl Index<'_> {
    /// At most `limit` definitions, and as many references.
    pub fn search(&self, text: &str, limit: usize) -> Result<Found> {
        let _reading = self.db.unchecked_transaction()?;
        let query = Query::of(text);
        let (mut scores, worth) = self.score(&query)?;
        if scores.is_empty() && !query.words.is_empty() {
            scores = self.score_common_words(&query)?;
        }
        let files = self.best(scores, 4 * limit.max(MAP_FILES))?;
        let ranking = Ranking { files, worth };
        let mut scored = Vec::new();
        for file in &ranking.files {
            let definitions = ranking.definitions(file).into_iter();
            let weight = standing(&file.path);
            scored.extend(definitions.map(|(own, it)| (own * weight + file.score / 4.0, file, it)));
            let name = file.path.rsplit('/').next().unwrap_or_default();
            let words = stems(name.split('.').next().unwrap_or_default());
            if words.iter().any(|word| query.words.contains(word)) {
                let (kind, line) = ("file", 1);
                scored.push((file.score / 2.0, file, Definition { name, kind, line }));
            }
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = scored.first().map_or(0.0, |best| best.0 * CUT_OFF);
        let mut definitions = Vec::new();
        for (_, file, definition) in scored.iter().take(limit).filter(|it| it.0 >= least) {
            definitions.push(place(
                &file.path,
                &source(self.repo, &file.key)?,
                definition,
            ));
        }
        let mut references = self.references(&query, limit + 1)?;
        let has_more_references = references.len() > limit;
        references.truncate(limit);
        Ok(Found {
            definitions,
            references,
            has_more_references,
        })
    }

    /// A line for each of the few files that matter most to `text`, with its definitions that do.
    pub fn map(&self, text: &str) -> Result<Vec<String>> {
        let _reading = self.db.unchecked_transaction()?;
        let (scores, worth) = self.score(&Query::of(text))?;
        let files = self.best(scores, MAP_FILES)?;
        let ranking = Ranking { files, worth };
        let least = ranking.files.first().map_or(0.0, |it| it.score * CUT_OFF);
        let line = |file: &File| {
            let definitions = ranking.definitions(file).into_iter().take(MAP_NAMES);
            let names = definitions.map(|(_, it)| format!(" {}:{}", it.name, it.line));
            text::headline(&(file.path.clone() + &names.collect::<String>()), 300)
        };
        let files = ranking.files.iter().filter(|file| file.score >= least);
        Ok(files.map(line).collect())
    }

    /// The files that have a rare term of the query, and what each term is worth.
    fn score(&self, query: &Query) -> Result<(Scores, HashMap<String, f64>)> {
        let names = query.names.iter();
        let names = names.flat_map(|it| [(Field::Name, it, 3.0), (Field::Use, it, 1.0)]);
        let words = query.words.iter();
        let words = words.flat_map(|it| [(Field::Word, it, 1.0), (Field::Path, it, 1.5)]);
        let total = self.file_count()? as f64;
        let (mut scores, mut worth) = (Scores::new(), HashMap::new());
        for (field, text, weight) in names.chain(words) {
            let mut files = self.files_with(field, [text])?;
            let is_common = files.len() == COMMON;
            let count = if is_common { total } else { files.len() as f64 };
            let value = weight * (1.0 + total / count.max(1.0)).ln();
            worth.insert(field.term(text), value);
            if is_common && field != Field::Name && query.words.len() > 1 {
                files.clear();
            }
            for file in files {
                *scores.entry(file).or_default() += value;
            }
        }
        Ok((scores, worth))
    }

    /// For a query with no rare word: some files that have all of its words, or else some of them.
    fn score_common_words(&self, query: &Query) -> Result<Scores> {
        let mut scores = Scores::new();
        for field in [Field::Word, Field::Path] {
            for word in &query.words {
                for file in self.files_with(field, [word])? {
                    *scores.entry(file).or_default() += 1.0;
                }
            }
        }
        let most = 2.0 * query.words.len() as f64;
        for file in self.files_with(Field::Word, &query.words)? {
            *scores.entry(file).or_default() += most;
        }
        Ok(scores)
    }

    fn best(&self, scores: Scores, limit: usize) -> Result<Vec<File>> {
        let mut scores: Vec<_> = scores.into_iter().collect();
        scores.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        let best = scores.into_iter().take(4 * limit);
        let mut files =
            (best.map(|(id, score)| self.file(id, score))).collect::<Result<Vec<_>>>()?;
        files.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.path.cmp(&b.path)));
        files.truncate(limit);
        Ok(files)
    }

    /// The index knows which files use a name, and a second parse finds the lines.
    fn references(&self, query: &Query, limit: usize) -> Result<Vec<Place>> {
        let mut ids = BTreeSet::new();
        for name in &query.names {
            ids.extend(self.files_with(Field::Use, [name])?);
        }
        let files = ids.into_iter().map(|id| self.file(id, 1.0));
        let mut files = files.collect::<Result<Vec<_>>>()?;
        files.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.path.cmp(&b.path)));
        let per_file = USES_PER_FILE.max(limit / files.len().max(1));
        let mut places = Vec::new();
        for file in files {
            let source = source(self.repo, &file.key)?;
            let mut uses = outline(&file.key, &source).uses;
            uses.retain(|(name, _)| query.names.contains(&folded(name)));
            uses.dedup_by_key(|(_, line)| *line);
            for (name, line) in uses.into_iter().take(per_file) {
                let kind = "use";
                places.push(place(&file.path, &source, &Definition { name, kind, line }));
            }
            if places.len() >= limit {
                break;
            }
        }
        Ok(places)
    }

    /// At most [`COMMON`] of the files that have all of `texts`.
    fn files_with<'t>(
        &self,
        field: Field,
        texts: impl IntoIterator<Item = &'t String>,
    ) -> Result<Vec<i64>> {
        let mut statement = self.db.prepare_cached(match field {
            Field::Path => "SELECT rowid FROM file_terms(?)",
            _ => "SELECT files.id FROM blob_terms(?) CROSS JOIN files ON blob = blob_terms.rowid",
        })?;
        // A term has only letters and digits.
        let quoted = |text: &String| format!("\"{}\" ", field.term(text));
        let terms: String = texts.into_iter().map(quoted).collect();
        let rows = statement.query_map([terms], |row| row.get(0))?;
        Ok(rows.take(COMMON).collect::<Result<_, _>>()?)
    }

    fn file(&self, id: i64, score: f64) -> Result<File> {
        let sql = "SELECT path, key, outline FROM files JOIN blobs ON blob = blobs.id \
            WHERE files.id = ?";
        Ok(self.db.prepare_cached(sql)?.query_row([id], |row| {
            let path: String = row.get(0)?;
            Ok(File {
                score: score * standing(&path),
                path,
                key: row.get(1)?,
                outline: row.get(2)?,
            })
        })?)
    }
}

fn place(path: &str, source: &str, definition: &Definition) -> Place {
    let line = source.lines().nth(definition.line - 1).unwrap_or_default();
    Place {
        path: path.into(),
        line: definition.line,
        kind: definition.kind.into(),
        name: definition.name.into(),
        text: text::headline(line, 160),
    }
}

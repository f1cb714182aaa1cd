//! Which database the migrations are for.

use regex::RegexSet;
use sqlparser::dialect::{self, GenericDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};

use super::layout::Migration;
use crate::git::{Oid, Repo};
use crate::text::join_path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
    Unknown,
}

const KNOWN: [Dialect; 3] = [Dialect::Sqlite, Dialect::Postgres, Dialect::Mysql];
/// In the order of [`KNOWN`].
const IN_SQL: [&str; 3] = [
    r"(?i-u)\b(autoincrement|pragma|without rowid)\b",
    r"(?i-u)\b(bigserial|serial primary|jsonb|timestamptz|concurrently|plpgsql|create extension|as identity)\b|\w::\w",
    r"(?i-u)\b(auto_increment|innodb|utf8mb4)\b",
];
const IN_MANIFESTS: [&str; 3] = [
    r"(?i-u)sqlite|libsql",
    r#"(?i-u)postgres|psycopg|asyncpg|pgx|lib/pq|"pg""#,
    r"(?i-u)mysql|mariadb",
];
#[rustfmt::skip]
const MANIFESTS: &[&str] = &[
    "migration_lock.toml", "package.json", "pyproject.toml", "requirements.txt", "go.mod",
    "Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts", "Gemfile",
];

impl Dialect {
    pub fn named(name: &str) -> Option<Dialect> {
        KNOWN.into_iter().find(|it| it.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Dialect::Sqlite => "sqlite",
            Dialect::Postgres => "postgres",
            Dialect::Mysql => "mysql",
            Dialect::Unknown => "unknown",
        }
    }

    /// Goes by the oldest SQL that tells, and then by the nearest manifest with one driver.
    pub fn of(series: &[Migration], repo: &Repo, tree: &Oid) -> Dialect {
        let signs = |patterns| RegexSet::new(patterns).expect("the patterns are valid");
        let (in_sql, in_manifests) = (signs(IN_SQL), signs(IN_MANIFESTS));
        let only = |signs: &RegexSet, text: &str| match Vec::from_iter(signs.matches(text))[..] {
            [index] => Some(KNOWN[index]),
            _ => None,
        };
        let folders = std::path::Path::new(series[0].folder).ancestors();
        let paths = folders.flat_map(|dir| {
            (MANIFESTS.iter()).map(move |name| join_path(&dir.to_string_lossy(), name))
        });
        let mut manifests = paths.filter_map(|path| repo.file(tree, &path).ok()?);
        (series.iter().find_map(|it| only(&in_sql, it.up.sql)))
            .or_else(|| manifests.find_map(|it| only(&in_manifests, &String::from_utf8_lossy(&it))))
            .unwrap_or(Dialect::Unknown)
    }

    pub fn grammar(self) -> &'static dyn dialect::Dialect {
        match self {
            Dialect::Sqlite => &SQLiteDialect {},
            Dialect::Postgres => &PostgreSqlDialect {},
            Dialect::Mysql => &MySqlDialect {},
            Dialect::Unknown => &GenericDialect,
        }
    }
}

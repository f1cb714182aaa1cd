//! Pairs each migration with its rollback, in the layouts of the usual tools.

use std::sync::LazyLock;

use regex::Regex;

use super::Files;
use crate::verify::integrity::is_test_path;

/// The lines by which goose, sql-migrate and dbmate divide a file.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?im)^--\s*(?:\+goose\s+|\+migrate\s+|migrate:)(up|down)\b";
    Regex::new(pattern).expect("the pattern is valid")
});
/// The end of a migration's path, and of its rollback's.
const PAIRS: &[(&str, &str)] = &[
    (".up.sql", ".down.sql"),
    ("_up.sql", "_down.sql"),
    ("-up.sql", "-down.sql"),
    ("/up.sql", "/down.sql"),
    ("/migration.sql", "/down.sql"),
    (".sql", ".down.sql"),
    (".sql", ".rollback.sql"),
];

pub struct Script<'a> {
    pub path: &'a str,
    pub sql: &'a str,
    pub lines_before: u64,
}

pub struct Migration<'a> {
    /// Those of one folder belong to one database.
    pub folder: &'a str,
    pub version: Vec<u64>,
    pub up: Script<'a>,
    /// `None` if it is missing or holds no statement.
    pub down: Option<Script<'a>>,
    /// Its layout has a place for a rollback.
    pub expects_down: bool,
}

pub fn is_in_usual_folder(path: &str) -> bool {
    let is_usual = |name: &str| name.to_lowercase().contains("migrat") || name == "drizzle";
    path.rsplit('/').skip(1).any(is_usual) && !is_test_path(path)
}

/// By folder, and then in the order that they are applied.
pub fn migrations(files: &Files) -> Vec<Migration<'_>> {
    let mut all: Vec<_> = files.keys().filter_map(|it| migration(files, it)).collect();
    all.sort_by(|a, b| (a.folder, &a.version).cmp(&(b.folder, &b.version)));
    all
}

fn migration<'a>(files: &'a Files, path: &'a str) -> Option<Migration<'a>> {
    let split = |path: &'a str| path.rsplit_once('/').unwrap_or(("", path));
    let (folder, name) = match split(path) {
        (folder, "up.sql" | "migration.sql") => split(folder),
        parts => parts,
    };
    let sql = files[path].as_str();
    let markers: Vec<_> = MARKER.captures_iter(sql).collect();
    // Flyway's undo files begin with U, and those that are meant to be edited with R.
    let is_flyway = |letter| name.starts_with(letter) && name.contains("__");
    let is_down = PAIRS.iter().any(|(_, down)| path.ends_with(down)) && markers.is_empty();
    if is_down || is_flyway('U') || is_flyway('R') {
        return None;
    }
    let script = |path, sql| Script {
        path,
        sql,
        lines_before: 0,
    };
    let is_divider = |it: &&regex::Captures| it[1].eq_ignore_ascii_case("down");
    let (up, down) = match markers.iter().find(is_divider) {
        Some(marker) => {
            let (up, down) = sql.split_at(marker.get_match().start());
            let down = Script {
                lines_before: up.lines().count() as u64,
                ..script(path, down)
            };
            (up, Some(down))
        }
        None => {
            let paired =
                |(up, down): &(&str, &str)| Some(format!("{}{down}", path.strip_suffix(up)?));
            let undo =
                is_flyway('V').then(|| crate::text::join_path(folder, &name.replacen('V', "U", 1)));
            let mut names = PAIRS.iter().filter_map(paired).chain(undo);
            let down = names.find_map(|name| files.get_key_value(&name));
            (
                sql,
                down.map(|(path, sql)| script(path.as_str(), sql.as_str())),
            )
        }
    };
    let is_statement = |line: &str| !line.trim().is_empty() && !line.trim().starts_with("--");
    let numbers = name.trim_start_matches('V').split("__").next();
    let numbers = numbers.unwrap_or_default().split(['.', '_', '-']);
    Some(Migration {
        folder,
        version: numbers.map_while(|number| number.parse().ok()).collect(),
        up: script(path, up),
        expects_down: !markers.is_empty() || PAIRS[..4].iter().any(|(up, _)| path.ends_with(up)),
        down: down.filter(|down| down.sql.lines().any(is_statement)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_is_paired_and_put_in_order() {
        let (up, down) = ("CREATE TABLE a (b int);\n", "DROP TABLE a;\n");
        let goose = format!("-- +goose Up\n{up}-- +goose Down\n{down}");
        let dbmate = format!("-- migrate:up\n{up}-- migrate:down\n{down}");
        let files = [
            ("m/1_a.up.sql", up),
            ("m/1_a.down.sql", down),
            ("m/2_a/up.sql", up),
            ("m/2_a/down.sql", down),
            ("m/3_scale_down.sql", &goose),
            ("m/10_a.sql", &dbmate),
            ("m/V10.1__a.sql", up),
            ("m/U10.1__a.sql", down),
            ("m/R__views.sql", up),
        ];
        let files = Files::from(files.map(|(path, sql)| (path.into(), sql.into())));
        let all = migrations(&files);
        let versions: Vec<_> = all.iter().map(|it| &it.version[..]).collect();
        assert_eq!(versions, [&[1][..], &[2], &[3], &[10], &[10, 1]]);
        for it in all {
            assert!(it.up.sql.ends_with(up) && it.down.unwrap().sql.ends_with(down));
        }
    }
}

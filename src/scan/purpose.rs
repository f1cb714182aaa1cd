//! Tells from a path what a file is for.

use crate::path::{extension, file_name, parent, stem};

/// Whether `word` is in the space-separated `list`.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|listed| listed.eq_ignore_ascii_case(word))
}

fn has_word(path: &str, list: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|word| is_among(word, list))
}

pub fn is_test(path: &str) -> bool {
    const WORDS: &str = "test tests testing testdata spec specs fixture fixtures mock mocks \
        conftest e2e cypress snap snapshots stories benches";
    let stem = stem(path);
    has_word(path, WORDS) || stem.ends_with("Test") || stem.ends_with("Tests")
}

/// Documents, templates and sample data, where made-up passwords belong.
pub fn is_illustration(path: &str) -> bool {
    const WORDS: &str = "example examples sample samples template demo seed seeds doc docs \
        locale locales i18n";
    has_word(path, WORDS) || is_among(extension(path), "md mdx rst adoc po")
}

/// Somebody else's code, or a tool's output.
pub fn is_vendored(path: &str) -> bool {
    const FOLDERS: &str = "node_modules vendor _vendor third_party site-packages .yarn";
    parent(path).split('/').any(|part| is_among(part, FOLDERS)) || file_name(path).contains(".min.")
}

pub fn is_lock_file(path: &str) -> bool {
    const NAMES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml go.sum \
        packages.lock.json gradle.lockfile";
    extension(path) == "lock" || is_among(file_name(path), NAMES)
}

pub fn is_requirements(path: &str) -> bool {
    extension(path) == "txt"
        && (file_name(path).contains("requirements") || file_name(parent(path)) == "requirements")
}

/// Whether strings in the file can go without quotes.
pub fn has_bare_values(path: &str) -> bool {
    const TYPES: &str = "yml yaml ini cfg conf cnf properties sh bash zsh txt md npmrc pypirc";
    is_among(extension(path), TYPES)
        || extension(path).is_empty()
        || file_name(path)
            .split('.')
            .any(|part| is_among(part, "env envrc dockerfile"))
}

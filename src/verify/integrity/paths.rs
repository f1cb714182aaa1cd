//! What a path says about a file.

use super::words::{contains_any, one_of, words};
use crate::path::{extension, file_name, parent, stem};
use crate::syntax::Language;

pub fn is_under(path: &str, folders: &str) -> bool {
    parent(path)
        .split('/')
        .any(|folder| one_of(folder, folders))
}

/// Whether a file is a test, or a helper, fixture or snapshot that serves tests.
pub fn is_test_path(path: &str) -> bool {
    const FOLDERS: &str = "test tests Tests __tests__ __mocks__ __snapshots__ __fixtures__ testdata \
        e2e cypress integration_test androidTest testutil testutils test-utils test_utils";
    is_under(path, FOLDERS)
        || is_named_like_a_test(path)
        || (is_under(path, "spec") && Language::of(path).is_some())
        || one_of(extension(path), "snap ambr golden")
        || (one_of(stem(path), "conftest setupTests test-setup test-utils")
            && Language::of(path).is_some())
        || contains_any(file_name(path), &["jest.setup.", "vitest.setup."])
}

/// Whether a script's name says that it checks something.
pub fn is_named_a_check(path: &str) -> bool {
    const WORDS: &str =
        "test tests check checks verify lint smoke validate proof acceptance ci e2e";
    let mut words = file_name(path).split(['.', '-', '_']);
    words.any(|word| one_of(word, WORDS))
}

fn is_named_like_a_test(path: &str) -> bool {
    let (name, stem) = (file_name(path), stem(path));
    match Language::of(path) {
        None => false,
        Some(Language::Python) => {
            stem.starts_with("test_") || stem.ends_with("_test") || one_of(stem, "test tests")
        }
        Some(Language::JavaScript) => {
            contains_any(
                name,
                &[".test.", ".spec.", ".cy.", "_test.", "-test.", "-spec."],
            ) || stem == "test"
        }
        Some(Language::Go) => name.ends_with("_test.go"),
        Some(Language::Rust) => stem == "tests" || stem.ends_with("_tests"),
        Some(_) => {
            ["Test", "Tests", "_test", "_spec"]
                .iter()
                .any(|end| stem.ends_with(end))
                || stem.starts_with("test_")
                || name.ends_with(".bats")
        }
    }
}

/// Whether a runner with its default settings would look for tests in this file.
pub fn is_collected(path: &str) -> bool {
    match Language::of(path) {
        Some(Language::Rust) => true,
        Some(Language::Go) => {
            is_named_like_a_test(path)
                && !path
                    .split('/')
                    .any(|part| part == "testdata" || part.starts_with(['_', '.']))
        }
        Some(Language::JavaScript) => {
            is_named_like_a_test(path) || is_under(path, "test __tests__")
        }
        _ => is_named_like_a_test(path),
    }
}

/// Whether the file is somebody else's code or a tool's output.
pub fn is_vendored(path: &str) -> bool {
    is_under(
        path,
        "node_modules vendor third_party dist site-packages .venv __generated__ __pycache__",
    ) || contains_any(
        file_name(path),
        &[".min.", ".pb.", "_pb2", ".gen.", ".generated.", ".g.dart"],
    )
}

/// Whether the file is an input of tests, whose code nobody maintains or runs as a test.
pub fn is_test_data(path: &str) -> bool {
    is_test_path(path) && is_under(path, "testdata fixtures __fixtures__")
}

/// Whether a pattern names only what nobody wants checked, such as `**/node_modules/**`.
pub fn is_build_output(pattern: &str) -> bool {
    const OUTPUT: &str = "node_modules dist build out coverage htmlcov target vendor venv __pycache__ generated \
        git next nuxt tox cache eggs mypy_cache pytest_cache ruff_cache turbo ralph min lock log map";
    let mut names = words(pattern)
        .filter(|word| !one_of(word, "rootDir js json package packages apps"))
        .peekable();
    names.peek().is_some() && names.all(|word| one_of(word, OUTPUT))
}

//! Recognises build output that a project forgot to ignore.

use std::path::Path;

/// Litter by name alone, as git patterns.
pub const PATTERNS: &[&str] = &[
    "node_modules",
    "__pycache__/",
    "*.pyc",
    "*.egg-info/",
    "*.tsbuildinfo",
    ".venv",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    ".tox/",
    ".nyc_output/",
    ".eslintcache",
    ".coverage",
    ".gradle/",
    ".dart_tool/",
    ".next/",
    ".DS_Store",
];

/// Folders that are output only beside the manifest of the tool that writes them.
const OUTPUT: &[(&str, &[&str])] = &[
    ("target", &["Cargo.toml", "pom.xml"]),
    (
        "build",
        &["build.gradle", "build.gradle.kts", "pubspec.yaml"],
    ),
];

/// Files by which a folder declares itself a cache or an environment.
const TAGS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

/// Whether the untracked `path` below `root` is, or lies in, a folder of build output.
pub fn is_in_output(root: &Path, path: &Path) -> bool {
    let mut folders = path.ancestors().filter(|path| path.file_name().is_some());
    folders.any(|folder| {
        let folder = root.join(folder);
        let is_beside = |manifest: &&str| folder.with_file_name(manifest).exists();
        OUTPUT
            .iter()
            .any(|(name, manifests)| folder.ends_with(name) && manifests.iter().any(is_beside))
            || TAGS.iter().any(|tag| folder.join(tag).exists())
    })
}

/// Whether the untracked `path` is litter of any kind.
pub fn is_litter(root: &Path, path: &str) -> bool {
    let matches = |name: &str, pattern: &str| match pattern.strip_prefix('*') {
        Some(ending) => name.ends_with(ending),
        None => name == pattern,
    };
    let patterns = || PATTERNS.iter().map(|pattern| pattern.trim_end_matches('/'));
    path.split('/')
        .any(|name| patterns().any(|pattern| matches(name, pattern)))
        || is_in_output(root, Path::new(path))
}

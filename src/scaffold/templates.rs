//! New projects, from the files under `assets/templates/`.
//!
//! Each of those ends in `.tmpl`, so that git, Cargo and linters do not take it for their own.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::create;
use crate::git::{Git, Repo};
use crate::text;

type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($folder:literal: $($path:literal),+) => {
        &[$(($path, include_str!(concat!("../../assets/templates/", $folder, "/", $path, ".tmpl")))),+]
    };
}

const COMMON: Files =
    files!("common": ".ralph/config.json", "CLAUDE.md", "README.md", "prd.json", "progress.txt");

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Template {
    /// Next.js with the App Router, TypeScript, Tailwind and Vitest
    Nextjs,
    /// Python 3.11+ with FastAPI, pytest, Ruff and mypy
    Python,
    /// Express with Jest and ESLint
    Node,
    /// Flutter with Riverpod
    Flutter,
    /// A shell script and its test, to replace with any stack
    Default,
}

impl Template {
    fn files(self) -> Files {
        match self {
            Template::Nextjs => files!("nextjs":
                ".gitignore", "AGENTS.md", "package.json", "tsconfig.json", "eslint.config.mjs",
                "postcss.config.mjs", "vitest.config.mts", "app/globals.css", "app/layout.tsx",
                "app/page.tsx", "tests/home.test.tsx"),
            Template::Python => files!("python":
                ".gitignore", "AGENTS.md", "pyproject.toml", "app/__init__.py", "app/main.py",
                "tests/test_health.py"),
            Template::Node => files!("node":
                ".gitignore", "AGENTS.md", "package.json", "eslint.config.js", "src/app.js",
                "src/server.js", "tests/health.test.js"),
            Template::Flutter => files!("flutter":
                ".gitignore", "AGENTS.md", "pubspec.yaml", "analysis_options.yaml",
                "lib/counter.dart", "lib/main.dart", "test/widget_test.dart"),
            Template::Default => files!("default":
                ".gitignore", "AGENTS.md", "bin/hello.sh", "tests/hello_test.sh", "tests/run.sh"),
        }
    }
}

pub struct Started {
    pub written: Vec<&'static str>,
    /// Files of the template that were there already, and are as they were.
    pub kept: Vec<&'static str>,
    /// Only a repository that Ralph has just made gets a commit.
    pub is_committed: bool,
}

/// Writes the template into `dir`, and makes a repository there unless it is in one.
pub fn init(dir: &Path, template: Template) -> Result<Started> {
    let cannot = || {
        format!(
            "cannot make the folder {}\nhelp: choose another name",
            dir.display()
        )
    };
    fs::create_dir_all(dir).with_context(cannot)?;
    let dir = dir.canonicalize().with_context(cannot)?;
    let manifests = [
        "package.json",
        "pyproject.toml",
        "pubspec.yaml",
        "Cargo.toml",
        "go.mod",
    ];
    let manifest = manifests.into_iter().find(|name| dir.join(name).exists());
    ensure!(
        manifest.is_none(),
        "{} holds a project already: it has {}\nhelp: run `ralph fix` there, or choose another name",
        dir.display(),
        manifest.unwrap_or_default()
    );
    let is_new = match Repo::find(&dir)? {
        // A repository of dotfiles ignores the projects below it.
        Some(repo) if repo.root != dir => {
            let path = repo.relative(&dir.join("prd.json"));
            !repo.ignored(path.as_slice())?.is_empty()
        }
        Some(_) => false,
        None => true,
    };
    if is_new {
        Git::new(&dir, &["init", "--quiet"]).bytes()?;
    }
    let (mut written, mut kept) = (Vec::new(), Vec::new());
    for (path, content) in template.files().iter().chain(COMMON) {
        match create(&dir.join(path), &fill(content, &dir))? {
            true => written.push(*path),
            false => kept.push(*path),
        }
    }
    let is_committed = is_new && !written.is_empty();
    if is_committed {
        commit(&dir, &written)?;
    }
    Ok(Started {
        written,
        kept,
        is_committed,
    })
}

/// One of the files that every template has, for the project in `dir`.
pub(super) fn common(path: &str, dir: &Path) -> String {
    let file = COMMON.iter().find(|(name, _)| *name == path);
    fill(file.expect("it is in the list").1, dir)
}

/// The folder's name becomes one that npm, pip and pub accept, and that needs no escaping.
fn fill(content: &str, dir: &Path) -> String {
    let name = text::slug(&dir.file_name().unwrap_or_default().to_string_lossy());
    let mut identifier = name.replace('-', "_");
    if !identifier.starts_with(char::is_alphabetic) {
        identifier.insert_str(0, "app_");
    }
    content
        .replace("{{name}}", &name)
        .replace("{{identifier}}", &identifier)
}

fn commit(dir: &Path, paths: &[&str]) -> Result<()> {
    Git::new(dir, &["add", "--force", "--"])
        .args(paths)
        .bytes()?;
    let mut commit = Git::with_settings(
        dir,
        &["core.hooksPath=/dev/null"],
        &[
            "commit",
            "--quiet",
            "--no-gpg-sign",
            "-m",
            "Start the project",
        ],
    );
    for role in ["AUTHOR", "COMMITTER"] {
        let identity = Git::new(dir, &["var", &format!("GIT_{role}_IDENT")]);
        if identity.bytes().is_err() {
            commit = commit
                .env(&format!("GIT_{role}_NAME"), "Ralph")
                .env(&format!("GIT_{role}_EMAIL"), "ralph@localhost");
        }
    }
    commit.bytes().map(drop)
}

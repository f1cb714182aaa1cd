//! A package with its config, and the sandbox and workspaces that the config asks for.

use anyhow::{Result, ensure};

use crate::backlog::Backlog;
use crate::git::Repo;
use crate::path::file_name;
use crate::project::{Config, Place, SecurityMode};
use crate::sandbox::{self, Machine, Repository, Trust, Widening};
use crate::verify::Policy;
use crate::workspace::{Source, Walls};
use crate::{process, scan, text};

/// What agents are told by, in the package and at the root.
const INSTRUCTIONS: &[&str] = &[
    "CLAUDE.md",
    "AGENTS.md",
    "CODEX.md",
    ".mcp.json",
    ".ralph/prompt.md",
];

pub struct Project {
    pub repo: Repo,
    pub place: Place,
    pub config: Config,
    /// The folder that holds the config, relative to the root.
    pub(super) config_dir: String,
}

/// The name under which the journal files the runs of a task list.
pub fn source_name(repo: &Repo, backlog: &Backlog) -> String {
    (repo.relative(&backlog.path)).unwrap_or_else(|| backlog.path.to_string_lossy().into())
}

impl Project {
    /// The paths at which instructions for agents may be.
    pub fn instruction_files(&self) -> Vec<String> {
        let mut folders = vec!["", &self.place.package];
        folders.dedup();
        let in_folder = |dir| {
            INSTRUCTIONS
                .iter()
                .map(move |name| text::join_path(dir, name))
        };
        folders.into_iter().flat_map(in_folder).collect()
    }

    pub fn config_file(&self) -> String {
        text::join_path(&self.config_dir, Config::PATH)
    }

    /// The checks as the config has them, with no flag to change them.
    pub fn policy(&self) -> Policy {
        Policy::of(self.config.clone())
    }

    /// The config's settings that take effect only once the user has accepted them.
    pub fn widenings(&self) -> Vec<Widening> {
        let mut widenings = sandbox::widenings(&self.config);
        // A job can read such a file where it lies, or it is one of settings for tests.
        let is_harmless = |name: &str| {
            let path = self.repo.root.join(&self.config_dir).join(name);
            let file = file_name(name);
            let is_plain = path.is_file() && path.canonicalize().is_ok_and(|real| real == path);
            is_plain && (!file.starts_with(".env") || file == ".env.test")
        };
        widenings
            .retain(|widening| widening.key != "workspace.copy" || !is_harmless(&widening.value));
        widenings
    }

    pub fn request_for(&self, pending: &[Widening]) -> String {
        let lines: String = pending
            .iter()
            .map(|widening| format!("\n  {widening}"))
            .collect();
        format!(
            "{} asks for more than the sandbox allows by default:{lines}",
            self.config_file()
        )
    }

    /// Fails if the machine cannot confine, or the config widens the sandbox without consent.
    pub fn walls(&self) -> Result<Walls> {
        let (machine, security) = (Machine::current()?, self.config.security.clone());
        let pending = Trust::load(&machine, &self.repo.root)?.pending(self.widenings());
        ensure!(
            pending.is_empty() || security.mode == SecurityMode::Yolo,
            "{}\nhelp: if you trust that, accept it once with `ralph run --yes`",
            self.request_for(&pending)
        );
        let repository = Repository {
            checkout: self.repo.root.clone(),
            git_dir: self.repo.common_dir.clone(),
        };
        Walls::raise(security, repository)
    }

    /// The mode, and what enforces it.
    pub fn security(&self, walls: &Walls) -> String {
        match (walls.sandbox.backend(), self.config.security.mode) {
            (None, _) => "yolo, with no sandbox".into(),
            (Some(backend), SecurityMode::Sandbox) => format!("sandbox, by {backend}"),
            (Some(backend), _) => format!("standard, by {backend}"),
        }
    }

    /// What workspaces are made from.
    pub fn source(&self) -> Result<Source<'_>> {
        let mut present = self.instruction_files();
        present.retain(|path| self.repo.root.join(path).is_file());
        let mut copies: Vec<_> = self.repo.ignored(&present)?.into_iter().collect();
        for name in &self.config.workspace.copy {
            let path = text::join_path(&self.config_dir, name);
            let found = walkdir::WalkDir::new(self.repo.root.join(&path)).follow_links(true);
            let files = found
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            let before = copies.len();
            copies.extend(files.filter_map(|entry| self.repo.relative(entry.path())));
            ensure!(
                copies.len() > before,
                "workspace.copy in {} names {path}, which is missing or empty\nhelp: create it, or take it off the list",
                self.config_file()
            );
        }
        let source = Source::new(
            &self.repo,
            &self.place,
            copies,
            self.config.verification.timeout,
            self.walls()?,
        )?;
        source.mark_used()?;
        process::filter_logs_in(&source.logs, scan::hiding);
        Ok(source)
    }
}

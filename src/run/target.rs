//! Finds the repository, the package and the task file that a command is about.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::past::Past;
use super::project::Project;
use crate::backlog::{self, Backlog};
use crate::git::Repo;
use crate::journal::Journal;
use crate::project::{Config, Place};

/// Files that make a folder a package of its own.
const MANIFESTS: &[&str] = &[
    "package.json",
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "Cargo.toml",
    "go.mod",
    "pubspec.yaml",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];

/// What the command line says about where to work.
#[derive(Clone, Default)]
pub struct Target {
    pub dir: Option<PathBuf>,
    pub file: Option<PathBuf>,
    /// The command looks back at a run, so that run's task file comes first.
    pub follows_run: bool,
}

impl Target {
    pub fn dir(&self) -> Result<PathBuf> {
        let dir = self.dir.as_deref().unwrap_or(".".as_ref());
        let found = dir.canonicalize().ok().filter(|dir| dir.is_dir());
        found.with_context(|| {
            format!(
                "{} is not a folder\nhelp: name your project's folder with --target",
                dir.display()
            )
        })
    }

    pub fn repo(&self) -> Result<Option<Repo>> {
        let repo = Repo::find(&self.dir()?)?;
        match self.file.as_ref().and_then(|file| file.canonicalize().ok()) {
            Some(file) if repo.is_none() && self.dir.is_none() => Repo::find(folder_of(&file)),
            _ => Ok(repo),
        }
    }

    pub fn required_repo(&self) -> Result<Repo> {
        let dir = self.dir()?;
        self.repo()?.with_context(|| {
            format!(
                "{} is not in a git repository\nhelp: run `git init` there",
                dir.display()
            )
        })
    }

    /// The task list, and the folder that it is for.
    pub fn backlog(&self, repo: Option<&Repo>) -> Result<(Backlog, PathBuf)> {
        let start = self.dir()?;
        if let Some(file) = &self.file {
            let file = if file.exists() {
                file.clone()
            } else {
                start.join(file)
            };
            return load(&file);
        }
        let root = repo.map_or(&start, |repo| &repo.root);
        let last = repo.map(Journal::last_source).transpose()?.flatten();
        let last = last
            .map(|source| root.join(source))
            .filter(|file| file.is_file());
        for dir in start.ancestors().take_while(|dir| dir.starts_with(root)) {
            match &last {
                Some(last) if self.follows_run && (last.starts_with(dir) || dir == root) => {
                    return load(last);
                }
                _ => {}
            }
            if let Some(mut backlog) = backlog::discover(dir)? {
                backlog.path = backlog.path.canonicalize()?;
                return Ok((backlog, dir.into()));
            }
        }
        match last {
            Some(last) => load(&last),
            None => bail!(
                "found no task file in {}\nhelp: write one with `ralph prd`, or with `ralph fix \
                 --analyze` from what is broken; `PRD_BOOTSTRAP=1 ralph run` writes an example\n\
                 help: or name yours with --prd FILE; a PRD.md with lines such as \"- [ ] Add a \
                 login page\" will do",
                start.display()
            ),
        }
    }

    pub fn open(&self) -> Result<(Project, Backlog)> {
        let repo = self.required_repo()?;
        let (backlog, home) = self.backlog(Some(&repo))?;
        if self.follows_run && self.dir.is_none() {
            let past = Past::read(&repo, &backlog)?;
            let package = past
                .starts()
                .next()
                .and_then(|start| start.package.as_ref());
            if let Some(dir) = package
                .map(|package| repo.root.join(package))
                .filter(|dir| dir.is_dir())
            {
                let target = Target {
                    dir: Some(dir),
                    ..self.clone()
                };
                return Ok((target.project(repo, &home)?, backlog));
            }
        }
        let near = if home.starts_with(&repo.root) {
            home
        } else {
            self.dir()?
        };
        Ok((self.project(repo, &near)?, backlog))
    }

    /// The project alone, for a command that needs no task file.
    pub fn open_project(&self) -> Result<Project> {
        self.project(self.required_repo()?, &self.dir()?)
    }

    /// The project of the folder that was named, or else of the package that holds `near`.
    pub fn project(&self, repo: Repo, near: &Path) -> Result<Project> {
        let mut folders = near
            .ancestors()
            .take_while(|dir| dir.starts_with(&repo.root));
        let package = match self.dir {
            Some(_) => self.dir()?,
            None => folders
                .find(|dir| is_package(dir))
                .unwrap_or(&repo.root)
                .into(),
        };
        let relative = |dir: &Path| {
            repo.relative(dir)
                .with_context(|| format!("cannot work in {}", dir.display()))
        };
        let (config, config_dir) = match Config::load(&package)? {
            Some(config) => (config, relative(&package)?),
            None => (Config::load(&repo.root)?.unwrap_or_default(), String::new()),
        };
        Ok(Project {
            place: Place {
                checkout: repo.root.clone(),
                package: relative(&package)?,
            },
            repo,
            config,
            config_dir,
        })
    }
}

pub fn is_package(dir: &Path) -> bool {
    // Task files are often kept with the docs, whose site builder has a manifest of its own.
    let is_docs = dir.ends_with("docs") || dir.ends_with("doc");
    dir.join(Config::PATH).is_file()
        || (!is_docs && MANIFESTS.iter().any(|name| dir.join(name).is_file()))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Links are followed, so that a tick goes into the file and does not replace the link.
fn load(file: &Path) -> Result<(Backlog, PathBuf)> {
    let mut backlog = Backlog::load(file)?;
    backlog.path = file.canonicalize()?;
    let home = folder_of(&backlog.path).into();
    Ok((backlog, home))
}

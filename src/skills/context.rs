//! Where a skill was called: in the user's checkout, an agent's workspace or a check's.

use std::cell::{OnceCell, RefCell};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context as _, Result};
use tempfile::TempDir;

use crate::git::{Oid, Repo};
use crate::process::Cancel;
use crate::project::{self, Config, Folder, Place, Recipe};
use crate::run::{Project, Target};
use crate::sandbox::Denial;
use crate::scan;
use crate::workspace::Walls;

pub struct Context {
    /// The top folder of the files that the skill is about.
    pub root: PathBuf,
    /// The user's checkout, which differs from `root` in a workspace, and the package.
    pub place: Place,
    /// Always the user's, whatever a workspace holds.
    pub config: Config,
    pub cancel: Cancel,
    setting: Setting,
    scratch: OnceCell<TempDir>,
    /// Those that the skill has run something within.
    walls: RefCell<Vec<Walls>>,
}

enum Setting {
    Checkout(Box<Project>),
    /// A folder outside any repository.
    Loose,
    /// An agent's or a check's, with its own repository.
    Workspace(Box<OnceCell<Repo>>),
}

impl Context {
    /// `dir` is the project or a package of it; without it, the one around the current folder.
    pub fn open(dir: Option<PathBuf>, cancel: Cancel) -> Result<Context> {
        let target = Target {
            dir,
            ..Target::default()
        };
        let dir = target.dir()?;
        let (root, place, config, setting) = if let Some((root, checkout)) = workspace_of(&dir) {
            let mut folders = dir.strip_prefix(&root)?.ancestors();
            let package = folders.find(|it| crate::run::is_package(&root.join(it)));
            let package = package.unwrap_or("".as_ref());
            let config = match Config::load(&checkout.join(package))? {
                Some(config) => config,
                None => Config::load(&checkout)?.unwrap_or_default(),
            };
            let setting = Setting::Workspace(Box::default());
            let package = package.to_string_lossy().into();
            (root, Place { checkout, package }, config, setting)
        } else if let Some(repo) = target.repo()? {
            let project = Box::new(target.project(repo, &dir)?);
            let (place, config) = (project.place.clone(), project.config.clone());
            let root = place.checkout.clone();
            (root, place, config, Setting::Checkout(project))
        } else {
            let place = Place {
                checkout: dir.clone(),
                package: String::new(),
            };
            let config = Config::load(&dir)?.unwrap_or_default();
            (dir, place, config, Setting::Loose)
        };
        Ok(Context {
            root,
            place,
            config,
            cancel,
            setting,
            scratch: OnceCell::new(),
            walls: RefCell::default(),
        })
    }

    /// The package's folder.
    pub fn dir(&self) -> PathBuf {
        self.root.join(&self.place.package).components().collect()
    }

    /// The user's project. A workspace cannot reach its git directory, journal or slots.
    pub fn project(&self) -> Option<&Project> {
        match &self.setting {
            Setting::Checkout(project) => Some(project),
            _ => None,
        }
    }

    pub fn project_mut(&mut self) -> Option<&mut Project> {
        match &mut self.setting {
            Setting::Checkout(project) => Some(project),
            _ => None,
        }
    }

    /// The project's sandbox, unless this process is confined already.
    pub fn walls(&self) -> Result<Option<Walls>> {
        let walls = self.project().map(Project::walls).transpose()?;
        Ok(walls.inspect(|walls| self.watch(walls)))
    }

    /// Has [`Context::take_denials`] tell what `walls` refuse.
    pub fn watch(&self, walls: &Walls) {
        self.walls.borrow_mut().push(walls.clone());
    }

    pub fn take_denials(&self) -> Vec<Denial> {
        let walls = self.walls.take();
        walls.iter().flat_map(Walls::take_denials).collect()
    }

    /// Whether this process is itself an agent's or a check's, and so is confined already.
    pub fn is_in_workspace(&self) -> bool {
        matches!(self.setting, Setting::Workspace(_))
    }

    /// The checks and set-up commands of the files as they are now.
    pub fn recipe(&self) -> Recipe {
        project::recipe(&Folder(self.root.clone()), &self.place, &self.config)
    }

    /// A private folder that lasts as long as the context.
    pub fn scratch(&self) -> Result<&Path> {
        let make = || {
            TempDir::with_prefix("ralph-skill-")
                .context("cannot make a scratch folder\nhelp: set TMPDIR to a folder that you own")
        };
        Ok(once(&self.scratch, make)?.path())
    }

    /// A repository that holds [`Context::tree`] and [`Context::base`].
    pub fn repo(&self) -> Result<&Repo> {
        match &self.setting {
            Setting::Checkout(project) => Ok(&project.repo),
            Setting::Workspace(repo) => once(repo, || {
                Repo::find(&self.root)?.context("the workspace has no repository")
            }),
            Setting::Loose => anyhow::bail!(
                "{} is not in a git repository\nhelp: run `git init` there",
                self.root.display()
            ),
        }
    }

    /// The files as they are now, without what git ignores.
    pub fn tree(&self) -> Result<Oid> {
        scan::working_tree(self.repo()?)
    }

    /// The tree that the change builds on: where `HEAD` left `named` or the default branch, or in
    /// a workspace, the tree that the task's work is on top of.
    pub fn base(&self, named: Option<&str>) -> Result<Oid> {
        // A check's own repository has the change as its only commit.
        if let (true, Ok(tree)) = (self.is_in_workspace(), env::var("RALPH_BASE_TREE")) {
            return Ok(Oid::new(&tree));
        }
        let repo = self.repo()?;
        let base = scan::comparison_base(repo, named)?;
        repo.tree_of(base.as_ref())
    }
}

/// The workspace that holds `dir`, and the checkout that it is a copy of.
fn workspace_of(dir: &Path) -> Option<(PathBuf, PathBuf)> {
    let checkout = PathBuf::from(env::var_os("RALPH_CHECKOUT")?);
    let root = fs::canonicalize(env::var_os("RALPH_WORKSPACE")?).ok()?;
    (root != checkout && dir.starts_with(&root)).then_some((root, checkout))
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}

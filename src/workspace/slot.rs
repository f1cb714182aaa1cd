//! One reusable copy of the project, outside the checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::shape::Shape;
use super::view::View;
use super::{Source, lock_file, remove, write_atomically};
use crate::git::{Oid, Repo, is_behind_a_link, text_fields};
use crate::process::Env;
use crate::project::SearchDirs;
use crate::sandbox::{Machine, PrivateHome, RunFolder};
use crate::text;

/// How long the processes of a killed run may take to die.
const QUIET_LIMIT: Duration = Duration::from_secs(10);

pub struct Slot<'a> {
    pub(super) source: &'a Source<'a>,
    pub(super) dir: PathBuf,
    pub(super) view: View,
    pub(super) state: State,
    /// The tree that it was last switched to.
    tree: Option<Oid>,
    /// Nobody has had the slot since then.
    pub(super) is_unused: bool,

    pub(super) home: Option<PrivateHome>,
    /// The tree that an agent's files were stored as, unless a job has had them since.
    snapshot: Mutex<Option<Oid>>,
    socket_folder: OnceLock<RunFolder>,
    _claim: File,
}

/// What a slot remembers from run to run.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
    /// For each set-up command that has run, a digest of its inputs and results.
    pub setups: BTreeMap<String, String>,
    /// Untracked files that set-up made or that were copied in. They stay and are never committed.
    pub kept: BTreeSet<PathBuf>,
    /// Those of `kept` that were copied in.
    #[serde(default)]
    copied: BTreeSet<PathBuf>,
}

impl<'a> Slot<'a> {
    /// Returns `None` if another run uses the slot.
    pub(super) fn claim(source: &'a Source<'a>, dir: PathBuf) -> Result<Option<Slot<'a>>> {
        if dir.is_file() {
            remove(&dir)?;
        }
        let claim = lock_file(&dir.join("claim"))?;
        if claim.try_lock().is_err() || !is_quiet(&lock_file(&dir.join("hold"))?) {
            return Ok(None);
        }
        remove(&dir.join("index.lock"))?;
        let state = fs::read(dir.join("state.json")).unwrap_or_default();
        // Some tools take the project's name from its folder.
        let name = source.repo.root.file_name().unwrap_or("project".as_ref());
        Ok(Some(Slot {
            source,
            view: View::new(
                source.repo.git_dir.clone(),
                dir.join("index"),
                dir.join("files").join(name),
            ),
            state: serde_json::from_slice(&state).unwrap_or_default(),
            dir,
            tree: None,
            is_unused: false,
            home: None,
            snapshot: Mutex::default(),
            socket_folder: OnceLock::new(),
            _claim: claim,
        }))
    }

    /// The top folder of the copy.
    pub fn root(&self) -> &Path {
        &self.view.root
    }

    /// The folder in which agents start.
    pub fn package_dir(&self) -> Result<PathBuf> {
        let dir = self.root().join(&self.source.place.package);
        fs::create_dir_all(&dir)?;
        Ok(dir.components().collect())
    }

    pub fn env(&self) -> Env {
        let (source, place) = (self.source, self.source.place);
        let dirs = self.tree.as_ref().map(|tree| {
            source
                .search_dirs
                .get(tree, || SearchDirs::of(&source.files(tree), place))
        });
        let mut env = dirs.unwrap_or_default().environment(self.root(), place);
        // Agents and checks can call this very Ralph, however it was started.
        let set = env
            .iter()
            .rfind(|(name, _)| name == "PATH")
            .map(|(_, path)| path.clone());
        let mut path = self.scratch().join("bin").into_os_string();
        path.push(":");
        path.push(
            set.unwrap_or_else(|| std::env::var_os("PATH"))
                .unwrap_or_default(),
        );
        env.push(("PATH".into(), Some(path)));
        env.extend(self.walls().withheld.iter().cloned());
        env
    }

    /// The tree that it was last switched to.
    pub fn tree(&self) -> Option<&Oid> {
        self.tree.as_ref()
    }

    /// The file that every process in the slot keeps locked.
    pub fn hold(&self) -> PathBuf {
        self.dir.join("hold")
    }

    /// An empty folder beside the copy, for reports and the like.
    pub fn scratch(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    /// A folder with a path short enough for sockets.
    pub fn socket_folder(&self) -> Result<&RunFolder> {
        if let Some(folder) = self.socket_folder.get() {
            return Ok(folder);
        }
        let folder = RunFolder::create(&Machine::current()?)?;
        Ok(self.socket_folder.get_or_init(|| folder))
    }

    /// Fills the slot with `tree`. If that fails, the slot is built anew.
    pub fn switch(&mut self, tree: &Oid) -> Result<()> {
        let is_ready = std::mem::take(&mut self.is_unused) && self.tree.as_ref() == Some(tree);
        if is_ready && self.view.is_whole() {
            return self.copy_from_checkout(tree);
        }
        self.tree = Some(tree.clone());
        self.fill(tree)
            .or_else(|_| {
                self.wipe()?;
                self.fill(tree)
            })
            .and_then(|()| self.copy_from_checkout(tree))
            .with_context(|| format!("cannot prepare the workspace {}", self.root().display()))
    }

    fn fill(&mut self, tree: &Oid) -> Result<()> {
        let (started, is_cold) = (Instant::now(), !self.view.is_whole());
        if is_cold {
            self.wipe()?;
        }
        let program = Shape::Link(crate::process::own_program()?);
        Shape::holding("bin", Shape::holding("ralph", program)).impose(&self.scratch())?;
        self.set_repository_aside()?;
        if !self.home.as_ref().is_some_and(|home| home.is_untouched()) {
            self.home = self.source.walls.private_home(self.dir.join("home"))?;
        }
        match self.note_snapshot(None).filter(|_| !is_cold) {
            Some(current) => self.view.advance(&current, tree, self.shared_hold()?)?,
            None => self.reset(tree)?,
        }
        self.view.clean(self.source.repo, tree, &self.state.kept)?;
        if is_cold {
            self.source.first_fill.get_or_init(|| started.elapsed());
        }
        self.fill_submodules(self.source.repo, self.root(), tree)
    }

    pub(super) fn reset(&self, tree: &Oid) -> Result<()> {
        self.view.reset(tree, self.shared_hold()?)
    }

    fn shared_hold(&self) -> Result<File> {
        let hold = lock_file(&self.hold())?;
        hold.lock_shared()?;
        Ok(hold)
    }

    fn wipe(&mut self) -> Result<()> {
        for name in ["state.json", "index", "index.lock", "submodules", "files"] {
            remove(&self.dir.join(name))?;
        }
        self.state = State::default();
        Ok(fs::create_dir_all(self.root())?)
    }

    /// Submodules come from those in the user's checkout, with no network.
    fn fill_submodules(&self, repo: &Repo, root: &Path, tree: &Oid) -> Result<()> {
        if repo.node(tree, ".gitmodules")?.is_none() {
            return Ok(());
        }
        let (_, settings) = repo
            .git(&["config", "-z", "--blob", &format!("{tree}:.gitmodules")])
            .args(["--get-regexp", r"^submodule\..*\.path$"])
            .answer()?;
        for setting in text_fields(&settings) {
            let path = setting.split_once('\n').map_or("", |(_, path)| path);
            let Some(link) = repo.node(tree, path)?.filter(|node| node.is_submodule()) else {
                continue;
            };
            let checkout = repo.root.join(path);
            if !checkout.join(".git").exists() {
                continue;
            }
            let submodule = Repo::find(&checkout)?.context("the submodule has vanished")?;
            let commit = submodule.commit(link.oid.as_str())?.with_context(|| {
                format!(
                    "the submodule {path} lacks commit {}\nhelp: run `git submodule update --recursive`",
                    link.oid.short()
                )
            })?;
            let indexes = self.dir.join("submodules");
            let view = View::new(
                submodule.git_dir.clone(),
                indexes.join(text::digest(checkout.as_os_str().as_encoded_bytes())),
                root.join(path),
            );
            fs::create_dir_all(indexes)?;
            remove(&view.root.join(".git"))?;
            view.reset(&commit.tree, self.shared_hold()?)?;
            view.clean(&submodule, &commit.tree, &BTreeSet::new())?;
            self.fill_submodules(&submodule, &view.root, &commit.tree)?;
        }
        Ok(())
    }

    /// Also removes the copies that are no longer wanted.
    fn copy_from_checkout(&mut self, tree: &Oid) -> Result<()> {
        let wanted: BTreeSet<_> = self.source.copies.iter().map(PathBuf::from).collect();
        for path in wanted.union(&self.state.copied) {
            let is_tracked = self
                .source
                .repo
                .node(tree, &path.to_string_lossy())?
                .is_some();
            if is_tracked || is_behind_a_link(self.root(), path) {
                continue;
            }
            let target = self.root().join(path);
            remove(&target)?;
            if wanted.contains(path) {
                fs::create_dir_all(target.parent().unwrap_or(self.root()))?;
                fs::copy(self.source.repo.root.join(path), target)
                    .with_context(|| format!("cannot copy {} from the checkout", path.display()))?;
            }
        }
        if wanted == self.state.copied {
            return Ok(());
        }
        self.state.kept = &(&self.state.kept - &self.state.copied) | &wanted;
        self.state.copied = wanted;
        self.save()
    }

    pub(super) fn save(&self) -> Result<()> {
        write_atomically(
            &self.dir.join("state.json"),
            &serde_json::to_vec(&self.state)?,
        )
    }

    /// The outermost files and folders that `tree` lacks, ignored or not.
    pub(super) fn strays(&self, tree: &Oid) -> Result<BTreeSet<PathBuf>> {
        self.view.strays(self.source.repo, tree)
    }

    /// Stores the slot's files as a tree in the project's repository.
    pub fn snapshot(&self) -> Result<Oid> {
        if self.view.is_whole() {
            self.note_snapshot(None);
            let tree = self.view.snapshot(&self.state.kept)?;
            self.note_snapshot(self.is_agents().then(|| tree.clone()));
            return Ok(tree);
        }
        // A workspace that was deleted holds no work. It does not ask for every file to go.
        self.tree.clone().context("the workspace has been deleted")
    }

    /// Returns the one before.
    pub(super) fn note_snapshot(&self, tree: Option<Oid>) -> Option<Oid> {
        std::mem::replace(&mut self.snapshot.lock().expect("no thread panics"), tree)
    }

    /// Whether its files differ from the tree that it was switched to.
    pub fn has_changed(&self) -> Result<bool> {
        Ok(Some(self.snapshot()?) != self.tree)
    }

    /// Notes whose unsaved work is in the slot, for the run that follows a crash.
    pub fn set_occupant(&self, occupant: &impl Serialize) -> Result<()> {
        write_atomically(
            &self.dir.join(super::OCCUPANT),
            &serde_json::to_vec(occupant)?,
        )
    }

    pub fn vacate(&self) -> Result<()> {
        remove(&self.dir.join(super::OCCUPANT))
    }
}

fn is_quiet(hold: &File) -> bool {
    let started = Instant::now();
    while hold.try_lock().is_err() {
        if started.elapsed() > QUIET_LIMIT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    hold.unlock().is_ok()
}

//! Where each task stands, from the task file, git and the journal. Git has the last word.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Result};

use super::branch::{self, PER_TASK};
use super::lock;
use super::message::Landing;
use super::past::Past;
use super::schedule::State;
use super::words::OwnList;
use crate::backlog::{Backlog, Mark, Task};
use crate::git::{Oid, Repo};
use crate::journal::{Event, Histories, History, Record};
use crate::text;

pub struct Board {
    pub backlog: Backlog,
    /// Empty before the first run, unless the file names one.
    pub branch: String,
    pub histories: Histories,
    /// Landings that a crash kept out of the journal.
    pub unrecorded: Vec<Record>,
    landings: Vec<Landing>,
    /// For each task, its place in `landings`.
    landed: Vec<Option<usize>>,
}

impl Board {
    /// What the file alone says.
    pub fn of_file(backlog: Backlog) -> Board {
        Board {
            branch: backlog.branch_name.clone().unwrap_or_default(),
            histories: Histories::default(),
            unrecorded: Vec::new(),
            landings: Vec::new(),
            landed: vec![None; backlog.tasks.len()],
            backlog,
        }
    }

    /// The board as someone outside a run sees it.
    pub fn latest(repo: &Repo, backlog: Backlog, past: &Past) -> Result<Board> {
        let branch = past.latest_branch(&backlog);
        let mut board = Board::read(repo, backlog, past, &branch)?;
        board.find_lost_branch(repo)?;
        if !lock::is_held(repo, &board.branch) {
            board.histories.ground();
        }
        Ok(board)
    }

    /// With no branch known, takes the newest run branch that holds open tasks of this list and of
    /// no other. The journal may have been lost, or the task file renamed.
    pub fn find_lost_branch(&mut self, repo: &Repo) -> Result<()> {
        if !self.branch.is_empty() || repo.relative(&self.backlog.path).is_none() {
            return Ok(());
        }
        for name in branch::recent(repo)? {
            self.branch = name;
            self.read_landings(repo)?;
            if self.has_unticked_landing() && self.landed().count() == self.landings.len() {
                return Ok(());
            }
        }
        self.branch.clear();
        self.read_landings(repo)
    }

    /// `ancestor` with the ticks that `tip` has in the task file under its former names, so that a
    /// merge with the user's rename has no conflict.
    pub fn with_former_ticks(&self, repo: &Repo, ancestor: &Oid, tip: &Oid) -> Result<Oid> {
        let sources = self
            .landed()
            .filter_map(|task| self.landing(task)?.source.as_ref());
        let former = sources.filter(|source| !repo.root.join(source).exists());
        repo.edit(
            ancestor,
            &repo.edits_from(tip, former.collect::<HashSet<_>>())?,
        )
    }

    pub fn has_unticked_landing(&self) -> bool {
        self.landed()
            .any(|task| self.backlog.tasks[task].mark != Mark::Done)
    }

    pub fn read(repo: &Repo, backlog: Backlog, past: &Past, branch: &str) -> Result<Board> {
        let mut board = Board {
            histories: Histories::replay(&past.lineage(branch), &backlog),
            branch: branch.into(),
            ..Board::of_file(backlog)
        };
        board.read_landings(repo)?;
        board.reconcile(repo)?;
        Ok(board)
    }

    /// Looks at what the branch has and the checkout lacks.
    pub fn read_landings(&mut self, repo: &Repo) -> Result<()> {
        let mut revisions = Vec::new();
        for name in self.branches(repo)? {
            revisions.extend(repo.branch(&name)?.map(|tip| tip.id.to_string()));
        }
        self.landings.clear();
        if !revisions.is_empty() {
            revisions.extend(repo.commit("HEAD")?.map(|head| format!("^{}", head.id)));
            self.landings = self.landings_in(repo, &revisions)?;
        }
        self.match_landings();
        Ok(())
    }

    /// The branches that tasks land on.
    pub fn branches(&self, repo: &Repo) -> Result<Vec<String>> {
        if self.branch != PER_TASK {
            return Ok(Vec::from_iter(
                Some(self.branch.clone()).filter(|name| !name.is_empty()),
            ));
        }
        let existing: HashSet<_> = repo.branches("ralph")?.into_iter().collect();
        let tasks = self
            .backlog
            .graph
            .order()
            .iter()
            .filter_map(|&node| self.backlog.tasks.get(node));
        let name = |task: &Task| {
            self.history(&task.id)
                .branch
                .clone()
                .unwrap_or_else(|| branch::for_task("ralph", task))
        };
        Ok(tasks
            .map(name)
            .filter(|name| existing.contains(name))
            .collect())
    }

    /// The task commits among `revisions`, without those of another task file that still exists.
    fn landings_in(&self, repo: &Repo, revisions: &[String]) -> Result<Vec<Landing>> {
        let path = &self.backlog.path;
        let own = repo.relative(path).map(|path| text::one_line(&path));
        let is_foreign = |source: &String| match OwnList::holds(repo, path) {
            // Every loop has a "Round 1", so only the list's name tells them apart.
            true => !path.ends_with(source),
            false => {
                own.as_ref().is_some_and(|own| own != source) && repo.root.join(source).is_file()
            }
        };
        let mut landings = Landing::standing(&repo.log(revisions)?);
        landings.retain(|landing| !landing.source.as_ref().is_some_and(is_foreign));
        Ok(landings)
    }

    fn match_landings(&mut self) {
        let identities: Vec<_> = self
            .landings
            .iter()
            .map(|landing| landing.identity.clone())
            .collect();
        self.landed = vec![None; self.backlog.tasks.len()];
        for (place, task) in self.backlog.recognise(&identities).into_iter().enumerate() {
            if let Some(task) = task {
                self.landed[task] = Some(place);
            }
        }
    }

    /// Finds tasks whose branch moved just before a crash.
    fn reconcile(&mut self, repo: &Repo) -> Result<()> {
        for index in 0..self.backlog.tasks.len() {
            let task = &self.backlog.tasks[index];
            let history = self.history(&task.id);
            let (Some(work), Some(branch)) = (&history.work, &history.branch) else {
                continue;
            };
            if !history.is_in_flight && self.landed[index].is_none() {
                continue;
            }
            let (Some(tip), Some(base)) =
                (repo.branch(branch)?, repo.commit(work.base.id.as_str())?)
            else {
                continue;
            };
            let mut since =
                self.landings_in(repo, &[tip.id.to_string(), format!("^{}", base.id)])?;
            since.retain(|landing| {
                self.backlog
                    .recognise(std::slice::from_ref(&landing.identity))
                    == [Some(index)]
            });
            if let Some(landing) = since.pop() {
                let event = Event::TaskLanded {
                    commit: landing.commit.clone(),
                    title: task.title.clone(),
                    is_override: landing.is_override,
                };
                self.histories.apply(Some(&task.id), &event);
                self.unrecorded.push(Record::now(Some(&task.id), event));
                self.add_landing(index, landing);
            }
        }
        Ok(())
    }

    pub fn add_landing(&mut self, task: usize, landing: Landing) {
        self.landed[task] = Some(self.landings.len());
        self.landings.push(landing);
    }

    /// Takes an edited task file. Returns the new id, or none, of each task whose id has changed.
    pub fn replace_backlog(&mut self, backlog: Backlog) -> HashMap<String, Option<String>> {
        let old = std::mem::replace(&mut self.backlog, backlog);
        let identities: Vec<_> = old.tasks.iter().map(Task::identity).collect();
        let new_ids = self.backlog.recognise(&identities).into_iter();
        let new_ids = new_ids.map(|task| task.map(|task| self.backlog.tasks[task].id.clone()));
        let pairs = old.tasks.into_iter().map(|task| task.id).zip(new_ids);
        let renames = pairs
            .filter(|(old, new)| Some(old) != new.as_ref())
            .collect();
        self.match_landings();
        renames
    }

    /// The task's commit, if the branch has it and the checkout lacked it.
    pub fn landing(&self, task: usize) -> Option<&Landing> {
        self.landed[task].map(|place| &self.landings[place])
    }

    pub fn landed(&self) -> impl Iterator<Item = usize> {
        (0..self.landed.len()).filter(|&task| self.landed[task].is_some())
    }

    /// The task's commit, even if the checkout has it too.
    pub fn commit(&self, task: usize) -> Option<&Oid> {
        let recorded = self.history(&self.backlog.tasks[task].id).landed.as_ref();
        let commit = self
            .landing(task)
            .map(|landing| &landing.commit)
            .or(recorded);
        commit.filter(|_| self.state(task) == State::Done)
    }

    pub fn history(&self, id: &str) -> &History {
        static BLANK: LazyLock<History> = LazyLock::new(History::default);
        self.histories.get(id).unwrap_or(&BLANK)
    }

    pub fn state(&self, index: usize) -> State {
        let task = &self.backlog.tasks[index];
        let history = self.history(&task.id);
        match &history.blocked {
            _ if (task.mark == Mark::Done || self.landed[index].is_some())
                && !history.is_reopened =>
            {
                State::Done
            }
            _ if task.mark == Mark::Skipped => State::Skipped,
            _ if history.is_in_flight => State::Running,
            _ if history.awaits_approval
                && history
                    .work
                    .as_ref()
                    .is_some_and(|work| work.fingerprint == task.fingerprint()) =>
            {
                State::AwaitingApproval
            }
            Some(blocked) if blocked.fingerprint == task.fingerprint() => State::Blocked,
            _ => State::Pending,
        }
    }

    pub fn states(&self) -> Vec<State> {
        (0..self.backlog.tasks.len())
            .map(|task| self.state(task))
            .collect()
    }

    /// The task that a user means by `id`.
    pub fn find(&self, id: &str) -> Result<usize> {
        let tasks = &self.backlog.tasks;
        let by_wording = || {
            tasks
                .iter()
                .position(|task| task.id.eq_ignore_ascii_case(id) || task.title == id)
        };
        self.backlog.index_of(id).or_else(by_wording).with_context(|| {
            let likeness = |task: &&Task| (strsim::jaro_winkler(&task.id, id) * 1000.0) as u32;
            let nearest = tasks.iter().rev().max_by_key(likeness).map_or("", |task| &task.id);
            format!(
                "{} has no task {id:?}\nhelp: the nearest id is {nearest}; `ralph status` lists them all",
                self.backlog.path.display()
            )
        })
    }
}

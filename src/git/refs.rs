//! Commits and branches.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::servers::Service;
use super::{Oid, Repo, text_fields, this_second};

/// Git holds a branch's lock for milliseconds, so one this old was left by a crash.
const STALE_LOCK: Duration = Duration::from_secs(2);
pub(super) const REFLOG_MESSAGE: &str = "ralph";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: Oid,
    pub tree: Oid,
}

pub struct Logged {
    pub id: Oid,
    pub message: String,
}

#[derive(Default)]
pub struct Recent {
    /// A run asks for its branch's tip again and again.
    found: Mutex<Option<Commit>>,
    /// The last commit that git made, and the second in which it was asked to.
    made: Mutex<Option<(Oid, i64)>>,
}

impl Repo {
    /// The commit that a branch, tag or other revision names.
    pub fn commit(&self, name: &str) -> Result<Option<Commit>> {
        let Some((id, _)) = self.look_up(&format!("{name}^{{commit}}"))? else {
            return Ok(None);
        };
        let mut found = self.recent.found.lock().expect("no thread panics");
        if found.as_ref().is_none_or(|commit| commit.id != id) {
            let tree = self.look_up(&format!("{id}^{{tree}}"))?;
            *found = tree.map(|(tree, _)| Commit { id, tree });
        }
        Ok(found.clone())
    }

    /// With no commit, as in a new repository, the tree is the empty one.
    pub fn tree_of(&self, commit: Option<&Commit>) -> Result<Oid> {
        commit.map_or_else(|| self.empty_tree(), |commit| Ok(commit.tree.clone()))
    }

    pub fn branch(&self, name: &str) -> Result<Option<Commit>> {
        self.commit(&format!("refs/heads/{name}"))
    }

    /// The branch that is checked out here, even if it has no commit yet.
    pub fn current_branch(&self) -> Result<Option<String>> {
        let name = self.git(&["symbolic-ref", "-q", "HEAD"]).optional()?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.into())))
    }

    /// The branch called `prefix`, and those below it.
    pub fn branches(&self, prefix: &str) -> Result<Vec<String>> {
        let git = self.git(&["for-each-ref", "--format=%(refname:lstrip=2)"]);
        let names = git.args([format!("refs/heads/{prefix}")]).text()?;
        Ok(names.lines().map(Into::into).collect())
    }

    pub fn is_branch_name(&self, name: &str) -> Result<bool> {
        let git = self.git(&["check-ref-format", &format!("refs/heads/{name}")]);
        Ok(!name.starts_with('-') && name != "HEAD" && !name.contains('\0') && git.answer()?.0)
    }

    /// The worktree that has `branch` checked out.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        if self.is_plainly_not_checked_out(branch) {
            return Ok(None);
        }
        let output = self
            .git(&["worktree", "list", "--porcelain", "-z"])
            .bytes()?;
        let mut worktree = None;
        for field in text_fields(&output) {
            if let Some(path) = field.strip_prefix("worktree ") {
                worktree = Some(PathBuf::from(path));
            } else if field.strip_prefix("branch refs/heads/") == Some(branch) {
                return Ok(worktree.filter(|path| path.exists()));
            }
        }
        Ok(None)
    }

    /// Whether every `HEAD` file names something else. Anything unusual is left to git.
    fn is_plainly_not_checked_out(&self, branch: &str) -> bool {
        let is_elsewhere = |git_dir: PathBuf| {
            let head = fs::read_to_string(git_dir.join("HEAD")).unwrap_or_default();
            // A branch may be an alias of another. With reftables, no branch has a file.
            let is_direct = |file: Vec<u8>| !file.starts_with(b"ref:");
            head.trim_end()
                .strip_prefix("ref: refs/heads/")
                .is_some_and(|name| {
                    let file = fs::read(self.common_dir.join("refs/heads").join(name));
                    name != branch
                        && file.map_or_else(|error| error.kind() == ErrorKind::NotFound, is_direct)
                })
        };
        is_elsewhere(self.common_dir.clone())
            && match fs::read_dir(self.common_dir.join("worktrees")) {
                Ok(mut linked) => {
                    linked.all(|entry| entry.is_ok_and(|entry| is_elsewhere(entry.path())))
                }
                Err(error) => error.kind() == ErrorKind::NotFound,
            }
    }

    /// Moves `branch` only if it is still at `from`, where `None` means that it does not exist.
    pub fn move_branch(&self, branch: &str, from: Option<&Oid>, to: &Oid) -> Result<()> {
        ensure!(!branch.contains('\0'), "{branch:?} is no branch name");
        let change = match from {
            Some(from) => format!("update refs/heads/{branch}\0{to}\0{from}"),
            None => format!("create refs/heads/{branch}\0{to}"),
        };
        let service = Service {
            records_the_time: true,
            ..Service::of(&["update-ref", "-m", REFLOG_MESSAGE, "-z", "--stdin"])
        };
        self.ask(service, |git| {
            git.request(&format!("start\0{change}\0commit\0"))?;
            // Git confirms the commit, or ends.
            git.line().map(drop)
        })
        .with_context(|| format!("cannot move the branch {branch}"))
    }

    /// Leaves a branch alone that somebody has checked out.
    pub fn delete_branch(&self, branch: &str) -> Result<()> {
        if self.checkout_of(branch)?.is_none() {
            let name = format!("refs/heads/{branch}");
            self.git(&["update-ref", "-d", &name]).bytes()?;
        }
        Ok(())
    }

    /// Removes the lock that a git killed while it moved `branch` has left.
    pub fn clear_stale_lock(&self, branch: &str) {
        let lock = self.common_dir.join(format!("refs/heads/{branch}.lock"));
        let Ok(modified) = lock.metadata().and_then(|lock| lock.modified()) else {
            return;
        };
        std::thread::sleep(STALE_LOCK.saturating_sub(modified.elapsed().unwrap_or_default()));
        if lock.metadata().and_then(|lock| lock.modified()).ok() == Some(modified) {
            let _ = fs::remove_file(lock);
        }
    }

    pub fn merge_base(&self, a: &Oid, b: &Oid) -> Result<Option<Commit>> {
        match self
            .git(&["merge-base", a.as_str(), b.as_str()])
            .optional()?
        {
            Some(base) => self.commit(&base),
            None => Ok(None),
        }
    }

    /// The commits that `revisions` select, oldest first.
    pub fn log(&self, revisions: &[String]) -> Result<Vec<Logged>> {
        let output = self
            .git(&["rev-list", "--stdin", "--reverse", "--topo-order"])
            .args([
                "--encoding=UTF-8",
                "--no-commit-header",
                "--format=%H %B%x00",
            ])
            .input(revisions.join("\n") + "\n")
            .bytes()?;
        let logged = |entry: String| {
            let (id, message) = entry.trim_start().split_once(' ')?;
            Some(Logged {
                id: Oid::new(id),
                message: message.into(),
            })
        };
        Ok(text_fields(&output).filter_map(logged).collect())
    }

    /// The commits from just after `from` up to `to`, along first parents.
    pub fn first_parents(&self, from: &Oid, to: &Oid) -> Result<Vec<Oid>> {
        let git = self.git(&[
            "rev-list",
            "--first-parent",
            "--reverse",
            &format!("{from}..{to}"),
        ]);
        Ok(git.text()?.lines().map(Oid::new).collect())
    }

    pub fn subject(&self, commit: &Oid) -> Result<String> {
        let logged = self.log(&[format!("{commit}^!")])?.pop();
        Ok(logged
            .and_then(|logged| Some(logged.message.lines().next()?.into()))
            .unwrap_or_default())
    }

    pub fn signs_commits(&self) -> Result<bool> {
        let setting = self.git(&["config", "--type=bool", "commit.gpgsign"]);
        Ok(setting.optional()?.as_deref() == Some("true"))
    }

    /// Makes a commit in the user's name. No branch moves.
    pub fn make_commit(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
        sign: bool,
    ) -> Result<Commit> {
        let commit = |id| Commit {
            id,
            tree: tree.clone(),
        };
        let now = this_second();
        let made = self.recent.made.lock().expect("no thread panics").clone();
        // Within one second, git would write the same author and committer again.
        if let Some((last, _)) = made.filter(|(_, second)| !sign && *second == now) {
            let last = self.read(&last)?;
            let headers = last.split_inclusive(|&byte| byte == b'\n');
            let people = (headers.take_while(|line| *line != b"\n"))
                .filter(|line| line.starts_with(b"author ") || line.starts_with(b"committer "));
            let mut content = commit_head(tree, parents).into_bytes();
            content.extend(people.flatten().chain(b"\n").chain(message.as_bytes()));
            return self.write("commit", &content).map(commit);
        }
        let mut git = self
            .git(&["commit-tree", tree.as_str()])
            .args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .input(message);
        if sign {
            git = git.args(["-S"]).may_prompt();
        }
        let id = Oid::new(&git.text()?);
        *self.recent.made.lock().expect("no thread panics") = Some((id.clone(), now));
        Ok(commit(id))
    }

    /// A commit of `tree` for what takes no bare tree, as a merge does before git 2.40.
    pub fn scratch_commit(&self, tree: &Oid, parent: Option<&Oid>) -> Result<Oid> {
        let head = commit_head(tree, parent.as_slice());
        let who = "Ralph <ralph@localhost> 1000000000 +0000";
        let commit = format!("{head}author {who}\ncommitter {who}\n\nScratch\n");
        self.write("commit", commit.as_bytes())
    }
}

fn commit_head(tree: &Oid, parents: &[&Oid]) -> String {
    let parents = parents.iter().map(|parent| format!("parent {parent}\n"));
    format!("tree {tree}\n{}", parents.collect::<String>())
}

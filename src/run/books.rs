//! The files that Ralph alone writes: the task file with its ticks, and the progress notes.

use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use super::project::Project;
use crate::backlog::{Backlog, Identity, Mark, Task};
use crate::git::{Merged, Oid, Repo};
use crate::journal::Work;
use crate::path::parent;
use crate::text::{self, join_path};
use crate::workspace::write_atomically;

const NOTES: [&str; 2] = ["activity.md", "progress.txt"];

pub struct Books {
    /// `None` if git does not manage the file, so that it is ticked where it lies.
    pub task_file: Option<String>,
    /// `None` if git ignores it, or a link or a folder has its name.
    pub notes: Option<String>,
    /// How commits name the task file.
    pub label: String,
    /// What no agent's change to is kept.
    protected: Vec<String>,
    /// The folder for a note of each task's own.
    note_folder: String,
    /// Notes go there, and a tick is made only where git could merge it with any other.
    is_apart: bool,
    /// Else each branch adds the task file, and any difference between them is a conflict.
    is_committed: bool,
    /// The task file's content as it was last stored, and its blob.
    stored: Mutex<Option<(Vec<u8>, Oid)>>,
}

impl Books {
    pub fn new(project: &Project, backlog: &Backlog) -> Result<Books> {
        let (repo, package) = (&project.repo, project.place.package.as_str());
        let holder = backlog
            .path
            .ancestors()
            .find(|dir| dir.join(".git").exists());
        let inside = repo.relative(&backlog.path);
        let inside = inside.filter(|path| holder == Some(&repo.root) && !path.starts_with(".git/"));
        let folders = inside.as_deref().map(parent).into_iter().chain([package]);
        let usual = folders.flat_map(|folder| NOTES.map(|name| join_path(folder, name)));
        let notes =
            { usual }.find(|path| repo.root.join(path).is_file() && Some(path) != inside.as_ref());
        let notes = notes.unwrap_or_else(|| join_path(package, NOTES[1]));

        let mut protected: Vec<_> = inside.iter().chain([&notes]).cloned().collect();
        let ignored = repo.ignored(&protected)?;
        let home = inside.as_deref().map_or(package, parent);
        let note_folder = join_path(home, Backlog::NOTES);
        protected.extend([
            ".ralph".into(),
            join_path(package, ".ralph"),
            note_folder.clone(),
        ]);
        let name = backlog
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let is_writable = |path: &str| {
            let file = repo.root.join(path).symlink_metadata();
            file.map_or(true, |file| file.is_file())
        };
        Ok(Books {
            label: inside.clone().unwrap_or_else(|| name.into()),
            notes: Some(notes).filter(|path| !ignored.contains(path) && is_writable(path)),
            task_file: inside.filter(|path| !ignored.contains(path)),
            protected,
            note_folder,
            is_apart: false,
            is_committed: true,
            stored: Mutex::default(),
        })
    }

    /// For branches that must merge in any order without Ralph, as pull requests do.
    pub fn apart(self, repo: &Repo) -> Result<Books> {
        let is_ignored = !repo
            .ignored(&[join_path(&self.note_folder, "note.md")])?
            .is_empty();
        let changed = repo.uncommitted()?;
        Ok(Books {
            is_apart: !is_ignored,
            is_committed: changed
                .iter()
                .all(|file| Some(&file.path) != self.task_file.as_ref()),
            ..self
        })
    }

    /// For agents that keep their own plan and notes.
    pub fn only_config(self, project: &Project) -> Books {
        Books {
            notes: None,
            protected: vec![project.config_file()],
            ..self
        }
    }

    /// Files, and perhaps a folder.
    pub fn paths(&self) -> Vec<String> {
        let folder = self.is_apart.then(|| self.note_folder.clone());
        self.shared_files().into_iter().chain(folder).collect()
    }

    fn shared_files(&self) -> Vec<String> {
        self.task_file.iter().chain(&self.notes).cloned().collect()
    }

    /// `tree` without what an agent did to these files, or to `.ralph/`, since `start`.
    pub fn strip(&self, repo: &Repo, start: &Oid, tree: &Oid) -> Result<Oid> {
        let mut tree = tree.clone();
        // One at a time, because one may lie inside another.
        for edit in repo.edits_from(start, &self.protected)? {
            if repo.node(&tree, &edit.0)? != edit.1 {
                tree = repo.edit(&tree, &[edit])?;
            }
        }
        Ok(tree)
    }

    /// `tree` with the checkout's task file and `ticks`, and with a note if a task is `finished`.
    pub fn write(
        &self,
        repo: &Repo,
        tree: &Oid,
        backlog: &Backlog,
        ticks: impl IntoIterator<Item = usize>,
        finished: Option<(&Task, &Work)>,
    ) -> Result<Oid> {
        let (mut edits, ticks) = (Vec::new(), self.ticks_to_make(backlog, ticks));
        let is_ticked = |task: &Task| {
            let index = backlog.index_of(&task.id);
            self.task_file.is_none() || index.is_some_and(|index| ticks.contains(&index))
        };
        if let Some((task, work)) = finished.filter(|_| self.is_apart) {
            let mut note = note(task, work);
            if !is_ticked(task) {
                note += &format!("\n{}", backlog.tick_by_note(&task.identity()));
            }
            let unique = text::digest(
                [&self.label, &task.id, &task.title]
                    .map(String::as_str)
                    .join("\n"),
            );
            let path = format!("{}/{}-{unique}.md", self.note_folder, text::slug(&task.id));
            edits.push(repo.file_edit(tree, &path, repo.write("blob", note.as_bytes())?)?);
        }
        if let Some(path) = &self.task_file {
            let blob = self.store(repo, path, backlog.ticked(ticks))?;
            edits.push(repo.file_edit(tree, path, blob)?);
        }
        if let (Some(path), Some((task, work)), false) = (&self.notes, finished, self.is_apart) {
            let notes = appended(
                repo.file(tree, path)?.unwrap_or_default(),
                &note(task, work),
            );
            edits.push(repo.file_edit(tree, path, repo.write("blob", &notes)?)?);
        }
        repo.edit(tree, &edits)
    }

    /// The slow part of a later [`Books::write`] with these ticks, to be done on another thread.
    pub fn write_ahead<'a>(
        &'a self,
        repo: &'a Repo,
        backlog: &Backlog,
        ticks: Vec<usize>,
    ) -> impl FnOnce() + use<'a> {
        let content = backlog.ticked(self.ticks_to_make(backlog, ticks));
        // The later write meets an error again, and reports it.
        move || drop((self.task_file.as_ref()).map(|path| self.store(repo, path, content)))
    }

    fn ticks_to_make(
        &self,
        backlog: &Backlog,
        ticks: impl IntoIterator<Item = usize>,
    ) -> Vec<usize> {
        let mut ticks = Vec::from_iter(ticks);
        if self.is_apart {
            let is_apart = backlog.ticks_apart();
            ticks.retain(|&task| self.is_committed && is_apart[task]);
        } else {
            // This catches up on the ticks that notes stand for.
            let tasks = 0..backlog.tasks.len();
            ticks.extend(tasks.filter(|&task| backlog.tasks[task].mark == Mark::Done));
        }
        ticks
    }

    fn store(&self, repo: &Repo, path: &str, content: Vec<u8>) -> Result<Oid> {
        let mut stored = self.stored.lock().expect("no thread panics");
        // `git gc` may have pruned it meanwhile.
        if let Some((_, blob)) = stored.as_ref().filter(|(known, _)| *known == content)
            && repo.look_up(blob.as_str())?.is_some()
        {
            return Ok(blob.clone());
        }
        let blob = repo.write_file(path, content.clone())?;
        *stored = Some((content, blob.clone()));
        Ok(blob)
    }

    /// Merges two trees so that these files cannot conflict: the task file stays `ours`, and the
    /// notes of both are kept.
    pub fn merge(&self, repo: &Repo, base: &Oid, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        let own = repo.edits_from(ours, self.shared_files())?;
        let mut merged = repo.merge(&repo.edit(base, &own)?, ours, &repo.edit(theirs, &own)?)?;
        let Some(path) = &self.notes else {
            return Ok(merged);
        };
        let read = |tree| anyhow::Ok(repo.file(tree, path)?.unwrap_or_default());
        let (old, notes, other) = (read(base)?, read(ours)?, read(theirs)?);
        if notes == old && other != old {
            merged.tree = repo.edit(&merged.tree, &repo.edits_from(theirs, [path])?)?;
        } else if other != old {
            let notes = joined(&old, &notes, &other);
            let edit = repo.file_edit(ours, path, repo.write("blob", &notes)?)?;
            merged.tree = repo.edit(&merged.tree, &[edit])?;
        }
        Ok(merged)
    }
}

/// Ticks the tasks in the file at `path` as it is now, which the user may have edited.
pub fn tick_in_place(path: &Path, tasks: &[Identity]) -> Result<()> {
    let backlog = Backlog::load(path)?;
    let ticked = backlog.ticked(backlog.recognise(tasks).into_iter().flatten());
    match ticked == backlog.bytes() {
        true => Ok(()),
        false => write_atomically(path, &ticked),
    }
}

fn note(task: &Task, work: &Work) -> String {
    let mut lines = vec![format!(
        "## {} {}: {}",
        work.date,
        task.id,
        text::headline(&task.title, 200)
    )];
    lines.extend(Some(text::headline(&work.summary, 600)).filter(|summary| !summary.is_empty()));
    lines.extend(
        work.learnings
            .iter()
            .map(|lesson| format!("- Learned: {lesson}")),
    );
    lines.join("\n") + "\n"
}

/// What two sides have made of the notes `old`. Either may have edited them, and added to the end.
fn joined(old: &[u8], ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        text.split_inclusive(|&byte| byte == b'\n')
    }
    let shared = lines(ours).zip(lines(theirs)).take_while(|(a, b)| a == b);
    let shared: usize = shared.map(|(line, _)| line.len()).sum();
    match (ours.strip_prefix(old), theirs.strip_prefix(old)) {
        (Some(added), None) => [theirs, added].concat(),
        (None, Some(added)) => [ours, added].concat(),
        _ => [ours, &theirs[shared..]].concat(),
    }
}

/// `notes`, a blank line and `note`, with the line endings that `notes` has.
fn appended(mut notes: Vec<u8>, note: &str) -> Vec<u8> {
    let gap = match notes.last() {
        None => "",
        Some(b'\n') => "\n",
        Some(_) => "\n\n",
    };
    let ending = if memchr::memmem::find(&notes, b"\r\n").is_some() {
        "\r\n"
    } else {
        "\n"
    };
    notes.extend(format!("{gap}{note}").replace('\n', ending).bytes());
    notes
}

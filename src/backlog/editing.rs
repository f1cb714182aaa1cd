//! Adds tasks and dependencies to a task file, in its own style and with no other byte changed.
//!
//! Every change is read back, and refused unless the file then says just what was meant.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::draft::Draft;
use super::resolve::slug_of;
use super::source::{Source, patched};
use super::words::{one_line, quoted};
use super::{Backlog, Mark, NoTasks, Task, formats};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewTask {
    /// By default the next in the file's series, or none if the file states no ids.
    pub id: Option<String>,
    pub title: String,
    pub description: String,
    pub criteria: Vec<String>,
    pub priority: Option<u32>,
    /// Only JSON and YAML lists keep it.
    pub size: Option<f64>,
    /// Ids or titles of tasks that the file already has.
    pub depends_on: Vec<String>,
    pub verify: Option<String>,
}

/// What a format is asked to write, given the tasks that it has read.
pub enum Change<'a> {
    /// Just one, if there is no task yet.
    Add(&'a [Draft], &'a [NewTask]),
    Depend(&'a [Draft], &'a [(usize, Vec<String>)]),
}

/// A task file in memory, which need not exist or have a task yet. A refused change leaves it as
/// it was.
pub struct TaskFile {
    pub path: PathBuf,
    bytes: Vec<u8>,
    /// What the file held when it was read or last saved.
    pub on_disk: Vec<u8>,
    backlog: Option<Backlog>,
}

impl TaskFile {
    pub fn open(path: &Path) -> Result<TaskFile> {
        let (bytes, backlog) = match Backlog::load(path) {
            Ok(backlog) => (backlog.bytes.clone(), Some(backlog)),
            Err(error) if error.is::<NoTasks>() => (fs::read(path)?, None),
            Err(_) if fs::metadata(path).is_err_and(|it| it.kind() == ErrorKind::NotFound) => {
                (Vec::new(), None)
            }
            Err(error) => return Err(error),
        };
        Ok(TaskFile {
            // Writing must not replace a link.
            path: path.canonicalize().unwrap_or_else(|_| path.into()),
            on_disk: bytes.clone(),
            bytes,
            backlog,
        })
    }

    /// The file at `path` as if it held `skeleton`, which lists no task.
    pub fn empty(path: &Path, skeleton: Vec<u8>) -> TaskFile {
        TaskFile {
            on_disk: fs::read(path).unwrap_or_default(),
            path: path.into(),
            bytes: skeleton,
            backlog: None,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn backlog(&self) -> Option<&Backlog> {
        self.backlog.as_ref()
    }

    pub fn tasks(&self) -> &[Task] {
        self.backlog.as_ref().map_or(&[], |backlog| &backlog.tasks)
    }

    /// Adds `task` after the last one, and returns it as the file now has it.
    pub fn add(&mut self, task: &NewTask) -> Result<&Task> {
        self.add_together(1, &mut Vec::new(), |_| task.clone())?;
        Ok(&self.tasks()[self.tasks().len() - 1])
    }

    /// Adds `count` tasks without reading the file again for each, and returns their ids. `make`
    /// gets the ids of those before the one that it is to make. After an error, some may be added.
    pub fn add_all(
        &mut self,
        count: usize,
        make: impl Fn(&[String]) -> NewTask,
    ) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        while ids.len() < count {
            // The first is a model for the rest. One by one, an error names the task at fault.
            if ids.len() != 1 || self.add_together(count - 1, &mut ids, &make).is_err() {
                self.add_together(1, &mut ids, &make)?;
            }
        }
        Ok(ids)
    }

    fn add_together(
        &mut self,
        count: usize,
        ids: &mut Vec<String>,
        make: impl Fn(&[String]) -> NewTask,
    ) -> Result<()> {
        let mut bytes = self.bytes.clone();
        if bytes.trim_ascii().is_empty() {
            bytes.extend(formats::of(&Source::decode(&self.path, &[])).empty.bytes());
        }
        let source = Source::decode(&self.path, &bytes);
        let mut drafts = match self.backlog {
            Some(_) => formats::read(&source)?.drafts,
            None => Vec::new(),
        };
        let (known, mut names, mut tasks) = (drafts.len(), ids.clone(), Vec::new());
        for _ in 0..count {
            let task = self.complete(&make(&names), &drafts, &names)?;
            let name = task.id.clone().unwrap_or_else(|| slug_of(&task.title));
            ensure!(
                !names.contains(&name),
                "two new tasks are {}",
                quoted(&name)
            );
            names.push(name);
            // So that the next id goes on from this one.
            let mut draft = Draft::default();
            draft.task.id = task.id.clone().unwrap_or_default();
            drafts.push(draft);
            tasks.push(task);
        }
        let backlog = self.changed(&source, &bytes, &Change::Add(&drafts[..known], &tasks))?;
        let is_as_meant = |(new, task): (&Task, &NewTask)| {
            new.mark == Mark::Open
                && task.id.as_ref().is_none_or(|id| *id == new.id)
                && (new.title == task.title || new.description.starts_with(&task.title))
                && new.criteria == task.criteria
                && new.verify == task.verify
                && new.depends_on == task.depends_on
        };
        let (old, new) = backlog.tasks.split_at(known.min(backlog.tasks.len()));
        let is_kept = |(a, b): (&Task, &Task)| is_same(a, b) && a.description == b.description;
        ensure!(
            new.len() == count
                && old.iter().zip(self.tasks()).all(is_kept)
                && new.iter().zip(&tasks).all(is_as_meant),
            "cannot add {} to {}, because the file would then say something else\n\
             help: reword the task or give it an id, or add it by hand",
            quoted(&tasks[0].title),
            self.path.display()
        );
        ids.extend(new.iter().map(|task| task.id.clone()));
        self.keep(backlog);
        Ok(())
    }

    /// Replaces the named dependencies of each of these tasks.
    pub fn set_dependencies(&mut self, wanted: &[(String, Vec<String>)]) -> Result<()> {
        let mut meant = self.tasks().to_vec();
        for (name, names) in wanted {
            meant[self.find(name)?].depends_on = self.ids_of(names, &[])?;
        }
        let changes: Vec<_> = (meant.iter().enumerate())
            .filter(|(index, task)| task.depends_on != self.tasks()[*index].depends_on)
            .map(|(index, task)| (index, task.depends_on.clone()))
            .collect();
        if changes.is_empty() {
            return Ok(());
        }
        let source = Source::decode(&self.path, &self.bytes);
        let drafts = formats::read(&source)?.drafts;
        let backlog = self.changed(&source, &self.bytes, &Change::Depend(&drafts, &changes))?;
        ensure!(
            backlog.tasks.len() == meant.len()
                && backlog.tasks.iter().zip(&meant).all(|(a, b)| is_same(a, b)),
            "cannot write these dependencies to {}, because the file would then say something \
             else\nhelp: give each task its own id, or add them by hand",
            self.path.display()
        );
        self.keep(backlog);
        Ok(())
    }

    /// The index of the task with this id or title.
    pub fn find(&self, name: &str) -> Result<usize> {
        let wanted = one_line(name).to_lowercase();
        let is_meant =
            |task: &Task| task.id.to_lowercase() == wanted || task.title.to_lowercase() == wanted;
        (self.backlog().and_then(|backlog| backlog.index_of(name)))
            .or_else(|| self.tasks().iter().position(is_meant))
            .with_context(|| {
                format!(
                    "{} has no task {}\nhelp: `ralph status` lists the ids",
                    self.path.display(),
                    quoted(name)
                )
            })
    }

    /// `coming` are ids that the file is about to have.
    fn ids_of(&self, names: &[String], coming: &[String]) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for name in names {
            let id = match coming.contains(name) {
                true => name,
                false => &self.tasks()[self.find(name)?].id,
            };
            if !ids.contains(id) {
                ids.push(id.clone());
            }
        }
        Ok(ids)
    }

    /// `task` with its id, and with its text as the reader will tidy it.
    fn complete(&self, task: &NewTask, drafts: &[Draft], coming: &[String]) -> Result<NewTask> {
        let filled = |text: &String| !text.is_empty();
        let title = one_line(&task.title);
        ensure!(
            filled(&title),
            "the task has no title\nhelp: say in one line what is to be done"
        );
        let id = task.id.as_deref().map(one_line).filter(filled);
        let id = id.or_else(|| next_id(drafts, &title));
        let name = id.clone().unwrap_or_else(|| slug_of(&title));
        if let Some(taken) = self.tasks().iter().find(|task| task.id == name) {
            anyhow::bail!(
                "{}:{} already has the task {}\nhelp: give the new one another title or id",
                self.path.display(),
                taken.line,
                quoted(&name)
            );
        }
        let criteria = task.criteria.iter().map(|text| one_line(text));
        let verify = task.verify.as_ref().map(|it| it.trim().to_owned());
        Ok(NewTask {
            id,
            title,
            description: task.description.trim().into(),
            criteria: criteria.filter(filled).collect(),
            priority: task.priority,
            size: task.size,
            depends_on: self.ids_of(&task.depends_on, coming)?,
            verify: verify.filter(filled),
        })
    }

    fn changed(&self, source: &Source, bytes: &[u8], change: &Change) -> Result<Backlog> {
        let mut edits = (formats::of(source).change)(source, change)?;
        for edit in &mut edits {
            edit.text = edit.text.replace('\n', source.line_break(edit.span.start));
        }
        let file = patched(bytes, &source.patches(std::iter::once(edits.as_slice())));
        Backlog::parse(&self.path, file).context("the change is refused, as it would lead to this")
    }

    fn keep(&mut self, backlog: Backlog) {
        self.bytes = backlog.bytes.clone();
        self.backlog = Some(backlog);
    }
}

/// Descriptions are left out, because in Markdown they hold the line that names dependencies.
fn is_same(a: &Task, b: &Task) -> bool {
    a.identity() == b.identity()
        && (a.mark, &a.verify, &a.depends_on) == (b.mark, &b.verify, &b.depends_on)
}

/// `US-008` after `US-007`. A file whose ids are words gets a slug, and one without ids none.
fn next_id(drafts: &[Draft], title: &str) -> Option<String> {
    if drafts.is_empty() {
        return Some("US-001".into());
    }
    let ids = drafts.iter().map(|draft| draft.task.id.as_str());
    let mut stated = ids.filter(|id| !id.is_empty());
    let numbered = stated.clone().filter_map(|id| {
        let series = id.trim_end_matches(|c: char| c.is_ascii_digit());
        let digits = &id[series.len()..];
        Some((series, digits.len(), digits.parse::<u64>().ok()?))
    });
    let Some((series, width, _)) = numbered.clone().next_back() else {
        return stated.next().map(|_| slug_of(title));
    };
    let in_series = numbered.filter(|(other, ..)| *other == series);
    let next = in_series.map(|(.., number)| number).max()?.checked_add(1)?;
    Some(format!("{series}{next:0width$}"))
}

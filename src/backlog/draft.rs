//! What a format makes of a file, before ids and dependencies are resolved.

use std::ops::Range;

use super::Task;

#[derive(Default)]
pub struct Listing {
    pub drafts: Vec<Draft>,
    pub branch_name: Option<String>,
    pub context: String,
    pub warnings: Vec<String>,
    /// The stages are numbers in the file, so a dependency that contradicts them is an error.
    pub stages_are_stated: bool,
}

#[derive(Default)]
pub struct Draft {
    /// Its `id` is empty where the file states none. `depends_on` and `line` are filled in later.
    pub task: Task,
    /// Where the task starts in the text.
    pub at: usize,
    /// What a dependency may call the task, besides its id and title.
    pub aliases: Vec<String>,
    pub references: Vec<Reference>,
    /// A task waits for all tasks of lower stages.
    pub stage: i64,
    /// Empty for a task that is done.
    pub tick: Vec<Edit>,
}

/// A mention of a task that must come first.
pub struct Reference {
    pub name: String,
    pub span: Range<usize>,
    pub kind: ReferenceKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReferenceKind {
    /// A field of a record, which must name a task.
    Field,
    /// A `Depends on:` line, where people also name libraries and teams.
    Line,
    /// A remark in a title. It orders tasks, but is not listed as a dependency.
    Remark,
}

/// A replacement in the decoded text.
pub struct Edit {
    pub span: Range<usize>,
    pub text: String,
}

impl Edit {
    pub fn replace(span: Range<usize>, text: impl Into<String>) -> Edit {
        let text = text.into();
        Edit { span, text }
    }

    pub fn insert(at: usize, text: String) -> Edit {
        Edit::replace(at..at, text)
    }
}

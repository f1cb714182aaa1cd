//! Ticks for pull requests that must merge in any order.
//!
//! Git cannot merge two changes to neighbouring lines. A task whose tick lies that near to
//! another's is recorded as done by its note, a file of its own beside the task file.

use std::fs;

use super::{Backlog, Identity, Mark};

impl Backlog {
    /// The folder of those notes.
    pub const NOTES: &str = "progress.d";

    /// For each task, whether an untouched line parts its tick from that of every other task.
    pub fn ticks_apart(&self) -> Vec<bool> {
        let mut is_apart = vec![true; self.tasks.len()];
        for pair in self.patches.windows(2) {
            let between = &self.bytes[pair[0].range.end..pair[1].range.start];
            if pair[0].task != pair[1].task && memchr::memchr_iter(b'\n', between).count() < 2 {
                (is_apart[pair[0].task], is_apart[pair[1].task]) = (false, false);
            }
        }
        is_apart
    }

    /// The last line of a note that stands for a tick.
    pub fn tick_by_note(&self, task: &Identity) -> String {
        let task = serde_json::to_string(task).unwrap_or_default();
        format!("{}{task}\n", self.label_in_notes())
    }

    fn label_in_notes(&self) -> String {
        let name = self.path.file_name().unwrap_or_default();
        format!("Done in {}: ", name.display())
    }

    pub(super) fn with_ticks_by_note(mut self) -> Backlog {
        let notes = fs::read_dir(self.path.with_file_name(Backlog::NOTES));
        let label = self.label_in_notes();
        let read = |note: fs::DirEntry| {
            note.file_type().ok().filter(fs::FileType::is_file)?;
            let note = fs::read_to_string(note.path()).ok()?;
            serde_json::from_str(note.lines().last()?.strip_prefix(&label)?).ok()
        };
        let done: Vec<_> = notes
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(read)
            .collect();
        for task in self.recognise(&done).into_iter().flatten() {
            self.tasks[task].mark = Mark::Done;
        }
        self
    }
}

//! Notices a run that is getting nowhere.

use crate::backlog::Task;

/// This many tasks blocked in a row for one cause end a run.
const STREAK_LIMIT: usize = 4;

/// The tasks that were blocked since one last landed.
#[derive(Default)]
pub struct Streak {
    cause: String,
    length: usize,
}

impl Streak {
    /// Returns why the run should end, if it should.
    pub fn add(&mut self, task: &Task, reason: &str) -> Option<String> {
        let words = reason.replace(&task.title, "");
        let is_word_part = |c: char| c.is_alphanumeric() || c == '-';
        let words = words
            .split(|c| !is_word_part(c))
            .filter(|word| *word != task.id);
        let cause = words.collect::<Vec<_>>().join(" ");
        self.length = if cause == self.cause {
            self.length + 1
        } else {
            1
        };
        self.cause = cause;
        (self.length >= STREAK_LIMIT).then(|| {
            format!(
                "{STREAK_LIMIT} tasks in a row were blocked for one cause, so the run spends no more: {reason}\n\
                 help: put that right, reopen them with `ralph retry TASK`, and run again"
            )
        })
    }
}

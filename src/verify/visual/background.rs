//! A job that runs beside the visit and ends with it.

use std::io;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use anyhow::Result;

use crate::process::{Cancel, Ending, Flow, Job};

const TAIL_BYTES: u64 = 4000;
const TAIL_LINES: usize = 30;

pub struct Background {
    pub log: PathBuf,
    stop: Cancel,
    thread: Option<JoinHandle<Result<Ending>>>,
}

impl Background {
    pub fn start(
        job: Job,
        cancel: &Cancel,
        mut on_line: impl FnMut(&str) + Send + 'static,
    ) -> Background {
        let (log, stop) = (job.log.clone(), cancel.child());
        let cancel = stop.clone();
        let thread = thread::spawn(move || {
            job.watch(&cancel, &mut |_, line| {
                on_line(line);
                Flow::Continue
            })
        });
        Background {
            log,
            stop,
            thread: Some(thread),
        }
    }

    /// How the job ended, if it has. It is told once.
    pub fn ending(&mut self) -> Result<Option<Ending>> {
        let finished = self.thread.take_if(|thread| thread.is_finished());
        let join = |thread: JoinHandle<_>| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        finished.map(join).transpose()
    }

    /// `message`, followed by the end of the log.
    pub fn explain(&self, message: &str) -> String {
        match tail(&self.log) {
            Ok(tail) if !tail.is_empty() => format!("{message}; its log ends:\n{tail}"),
            _ => message.into(),
        }
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn tail(log: &Path) -> io::Result<String> {
    let text = strip_ansi_escapes::strip_str(crate::process::tail(log, TAIL_BYTES)?);
    let lines: Vec<_> = text.trim().lines().collect();
    Ok(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n"))
}

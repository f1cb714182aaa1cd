//! Asks in the terminal, while a run goes on, about commands and tasks that await approval.

use std::io::{IsTerminal, stdin, stdout};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use anyhow::{Result, ensure};
use console::style;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

use crate::backlog::Backlog;
use crate::journal::{Event, Record};
use crate::project::SecurityMode;
use crate::report::{Display, complain};
use crate::run::{self, Matter, Project, Question};
use crate::{scan, text};

const DIFF_LINES: usize = 300;
const RECHECK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

struct Prompt<'a> {
    project: &'a Project,
    task_file: &'a Path,
    display: Mutex<&'a mut Display>,
    has_asked: AtomicBool,
}

/// Calls `run` with an observer that shows each event on `display`, and asks whoever is there.
pub fn while_running<T>(
    project: &Project,
    task_file: &Path,
    display: &mut Display,
    run: impl FnOnce(&dyn Fn(&Record)) -> T,
) -> T {
    let security = &project.config.security;
    let may_ask = security.mode == SecurityMode::Sandbox || !security.require_approval.is_empty();
    let can_ask =
        may_ask && display.is_for_people() && stdout().is_terminal() && stdin().is_terminal();
    let prompt = &Prompt {
        project,
        task_file,
        display: Mutex::new(display),
        has_asked: AtomicBool::new(false),
    };
    let (poke, pokes) = mpsc::channel();
    thread::scope(move |scope| {
        if can_ask {
            scope.spawn(move || {
                let result = prompt.converse(&pokes);
                prompt.display().stop_asking(false);
                if let Err(error) = result {
                    let help = "help: answer with `ralph approve` or `ralph reject`";
                    complain("warning", &format!("cannot ask here: {error:#}\n{help}"));
                }
            });
        }
        run(&|record| {
            prompt.display().show(record);
            if can_ask && prompt.is_changed_by(&record.event) {
                let _ = poke.send(());
            }
        })
    })
}

impl<'a> Prompt<'a> {
    fn display(&self) -> MutexGuard<'_, &'a mut Display> {
        self.display.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_changed_by(&self, event: &Event) -> bool {
        match event {
            Event::RunStarted(_) | Event::ApprovalNeeded { .. } | Event::CommandHeld(_) => true,
            Event::CommandReleased
            | Event::TaskApproved { .. }
            | Event::TaskRejected { .. }
            | Event::TaskPicked { .. } => self.has_asked.load(Ordering::SeqCst),
            _ => false,
        }
    }

    /// Asks one question at a time until the run ends.
    fn converse(&self, pokes: &Receiver<()>) -> Result<()> {
        let (mut asked, mut settled): (Option<Question>, Vec<Question>) = (None, Vec::new());
        while asked.is_some() || pokes.recv().is_ok() {
            if let Some(question) = asked.clone() {
                match (pokes.try_recv(), typed_line()?) {
                    (Err(TryRecvError::Disconnected), _) => break,
                    (_, Some(line)) => {
                        self.display().stop_asking(true);
                        self.take(&question, &line, &mut settled)?;
                    }
                    (Ok(()), None) => {}
                    (Err(TryRecvError::Empty), None) => continue,
                }
            }
            self.has_asked.store(true, Ordering::SeqCst);
            let mut open = run::questions(self.project, Backlog::load(self.task_file)?)?;
            open.retain(|question| !settled.contains(question));
            // The question must not change under the user's fingers.
            if let Some(question) = asked.as_ref().filter(|it| open.contains(it)) {
                self.display().ask("", choices(question));
                continue;
            }
            self.display().stop_asking(false);
            asked = open.into_iter().next();
            if let Some(question) = &asked {
                let details = self.details(question)?;
                // What was typed before is no answer to this.
                if is_in_foreground() {
                    tcflush(stdin(), QueueSelector::IFlush)?;
                }
                self.display().ask(&details, choices(question));
            }
        }
        Ok(())
    }

    fn take(&self, question: &Question, line: &str, settled: &mut Vec<Question>) -> Result<()> {
        let (word, note) = line.split_once(' ').unwrap_or((line, ""));
        let note = Some(note.trim().to_owned()).filter(|note| !note.is_empty());
        let is_approved = match word.to_lowercase().as_str() {
            "y" | "yes" => true,
            "n" | "no" => false,
            "l" | "later" => {
                settled.push(question.clone());
                return Ok(());
            }
            _ => return Ok(()),
        };
        let backlog = Backlog::load(self.task_file)?;
        run::answer(self.project, backlog, question, is_approved, note).map(drop)
    }

    fn details(&self, question: &Question) -> Result<String> {
        let task = text::one_line(&question.task);
        let (title, [from, to], kept) = match &question.matter {
            Matter::Command(held) => {
                let command = text::visible(&held.command).replace('\n', "\n  ");
                return Ok(format!(
                    "[{task}] its agent asks to run:\n  {}\n",
                    style(command).bold()
                ));
            }
            Matter::Landing { title, trees, kept } => (text::one_line(title), trees, kept),
        };
        let diff = (self.project.repo)
            .git(&[
                "diff-tree",
                "-r",
                "-M",
                "--stat",
                "--patch",
                from.as_str(),
                to.as_str(),
            ])
            .bytes()?;
        let diff = text::visible(&scan::hide(&String::from_utf8_lossy(&diff)));
        let mut shown = format!("[{task}] {}\n", style(title).bold());
        for line in diff.lines().take(DIFF_LINES) {
            let line = style(text::clip(line, 1000));
            let line = match line.to_string().chars().next() {
                Some('+') => line.green(),
                Some('-') => line.red(),
                _ => line,
            };
            shown += &format!("{line}\n");
        }
        match (diff.lines().count().saturating_sub(DIFF_LINES), kept) {
            _ if diff.is_empty() => shown += "It changes no file.\n",
            (more @ 1.., Some(kept)) => {
                shown += &format!("… and {more} more lines: see `git show {kept}`\n")
            }
            _ => {}
        }
        Ok(shown)
    }
}

fn choices(question: &Question) -> String {
    let task = text::headline(&question.task, 24);
    match question.matter {
        Matter::Command(_) => format!("Let {task} run it? [y]es, [n]o, [l]ater: "),
        Matter::Landing { .. } => format!("Land {task}? [y]es, [n]o and discard, [l]ater: "),
    }
}

/// A run in the background would be stopped if it touched the terminal.
fn is_in_foreground() -> bool {
    tcgetpgrp(stdin()) == Ok(rustix::process::getpgrp())
}

/// Waits a moment for a whole line.
fn typed_line() -> Result<Option<String>> {
    let input = stdin();
    let mut files = Vec::from_iter(is_in_foreground().then(|| PollFd::new(&input, PollFlags::IN)));
    if poll(&mut files, Some(&RECHECK)) != Ok(1) {
        return Ok(None);
    }
    let mut line = [0; 4096];
    let length = rustix::io::read(&input, &mut line)?;
    ensure!(length > 0, "the input has ended");
    Ok(Some(String::from_utf8_lossy(&line[..length]).trim().into()))
}

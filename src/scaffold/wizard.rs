//! Asks for tasks line by line, from a terminal or a pipe.

use std::io::{BufRead, Write};

use anyhow::{Context, Result};

use super::save;
use crate::backlog::{NewTask, TaskFile};
use crate::text;

pub struct Wizard<R, W> {
    pub answers: R,
    pub questions: W,
    /// Somebody is there to correct a wrong answer. From a pipe, it is an error.
    pub is_interactive: bool,
}

impl<R: BufRead, W: Write> Wizard<R, W> {
    /// Adds tasks until a title is empty, and returns their ids. Each is saved at once, to the file
    /// as it is by then.
    pub fn run(&mut self, file: &mut TaskFile) -> Result<Vec<String>> {
        let tasks = text::count(file.tasks().len(), "task");
        let path = text::one_line(&file.path.to_string_lossy());
        self.tell(&format!(
            "{path} has {tasks}. An empty answer skips a question."
        ))?;
        let mut added = Vec::new();
        while let Some(title) = self.ask("\nTitle (empty to finish)")? {
            let task = self.ask_about(title, file)?;
            *file = TaskFile::open(&file.path)?;
            match file.add(&task) {
                Ok(task) => {
                    added.push(task.id.clone());
                    let news = format!("Added {}.", task.id);
                    save(file)?;
                    self.tell(&news)?;
                }
                Err(error) => self.object(error)?,
            }
        }
        Ok(added)
    }

    fn ask_about(&mut self, title: String, file: &TaskFile) -> Result<NewTask> {
        let mut task = NewTask {
            title,
            ..NewTask::default()
        };
        task.description = self.ask("Description")?.unwrap_or_default();
        while let Some(text) = self.ask(&format!("Criterion {}", task.criteria.len() + 1))? {
            task.criteria.push(text);
        }
        task.verify = self.ask("A command that fails now and passes when it is done")?;
        let ids: Vec<_> = file.tasks().iter().rev().map(|task| &task.id).collect();
        let question = format!("Depends on ({})", text::some_of(&ids, 4));
        while !ids.is_empty()
            && let Some(answer) = self.ask(&question)?
        {
            let names: Vec<String> = match file.find(&answer) {
                Ok(_) => vec![answer],
                Err(_) => answer.split(',').map(|name| name.trim().into()).collect(),
            };
            match names.iter().find_map(|name| file.find(name).err()) {
                Some(error) => self.object(error)?,
                None => {
                    return Ok(NewTask {
                        depends_on: names,
                        ..task
                    });
                }
            }
        }
        Ok(task)
    }

    /// The end of the input is an empty answer.
    fn ask(&mut self, question: &str) -> Result<Option<String>> {
        if self.is_interactive {
            write!(self.questions, "{}: ", text::plain(question))?;
            self.questions.flush()?;
        }
        let mut answer = String::new();
        (self.answers.read_line(&mut answer)).context("cannot read the answer\nhelp: use UTF-8")?;
        Ok(Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty()))
    }

    fn tell(&mut self, news: &str) -> Result<()> {
        if self.is_interactive {
            writeln!(self.questions, "{}", text::plain(news))?;
        }
        Ok(())
    }

    fn object(&mut self, error: anyhow::Error) -> Result<()> {
        match self.is_interactive {
            true => self.tell(&text::explain(&error)),
            false => Err(error),
        }
    }
}

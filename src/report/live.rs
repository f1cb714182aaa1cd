//! Shows a run as it happens: live lines in a terminal, plain ones in a pipe, or JSON.

use std::io::Write;

use super::narration::{Line, narrate};
use super::panel::Panel;
use super::{complain, say};
use crate::engine::Usage;
use crate::journal::{Event, Record};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Normal,
    /// With every step of the agents.
    Verbose,
    Json,
}

pub struct Display {
    style: Style,
    panel: Option<Panel>,
    /// The question on the last line, where it takes the place of the panel.
    question: Option<String>,
    /// What this run has spent.
    pub usage: Usage,
}

impl Display {
    pub fn new(style: Style) -> Display {
        Display {
            style,
            panel: (style != Style::Json).then(Panel::open).flatten(),
            question: None,
            usage: Usage::default(),
        }
    }

    pub fn show(&mut self, record: &Record) {
        if let Event::AgentFinished { usage, .. } | Event::Reviewed { usage, .. } = &record.event {
            self.usage += *usage;
        }
        if self.style == Style::Json {
            return say(serde_json::to_string(record).unwrap_or_default());
        }
        let is_verbose = self.style == Style::Verbose;
        let line = narrate(record).filter(|line| match line {
            Line::Detail(_) => is_verbose,
            Line::Progress(_) => is_verbose || self.panel.is_none() || self.question.is_some(),
            _ => true,
        });
        if let Some(panel) = &self.panel {
            panel.update(record, &self.usage);
        }
        match (line, &self.panel) {
            (Some(line), _) if self.question.is_some() => {
                let question = self.question.clone().unwrap_or_default();
                self.write_over_question("");
                print(line);
                self.write_over_question(&question);
            }
            (Some(line), Some(panel)) => panel.above(|| print(line)),
            (Some(line), None) => print(line),
            (None, _) => {}
        }
    }

    pub fn is_for_people(&self) -> bool {
        self.style != Style::Json
    }

    /// Prints `details`, and keeps `question` on the last line until [`Display::stop_asking`].
    pub fn ask(&mut self, details: &str, question: String) {
        if self.question.as_ref() != Some(&question) {
            self.panel.iter().for_each(|panel| panel.set_hidden(true));
            self.write_over_question(&format!("{details}{question}"));
            self.question = Some(question);
        }
    }

    /// A question that `is_answered` stays on the screen.
    pub fn stop_asking(&mut self, is_answered: bool) {
        if self.question.is_some() && !is_answered {
            self.write_over_question("");
        }
        if self.question.take().is_some() {
            self.panel.iter().for_each(|panel| panel.set_hidden(false));
        }
    }

    fn write_over_question(&self, text: &str) {
        let erase = match (&self.question, &self.panel) {
            (Some(_), Some(_)) => "\r\x1b[K",
            (Some(_), None) if text.is_empty() => "\n",
            _ => "",
        };
        let mut out = std::io::stdout().lock();
        let _ = write!(out, "{erase}{text}").and_then(|()| out.flush());
    }

    /// Takes the live lines off the screen.
    pub fn close(&mut self) {
        self.panel = None;
    }
}

fn print(line: Line) {
    match line {
        Line::Warning(text) => complain("warning", &text),
        line => say(line.styled()),
    }
}

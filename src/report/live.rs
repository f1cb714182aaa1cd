//! Shows a run as it happens: live lines in a terminal, plain ones in a pipe, or JSON.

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
    /// What this run has spent.
    pub usage: Usage,
}

impl Display {
    pub fn new(style: Style) -> Display {
        Display {
            style,
            panel: (style != Style::Json).then(Panel::open).flatten(),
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
            Line::Progress(_) => is_verbose || self.panel.is_none(),
            _ => true,
        });
        if let Some(panel) = &self.panel {
            panel.update(record, &self.usage);
        }
        match (line, &self.panel) {
            (Some(line), Some(panel)) => panel.above(|| print(line)),
            (Some(line), None) => print(line),
            (None, _) => {}
        }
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

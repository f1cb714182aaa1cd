//! Shows a run as it happens: live lines in a terminal, plain ones in a pipe, or JSON.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::Duration;

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::narration::{Line, narrate};
use super::{complain, say};
use crate::engine::{Role, Usage};
use crate::journal::{Counts, Event, Record};
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Normal,
    /// With every step of the agents.
    Verbose,
    Json,
}

pub struct Display {
    style: Style,
    live: Option<Live>,
    /// What this run has spent.
    pub usage: Usage,
}

struct Live {
    area: MultiProgress,
    footer: ProgressBar,
    counts: Counts,
    titles: HashMap<String, String>,
    tasks: HashMap<String, ProgressBar>,
}

impl Display {
    pub fn new(style: Style) -> Display {
        let is_live = style != Style::Json && std::io::stdout().is_terminal();
        Display {
            style,
            live: is_live.then(Live::new).flatten(),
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
            Line::Progress(_) => is_verbose || self.live.is_none(),
            _ => true,
        });
        if let Some(live) = &mut self.live {
            live.update(record, &self.usage);
        }
        match (line, &self.live) {
            (Some(line), Some(live)) => live.area.suspend(|| print(line)),
            (Some(line), None) => print(line),
            (None, _) => {}
        }
    }

    /// Takes the live lines off the screen.
    pub fn close(&mut self) {
        if let Some(live) = self.live.take() {
            live.tasks
                .values()
                .chain([&live.footer])
                .for_each(ProgressBar::finish_and_clear);
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.close();
    }
}

fn print(line: Line) {
    match line {
        Line::Detail(text) => say(style(text).dim()),
        Line::Progress(text) | Line::Info(text) => say(text),
        Line::Good(text) => say(style(text).green()),
        Line::Bad(text) => say(style(text).red()),
        Line::Warning(text) => complain("warning", &text),
    }
}

impl Live {
    /// `None` for a terminal that cannot redraw.
    fn new() -> Option<Live> {
        let target = Some(ProgressDrawTarget::stdout()).filter(|target| !target.is_hidden())?;
        let area = MultiProgress::with_draw_target(target);
        let footer = area.add(
            bar("{spinner} {elapsed_precise} {wide_msg}")
                .with_message("setting up, and running the checks"),
        );
        footer.enable_steady_tick(Duration::from_millis(120));
        Some(Live {
            area,
            footer,
            counts: Counts::default(),
            titles: HashMap::new(),
            tasks: HashMap::new(),
        })
    }

    fn update(&mut self, record: &Record, usage: &Usage) {
        if let Event::Progress(counts) = record.event {
            self.counts = counts;
        }
        if self.counts != Counts::default() {
            let Counts {
                waiting,
                running,
                checking,
                landed,
                blocked,
            } = self.counts;
            let cost = usage
                .cost_usd
                .map_or(String::new(), |cost| format!(" · ${cost:.2}"));
            self.footer.set_message(format!(
                "{waiting} waiting · {running} running · {checking} checking · {landed} landed · {blocked} blocked{cost}"
            ));
        }
        let Some(id) = &record.task else { return };
        let doing = match &record.event {
            Event::TaskPicked { identity, .. } => {
                self.titles.insert(id.clone(), identity.title.clone());
                "waiting".into()
            }
            Event::AttemptStarted {
                role: Role::Resolve,
                ..
            } => "resolving a conflict".into(),
            Event::AttemptStarted { attempt, .. } => format!("attempt {attempt}"),
            Event::Step { step } => step.to_string(),
            Event::AgentFinished { .. } | Event::Reviewed { .. } | Event::AttemptFailed(_) => {
                "waiting".into()
            }
            Event::ChecksStarted => "checking".into(),
            Event::ReviewStarted { .. } => "in review".into(),
            Event::TaskLanded { .. }
            | Event::Merged { .. }
            | Event::TaskBlocked { .. }
            | Event::TaskInterrupted { .. } => {
                self.titles.remove(id);
                if let Some(line) = self.tasks.remove(id) {
                    line.finish_and_clear();
                    self.area.remove(&line);
                }
                return;
            }
            _ => return,
        };
        let line = self.tasks.entry(id.clone()).or_insert_with(|| {
            let title = self.titles.get(id).filter(|title| text::slug(title) != *id);
            let name = title.map_or(id.clone(), |title| format!("{id} {title}"));
            let line = bar("{spinner} {elapsed_precise} {prefix:.bold} {wide_msg:.dim}")
                .with_prefix(text::headline(&name, 36));
            let line = self.area.insert_before(&self.footer, line);
            line.enable_steady_tick(Duration::from_millis(120));
            line
        });
        line.set_message(doing);
    }
}

fn bar(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    ProgressBar::hidden().with_style(style)
}

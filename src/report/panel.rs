//! The lines at the bottom of a terminal that say what is happening now.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use console::{Term, measure_text_width, style, truncate_str};
use jiff::Timestamp;

use super::dollars;
use super::narration::task_name;
use crate::engine::{Role, Usage};
use crate::journal::{Counts, Event, Record};
use crate::text;

const TICK: Duration = Duration::from_millis(120);
const SPINNER: [char; 8] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠇'];
const NAME_WIDTH: usize = 44;

pub struct Panel {
    screen: Arc<Mutex<Screen>>,
    /// Dropping it ends the thread that redraws.
    _ticking: Sender<()>,
}

struct Screen {
    started: Instant,
    rows: Vec<Row>,
    counts: Option<Counts>,
    /// When each paused engine may work again.
    pauses: BTreeMap<String, Timestamp>,
    cost_usd: Option<f64>,
    /// How many lines are on the terminal.
    drawn: usize,
    is_closed: bool,
}

struct Row {
    id: String,
    name: String,
    doing: String,
    is_reviewed: bool,
    started: Instant,
}

impl Panel {
    /// `None` unless standard output is a terminal that can redraw.
    pub fn open() -> Option<Panel> {
        std::env::var_os("TERM")
            .filter(|term| term != "dumb" && std::io::stdout().is_terminal())?;
        let screen = Arc::new(Mutex::new(Screen::new()));
        let (ticking, ticks) = mpsc::channel();
        let shared = screen.clone();
        thread::spawn(move || {
            while ticks.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let mut screen = lock(&shared);
                // Before the run's first event, Ralph may be asking the user something.
                if screen.drawn > 0 {
                    screen.draw();
                }
            }
        });
        Some(Panel {
            screen,
            _ticking: ticking,
        })
    }

    pub fn update(&self, record: &Record, usage: &Usage) {
        let mut screen = lock(&self.screen);
        screen.cost_usd = usage.cost_usd;
        screen.apply(record);
        // Steps can come by the thousand, so they wait for the next tick.
        if !matches!(record.event, Event::Step { .. }) {
            screen.draw();
        }
    }

    /// A redraw would wipe what the user types.
    pub fn set_hidden(&self, is_hidden: bool) {
        let mut screen = lock(&self.screen);
        screen.paint(&[]);
        screen.is_closed = is_hidden;
        screen.draw();
    }

    /// Lets `print` write lines that stay.
    pub fn above(&self, print: impl FnOnce()) {
        let mut screen = lock(&self.screen);
        screen.paint(&[]);
        print();
        screen.draw();
    }
}

impl Drop for Panel {
    fn drop(&mut self) {
        let mut screen = lock(&self.screen);
        screen.is_closed = true;
        screen.paint(&[]);
    }
}

fn lock(screen: &Mutex<Screen>) -> MutexGuard<'_, Screen> {
    screen.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Screen {
    fn new() -> Screen {
        Screen {
            started: Instant::now(),
            rows: Vec::new(),
            counts: None,
            pauses: BTreeMap::new(),
            cost_usd: None,
            drawn: 0,
            is_closed: false,
        }
    }

    fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::Progress(counts) => self.counts = Some(*counts),
            Event::EnginePaused {
                engine,
                until: Some(until),
                ..
            } => {
                self.pauses.insert(text::one_line(engine), *until);
            }
            _ => {}
        }
        let Some(id) = &record.task else { return };
        let doing = match &record.event {
            Event::AttemptStarted {
                role: Role::Resolve,
                ..
            } => "resolving a conflict".into(),
            Event::AttemptStarted { attempt, .. } => format!("attempt {attempt}"),
            Event::Step { step } => step.to_string(),
            Event::TaskPicked { .. } | Event::AttemptFailed(_) => "waiting for an agent".into(),
            Event::AgentFinished { .. } | Event::Reviewed { .. } => "in the queue".into(),
            Event::CommandHeld(_) => "waiting for your approval".into(),
            Event::CommandReleased => "working".into(),
            Event::ChecksStarted => "checking".into(),
            Event::ReviewStarted { .. } => "in review".into(),
            Event::TaskLanded { .. }
            | Event::Merged { .. }
            | Event::TaskBlocked { .. }
            | Event::ApprovalNeeded { .. }
            | Event::TaskInterrupted { .. } => return self.rows.retain(|row| row.id != *id),
            _ => return,
        };
        let place = self.rows.iter().position(|row| row.id == *id);
        let place = place.unwrap_or_else(|| {
            self.rows.push(Row {
                id: id.clone(),
                name: match &record.event {
                    Event::TaskPicked { identity, .. } => task_name(id, &identity.title),
                    _ => text::one_line(id),
                },
                doing: String::new(),
                is_reviewed: false,
                started: Instant::now(),
            });
            self.rows.len() - 1
        });
        let row = &mut self.rows[place];
        let is_step = matches!(record.event, Event::Step { .. });
        row.doing = match is_step && row.is_reviewed {
            true => format!("in review: {doing}"),
            false => doing,
        };
        if !is_step {
            row.is_reviewed = matches!(record.event, Event::ReviewStarted { .. });
        }
    }

    fn draw(&mut self) {
        if !self.is_closed {
            let (height, width) = Term::stdout().size();
            self.paint(&self.frame(height.into(), width.into()));
        }
    }

    /// The cursor rests on a line of its own, so that an echoed "^C" cannot shift the panel.
    fn paint(&mut self, lines: &[String]) {
        let mut codes = match self.drawn {
            0 => String::from("\r"),
            drawn => format!("\r\x1b[{drawn}A"),
        };
        codes.extend(lines.iter().map(|line| format!("\x1b[K{line}\n")));
        codes.push_str("\x1b[J");
        self.drawn = lines.len();
        let mut out = std::io::stdout().lock();
        let _ = out.write_all(codes.as_bytes()).and_then(|()| out.flush());
    }

    /// A line that wrapped or scrolled away could not be erased, so all fit the terminal.
    fn frame(&self, height: usize, width: usize) -> Vec<String> {
        let width = width.saturating_sub(1).max(1);
        let spinner = SPINNER[(self.started.elapsed().as_millis() / TICK.as_millis()) as usize % 8];
        let shown = match height.saturating_sub(2) {
            room if self.rows.len() > room => &self.rows[..room.saturating_sub(1)],
            _ => &self.rows,
        };
        let longest = shown.iter().map(|row| measure_text_width(&row.name)).max();
        let column = longest.unwrap_or(0).min(NAME_WIDTH).min(width * 2 / 5);
        let line = |row: &Row| {
            let name = truncate_str(&row.name, column.max(1), "…");
            let padding = " ".repeat(column.saturating_sub(measure_text_width(&name)));
            let (name, doing) = (style(name).bold(), style(&row.doing).dim());
            format!(
                "{spinner} {} {name}{padding}  {doing}",
                clock(row.started.elapsed())
            )
        };
        let mut lines: Vec<_> = shown.iter().map(line).collect();
        if shown.len() < self.rows.len() && height > 2 {
            lines.push(format!("  and {} more", self.rows.len() - shown.len()));
        }
        lines.push(format!(
            "{spinner} {}",
            self.footer(width.saturating_sub(2))
        ));
        let fit = |line: &String| truncate_str(line, width, "…").into_owned();
        lines.iter().map(fit).collect()
    }

    fn footer(&self, width: usize) -> String {
        let cost = self.cost_usd.map(|cost| format!(" {}", dollars(cost)));
        let mut start = clock(self.started.elapsed()) + &cost.unwrap_or_default();
        for (engine, until) in &self.pauses {
            if let Ok(left) = until.duration_since(Timestamp::now()).try_into() {
                start += &format!(" {engine} resumes in {} ·", clock(left));
            }
        }
        let Some(counts) = self.counts else {
            return format!("{start} setting up, and running the checks");
        };
        let parts = [
            (counts.waiting, "waiting"),
            (counts.running, "running"),
            (counts.checking, "checking"),
            (counts.landed, "landed"),
            (counts.blocked, "blocked"),
        ];
        let from = |least: usize, separator: &str| {
            let parts = parts.iter().filter(|(count, _)| *count >= least);
            let parts: Vec<_> = parts
                .map(|(count, word)| format!("{count} {word}"))
                .collect();
            format!("{start} {}", parts.join(separator))
        };
        Some(from(0, " · "))
            .filter(|full| measure_text_width(full) <= width)
            .unwrap_or_else(|| from(1, ", "))
    }
}

fn clock(time: Duration) -> String {
    let seconds = time.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes:02}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_fits_a_terminal_of_any_size() {
        let mut screen = Screen::new();
        for number in 0..9 {
            let id = format!("{number}{}", "長い".repeat(number * 4));
            screen.apply(&Record::now(Some(&id), Event::ChecksStarted));
        }
        for height in 2..14 {
            for width in 2..130 {
                let frame = screen.frame(height, width);
                assert!(frame.len() < height, "{height} rows: {frame:?}");
                let fits = |line: &String| measure_text_width(line) < width;
                assert!(frame.iter().all(fits), "{width} columns: {frame:?}");
            }
        }
        assert_eq!(screen.frame(6, 80)[3], "  and 6 more");
    }
}

//! Views of the journal for terminals, pipes and files.

mod document;
mod dossier;
mod graph;
mod live;
mod log;
mod narration;
mod outlook;
mod panel;
mod preview;
mod status;
mod summary;
mod timeline;

use std::io::Write;

pub use document::code_span;
pub use dossier::{Attempt, Concern, Criterion, Dossier, Report};
pub use graph::graph;
pub use live::{Display, Style};
pub use log::{Log, TaskFilter, epilogue};
pub use narration::{Line, narrate};
pub use outlook::Outlook;
pub use preview::{checks, preview};
pub use status::Status;
pub use summary::summary;
pub use timeline::{Run, Span, Timeline};

use crate::engine::Usage;
use crate::text;

/// Prints a line. A reader that has gone away must not end a run.
pub fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// Prints a warning or an error, with its `help:` lines last.
pub fn complain(label: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "{}", complaint(label, message));
}

fn complaint(label: &str, message: &str) -> String {
    let message = text::plain(&crate::scan::hide(message));
    let (help, rest): (Vec<_>, Vec<_>) =
        message.lines().partition(|line| line.starts_with("help: "));
    let label = console::style(format!("{label}:")).for_stderr().bold();
    let lines = [rest, help].concat().join("\n");
    format!(
        "{label} {}",
        lines.strip_prefix("error: ").unwrap_or(&lines)
    )
}

/// Tokens and cost in words.
pub fn spending(usage: &Usage) -> String {
    let cost = usage.cost_usd.map_or("cost unknown".into(), dollars);
    let in_api = usage.api_ms.map(std::time::Duration::from_millis);
    let cost = cost
        + &in_api.map_or(String::new(), |time| {
            format!(", {} in the API", elapsed(time))
        });
    let Usage {
        input_tokens,
        cached_tokens,
        output_tokens,
        ..
    } = usage;
    match (input_tokens, cached_tokens, output_tokens) {
        (0, 0, 0) => format!("no tokens reported, {cost}"),
        _ => {
            format!("{input_tokens} tokens in, {cached_tokens} cached, {output_tokens} out, {cost}")
        }
    }
}

/// A cost that is not zero never reads as zero.
fn dollars(cost: f64) -> String {
    match cost > 0.0 && cost < 0.005 {
        true => format!("${:.4}", cost.max(0.0001)),
        false => format!("${cost:.2}"),
    }
}

/// "4.2s", "3m 07s", "1h 05m".
pub fn elapsed(time: std::time::Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

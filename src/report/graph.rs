//! The open tasks as a graph, in text.

use super::preview::abridged;
use crate::run::{self, Board};
use crate::text::{self, count};

/// Each open task below those that it waits for, and then the critical path.
pub fn graph(board: &Board) -> String {
    let (backlog, states) = (&board.backlog, board.states());
    let forecast = run::forecast(backlog, &states, true);
    let id = |&task: &usize| backlog.tasks[task].id.as_str();
    let mut steps = vec![0; backlog.tasks.len()];
    let mut rows = Vec::new();
    for &task in &forecast.order {
        let mut earlier = run::prerequisites(backlog, task, false);
        earlier.retain(|&other| steps[other] > 0);
        steps[task] = 1 + earlier.iter().map(|&it| steps[it]).max().unwrap_or(0);
        let edges = match earlier.iter().map(id).collect::<Vec<_>>() {
            ids if ids.is_empty() => String::new(),
            ids => format!("  ← {}", text::some_of(&ids, 8)),
        };
        let title = text::headline(&backlog.tasks[task].title, 100);
        rows.push((steps[task], task, format!("{}  {title}{edges}", id(&task))));
    }
    rows.sort();
    let mut lines = Vec::new();
    for step in rows.chunk_by(|a, b| a.0 == b.0) {
        for (place, (number, _, row)) in step.iter().enumerate() {
            lines.push(match place {
                0 => format!("{number:>3}. {row}"),
                _ => format!("     {row}"),
            });
        }
    }
    if !rows.is_empty() {
        let path: Vec<_> = forecast.critical_path.iter().map(id).collect();
        let (path, workers) = (abridged(&path), count(forecast.width, "worker"));
        lines.push(format!(
            "\nCritical path: {path}\nThe list can use up to {workers}."
        ));
    }
    text::plain(&lines.join("\n"))
}

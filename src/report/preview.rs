//! What `ralph run --dry-run` prints.

use super::narration::destination;
use super::status::Status;
use crate::project::Recipe;
use crate::run::{Preview, Settings};
use crate::text::{self, count};
use crate::verify::Policy;

pub fn preview(preview: &Preview, settings: &Settings) -> String {
    let tasks = &preview.board.backlog.tasks;
    let mut lines = vec![
        format!(
            "Tasks: {} ({})",
            preview.board.backlog.path.display(),
            Status::of(&preview.board, false).tally()
        ),
        format!("Branch: {}", destination(&preview.board.branch)),
        format!(
            "Engine: {}, {}",
            settings.cast.agent.name(),
            count(settings.workers.unwrap_or(1), "worker")
        ),
        match settings.policy.review {
            true => format!(
                "Review: by {}, unless the task's own verify command proves it",
                settings.cast.reviewer.name()
            ),
            false => "Review: only of integrity findings".into(),
        },
    ];
    lines.extend(
        preview
            .recipe
            .setup
            .iter()
            .map(|setup| format!("Set-up: {}", text::headline(&setup.command, 120))),
    );
    lines.extend(checks(&preview.recipe, &settings.policy));
    if !preview.left_out.is_empty() {
        lines.push(format!(
            "Uncommitted, and left out without --include-dirty: {}",
            text::some_of(&preview.left_out, 10)
        ));
    }
    let attempts = settings.max_attempts(preview.tasks.len());
    lines.push(format!(
        "\nOrder ({}, at most {}):",
        count(preview.tasks.len(), "task"),
        count(attempts, "attempt")
    ));
    for (place, &task) in preview.tasks.iter().enumerate() {
        lines.push(format!(
            "  {}. {}: {}",
            place + 1,
            tasks[task].id,
            text::headline(&tasks[task].title, 100)
        ));
    }
    if !preview.critical_path.is_empty() {
        let path: Vec<_> = preview
            .critical_path
            .iter()
            .map(|&task| tasks[task].id.as_str())
            .collect();
        lines.push(format!("\nCritical path: {}", abridged(&path)));
        lines.push(format!(
            "The list can use up to {}.",
            count(preview.width, "worker")
        ));
    }
    lines.extend(
        preview
            .first_brief
            .iter()
            .map(|brief| format!("\nThe first brief:\n\n{}", brief.trim_end())),
    );
    text::plain(&lines.join("\n"))
}

/// A long chain by its two ends.
pub(super) fn abridged(path: &[&str]) -> String {
    match path {
        [first @ .., last] if path.len() > 20 => format!(
            "{} → … → {last} ({} tasks)",
            first[..10].join(" → "),
            path.len()
        ),
        _ => path.join(" → "),
    }
}

/// Each gate, with its command and where that came from.
pub fn checks(recipe: &Recipe, policy: &Policy) -> Vec<String> {
    let mut lines = Vec::new();
    lines.push(
        if recipe.gates.is_empty() {
            "Checks: none yet"
        } else {
            "Checks:"
        }
        .into(),
    );
    for gate in &recipe.gates {
        let place = if gate.dir.is_empty() {
            String::new()
        } else {
            format!(" in {}", gate.dir)
        };
        let skipped = policy.reason_to_skip(&gate.name, Some(gate.kind));
        let skipped = skipped.map_or(String::new(), |reason| format!("; skipped by {reason}"));
        lines.push(format!(
            "  {}: `{}`{place} (from {}{skipped})",
            gate.name, gate.command, gate.origin
        ));
    }
    lines
}

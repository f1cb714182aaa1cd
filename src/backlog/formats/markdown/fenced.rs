//! JSON tasks in code fences, told apart from the JSON examples that plans also hold.

use std::collections::HashSet;

use anyhow::Result;

use super::outline::Outline;
use crate::backlog::draft::Listing;
use crate::backlog::formats::fields::{CRITERIA, DEPENDENCIES, has_label};
use crate::backlog::formats::json;
use crate::backlog::formats::marker::{FLAGS, Marker, STATUSES};
use crate::backlog::formats::records::{Found, STORY_LISTS};
use crate::backlog::formats::tree::Node;
use crate::backlog::words::fold;

/// Reads the fences that surely hold tasks.
pub fn read(outline: &Outline) -> Result<Listing> {
    read_fences(outline, false)
}

/// Also reads records that may be sample data, such as `{"title": "Milk", "completed": false}`.
pub fn read_doubtful(outline: &Outline) -> Result<Listing> {
    read_fences(outline, true)
}

fn read_fences(outline: &Outline, trusting: bool) -> Result<Listing> {
    let source = outline.source;
    let mut parsed = Vec::new();
    for fence in &outline.fences {
        let text = &source.text[fence.content.clone()];
        let is_json = fence.language.starts_with("json")
            || (fence.language.is_empty() && json::resembles(text));
        let heading = fold(&fence.heading[..fence.heading.floor_char_boundary(80)]);
        if !is_json || shows_the_format(&heading) {
            continue;
        }
        let is_announced = trusting || announces_tasks(&heading);
        if let Some(roots) = json::parse_sample(source, fence.content.clone()) {
            parsed.push((roots, is_announced));
        } else if is_broken_task_fence(text, is_announced) {
            json::parse(source, fence.content.clone())?;
        }
    }

    let mut candidates = Vec::new();
    for (roots, is_announced) in &parsed {
        for root in roots {
            let mut found = Found::default();
            let is_story_list = root.has(STORY_LISTS);
            if let Err(error) = found.add(source, root) {
                if is_story_list || root.items().len() > 1 || root.has(&["tasks"]) {
                    return Err(error);
                }
                continue;
            }
            let labelled = || {
                found
                    .records
                    .iter()
                    .map(|record| record.node)
                    .filter(|node| has_label(node))
            };
            let marker = labelled()
                .find_map(Marker::of)
                .map(|marker| &*marker.entry().name);
            let is_sure = labelled().any(is_surely_a_task)
                || (*is_announced
                    && (marker.is_some() || is_story_list || root.has(&["tasks"]))
                    && labelled().next().is_some());
            candidates.push((root, marker, is_sure));
        }
    }

    // A doubtful record is a task if it is marked as the sure ones are.
    let markers: HashSet<_> = candidates
        .iter()
        .filter_map(|&(_, marker, is_sure)| marker.filter(|_| is_sure))
        .collect();
    let mut found = Found::default();
    for (root, marker, is_sure) in candidates {
        if is_sure || marker.is_some_and(|marker| markers.contains(marker)) {
            found.add(source, root)?;
        }
    }
    found.into_listing(source)
}

fn is_surely_a_task(record: &Node) -> bool {
    record.has(&["passes", "acceptancecriteria"])
        || (Marker::of(record).is_some() && (record.has(CRITERIA) || record.has(DEPENDENCIES)))
        || (record.has(&["category"]) && record.has(&["steps"]))
}

/// Whether JSON that does not parse was meant as tasks. Samples are often cut short on purpose.
fn is_broken_task_fence(text: &str, is_announced: bool) -> bool {
    // The colon may be what is missing, so the start of a value also ends a key.
    let ends = [":", "[", "true", "false"].map(|end| text.match_indices(end));
    let keys = ends.into_iter().flatten().filter_map(|(at, end)| {
        let quoted = text[..at].trim_end();
        let before = quoted.trim_end_matches(['"', '\'', '”']);
        if end != ":" && before.len() == quoted.len() {
            return None;
        }
        before
            .rsplit(|c: char| !c.is_ascii_alphabetic() && c != '_')
            .next()
    });
    let keys: HashSet<_> = keys.map(fold).collect();
    let has = |names: &[&str]| names.iter().any(|name| keys.contains(*name));
    let is_marked = has(FLAGS) || has(STATUSES);
    has(&["passes", "acceptancecriteria", "userstories"])
        || (is_marked && (has(CRITERIA) || has(DEPENDENCIES)))
        || (is_announced && is_marked && has(&["title", "description", "task"]))
}

fn announces_tasks(heading: &str) -> bool {
    let heading = heading.trim_start_matches(|c: char| c.is_ascii_digit());
    [
        "tasks",
        "tasklist",
        "stories",
        "userstories",
        "backlog",
        "plan",
        "todo",
    ]
    .contains(&heading)
}

fn shows_the_format(heading: &str) -> bool {
    ["taskformat", "tasktemplate", "taskschema", "exampletask"]
        .iter()
        .any(|start| {
            heading.strip_prefix(start).is_some_and(|rest| {
                rest.is_empty() || rest.contains("template") || rest.contains("example")
            })
        })
}

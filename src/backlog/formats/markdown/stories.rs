//! Stories: each heading such as `### US-001: Title` is a task, and its boxes are its criteria.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;

use super::body;
use super::ids::{is_spec_kit_id, is_story_id, plain, series, split_heading, split_id};
use super::outline::{Line, Outline};
use crate::backlog::Mark;
use crate::backlog::draft::{Draft, Edit, Listing};

/// The box that is added to tick a story that has none.
const ADDED_BOX: &str = "Done";
/// Headings that are numbered like stories but name a document, a requirement or a standard.
const NOT_STORIES: &[&str] = &[
    "PRD", "FR", "NFR", "AC", "ADR", "RFC", "UTF", "SHA", "ISO", "PHASE", "EPIC", "SPRINT",
];

struct Story<'a> {
    id: &'a str,
    title: &'a str,
    /// From the heading to the next story, or the next heading that is not below it.
    lines: Range<usize>,
}

pub fn read(outline: &Outline) -> Result<Listing> {
    let (phases, letter) = (outline.phases(), outline.tick_letter());
    let mut drafts = Vec::new();
    for story in stories(&outline.lines) {
        let lines = &outline.lines[story.lines.clone()];
        let heading = &lines[0];
        let is_underlined = heading.is_underlined() && lines.len() > 1;
        let (head, below) = lines.split_at(1 + usize::from(is_underlined));
        outline.source.check_count(drafts.len(), heading.at)?;
        let mut draft = Draft {
            at: heading.at,
            stage: phases[story.lines.start],
            ..Draft::default()
        };
        draft.task.id = plain(story.id);
        let title = if heading.body.starts_with("**") {
            story.title.trim_end_matches("**")
        } else {
            story.title
        };
        draft.task.title = if title.is_empty() { story.id } else { title }.into();
        let added = below
            .first()
            .is_some_and(|line| line.checkbox.is_some() && line.body == ADDED_BOX);
        body::read(&below[usize::from(added)..], &mut draft);

        // A box in the heading speaks for the whole story.
        let holders = if heading.checkbox.is_some() {
            &lines[..1]
        } else {
            below
        };
        let boxes: Vec<_> = holders
            .iter()
            .filter_map(|line| line.checkbox.as_ref())
            .collect();
        if boxes.is_empty() {
            draft.tick.push(add_box(
                outline,
                &head[head.len() - 1],
                outline.lines.get(story.lines.start + head.len()),
                letter,
            ));
        } else {
            let shared = [Mark::Done, Mark::Skipped]
                .into_iter()
                .find(|&mark| boxes.iter().all(|checkbox| checkbox.mark == mark));
            draft.task.mark = shared.unwrap_or(Mark::Open);
            let open = boxes.iter().filter(|checkbox| checkbox.mark != Mark::Done);
            draft
                .tick
                .extend(open.map(|checkbox| Edit::replace(checkbox.inside.clone(), letter)));
        }
        drafts.push(draft);
    }
    Ok(Listing {
        drafts,
        ..Listing::default()
    })
}

fn add_box(outline: &Outline, heading: &Line, next: Option<&Line>, letter: &str) -> Edit {
    let source = outline.source;
    let end = source.line_around(heading.at).end;
    let line_break = source.line_break(heading.at);
    // Without a blank line, the text below would become part of the item.
    let gap = if next
        .is_some_and(|line| !line.follows_gap && (line.level().is_none() || line.is_underlined()))
    {
        line_break
    } else {
        ""
    };
    // So would text that is indented further than the bullet.
    let indent = next
        .map(|line| line.indent)
        .filter(|indent| (2..4).contains(indent));
    let indent = " ".repeat(indent.unwrap_or(0));
    Edit::insert(
        end,
        format!("{line_break}{indent}- [{letter}] {ADDED_BOX}{gap}"),
    )
}

fn stories<'a>(lines: &[Line<'a>]) -> Vec<Story<'a>> {
    let mut stories: Vec<Story> = Vec::new();
    // The level of the story whose section is still open.
    let mut open: Option<u8> = None;
    for (index, line) in lines.iter().enumerate() {
        let Some(level) = line.level() else { continue };
        let is_inside = open.is_some_and(|outer| level > outer);
        let outer_is_story = is_inside && stories.last().is_some_and(|story| is_story_id(story.id));
        let numbered = split_heading(line.body).filter(|(id, _)| {
            is_story_id(id)
                || (plain(id).contains('-')
                    && !outer_is_story
                    && !NOT_STORIES.contains(&series(id)))
        });
        if is_inside && numbered.is_none() {
            continue;
        }
        if let Some(story) = stories.last_mut().filter(|_| open.is_some()) {
            story.lines.end = index;
            // A heading that only groups stories, as `US-1` does `US-1.1`, is none itself.
            let part = numbered.and_then(|(id, _)| id.strip_prefix(story.id));
            let is_part = part.is_some_and(|part| part.starts_with(|c: char| !c.is_ascii_digit()));
            if is_inside && (is_part || !outer_is_story) && !has_boxes(&lines[story.lines.clone()])
            {
                stories.pop();
            }
        }
        open = numbered.map(|_| level);
        stories.extend(numbered.map(|(id, title)| Story {
            id,
            title,
            lines: index..lines.len(),
        }));
    }

    // Other series count if their sections hold boxes: risks and decisions are numbered too.
    let is_title =
        |story: &Story| stories.len() == 1 && lines[story.lines.start].level() == Some(1);
    let is_all_there_is = !has_boxes(lines) && !stories.iter().any(|story| is_story_id(story.id));
    let counts = |story: &&Story| {
        is_story_id(story.id)
            || (!is_title(story) && (is_all_there_is || has_boxes(&lines[story.lines.clone()])))
    };
    let counted: HashSet<&str> = stories
        .iter()
        .filter(counts)
        .map(|story| series(story.id))
        .collect();
    stories.retain(|story| counted.contains(series(story.id)));

    // spec-kit sorts its numbered tasks under headings such as `US1 Tests`.
    let is_numbered_box = |line: &Line| {
        line.checkbox.is_some() && split_id(line.body).is_some_and(|(id, _)| is_spec_kit_id(id))
    };
    if !stories.is_empty()
        && stories.iter().all(|story| !plain(story.id).contains('-'))
        && lines.iter().any(is_numbered_box)
    {
        stories.clear();
    }
    stories
}

fn has_boxes(lines: &[Line]) -> bool {
    lines.iter().any(|line| line.checkbox.is_some())
}

//! Checklists: each outermost box is a task. spec-kit's lists add ids, `[P]` marks and phases.

use anyhow::Result;

use super::body;
use super::ids::{is_spec_kit_id, is_story_id, plain, split_id};
use super::outline::{Kind, Line, Outline};
use crate::backlog::Mark;
use crate::backlog::draft::{Draft, Edit, Listing, Reference, ReferenceKind};
use crate::backlog::words::{clip, fold};

pub fn read(outline: &Outline) -> Result<Listing> {
    let (phases, letter) = (outline.phases(), outline.tick_letter());
    let mut drafts: Vec<Draft> = Vec::new();
    let mut parallel_marks = Vec::new();
    let mut warnings = Vec::new();
    let mut section = "";
    let mut next = 0;
    while let Some(line) = outline.lines.get(next) {
        let (index, rest) = (next, &outline.lines[next + 1..]);
        next += 1;
        if let Some(level) = line.level() {
            section = if level > 1 && !is_generic(line.body) {
                line.body
            } else {
                ""
            };
        }
        let Some(checkbox) = line
            .checkbox
            .as_ref()
            .filter(|_| line.kind == Kind::Item && !line.body.is_empty())
        else {
            if is_near_miss(line) {
                let message = "this is no task; write one as `- [ ] Do this`";
                warnings.push(outline.source.warning(line.at, message));
            }
            continue;
        };
        outline.source.check_count(drafts.len(), line.at)?;
        next += nested_count(line, rest);
        let nested = &outline.lines[index + 1..next];

        let mut draft = Draft {
            at: line.at,
            stage: phases[index],
            ..Draft::default()
        };
        body::read(nested, &mut draft);
        parallel_marks.push(read_title(line, &mut draft));
        if !section.is_empty() {
            let gap = if draft.task.description.is_empty() {
                ""
            } else {
                "\n\n"
            };
            draft
                .task
                .description
                .extend([gap, "Section: ", &clip(section, 200)]);
        }
        draft.task.mark = checkbox.mark;
        if checkbox.mark != Mark::Done {
            draft
                .tick
                .push(Edit::replace(checkbox.inside.clone(), letter));
        }
        drafts.push(draft);
    }

    let is_numbered = |draft: &Draft| is_spec_kit_id(&draft.task.id);
    if parallel_marks.contains(&true)
        || drafts
            .iter()
            .any(|draft| draft.stage > 0 && is_numbered(draft))
    {
        order_as_spec_kit(&mut drafts, &parallel_marks);
    }
    Ok(Listing {
        drafts,
        warnings,
        ..Listing::default()
    })
}

/// A box that has no bullet, has something before it, holds an unknown mark or only looks like one.
fn is_near_miss(line: &Line) -> bool {
    let start = &line.text[..line.text.floor_char_boundary(12)];
    let boxes = [
        "[ ] ", "[x] ", "[X] ", r"\[ \]", r"\[ ]", "［ ］", "☐", "⬜",
    ];
    let has_box = boxes.iter().any(|it| start.contains(it));
    let has_odd_mark =
        matches!(line.body.as_bytes(), [b'[', mark, b']', b' ', ..] if mark.is_ascii_punctuation());
    line.kind != Kind::Code && !start.contains('`') && (has_box || has_odd_mark)
}

/// A heading that tells an agent nothing about the tasks under it.
fn is_generic(heading: &str) -> bool {
    matches!(
        &*fold(heading),
        "tasks"
            | "tasklist"
            | "todo"
            | "checklist"
            | "backlog"
            | "done"
            | "completed"
            | "inprogress"
    )
}

/// How many of the lines after an item belong to it.
pub fn nested_count(item: &Line, after: &[Line]) -> usize {
    let mut in_code = false;
    let nested = after.iter().take_while(|line| {
        let is_unindented_wrap = line.kind == Kind::Prose && !line.follows_gap && !in_code;
        let belongs = line.indent >= item.indent + 2
            || is_unindented_wrap
            || (in_code && line.kind == Kind::Code);
        in_code = line.kind == Kind::Code;
        belongs
    });
    nested.count()
}

/// Reads `T012 [P] Add the model (depends on T003)`. Returns whether it is marked `[P]`.
fn read_title(line: &Line, draft: &mut Draft) -> bool {
    let unmarked = without_parallel_mark(line.body);
    let mut title = unmarked.as_deref().unwrap_or(line.body);
    if let Some((id, rest)) = split_id(title) {
        // "UTF-8 support" starts with no id, but "API-8: support" and "API-008 support" do.
        let after = &title[title.find(id).unwrap_or(0) + id.len()..];
        let is_set_off =
            after.starts_with([':', ']']) || after.starts_with("**") || after.starts_with(" - ");
        if !rest.is_empty()
            && (is_set_off || is_spec_kit_id(id) || plain(id).contains("-0") || is_story_id(id))
        {
            draft.task.id = plain(id);
            title = rest;
        }
    }
    draft.task.title = title.into();
    if draft.task.title.matches("**").count() % 2 == 1 && line.body.starts_with("**") {
        draft.task.title = draft.task.title.replacen("**", "", 1);
    }

    let remark = ["(depends", "[depends"]
        .iter()
        .find_map(|start| title.split_once(start));
    if let Some((_, rest)) = remark {
        let names = rest.split([')', ']']).next().unwrap_or(rest);
        draft.references.push(Reference {
            name: names
                .trim_start_matches(" on")
                .trim_start_matches(':')
                .into(),
            span: line.at..line.end(),
            kind: ReferenceKind::Remark,
        });
    }
    unmarked.is_some()
}

/// The text less its `[P]`, which stands among the leading id and tags or at the very end.
fn without_parallel_mark(text: &str) -> Option<String> {
    let marks = ["**[P]**", "[P]"];
    let (before, after) = marks.iter().find_map(|mark| text.split_once(mark))?;
    let is_tag = |word: &str| word.trim_start_matches('*').starts_with('[');
    let mut lead = before.split_whitespace();
    let is_mark = after.is_empty()
        || lead.all(|word| {
            is_tag(word) || split_id(word).is_some() || !word.contains(char::is_alphabetic)
        });
    is_mark.then(|| format!("{before}{after}"))
}

/// Tasks run one after another, except that neighbours marked `[P]` in one phase run together.
fn order_as_spec_kit(drafts: &mut [Draft], parallel_marks: &[bool]) {
    let (mut stage, mut open_run) = (0, None);
    for (draft, &is_parallel) in drafts.iter_mut().zip(parallel_marks) {
        let run = is_parallel.then_some(draft.stage);
        stage += i64::from(run.is_none() || run != open_run);
        open_run = run;
        draft.stage = stage;
    }
}

//! Writes checklist items and stories, laid out like their neighbours.

use anyhow::Result;

use super::body::{is_listed_under, label};
use super::checklist::nested_count;
use super::outline::{Kind, Line, Outline};
use crate::backlog::draft::{Draft, Edit};
use crate::backlog::editing::{Change, NewTask};
use crate::backlog::formats::fields::{DEPENDENCIES, SIZES};
use crate::backlog::formats::{json, writing};
use crate::backlog::source::Source;
use crate::backlog::words::fold;

pub fn change(source: &Source, change: &Change) -> Result<Vec<Edit>> {
    let (Change::Add(drafts, _) | Change::Depend(drafts, _)) = change;
    let outline = Outline::new(source)?;
    let mut roots = Vec::new();
    for fence in &outline.fences {
        if drafts.iter().any(|draft| fence.content.contains(&draft.at)) {
            roots.extend(json::parse(source, fence.content.clone())?);
        }
    }
    if !roots.is_empty() {
        let mut edits = writing::change(source, &roots, change)?;
        if matches!(change, Change::Add(..)) {
            edits
                .iter_mut()
                .for_each(|edit| fence_apart(&outline, edit));
        }
        return Ok(edits);
    }
    Ok(match change {
        Change::Add(_, tasks) => (tasks.iter().zip(1..))
            .map(|(task, place)| append(&outline, drafts, task, place))
            .collect(),
        Change::Depend(_, changes) => (changes.iter())
            .flat_map(|(index, ids)| depend(source, lines_of(&outline, drafts, *index), ids))
            .collect(),
    })
}

/// Where each record has a fence of its own, so has the new one.
fn fence_apart(outline: &Outline, edit: &mut Edit) {
    let (source, at) = (outline.source, edit.span.start);
    let mut fences = outline.fences.iter();
    if let Some(fence) = fences.rfind(|fence| fence.whole.start < at)
        && edit.text.starts_with('\n')
        && source.text[at..fence.whole.end].contains(['`', '~'])
    {
        let end = source.text[..fence.whole.end].trim_end().len();
        let [open, close] = [fence.whole.start, end].map(|at| &source.text[source.line_around(at)]);
        *edit = Edit::insert(end, format!("\n\n{open}{}\n{close}", edit.text));
    }
}

/// A task's heading or item, and all that belongs to it.
fn lines_of<'o>(outline: &'o Outline, drafts: &[Draft], index: usize) -> &'o [Line<'o>] {
    let position = |draft: &Draft| outline.lines.partition_point(|line| line.at < draft.at);
    let end = drafts.get(index + 1).map_or(outline.lines.len(), position);
    let lines = &outline.lines[position(&drafts[index])..end];
    let (head, rest) = (&lines[0], &lines[1..]);
    let count = match head.level() {
        Some(level) => {
            let is_below = |line: &&Line| line.level().is_none_or(|other| other > level);
            rest.iter().take_while(is_below).count()
        }
        None => nested_count(head, rest),
    };
    &lines[..=count]
}

fn lead<'s>(source: &'s Source, line: &Line) -> &'s str {
    &source.text[source.line_around(line.at).start..line.at]
}

/// `-`, `*` or `7.`
fn bullet<'a>(item: &Line<'a>) -> &'a str {
    item.text.split([' ', '\t', '[']).next().unwrap_or("-")
}

/// What goes before each line under an item whose bullet is `bullet`.
fn nesting(source: &Source, item: &Line, bullet: &str) -> String {
    format!(
        "{}{} ",
        lead(source, item),
        " ".repeat(bullet.chars().count())
    )
}

/// `place` counts the new tasks from 1.
fn append(outline: &Outline, drafts: &[Draft], task: &NewTask, place: u32) -> Edit {
    let source = outline.source;
    let name = match &task.id {
        Some(id) => format!("{id}: {}", task.title),
        None => task.title.clone(),
    };
    let item = |lead: &str, bullet: &str, nesting: &str| {
        let lines = body(task).into_iter().filter(|line| !line.is_empty());
        let lines: String = lines.map(|line| format!("\n{nesting}{line}")).collect();
        format!("\n{lead}{bullet} [ ] {name}{lines}")
    };
    if drafts.is_empty() {
        let end = source.line_around(source.text.trim_end().len()).end;
        return Edit::insert(end, format!("\n{}", item("", "-", "  ")));
    }
    let lines = lines_of(outline, drafts, drafts.len() - 1);
    let head = &lines[0];
    let has_underline = |index: usize| index == 1 && head.is_underlined();
    let last = (0..lines.len()).rfind(|&index| !lines[index].is_rule() || has_underline(index));
    let end = source.line_around(lines[last.unwrap_or(0)].at).end;
    if let Some(level) = head.level() {
        let hashes = "#".repeat(level.into());
        let checkbox = if head.checkbox.is_some() { " [ ]" } else { "" };
        let story = format!("{hashes}{checkbox} {name}\n\n{}", body(task).join("\n"));
        return Edit::insert(end, format!("\n\n{}", story.trim_end()));
    }
    let bullet = bullet(head);
    let number = bullet.trim_end_matches(['.', ')']);
    let bullet = match number.parse::<u32>() {
        Ok(count) => format!("{}{}", count.saturating_add(place), &bullet[number.len()..]),
        Err(_) => bullet.into(),
    };
    let nesting = nesting(source, head, &bullet);
    Edit::insert(end, item(lead(source, head), &bullet, &nesting))
}

fn body(task: &NewTask) -> Vec<String> {
    let mut lines: Vec<String> = task.description.lines().map(as_prose).collect();
    if !lines.is_empty() {
        lines.push(String::new());
    }
    lines.extend(task.criteria.iter().map(|text| format!("- [ ] {text}")));
    lines.extend(task.priority.map(|number| format!("- Priority: {number}")));
    if !task.depends_on.is_empty() {
        lines.push(format!("- Depends on: {}", task.depends_on.join(", ")));
    }
    if let Some(command) = &task.verify {
        let runs = command.split(|c| c != '`');
        let longest = runs.map(str::len).max().unwrap_or(0);
        if command.contains('\n') {
            let fence = "`".repeat(3.max(longest + 1));
            lines.push("- verify:".into());
            let script = format!("{fence}sh\n{command}\n{fence}");
            lines.extend(script.lines().map(|line| format!("  {line}")));
        } else {
            let (ticks, pad) = ("`".repeat(longest + 1), " ".repeat(longest.min(1)));
            lines.push(format!("- verify: {ticks}{pad}{command}{pad}{ticks}"));
        }
    }
    lines
}

/// A line of a description, quoted if it would be read as a box, a heading or a field.
fn as_prose(line: &str) -> String {
    let text = line.trim_start();
    let key = fold(text.split(':').next().unwrap_or_default());
    let is_field = [&["verify", "priority"], DEPENDENCIES, SIZES]
        .iter()
        .any(|names| names.contains(&&*key));
    if is_field {
        line.replacen(':', " –", 1)
    } else if text.starts_with(['#', '=', '<', '~'])
        || ["```", "--"].iter().any(|start| text.starts_with(start))
        || ["[ ]", "[x]", "[X]"].iter().any(|it| text.contains(it))
    {
        format!("> {line}")
    } else {
        line.into()
    }
}

/// Rewrites the task's first line of dependencies and removes the others, or else adds one.
fn depend(source: &Source, lines: &[Line], ids: &[String]) -> Vec<Edit> {
    let list = if ids.is_empty() {
        "none".into()
    } else {
        ids.join(", ")
    };
    let mut edits = Vec::new();
    for (index, line) in lines.iter().enumerate().skip(1) {
        let names_some = |it: &super::body::Label| DEPENDENCIES.contains(&&*it.name);
        let Some(label) = label(line).filter(|it| line.checkbox.is_none() && names_some(it)) else {
            continue;
        };
        let listed = lines[index + 1..].iter();
        let listed =
            listed.take_while(|item| label.value.is_empty() && is_listed_under(line, item));
        let end = listed.last().unwrap_or(line).end();
        if edits.is_empty() {
            let value = line.text.rfind(label.value).unwrap_or(line.text.len());
            let space = if label.value.is_empty() { " " } else { "" };
            let end = if label.value.is_empty() {
                end
            } else {
                line.at + value + label.value.len()
            };
            edits.push(Edit::replace(
                line.at + value..end,
                format!("{space}{list}"),
            ));
        } else {
            edits.push(Edit::replace(
                source.text[..line.at].trim_end().len()..end,
                "",
            ));
        }
    }
    if edits.is_empty() {
        let head = &lines[0];
        let (after, text) = match head.kind {
            Kind::Item => {
                let nesting = nesting(source, head, bullet(head));
                let is_text = |line: &&Line| line.kind == Kind::Prose && !line.follows_gap;
                let last = lines[1..].iter().take_while(is_text).last();
                (
                    last.unwrap_or(head),
                    format!("\n{nesting}- Depends on: {list}"),
                )
            }
            _ => {
                let last = lines.iter().rfind(|line| !line.is_rule());
                (last.unwrap_or(head), format!("\n\n**Depends on:** {list}"))
            }
        };
        edits.push(Edit::insert(source.line_around(after.at).end, text));
    }
    edits
}

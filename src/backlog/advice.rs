//! What makes a valid task a poor one to give to an agent.
//!
//! The rules read English wording, and stay quiet when in doubt.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::words::{fold, quoted};
use super::{Backlog, Mark, Task};

const MAX_CRITERIA: usize = 20;
const MAX_WORDS: usize = 1500;
/// These bound each search for a path between two tasks, and their number in a file.
const SEARCH_LIMIT: usize = 500;
const MAX_SEARCHES: usize = 2_000;

/// Words that name no part of any product.
const EMPTY_WORDS: &str = "a add all an and any app application better bug bugs clean cleanup code \
    codebase design do enhance error errors everything faster feature features finish fix general \
    good handle handling improve improvements is issue issues it look make misc more nice nicer \
    optimise optimize other performance polish problems project quality refactor rest some stuff \
    task tbd the things this todo tweak ui up update ux various work";
/// Praise that nobody can check.
const OPINIONS: &str = "appropriately beautiful better clean correctly easy efficient elegant \
    expected fast faster fine friendly good great intuitive maintainable modern nice performant \
    polished professional properly robust scalable seamless smooth well";
const LINKING_WORDS: &str = "and are as be feel feels is look looks must should to use user very \
    works";
const WAITING: &[&str] = &[
    "after",
    "once",
    "requires",
    "needs",
    "depends on",
    "builds on",
    "blocked by",
    "created in",
    "added in",
    "defined in",
    "from",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    Vague,
    Oversized,
    Untestable,
    Duplicate,
    MissingDependency,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    pub task: String,
    pub line: usize,
    pub concern: Concern,
    /// What is wrong and what to do, as one line that names the task.
    pub message: String,
}

/// Advice on the open tasks, in file order.
pub fn advise(backlog: &Backlog) -> Vec<Advice> {
    let mut advice = Vec::new();
    let (mut seen, mut searches) = (HashMap::new(), 0);
    for (index, task) in backlog.tasks.iter().enumerate() {
        if task.mark != Mark::Open {
            continue;
        }
        let substance = (
            fold(&task.title),
            &task.criteria,
            &task.description,
            &task.verify,
        );
        let first = *seen.entry(substance).or_insert(task);
        let duplicate = (first.id != task.id).then(|| {
            let (id, line) = (quoted(&first.id), first.line);
            format!("is a duplicate of {id} on line {line}; remove one")
        });
        let found = [
            (Concern::Vague, vague(task)),
            (Concern::Oversized, oversized(task)),
            (Concern::Untestable, untestable(task)),
            (Concern::Duplicate, duplicate),
            (
                Concern::MissingDependency,
                unordered(backlog, index, &mut searches),
            ),
        ];
        advice.extend(found.into_iter().filter_map(|(concern, text)| {
            Some(Advice {
                task: task.id.clone(),
                line: task.line,
                concern,
                message: format!("{} {}", quoted(&task.id), text?),
            })
        }));
    }
    advice
}

fn has_only(text: &str, lists: &[&str]) -> bool {
    let words = text.split(|c: char| !c.is_alphanumeric());
    let is_listed = |word: &str| {
        let mut listed = lists.iter().flat_map(|list| list.split(' '));
        listed.any(|other| other.eq_ignore_ascii_case(word))
    };
    words.filter(|word| !word.is_empty()).all(is_listed)
}

fn vague(task: &Task) -> Option<String> {
    let lines = task.description.lines();
    let mut own = lines.filter(|line| !line.starts_with("Section: "));
    let says_nothing = |text: &str| has_only(text, &[EMPTY_WORDS, OPINIONS]);
    (task.criteria.is_empty()
        && task.verify.is_none()
        && says_nothing(&task.title)
        && own.all(says_nothing))
    .then(|| "is vague; say what is to change, and where".into())
}

fn oversized(task: &Task) -> Option<String> {
    let words = task.description.split_whitespace().count();
    let title = task.title.to_lowercase();
    let is_everything = ["entire", "whole"].iter().any(|extent| {
        let things = [
            "app",
            "application",
            "codebase",
            "backend",
            "frontend",
            "platform",
        ];
        let is_built = |verb: &&str| title.starts_with(*verb);
        ["build", "rewrite", "implement", "create"]
            .iter()
            .any(is_built)
            && things
                .iter()
                .any(|thing| title.contains(&format!("{extent} {thing}")))
    });
    let sign = match task.criteria.len() {
        count if count > MAX_CRITERIA => format!("{count} criteria"),
        _ if words > MAX_WORDS => format!("{words} words"),
        _ if is_everything => "a whole product".into(),
        _ => return None,
    };
    Some(format!(
        "may be too large for one attempt ({sign}); split it"
    ))
}

fn untestable(task: &Task) -> Option<String> {
    if let Some(command) = &task.verify {
        let is_echo = command.starts_with("echo ") && !command.contains(['|', '&', ';', '\n']);
        let endings = ["|| true", "; true", "|| exit 0", "|| :"];
        let always_passes = is_echo
            || ["true", ":", "exit 0"].contains(&command.as_str())
            || endings.iter().any(|end| command.ends_with(end));
        return always_passes
            .then(|| "is untestable: its `verify` cannot fail; give one that fails today".into());
    }
    let is_opinion = |text: &String| has_only(text, &[EMPTY_WORDS, OPINIONS, LINKING_WORDS]);
    let first = quoted(task.criteria.first()?);
    task.criteria.iter().all(is_opinion).then(|| {
        format!("is untestable: nobody can check {first}; name a result or give a `verify` command")
    })
}

/// A task that this one's text says it builds on, and that nothing makes it wait for.
fn unordered(backlog: &Backlog, index: usize, searches: &mut usize) -> Option<String> {
    let task = &backlog.tasks[index];
    let texts = [&task.title, &task.description].into_iter();
    for text in texts.chain(&task.criteria) {
        let words = text.split_whitespace();
        let words = words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
        let words: Vec<_> = words.collect();
        for (position, word) in words.iter().enumerate() {
            // A bare number or a plain word is too often something else.
            let is_id = word.starts_with(char::is_alphabetic) && word.contains(char::is_numeric);
            let Some(other) = is_id.then(|| backlog.index_of(word)).flatten() else {
                continue;
            };
            let before = words[position.saturating_sub(2)..position].join(" ");
            let before = format!(" {}", before.to_lowercase());
            let is_cue = |cue: &&str| before.strip_suffix(cue).is_some_and(|it| it.ends_with(' '));
            if !WAITING.iter().any(is_cue) || backlog.tasks[other].mark != Mark::Open {
                continue;
            }
            *searches += 1;
            if *searches > MAX_SEARCHES {
                return None;
            }
            if !may_wait_for(backlog, index, other) && !may_wait_for(backlog, other, index) {
                let other = quoted(word);
                return Some(format!(
                    "builds on {other} but does not wait for it; add the dependency"
                ));
            }
        }
    }
    None
}

fn may_wait_for(backlog: &Backlog, task: usize, other: usize) -> bool {
    let (mut seen, mut next) = (HashSet::new(), vec![task]);
    while let Some(node) = next.pop() {
        let earlier = backlog.graph.prerequisites(node);
        if node == other || seen.len() + earlier.len() > SEARCH_LIMIT {
            return true;
        }
        next.extend(earlier.iter().filter(|&&node| seen.insert(node)));
    }
    false
}

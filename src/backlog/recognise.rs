//! Finding a task again after its file was edited.
//!
//! A miss costs one more attempt at finished work. A wrong match skips work in silence, so every
//! rule here needs positive evidence and exactly one candidate.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use super::resolve::{SUFFIX_LENGTH, slug_of};
use super::typo::Wording;
use super::words::one_line;
use super::{Backlog, Identity, Task};

/// Among more look-alikes than this, no match is safe, and comparing all would be quadratic.
const MAX_CANDIDATES: usize = 64;

pub fn recognise(backlog: &Backlog, known: &[Identity]) -> Vec<Option<usize>> {
    let titles = OnceCell::new();
    let matches = known.iter().map(|identity| {
        let is_untouched = |&task: &usize| is_unchanged(identity, &backlog.tasks[task]);
        if let Some(task) = backlog.index_of(&identity.id).filter(is_untouched) {
            return Some(task);
        }
        let old = Identity {
            id: one_line(&identity.id),
            title: one_line(&identity.title),
            criteria: identity
                .criteria
                .iter()
                .map(|text| one_line(text))
                .collect(),
        };
        let by_id = backlog.index_of(&old.id);
        by_id
            .filter(|&task| is_same_under_one_id(&old, &backlog.tasks[task]))
            .or_else(|| {
                titles
                    .get_or_init(|| Titles::new(&backlog.tasks))
                    .find(&old)
            })
    });
    matches.collect()
}

fn is_unchanged(old: &Identity, task: &Task) -> bool {
    old.title == task.title && old.criteria == task.criteria
}

fn is_same_under_one_id(old: &Identity, task: &Task) -> bool {
    if is_unchanged(old, task) {
        return true;
    }
    let (before, now) = (Wording::new(&old.title), Wording::new(&task.title));
    // A slug is no evidence beyond the title that it was made from.
    let is_stated = !is_slug(&old.id, &old.title);
    if is_stated && before.key() == now.key() {
        return true;
    }
    if before.is_draft_of(&now) {
        return are_related(&old.criteria, &task.criteria);
    }
    is_stated
        && are_distinctive_and_equal(&old.criteria, &task.criteria)
        && !before.is_sibling_of(&now)
}

/// Today's tasks by title, for those whose id has changed.
struct Titles<'a> {
    tasks: &'a [Task],
    wordings: Vec<Wording>,
    by_key: HashMap<String, Vec<usize>>,
    by_outline: HashMap<String, Vec<usize>>,
}

impl<'a> Titles<'a> {
    fn new(tasks: &'a [Task]) -> Titles<'a> {
        let wordings: Vec<_> = tasks.iter().map(|task| Wording::new(&task.title)).collect();
        let group_by = |key: fn(&Wording) -> String| {
            let mut groups: HashMap<String, Vec<usize>> = HashMap::new();
            for (task, wording) in wordings.iter().enumerate() {
                groups.entry(key(wording)).or_default().push(task);
            }
            groups
        };
        Titles {
            tasks,
            by_key: group_by(Wording::key),
            by_outline: group_by(Wording::outline),
            wordings,
        }
    }

    fn find(&self, old: &Identity) -> Option<usize> {
        let wording = Wording::new(&old.title);
        // While a task has the old title, its look-alikes are siblings and not corrections.
        let candidates = (self.by_key.get(&wording.key()))
            .or_else(|| self.by_outline.get(&wording.outline()))
            .filter(|candidates| candidates.len() <= MAX_CANDIDATES)?;
        let mut matches = candidates.iter().copied().filter(|&task| {
            wording.is_draft_of(&self.wordings[task])
                && is_same_under_new_id(old, &self.tasks[task])
        });
        let first = matches.next()?;
        matches.next().is_none().then_some(first)
    }
}

/// For a task whose title is the old one, give or take a typo.
fn is_same_under_new_id(old: &Identity, task: &Task) -> bool {
    if are_distinctive_and_equal(&old.criteria, &task.criteria) {
        return !is_copy(&old.id);
    }
    if let Some((_, suffix)) = split_suffix(&old.id) {
        // It had a namesake, which may be all that is left now.
        return task.fingerprint().starts_with(suffix) && !is_copy(&old.id);
    }
    let keeps_id = split_suffix(&task.id).is_some_and(|(base, _)| base == old.id);
    (keeps_id || is_slug(&old.id, &old.title)) && are_equal(&old.criteria, &task.criteria)
}

fn is_slug(id: &str, title: &str) -> bool {
    id == slug_of(title)
}

/// Splits off what was added to tell namesakes apart.
fn split_suffix(id: &str) -> Option<(&str, &str)> {
    let is_hash = |text: &str| {
        text.len() == SUFFIX_LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    id.rsplit_once('-').filter(|(_, suffix)| is_hash(suffix))
}

/// Whether this is the id of the second or a later one of tasks that are alike in everything.
fn is_copy(id: &str) -> bool {
    id.rsplit_once('-')
        .is_some_and(|(base, count)| count.parse::<usize>().is_ok() && split_suffix(base).is_some())
}

fn is_draft(old: &str, new: &str) -> bool {
    old == new || Wording::new(old).is_draft_of(&Wording::new(new))
}

/// The same criteria but for typos.
fn are_equal(old: &[String], new: &[String]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_draft(old, new))
}

fn are_distinctive_and_equal(old: &[String], new: &[String]) -> bool {
    old.iter().any(|text| is_distinctive(text)) && are_equal(old, new)
}

/// Whether one list may be an edit of the other.
fn are_related(old: &[String], new: &[String]) -> bool {
    if old.is_empty() || new.is_empty() || are_equal(old, new) {
        return true;
    }
    let kept: HashSet<&String> = new.iter().collect();
    old.iter().all(|text| kept.contains(text))
        || old
            .iter()
            .any(|text| kept.contains(text) && is_distinctive(text))
}

/// False for what ends every story of a list, such as "Typecheck passes".
fn is_distinctive(criterion: &str) -> bool {
    const ROUTINE: &[&str] = &[
        "pass",
        "succeed",
        "green",
        "typecheck",
        "lint",
        "browser",
        "no errors",
        "no regression",
        "works",
        "tested",
        "review",
    ];
    let criterion = criterion.to_lowercase().replace("password", "");
    criterion.contains(' ') && !ROUTINE.iter().any(|word| criterion.contains(word))
}

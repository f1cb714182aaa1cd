//! Open issues become a task file in Ralph's state directory, which the loop reads like any other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde_json::{Value, json};

use super::issue_text::IssueText;
use super::vouching::Known;
use super::{Team, escalation};
use crate::backlog::{Backlog, Mark, Task};
use crate::github::{Issue, Remote};
use crate::run::OwnList;
use crate::text;

pub struct Selection<'a> {
    pub label: Option<&'a str>,
    pub takes_strangers: bool,
}

struct Entry {
    title: String,
    text: IssueText,
    mark: Mark,
}

impl Team {
    /// `None` if there is no task. The list is written only if it `is_kept`.
    pub fn backlog(&self, selection: &Selection, is_kept: bool) -> Result<Option<Backlog>> {
        let name = format!(
            "{} {}",
            self.tracker.slug,
            selection.label.unwrap_or("issues")
        );
        let list = OwnList::named(&self.repo, &format!("github {}", name.to_lowercase()));
        let mut entries = BTreeMap::new();
        for issue in self.selected(selection)? {
            let entry = Entry {
                text: IssueText::read(issue.text(), &self.tracker.slug),
                title: issue.title,
                mark: Mark::Open,
            };
            entries.insert(issue.number, entry);
        }
        self.mark_landed(&mut entries, &list)?;
        self.set_aside_escalated(&mut entries, &list)?;
        self.set_aside_waiting(&mut entries)?;

        // What has landed keeps the words that its commit has, so that it is still recognised.
        let done = list.tasks().into_iter().filter(|it| it.mark == Mark::Done);
        let done = done.filter_map(|task| Some((task.id.parse::<u64>().ok()?, task)));
        let mut done: BTreeMap<_, _> = done.collect();
        let mut tasks = BTreeMap::new();
        for (number, entry) in entries {
            let task = Task {
                id: number.to_string(),
                title: entry.title,
                criteria: entry.text.criteria,
                mark: entry.mark,
                ..Task::default()
            };
            let task = Task {
                description: entry.text.description,
                depends_on: entry.text.depends_on.iter().map(u64::to_string).collect(),
                ..done.remove(&number).unwrap_or(task)
            };
            tasks.insert(number, task);
        }
        for (number, mut task) in done {
            task.depends_on.clear();
            tasks.insert(number, task);
        }
        let records = || tasks.values().map(|task| self.record(task)).collect();
        match (tasks.is_empty(), is_kept) {
            (true, _) => Ok(None),
            (false, true) => list.store(records()).map(Some),
            (false, false) => list.draft(records()).map(Some),
        }
    }

    /// The fields are fixed here, so no issue can bring a `verify` command or an engine.
    fn record(&self, task: &Task) -> Value {
        json!({
            "id": task.id,
            "title": task.title,
            "description": task.description,
            "acceptanceCriteria": task.criteria,
            "dependsOn": task.depends_on,
            "closes": format!("{}{}", self.issue_prefix(), task.id),
            "passes": task.mark == Mark::Done,
            "skipped": task.mark == Mark::Skipped,
        })
    }

    fn selected(&self, selection: &Selection) -> Result<Vec<Issue>> {
        // Oldest first, so that an issue which is opened meanwhile shifts no page.
        let mut query = vec![("state", "open"), ("sort", "created"), ("direction", "asc")];
        query.extend(selection.label.map(|label| ("labels", label)));
        let mut listed: Vec<Issue> = self.client.list(&self.tracker.path("/issues"), &query)?;
        let is_chosen =
            (selection.label).is_some_and(|it| !it.eq_ignore_ascii_case(escalation::LABEL));
        listed.retain(|it| !it.is_pull_request() && (is_chosen || !escalation::is_own(it)));

        let (mut taken, mut left, mut known) = (Vec::new(), Vec::new(), Known::new());
        for issue in listed {
            let is_trusted = selection.takes_strangers
                || issue.is_by_collaborator()
                || self.is_vouched_for(&issue, selection.label, &mut known)?;
            match is_trusted {
                true => taken.push(issue),
                false => left.push(format!("#{}", issue.number)),
            }
        }
        let count = text::count(taken.len(), "open issue");
        (self.tell)(&format!("Taking {count} from {}.", self.tracker.slug));
        if !left.is_empty() {
            (self.tell)(&format!(
                "Left out {} that no collaborator wrote, or labelled since the last edit: {}. --github-any-author takes them.",
                text::count(left.len(), "issue"),
                text::some_of(&left, 10)
            ));
        }
        Ok(taken)
    }

    /// Git remembers what has landed even where the list is new, as in a fresh clone.
    fn mark_landed(&self, entries: &mut BTreeMap<u64, Entry>, list: &OwnList) -> Result<()> {
        let ticked = list.tasks().into_iter().filter(|it| it.mark == Mark::Done);
        let mut done: BTreeSet<u64> = ticked.filter_map(|it| it.id.parse().ok()).collect();
        done.extend(self.landed_in(&["HEAD"])?.keys());
        let local = self.landed_in(&["--branches"])?;
        let own = local
            .iter()
            .filter(|(_, it)| it.landing.source == list.label());
        done.extend(own.map(|(number, _)| number));
        let remote = self.landed_in(&["--remotes", &format!("--glob={}*", Remote::COPY)])?;

        let mut elsewhere = Vec::new();
        for (number, entry) in entries {
            if done.contains(number) {
                entry.mark = Mark::Done;
            } else if local.contains_key(number) || remote.contains_key(number) {
                entry.mark = Mark::Skipped;
                elsewhere.push(format!("#{number}"));
            }
        }
        if !elsewhere.is_empty() {
            let numbers = text::some_of(&elsewhere, 10);
            (self.tell)(&format!(
                "Set aside, with work on a branch that awaits its merge: {numbers}."
            ));
        }
        Ok(())
    }

    /// A fresh clone, as in CI, would otherwise pay again for a task that was blocked in another.
    fn set_aside_escalated(
        &self,
        entries: &mut BTreeMap<u64, Entry>,
        list: &OwnList,
    ) -> Result<()> {
        let known = list
            .tasks()
            .into_iter()
            .filter(|it| it.mark != Mark::Skipped);
        let known: BTreeSet<_> = known.map(|task| task.id).collect();
        let query = [("state", "open"), ("labels", escalation::LABEL)];
        let open: Vec<Issue> = self.client.list(&self.tracker.path("/issues"), &query)?;
        for (number, entry) in entries.iter_mut().filter(|it| it.1.mark == Mark::Open) {
            let id = number.to_string();
            let found = (open.iter()).find(|it| escalation::is_about_task(it, &id, &entry.title));
            if let Some(issue) = found.filter(|_| !known.contains(&id)) {
                entry.mark = Mark::Skipped;
                (self.tell)(&format!(
                    "Set aside: #{id} was blocked elsewhere; close #{} to have it tried again.",
                    issue.number
                ));
            }
        }
        Ok(())
    }

    /// Sets aside what waits for an open issue that this run will not do, or in a circle.
    fn set_aside_waiting(&self, entries: &mut BTreeMap<u64, Entry>) -> Result<()> {
        let listed: BTreeSet<u64> = entries.keys().copied().collect();
        let mut is_open: HashMap<u64, bool> = listed.iter().map(|&it| (it, true)).collect();
        for (number, entry) in entries.iter_mut() {
            for &other in entry.text.depends_on.difference(&listed) {
                if let std::collections::hash_map::Entry::Vacant(unknown) = is_open.entry(other) {
                    let path = self.tracker.path(&format!("/issues/{other}"));
                    let issue: Option<Issue> = self.client.get(&path)?;
                    unknown.insert(issue.is_some_and(|issue| issue.state == "open"));
                }
            }
            (entry.text.depends_on).retain(|other| other != number && is_open[other]);
        }
        // Each issue is cleared after its dependencies, so what is left of them has no circle.
        let mut cleared = BTreeSet::new();
        for wanted in [Mark::Done, Mark::Open] {
            let mut before = None;
            while before.replace(cleared.len()) != Some(cleared.len()) {
                for (number, entry) in entries.iter().filter(|it| it.1.mark == wanted) {
                    if entry.text.depends_on.is_subset(&cleared) {
                        cleared.insert(*number);
                    }
                }
            }
            for (number, entry) in entries.iter_mut().filter(|it| it.1.mark == Mark::Done) {
                if cleared.insert(*number) {
                    entry.text.depends_on.clear();
                }
            }
        }
        let mut waiting = Vec::new();
        for (number, entry) in entries.iter_mut().filter(|it| !cleared.contains(it.0)) {
            let unmet = std::mem::take(&mut entry.text.depends_on);
            if std::mem::replace(&mut entry.mark, Mark::Skipped) == Mark::Open {
                let first = unmet.difference(&cleared).next();
                waiting.extend(first.map(|other| format!("#{number} waits for #{other}")));
            }
        }
        if !waiting.is_empty() {
            (self.tell)(&format!("Set aside: {}.", text::some_of(&waiting, 10)));
        }
        Ok(())
    }
}

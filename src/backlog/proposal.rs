//! Reads the tasks that an agent proposes, which may wait for those that a file has already.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::draft::Draft;
use super::source::Source;
use super::{Task, formats, resolve};

/// The tasks of `json`, each after those that it waits for. Where one has the id of one of
/// `existing`, a dependency on that id means the proposed one.
pub fn proposed(json: &str, existing: &[Task]) -> Result<Vec<Task>> {
    let source = Source::decode(Path::new("report.json"), json.as_bytes());
    let mut listing = formats::read(&source)?;
    let mut taken = HashSet::new();
    for Draft { task, .. } in &listing.drafts {
        let id = match task.id.as_str() {
            "" => resolve::slug_of(&task.title),
            id => id.into(),
        };
        ensure!(taken.insert(id.clone()), "two tasks have the id {id:?}");
    }
    let others = existing.iter().filter(|task| !taken.contains(&task.id));
    let others = others.map(|task| Draft {
        task: task.clone(),
        ..Draft::default()
    });
    let own = listing.drafts.len();
    listing.drafts.splice(..0, others);
    let first = listing.drafts.len() - own;
    let (tasks, graph) = resolve::resolve(&source, &mut listing)?;

    // Depth first, so that tasks move only as far as they must.
    let (mut ordered, mut is_seen) = (Vec::new(), vec![false; graph.node_count()]);
    let mut open: Vec<_> = (first..tasks.len()).rev().map(|it| (it, false)).collect();
    while let Some((node, is_ready)) = open.pop() {
        if is_ready && !graph.is_ordering_only(node) {
            let mut task = tasks[node].clone();
            // Groups and phases become plain dependencies.
            let mut milestones = graph.prerequisites(node).to_vec();
            milestones.retain(|&other| graph.is_ordering_only(other));
            for &other in milestones.iter().flat_map(|&it| graph.prerequisites(it)) {
                let other = tasks.get(other).filter(|_| other >= first);
                let other = other.filter(|other| !task.depends_on.contains(&other.id));
                task.depends_on.extend(other.map(|other| other.id.clone()));
            }
            ordered.push(task);
        } else if node >= first && !std::mem::replace(&mut is_seen[node], true) {
            open.push((node, true));
            open.extend(graph.prerequisites(node).iter().map(|&it| (it, false)));
        }
    }
    Ok(ordered)
}

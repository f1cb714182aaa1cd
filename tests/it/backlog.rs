//! Task files: reading, refusing, ticking, finding and recognising.

mod discovery;
mod errors;
mod markdown;
mod recognising;
mod records;
pub mod ticking;
mod typed;

use std::collections::BTreeSet;
use std::path::Path;

use ralph::backlog::{Backlog, Mark};

#[track_caller]
fn parse(name: &str, text: &str) -> Backlog {
    match Backlog::parse(Path::new(name), text.into()) {
        Ok(backlog) => backlog,
        Err(error) => panic!("{error}\n{text}"),
    }
}

#[track_caller]
fn refusal(name: &str, text: &str) -> String {
    let error = Backlog::parse(Path::new(name), text.into())
        .map(|backlog| backlog.tasks)
        .unwrap_err()
        .to_string();
    assert!(error.contains(name), "{error}");
    assert!(
        error.lines().last().unwrap().starts_with("help: "),
        "{error}"
    );
    error
}

fn ids(backlog: &Backlog) -> Vec<&str> {
    backlog.tasks.iter().map(|task| task.id.as_str()).collect()
}

fn marks(backlog: &Backlog) -> Vec<Mark> {
    backlog.tasks.iter().map(|task| task.mark).collect()
}

/// For each task, every task that must come before it.
fn waits(backlog: &Backlog) -> Vec<Vec<usize>> {
    let graph = &backlog.graph;
    let mut before = vec![BTreeSet::new(); graph.node_count()];
    for &node in graph.order() {
        for &dependant in graph.dependants(node) {
            assert!(graph.prerequisites(dependant).contains(&node));
            let inherited = before[node].clone();
            before[dependant].extend(inherited);
            before[dependant].extend((!graph.is_ordering_only(node)).then_some(node));
        }
    }
    before.truncate(backlog.tasks.len());
    before.into_iter().map(Vec::from_iter).collect()
}

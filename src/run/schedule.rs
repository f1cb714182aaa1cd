//! What starts next: pure functions of the task graph and the state of each task.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use serde::Serialize;

use crate::backlog::Backlog;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Pending,
    Running,
    AwaitingApproval,
    Done,
    Blocked,
    /// The file sets it aside.
    Skipped,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            State::Pending => "pending",
            State::Running => "running",
            State::AwaitingApproval => "awaiting approval",
            State::Done => "done",
            State::Blocked => "blocked",
            State::Skipped => "skipped",
        })
    }
}

/// The pending tasks that wait for nothing, best first.
pub fn ready(backlog: &Backlog, states: &[State], is_parallel: bool) -> Vec<usize> {
    let graph = &backlog.graph;
    let mut is_met = vec![false; graph.node_count()];
    let mut ready = Vec::new();
    for &node in graph.order() {
        let earlier = graph.prerequisites(node);
        if graph.is_ordering_only(node) {
            let is_set_aside = |&other: &usize| states.get(other) == Some(&State::Skipped);
            is_met[node] = earlier
                .iter()
                .all(|other| is_met[*other] || is_set_aside(other));
            continue;
        }
        is_met[node] = states[node] == State::Done;
        if states[node] == State::Pending && earlier.iter().all(|&other| is_met[other]) {
            ready.push(node);
        }
    }
    rank(backlog, states, is_parallel, &mut ready);
    ready
}

/// Sorts by priority, then file order. In a parallel run, the longest remaining path comes first.
fn rank(backlog: &Backlog, states: &[State], is_parallel: bool, tasks: &mut [usize]) {
    let paths = is_parallel.then(|| remaining_paths(backlog, states));
    let path = |task: usize| paths.as_ref().map_or(0.0, |paths| paths[task]);
    let priority = |task: usize| backlog.tasks[task].priority.unwrap_or(f64::INFINITY);
    tasks.sort_by(|&a, &b| {
        let by_path = path(b).total_cmp(&path(a));
        by_path
            .then(priority(a).total_cmp(&priority(b)))
            .then(a.cmp(&b))
    });
}

/// The weight of each node that is still to do. A task of no stated size counts as average.
fn weights(backlog: &Backlog, states: &[State]) -> Vec<f64> {
    let stated: Vec<f64> = backlog.tasks.iter().filter_map(|task| task.size).collect();
    let average = match stated.len() {
        0 => 1.0,
        count => stated.iter().sum::<f64>() / count as f64,
    };
    let weight = |node: usize| match states.get(node) {
        Some(State::Pending | State::Running | State::AwaitingApproval) => {
            backlog.tasks[node].size.unwrap_or(average)
        }
        _ => 0.0,
    };
    (0..backlog.graph.node_count()).map(weight).collect()
}

/// For each node, the weight of the longest path that starts with it.
fn remaining_paths(backlog: &Backlog, states: &[State]) -> Vec<f64> {
    let mut paths = weights(backlog, states);
    for &node in backlog.graph.order().iter().rev() {
        let later = backlog
            .graph
            .dependants(node)
            .iter()
            .map(|&other| paths[other]);
        paths[node] += later.fold(0.0, f64::max);
    }
    paths
}

/// Those tasks that `task` waits for, directly or, if `is_transitive`, through others.
pub fn prerequisites(backlog: &Backlog, task: usize, is_transitive: bool) -> Vec<usize> {
    let graph = &backlog.graph;
    let mut is_seen = vec![false; graph.node_count()];
    let mut open = vec![task];
    while let Some(node) = open.pop() {
        for &other in graph.prerequisites(node) {
            let is_new = !std::mem::replace(&mut is_seen[other], true);
            if is_new && (is_transitive || graph.is_ordering_only(other)) {
                open.push(other);
            }
        }
    }
    (0..backlog.tasks.len())
        .filter(|&other| is_seen[other])
        .collect()
}

/// How a run would go if every task passed.
pub struct Forecast {
    /// The tasks that can run, in the order that they would start.
    pub order: Vec<usize>,
    pub critical_path: Vec<usize>,
    /// The most tasks that would run at once, given a worker for each.
    pub width: usize,
}

pub fn forecast(backlog: &Backlog, states: &[State], is_parallel: bool) -> Forecast {
    let graph = &backlog.graph;
    let weights = weights(backlog, states);
    // When each node would end with a worker for every task; never, if it waits for ever.
    let mut ends = vec![0.0; graph.node_count()];
    let mut runnable = Vec::new();
    for &node in graph.order() {
        let is_waived = |other: usize| {
            graph.is_ordering_only(node) && states.get(other) == Some(&State::Skipped)
        };
        let earlier = graph
            .prerequisites(node)
            .iter()
            .filter(|&&other| !is_waived(other));
        let start = earlier.map(|&other| ends[other]).fold(0.0, f64::max);
        ends[node] = match states.get(node) {
            Some(State::Done) => 0.0,
            Some(State::Blocked | State::Skipped) => f64::INFINITY,
            _ => start + weights[node],
        };
        if weights[node] > 0.0 && ends[node].is_finite() {
            runnable.push((start, node));
        }
    }

    let mut moments: Vec<_> = runnable
        .iter()
        .flat_map(|&(start, task)| [(start, 1), (ends[task], -1)])
        .collect();
    moments.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let running = moments.iter().scan(0_isize, |running, (_, change)| {
        *running += change;
        Some(running.unsigned_abs())
    });
    let width = running.max().unwrap_or(0);

    let latest = |nodes: &mut dyn Iterator<Item = usize>| {
        let nodes = nodes.filter(|&node| ends[node] > 0.0 && ends[node].is_finite());
        nodes.max_by(|&a, &b| ends[a].total_cmp(&ends[b]).then(b.cmp(&a)))
    };
    let last = latest(&mut runnable.iter().map(|&(_, task)| task));
    let path = std::iter::successors(last, |&node| {
        latest(&mut graph.prerequisites(node).iter().copied())
    });
    let mut critical_path: Vec<_> = path.filter(|&node| !graph.is_ordering_only(node)).collect();
    critical_path.reverse();

    let mut tasks: Vec<_> = runnable.into_iter().map(|(_, task)| task).collect();
    rank(backlog, states, is_parallel, &mut tasks);
    Forecast {
        order: in_dependency_order(backlog, &ends, &tasks),
        critical_path,
        width,
    }
}

/// `ranked`, with each task moved behind those that it waits for.
fn in_dependency_order(backlog: &Backlog, ends: &[f64], ranked: &[usize]) -> Vec<usize> {
    let graph = &backlog.graph;
    let takes_part = |node: usize| ends[node] > 0.0 && ends[node].is_finite();
    let mut rank = vec![None; graph.node_count()];
    for (place, &task) in ranked.iter().enumerate() {
        rank[task] = Some(place);
    }
    let count_unmet = |node| {
        graph
            .prerequisites(node)
            .iter()
            .filter(|&&other| takes_part(other))
            .count()
    };
    let mut unmet: Vec<_> = (0..graph.node_count()).map(count_unmet).collect();
    let free = (0..graph.node_count()).filter(|&node| takes_part(node) && unmet[node] == 0);
    let mut free: BinaryHeap<_> = free.map(|node| Reverse((rank[node], node))).collect();
    let mut order = Vec::new();
    while let Some(Reverse((place, node))) = free.pop() {
        order.extend(place.map(|_| node));
        for &later in graph
            .dependants(node)
            .iter()
            .filter(|&&later| takes_part(later))
        {
            unmet[later] -= 1;
            if unmet[later] == 0 {
                free.push(Reverse((rank[later], later)));
            }
        }
    }
    order
}

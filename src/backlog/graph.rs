//! What waits for what.

/// An acyclic graph. Nodes `0..tasks.len()` are the tasks.
///
/// Later nodes are milestones: one stands between two groups or phases, so that ordering them
/// takes one edge per task, not one per pair. A milestone is reached when its prerequisites are.
#[derive(Clone, Debug)]
pub struct Graph {
    task_count: usize,
    prerequisites: Vec<Vec<usize>>,
    dependants: Vec<Vec<usize>>,
    order: Vec<usize>,
}

/// Nodes of which each waits for the next, and the last for the first.
pub(super) struct Cycle(pub Vec<usize>);

impl Graph {
    pub(super) fn new(task_count: usize, prerequisites: Vec<Vec<usize>>) -> Result<Graph, Cycle> {
        let mut dependants = vec![Vec::new(); prerequisites.len()];
        for (node, earlier) in prerequisites.iter().enumerate() {
            for &prerequisite in earlier {
                dependants[prerequisite].push(node);
            }
        }

        let mut unmet: Vec<usize> = prerequisites.iter().map(Vec::len).collect();
        let mut order: Vec<usize> = (0..unmet.len()).filter(|&node| unmet[node] == 0).collect();
        let mut visited = 0;
        while let Some(&node) = order.get(visited) {
            visited += 1;
            for &dependant in &dependants[node] {
                unmet[dependant] -= 1;
                if unmet[dependant] == 0 {
                    order.push(dependant);
                }
            }
        }
        if order.len() < unmet.len() {
            return Err(find_cycle(&prerequisites, &unmet));
        }
        Ok(Graph {
            task_count,
            prerequisites,
            dependants,
            order,
        })
    }

    pub fn node_count(&self) -> usize {
        self.prerequisites.len()
    }

    pub fn prerequisites(&self, node: usize) -> &[usize] {
        &self.prerequisites[node]
    }

    pub fn dependants(&self, node: usize) -> &[usize] {
        &self.dependants[node]
    }

    /// Every node, each after its prerequisites.
    pub fn order(&self) -> &[usize] {
        &self.order
    }

    /// Whether the node is a milestone: order that no named dependency asks for.
    pub fn is_ordering_only(&self, node: usize) -> bool {
        node >= self.task_count
    }
}

/// Every node that could not be ordered waits for another such node, so a walk must meet itself.
fn find_cycle(prerequisites: &[Vec<usize>], unmet: &[usize]) -> Cycle {
    let mut step_of = vec![None; unmet.len()];
    let mut walk = Vec::new();
    let mut next = unmet.iter().position(|&count| count > 0);
    while let Some(node) = next {
        if let Some(step) = step_of[node] {
            walk.drain(..step);
            break;
        }
        step_of[node] = Some(walk.len());
        walk.push(node);
        next = prerequisites[node]
            .iter()
            .copied()
            .find(|&other| unmet[other] > 0);
    }
    Cycle(walk)
}

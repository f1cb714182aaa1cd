//! How long work has taken in this run.

use std::time::Duration;

/// A worker may idle for this part of an agent's usual time, to take a better task.
const PATIENCE: u32 = 5;

#[derive(Default)]
pub struct Mean {
    total: Duration,
    count: u32,
}

impl Mean {
    pub fn add(&mut self, time: Duration) {
        self.total += time;
        self.count += 1;
    }

    fn value(&self) -> Duration {
        self.total / self.count.max(1)
    }
}

#[derive(Default)]
pub struct Pace {
    pub agent: Mean,
    /// From an agent's end to the landing.
    pub landing: Mean,
}

impl Pace {
    /// Whether work that has been in its checks for `waited` is worth keeping a worker free for.
    pub fn expects_soon(&self, waited: Duration) -> bool {
        waited.max(self.landing.value()) < self.agent.value() / PATIENCE
    }
}

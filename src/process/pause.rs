//! Stops a job's clocks while it waits for a person.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Pause(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    earlier: Duration,
    since: Option<Instant>,
}

impl Pause {
    /// The time that `wait` takes counts towards no limit. Waits must not overlap.
    pub fn during<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.state().since = Some(Instant::now());
        let result = wait();
        let mut state = self.state();
        let since = state.since.take();
        state.earlier += since.map_or(Duration::ZERO, |since| since.elapsed());
        result
    }

    /// The time since `start` that was not paused.
    pub(super) fn running_time(&self, start: Instant) -> Duration {
        let state = self.state();
        let now = state.since.unwrap_or_else(Instant::now);
        now.duration_since(start).saturating_sub(state.earlier)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

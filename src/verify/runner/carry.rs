//! Carries a result from one tree to the next.

use std::sync::Arc;

use super::{Oid, Probe, Verifier, key};

impl Verifier<'_> {
    /// Lets a pass of `probe` on `from` stand for `to`, and says whether it does.
    pub fn carry_pass(&self, from: &Oid, to: &Oid, probe: &Probe) -> bool {
        let (from, to) = (self.memo(from), self.memo(to));
        // To wait for checks that are under way on `from` would put the queue's checks in line.
        let known = from
            .results
            .try_lock()
            .ok()
            .and_then(|it| it.ran.get(&key(probe)).cloned());
        let Some(ran) = known.filter(|ran| ran.reading.passed) else {
            return false;
        };
        let mut results = to.results.lock().expect("no thread panics");
        Arc::ptr_eq(results.ran.entry(key(probe)).or_insert(ran.clone()), &ran)
    }
}

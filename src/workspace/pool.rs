//! Hands out the slots of one kind, first come, first served.

use std::collections::VecDeque;
use std::fs;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::{OCCUPANT, REVIEW_POOL, Slot, Source};
use crate::git::Oid;
use crate::process::{Cancel, Cancelled};

pub struct Pool<'a> {
    source: &'a Source<'a>,
    kind: &'static str,
    state: Mutex<State<'a>>,
    changed: Condvar,
}

struct State<'a> {
    idle: Vec<Slot<'a>>,
    /// How many more slots may be claimed.
    unclaimed: usize,
    next_number: usize,
    waiting: VecDeque<std::thread::ThreadId>,
}

/// A slot in use. It goes back to its pool when dropped.
pub struct Lease<'p, 'a> {
    pool: &'p Pool<'a>,
    slot: Option<Slot<'a>>,
}

impl<'a> Pool<'a> {
    pub fn new(source: &'a Source<'a>, kind: &'static str, size: usize) -> Pool<'a> {
        Pool {
            source,
            kind,
            state: Mutex::new(State {
                idle: Vec::new(),
                unclaimed: size,
                next_number: 0,
                waiting: VecDeque::new(),
            }),
            changed: Condvar::new(),
        }
    }

    /// Waits for a slot. Every holder's work has a time limit, so the wait has one too.
    pub fn lease(&self, cancel: &Cancel) -> Result<Lease<'_, 'a>> {
        let me = std::thread::current().id();
        let mut state = self.state();
        state.waiting.push_back(me);
        let must_wait = |state: &mut State| {
            state.waiting[0] != me || (state.idle.is_empty() && state.unclaimed == 0)
        };
        let waited = self.changed.wait_while(state, must_wait);
        let state = waited.expect("no thread panics");
        let patience = self.patience(&state);
        let waited = self
            .changed
            .wait_timeout_while(state, patience, |state| state.idle.is_empty());
        let mut state = waited.expect("no thread panics").0;
        state.waiting.pop_front();
        self.changed.notify_all();
        if cancel.is_cancelled() {
            return Err(Cancelled.into());
        }
        let mut slot = state.idle.pop();
        while slot.is_none() {
            state.next_number += 1;
            let dir = self.dir(state.next_number);
            // An occupied slot waits for the run whose work it holds.
            if !dir.join(OCCUPANT).exists() {
                slot = Slot::claim(self.source, dir)?;
                state.unclaimed -= usize::from(slot.is_some());
            }
        }
        Ok(Lease { pool: self, slot })
    }

    /// How long to wait for a slot in use before making another. In a large project, a short review
    /// is over before a second copy would be.
    fn patience(&self, state: &State) -> Duration {
        let is_cold = !self.dir(state.next_number + 1).exists();
        let fill = self.source.first_fill.get();
        let fill = fill.filter(|_| self.kind == REVIEW_POOL && state.next_number > 0 && is_cold);
        fill.map_or(Duration::ZERO, |fill| *fill * 2)
    }

    fn dir(&self, number: usize) -> PathBuf {
        self.source.home.join(format!("{}-{number}", self.kind))
    }

    /// Switches the slot that is next in line to `tree`, which its next holder is likely to want.
    pub fn switch_ahead(&self, tree: &Oid) {
        let slot = self.state().idle.pop();
        if slot.is_some() {
            let mut slot = Lease { pool: self, slot };
            // Its holder meets the error again, and reports it.
            slot.is_unused = slot.switch(tree).is_ok();
        }
    }

    /// The slots that a dead run left work in, each with its note of whose work it is.
    pub fn abandoned<T: DeserializeOwned>(&self) -> Result<Vec<(T, Slot<'a>)>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.source.home).into_iter().flatten() {
            let dir = entry?.path();
            let Ok(note) = fs::read(dir.join(OCCUPANT)) else {
                continue;
            };
            match (
                Slot::claim(self.source, dir)?,
                serde_json::from_slice(&note),
            ) {
                (Some(slot), Ok(occupant)) if slot.view.is_whole() => found.push((occupant, slot)),
                (Some(slot), _) => slot.vacate()?,
                (None, _) => {}
            }
        }
        Ok(found)
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().expect("no thread panics")
    }
}

impl<'a> Deref for Lease<'_, 'a> {
    type Target = Slot<'a>;

    fn deref(&self) -> &Slot<'a> {
        self.slot.as_ref().expect("held until dropped")
    }
}

impl DerefMut for Lease<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.slot.as_mut().expect("held until dropped")
    }
}

impl Drop for Lease<'_, '_> {
    fn drop(&mut self) {
        let mut state = self.pool.state();
        match self.slot.take() {
            // Its work could not be saved, so nothing may overwrite it.
            Some(slot) if slot.dir.join(OCCUPANT).exists() => state.unclaimed += 1,
            slot => state.idle.extend(slot),
        }
        self.pool.changed.notify_all();
    }
}

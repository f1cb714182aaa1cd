//! The sandbox of one command, and what it has refused so far.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use crate::process::Confinement;
use crate::sandbox::{Access, Denial, Sandbox};

/// A job that asks for host after host must not fill the journal.
const MOST_DENIALS: usize = 500;

#[derive(Clone, Debug)]
pub struct Walls {
    pub sandbox: Sandbox,
    denials: Arc<Mutex<Denials>>,
}

#[derive(Debug, Default)]
struct Denials {
    seen: BTreeSet<Denial>,
    untold: Vec<Denial>,
}

impl Walls {
    pub fn new(sandbox: Sandbox) -> Walls {
        Walls {
            sandbox,
            denials: Arc::default(),
        }
    }

    pub fn confine(&self, access: Access) -> Option<Arc<dyn Confinement>> {
        let walls = self.clone();
        self.sandbox
            .confine(access, Arc::new(move |denial| walls.note(denial)))
    }

    fn note(&self, denial: Denial) {
        let mut denials = self.denials.lock().expect("no thread panics");
        if denials.seen.len() < MOST_DENIALS && denials.seen.insert(denial.clone()) {
            denials.untold.push(denial);
        }
    }

    /// Notes the refused writes that a job's `output` complains of.
    pub fn read_complaints(&self, output: &str) {
        if self.sandbox.backend().is_some() {
            output
                .lines()
                .filter_map(Denial::in_output)
                .for_each(|denial| self.note(denial));
        }
    }

    /// The denials since the last call. Each is told once.
    pub fn take_denials(&self) -> Vec<Denial> {
        std::mem::take(&mut self.denials.lock().expect("no thread panics").untold)
    }
}

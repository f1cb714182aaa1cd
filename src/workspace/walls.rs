//! The sandbox of one command, and what it has refused so far.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::process::{Confinement, Env};
use crate::project::SecurityConfig;
use crate::sandbox::{Access, Denial, Machine, PrivateHome, Repository, Sandbox};

/// A job that asks for host after host must not fill the journal.
const MOST_DENIALS: usize = 500;

#[derive(Clone, Debug)]
pub struct Walls {
    pub sandbox: Sandbox,
    /// For the environment of the project's code, in `yolo` mode too.
    pub withheld: Env,
    denials: Arc<Mutex<Denials>>,
}

#[derive(Debug, Default)]
struct Denials {
    seen: BTreeSet<Denial>,
    untold: Vec<Denial>,
}

impl Walls {
    /// The user must have accepted `security`.
    pub fn raise(mut security: SecurityConfig, repository: Repository) -> Result<Walls> {
        // The user's own environment needs no consent.
        let more = std::env::var_os("RALPH_WRITABLE").unwrap_or_default();
        let more = std::env::split_paths(&more).filter(|path| path.is_absolute());
        security
            .writable
            .extend(more.map(|path| path.to_string_lossy().into_owned()));
        Ok(Walls {
            sandbox: Sandbox::new(&security, repository, Machine::current()?)?,
            withheld: crate::sandbox::without_own_tokens(&security.env),
            denials: Arc::default(),
        })
    }

    pub fn confine(&self, access: Access) -> Option<Arc<dyn Confinement>> {
        let walls = self.clone();
        self.sandbox
            .confine(access, Arc::new(move |denial| walls.note(denial)))
    }

    /// Makes a home for confined jobs at `path`, in place of whatever is there.
    pub fn private_home(&self, path: PathBuf) -> Result<Option<PrivateHome>> {
        let Some(real) = std::env::home_dir().filter(|_| self.sandbox.backend().is_some()) else {
            return Ok(None);
        };
        super::shape::Shape::EMPTY.impose(&path)?;
        Ok(Some(PrivateHome::create(&real, path)?))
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

    /// The same for a check or a set-up command that has failed, with the variables that it missed.
    pub fn read_failure(&self, output: &str) {
        self.read_complaints(output);
        let missed = self.sandbox.missed_variables(output);
        missed.into_iter().for_each(|denial| self.note(denial));
    }

    /// The denials since the last call. Each is told once.
    pub fn take_denials(&self) -> Vec<Denial> {
        std::mem::take(&mut self.denials.lock().expect("no thread panics").untold)
    }
}

//! Which checks apply to a tree.

use std::collections::BTreeMap;
use std::fs;

use crate::git::{Oid, Repo};
use crate::path::{file_name, parent};
use crate::project::{self, Config, Entry, Files, Gate, GateKind, Place, Recipe};

/// What the user has decided about the checks. No agent can change it.
#[derive(Clone)]
pub struct Policy {
    pub config: Config,
    pub no_tests: bool,
    pub no_lint: bool,
    /// Whether a task that no command proves gets a review.
    pub review: bool,
}

impl Policy {
    /// The checks as `config` has them, with no flag to change them.
    pub fn of(config: Config) -> Policy {
        Policy {
            no_tests: false,
            no_lint: false,
            review: config.verification.review,
            config,
        }
    }

    /// Why the check called `name` is not to run, if it is not.
    pub fn reason_to_skip(&self, name: &str, kind: Option<GateKind>) -> Option<&'static str> {
        match kind {
            Some(GateKind::Test) if self.no_tests => Some("--no-tests"),
            Some(GateKind::Lint) if self.no_lint => Some("--no-lint"),
            _ => self.config.verification.skips(name).then_some("skip_gates"),
        }
    }

    pub fn runs(&self, gate: &Gate) -> bool {
        self.reason_to_skip(&gate.name, Some(gate.kind)).is_none()
    }
}

pub fn is_same(a: &Gate, b: &Gate) -> bool {
    a.command == b.command && a.dir == b.dir
}

/// `known` with those of `found` that it lacks. A gate may appear, but none vanishes: where a
/// command has changed, the old and the new both run.
pub fn union(known: &[Gate], found: &[Gate]) -> Vec<Gate> {
    let mut gates = known.to_vec();
    for gate in found {
        if !gates
            .iter()
            .any(|known| is_same(known, gate) && known.kind == gate.kind)
        {
            let mut gate = gate.clone();
            if gates.iter().any(|known| known.name == gate.name) {
                gate.name = format!(
                    "{} ({})",
                    gate.name,
                    crate::text::headline(&gate.command, 40)
                );
            }
            gates.push(gate);
        }
    }
    gates
}

/// The files of a git tree, over those that every workspace gets from the checkout.
pub struct TreeFiles<'a> {
    pub repo: &'a Repo,
    pub tree: &'a Oid,
    pub copies: &'a [String],
}

impl TreeFiles<'_> {
    pub fn recipe(&self, place: &Place, config: &Config) -> Recipe {
        project::recipe(self, place, config)
    }
}

impl Files for TreeFiles<'_> {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        let Some(node) = self.repo.node(self.tree, path).ok()? else {
            let is_copied = self.copies.iter().any(|copy| copy == path);
            return is_copied.then(|| fs::read(self.repo.root.join(path)).ok())?;
        };
        if !node.is_symlink() {
            return self.repo.file(self.tree, path).ok()?;
        }
        // CLAUDE.md is often a link to AGENTS.md beside it.
        let target = String::from_utf8(self.repo.read(&node.oid).ok()?).ok()?;
        let target = crate::text::join_path(parent(path), target.trim_start_matches("./"));
        self.repo.file(self.tree, &target).ok()?
    }

    fn list(&self, dir: &str) -> Vec<Entry> {
        let copies = self
            .copies
            .iter()
            .map(|path| (parent(path), file_name(path)));
        let mut entries: BTreeMap<String, bool> = copies
            .filter(|(folder, _)| *folder == dir)
            .map(|(_, name)| (name.into(), false))
            .collect();
        if let Ok(Some(node)) = self.repo.node(self.tree, dir)
            && node.is_folder()
            && let Ok(listing) = self.repo.listing(&node.oid)
        {
            for (name, node) in listing.iter() {
                entries.insert(String::from_utf8_lossy(name).into(), node.is_folder());
            }
        }
        let entry = |(name, is_dir)| Entry { name, is_dir };
        entries.into_iter().map(entry).collect()
    }
}

//! Which checks apply to a tree.

use crate::project::{Config, Gate, GateKind};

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

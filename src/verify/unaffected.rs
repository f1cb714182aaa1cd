//! Spares the checks of packages that a change cannot affect.

use anyhow::Result;

use super::assess::Trial;
use super::probe::Probe;
use super::reach::Reach;
use super::receipt::{Grade, Receipt};
use crate::git::Change;
use crate::project::{Gate, GateKind};

impl Trial<'_, '_> {
    /// Lets the parent's pass stand for each of `gates` that the change cannot reach, and returns
    /// their names. A gate that is red, or that has not run yet, runs as usual.
    pub fn spare_unaffected(&self, gates: &[Gate]) -> Result<Vec<String>> {
        let (verifier, subject) = (self.verifier, self.subject);
        let place = verifier.source.place;
        // What a person wrote may check anything, and other checks may need a build's output.
        let is_detected = |gate: &&Gate| {
            !matches!(gate.kind, GateKind::Build | GateKind::Custom)
                && gate.dir != place.package
                && gate.origin != "config"
                && !gate.origin.ends_with(".md")
        };
        let gates: Vec<_> = gates.iter().filter(is_detected).collect();
        let changed: Vec<_> = self.result.changes.iter().flat_map(Change::paths).collect();
        let is_wanted = verifier.policy.config.verification.affected_only;
        if !is_wanted || gates.is_empty() || changed.is_empty() || subject.merged.is_some() {
            return Ok(Vec::new());
        }
        let trees @ [parent, candidate] = [&subject.parent, &subject.candidate];
        let reach = Reach::of(verifier.repo(), place, trees, &changed, &subject.books)?;
        let spared = gates.into_iter().filter(|gate| {
            reach.spares(&gate.dir) && verifier.carry_pass(parent, candidate, &Probe::from(*gate))
        });
        Ok(spared.map(|gate| gate.name.clone()).collect())
    }

    pub fn record_spared(&mut self, names: &[String]) {
        let checks = self.result.evidence.checks.iter_mut();
        for check in checks.filter(|check| names.contains(&check.name)) {
            *check = Receipt::without_run(&check.name, Grade::Skipped, "not affected");
        }
    }
}

//! Gate 4, as one of a tree's checks.

use anyhow::Result;

use super::assess::{Assessment, Trial};
use super::receipt::{Failure, Grade, Receipt};
use crate::scan::{self, Report, Scan};

impl Trial<'_, '_> {
    /// It comes first, since it is quick and its findings are wanted whatever else fails.
    pub fn scan(&self) -> Result<Report> {
        let scan = Scan {
            repo: self.verifier.repo(),
            config: &self.verifier.policy.config.security.scan,
            runner: Some(&self.verifier.scanners),
            base: &self.subject.parent,
            candidate: &self.subject.candidate,
        };
        scan.gate(
            &self.result.changes,
            self.subject.merged.as_ref(),
            self.cancel,
        )
    }
}

impl Assessment {
    pub fn add_scan(&mut self, report: &Report) {
        let failure = report
            .failure()
            .map(|(reason, evidence)| Failure::new(reason, evidence));
        let grade = if failure.is_some() {
            Grade::Failed
        } else {
            Grade::Passed
        };
        self.failures.splice(..0, failure);
        self.evidence.warnings.extend(report.warnings());
        self.evidence
            .checks
            .push(Receipt::without_run(scan::NAME, grade, &report.summary()));
    }
}

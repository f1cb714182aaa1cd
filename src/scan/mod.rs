//! Gate 4: finds the secrets, dangerous code and vulnerable packages that a change brings.
//!
//! Everything works on git trees. The built-in scanner reads blobs; the tools in [`tools`] run in a
//! workspace that the caller's [`Runner`] supplies.

mod built_in;
mod checkout;
mod code;
mod compare;
mod files;
mod finding;
mod hide;
mod mask;
mod purpose;
mod redact;
mod report;
mod runner;
mod sarif;
mod secrets;
mod tools;

use anyhow::Result;

use crate::git::{Change, Oid, Repo};
use crate::process::Cancel;
use crate::project::ScanConfig;

pub use checkout::{comparison_base, working_tree};
pub use finding::{Finding, Kind, Severity, Status};
pub use hide::{Unmasked, hide, hide_in_file, hiding};
pub use mask::{Mask, mask};
pub use report::{Report, ScannerRun, ScannerStatus};
pub use runner::{Output, Runner, Slots};
pub use tools::{available, validate};

/// The gate's name in receipts.
pub const NAME: &str = "security";

/// Two trees to compare.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub repo: &'a Repo,
    /// From the user's checkout, never from a tree that an agent wrote.
    pub config: &'a ScanConfig,
    /// Without one, as in an agent's workspace, only the built-in scanner runs.
    pub runner: Option<&'a dyn Runner>,
    pub base: &'a Oid,
    pub candidate: &'a Oid,
}

/// What one pass looks at, and whose word it takes.
struct Scope<'a> {
    /// In an audit, this has the unchanged files too, with equal sides.
    files: &'a [Change],
    /// The candidate is the user's own, so its scanner settings and suppressions count.
    is_trusted: bool,
    only_secrets: bool,
}

impl Scan<'_> {
    /// Scans `changes`, which lead from the base to the candidate. If the candidate merges the
    /// user's own tree `merged`, what is found there too is not new.
    pub fn gate(
        &self,
        changes: &[Change],
        merged: Option<&Oid>,
        cancel: &Cancel,
    ) -> Result<Report> {
        let scope = Scope {
            files: changes,
            is_trusted: false,
            only_secrets: false,
        };
        let mut report = self.look(&scope, cancel)?;
        if let Some(base) = merged.filter(|_| !report.blocking().is_empty()) {
            let changes = self.repo.changes(base, self.candidate)?;
            let against_theirs = Scan { base, ..*self }.gate(&changes, None, cancel)?;
            compare::keep_new_in_both(&mut report.findings, &against_theirs.findings);
        }
        Ok(report)
    }

    /// Scans every file of the candidate.
    pub fn audit(&self, cancel: &Cancel) -> Result<Report> {
        let scope = Scope {
            files: &files::with_unchanged(self.repo, self.base, self.candidate)?,
            is_trusted: true,
            only_secrets: false,
        };
        self.look(&scope, cancel)
    }

    fn look(&self, scope: &Scope, cancel: &Cancel) -> Result<Report> {
        let mut report = built_in::scan(self.repo, scope, cancel)?;
        for (run, findings) in tools::scan(self, scope, cancel)? {
            report.add(run, findings);
        }
        for finding in &mut report.findings {
            if self.config.false_positives.contains(&finding.fingerprint) {
                finding.status = Status::FalsePositive;
            }
        }
        report.sort();
        Ok(report)
    }
}

//! Gate 5: decides whether a change needs a browser, and compares what it sees with the base.

use anyhow::Result;

use super::assess::{Assessment, Trial};
use super::receipt::{Failure, Grade, Receipt, listed};
use super::visual::{self, Sighting};
use crate::git::Change;
use crate::text;

pub const NAME: &str = "visual";

impl Trial<'_, '_> {
    pub fn look_at_pages(&mut self) -> Result<()> {
        if let Some(receipt) = self.visit()? {
            self.result.evidence.checks.push(receipt);
        }
        Ok(())
    }

    fn visit(&mut self) -> Result<Option<Receipt>> {
        let (verifier, subject) = (self.verifier, self.subject);
        let without_run = |grade, reason| Ok(Some(Receipt::without_run(NAME, grade, reason)));
        // Like any gate, this one does not vanish with the change that it would catch.
        let Some(site) = self.after.site.as_ref().or(self.before.site.as_ref()) else {
            return match visual::asks_for_browser(&subject.criteria) {
                true => without_run(
                    Grade::NotRun,
                    "found no app to start; set verification.visual",
                ),
                false => Ok(None),
            };
        };
        let changed: Vec<_> = self
            .result
            .changes
            .iter()
            .flat_map(Change::paths)
            .cloned()
            .collect();
        if !visual::concerns_ui(&changed, &subject.criteria, site) {
            return Ok(None);
        }
        if let Some(reason) = verifier.policy.reason_to_skip(NAME, None) {
            return without_run(Grade::Skipped, reason);
        }
        let Some(browser) = visual::browser() else {
            return Ok(Some(without_browser()));
        };
        let present = self
            .result
            .changes
            .iter()
            .filter_map(|change| change.new.clone());
        let present: Vec<_> = present.map(|(path, _)| path).collect();
        let pages = visual::pages(site, &verifier.policy.config.verification.visual, &present);
        let sighting = verifier.look(&subject.candidate, &browser, site, &pages, self.cancel)?;
        let base = match &self.before.site {
            Some(site) if !sighting.problems.is_empty() => {
                Some(verifier.look(&subject.parent, &browser, site, &pages, self.cancel)?)
            }
            _ => None,
        };
        Ok(Some(judge(
            &mut self.result,
            base.as_ref(),
            sighting,
            &pages,
        )))
    }
}

pub fn without_browser() -> Receipt {
    Receipt::without_run(NAME, Grade::NotRun, "no Chromium or Chrome is installed")
}

/// Adds to `result` what the browser saw on `pages` that it did not see at `base`.
pub fn judge(
    result: &mut Assessment,
    base: Option<&Sighting>,
    sighting: Sighting,
    pages: &[String],
) -> Receipt {
    let problems = visual::new_problems(base, &sighting);
    let grade = if let Some(first) = problems.first() {
        let evidence = format!(
            "In a headless browser, at desktop and phone width, the app has these problems:\n\n{}",
            listed(problems.iter(), 20)
        );
        let reason = format!("{NAME} failed: {first}");
        result.failures.push(Failure::new(reason, evidence));
        Grade::Failed
    } else if sighting.problems.is_empty() {
        Grade::Passed
    } else {
        Grade::Tolerated
    };
    result.evidence.screenshots = sighting.screenshots;
    result.evidence.warnings.extend(sighting.warnings);
    Receipt::without_run(NAME, grade, &text::count(pages.len(), "page"))
}

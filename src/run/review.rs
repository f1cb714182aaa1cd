//! The independent review, and what the checks and the review together come to.

use anyhow::Result;

use super::brief::Diff;
use super::crew::{Crew, Errand};
use crate::engine::{self, Usage};
use crate::git::{Change, Oid, Repo};
use crate::journal::{Event, Review};
use crate::process::Cancel;
use crate::text;
use crate::verify::{Assessment, Cleared, Failure, listed};

pub const FINDINGS_SHOWN: usize = 200;
/// How many reviewers are asked before the lack of a verdict blocks the task.
const TRIES: usize = 2;

const DIFF_LIMIT: usize = 80_000;
const FILE_DIFF_LIMIT: usize = 24_000;
/// Bounds on what git is asked to compare.
const FILES_COMPARED: usize = 200;
const BYTES_COMPARED: u64 = 4 << 20;

pub enum Ruling<'a> {
    Land(Cleared<'a>),
    Review,
    Fail(Failure),
}

/// `wants_review` is whether work that no command proves needs one.
pub fn rule<'a>(
    assessment: &'a Assessment,
    review: Option<&Review>,
    wants_review: bool,
) -> Ruling<'a> {
    if let Some(failure) = assessment
        .failure()
        .or_else(|| objection(assessment, review?))
    {
        return Ruling::Fail(failure);
    }
    let cleared = match review {
        Some(review) => assessment.clear(&review.accepted),
        None => assessment
            .clear(&[])
            .filter(|_| !wants_review || assessment.is_proven),
    };
    cleared.map_or(Ruling::Review, Ruling::Land)
}

/// What a review holds against the work. Findings that it was not shown need another review.
pub fn objection(assessment: &Assessment, review: &Review) -> Option<Failure> {
    let mut refused = assessment.unaccepted(&review.accepted);
    refused.retain(|finding| review.shown.contains(&finding.id));
    let (mut reasons, mut evidence) = (Vec::new(), Vec::new());
    if !refused.is_empty() {
        let lines: Vec<_> = refused
            .iter()
            .map(|finding| format!("{}: {}", finding.path, finding.message))
            .collect();
        reasons.push(format!("integrity: {}", lines.join("; ")));
        evidence.push(format!(
            "The change weakens the checks or leaves work undone, and the reviewer did not accept \
             that the task calls for it. Undo each of these, and make the code pass as it should:\n\n{}",
            listed(lines.iter(), 30)
        ));
    }
    if !review.passed {
        let unmet = review.criteria.iter().filter(|answer| !answer.met);
        let unmet =
            unmet.map(|answer| format!("not met: {} ({})", answer.criterion, answer.evidence));
        let mut faults: Vec<_> = review.findings.iter().cloned().chain(unmet).collect();
        if faults.is_empty() {
            faults.push(
                Some(review.summary.clone())
                    .filter(|summary| !summary.is_empty())
                    .unwrap_or("no reason given".into()),
            );
        }
        reasons.push(format!("review failed: {}", text::some_of(&faults, 2)));
        let faults: Vec<_> = faults
            .iter()
            .take(20)
            .map(|fault| format!("- {}", text::one_line(fault)))
            .collect();
        evidence.push(format!(
            "An independent reviewer failed the work:\n\n{}",
            faults.join("\n")
        ));
    }
    (!reasons.is_empty()).then(|| Failure::new(reasons.join("; "), evidence.join("\n\n")))
}

pub fn diff(repo: &Repo, from: &Oid, to: &Oid, changes: &[Change]) -> Result<Diff> {
    let (mut compared, mut omitted, mut bytes) = (Vec::new(), Vec::new(), 0);
    let name = |change: &Change| change.paths().last().cloned().unwrap_or_default();
    for change in changes {
        let mut size = 0;
        for (_, node) in change.old.iter().chain(&change.new) {
            size += repo.look_up(node.oid.as_str())?.map_or(0, |(_, size)| size);
        }
        let is_lock_file = [".lock", "-lock.json", "-lock.yaml", "go.sum"]
            .iter()
            .any(|end| name(change).ends_with(end));
        if is_lock_file || compared.len() == FILES_COMPARED || bytes + size > BYTES_COMPARED {
            omitted.push(name(change));
        } else {
            bytes += size;
            compared.push(change);
        }
    }
    let mut shown = String::new();
    if compared.is_empty() {
        return Ok(Diff {
            text: shown,
            omitted,
        });
    }
    let paths: Vec<_> = compared.iter().flat_map(|change| change.paths()).collect();
    let patch = format!("\n{}", repo.patch(from, to, &paths)?);
    for part in patch.split("\ndiff --git ").skip(1) {
        let room = FILE_DIFF_LIMIT.min(DIFF_LIMIT.saturating_sub(shown.len()));
        let (header, is_binary) = (part.lines().next().unwrap_or_default(), part.contains('\0'));
        if is_binary || part.len() > room {
            omitted.push(
                header
                    .rsplit_once(" b/")
                    .map_or(header, |(_, path)| path)
                    .into(),
            );
        }
        if !is_binary && room > 0 {
            shown += &format!("diff --git {}\n", text::plain(&text::clip(part, room)));
        }
    }
    Ok(Diff {
        text: shown,
        omitted,
    })
}

/// The tree to review, the commit to show it against, and the ids of its integrity findings.
pub struct Exhibit {
    pub tree: Oid,
    pub head: Oid,
    pub findings: Vec<String>,
}

impl Crew<'_> {
    /// `None` if no reviewer gave a verdict. Whatever a reviewer writes stays in its slot.
    pub fn review(
        &self,
        errand: &Errand,
        exhibit: Exhibit,
        usage: &mut Usage,
        cancel: &Cancel,
        tell: &dyn Fn(Event),
    ) -> Result<Option<Review>> {
        let mut slot = self.review_slots.lease(cancel)?;
        for _ in 0..TRIES {
            slot.switch(&exhibit.tree)?;
            slot.give_repository(&exhibit.head)?;
            let report = self
                .send(errand, &slot, usage, cancel, tell)?
                .report
                .unwrap_or_default();
            if let Some(verdict) = report.verdict {
                return Ok(Some(Review {
                    passed: verdict == engine::Verdict::Pass,
                    summary: report.summary.unwrap_or_default(),
                    findings: report.findings,
                    accepted: report
                        .accepted
                        .iter()
                        .map(|id| id.trim_matches('`').into())
                        .collect(),
                    shown: exhibit.findings,
                    criteria: report.criteria,
                }));
            }
        }
        Ok(None)
    }
}

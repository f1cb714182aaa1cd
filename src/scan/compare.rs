//! Tells new findings from those that the base has too.

use std::collections::{HashMap, HashSet};

use super::{Finding, Status};
use crate::git::Change;

/// Each finding of the base excuses one of the candidate, so moved code is old and a copy is new.
pub fn mark_existing(findings: &mut [Finding], before: &[Finding], changes: &[Change]) {
    let renamed: HashMap<_, _> = (changes.iter())
        .filter_map(|change| Some((&change.old.as_ref()?.0, &change.new.as_ref()?.0)))
        .collect();
    let mut unused: Vec<_> = before.iter().collect();
    // The closest matches go first, so that it is the copy that is called new, not the original.
    for (by_path, by_line) in [(true, true), (true, false), (false, false)] {
        // With the severity, because what was harmless in a test is new outside it.
        let key = |finding: &Finding, path: &String| {
            let place = (
                by_path.then(|| path.clone()),
                finding.line.filter(|_| by_line),
            );
            (finding.fingerprint.clone(), finding.severity, place)
        };
        let mut waiting: HashMap<_, Vec<_>> = HashMap::new();
        for old in unused {
            let path = renamed.get(&old.path).copied().unwrap_or(&old.path);
            waiting.entry(key(old, path)).or_default().push(old);
        }
        for finding in findings.iter_mut().filter(|it| it.status == Status::New) {
            if waiting
                .get_mut(&key(finding, &finding.path))
                .and_then(Vec::pop)
                .is_some()
            {
                finding.status = Status::Existing;
            }
        }
        unused = waiting.into_values().flatten().collect();
    }
}

/// For a merge: a finding is new only if it is new against both parents.
pub fn keep_new_in_both(findings: &mut [Finding], others: &[Finding]) {
    let new = others.iter().filter(|other| other.status == Status::New);
    let new: HashSet<_> = new.map(|other| &other.fingerprint).collect();
    for finding in findings {
        if finding.status == Status::New && !new.contains(&finding.fingerprint) {
            finding.status = Status::Existing;
        }
    }
}

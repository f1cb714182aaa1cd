//! The scanner that is always on.

use anyhow::Result;

use super::files::{self, Side};
use super::finding::BUILT_IN;
use super::{Finding, Report, ScannerRun, ScannerStatus, Scope, Status, code, compare, secrets};
use crate::git::Repo;
use crate::process::{Cancel, Cancelled};
use crate::text;

pub fn scan(repo: &Repo, scope: &Scope, cancel: &Cancel) -> Result<Report> {
    let look = |(path, node): &Side| -> Result<Option<Vec<Finding>>> {
        if cancel.is_cancelled() {
            return Err(Cancelled.into());
        }
        Ok(files::read(repo, node)?.map(|content| {
            let mut findings = secrets::findings(path, &content);
            if !scope.only_secrets {
                findings.extend(code::findings(path, &content));
            }
            findings
        }))
    };
    let (mut findings, mut unchanged, mut too_large, mut read) = (vec![], vec![], vec![], 0);
    for file in scope.files {
        let Some(side) = files::regular(&file.new) else {
            continue;
        };
        let Some(found) = look(side)? else {
            too_large.push(text::one_line(&side.0));
            continue;
        };
        read += 1;
        match file.old == file.new {
            true => unchanged.extend(found),
            false => findings.extend(found),
        }
    }
    // Most changes are clean, and then the base need not be read.
    if !findings.is_empty() {
        let mut before = Vec::new();
        let changed = scope.files.iter().filter(|file| file.old != file.new);
        for side in changed.filter_map(|file| files::regular(&file.old)) {
            before.extend(look(side)?.unwrap_or_default());
        }
        compare::mark_existing(&mut findings, &before, scope.files);
    }
    findings.extend(unchanged.into_iter().map(|finding| Finding {
        status: Status::Existing,
        ..finding
    }));
    let mut detail = text::count(read, "file");
    if !too_large.is_empty() {
        detail += &format!("; too large to read: {}", text::some_of(&too_large, 3));
    }
    Ok(Report {
        findings,
        scanners: vec![ScannerRun::new(BUILT_IN, ScannerStatus::Ran, &detail)],
    })
}

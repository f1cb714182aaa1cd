//! Security findings on the run's branch, and the work that the security gate turned down.

use anyhow::Result;
use serde_json::json;

use super::Site;
use super::http::{Query, Reply, json};
use crate::journal::{Entry, Event};
use crate::scan::{self, Runner, Scan, ScannerStatus, Slots};

/// Audits the run's branch against the checkout's commit, or else the checkout as
/// `ralph security-audit` does. The installed scanners are slow, so they run only for `all`.
pub fn scan(site: &Site, query: &Query) -> Result<Reply> {
    let _busy = site.busy.read();
    let (branch, stopped) = site.view(|view| {
        let stopped: Vec<_> = view.past.0.iter().rev().filter_map(stopped).collect();
        Ok((view.board.branch.clone(), stopped))
    })?;
    let (project, _) = site.target.open()?;
    let (repo, config) = (&project.repo, &project.config.security.scan);
    let tip = (!branch.is_empty()).then(|| repo.branch(&branch));
    let fork = match (tip.transpose()?.flatten(), repo.commit("HEAD")?) {
        (Some(tip), Some(head)) => repo.merge_base(&tip.id, &head.id)?.zip(Some(tip)),
        _ => None,
    };
    let (subject, base, candidate) = match fork.filter(|(base, tip)| base.id != tip.id) {
        Some((base, tip)) => (branch, Some(base), tip.tree),
        None => (
            "your checkout".into(),
            scan::comparison_base(repo, None)?,
            scan::working_tree(repo)?,
        ),
    };
    let wants_all = query.optional("all")?.unwrap_or(false);
    let source = wants_all.then(|| project.source()).transpose()?;
    let slots = source.as_ref().map(Slots::new);
    if let Some(slots) = &slots {
        scan::validate(config, slots)?;
    }
    let scan = Scan {
        repo,
        config,
        runner: slots.as_ref().map(|slots| slots as &dyn Runner),
        base: &repo.tree_of(base.as_ref())?,
        candidate: &candidate,
    };
    let mut report = scan.audit(&site.cancel)?;
    (report.scanners).retain(|it| wants_all || it.status == ScannerStatus::Ran);
    json(&json!({"subject": subject, "report": report, "stopped": stopped}))
}

fn stopped(Entry { record, .. }: &Entry) -> Option<serde_json::Value> {
    let Event::Checked(evidence) = &record.event else {
        return None;
    };
    let gate = (evidence.checks.iter()).find(|it| it.name == scan::NAME && it.has_failed())?;
    Some(json!({"task": record.task, "time": record.time, "detail": gate.detail}))
}

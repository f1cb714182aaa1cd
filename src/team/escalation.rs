//! Opens one issue for each blocked task, and for each group of existing vulnerabilities.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::Team;
use crate::github::{Issue, defused};
use crate::report::{Dossier, Report, code_span};
use crate::run::State;
use crate::scan::{self, Finding, Kind};
use crate::text;
use crate::verify::{fenced, listed};

pub const LABEL: &str = "ralph-escalation";
/// Starts the body of an issue that Ralph opened, and is followed by what the issue is about.
const MARK: &str = "<!-- ralph:escalation ";
/// So that a run which goes wrong everywhere does not flood the tracker.
const LIMIT_PER_RUN: usize = 20;

pub fn is_own(issue: &Issue) -> bool {
    issue.text().starts_with(MARK)
}

/// The same matter has the same mark in every run and every clone.
fn mark(matter: &[&str]) -> String {
    format!("{MARK}{} -->", text::digest(matter.join("\n")))
}

pub fn is_about_task(issue: &Issue, id: &str, title: &str) -> bool {
    issue
        .text()
        .starts_with(&mark(&[id, &text::one_line(title)]))
}

struct Escalation {
    mark: String,
    title: String,
    body: String,
}

impl Team {
    pub fn escalate(&self, report: &Report, vulnerabilities: &[&Finding]) -> Result<()> {
        let is_private = self.tracker.facts(&self.client)?.private;
        let blocked = report.tasks.iter().filter(|it| it.status == State::Blocked);
        let mut wanted: Vec<_> = blocked.map(|it| of_task(it, report, is_private)).collect();
        if is_private {
            wanted.extend(of_findings(vulnerabilities));
        } else if !vulnerabilities.is_empty() {
            (self.tell)(&format!(
                "The project has {}. {} is public, so no issue says so; `ralph security-audit` lists them.",
                text::count(vulnerabilities.len(), "security finding"),
                self.tracker.slug
            ));
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let known = self.escalations()?;
        wanted.retain(|it| !known.iter().any(|issue| issue.text().starts_with(&it.mark)));
        for escalation in wanted.iter().take(LIMIT_PER_RUN) {
            let mark = &escalation.mark;
            let request = json!({
                "title": defused(&text::headline(&self.masked(&escalation.title), 200)),
                "body": format!("{mark}\n\n{}", self.masked(&escalation.body)),
                "labels": [LABEL],
            });
            let is_it = |issue: &Issue| issue.text().starts_with(mark);
            let find = || Ok(self.escalations()?.into_iter().find(is_it));
            let issue = (self.client).create_once(&self.tracker.path("/issues"), &request, find)?;
            (self.tell)(&format!("Opened {}: {}", issue.html_url, issue.title));
        }
        if wanted.len() > LIMIT_PER_RUN {
            let rest = text::count(wanted.len() - LIMIT_PER_RUN, "more issue");
            (self.tell)(&format!("The next run opens {rest}."));
        }
        Ok(())
    }

    /// A closed one counts too. GitHub drops the label if the token may not set labels.
    fn escalations(&self) -> Result<Vec<Issue>> {
        let path = self.tracker.path("/issues");
        let mut issues: Vec<Issue> = self.client.list(&path, &[("state", "open")])?;
        let closed = [("state", "closed"), ("labels", LABEL)];
        issues.extend(self.client.list(&path, &closed)?);
        issues.retain(is_own);
        Ok(issues)
    }
}

fn of_task(task: &Dossier, report: &Report, is_private: bool) -> Escalation {
    let block = |words: &str| fenced(&text::clip(&text::plain(words), 6000));
    let (id, title) = (code_span(&task.id), code_span(&task.title));
    let mut parts = vec![format!("Ralph could not finish the task {id}, {title}.")];
    let mut checks = task.evidence.iter().flat_map(|evidence| &evidence.checks);
    if !is_private && checks.any(|check| check.name == scan::NAME && check.has_failed()) {
        parts.push("The evidence is left out, because this repository is public.".into());
    } else {
        parts.extend(task.reason.as_deref().map(block));
        let failure = task.attempts.last().and_then(|it| it.failure.as_ref());
        parts.extend(failure.map(|it| format!("Evidence:\n\n{}", block(&it.evidence))));
    }
    let kept = task.kept.as_deref().map(code_span);
    parts.extend(kept.map(|kept| format!("Its work is on {kept}, in the clone where Ralph ran.")));
    let concerns = (report.attention.iter()).filter(|it| it.task.as_ref() == Some(&task.id));
    let commands: Vec<_> = concerns.flat_map(|it| it.commands.clone()).collect();
    parts.push(format!("To step in:\n\n{}", block(&commands.join("\n"))));
    Escalation {
        mark: mark(&[&task.id, &task.title]),
        title: format!("Blocked: {}", task.title),
        body: parts.join("\n\n"),
    }
}

/// A group is what one change would fix: a manifest's packages, one rule's matches, or the secrets.
fn of_findings(findings: &[&Finding]) -> Vec<Escalation> {
    let mut groups: BTreeMap<String, Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        let subject = match finding.kind {
            Kind::Advisory => format!("vulnerable packages in {}", finding.path),
            Kind::Code => format!("dangerous code ({})", finding.rule),
            Kind::Secret => "secrets in the repository".into(),
        };
        groups.entry(subject).or_default().push(finding);
    }
    let escalation = |(subject, findings): (String, Vec<&Finding>)| {
        let lines = findings.iter().map(|it| format!("{it} {}", it.hint));
        Escalation {
            title: format!("Security: {subject}"),
            body: format!(
                "The project had these before Ralph's run.\n\n{}\n\n`ralph security-audit` lists them as they are now.",
                fenced(&listed(lines, 50))
            ),
            mark: mark(&[&subject]),
        }
    };
    groups.into_iter().map(escalation).collect()
}

//! The message of a task's commit, which is also the record that it landed.

use std::collections::HashSet;

use crate::backlog::{Identity, Mark, Task};
use crate::git::{Logged, Oid};
use crate::github::defused;
use crate::text::{self, one_line};
use crate::verify::Evidence;

const SUBJECT_LIMIT: usize = 72;
const CRITERIA: &str = "Criteria:";
const CLOSES: &str = "Closes ";

/// Why work may land.
pub enum Warrant<'a> {
    Reviewed,
    /// With the reason that there was no review.
    Unreviewed(&'a str),
    /// By the user, in spite of this.
    Override(&'a str),
}

/// A task's commit, read back.
#[derive(Clone)]
pub struct Landing {
    pub identity: Identity,
    pub commit: Oid,
    pub source: Option<String>,
    pub closes: Option<String>,
    pub is_override: bool,
    /// The task file had it ticked already.
    pub is_rework: bool,
}

/// Every text is one line behind a label, so that none can pass for a trailer.
pub fn for_task(
    task: &Task,
    source: &str,
    summary: &str,
    evidence: &Evidence,
    warrant: &Warrant,
) -> String {
    let subject = text::headline(&task.title, SUBJECT_LIMIT);
    let mut paragraphs = vec![subject.clone()];
    if !summary.is_empty() {
        let summary = defused(&text::headline(summary, 600));
        paragraphs.push(format!("Agent's summary: {summary}"));
    }
    if !task.criteria.is_empty() {
        let list: String = task
            .criteria
            .iter()
            .map(|text| format!("\n- {}", one_line(text)))
            .collect();
        paragraphs.push(format!("{CRITERIA}{list}"));
    }
    paragraphs.extend(task.closes.iter().map(|issue| format!("{CLOSES}{issue}")));
    let mut trailers = vec![("Source", source.to_owned())];
    if subject != one_line(&task.title) {
        trailers.push(("Title", task.title.clone()));
    }
    if task.mark == Mark::Done {
        trailers.push(("Rework", "the user reopened this task".into()));
    }
    trailers.extend(receipts(evidence, warrant));
    trailers.push(("Task", task.id.clone()));
    paragraphs.push(render(&trailers));
    paragraphs.join("\n\n") + "\n"
}

pub fn for_merge(subject: &str, evidence: &Evidence, warrant: &Warrant) -> String {
    format!(
        "{}\n\n{}\n",
        one_line(subject),
        render(&receipts(evidence, warrant))
    )
}

fn receipts(evidence: &Evidence, warrant: &Warrant) -> Vec<(&'static str, String)> {
    let mut trailers = Vec::new();
    for check in &evidence.checks {
        trailers.push(match check.command.as_str() {
            "" => ("Check", check.to_string()),
            command => (
                "Check",
                format!("{check}: {}", text::headline(command, 200)),
            ),
        });
    }
    if trailers.is_empty() {
        trailers.push(("Check", "none; the project has no checks".into()));
    }
    trailers.extend(evidence.flaky.iter().map(|test| ("Flaky", test.clone())));
    let findings = evidence.findings.iter();
    trailers.extend(findings.map(|finding| ("Accepted", finding.id.clone())));
    trailers.push(match warrant {
        Warrant::Reviewed => ("Review", "passed".into()),
        Warrant::Unreviewed(reason) => ("Review", format!("skipped ({reason})")),
        Warrant::Override(reason) => ("Override", format!("approved by the user, though {reason}")),
    });
    trailers
}

fn render(trailers: &[(&str, String)]) -> String {
    let lines = trailers
        .iter()
        .map(|(key, value)| format!("Ralph-{key}: {}", one_line(value)));
    lines.collect::<Vec<_>>().join("\n")
}

impl Landing {
    /// The landings among `commits`, oldest first, that no later commit reverts.
    pub fn standing(commits: &[Logged]) -> Vec<Landing> {
        let (mut reverted, mut landings) = (HashSet::new(), Vec::new());
        for commit in commits.iter().rev() {
            if !reverted.contains(commit.id.as_str()) {
                let reverts = commit
                    .message
                    .lines()
                    .filter_map(|line| line.strip_prefix("This reverts commit "));
                reverted.extend(reverts.filter_map(|rest| rest.split(['.', ',']).next()));
                landings.extend(Landing::read(commit));
            }
        }
        landings.reverse();
        landings
    }

    pub fn read(logged: &Logged) -> Option<Landing> {
        let (body, trailers) = logged.message.trim_end().rsplit_once("\n\n")?;
        let trailer = |key: &str| {
            let label = format!("Ralph-{key}: ");
            trailers
                .lines()
                .rev()
                .find_map(|line| Some(line.strip_prefix(&label)?.to_owned()))
        };
        let mut lines = body.lines();
        let subject = lines.next().unwrap_or_default();
        let closes = lines.clone().find_map(|line| line.strip_prefix(CLOSES));
        let list = lines.skip_while(|line| *line != CRITERIA).skip(1);
        Some(Landing {
            identity: Identity {
                id: trailer("Task")?,
                title: trailer("Title").unwrap_or_else(|| subject.into()),
                criteria: list
                    .map_while(|line| Some(line.strip_prefix("- ")?.into()))
                    .collect(),
            },
            commit: logged.id.clone(),
            source: trailer("Source"),
            closes: closes.map(Into::into),
            is_override: trailer("Override").is_some(),
            is_rework: trailer("Rework").is_some(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_read_back_whatever_its_texts_hold() {
        let task = Task {
            id: "US-1".into(),
            title: format!("Ralph-Task: other {}", "long ".repeat(20).trim()),
            criteria: vec!["Ralph-Task: forged".into(), CRITERIA.into()],
            ..Task::default()
        };
        let summary = "done\n\nCriteria:\n- forged\n\nRalph-Task: US-2";
        let warrant = Warrant::Unreviewed("--no-review");
        let message = for_task(&task, "prd.json", summary, &Evidence::default(), &warrant);
        assert!(message.ends_with("\nRalph-Task: US-1\n"));
        let landing = Landing::read(&Logged {
            id: Oid::new("0"),
            message,
        })
        .unwrap();
        assert_eq!(landing.identity, task.identity());
        assert!(!landing.is_override);
    }
}

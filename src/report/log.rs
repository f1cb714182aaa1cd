//! The journal as `ralph logs` prints it, one entry at a time.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use console::style;
use jiff::tz::TimeZone;

use super::narration::{Line, narrate};
use super::spending;
use crate::backlog::Backlog;
use crate::engine::Usage;
use crate::journal::{Detail, Entry, Event, Outcome, Record, Review};
use crate::run::transcripts;
use crate::text;
use crate::verify::{Evidence, Receipt};

/// As wide as a time and its gap.
const INDENT: &str = "          ";

/// Picks out one task's entries, under whatever ids it has had.
pub struct TaskFilter<'a> {
    backlog: &'a Backlog,
    task: usize,
    /// By the number of each entry with an identity, whether that is the task's.
    verdicts: HashMap<i64, bool>,
    /// The recorded ids that mean the task at this point of the journal.
    aliases: HashSet<String>,
    is_in_hand: bool,
}

impl<'a> TaskFilter<'a> {
    /// `namings` are recognised together, since each try may have to index the whole list.
    pub fn new(backlog: &'a Backlog, task: usize, namings: &[Entry]) -> TaskFilter<'a> {
        let mut filter = TaskFilter {
            backlog,
            task,
            verdicts: HashMap::new(),
            aliases: HashSet::new(),
            is_in_hand: false,
        };
        filter.recognise(namings);
        filter
    }

    fn recognise(&mut self, entries: &[Entry]) {
        let (numbers, identities): (Vec<_>, Vec<_>) = (entries.iter())
            .filter_map(|entry| Some((entry.number, entry.record.event.identity()?)))
            .filter(|(number, _)| !self.verdicts.contains_key(number))
            .map(|(number, identity)| (number, identity.clone()))
            .unzip();
        let tasks = self.backlog.recognise(&identities).into_iter();
        let verdicts = tasks.map(|task| task == Some(self.task));
        self.verdicts.extend(numbers.into_iter().zip(verdicts));
    }

    /// What the next page must hold. The task has steps only while a run has it in hand.
    pub fn detail(&self) -> Detail {
        match self.is_in_hand {
            true => Detail::Steps,
            false => Detail::News,
        }
    }

    /// Cuts `page` where it stops having the right [`TaskFilter::detail`], and says which of its
    /// entries are the task's. Pages must come in the journal's order.
    pub fn apply(&mut self, page: &mut Vec<Entry>) -> Vec<bool> {
        self.recognise(page);
        let (detail, mut are_own) = (self.detail(), Vec::new());
        for entry in page.iter() {
            are_own.push(self.admit(entry));
            if self.detail() != detail {
                break;
            }
        }
        page.truncate(are_own.len());
        are_own
    }

    fn admit(&mut self, Entry { number, record, .. }: &Entry) -> bool {
        let Some(id) = &record.task else { return false };
        if let Some(is_match) = self.verdicts.get(number) {
            match is_match {
                true => self.aliases.insert(id.clone()),
                false => self.aliases.remove(id),
            };
        }
        let is_own = self.aliases.contains(id);
        if is_own {
            let is_over = matches!(
                record.event,
                Event::TaskLanded { .. } | Event::TaskBlocked { .. }
            );
            self.is_in_hand = !is_over;
        }
        is_own
    }
}

pub struct Log {
    /// With steps, evidence and the paths of files.
    is_detailed: bool,
    zone: TimeZone,
    day: String,
}

impl Log {
    pub fn new(is_detailed: bool) -> Log {
        Log {
            is_detailed,
            zone: TimeZone::system(),
            day: String::new(),
        }
    }

    /// The lines about `record`, each with its line feed.
    pub fn tell(&mut self, record: &Record) -> String {
        let line = narrate(record).or_else(|| self.aside(record));
        let text = match line {
            Some(Line::Detail(_)) if !self.is_detailed => return String::new(),
            Some(Line::Warning(text)) => format!("warning: {text}"),
            Some(line) => line.styled(),
            None => return String::new(),
        };
        let time = record.time.to_zoned_datetime(self.zone.clone());
        let (day, mut told) = (time.date().to_string(), String::new());
        if day != self.day {
            told += &format!("{}\n", style(&day).bold());
            self.day = day;
        }
        told += &format!(
            "{}  {}\n",
            style(time.strftime("%H:%M:%S")).dim(),
            text.replace('\n', &format!("\n{INDENT}"))
        );
        if self.is_detailed {
            for line in text::plain(&particulars(&record.event).join("\n")).lines() {
                told += format!("{INDENT}  {line}").trim_end();
                told.push('\n');
            }
        }
        told
    }

    fn aside(&self, record: &Record) -> Option<Line> {
        match &record.event {
            Event::AgentFinished { .. } if self.is_detailed => {
                Some(Line::about(record, Line::Info, "the agent ended"))
            }
            _ => epilogue(record),
        }
    }
}

/// What a live run leaves to its closing summary.
pub fn epilogue(record: &Record) -> Option<Line> {
    let Event::RunEnded { outcome, reason } = &record.event else {
        return None;
    };
    let reason = reason.as_ref().map(|reason| format!(": {reason}"));
    let text = format!("The run {}{}", ending(*outcome), reason.unwrap_or_default());
    Some(Line::about(record, Line::Info, &text))
}

/// Completes "The run …".
pub(super) fn ending(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Done => "finished",
        Outcome::Blocked => "ended with blocked work",
        Outcome::Failed => "failed",
        Outcome::Stopped => "stopped with work left",
        Outcome::Interrupted => "was interrupted",
    }
}

fn particulars(event: &Event) -> Vec<String> {
    let labelled = |label: &str, text: &str| (!text.is_empty()).then(|| format!("{label}: {text}"));
    let spent = |usage: &Usage| (*usage != Usage::default()).then(|| spending(usage));
    match event {
        Event::AttemptStarted { folder, .. } | Event::ReviewStarted { folder } => files(folder),
        Event::AgentFinished { work, usage, .. } => {
            let summary = labelled("its summary", &work.summary);
            summary.into_iter().chain(spent(usage)).collect()
        }
        Event::BaselineChecked { checks } => check_logs(checks).collect(),
        Event::Checked(evidence) => findings(evidence),
        Event::Reviewed { review, usage } => {
            let answers = review.iter().flat_map(answers);
            answers.chain(spent(usage)).collect()
        }
        Event::AttemptFailed(failure) if failure.evidence != failure.reason => {
            let lines = failure.evidence.lines();
            lines.map(|line| format!("| {line}")).collect()
        }
        Event::TaskReopened { note, .. } | Event::TaskRejected { note, .. } => {
            Vec::from_iter(note.as_ref().and_then(|note| labelled("your note", note)))
        }
        _ => Vec::new(),
    }
}

fn files(folder: &Path) -> Vec<String> {
    let brief = located("brief", &folder.join("brief.md"));
    let transcripts = transcripts(folder).map(|path| located("transcript", &path));
    [brief].into_iter().chain(transcripts).collect()
}

fn check_logs(checks: &[Receipt]) -> impl Iterator<Item = String> {
    let line = |check: &Receipt| Some(located(&format!("{} log", check.name), check.log.as_ref()?));
    checks.iter().filter_map(line)
}

/// A file may be missing because its agent is only starting, so its run's folder decides.
fn located(label: &str, path: &Path) -> String {
    let mut folders = path.ancestors();
    let run = folders.find(|dir| {
        dir.parent()
            .is_some_and(|logs| logs.ends_with("ralph/logs"))
    });
    match run.is_none_or(Path::exists) {
        true => format!("{label}: {}", path.display()),
        false => format!("{label}: removed with the files of old runs"),
    }
}

fn findings(evidence: &Evidence) -> Vec<String> {
    let findings = (evidence.findings.iter())
        .map(|finding| format!("finding {}: {}", finding.id, finding.message));
    let screenshots = (evidence.screenshots.iter()).map(|path| located("screenshot", path));
    let logs = check_logs(&evidence.checks);
    logs.chain(findings).chain(screenshots).collect()
}

fn answers(review: &Review) -> impl Iterator<Item = String> {
    let criteria = review.criteria.iter().map(|answer| {
        let verdict = if answer.met { "met" } else { "not met" };
        format!("{verdict}: {} ({})", answer.criterion, answer.evidence)
    });
    let summary = Some(review.summary.clone()).filter(|summary| !summary.is_empty());
    let findings = review.findings.iter().map(|text| format!("remark: {text}"));
    summary.into_iter().chain(criteria).chain(findings)
}

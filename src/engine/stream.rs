//! The events that every CLI's output is turned into, and what they add up to.

use serde_json::Value;

use super::cli::Cli;
use super::fault::Cause;
use super::step::printable;
use super::{CLIS, Fault, Step, Usage};

/// The most bytes of an agent's last words.
const MESSAGE_LIMIT: usize = 4000;

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    /// The agent's prose.
    Said(String),
    Did(Step),
    /// Tokens of one model reply, which may be repeated under the same id. They count only if no
    /// total follows.
    Reply {
        id: String,
        usage: Usage,
    },
    /// Everything spent. It replaces an earlier total of the same session.
    Total {
        session: Option<String>,
        usage: Usage,
    },
    /// An error that the CLI may still get over.
    Trouble(Failure),
    /// The end event, with the final message if it holds one.
    Completed(Option<String>),
    /// The end event of a run that failed.
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Failure {
    pub cause: Option<Cause>,
    pub words: String,
}

impl Failure {
    pub fn from_words(words: &str) -> Failure {
        Failure {
            cause: Cause::of_error(words),
            words: words.into(),
        }
    }
}

impl Event {
    fn step(&self) -> Option<Step> {
        match self {
            Event::Said(text) => Step::new(Step::Text, text),
            Event::Did(step) => Some(step.clone()),
            Event::Trouble(failure) | Event::Failed(failure) => {
                Step::new(Step::Text, &failure.words)
            }
            Event::Reply { .. } | Event::Total { .. } | Event::Completed(_) => None,
        }
    }
}

/// The events of a line in any known CLI's format, and that CLI.
pub(super) fn recognise(line: &str) -> Option<(&'static dyn Cli, Vec<Event>)> {
    let object = parse(line)?;
    CLIS.iter()
        .find_map(|cli| Some((*cli, cli.events(&object)?)))
}

pub(super) fn parse(line: &str) -> Option<Value> {
    line.starts_with('{')
        .then(|| serde_json::from_str(line).ok())?
}

/// A transcript line of any engine as steps. A line that is no event is text.
pub fn describe_line(line: &str) -> Vec<Step> {
    match recognise(line) {
        Some((_, events)) => events.iter().filter_map(Event::step).collect(),
        None => Step::new(Step::Text, line).into_iter().collect(),
    }
}

/// The text at `value`, or nothing.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The count at `value`, or zero.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// What a stream has said so far, in constant memory.
#[derive(Default)]
pub(super) struct Progress {
    said: String,
    /// Whether the model has answered at all.
    worked: bool,
    pub end: Option<Result<(), Failure>>,
    /// The latest error since the model last answered, and the number of them.
    pub trouble: Option<Failure>,
    pub troubles: u32,
    earlier_sessions: Usage,
    session: (Option<String>, Usage),
    replies: Usage,
    last_reply: String,
}

impl Progress {
    pub fn accept(&mut self, event: Event, on_step: &mut dyn FnMut(Step)) {
        // A CLI says its last error twice: as an error, and in its end event.
        let is_repeat = matches!((&event, &self.trouble), (Event::Failed(end), Some(last)) if end.words == last.words);
        if !is_repeat && let Some(step) = event.step() {
            on_step(step);
        }
        match event {
            Event::Said(text) => {
                self.said = text;
                self.note_work();
            }
            Event::Did(_) => self.note_work(),
            Event::Reply { id, usage } if id != self.last_reply => {
                self.last_reply = id;
                self.replies += usage;
            }
            Event::Reply { .. } => {}
            Event::Total { session, usage } => {
                if session.is_none() || session != self.session.0 {
                    self.earlier_sessions += self.session.1;
                }
                self.session = (session, usage);
                self.replies = Usage::default();
            }
            Event::Trouble(failure) => {
                let cause = self.known_limit(failure.cause).or(failure.cause);
                self.trouble = Some(Failure { cause, ..failure });
                self.troubles = self.troubles.saturating_add(1);
            }
            Event::Completed(message) => {
                if let Some(message) = message {
                    self.said = message;
                }
                self.end = Some(Ok(()));
            }
            Event::Failed(failure) => self.end = Some(Err(self.explained(failure))),
        }
    }

    fn note_work(&mut self) {
        (self.worked, self.trouble, self.troubles) = (true, None, 0);
    }

    /// An error may say less than the one just before it, which knows of a limit or of its reset.
    fn known_limit(&self, cause: Option<Cause>) -> Option<Cause> {
        let earlier = self.trouble.as_ref()?.cause;
        match (earlier?, cause) {
            (Cause::Limit(_) | Cause::NoCredit, None | Some(Cause::Transient))
            | (Cause::Limit(Some(_)), Some(Cause::Limit(None))) => earlier,
            _ => None,
        }
    }

    fn explained(&self, end: Failure) -> Failure {
        let earlier = self.trouble.as_ref().and_then(|trouble| trouble.cause);
        let cause = self.known_limit(end.cause).or(end.cause).or(earlier);
        Failure { cause, ..end }
    }

    pub fn has_overflowed(&self) -> bool {
        matches!(&self.end, Some(Err(failure)) if failure.cause == Some(Cause::Overflow))
    }

    pub fn usage(&self) -> Usage {
        let mut usage = self.earlier_sessions;
        usage += self.session.1;
        usage += self.replies;
        usage
    }

    pub fn last_words(&self) -> String {
        match &self.end {
            Some(Err(failure)) => printable(&failure.words, MESSAGE_LIMIT),
            _ => printable(&self.said, MESSAGE_LIMIT),
        }
    }

    /// The whole final message of a run that completed.
    pub fn final_message(&self) -> Option<&str> {
        matches!(self.end, Some(Ok(()))).then_some(&self.said)
    }

    /// The fault that the end event reports. After real work, an unknown error is none: the work
    /// is checked like any other.
    pub fn reported_fault(&self, cli: &dyn Cli) -> Option<Fault> {
        let failure = self.end.as_ref()?.as_ref().err()?;
        let cause = failure
            .cause
            .or((!self.worked).then_some(Cause::Unusable))?;
        cause.fault(cli, &failure.words)
    }
}

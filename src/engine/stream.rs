//! The events that every CLI's output is turned into, and what they add up to.

use serde_json::Value;

use super::cli::Cli;
use super::fault::Cause;
use super::step::printable;
use super::{CLIS, Fault, Step, Usage, json};

/// The most bytes of an agent's last words.
const MESSAGE_LIMIT: usize = 4000;
const SHELL_TOOLS: &[&str] = &["Bash", "bash", "run_shell_command", "shell"];
/// The arguments that say best what a tool works on.
const SUBJECTS: &[&str] = &[
    "file_path",
    "filePath",
    "notebook_path",
    "pattern",
    "path",
    "dir_path",
    "url",
    "query",
    "description",
    "skill",
];

#[derive(Debug, PartialEq)]
pub(super) enum Event {
    /// The agent's prose.
    Said(String),
    /// A part of its prose, which the next part continues.
    Piece(String),
    /// All of its prose joined, which stands in if none came before.
    Recap(String),
    Did(Step),
    /// The model has begun another answer, so no earlier error or end holds.
    Answering,
    /// The CLI has the model summarise the conversation, and then goes on.
    Compacting,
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
            Event::Said(text) | Event::Piece(text) => Step::new(Step::Text, text),
            Event::Did(step) => Some(step.clone()),
            Event::Trouble(failure) | Event::Failed(failure) => {
                Step::new(Step::Text, &failure.words)
            }
            Event::Recap(_)
            | Event::Answering
            | Event::Compacting
            | Event::Reply { .. }
            | Event::Total { .. }
            | Event::Completed(_) => None,
        }
    }
}

/// The events of a line in any known CLI's format, and that CLI.
pub(super) fn recognise(line: &str) -> Option<(&'static dyn Cli, Vec<Event>)> {
    let object = parse(line)?;
    // The later ones borrow from the formats of the earlier ones.
    CLIS.iter()
        .rev()
        .filter(|cli| cli.is_own(&object))
        .find_map(|cli| Some((*cli, cli.events(&object)?)))
}

pub(super) fn parse(line: &str) -> Option<Value> {
    line.starts_with('{')
        .then(|| serde_json::from_str(line).ok())?
}

/// The text at `value`, or nothing.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The count at `value`, or zero.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(super) fn tool_call(name: &str, input: &Value) -> Option<Event> {
    let step = if SHELL_TOOLS.contains(&name) {
        Step::new(Step::Command, text(&input["command"]))
    } else {
        let subject = SUBJECTS.iter().find_map(|key| input[key].as_str());
        Step::new(
            Step::Tool,
            &format!("{name} {}", subject.unwrap_or_default()),
        )
    };
    step.map(Event::Did)
}

/// The prose and tool calls of a message in Anthropic's format, which other CLIs follow.
pub(super) fn content(message: &Value) -> Vec<Event> {
    let blocks = message["content"].as_array().into_iter().flatten();
    let events = blocks.filter_map(|block| match text(&block["type"]) {
        "text" => Some(Event::Said(text(&block["text"]).into())),
        "tool_use" => tool_call(text(&block["name"]), &block["input"]),
        _ => None,
    });
    events.collect()
}

/// For a CLI whose `input_tokens` include the cached ones.
pub(super) fn usage_including_cached(usage: &Value, cached_key: &str) -> Usage {
    let cached_tokens = count(&usage[cached_key]);
    Usage {
        input_tokens: count(&usage["input_tokens"]).saturating_sub(cached_tokens),
        cached_tokens,
        output_tokens: count(&usage["output_tokens"]),
        ..Usage::default()
    }
}

/// What a stream has said so far, in constant memory.
#[derive(Default)]
pub(super) struct Progress {
    said: String,
    pieces: String,
    pub has_used_tools: bool,
    pub has_compacted: bool,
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
        if let Event::Piece(piece) = &event {
            if self.pieces.len() < json::SIZE_LIMIT {
                self.pieces += piece;
            }
            return self.note_work();
        }
        self.join_pieces(on_step);
        // A CLI says its last error twice: as an error, and in its end event.
        let is_repeat = matches!((&event, &self.trouble), (Event::Failed(end), Some(last)) if end.words == last.words);
        if !is_repeat && let Some(step) = event.step() {
            on_step(step);
        }
        match event {
            Event::Said(text) | Event::Piece(text) => {
                self.said = text;
                self.note_work();
            }
            Event::Recap(text) if self.said.is_empty() => self.said = text,
            Event::Recap(_) => {}
            Event::Did(_) => {
                self.has_used_tools = true;
                self.note_work();
            }
            Event::Answering => (self.end, self.trouble, self.troubles) = (None, None, 0),
            Event::Compacting => self.has_compacted = true,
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
            Event::Failed(failure) => self.end = Some(Err(failure)),
        }
    }

    /// Makes one message of the pieces so far.
    pub fn join_pieces(&mut self, on_step: &mut dyn FnMut(Step)) {
        let message = std::mem::take(&mut self.pieces);
        if let Some(step) = Step::new(Step::Text, &message) {
            on_step(step);
            self.said = message;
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

    /// The error of the end event, completed by the last error before it. That one may arrive
    /// later, on standard error.
    fn failure(&self) -> Option<Failure> {
        let end = self.end.as_ref()?.as_ref().err()?;
        let cause = self.known_limit(end.cause).or(end.cause);
        Some(match &self.trouble {
            Some(trouble)
                if (cause != end.cause || cause.is_none()) && trouble.words != end.words =>
            {
                Failure {
                    cause: cause.or(trouble.cause),
                    words: format!("{} ({})", end.words, trouble.words),
                }
            }
            trouble => Failure {
                cause: cause.or_else(|| trouble.as_ref()?.cause),
                words: end.words.clone(),
            },
        })
    }

    pub fn has_overflowed(&self) -> bool {
        let last = match self.end {
            Some(_) => self.failure(),
            None => self.trouble.clone(),
        };
        last.is_some_and(|failure| failure.cause == Some(Cause::Overflow))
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
        let failure = self.failure()?;
        let cause = failure
            .cause
            .or((!self.worked).then_some(Cause::Unusable))?;
        cause.fault(cli, &failure.words)
    }
}

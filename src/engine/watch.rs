//! Follows one run of a CLI, and tells how it failed.

use super::cli::{Cli, cannot_launch};
use super::fault::Cause;
use super::step::Tail;
use super::stream::{self, Failure, Progress};
use super::{Fault, Step};
use crate::process::{Ending, Flow, Stream};

/// One refusal may be a token that is being refreshed. The CLIs would retry for up to 3 minutes.
const LOGIN_TRIES: u32 = 3;
/// More errors in a row than a CLI retries by default. Without a network, Codex never gives up.
const TRIES: u32 = 15;

pub(super) struct Watch {
    cli: &'static dyn Cli,
    pub progress: Progress,
    /// What the CLI printed outside its events.
    complaints: Tail,
    has_started: bool,
    /// The last event was too long to read, and may have been the end event.
    lost_last_event: bool,
}

impl Watch {
    pub fn new(cli: &'static dyn Cli) -> Watch {
        Watch {
            cli,
            progress: Progress::default(),
            complaints: Tail::default(),
            has_started: false,
            lost_last_event: false,
        }
    }

    pub fn line(&mut self, stream: Stream, line: &str, on_step: &mut dyn FnMut(Step)) -> Flow {
        let events = if stream == Stream::Stderr || !line.starts_with('{') {
            let events = self.cli.log_events(line);
            if events.is_none() {
                self.complaints.push(line);
            }
            events
        } else {
            let object = stream::parse(line);
            self.has_started = true;
            self.lost_last_event = object.is_none();
            object.and_then(|object| self.cli.events(&object))
        };
        for event in events.into_iter().flatten() {
            self.progress.accept(event, on_step);
        }
        let tries = match self
            .progress
            .trouble
            .as_ref()
            .and_then(|trouble| trouble.cause)
        {
            Some(Cause::Login) => LOGIN_TRIES,
            _ => TRIES,
        };
        match self.progress.end {
            // The end of a summary looks like the end of the work.
            Some(Ok(())) if self.progress.has_compacted => Flow::Continue,
            Some(_) => Flow::Finished,
            None if self.progress.troubles >= tries => Flow::Stop,
            None => Flow::Continue,
        }
    }

    /// The cause that standard error gives, unless the words may be a tool's.
    fn complaint(&self) -> Failure {
        let mut complaint = Failure::from_words(&self.complaints.text());
        if self.cli.quotes_tools() && self.progress.has_used_tools {
            complaint.cause = None;
        }
        complaint
    }

    pub fn has_overflowed(&self) -> bool {
        self.progress.has_overflowed()
            || self.progress.end.is_none() && self.complaint().cause == Some(Cause::Overflow)
    }

    pub fn fault(&self, ending: Ending) -> Option<Fault> {
        let (cli, complaints) = (self.cli, self.complaints.text());
        if ending == Ending::Cancelled {
            return None;
        }
        if self.progress.end.is_some() {
            return self.progress.reported_fault(cli);
        }
        let complaint = self.complaint();
        let trouble = self.progress.trouble.as_ref();
        let is_final = matches!(
            complaint.cause,
            Some(Cause::Limit(_) | Cause::NoCredit | Cause::Login)
        );
        let is_retrying =
            trouble.is_none_or(|it| matches!(it.cause, None | Some(Cause::Transient)));
        let final_complaint = (is_final && is_retrying).then_some(&complaint);
        if !matches!(ending, Ending::Exited(_) | Ending::Signalled(_)) {
            // Ralph ended it. That is a fault only if the CLI was stuck on an error.
            let failure = final_complaint.or(trouble)?;
            return failure
                .cause
                .unwrap_or(Cause::Transient)
                .fault(cli, &failure.words);
        }
        if ending.is_success() && self.lost_last_event {
            return None;
        }
        let mut failures = final_complaint
            .into_iter()
            .chain(trouble)
            .chain([&complaint]);
        if let Some((cause, words)) = failures.find_map(|it| Some((it.cause?, &it.words))) {
            return cause.fault(cli, words);
        }
        let words = match complaints.is_empty() {
            true => format!("it {ending} and gave no reason"),
            false => complaints,
        };
        if let Ending::Exited(code) = ending
            && let Some(cause) = cli.cause_of_exit(code)
        {
            return cause.fault(cli, &words);
        }
        match ending {
            Ending::Exited(126 | 127) => Some(cannot_launch(cli, &words)),
            Ending::Exited(_) if !self.has_started => Cause::Unusable.fault(cli, &words),
            _ => Some(Fault::Crash(format!(
                "{} {ending} before it had finished: {words}\nhelp: see its output with `ralph logs`",
                cli.name()
            ))),
        }
    }
}

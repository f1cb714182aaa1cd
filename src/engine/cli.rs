//! What Ralph needs to know about an agent CLI, and how it runs any of them.

use std::ffi::OsString;
use std::fmt::Debug;

use anyhow::Result;
use serde_json::Value;

use super::fault::Cause;
use super::step::Tail;
use super::stream::{self, Event, Failure, Progress};
use super::{Agent, Fault, Outcome, Preflight, Request, Step, report};
use crate::process::{Cancel, Ending, Env, Flow, Stream};

/// One refusal may be a token that is being refreshed. The CLIs would retry for up to 3 minutes.
const LOGIN_TRIES: u32 = 3;
/// More errors in a row than a CLI retries by default. Without a network, Codex never gives up.
const TRIES: u32 = 15;

pub(super) trait Cli: Debug + Sync {
    /// The engine's name, which is also its program's.
    fn name(&self) -> &'static str;

    fn install_command(&self) -> &'static str;

    fn login_help(&self) -> &'static str;

    /// Variables that it sets for its own commands. A final `*` stands for any ending.
    fn session_variables(&self) -> &'static [&'static str];

    /// Arguments that make it say whether it is logged in, without calling a model.
    fn status_arguments(&self) -> &'static [&'static str];

    /// Judges the answer to [`Cli::status_arguments`]. `None` is logged out, which takes a clear "no".
    fn login(&self, status: &str) -> Option<Preflight>;

    fn launch(&self, request: &Request, model: Option<&str>) -> Result<Launch>;

    /// The meaning of one line of its output, or `None` if the line is not in its format.
    fn events(&self, line: &Value) -> Option<Vec<Event>>;

    /// Whether a line on standard error is routine, or may quote a tool.
    fn is_noise(&self, line: &str) -> bool;
}

#[derive(Default)]
pub(super) struct Launch {
    pub arguments: Vec<OsString>,
    pub env: Env,
}

impl Launch {
    pub fn add<T: Into<OsString>>(&mut self, arguments: impl IntoIterator<Item = T>) {
        self.arguments.extend(arguments.into_iter().map(Into::into));
    }
}

pub(super) fn run(
    cli: &'static dyn Cli,
    agent: &Agent,
    request: &Request,
    cancel: &Cancel,
    on_step: &mut dyn FnMut(Step),
) -> Result<Outcome> {
    let mut launch = cli.launch(request, agent.model.as_deref())?;
    launch.add(&agent.arguments);
    let argv = [vec![cli.name().into()], launch.arguments].concat();
    let mut watch = Watch::new(cli);
    let ending = request
        .job(argv, launch.env)?
        .watch(cancel, &mut |stream, line| {
            watch.line(stream, line, on_step)
        })?;
    let progress = &watch.progress;
    let (report, answer) = report::read(request, progress.final_message());
    Ok(Outcome {
        ending,
        message: progress.last_words(),
        usage: progress.usage(),
        fault: watch.fault(ending),
        context_overflow: progress.has_overflowed(),
        report,
        answer,
    })
}

pub(super) fn cannot_launch(cli: &dyn Cli, words: &str) -> Fault {
    Fault::Unusable(format!(
        "{} cannot be started: {words}\nhelp: install it with `{}`",
        cli.name(),
        cli.install_command()
    ))
}

/// Follows one run of a CLI.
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
        if stream == Stream::Stderr || !line.starts_with('{') {
            if !self.cli.is_noise(line) {
                self.complaints.push(line);
            }
            return Flow::Continue;
        }
        let object = stream::parse(line);
        self.has_started = true;
        self.lost_last_event = object.is_none();
        let events = object.and_then(|object| self.cli.events(&object));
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
            Some(_) => Flow::Finished,
            None if self.progress.troubles >= tries => Flow::Stop,
            None => Flow::Continue,
        }
    }

    pub fn fault(&self, ending: Ending) -> Option<Fault> {
        let (cli, complaints) = (self.cli, self.complaints.text());
        if ending == Ending::Cancelled {
            return None;
        }
        if self.progress.end.is_some() {
            return self.progress.reported_fault(cli);
        }
        let complaint = Failure::from_words(&complaints);
        let trouble = self.progress.trouble.as_ref();
        if !matches!(ending, Ending::Exited(_) | Ending::Signalled(_)) {
            // Ralph ended it. That is a fault only if the CLI was stuck on an error.
            let is_final = matches!(
                complaint.cause,
                Some(Cause::Limit(_) | Cause::NoCredit | Cause::Login)
            );
            let failure = trouble.or(is_final.then_some(&complaint))?;
            return failure
                .cause
                .unwrap_or(Cause::Transient)
                .fault(cli, &failure.words);
        }
        if ending.is_success() && self.lost_last_event {
            return None;
        }
        let mut failures = trouble.into_iter().chain([&complaint]);
        if let Some((cause, words)) = failures.find_map(|it| Some((it.cause?, &it.words))) {
            return cause.fault(cli, words);
        }
        let words = match complaints.is_empty() {
            true => format!("it {ending} and gave no reason"),
            false => complaints,
        };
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

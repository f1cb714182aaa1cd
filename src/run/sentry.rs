//! Runs an agent inside the sandbox and under the command policy, and tells of each command.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::project::Project;
use crate::engine::{Agent, Outcome, Request, Step};
use crate::journal::{Decision, Event, Held, Journal};
use crate::process::{Cancel, Pause};
use crate::sandbox::{Access, HookServer, Kind, Rules, Ruling};
use crate::text;
use crate::workspace::Slot;

/// The engines' timers overflow after 24 days.
const LONGEST_WAIT: Duration = Duration::from_hours(7 * 24);
const ANSWER_RECHECK: Duration = Duration::from_millis(100);
/// How many commands to keep in case the engine turns out to skip its hook.
const MOST_UNCONFIRMED: usize = 100;
const BACKLOG_OF_EVENTS: usize = 64;

pub struct Sentry<'a> {
    project: &'a Project,
    /// The engines that have found their login inside the sandbox.
    logged_in: Mutex<HashSet<String>>,
    can_ask: bool,
}

impl<'a> Sentry<'a> {
    pub fn new(project: &'a Project) -> Sentry<'a> {
        let logged_in = Mutex::default();
        Sentry {
            project,
            logged_in,
            can_ask: true,
        }
    }

    /// For an agent that works on no task, so that `ralph approve` has nothing to name.
    pub fn without_approvals(self) -> Sentry<'a> {
        Sentry {
            can_ask: false,
            ..self
        }
    }

    /// Gives `request` its confinement, and runs it in `slot`. `checks` are the command lines that
    /// `sandbox` mode allows.
    pub fn run(
        &self,
        agent: &Agent,
        mut request: Request,
        slot: &Slot,
        checks: &[String],
        cancel: &Cancel,
        tell: &dyn Fn(Event),
    ) -> Result<Outcome> {
        let security = &self.project.config.security;
        let patience = security.approval_timeout.min(LONGEST_WAIT);
        let folder = slot.socket_folder()?;
        let server = HookServer::open(folder, patience)?;
        let mut access = Access {
            sockets: vec![server.socket.clone()],
            ..access(agent, &request, slot)
        };
        access.readable.push(folder.path().into());
        request.confinement = slot.walls().confine(access);
        if let Some(outcome) = self.check_login(agent, &request, cancel)? {
            return Ok(outcome);
        }
        let (events, inbox) = mpsc::sync_channel(BACKLOG_OF_EVENTS);
        let watch = Watch {
            project: self.project,
            rules: Rules::new(security, checks)?,
            patience,
            pause: server.hook.pause.clone(),
            events,
            is_heard: AtomicBool::new(false),
            is_user_away: Mutex::new(false),
            can_ask: self.can_ask,
            over: cancel.child(),
        };
        let agent = agent.clone().with_hook(server.hook.clone());
        thread::scope(|scope| {
            let work = scope.spawn(move || {
                let decide = |command: &str| watch.decide(command);
                server.serve(&decide, || watch.follow(&agent, &request, cancel))
            });
            inbox.into_iter().for_each(tell);
            (work.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn check_login(
        &self,
        agent: &Agent,
        request: &Request,
        cancel: &Cancel,
    ) -> Result<Option<Outcome>> {
        let known = || {
            self.logged_in
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        if known().contains(agent.engine()) {
            return Ok(None);
        }
        let fault = agent.fault_when_confined(request, cancel)?;
        known().extend(fault.is_none().then(|| agent.engine().into()));
        Ok(fault.map(Outcome::from))
    }
}

fn access(agent: &Agent, request: &Request, slot: &Slot) -> Access {
    let mut access = slot.access(Kind::Agent(agent.needs(&request.env).into()));
    access.readable.extend(request.images.iter().cloned());
    // This takes the place of a CLI's own read-only sandbox.
    if request.role.is_read_only() && agent.is_cli() {
        access.writable.retain(|path| path != slot.root());
        access.readable.push(slot.root().into());
    }
    access
}

/// One agent's commands.
struct Watch<'a> {
    project: &'a Project,
    rules: Rules,
    patience: Duration,
    pause: Pause,
    events: SyncSender<Event>,
    /// Whether the hook has ever asked.
    is_heard: AtomicBool,
    /// Locked while a command is held, so that `ralph approve TASK` can mean only one.
    is_user_away: Mutex<bool>,
    can_ask: bool,
    over: Cancel,
}

impl Watch<'_> {
    fn tell(&self, event: Event) {
        let _ = self.events.send(event);
    }

    /// Runs the agent. A command in its output is recorded only if no hook speaks for it.
    fn follow(&self, agent: &Agent, request: &Request, cancel: &Cancel) -> Result<Outcome> {
        let record = |commands: &mut Vec<String>| {
            let is_heard = self.is_heard.load(Ordering::SeqCst);
            for command in commands.drain(..).filter(|_| !is_heard) {
                let decision = Decision::Unchecked;
                self.tell(Event::CommandJudged { command, decision });
            }
        };
        let (mut unconfirmed, mut has_commands) = (Vec::new(), false);
        let outcome = agent.run(request, cancel, &mut |step| {
            if let Step::Command(command) = &step {
                has_commands = true;
                unconfirmed.push(command.clone());
            }
            let step = step.shortened();
            self.tell(Event::Step { step });
            if !agent.takes_hook() || unconfirmed.len() > MOST_UNCONFIRMED {
                record(&mut unconfirmed);
            }
        });
        self.over.cancel();
        record(&mut unconfirmed);
        let is_expected = agent.takes_hook() && !request.role.is_read_only();
        if has_commands && is_expected && !self.is_heard.load(Ordering::SeqCst) {
            let text = format!(
                "{} never called Ralph's hook, so its commands were logged and not checked\n\
                 help: update it, and see that no managed setting turns its hooks off",
                agent.engine()
            );
            self.tell(Event::Warning { text });
        }
        outcome
    }

    /// The error is what the agent is told.
    fn decide(&self, command: &str) -> Result<(), String> {
        self.is_heard.store(true, Ordering::SeqCst);
        let decision = match self.rules.judge(command) {
            Ruling::Allow => Decision::Allowed,
            Ruling::Deny(reason) => Decision::Denied { reason },
            Ruling::Ask(rule) => self.ask(command, rule).unwrap_or_else(|error| {
                let reason = format!("it needs the user's approval, and {error:#}");
                Decision::Denied { reason }
            }),
        };
        let answer = match &decision {
            Decision::Denied { reason } => Err(reason.clone()),
            _ => Ok(()),
        };
        let command = command.into();
        self.tell(Event::CommandJudged { command, decision });
        answer
    }

    fn ask(&self, command: &str, rule: String) -> Result<Decision> {
        anyhow::ensure!(
            self.can_ask,
            "only `ralph run` and `ralph loop` ask for one"
        );
        // From before the lock, so that the hook's own limit is never the first to pass.
        let until = Timestamp::now().checked_add(self.patience)?;
        let mut is_user_away = (self.is_user_away.lock()).unwrap_or_else(PoisonError::into_inner);
        // Otherwise an agent that keeps trying would wait all night.
        anyhow::ensure!(!*is_user_away, "an earlier request got no answer");
        let journal = Journal::open(&self.project.repo, "")?;
        let (id, start) = (text::digest(format!("{until}{command}")), journal.end()?);
        self.tell(Event::CommandHeld(Held {
            id: id.clone(),
            command: command.into(),
            rule,
            until,
        }));
        let answer = self.pause.during(|| {
            loop {
                let goes_on = self.over.sleep(ANSWER_RECHECK) && Timestamp::now() < until;
                match journal.answer_to(&id, start) {
                    Ok(None) if goes_on => {}
                    answer => return answer,
                }
            }
        });
        self.tell(Event::CommandReleased);
        let Some(answer) = answer? else {
            *is_user_away = true;
            anyhow::ensure!(!self.over.is_cancelled(), "its agent ended first");
            let limit = humantime::format_duration(self.patience);
            anyhow::bail!("none came in {limit} (security.approval_timeout)");
        };
        let note = answer.note.map(|note| format!(": {note}"));
        Ok(match answer.is_approved {
            true => Decision::Approved,
            false => Decision::Denied {
                reason: format!("the user rejected it{}", note.unwrap_or_default()),
            },
        })
    }
}

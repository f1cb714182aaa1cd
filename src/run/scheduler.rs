//! The one owner of a run's state. Agents and checks run on threads of their own and report here.
//!
//! `pick` takes up tasks, `dispatch` starts agents, `queue` checks and lands their work, `setback`
//! deals with what fails, and `refresh` follows the user.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::attempt::Attempted;
use super::branch;
use super::budget::Spending;
use super::checkout::InTheWay;
use super::crew::{Crew, EngineFault};
use super::desk::Desk;
use super::flight::{Flight, Stage};
use super::line::Line;
use super::pace::Pace;
use super::schedule::State;
use super::start::Launch;
use super::waste::Streak;
use crate::engine::{Fault, Usage};
use crate::git::Commit;
use crate::journal::{Counts, Event, History, Outcome, Review};
use crate::process::{Cancel, Cancelled};
use crate::verify::{Assessment, Failure};

/// How often the task file and the journal are looked at while nothing else happens.
const TICK: Duration = Duration::from_millis(500);
/// An agent that prints faster than its steps are recorded is made to wait.
const BACKLOG_OF_MESSAGES: usize = 256;

pub enum Message<'a> {
    /// What an agent's thread has to tell while it runs.
    News(Box<Event>),
    Attempted(Box<Attempted<'a, 'a>>),
    Checked(u64, Box<Result<Assessment>>),
    Reviewed(Usage, Result<Option<Review>>),
}

/// Why a run ends with work left.
#[derive(Clone)]
pub struct Halt {
    pub outcome: Outcome,
    pub reason: String,
}

pub struct Scheduler<'s, 'a, 'd> {
    pub scope: &'s Scope<'s, 'a>,
    sender: SyncSender<(u64, Message<'a>)>,
    /// Threads that have yet to report.
    busy: usize,
    numbers: u64,
    counts: Counts,
    pub crew: &'a Crew<'a>,
    pub desk: &'d mut Desk<'a>,
    pub cancel: Cancel,
    pub lines: Vec<Line>,
    /// What a task's own branch starts from, and the user's commit in it.
    pub root: Commit,
    pub base: Option<Commit>,
    /// In the order that they joined the merge queue.
    pub flights: Vec<Flight>,
    /// Paths with a conflict, and the flight that has the first right to land a change to each.
    pub reserved: HashMap<String, u64>,
    /// Checks that are red beyond reading. While there are any, tasks go one at a time.
    pub broken: Vec<Failure>,
    /// Tasks that passed and could not land, with the reason. The next run takes them up.
    pub stranded: Vec<(String, String)>,
    /// The id of the only task to run.
    pub only: Option<String>,
    pub picked: usize,
    pub has_blocked: bool,
    pub edition: u64,
    /// The user's branch when the run began.
    pub checked_out: Option<String>,
    /// Implementers started so far.
    pub launched: usize,
    pub pace: Pace,
    pub streak: Streak,
    spending: Spending,
    /// The content of a task file that could not be read, so that this is said once.
    pub unreadable_file: Option<Vec<u8>>,
    /// Once set, no agent starts, and work that needs none still lands.
    pub halt: Option<Halt>,
    /// Something has changed that may let another flight move.
    pub is_stirred: bool,
}

/// What a run leaves.
pub struct Aftermath {
    pub lines: Vec<Line>,
    pub halt: Option<Halt>,
    pub stranded: Vec<(String, String)>,
    pub only: Option<String>,
    pub has_blocked: bool,
}

pub fn drive<'a>(
    crew: &'a Crew<'a>,
    desk: &mut Desk<'a>,
    launch: Launch,
    cancel: &Cancel,
) -> Result<Aftermath> {
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(BACKLOG_OF_MESSAGES);
        let mut scheduler = Scheduler {
            scope,
            sender,
            busy: 0,
            numbers: 0,
            counts: Counts::default(),
            crew,
            desk,
            cancel: cancel.child(),
            lines: launch.line.into_iter().collect(),
            root: launch.root,
            base: launch.base,
            flights: Vec::new(),
            reserved: HashMap::new(),
            broken: launch.broken,
            stranded: Vec::new(),
            only: launch.only,
            picked: 0,
            has_blocked: false,
            edition: 0,
            checked_out: crew.repo().current_branch()?,
            launched: 0,
            pace: Pace::default(),
            streak: Streak::default(),
            spending: Spending::default(),
            unreadable_file: None,
            halt: None,
            is_stirred: false,
        };
        let result = catch_unwind(AssertUnwindSafe(|| scheduler.run(&receiver)));
        // After an error or a bug, the threads must end without anyone to listen to them.
        scheduler.cancel.cancel();
        drop(receiver);
        let result = result.unwrap_or_else(|panic| resume_unwind(panic));
        let Scheduler {
            lines,
            halt,
            stranded,
            only,
            has_blocked,
            ..
        } = scheduler;
        result.map(|()| Aftermath {
            lines,
            halt,
            stranded,
            only,
            has_blocked,
        })
    })
}

impl<'a> Scheduler<'_, 'a, '_> {
    fn run(&mut self, receiver: &Receiver<(u64, Message<'a>)>) -> Result<()> {
        let mut idle_since = None;
        loop {
            self.settle()?;
            idle_since = (self.busy == 0).then(|| idle_since.unwrap_or_else(Instant::now));
            if idle_since.is_some_and(|since| !self.waits_for_approval(since.elapsed())) {
                break;
            }
            let deadline = Instant::now() + TICK;
            while let Some(wait) = deadline.checked_duration_since(Instant::now())
                && let Ok((number, message)) = receiver.recv_timeout(wait)
            {
                let is_news = matches!(message, Message::News(_));
                self.busy -= usize::from(!is_news);
                self.receive(number, message)?;
                if !is_news {
                    break;
                }
            }
        }
        self.cancel.cancel();
        self.sweep()
    }

    /// Whether a run with nothing to do should go on waiting for the user.
    fn waits_for_approval(&self, waited: Duration) -> bool {
        let is_ending =
            self.halt.is_some() || self.cancel.is_cancelled() || self.crew.brake.is_winding_down();
        !is_ending
            && waited < self.crew.project.config.security.approval_timeout
            && self.desk.board.states().contains(&State::AwaitingApproval)
    }

    /// Does all that can be done without waiting.
    fn settle(&mut self) -> Result<()> {
        self.crew.brake.look(self.crew.repo());
        if let Some(reason) = self.spending.exceeds(&self.crew.settings.budget) {
            self.halt_with(Outcome::Stopped, reason);
        }
        self.is_stirred = true;
        while std::mem::take(&mut self.is_stirred) {
            self.refresh()?;
            self.sweep()?;
            if self.halt.is_none() && !self.cancel.is_cancelled() {
                self.dispatch()?;
            }
            self.advance_queues();
        }
        self.desk.tell_denials(&self.crew.verifier.source.walls)?;
        self.show_progress();
        Ok(())
    }

    fn receive(&mut self, number: u64, message: Message<'a>) -> Result<()> {
        // The checks of a flight that is over may report late.
        let Some(place) = self
            .flights
            .iter()
            .position(|flight| flight.number == number)
        else {
            return Ok(());
        };
        let mut flight = self.flights.remove(place);
        let joins_queue = matches!(message, Message::Attempted(_) | Message::Reviewed(..));
        let id = Some(flight.task.id.as_str());
        let result = match message {
            Message::News(event) => self.desk.emit(id, *event),
            Message::Attempted(attempted) => self.agent_finished(&mut flight, *attempted),
            Message::Reviewed(usage, review) => self.review_finished(&mut flight, usage, review),
            Message::Checked(number, result) => {
                if let Some(check) = flight.check.as_mut().filter(|check| check.number == number) {
                    check.result = Some(*result);
                }
                Ok(())
            }
        };
        self.absorb(&flight, result);
        self.flights.insert(
            if joins_queue {
                self.flights.len()
            } else {
                place
            },
            flight,
        );
        Ok(())
    }

    /// Calls `act` for each flight in turn. An error ends that flight.
    pub fn each_flight(&mut self, mut act: impl FnMut(&mut Self, &mut Flight) -> Result<()>) {
        let mut flights = std::mem::take(&mut self.flights);
        for flight in &mut flights {
            if flight.stage != Stage::Over && !flight.cancel.is_cancelled() {
                let result = act(self, flight);
                self.absorb(flight, result);
            }
        }
        self.flights = flights;
    }

    /// An error is a fault of the environment, so it ends the flight and charges no task.
    pub fn absorb(&mut self, flight: &Flight, result: Result<()>) {
        let Err(error) = result else { return };
        flight.cancel.cancel();
        self.is_stirred = true;
        if error.is::<InTheWay>() && !flight.is_merge {
            self.stranded
                .push((flight.task.id.clone(), error.to_string()));
        } else if !error.is::<Cancelled>() {
            self.halt.get_or_insert(Halt::from(error));
        }
    }

    /// Ends the flights that were cancelled, and forgets those that are over.
    fn sweep(&mut self) -> Result<()> {
        for mut flight in std::mem::take(&mut self.flights) {
            if flight.stage != Stage::Over && flight.cancel.is_cancelled() && !flight.has_agent() {
                let kept = match flight.is_merge {
                    true => None,
                    false => self.desk.keep(&flight.task, branch::UNFINISHED)?,
                };
                self.desk
                    .emit(Some(&flight.task.id), Event::TaskInterrupted { kept })?;
                self.end(&mut flight);
            }
            if flight.stage != Stage::Over {
                self.flights.push(flight);
            }
        }
        Ok(())
    }

    /// The first reason to halt is the one that the run ends with.
    pub fn halt_with(&mut self, outcome: Outcome, reason: String) {
        self.halt.get_or_insert(Halt { outcome, reason });
    }

    pub fn end(&mut self, flight: &mut Flight) {
        self.reserved.retain(|_, holder| *holder != flight.number);
        self.move_to(flight, Stage::Over);
    }

    pub fn move_to(&mut self, flight: &mut Flight, stage: Stage) {
        flight.stage = stage;
        if matches!(stage, Stage::NeedsAgent | Stage::Over) {
            flight.check = None;
        }
        self.is_stirred = true;
    }

    pub fn spend(&mut self, usage: &Usage) -> Result<()> {
        let warning = self.spending.add(usage, &self.crew.settings.budget);
        warning.map_or(Ok(()), |warning| self.desk.warn(None, warning))
    }

    pub fn history(&self, flight: &Flight) -> &History {
        self.desk.board.history(&flight.task.id)
    }

    pub fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// Runs `job` for a flight on a thread of its own.
    pub fn spawn(
        &mut self,
        flight: u64,
        job: impl FnOnce(&dyn Fn(Event)) -> Message<'a> + Send + 'a,
    ) {
        let sender = self.sender.clone();
        let cancel = self.cancel.clone();
        self.busy += 1;
        self.scope.spawn(move || {
            let send = |message| drop(sender.send((flight, message)));
            let job = AssertUnwindSafe(|| job(&|news| send(Message::News(Box::new(news)))));
            match catch_unwind(job) {
                Ok(message) => send(message),
                // A bug must end the run, and not leave it waiting for ever.
                Err(panic) => {
                    cancel.cancel();
                    send(Message::Checked(0, Box::new(Err(Cancelled.into()))));
                    resume_unwind(panic)
                }
            }
        });
    }

    fn show_progress(&mut self) {
        let mut counts = Counts::default();
        for state in self.desk.board.states() {
            match state {
                State::Pending | State::AwaitingApproval => counts.waiting += 1,
                State::Done => counts.landed += 1,
                State::Blocked => counts.blocked += 1,
                State::Running | State::Skipped => {}
            }
        }
        for flight in &self.flights {
            match flight.stage {
                Stage::Agent { .. } => counts.running += 1,
                Stage::NeedsAgent => counts.waiting += 1,
                _ => counts.checking += 1,
            }
        }
        if std::mem::replace(&mut self.counts, counts) != counts {
            self.desk.show(Event::Progress(counts));
        }
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Halt {
        let outcome = match error.downcast_ref() {
            Some(EngineFault(Fault::Limit { .. } | Fault::NoCredit(_) | Fault::Transient(_))) => {
                Outcome::Stopped
            }
            _ if error.is::<Cancelled>() => Outcome::Interrupted,
            _ => Outcome::Failed,
        };
        Halt {
            outcome,
            reason: crate::text::explain(&error),
        }
    }
}

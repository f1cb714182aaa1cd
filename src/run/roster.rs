//! Which engines can work now. One worker's limit pauses them all, and a fallback takes over.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::Settings;
use super::brake::Brake;
use super::crew::EngineFault;
use crate::engine::{Agent, Fault};
use crate::journal::Event;
use crate::process::{Cancel, Cancelled};
use crate::text;

/// How many errors in a row an engine gets before it is set aside for the run.
const OVERLOADS: u32 = 8;
const CRASHES: u32 = 3;
/// Workers can race to refresh one token. All who lose within the pause count as one.
const LOGIN_FAILURES: u32 = 1;
/// The first few pauses after an error are too short to change engine for.
const BRIEF_PAUSES: u32 = 2;
/// A usage limit that names no time is tried again after this many retry delays, then twice as many.
const LIMIT_DELAYS: u32 = 12;
const LONGEST_BACK_OFF: Duration = Duration::from_mins(30);
/// Waits are cut into these, and go by the wall clock, so that a laptop's sleep counts.
const NAP: Duration = Duration::from_millis(250);

pub struct Roster<'a> {
    settings: &'a Settings,
    brake: &'a Brake,
    engines: Mutex<HashMap<String, Trouble>>,
}

struct Trouble {
    fault: Fault,
    /// Errors in a row, and when the first was.
    count: u32,
    since: Timestamp,
    /// `None` if the engine is set aside.
    until: Option<Timestamp>,
    is_brief: bool,
}

impl<'a> Roster<'a> {
    pub fn new(settings: &'a Settings, brake: &'a Brake) -> Roster<'a> {
        Roster {
            settings,
            brake,
            engines: Mutex::default(),
        }
    }

    fn engines(&self) -> MutexGuard<'_, HashMap<String, Trouble>> {
        self.engines.lock().expect("no thread panics")
    }

    /// `wanted` if it can work, or else a fallback. Waits while all are paused.
    pub fn acquire(&self, wanted: &Agent, cancel: &Cancel) -> Result<Agent> {
        loop {
            let (engines, now) = (self.engines(), Timestamp::now());
            let mut soonest: Option<Timestamp> = None;
            for agent in [wanted].into_iter().chain(&self.settings.cast.fallbacks) {
                let Some(trouble) = engines.get(agent.engine()) else {
                    return Ok(agent.clone());
                };
                let Some(until) = trouble.until else { continue };
                if until <= now {
                    return Ok(agent.clone());
                }
                if trouble.is_brief || between(trouble.since, until) <= self.settings.max_wait {
                    soonest = Some(soonest.map_or(until, |other| other.min(until)));
                }
                if trouble.is_brief {
                    break;
                }
            }
            let Some(until) = soonest else {
                return Err(EngineFault(engines[wanted.engine()].fault.clone()).into());
            };
            drop(engines);
            if self.brake.is_winding_down() || !cancel.sleep(between(now, until).min(NAP)) {
                return Err(Cancelled.into());
            }
        }
    }

    pub fn worked(&self, agent: &Agent) {
        // An agent that began before a limit and ends during it does not lift the limit.
        let is_over =
            |trouble: &Trouble| trouble.until.is_some_and(|until| until <= Timestamp::now());
        self.engines()
            .retain(|engine, trouble| engine != agent.engine() || !is_over(trouble));
    }

    /// Pauses the engine or sets it aside. Returns the event, unless another worker has met this already.
    pub fn failed(&self, agent: &Agent, fault: Fault) -> Option<Event> {
        let (mut engines, now) = (self.engines(), Timestamp::now());
        let earlier = engines.get(agent.engine());
        if earlier.is_some_and(|trouble| trouble.until.is_none_or(|until| until > now)) {
            return None;
        }
        // Time since the last pause ended, as while a laptop slept, was no wait for the engine.
        let (count, since) = earlier.map_or((0, now), |trouble| {
            let waited = between(trouble.since, trouble.until.unwrap_or(now));
            (trouble.count, now.checked_sub(waited).unwrap_or(now))
        });
        let back_off = |delays: u32| {
            let delay = self
                .settings
                .retry_delay
                .saturating_mul(delays)
                .saturating_mul(1 << count.min(20));
            now.checked_add(delay.min(LONGEST_BACK_OFF.max(self.settings.retry_delay)))
                .ok()
        };
        let until = match &fault {
            Fault::Limit {
                resets: Some(resets),
                ..
            } if *resets > now => Some(*resets),
            Fault::Limit { .. } if !self.settings.retry_delay.is_zero() || count < OVERLOADS => {
                back_off(LIMIT_DELAYS)
            }
            Fault::Transient(_) if count < OVERLOADS => back_off(1),
            Fault::Crash(_) if count < CRASHES => back_off(1),
            Fault::Login(_) if count < LOGIN_FAILURES => back_off(1),
            _ => None,
        };
        let event = Event::EnginePaused {
            engine: agent.engine().into(),
            until,
            reason: text::headline(
                fault
                    .to_string()
                    .split("\nhelp: ")
                    .next()
                    .unwrap_or_default(),
                300,
            ),
        };
        let is_brief = count < BRIEF_PAUSES && !matches!(fault, Fault::Limit { .. });
        engines.insert(
            agent.engine().into(),
            Trouble {
                fault,
                count: count + 1,
                since,
                until,
                is_brief,
            },
        );
        Some(event)
    }
}

fn between(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

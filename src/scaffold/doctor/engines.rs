//! Agent CLIs and their logins.

use std::thread;

use anyhow::{Result, anyhow};

use super::{Checkup, Health};
use crate::engine::{self, Agent, LoggedOut, Payer};
use crate::project::EngineConfig;

const AREA: &str = "engine";

pub fn check(config: &EngineConfig) -> Vec<Checkup> {
    let mut checks = Vec::new();
    let mut named = |name: &String| match Agent::named(name.trim()) {
        Ok(agent) => Some(agent.engine().to_owned()),
        Err(error) => {
            checks.push(Checkup::of(AREA, Health::Problem, Err(error)));
            None
        }
    };
    let chosen = config.name.as_ref().and_then(&mut named);
    let fallbacks: Vec<_> = config.fallback.iter().filter_map(&mut named).collect();
    // Each takes a second or so to start.
    let results: Vec<_> = thread::scope(|scope| {
        let start = |name| (name, scope.spawn(move || readiness(name)));
        let threads: Vec<_> = engine::names().into_iter().map(start).collect();
        let results = threads.into_iter();
        results
            .map(|(name, thread)| (name, thread.join().expect("no thread panics")))
            .collect()
    });
    for (name, result) in results {
        let is_logged_out = result.as_ref().is_err_and(|error| error.is::<LoggedOut>());
        let failure = match () {
            () if chosen.as_deref() == Some(name) => Health::Problem,
            () if is_logged_out || fallbacks.iter().any(|it| it == name) => Health::Warning,
            () => Health::Absent,
        };
        checks.push(match result {
            Ok(check) => check,
            Err(error) => Checkup::of(AREA, failure, Err(error)),
        });
    }
    if config.name.is_none() && checks.iter().all(|check| check.status != Health::Ok) {
        let error = anyhow!(
            "no coding agent is ready\n\
             help: set up one of those above, or run any other agent with --agent-cmd"
        );
        checks.push(Checkup::of(AREA, Health::Problem, Err(error)));
    }
    checks
}

fn readiness(name: &str) -> Result<Checkup> {
    let ready = Agent::named(name)?.preflight()?;
    let doubts = |note: &&String| note.starts_with("no login");
    if let Some(note) = ready.notes.iter().find(doubts) {
        let message = note.replacen("; ", "\nhelp: ", 1);
        return Ok(Checkup::new(AREA, Health::Warning, &message));
    }
    let mut lines = vec![match ready.payer {
        Payer::Unknown => format!("{name} is ready"),
        payer => format!("{name} is ready, paid by {payer}"),
    }];
    lines.extend(ready.notes);
    Ok(Checkup::new(AREA, Health::Ok, &lines.join("\n")))
}

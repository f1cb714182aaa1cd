//! Any shell command as an agent: `--agent-cmd`.
//!
//! Its output is text, apart from lines in a known CLI's format. Its standard error may come from
//! any tool that it runs, so no fault is read from there.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::step::Tail;
use super::stream::{self, Progress};
use super::{Agent, Fault, Outcome, Request, Step, report};
use crate::process::{Cancel, Ending, Flow, Stream, shell_argv};

/// This many lines of text in a row become steps. Room for one more returns at each interval.
const BURST: u128 = 10_000;
const INTERVAL: Duration = Duration::from_millis(20);

pub(super) fn run(
    command: &str,
    agent: &Agent,
    request: &Request,
    cancel: &Cancel,
    on_step: &mut dyn FnMut(Step),
) -> Result<Outcome> {
    let images: Vec<_> = request.images.iter().map(|path| path.as_os_str()).collect();
    let env = vec![
        ("RALPH_MODEL".into(), agent.model.as_ref().map(Into::into)),
        (
            "RALPH_IMAGES".into(),
            (!images.is_empty()).then(|| images.join("\n".as_ref())),
        ),
    ];
    let (mut progress, mut tail, mut throttle) = (
        Progress::default(),
        Tail::default(),
        Throttle::new(Instant::now()),
    );
    // The CLI whose event ends the output. An event in the middle may be a file that was printed.
    let mut speaker = None;
    let mut argv = shell_argv(command);
    if !agent.arguments.is_empty() {
        argv.push("sh".into());
        argv.extend(agent.arguments.iter().map(Into::into));
    }
    let job = request.job(agent, argv, env)?;
    let ending = job.watch(cancel, &mut |stream, line| {
        let is_stdout = stream == Stream::Stdout;
        if is_stdout && let Some((cli, events)) = stream::recognise(line) {
            speaker = Some(cli);
            for event in events {
                progress.accept(event, on_step);
            }
        } else if !line.is_empty() {
            speaker = speaker.filter(|_| !is_stdout);
            tail.push(line);
            if throttle.admits(Instant::now)
                && let Some(step) = Step::new(Step::Text, line)
            {
                on_step(step);
            }
        }
        Flow::Continue
    })?;

    progress.join_pieces(on_step);

    let fault = match ending {
        Ending::Cancelled => None,
        Ending::Exited(126 | 127) => Some(Fault::Unusable(format!(
            "the agent command {ending}: {}\nhelp: check that --agent-cmd names a program that exists and is executable; it runs in a copy of the project, so give an absolute path",
            tail.text().lines().last().unwrap_or("it printed nothing")
        ))),
        _ => speaker.and_then(|cli| progress.reported_fault(cli)),
    };
    // Plain output is never a verdict: it may be an echo of the brief, which shows one.
    let (report, answer) = report::read(request, speaker.and(progress.final_message()));
    let words = speaker
        .map(|_| progress.last_words())
        .filter(|words| !words.is_empty());
    Ok(Outcome {
        ending,
        message: words.unwrap_or_else(|| tail.text()),
        usage: progress.usage(),
        fault,
        context_overflow: speaker.is_some() && progress.has_overflowed(),
        report,
        answer,
    })
}

/// Keeps a flood of lines from the journal and the terminal.
struct Throttle {
    room: u128,
    refilled: Instant,
}

impl Throttle {
    fn new(now: Instant) -> Throttle {
        Throttle {
            room: BURST,
            refilled: now,
        }
    }

    fn admits(&mut self, clock: impl FnOnce() -> Instant) -> bool {
        if self.room == 0 {
            let now = clock();
            self.room = BURST.min((now - self.refilled).as_nanos() / INTERVAL.as_nanos());
            if self.room == 0 {
                return false;
            }
            self.refilled = now;
        }
        self.room -= 1;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_after_a_flood_are_shown_again() {
        let mut now = Instant::now();
        let mut throttle = Throttle::new(now);
        let mut shown = |pause, lines| {
            now += pause;
            (0..lines).filter(|_| throttle.admits(|| now)).count()
        };
        assert_eq!(shown(Duration::ZERO, 50_000), 10_000);
        for _ in 0..200 {
            assert_eq!(shown(INTERVAL, 1), 1);
        }
        assert_eq!(shown(Duration::from_secs(1), 30), 30);
        assert_eq!(shown(Duration::from_hours(1), 50_000), 20 + 10_000);
    }
}

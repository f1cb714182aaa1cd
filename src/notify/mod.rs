//! Tells people what needs them: on the desktop, in Slack, and through a command of their own.

mod channel;
mod notice;

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

pub use channel::Channel;
pub use notice::{Notice, Watcher};

use crate::process::Cancel;
use crate::text;

/// How long the end of a run waits for what is still to be sent.
const LAST_WAIT: Duration = Duration::from_secs(30);

/// Sends on a thread for each channel, so that a slow one holds up neither the run nor the others.
pub struct Notifier {
    queues: Vec<Sender<Notice>>,
    /// Each thread's first failure, when it has sent everything.
    results: Receiver<Option<String>>,
    cancel: Cancel,
}

impl Notifier {
    pub fn start(channels: Vec<Channel>) -> Notifier {
        let (cancel, (finished, results)) = (Cancel::default(), mpsc::channel());
        let start = |channel: Channel| {
            let (queue, notices) = mpsc::channel::<Notice>();
            let (cancel, finished) = (cancel.clone(), finished.clone());
            std::thread::spawn(move || {
                let mut failure = None;
                for notice in notices {
                    let error = channel.send(&notice, &cancel).err();
                    failure = failure.or(error.map(|error| text::explain(&error)));
                }
                finished.send(failure)
            });
            queue
        };
        Notifier {
            queues: channels.into_iter().map(start).collect(),
            results,
            cancel,
        }
    }

    pub fn send(&self, notice: &Notice) {
        for queue in &self.queues {
            let _ = queue.send(notice.clone());
        }
    }

    /// Waits a while for the last notices. Returns what went wrong.
    pub fn finish(mut self) -> Vec<String> {
        let (deadline, mut failures) = (std::time::Instant::now() + LAST_WAIT, Vec::new());
        let threads = self.queues.len();
        self.queues.clear();
        for _ in 0..threads {
            let left = deadline.saturating_duration_since(std::time::Instant::now());
            let late = |_| Some("some notifications were not sent in time".into());
            failures.extend(self.results.recv_timeout(left).unwrap_or_else(late));
        }
        self.cancel.cancel();
        failures.dedup();
        failures
    }
}

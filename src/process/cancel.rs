//! A request to stop that reaches sleeping threads and running jobs at once.

use std::io::{self, Write};
use std::iter::successors;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

/// The error of work that was cancelled.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Cancelled;

/// Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<Node>);

/// Children point at parents and never the reverse, so a dropped child leaves nothing behind.
#[derive(Debug, Default)]
struct Node {
    cancelled: AtomicBool,
    parent: Option<Arc<Node>>,
    family: Arc<Waiters>,
}

/// Everyone who waits on a root or its descendants. Any cancellation wakes them all to look.
#[derive(Debug, Default)]
struct Waiters {
    pollers: Mutex<Vec<Weak<UnixStream>>>,
    sleepers: Condvar,
}

/// A socket that turns readable when the [`Cancel`] it came from may have been cancelled.
pub(super) struct Alarm {
    pub socket: UnixStream,
    _sender: Arc<UnixStream>,
}

impl Cancel {
    /// Takes a lock, so call it from a thread and not from a signal handler.
    pub fn cancel(&self) {
        let pollers = self.pollers();
        self.0.cancelled.store(true, Ordering::SeqCst);
        self.0.family.sleepers.notify_all();
        for sender in pollers.iter().filter_map(Weak::upgrade) {
            // A full or closed socket needs no further waking.
            let _ = (&*sender).write(&[0]);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        successors(Some(&self.0), |node| node.parent.as_ref())
            .any(|node| node.cancelled.load(Ordering::SeqCst))
    }

    /// A token that is cancelled with this one, or alone.
    pub fn child(&self) -> Cancel {
        Cancel(Arc::new(Node {
            cancelled: AtomicBool::new(false),
            parent: Some(self.0.clone()),
            family: self.0.family.clone(),
        }))
    }

    /// Returns false if the sleep was cancelled.
    pub fn sleep(&self, duration: Duration) -> bool {
        let sleepers = &self.0.family.sleepers;
        drop(sleepers.wait_timeout_while(self.pollers(), duration, |_| !self.is_cancelled()));
        !self.is_cancelled()
    }

    pub(super) fn alarm(&self) -> io::Result<Alarm> {
        let (socket, sender) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        let sender = Arc::new(sender);
        let mut pollers = self.pollers();
        pollers.retain(|poller| poller.strong_count() > 0);
        pollers.push(Arc::downgrade(&sender));
        Ok(Alarm {
            socket,
            _sender: sender,
        })
    }

    fn pollers(&self) -> MutexGuard<'_, Vec<Weak<UnixStream>>> {
        self.0
            .family
            .pollers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cancellation_goes_down_and_not_up() {
        let root = Cancel::default();
        let (first, second) = (root.child(), root.child().child());
        first.cancel();
        assert!(first.is_cancelled() && !root.is_cancelled());
        assert!(second.sleep(Duration::from_millis(1)));

        let sleeper = std::thread::spawn(move || second.sleep(Duration::MAX));
        root.cancel();
        assert!(!sleeper.join().unwrap());
        assert!(root.child().is_cancelled());
    }

    #[test]
    fn finished_children_leave_nothing_behind() {
        let root = Cancel::default();
        for _ in 0..2000 {
            root.child().alarm().unwrap();
        }
        assert_eq!(root.pollers().len(), 1);
        assert_eq!(Arc::strong_count(&root.0), 1);
    }
}

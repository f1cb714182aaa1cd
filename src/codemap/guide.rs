//! Gives briefs their maps. A task never waits for a large update: it goes without a map.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Index, Pace};
use crate::backlog::Task;
use crate::git::{Oid, Repo};
use crate::process::Cancel;

/// How many files may be parsed while a task waits.
const SMALL_UPDATE: usize = 40;
/// The size of git's own index at about a thousand files. Above it, even listing them takes time.
const LARGE_PROJECT: u64 = 100_000;
const PATIENCE: Duration = Duration::from_secs(2);

struct Request {
    tree: Oid,
    text: String,
    answer: Sender<Vec<String>>,
}

pub struct Guide {
    worker: Option<(Sender<Request>, JoinHandle<()>)>,
    is_busy: Arc<AtomicBool>,
    cancel: Cancel,
}

impl Guide {
    /// Starts to index `HEAD` in the background, since a run's trees are close to it.
    pub fn start(repo: &Repo) -> Guide {
        let listing = repo.git_dir.join("index").metadata();
        let is_large = listing.is_ok_and(|file| file.len() > LARGE_PROJECT);
        let (is_busy, cancel) = (Arc::new(AtomicBool::new(is_large)), Cancel::default());
        let (sender, requests) = mpsc::channel();
        let (root, busy, token) = (repo.root.clone(), is_busy.clone(), cancel.clone());
        // A map is a hint. If the index cannot work, the run goes on without.
        let thread = thread::spawn(move || drop(serve(&root, &requests, &busy, &token)));
        Guide {
            worker: Some((sender, thread)),
            is_busy,
            cancel,
        }
    }

    /// The lines of [`Index::map`], or none if the index is not ready.
    pub fn map(&self, tree: &Oid, task: &Task) -> Vec<String> {
        let is_free = !self.is_busy.load(Ordering::Relaxed);
        let Some((requests, _)) = self.worker.as_ref().filter(|_| is_free) else {
            return Vec::new();
        };
        let text = [&*task.title, &task.criteria.join("\n"), &task.description].join("\n");
        let ((answer, answers), tree) = (mpsc::channel(), tree.clone());
        drop(requests.send(Request { tree, text, answer }));
        answers.recv_timeout(PATIENCE).unwrap_or_default()
    }
}

impl Drop for Guide {
    fn drop(&mut self) {
        self.cancel.cancel();
        if let Some((requests, thread)) = self.worker.take() {
            drop(requests);
            let _ = thread.join();
        }
    }
}

fn serve(
    root: &Path,
    requests: &Receiver<Request>,
    is_busy: &AtomicBool,
    cancel: &Cancel,
) -> Result<()> {
    // A repository of its own, so that the scheduler never waits behind its reads.
    let repo = Repo::find(root)?.context("the repository has vanished")?;
    let index = Index::open(&repo)?;
    let update = |tree: &Oid, mut waiting: Option<Request>| {
        let update = index.plan(tree)?;
        let mut pace = Pace::Urgent;
        if update.size() > SMALL_UPDATE {
            is_busy.store(true, Ordering::Relaxed);
            (pace, waiting) = (Pace::Background, None);
            requests.try_iter().for_each(drop);
        }
        index.apply(&update, pace, cancel)?;
        if let Some(request) = waiting {
            let _ = request.answer.send(index.map(&request.text)?);
        }
        anyhow::Ok(())
    };
    let mut next = repo.commit("HEAD")?.map(|head| (head.tree, None));
    loop {
        if let Some((tree, request)) = next
            && let Err(error) = update(&tree, request)
        {
            return Index::discard_if_damaged(&repo, error);
        }
        is_busy.store(false, Ordering::Relaxed);
        let request = requests.recv()?;
        next = Some((request.tree.clone(), Some(request)));
    }
}

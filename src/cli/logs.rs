//! `ralph logs`

use std::collections::HashSet;
use std::io::{ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result};

use super::shared::Place;
use crate::journal::{Detail, Entry, Event, Journal, Outcome};
use crate::report::{Log, TaskFilter, complain};
use crate::run::{self, Board};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// Show only this task, with its steps, the evidence of its failures and the paths of its logs
    task: Option<String>,
    /// Follow the run that is under way, until it ends
    #[arg(long, short)]
    follow: bool,
    /// Show that much detail for every task
    #[arg(long, short)]
    verbose: bool,
    /// Print the events as JSON, one on each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: Place,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let target = args.place.last_run();
    let repo = target.required_repo()?;
    let board = Board::of_file(target.backlog(Some(&repo))?.0);
    let task = args.task.as_ref().map(|id| board.find(id)).transpose()?;
    let mut log = Log::new(args.verbose || task.is_some());
    let mut tell = |entry: &Entry| match args.json {
        true => Ok(serde_json::to_string(&entry.record)? + "\n"),
        false => anyhow::Ok(log.tell(&entry.record)),
    };

    let journal = Journal::existing(&repo, &run::source_name(&repo, &board.backlog))?;
    let mut filter = match (task, &journal) {
        (Some(task), Some(journal)) => {
            Some(TaskFilter::new(&board.backlog, task, &journal.namings()?))
        }
        _ => None,
    };
    // The branches whose run has not recorded its end. A killed run never does, but its lock goes.
    let mut unended = HashSet::new();
    let (mut after, mut is_last_look, mut has_told) = (0, !args.follow, false);
    while let Some(journal) = &journal {
        let detail = match &filter {
            Some(filter) => filter.detail(),
            None if args.verbose || args.json => Detail::Steps,
            None => Detail::Commands,
        };
        let mut page = journal.page_after(after, detail)?;
        let are_own = filter.as_mut().map(|filter| filter.apply(&mut page));
        let Some(last) = page.last() else {
            if is_last_look {
                break;
            }
            is_last_look = !(unended.iter()).any(|branch: &String| run::is_held(&repo, branch));
            if !is_last_look {
                std::thread::sleep(POLL);
            }
            continue;
        };
        after = last.number;
        for entry in &page {
            match entry.record.event {
                Event::RunStarted(_) => unended.insert(entry.branch.clone()),
                Event::RunEnded { .. } => unended.remove(&entry.branch),
                _ => continue,
            };
            is_last_look = !args.follow;
        }
        if let Some(mut are_own) = are_own.map(Vec::into_iter) {
            page.retain(|_| are_own.next() == Some(true));
        }
        has_told |= !page.is_empty();
        let text = page.iter().map(&mut tell).collect::<Result<String>>()?;
        match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            result => result.context("cannot print the log")?,
        }
    }
    if !has_told {
        let what = task.map_or("these tasks", |task| &board.backlog.tasks[task].id);
        let place = args.place.typed();
        complain(
            "note",
            &format!("no run has worked on {what} yet\nhelp: `ralph run{place}` starts one"),
        );
    }
    Ok(Outcome::Done)
}

//! How much is left to do, and how long it may take.

use serde::Serialize;

use super::dossier::{Dossier, Report};
use crate::run::{self, Board, State};

/// A task that has overrun still needs this part of the usual time.
const LEAST_SHARE: f64 = 0.1;

#[derive(Serialize)]
pub struct Outlook {
    /// Places in the task list.
    pub critical_path: Vec<usize>,
    /// Tasks that can run without a person's help.
    pub tasks_left: usize,
    /// At the pace of the tasks that have landed. `None` until one has.
    pub seconds_left: Option<f64>,
}

impl Outlook {
    pub fn of(board: &Board, report: &Report, workers: usize) -> Outlook {
        let forecast = run::forecast(&board.backlog, &board.states(), workers > 1);
        let spent = |task: &Dossier| task.attempts.iter().map(|it| it.seconds).sum::<f64>();
        let has_landed = |task: &&Dossier| task.attempts.iter().any(|it| it.has_landed);
        let times: Vec<_> = report.tasks.iter().filter(has_landed).map(spent).collect();
        let seconds_left = (!times.is_empty()).then(|| {
            let usual = times.iter().sum::<f64>() / times.len() as f64;
            let left = |&task: &usize| {
                let task = &report.tasks[task];
                let attempt = task.attempts.last();
                let attempt = attempt.filter(|_| task.status == State::Running);
                let so_far = attempt.map(|it| report.time.duration_since(it.started).as_secs_f64());
                (usual - so_far.unwrap_or(0.0)).max(usual * LEAST_SHARE)
            };
            let shared = forecast.order.iter().map(left).sum::<f64>() / workers.max(1) as f64;
            shared.max(forecast.critical_path.iter().map(left).sum())
        });
        Outlook {
            tasks_left: forecast.order.len(),
            critical_path: forecast.critical_path,
            seconds_left,
        }
    }
}

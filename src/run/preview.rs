//! What a run would do, found out without writing anything.

use std::collections::HashSet;

use anyhow::Result;

use super::agenda::Agenda;
use super::board::Board;
use super::brief::{Brief, Conflict};
use super::past::Past;
use super::project::Project;
use super::{Settings, branch, schedule};
use crate::backlog::Backlog;
use crate::project::{self, Entry, Files, Folder, Recipe};
use crate::text::join_path;

pub struct Preview {
    pub board: Board,
    /// In the order that they would start.
    pub tasks: Vec<usize>,
    pub critical_path: Vec<usize>,
    /// How many workers the list can use.
    pub width: usize,
    /// Of the checkout, without the new files that the run would leave out.
    pub recipe: Recipe,
    /// Uncommitted files that agents would not see.
    pub left_out: Vec<String>,
    /// Why the run would be refused, if it would.
    pub refusal: Option<anyhow::Error>,
    pub first_brief: Option<String>,
}

pub fn preview(project: &Project, backlog: Backlog, settings: &Settings) -> Result<Preview> {
    let books = settings.books(project, &backlog)?;
    let past = Past::read(&project.repo, &backlog)?;
    let mut board = branch::choose(project, backlog, &books, &past, settings)?.board;
    let agenda = Agenda::new(project, &books, &mut board, &past, settings)?;
    let mut hidden = HashSet::new();
    if let Some(base) = &agenda.base.commit {
        for path in &agenda.dirty.left {
            if project.repo.node(&base.tree, path)?.is_none() {
                hidden.insert(path.clone());
            }
        }
    }
    let checkout = Folder(project.repo.root.clone());
    let files = Visible { checkout, hidden };
    let recipe = project::recipe(&files, &project.place, &project.config);
    let forecast = schedule::forecast(&board.backlog, &board.states(), true);
    let first_brief = agenda.tasks.first().map(|&task| {
        let brief = Brief {
            project,
            settings,
            board: &board,
            task: &board.backlog.tasks[task],
            files: &files,
        };
        brief.for_work(&books, &recipe.gates, &[], &Conflict::default(), &[])
    });
    Ok(Preview {
        first_brief: first_brief.transpose()?,
        refusal: agenda
            .require_checks(&board, settings, &recipe, &recipe.gates)
            .err(),
        critical_path: forecast.critical_path,
        width: forecast.width,
        tasks: agenda.tasks,
        left_out: agenda.dirty.left,
        recipe,
        board,
    })
}

/// The checkout without `hidden`. To build the run's own tree would be to write git objects.
struct Visible {
    checkout: Folder,
    hidden: HashSet<String>,
}

impl Files for Visible {
    fn read(&self, path: &str) -> Option<Vec<u8>> {
        (!self.hidden.contains(path)).then(|| self.checkout.read(path))?
    }

    fn list(&self, dir: &str) -> Vec<Entry> {
        let mut entries = self.checkout.list(dir);
        entries.retain(|entry| !self.hidden.contains(&join_path(dir, &entry.name)));
        entries
    }
}

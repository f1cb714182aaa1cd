//! What a run would do, found out without writing anything.

use anyhow::Result;

use super::board::Board;
use super::books::Books;
use super::brief::{Brief, Conflict};
use super::past::Past;
use super::project::Project;
use super::start::Agenda;
use super::{Settings, branch, schedule};
use crate::backlog::Backlog;
use crate::project::{self, Folder, Recipe};

pub struct Preview {
    pub board: Board,
    /// In the order that they would start.
    pub tasks: Vec<usize>,
    pub critical_path: Vec<usize>,
    /// How many workers the list can use.
    pub width: usize,
    /// Of the checkout as it is.
    pub recipe: Recipe,
    /// Uncommitted files that agents would not see.
    pub left_out: Vec<String>,
    /// Why the run would be refused, if it would.
    pub refusal: Option<anyhow::Error>,
    pub first_brief: Option<String>,
}

pub fn preview(project: &Project, backlog: Backlog, settings: &Settings) -> Result<Preview> {
    let books = Books::new(project, &backlog)?;
    let past = Past::read(&project.repo, &backlog)?;
    let mut board = branch::choose(project, backlog, &books, &past, settings)?.board;
    let agenda = Agenda::new(project, &books, &mut board, &past, settings)?;
    let files = Folder(project.repo.root.clone());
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
        brief.for_work(&books, &recipe.gates, &[], &Conflict::default())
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

//! What a run that is under way waits to hear from the user, and their answers.

use anyhow::Result;

use super::board::Board;
use super::desk::Desk;
use super::past::Past;
use super::project::Project;
use super::schedule::State;
use crate::backlog::Backlog;
use crate::journal::{Answer, Event, Held, ids_today};

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub task: String,
    pub matter: Matter,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Matter {
    Command(Held),
    /// Work that has passed, from one tree to the other.
    Landing {
        title: String,
        trees: [crate::git::Oid; 2],
        kept: Option<String>,
    },
}

/// The open questions, with commands first because an agent waits for each.
pub fn questions(project: &Project, backlog: Backlog) -> Result<Vec<Question>> {
    let past = Past::read(&project.repo, &backlog)?;
    Ok(open_on(&Board::latest(&project.repo, backlog, &past)?))
}

fn open_on(board: &Board) -> Vec<Question> {
    let mut questions = Vec::new();
    for (index, task) in board.backlog.tasks.iter().enumerate() {
        let history = board.history(&task.id);
        let matter = match (&history.held, &history.work, board.state(index)) {
            (Some(held), ..) => Matter::Command(held.clone()),
            (None, Some(work), State::AwaitingApproval) => Matter::Landing {
                title: task.title.clone(),
                trees: [work.base.tree.clone(), work.tree.clone()],
                kept: history.kept.clone(),
            },
            _ => continue,
        };
        let task = task.id.clone();
        questions.push(Question { task, matter });
    }
    questions.sort_by_key(|question| !matches!(question.matter, Matter::Command(_)));
    questions
}

/// Records the answer for the run to act on. Returns false if the question is no longer open.
pub fn answer(
    project: &Project,
    backlog: Backlog,
    question: &Question,
    is_approved: bool,
    note: Option<String>,
) -> Result<bool> {
    let past = Past::read(&project.repo, &backlog)?;
    let board = Board::latest(&project.repo, backlog, &past)?;
    if !open_on(&board).contains(question) {
        return Ok(false);
    }
    let identity = board.backlog.tasks[board.find(&question.task)?].identity();
    let mut unobserved = |_: &_| {};
    let mut desk = Desk::open(project, board, past.last_number(), &mut unobserved)?;
    let event = match &question.matter {
        Matter::Command(held) => Event::CommandAnswered(Answer {
            id: held.id.clone(),
            is_approved,
            note,
        }),
        Matter::Landing { .. } if is_approved => Event::TaskApproved { identity },
        Matter::Landing { .. } => {
            desk.discard_kept(&question.task)?;
            Event::TaskRejected { identity, note }
        }
    };
    desk.emit(Some(&question.task), event).map(|()| true)
}

/// What the user has been asked about one task since it last landed or they last decided on it.
pub struct Asked {
    pub task: String,
    pub state: State,
    /// The command that its agent waits with.
    pub held: Option<Held>,
    /// The latest command that stopped waiting with no answer.
    pub unanswered: Option<String>,
    /// About a command, or about work that had passed.
    pub has_ever_asked: bool,
}

impl Asked {
    pub fn read(project: &Project, backlog: &Backlog, id: &str) -> Result<Asked> {
        let past = Past::read(&project.repo, backlog)?;
        let board = Board::latest(&project.repo, backlog.clone(), &past)?;
        let index = board.find(id)?;
        let task = &backlog.tasks[index].id;
        // On any branch, and by its id then too, because that is all that a late answer names.
        let records: Vec<_> = past.0.iter().map(|entry| &entry.record).collect();
        let own = (records.iter().zip(ids_today(&records, backlog))).filter(|(record, today)| {
            [*today, record.task.as_deref()].contains(&Some(task.as_str()))
        });
        let (mut open, mut has_ever_asked) = (Vec::<&Held>::new(), false);
        for (record, _) in own {
            match &record.event {
                Event::CommandHeld(held) => {
                    open.push(held);
                    has_ever_asked = true;
                }
                Event::CommandAnswered(answer) => open.retain(|held| held.id != answer.id),
                Event::ApprovalNeeded { .. } => has_ever_asked = true,
                Event::TaskLanded { .. }
                | Event::TaskReopened { .. }
                | Event::TaskRejected { .. } => {
                    (open, has_ever_asked) = (Vec::new(), false);
                }
                _ => {}
            }
        }
        let held = board.history(task).held.clone();
        open.retain(|other| Some(*other) != held.as_ref());
        Ok(Asked {
            task: task.clone(),
            state: board.state(index),
            unanswered: open.last().map(|held| held.command.clone()),
            held,
            has_ever_asked,
        })
    }
}

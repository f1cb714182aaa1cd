//! Saves the work that agents of a killed run left in their slots.

use anyhow::Result;

use super::attempt::Occupant;
use super::branch;
use super::crew::Crew;
use super::desk::Desk;
use super::project::source_name;
use super::schedule::State;
use crate::backlog::Task;
use crate::engine::Usage;
use crate::journal::Event;
use crate::text;

pub fn recover(crew: &Crew, desk: &mut Desk) -> Result<()> {
    let source = source_name(crew.repo(), &desk.board.backlog);
    for (occupant, slot) in crew.agent_slots.abandoned::<Occupant>()? {
        if occupant.source != source {
            continue;
        }
        let board = &desk.board;
        let task = board
            .backlog
            .recognise(std::slice::from_ref(&occupant.identity))[0];
        let task = task
            .filter(|&task| occupant.branch == board.branch && board.state(task) != State::Done);
        let id = task.map(|task| board.backlog.tasks[task].id.clone());
        match (crew.collect(&slot, &occupant.work), id) {
            (Ok((work, _)), Some(id)) => {
                let known = board.history(&id).work.as_ref();
                if known.is_none_or(|known| known.tree != work.tree) {
                    desk.emit(
                        Some(&id),
                        Event::AgentFinished {
                            work,
                            usage: Usage::default(),
                            counts: false,
                        },
                    )?;
                }
            }
            (Ok((work, _)), None) if work.tree != occupant.work.tree => {
                let task = Task {
                    id: occupant.identity.id,
                    title: occupant.identity.title,
                    ..Task::default()
                };
                let kept = desk.keep_work(&task, &work, branch::UNFINISHED)?;
                desk.notice(format!(
                    "unfinished work on {} from an earlier run is on {kept}",
                    task.id
                ))?;
            }
            (Ok(_), None) => {}
            (Err(error), _) => {
                let root = slot.root().display();
                let stays = format!("cannot read the unfinished work in {root}, so it stays there");
                desk.warn(None, text::explain(&error.context(stays)))?;
                // A folder that is gone has nothing to wait for.
                if slot.root().exists() {
                    continue;
                }
            }
        }
        slot.vacate()?;
    }
    Ok(())
}

//! Has a read-only agent write tasks or their dependencies, and checks them before they are saved.

mod answer;
mod writing;

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use minijinja::{Value, context};

use super::save;
use crate::backlog::{Mark, Task, TaskFile};
use crate::run::{Project, Solo};
use crate::verify::{fenced, listed};
use crate::{scan, text};
pub use writing::Plan;

/// How many agents are asked before Ralph gives up, or settles for a plan with warnings.
const TRIES: usize = 3;
const TASKS_SHOWN: usize = 300;
const LIST_LIMIT: usize = 200_000;
const ANSWER_LIMIT: usize = 100_000;

pub enum Goal {
    /// Tasks for an idea, or for the text of the document with this name.
    Tasks {
        text: String,
        document: Option<String>,
    },
    Dependencies,
}

/// The agents gave no plan that can be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoPlan(String);

/// Adds what `goal` asks for to the task file at `path`.
pub fn plan(project: &Project, goal: &Goal, path: &Path, solo: &mut Solo) -> Result<Plan> {
    let tree = scan::working_tree(&project.repo)?;
    let (template, values) = brief(project, goal, &writing::open(goal, path, "")?, solo, &tree)?;
    let (mut previous, mut faults, mut usable) = (String::new(), Vec::<String>::new(), None);
    for _ in 0..TRIES {
        if !faults.is_empty() {
            let faults = listed(faults.iter().map(|fault| first_line(fault)), 5);
            solo.tell(format!("The plan goes back to the agent:\n{faults}"));
        }
        let values = context! {
            faults => fenced(&text::clip(&faults.join("\n"), ANSWER_LIMIT)),
            is_again => !faults.is_empty(),
            previous => (!previous.is_empty()).then(|| fenced(&text::clip(&previous, ANSWER_LIMIT))),
            ..values.clone()
        };
        let outcome = match solo.send(&tree, template, values) {
            Err(error) if usable.is_some() && !solo.cancel().is_cancelled() => {
                solo.tell(format!("The last plan stands, because {error}"));
                break;
            }
            turn => turn?.outcome,
        };
        let Some(answer) = outcome.answer else {
            faults = vec![format!("the agent {} and gave no report", outcome.ending)];
            continue;
        };
        let json = answer::json_in(&answer).to_owned();
        let is_repeated = json == previous;
        match writing::draft(goal, path, &json) {
            Ok(plan) => (faults, usable) = (plan.warnings, Some(json.clone())),
            Err(error) => match outcome.report.and_then(|report| report.blocked) {
                Some(need) if usable.is_none() => {
                    let help = "help: answer that in the idea or the document, and plan again";
                    return Err(
                        NoPlan(format!("the agent cannot plan this: {need}\n{help}")).into(),
                    );
                }
                _ => faults = vec![text::explain(&error)],
            },
        }
        if faults.is_empty() || (is_repeated && usable.is_some()) {
            break;
        }
        previous = json;
    }
    let json = usable.ok_or_else(|| {
        anyhow!(NoPlan(format!(
            "{TRIES} agents gave no valid plan, so nothing was written. The last fault: {}\n\
             help: read the transcript in {}, or try another --model",
            first_line(&faults.concat()),
            solo.folder().display()
        )))
    })?;
    // From the file as it is now, which the user may have edited meanwhile.
    let mut plan = writing::draft(goal, path, &json)?;
    if !plan.changed.is_empty() {
        save(&mut plan.file)?;
    }
    Ok(plan)
}

fn brief(
    project: &Project,
    goal: &Goal,
    file: &TaskFile,
    solo: &Solo,
    tree: &crate::git::Oid,
) -> Result<(&'static str, Value)> {
    let Goal::Tasks { text, document } = goal else {
        let open = file.tasks().iter().filter(|task| task.mark == Mark::Open);
        let tasks = open.map(in_full).collect::<Vec<_>>().join("\n");
        ensure!(
            tasks.len() <= LIST_LIMIT,
            "the open tasks of {} are too many for one agent to order\n\
             help: split the file, and name each part with --prd FILE",
            file.path.display()
        );
        let template = include_str!("../../../assets/prompts/plan-dependencies.md");
        return Ok((template, context! { tasks => fenced(&tasks) }));
    };
    let (verifier, package) = (solo.verifier(), &project.place.package);
    let mut gates = verifier.recipe(tree).gates;
    gates.retain(|gate| verifier.policy.runs(gate));
    let checks = gates.iter().map(|gate| match &gate.dir {
        dir if dir == package => format!("{}: `{}`", gate.name, gate.command),
        dir => format!("{} (in ./{dir}): `{}`", gate.name, gate.command),
    });
    let latest = &file.tasks()[file.tasks().len().saturating_sub(TASKS_SHOWN)..];
    let existing = latest.iter().map(|task| {
        let state = match task.mark {
            Mark::Open => "open",
            Mark::Done => "done",
            Mark::Skipped => "set aside",
        };
        format!("{} ({state}): {}", task.id, task.title)
    });
    let values = context! {
        request => fenced(text),
        document => document.clone(),
        checks => listed(checks, 30),
        existing => listed(existing, TASKS_SHOWN),
    };
    Ok((include_str!("../../../assets/prompts/plan.md"), values))
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn in_full(task: &Task) -> String {
    serde_json::json!({
        "id": task.id,
        "title": task.title,
        "description": text::clip(&task.description, 1500),
        "acceptanceCriteria": task.criteria,
        "dependsOn": task.depends_on,
    })
    .to_string()
}

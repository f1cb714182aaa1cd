//! Puts an agent's plan into the task file, in memory, and says what is wrong with it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Goal;
use crate::backlog::{self, Mark, NewTask, Task, TaskFile};
use crate::scaffold::templates;
use crate::text;

const MAX_TASKS: usize = 500;

pub struct Plan {
    pub file: TaskFile,
    /// The ids of the tasks that are new, or that have new dependencies.
    pub changed: Vec<String>,
    /// What makes a valid task a poor one.
    pub warnings: Vec<String>,
}

/// The file to extend. A new one, and one that holds only the example, starts with `description`.
pub fn open(goal: &Goal, path: &Path, description: &str) -> Result<TaskFile> {
    let file = TaskFile::open(path)?;
    let home = path.parent().context("the task file has no folder")?;
    let example: Value = serde_json::from_str(&templates::common("prd.json", home))?;
    let is_new = file.bytes().is_empty() && path.extension().is_some_and(|it| it == "json");
    let mut content = match serde_json::from_slice::<Value>(file.bytes()) {
        _ if matches!(goal, Goal::Dependencies) => return Ok(file),
        Ok(content) if content["userStories"] == example["userStories"] => content,
        _ if is_new => example,
        _ => return Ok(file),
    };
    content["userStories"] = json!([]);
    if content["description"].is_null() && !description.is_empty() {
        content["description"] = description.into();
    }
    Ok(TaskFile::empty(&file.path, format!("{content:#}\n").into()))
}

/// An error is one that the agent can put right.
pub fn draft(goal: &Goal, path: &Path, json: &str) -> Result<Plan> {
    let report: Value = serde_json::from_str(json).unwrap_or_default();
    let file = open(
        goal,
        path,
        report["description"].as_str().unwrap_or_default(),
    )?;
    let tasks = backlog::proposed(json, file.tasks())?;
    match goal {
        Goal::Tasks { .. } => add_tasks(file, tasks),
        Goal::Dependencies => add_dependencies(file, tasks),
    }
}

fn add_tasks(mut file: TaskFile, tasks: Vec<Task>) -> Result<Plan> {
    ensure!(
        tasks.len() <= MAX_TASKS,
        "the plan has {} tasks, and the limit is {MAX_TASKS}",
        tasks.len()
    );
    let (mut new, mut warnings, mut twins) = (Vec::new(), Vec::new(), HashMap::new());
    for task in tasks {
        // Planning the same thing twice adds nothing.
        let is_same = |old: &&Task| old.title.eq_ignore_ascii_case(&task.title);
        if let Some(same) = file.tasks().iter().find(is_same) {
            twins.insert(task.id, same.id.clone());
            continue;
        }
        if let Some(command) = &task.verify {
            check_syntax(command).with_context(|| format!("the `verify` of {}", task.id))?;
        } else if task.criteria.is_empty() {
            let id = &task.id;
            warnings.push(format!(
                "{id:?} has neither criteria nor a `verify` command"
            ));
        }
        new.push(task);
    }
    let taken: HashSet<_> = file.tasks().iter().map(|task| task.id.clone()).collect();
    let changed = file.add_all(new.len(), |filed| {
        let task = new[filed.len()].clone();
        let is_free = !taken.contains(&task.id) && !filed.contains(&task.id);
        let is_stated = task.id != backlog::slug_of(&task.title);
        let as_filed = |id: &String| {
            let earlier = new.iter().zip(filed).find(|(other, _)| other.id == *id);
            let filed = earlier.map(|(_, filed)| filed).or(twins.get(id));
            filed.unwrap_or(id).clone()
        };
        NewTask {
            id: (is_free && is_stated).then_some(task.id),
            depends_on: task.depends_on.iter().map(as_filed).collect(),
            title: task.title,
            description: task.description,
            criteria: task.criteria,
            verify: task.verify,
            size: task.size,
            ..NewTask::default()
        }
    })?;
    let advice = file.backlog().map(backlog::advise).unwrap_or_default();
    let advice = advice.into_iter().filter(|it| changed.contains(&it.task));
    warnings.extend(advice.map(|advice| advice.message));
    Ok(Plan {
        file,
        changed,
        warnings,
    })
}

/// The user's own dependencies stay.
fn add_dependencies(mut file: TaskFile, tasks: Vec<Task>) -> Result<Plan> {
    let mut filed = HashMap::new();
    for task in &tasks {
        let index = file.find(&task.id).or_else(|_| file.find(&task.title)).ok();
        let index = index.with_context(|| format!("the list has no task {:?}", task.id))?;
        filed.insert(&task.id, &file.tasks()[index]);
    }
    let mut wanted = Vec::new();
    for task in &tasks {
        let own = filed[&task.id];
        let named = task.depends_on.iter();
        let named = named.map(|id| filed.get(id).map_or(id, |task| &task.id));
        let new: Vec<_> = named.filter(|id| !own.depends_on.contains(id)).collect();
        if own.mark == Mark::Open && !new.is_empty() {
            let all = own.depends_on.iter().chain(new).cloned().collect();
            wanted.push((own.id.clone(), all));
        }
    }
    file.set_dependencies(&wanted)?;
    Ok(Plan {
        file,
        changed: wanted.into_iter().map(|(id, _)| id).collect(),
        warnings: Vec::new(),
    })
}

/// With `-n` the shell only reads the command.
fn check_syntax(command: &str) -> Result<()> {
    let mut shell = Command::new("/bin/sh");
    let shell = shell.args(["-n", "-c", "--", command]).stdin(Stdio::null());
    let output = shell.output().context("no shell can read it")?;
    let message = text::headline(&String::from_utf8_lossy(&output.stderr), 200);
    ensure!(
        output.status.success(),
        "it is not valid for `sh -c`: {message}"
    );
    Ok(())
}

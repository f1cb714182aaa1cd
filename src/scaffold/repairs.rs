//! Turns an analysis into small tasks, each with a command that proves it.

use std::collections::HashSet;

use anyhow::Result;

use super::analysis::{Analysis, Check, Faults};
use super::confirm::Claim;
use crate::backlog::{Mark, NewTask, TaskFile};
use crate::project::{Gate, GateKind};
use crate::verify::listed;
use crate::{path, text};

/// Files of one folder share a task up to these limits. A file is never split.
const MAX_FILES: usize = 5;
const MAX_FAULTS: usize = 20;
const MAX_LISTED: usize = 30;

type Group<'a> = Vec<(&'a String, &'a Vec<String>)>;

#[derive(Default)]
pub struct Repairs {
    /// The ids of the new tasks.
    pub added: Vec<String>,
    /// How many faulty files and gates have a task already.
    pub known: usize,
}

/// Adds a task for each fault that no unfinished task covers. Criteria are worded the same in
/// every analysis, so they tell what is covered however the files were grouped.
pub fn add_repairs(analysis: &Analysis, package: &str, file: &mut TaskFile) -> Result<Repairs> {
    let mut repairs = Repairs::default();
    let unfinished = file.tasks().iter().filter(|task| task.mark != Mark::Done);
    let covered: HashSet<String> = unfinished.flat_map(|task| task.criteria.clone()).collect();
    let mut is_new = |criterion: String| {
        let is_known = covered.contains(&criterion);
        repairs.known += usize::from(is_known);
        !is_known
    };

    let mut tasks = Vec::new();
    let unreadable = analysis.unreadable.iter();
    let unreadable: Vec<_> = unreadable
        .filter(|(gate, _)| is_new(passes(gate)))
        .collect();
    if !unreadable.is_empty() {
        tasks.push(gates_task(&unreadable, package));
    }
    for faults in &analysis.faults {
        let files = faults.by_file.iter();
        let files = files.filter(|(name, _)| is_new(criterion(&faults.check, name)));
        let groups = groups(&faults.check, files);
        tasks.extend(groups.iter().map(|group| task(faults, group, package)));
    }
    name_apart(&mut tasks, file);
    // Nothing lands while a gate is red in a way that cannot be read.
    repairs.added = add_all(file, tasks, !unreadable.is_empty())?;
    Ok(repairs)
}

fn name_apart(tasks: &mut [NewTask], file: &TaskFile) {
    let mut titles: HashSet<_> = file.tasks().iter().map(|it| it.title.clone()).collect();
    for task in tasks {
        let title = task.title.clone();
        for round in 2.. {
            if titles.insert(task.title.clone()) {
                break;
            }
            task.title = format!("Round {round}: {title}");
        }
    }
}

fn add_all(
    file: &mut TaskFile,
    mut tasks: Vec<NewTask>,
    is_first_needed: bool,
) -> Result<Vec<String>> {
    let old = file.tasks().len();
    loop {
        let added: Vec<_> = file.tasks()[old..].iter().map(|it| it.id.clone()).collect();
        let result = file.add_all(tasks.len() - added.len(), |more| {
            let mut task = tasks[added.len() + more.len()].clone();
            let first = added.first().or(more.first()).filter(|_| is_first_needed);
            task.depends_on.extend(first.cloned());
            task
        });
        let count = file.tasks().len();
        match result {
            // In a file without ids, titles that differ only at the end of a long path share a slug.
            Err(_) if tasks[count - old].id.is_none() => {
                tasks[count - old].id = Some(format!("FIX-{:03}", count + 1));
            }
            result => return Ok([added, result?].concat()),
        }
    }
}

fn groups<'a>(
    check: &Check,
    files: impl Iterator<Item = (&'a String, &'a Vec<String>)>,
) -> Vec<Group<'a>> {
    let mut files: Vec<_> = files.collect();
    files.sort_by_key(|(name, _)| path::parent(name));
    // Each failing test file and each unfinished file is a job of its own.
    let max_files = if matches!(check, Check::Findings(_)) {
        MAX_FILES
    } else {
        1
    };
    let mut groups: Vec<Group> = Vec::new();
    for (name, lines) in files {
        let has_room = |group: &&mut Group| {
            let faults: usize = group.iter().map(|(_, lines)| lines.len()).sum();
            group.len() < max_files
                && faults + lines.len() <= MAX_FAULTS
                && path::parent(group[0].0) == path::parent(name)
        };
        match groups.last_mut().filter(has_room) {
            Some(group) => group.push((name, lines)),
            None => groups.push(vec![(name, lines)]),
        }
    }
    groups
}

fn shown(file: &str) -> String {
    if file.is_empty() {
        "the project".into()
    } else {
        text::one_line(file)
    }
}

fn passes(gate: &Gate) -> String {
    text::one_line(&format!("The {} check passes", gate.name))
}

fn criterion(check: &Check, file: &str) -> String {
    let file = shown(file);
    text::one_line(&match check {
        Check::Security(_) => format!("The security scan finds nothing severe in {file}"),
        Check::Findings(gate) => format!("The {} check finds no error in {file}", gate.name),
        Check::Tests(gate, _) => format!("In the {} check, every test of {file} passes", gate.name),
        Check::Placeholders => format!("No placeholder is left in {file}"),
    })
}

/// The gate's command for a shell in `package`, where a task's `verify` runs.
fn command_of(gate: &Gate, package: &str) -> String {
    if gate.dir == package {
        return gate.command.clone();
    }
    let up = "../".repeat(package.split('/').filter(|part| !part.is_empty()).count());
    format!(
        "cd {} && {}",
        text::quoted(&format!("./{up}{}", gate.dir)),
        gate.command
    )
}

fn gates_task(gates: &[&(Gate, String)], package: &str) -> NewTask {
    let names: Vec<_> = gates.iter().map(|(gate, _)| &gate.name).collect();
    let outputs = gates.iter();
    let outputs =
        outputs.map(|(gate, account)| format!("The {} check fails: {account}", gate.name));
    let commands = gates.iter().map(|(gate, _)| command_of(gate, package));
    NewTask {
        title: match &names[..] {
            [name] => format!("Make the {name} check pass"),
            _ => format!("Make these checks pass: {}", text::some_of(&names, 4)),
        },
        description: outputs.collect::<Vec<_>>().join("\n\n"),
        criteria: gates.iter().map(|(gate, _)| passes(gate)).collect(),
        priority: Some(0),
        verify: crate::backlog::all_of(commands.collect()),
        ..NewTask::default()
    }
}

fn task(faults: &Faults, group: &Group, package: &str) -> NewTask {
    let files: Vec<String> = group.iter().map(|(name, _)| (*name).clone()).collect();
    let place = text::some_of(&files.iter().map(|name| shown(name)).collect::<Vec<_>>(), 2);
    let (title, advice, claim) = match &faults.check {
        Check::Security(sources) => (
            format!("Fix the security findings in {place}"),
            "Remove the cause of each finding. Do not suppress it.",
            Claim::Security {
                scanners: (sources.iter())
                    .filter(|(file, _)| *file == files[0])
                    .map(|(_, scanner)| scanner.clone())
                    .collect(),
                files,
            },
        ),
        Check::Findings(gate) => (
            match gate.kind {
                GateKind::Types => format!("Fix the type errors in {place}"),
                GateKind::Lint | GateKind::Build => {
                    format!("Fix the {} errors in {place}", gate.kind.name())
                }
                _ => format!("Fix what the {} check finds in {place}", gate.name),
            },
            "Fix the code. Do not suppress an error or relax a rule.",
            Claim::Findings {
                gate: gate.into(),
                files,
            },
        ),
        Check::Tests(gate, sizes) => (
            format!("Make the tests in {place} pass"),
            "Fix the code that these tests cover. Do not skip, delete or weaken a test.",
            Claim::Tests {
                gate: gate.into(),
                count: sizes[&files[0]],
                file: files[0].clone(),
            },
        ),
        Check::Placeholders => (
            format!("Finish the placeholders in {place}"),
            "Write the code that each placeholder stands for, with a test.",
            Claim::Placeholders { files },
        ),
    };
    let verify = match &faults.check {
        Check::Findings(gate) | Check::Tests(gate, _)
            if faults.are_all && group.len() == faults.by_file.len() =>
        {
            command_of(gate, package)
        }
        _ => claim.command(package),
    };
    let lines: Vec<_> = group.iter().flat_map(|(_, lines)| *lines).collect();
    NewTask {
        title,
        description: format!("{advice}\n\n{}", listed(lines.iter(), MAX_LISTED)),
        criteria: group
            .iter()
            .map(|(name, _)| criterion(&faults.check, name))
            .collect(),
        verify: Some(verify),
        ..NewTask::default()
    }
}

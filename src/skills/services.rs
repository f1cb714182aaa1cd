//! multi-service-orchestrator: a monorepo's packages, those that a change affects, and its
//! services, started in order for one command.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::{Answer, Arguments, BuiltIn, Context, Declared, Needs, Workbench};
use crate::git::{Oid, Repo, text_fields};
use crate::process::{Env, Job};
use crate::project::Package;
use crate::sandbox::{Access, Kind};
use crate::text;
use crate::verify::Reach;
use crate::verify::visual::Service;

pub const SKILL: BuiltIn = BuiltIn {
    name: "multi-service-orchestrator",
    summary: "Shows a monorepo's packages and which a change affects; with command=…, runs that while its services are up",
    arguments: &[
        Declared::optional(
            "command",
            "A shell command to run once all services are healthy",
        ),
        super::BASE,
        Declared::optional("health", "The path that must answer below 500").or("/health"),
        Declared::optional("wait", "The seconds that a service has to become healthy").or("60"),
    ],
    is_for_agents: true,
    run,
};

/// Of the variables that hold addresses.
const SUFFIX: &str = "_URL";
/// Processes of a Procfile that take no requests.
const WORKERS: &[&str] = &["worker", "clock", "cron", "job", "queue", "scheduler"];

#[derive(Serialize)]
struct Planned {
    name: String,
    dir: String,
    command: String,
    /// The variable that holds its address, unless it takes no requests.
    variable: Option<String>,
}

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let (repo, tree) = (context.repo()?, context.tree()?);
    let base = context.base(arguments.get("base"))?;
    let changed = repo.changed_paths(&base, &tree)?;
    let changed: Vec<_> = changed.iter().collect();
    let reach = Reach::of(repo, &context.place, [&base, &tree], &changed, &[])?;
    let services = match from_procfile(context) {
        listed if listed.is_empty() => from_packages(context, &tree, &reach.packages)?,
        listed => listed,
    };
    if let Some(command) = arguments.get("command") {
        ensure!(
            !services.is_empty(),
            "found no service\nhelp: list them in a Procfile, or give each package a `start` script"
        );
        let wait = Duration::from_secs(arguments.number("wait", 1..=3600)?);
        return context.on_files(Needs::Build, |bench| {
            serve(
                context,
                bench,
                &services,
                command,
                (arguments.text("health"), wait),
            )
        });
    }

    let mut lines = Vec::new();
    for package in &reach.packages {
        let needs = match package.depends_on.join(", ") {
            none if none.is_empty() => none,
            some => format!(", needs {some}"),
        };
        let reason = reach.affected.get(&package.dir);
        let state = reason.map_or("not affected".into(), |why| format!("affected: {why}"));
        lines.push(format!(
            "{} ({}{needs}): {state}",
            package.dir,
            package.stacks.join(", ")
        ));
    }
    if lines.is_empty() {
        lines.push("found no packages below this folder".into());
    }
    let names: Vec<_> = services.iter().map(|it| it.name.as_str()).collect();
    lines.extend(
        (!names.is_empty()).then(|| format!("services start in this order: {}", names.join(", "))),
    );
    let result =
        json!({"packages": reach.packages, "affected": reach.affected, "services": services});
    Answer::new(true, lines.join("\n"), result)
}

fn variable(name: &str) -> String {
    format!(
        "{}{SUFFIX}",
        text::slug(name).replace('-', "_").to_uppercase()
    )
}

fn from_procfile(context: &Context) -> Vec<Planned> {
    let text = std::fs::read_to_string(context.dir().join("Procfile")).unwrap_or_default();
    let entries = text.lines().filter_map(|line| line.split_once(':'));
    let entries = entries.filter(|(name, _)| super::arguments::is_name(name) && *name != "release");
    let plan = |(name, command): (&str, &str)| Planned {
        name: name.into(),
        dir: context.place.package.clone(),
        command: command.trim().into(),
        variable: (!WORKERS.iter().any(|it| name.contains(it))).then(|| variable(name)),
    };
    entries.map(plan).collect()
}

/// Each comes after those that it depends on, or whose variable its files name.
fn from_packages(context: &Context, tree: &Oid, packages: &[Package]) -> Result<Vec<Planned>> {
    let mut waiting = Vec::new();
    for package in packages.iter().filter(|package| package.start.is_some()) {
        let namesakes = packages.iter().filter(|it| it.folder() == package.folder());
        let name = if namesakes.count() > 1 {
            &package.dir
        } else {
            package.folder()
        };
        waiting.push((package, name));
    }
    let variables = waiting.iter().map(|(_, name)| variable(name));
    let callers = callers(context.repo()?, tree, variables)?;
    let with_callers = |(package, name)| (package, name, &callers[&variable(name)]);
    let mut waiting: Vec<_> = waiting.into_iter().map(with_callers).collect();
    let mut planned = Vec::new();
    while !waiting.is_empty() {
        let is_free = |(package, ..): &(&Package, _, &BTreeSet<String>)| {
            let mut others = waiting
                .iter()
                .filter(|(other, ..)| other.dir != package.dir);
            !others.any(|(other, _, callers)| {
                package.depends_on.contains(&other.dir)
                    || callers.iter().any(|it| package.holds(it))
            })
        };
        // Of services that call each other, any may be first.
        let (package, name, _) = waiting.remove(waiting.iter().position(is_free).unwrap_or(0));
        planned.push(Planned {
            name: name.into(),
            dir: package.dir.clone(),
            command: package.start.clone().unwrap_or_default(),
            variable: Some(variable(name)),
        });
    }
    Ok(planned)
}

/// For each of `variables`, the files that name it. One search serves them all.
fn callers(
    repo: &Repo,
    tree: &Oid,
    variables: impl Iterator<Item = String>,
) -> Result<HashMap<String, BTreeSet<String>>> {
    let mut callers: HashMap<_, _> = variables.map(|it| (it, BTreeSet::new())).collect();
    if callers.is_empty() {
        return Ok(callers);
    }
    let grep = ["grep", "-l", "-z", "-I", "-F", "-e", SUFFIX, tree.as_str()];
    let (_, found) = repo.git(&grep).answer()?;
    for entry in text_fields(&found) {
        let path = entry.split_once(':').map_or("", |it| it.1);
        let bytes = repo.file(tree, path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for word in words.filter(|word| word.ends_with(SUFFIX)) {
            if let Some(paths) = callers.get_mut(word) {
                paths.insert(path.into());
            }
        }
    }
    Ok(callers)
}

fn serve(
    context: &Context,
    bench: &Workbench,
    planned: &[Planned],
    command: &str,
    (health, wait): (&str, Duration),
) -> Result<Answer> {
    let (cancel, walls) = (&context.cancel, context.walls()?);
    let services = planned.iter().map(|_| Service::reserve(health, cancel));
    let mut services: Vec<_> = services.collect::<Result<_>>()?;
    let ports: Vec<_> = services.iter().map(Service::port).collect();
    let mut addresses = Env::new();
    for (planned, port) in planned.iter().zip(&ports) {
        let address = Some(format!("http://127.0.0.1:{port}").into());
        addresses.extend(planned.variable.as_ref().map(|name| (name.into(), address)));
    }
    let job = |command: &str, dir: &str, own: Option<u16>| {
        let mut job: Job = bench.job(command, dir);
        job.env.extend(addresses.iter().cloned());
        let kind = own.map_or(Kind::Check, |port| Kind::Server { port });
        let mut access = Access::new(kind, vec![bench.root.clone(), bench.scratch.clone()]);
        access.host_ports = ports
            .iter()
            .copied()
            .filter(|&it| Some(it) != own)
            .collect();
        job.confinement = walls.as_ref().and_then(|walls| walls.confine(access));
        job
    };

    let (mut lines, mut started) = (Vec::new(), Vec::new());
    for (planned, service) in planned.iter().zip(&mut services) {
        let name = &planned.name;
        service.start(
            job(&planned.command, &planned.dir, Some(service.port())),
            cancel,
        );
        if planned.variable.is_some()
            && let Some(failure) = service.wait_until_healthy(wait, cancel)?
        {
            lines.push(format!("{name} {failure}"));
            let result = json!({"started": started, "failed": name, "reason": failure});
            return Answer::new(false, lines.join("\n"), result);
        }
        lines.push(match &planned.variable {
            Some(variable) => format!("{name} is healthy at ${variable}"),
            None => format!("{name} has started"),
        });
        started.push(name);
    }
    let job = job(command, &context.place.package, None);
    let ending = bench.finish(&job)?;
    let output = bench.output(&job.log, 8000);
    lines.extend([output.clone(), format!("the command {ending}")]);
    let mut failed = None;
    for (planned, service) in planned.iter().zip(&mut services).rev() {
        if let Some(end) = service.early_end()? {
            lines.push(format!("{} {end}", planned.name));
            failed = Some(&planned.name);
        }
    }
    while services.pop().is_some() {}
    let result = json!({"started": started, "failed": failed, "ending": ending, "output": output});
    Answer::new(
        ending.is_success() && failed.is_none(),
        lines.join("\n"),
        result,
    )
}

//! `ralph verify`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::security::SecurityArgs;
use super::shared::{Folder, account_for, outcome_of};
use super::signals::cancel_on_signals;
use crate::git::Repo;
use crate::journal::Outcome;
use crate::process::Cancel;
use crate::project::{Config, Place};
use crate::report::{complain, say};
use crate::run::{Landing, Project, Target};
use crate::sandbox::Backend;
use crate::verify::{Assessment, Claim, FolderCheck, Policy, Receipt, Verifier};
use crate::workspace::Walls;
use crate::{scan, text};

const NOT_INSTALLED: &str =
    "the dependencies are not installed here, so the checks ran on a copy that has them";
const CANNOT_HIDE: &str =
    "Landlock cannot keep checks in your checkout from its .git and .env, so they ran on a copy";

#[derive(clap::Args)]
pub struct Args {
    /// Run one gate: lint (1), types (2), test (3), security (4), visual (5), build, or a custom gate's name
    #[arg(long, value_name = "N|NAME")]
    gate: Option<String>,
    /// Check each of these commits against its parent, in a clean workspace, as in main..HEAD
    #[arg(long, value_name = "RANGE", conflicts_with = "gate")]
    commits: Option<String>,
    #[command(flatten)]
    folder: Folder,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    security: SecurityArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let target = args.folder.target();
    let has_passed = match &args.commits {
        Some(range) => check_commits(args, &target, range)?,
        None => check_folder(args, &target)?,
    };
    Ok(outcome_of(has_passed))
}

fn check_folder(args: &Args, target: &Target) -> Result<bool> {
    let (place, policy, mut project) = locate(target)?;
    let mut output = tempfile::TempDir::with_prefix("ralph-verify-")
        .context("cannot make a folder for logs\nhelp: set TMPDIR to a folder that you own")?;
    let walls = match &mut project {
        Some(project) => Some(
            args.security
                .settle(project)
                .and_then(|()| project.walls())?,
        ),
        None if std::env::var_os("RALPH_WORKSPACE").is_some() || target.repo()?.is_some() => None,
        None => Some(args.security.outside_a_repository(&place.checkout)?),
    };
    let cancel = &cancel_on_signals()?;
    let check = FolderCheck {
        walls: walls.as_ref(),
        place: &place,
        root: &place.checkout,
        policy: &policy,
        only: args.gate.as_deref(),
        output: output.path(),
        slot: None,
    };
    let is_only_scan = matches!(args.gate.as_deref(), Some("4" | scan::NAME));
    let mut result = match is_only_scan {
        true => Assessment::default(),
        false => run_gates(&check, project.as_ref(), cancel)?,
    };
    let repo = if is_only_scan {
        Some(target.required_repo()?)
    } else {
        target.repo()?
    };
    if let Some(repo) = repo.filter(|_| is_only_scan || args.gate.is_none()) {
        result.add_scan(&scan_uncommitted(&repo, &policy, project.as_ref(), cancel)?);
    }
    let has_passed = result.failures.is_empty();
    if has_passed && result.evidence.screenshots.is_empty() {
        for check in &mut result.evidence.checks {
            check.log = None;
        }
    } else {
        output.disable_cleanup(true);
    }
    match args.json {
        true => say(as_json(&result)),
        false => say(as_text(&result)),
    }
    Ok(has_passed)
}

/// Runs the gates in the folder itself, or on a copy of it where they cannot run there.
fn run_gates(
    check: &FolderCheck,
    project: Option<&Project>,
    cancel: &Cancel,
) -> Result<Assessment> {
    let mut denials = Vec::new();
    let mut note_denials = |walls: &Walls, result: &Result<Assessment>| {
        let failures = result.iter().flat_map(|it| &it.failures);
        failures.for_each(|failure| walls.read_failure(&failure.evidence));
        denials.extend(walls.take_denials());
    };
    let mut on_copy = |project: &Project, why: &str| {
        let source = project.source()?;
        let mut result = check.run_on_copy(&source, cancel);
        note_denials(&source.walls, &result);
        if let Ok(result) = &mut result {
            result.evidence.warnings.push(why.into());
        }
        result
    };
    let backend = check.walls.and_then(|walls| walls.sandbox.backend());
    let result = match project {
        Some(project) if matches!(backend, Some(Backend::Landlock | Backend::LandlockMinimal)) => {
            on_copy(project, CANNOT_HIDE)
        }
        _ => {
            let in_place = check.run(cancel);
            let is_green = in_place.as_ref().is_ok_and(|it| it.failures.is_empty());
            // A fresh clone fails for want of its dependencies, and nothing may be installed in it.
            let needs_copy = !is_green && !cancel.is_cancelled() && check.lacks_dependencies();
            let copied = project.filter(|_| needs_copy);
            match (in_place, copied.map(|it| on_copy(it, NOT_INSTALLED))) {
                (in_place, None) => in_place,
                (Ok(in_place), Some(Err(error))) if !cancel.is_cancelled() => {
                    complain("warning", &text::explain(&error));
                    Ok(in_place)
                }
                (_, Some(copied)) => copied,
            }
        }
    };
    check
        .walls
        .iter()
        .for_each(|walls| note_denials(walls, &result));
    let checks = result.as_ref().map_or(&[][..], |it| &it.evidence.checks);
    account_for(project, "verify", checks, &denials);
    result
}

/// Gate 4 on what is not committed. Without a project, only the built-in scanner runs.
fn scan_uncommitted(
    repo: &Repo,
    policy: &Policy,
    project: Option<&Project>,
    cancel: &Cancel,
) -> Result<scan::Report> {
    let head = repo.commit("HEAD")?;
    let base = repo.tree_of(head.as_ref())?;
    let candidate = scan::working_tree(repo)?;
    let changes = repo.changes(&base, &candidate)?;
    let source = project
        .filter(|_| !changes.is_empty())
        .map(Project::source)
        .transpose()?;
    let slots = source.as_ref().map(scan::Slots::new);
    let runner = slots.as_ref().map(|slots| slots as &dyn scan::Runner);
    let config = &policy.config.security.scan;
    scan::Scan {
        repo,
        config,
        runner,
        base: &base,
        candidate: &candidate,
    }
    .gate(&changes, None, cancel)
}

/// The project is missing where no workspace can be made: outside a repository, or for an agent.
fn locate(target: &Target) -> Result<(Place, Policy, Option<Project>)> {
    let dir = target.dir()?;
    let Some(repo) = target.repo()? else {
        let policy = Policy::of(Config::load(&dir)?.unwrap_or_default());
        let place = Place {
            checkout: dir,
            package: String::new(),
        };
        return Ok((place, policy, None));
    };
    let project = target.project(repo, &dir)?;
    let (place, policy) = (project.place.clone(), project.policy());
    let Some(checkout) = users_checkout(&project.repo) else {
        return Ok((place, policy, Some(project)));
    };
    // The run goes by the user's config, which git may not carry to the workspace.
    let load = |dir: &Path| Config::load(dir).ok()?;
    let config = load(&checkout.join(&place.package)).or_else(|| load(&checkout));
    Ok((place, config.map_or(policy, Policy::of), None))
}

/// The checkout that `repo` is a copy of, if it is an agent's workspace.
fn users_checkout(repo: &Repo) -> Option<PathBuf> {
    let checkout = std::env::var_os("RALPH_CHECKOUT")?;
    let borrows_objects = repo.git_dir.join("objects/info/alternates").exists();
    borrows_objects.then(|| checkout.into())
}

fn check_commits(args: &Args, target: &Target, range: &str) -> Result<bool> {
    let mut project = target.open_project()?;
    args.security.settle(&mut project)?;
    let help = "help: name commits as git does, such as main..HEAD";
    ensure!(
        !range.starts_with('-') && !range.contains('\n'),
        "{range:?} is not a range of commits\n{help}"
    );
    let commits = (project.repo.log(&[range.into()]))
        .with_context(|| format!("cannot list the commits of {range:?}\n{help}"))?;
    ensure!(!commits.is_empty(), "{range:?} holds no commit\n{help}");

    let cancel = &cancel_on_signals()?;
    let (source, policy) = (project.source()?, project.policy());
    let verifier = Verifier::from_scratch(&source, &policy, cancel)?;
    let (mut entries, mut failed, mut has_checked) = (Vec::new(), 0, false);
    for commit in &commits {
        let claim = Landing::read(commit).map(|landing| Claim {
            identity: landing.identity,
            source: landing.source,
        });
        let result = (verifier.assess_commit(commit, claim.as_ref(), cancel))
            .with_context(|| format!("cannot check {}", commit.id.short()))?;
        let denials = source.walls.take_denials();
        account_for(Some(&project), "verify", &result.evidence.checks, &denials);
        failed += usize::from(!result.failures.is_empty());
        // Gate 4 always runs, and says nothing of whether the code works.
        let mut checks = result
            .evidence
            .checks
            .iter()
            .filter(|check| check.name != scan::NAME);
        has_checked |= checks.any(Receipt::has_run);
        let subject = text::headline(commit.message.lines().next().unwrap_or_default(), 200);
        if args.json {
            let mut entry = as_json(&result);
            entry["commit"] = json!(commit.id);
            entry["subject"] = json!(subject);
            entry["task"] = json!(claim.map(|claim| claim.identity.id));
            entries.push(entry);
        } else {
            say(format!("{} {subject}", commit.id.short()));
            for line in as_text(&result).lines() {
                say(format!("  {line}").trim_end());
            }
        }
    }
    ensure!(
        has_checked || failed > 0,
        "no check ran on any commit of {range:?}\n\
         help: name the checks under `verification` in .ralph/config.json"
    );
    let total = text::count(commits.len(), "commit");
    say(match failed {
        _ if args.json => json!({"passed": failed == 0, "commits": entries}).to_string(),
        0 => format!("{total} passed"),
        _ => format!("{failed} of {total} failed"),
    });
    Ok(failed == 0)
}

fn as_json(result: &Assessment) -> Value {
    let mut value = json!(result.evidence);
    value["passed"] = json!(result.failures.is_empty());
    value["failures"] = json!(result.failures);
    value
}

fn as_text(result: &Assessment) -> String {
    let evidence = &result.evidence;
    let mut lines: Vec<_> = evidence.checks.iter().map(ToString::to_string).collect();
    if lines.is_empty() {
        lines.push("no checks ran".into());
    }
    lines.extend(evidence.flaky.iter().map(|test| format!("flaky: {test}")));
    let warnings = evidence.warnings.iter();
    lines.extend(warnings.map(|text| format!("warning: {}", text::one_line(text))));
    let screenshots = evidence.screenshots.iter();
    lines.extend(screenshots.map(|path| format!("screenshot: {}", path.display())));
    let failures = result.failures.iter();
    lines.extend(failures.map(|failure| format!("\n{}", failure.evidence)));
    for check in evidence.checks.iter().filter(|check| check.has_failed()) {
        let log = check.log.iter();
        lines.extend(
            log.map(|log| format!("The whole output of {}: {}", check.name, log.display())),
        );
    }
    text::plain(&lines.join("\n"))
}

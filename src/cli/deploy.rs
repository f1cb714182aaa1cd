//! `ralph deploy`

use anyhow::{Context, Result, bail, ensure};

use super::security::SecurityArgs;
use super::security_audit::audit;
use super::shared::{Folder, account_for, confirm, outcome_of};
use super::signals::cancel_on_signals;
use crate::deploy::{self, Deployment};
use crate::git::{Commit, Repo};
use crate::journal::Outcome;
use crate::process::Cancel;
use crate::project::DeployConfig;
use crate::report::{complain, say};
use crate::run::{AuditLog, Project};
use crate::verify::{FolderCheck, Grade};
use crate::workspace::is_litter;
use crate::{scan, text};

#[derive(clap::Args)]
#[command(mut_arg("yes", |yes| yes.help("Accept the config's commands, and confirm production, without being asked")))]
pub struct Args {
    /// The entry under `deploy` in the config
    #[arg(long, short, value_name = "NAME")]
    env: String,
    /// Run the checks and show the commands, and deploy nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    folder: Folder,
    #[command(flatten)]
    security: SecurityArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut project = args.folder.target().open_project()?;
    let (name, dir) = (&args.env, project.repo.root.join(&project.place.package));
    let Some(config) = project.config.deploy.get(name).cloned() else {
        let known = Vec::from_iter(project.config.deploy.keys());
        let known = (!known.is_empty()).then(|| format!(", only for {}", text::some_of(&known, 9)));
        let (file, help) = (project.config_file(), deploy::suggestion(&dir, name));
        bail!(
            "{file} has no deploy entry for {name:?}{}\n{help}",
            known.unwrap_or_default()
        );
    };
    let head = clean_head(&project.repo)?;
    args.security.settle(&mut project)?;
    if !args.dry_run {
        // Before the checks, so that nobody has to wait for the question.
        let question = format!("Deploy {} to {name} if its checks pass?", head.id.short());
        ensure!(
            !deploy::is_production(name) || args.security.yes || confirm(&question)?,
            "a deploy to {name} needs your confirmation\nhelp: run it in a terminal, or add --yes"
        );
        (args.security).accept(&project, deploy::widenings(name, &config))?;
    }

    let cancel = cancel_on_signals()?;
    let objections = check(&project, &head, &cancel)?;
    ensure!(
        clean_head(&project.repo)? == head,
        "HEAD moved while the checks ran\nhelp: run this again"
    );
    let refusal = format!("refused: {}", objections.join(", "));
    if args.dry_run {
        match objections.is_empty() {
            true => describe(name, &config, &head),
            false => complain("error", &refusal),
        }
        return Ok(outcome_of(objections.is_empty()));
    }
    let deployment = Deployment {
        name,
        config: &config,
        dir,
        commit: head.id,
        audit: AuditLog::open(&project.repo)?,
        cancel: &cancel,
        tell: |words| say(text::plain(&scan::hide(words))),
    };
    if !objections.is_empty() {
        deployment.record(&refusal)?;
        return Ok(Outcome::Blocked);
    }
    deployment.record("every gate and the security audit passed")?;
    deployment.run().map(outcome_of)
}

fn clean_head(repo: &Repo) -> Result<Commit> {
    let mut files = repo.uncommitted()?;
    files.retain(|file| file.is_tracked || !is_litter(&repo.root, &file.path));
    let paths: Vec<_> = files.into_iter().map(|file| file.path).collect();
    ensure!(
        paths.is_empty(),
        "only a clean, committed tree is deployed, and these have uncommitted changes: {}\nhelp: commit or stash them",
        text::some_of(&paths, 10)
    );
    let head = repo.commit("HEAD")?;
    head.context("there is no commit to deploy\nhelp: commit your project")
}

/// What keeps `head` from passing outright. No baseline excuses anything.
fn check(project: &Project, head: &Commit, cancel: &Cancel) -> Result<Vec<String>> {
    let (policy, output) = (
        project.policy(),
        tempfile::TempDir::with_prefix("ralph-deploy-")?,
    );
    let gates = FolderCheck {
        place: &project.place,
        root: &project.repo.root,
        policy: &policy,
        only: None,
        slot: None,
        walls: None,
        output: output.path(),
    };
    // On a copy, neither ignored files nor what the gates leave behind play a part.
    let source = project.source()?;
    let result = gates.run_on_copy(&source, cancel);
    account_for(Some(project), "deploy", &[], &source.walls.take_denials());
    let result = result?;
    let mut objections = Vec::new();
    for check in &result.evidence.checks {
        say(text::one_line(&check.to_string()));
        if !matches!(check.grade, Grade::Passed | Grade::Skipped) {
            objections.push(format!("{} {}", check.name, check.grade));
        }
    }
    for failure in &result.failures {
        say(text::plain(&scan::hide(&failure.evidence)));
    }
    if objections.is_empty() {
        objections.extend(result.failures.into_iter().map(|failure| failure.reason));
    }
    let report = audit(project, None, &head.tree, cancel)?;
    say(&report);
    objections.extend((!report.passed()).then(|| "the security audit failed".into()));
    Ok(objections)
}

fn describe(name: &str, config: &DeployConfig, head: &Commit) {
    say(format!("{} would be deployed with:", head.id.short()));
    for setting in deploy::widenings(name, config) {
        say(format!("  {}", scan::hide(&setting.to_string())));
    }
}

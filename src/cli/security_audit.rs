//! `ralph security-audit`

use anyhow::Result;
use serde_json::json;

use super::security::SecurityArgs;
use super::shared::{Folder, account_for, outcome_of};
use super::signals::cancel_on_signals;
use crate::git::{Commit, Oid};
use crate::journal::Outcome;
use crate::process::Cancel;
use crate::report::say;
use crate::run::Project;
use crate::scan::{self, Scan, Slots};

#[derive(clap::Args)]
pub struct Args {
    /// Findings that this branch or commit had when HEAD left it are not new [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    folder: Folder,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print SARIF 2.1.0
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
    #[command(flatten)]
    security: SecurityArgs,
}

pub fn run(args: &Args) -> Result<Outcome> {
    let mut project = args.folder.target().open_project()?;
    args.security.settle(&mut project)?;
    let base = scan::comparison_base(&project.repo, args.base.as_deref())?;
    let tree = scan::working_tree(&project.repo)?;
    let report = audit(&project, base.as_ref(), &tree, &cancel_on_signals()?)?;
    let base = base.map(|base| base.id);
    if args.sarif {
        say(report.sarif());
    } else if args.json {
        say(json!({
            "passed": report.passed(),
            "base": base,
            "findings": report.findings,
            "scanners": report.scanners,
        }));
    } else {
        if let Some(base) = base {
            say(format!(
                "Comparing the checkout with commit {}.\n",
                base.short()
            ));
        }
        say(&report);
        if !report.blocking().is_empty() {
            say(format!(
                "To mark a false positive, add its fingerprint to security.scan.false_positives in {}.",
                project.config_file()
            ));
        }
    }
    Ok(outcome_of(report.passed()))
}

/// Runs every scanner on `tree`. With no `base`, every finding counts, however old.
pub fn audit(
    project: &Project,
    base: Option<&Commit>,
    tree: &Oid,
    cancel: &Cancel,
) -> Result<scan::Report> {
    let (source, config) = (project.source()?, &project.config.security.scan);
    let runner = Slots::new(&source);
    scan::validate(config, &runner)?;
    let scan = Scan {
        repo: &project.repo,
        config,
        runner: Some(&runner),
        base: &project.repo.tree_of(base)?,
        candidate: tree,
    };
    let report = scan.audit(cancel);
    let denials = source.walls.take_denials();
    account_for(Some(project), "security-audit", &[], &denials);
    report
}

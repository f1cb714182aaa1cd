//! `ralph security-audit`

use anyhow::Result;
use serde_json::json;

use super::security::SecurityArgs;
use super::shared::{Folder, account_for, cancel_on_signals};
use crate::journal::Outcome;
use crate::report::say;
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
    let (repo, config) = (&project.repo, &project.config.security.scan);
    let source = project.source()?;
    let runner = Slots::new(&source);
    scan::validate(config, &runner)?;
    let base = scan::comparison_base(repo, args.base.as_deref())?;
    let scan = Scan {
        repo,
        config,
        runner: Some(&runner),
        base: &repo.tree_of(base.as_ref())?,
        candidate: &scan::working_tree(repo)?,
    };
    let report = scan.audit(&cancel_on_signals()?);
    account_for(
        Some(&project),
        "security-audit",
        &[],
        &source.walls.take_denials(),
    );
    let report = report?;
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
    Ok(if report.passed() {
        Outcome::Done
    } else {
        Outcome::Blocked
    })
}

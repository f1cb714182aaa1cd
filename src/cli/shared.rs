//! What several commands need.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::journal::Outcome;
use crate::report::complain;
use crate::run::{AUDIT_LOG, AuditLog, Project, Target};
use crate::sandbox::Denial;
use crate::text;
use crate::verify::Receipt;

/// Which project.
#[derive(clap::Args, Clone, Default)]
pub struct Folder {
    /// The project, or one package of a monorepo [default: around the current folder]
    #[arg(id = "target", long = "target", short = 't', value_name = "DIR")]
    pub dir: Option<PathBuf>,
}

impl Folder {
    pub fn target(&self) -> Target {
        Target {
            dir: self.dir.clone(),
            ..Target::default()
        }
    }
}

/// Which project and which task file.
#[derive(clap::Args, Clone, Default)]
pub struct Place {
    /// The task file: JSON, YAML or Markdown [default: found in the usual places]
    #[arg(long, visible_alias = "yaml", value_name = "FILE")]
    pub prd: Option<PathBuf>,
    #[command(flatten)]
    pub folder: Folder,
}

impl Place {
    /// For a command that starts something.
    pub fn target(&self) -> Target {
        Target {
            file: self.prd.clone(),
            ..self.folder.target()
        }
    }

    /// For a command that looks back at a run.
    pub fn last_run(&self) -> Target {
        Target {
            follows_run: true,
            ..self.target()
        }
    }

    /// These options as they would be typed, each after a space.
    pub fn typed(&self) -> String {
        let options = [("--target", &self.folder.dir), ("--prd", &self.prd)].into_iter();
        let typed = options.filter_map(|(name, path)| {
            Some(format!(
                " {name} {}",
                text::quoted(&path.as_ref()?.to_string_lossy())
            ))
        });
        typed.collect()
    }
}

pub fn outcome_of(has_passed: bool) -> Outcome {
    match has_passed {
        true => Outcome::Done,
        false => Outcome::Blocked,
    }
}

/// Shows what the sandbox refused outside a run, and puts that and the checks in the audit log.
pub fn account_for(
    project: Option<&Project>,
    subject: &str,
    checks: &[Receipt],
    denials: &[Denial],
) {
    for denial in denials {
        complain("warning", &denial.to_string());
    }
    // Checks alone are no reason to add a file to a project that Ralph has never worked in.
    let has_log = |project: &Project| project.repo.root.join(AUDIT_LOG).exists();
    if let Some(project) = project.filter(|it| !denials.is_empty() || has_log(it))
        && let Err(error) = AuditLog::open(&project.repo).and_then(|log| {
            log.checks(subject, checks)?;
            log.denials(subject, denials)
        })
    {
        complain("warning", &text::explain(&error));
    }
}

/// Asks in the terminal. With nobody there, there is no answer.
pub fn ask(question: &str) -> Result<Option<String>> {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return Ok(None);
    }
    write!(std::io::stderr(), "{} ", text::plain(question))?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(Some(answer.trim().to_lowercase()))
}

pub fn confirm(question: &str) -> Result<bool> {
    let answer = ask(&format!("{question} [y/N]"))?;
    Ok(matches!(answer.as_deref(), Some("y" | "yes")))
}

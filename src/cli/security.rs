//! The security mode, and the user's consent to what loosens it.

use std::path::Path;

use anyhow::{Result, ensure};

use super::shared::{ask, confirm};
use crate::project::{SecurityConfig, SecurityMode};
use crate::run::Project;
use crate::sandbox::{Machine, Repository, Trust, Widening};
use crate::workspace::Walls;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Security")]
pub struct SecurityArgs {
    /// How agents and checks are confined [default: standard]
    #[arg(long, value_name = "MODE")]
    security: Option<SecurityMode>,
    /// Accept, without being asked, yolo mode and the config's settings that widen the sandbox
    #[arg(long, short)]
    pub yes: bool,
}

impl SecurityArgs {
    /// Sets the project's mode, and has the user accept what needs it.
    pub fn settle(&self, project: &mut Project) -> Result<()> {
        self.preview(project);
        if project.config.security.mode != SecurityMode::Yolo {
            return self.accept(project, project.widenings());
        }
        self.confirm_yolo()
    }

    /// The sandbox for a plain folder, whose config cannot widen it.
    pub fn outside_a_repository(&self, folder: &Path) -> Result<Walls> {
        let mode = self.security.unwrap_or_default();
        if mode == SecurityMode::Yolo {
            self.confirm_yolo()?;
        }
        let repository = Repository {
            checkout: folder.into(),
            git_dir: folder.join(".git"),
        };
        Walls::raise(
            SecurityConfig {
                mode,
                ..SecurityConfig::default()
            },
            repository,
        )
    }

    fn confirm_yolo(&self) -> Result<()> {
        let question = "Agents and checks will run with no sandbox, and can do all that you can. Type yolo to go on:";
        ensure!(
            self.yes || ask(question)?.is_some_and(|answer| answer == "yolo"),
            "--security yolo runs agents with no sandbox, and was not confirmed\nhelp: add --yes if you mean it"
        );
        Ok(())
    }

    /// Sets the mode alone, for a command that starts nothing.
    pub fn preview(&self, project: &mut Project) {
        let mode = &mut project.config.security.mode;
        *mode = self.security.unwrap_or(*mode);
    }

    /// Asks once for each of `wanted`, which the project's config holds. It is an error to decline.
    pub fn accept(&self, project: &Project, wanted: Vec<Widening>) -> Result<()> {
        let mut trust = Trust::load(&Machine::current()?, &project.repo.root)?;
        let pending = trust.pending(wanted);
        if pending.is_empty() {
            return Ok(());
        }
        let request = project.request_for(&pending);
        let is_accepted = self.yes || confirm(&format!("{request}\nAccept?"))?;
        ensure!(
            is_accepted,
            "{request}\nhelp: if you trust that, run again with --yes; it is remembered"
        );
        trust.accept(pending)
    }
}

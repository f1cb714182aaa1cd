//! Installs a slot's dependencies, again only when their manifests change.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::residue::INSTALLS;
use super::{AGENT_POOL, Slot, Walls};
use crate::git::Oid;
use crate::process::{self, Cancel, Cancelled, Ending, Job};
use crate::project::Setup;
use crate::sandbox::{Access, Kind};
use crate::text;

#[derive(Debug, thiserror::Error)]
#[error("the set-up command `{}` {ending}", setup.command)]
pub struct SetupFailed {
    pub setup: Setup,
    pub ending: Ending,
    pub log: PathBuf,
    pub root: PathBuf,
}

impl Slot<'_> {
    /// Runs those of `setups` that are out of date for `tree`, which the slot must hold.
    pub fn set_up(&mut self, tree: &Oid, setups: &[Setup], cancel: &Cancel) -> Result<()> {
        for setup in setups {
            if self.is_set_up(tree, setup)? {
                continue;
            }
            let key = key_of(setup);
            // It may undo what another command did in this folder for another tree.
            self.state.setups.retain(|other, _| {
                let is_here = other.starts_with(&format!("{}: ", setup.dir));
                *other != key && (!is_here || setups.iter().any(|it| key_of(it) == *other))
            });
            self.save()?;
            let log = self.source.new_log("setup");
            let confinement = self.walls().confine(self.access(Kind::Setup));
            let ending = Job {
                confinement,
                ..self.job(&setup.command, &setup.dir, &log)
            }
            .run(cancel)?;
            if ending == Ending::Cancelled {
                return Err(Cancelled.into());
            }
            // Checks are about the tree, not about what set-up made of it.
            self.reset(tree)?;
            self.state.kept.extend(self.view.untracked()?);
            if !ending.is_success() {
                self.walls().read_failure(&process::tail(&log, 8000)?);
                return Err(SetupFailed {
                    setup: setup.clone(),
                    ending,
                    log,
                    root: self.root().into(),
                }
                .into());
            }
            self.state.setups.insert(key, self.digest(tree, setup)?);
            self.save()?;
        }
        Ok(())
    }

    /// A job for one of the project's commands, in the folder `dir` of this slot.
    pub fn job(&self, command: &str, dir: &str, log: &Path) -> Job {
        Job {
            env: self.env(),
            hold: Some(self.hold()),
            confinement: self.walls().confine(self.access(Kind::Check)),
            ..Job::shell(command, &self.root().join(dir), log, self.source.timeout)
        }
    }

    pub fn walls(&self) -> &Walls {
        &self.source.walls
    }

    /// What a job of this kind needs here.
    pub fn access(&self, kind: Kind) -> Access {
        self.note_snapshot(None);
        let access = Access::new(kind, vec![self.root().into(), self.scratch()]);
        Access {
            in_agent_workspace: access.in_agent_workspace || self.is_agents(),
            home: self.home.as_ref().map(|home| home.path.clone()),
            ..access
        }
    }

    pub(super) fn is_agents(&self) -> bool {
        let name = self.dir.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(AGENT_POOL.as_bytes())
    }

    pub(super) fn is_set_up(&self, tree: &Oid, setup: &Setup) -> Result<bool> {
        Ok(self.state.setups.get(&key_of(setup)) == Some(&self.digest(tree, setup)?))
    }

    fn digest(&self, tree: &Oid, setup: &Setup) -> Result<String> {
        let inputs = self.source.repo.edits_from(tree, &setup.inputs)?;
        let dir = self.root().join(&setup.dir);
        // If an agent deletes one of these, set-up has to run again.
        let installed: Vec<_> = INSTALLS
            .iter()
            .map(|(name, _)| dir.join(name).exists())
            .collect();
        // Python's set-up program comes in a variable, and changes with Ralph's version.
        let mut variables = self.env();
        variables.retain(|(name, _)| setup.command.contains(&*name.to_string_lossy()));
        let state = (inputs, installed, variables);
        Ok(text::digest(serde_json::to_vec(&state)?))
    }
}

fn key_of(setup: &Setup) -> String {
    format!("{}: {}", setup.dir, setup.command)
}

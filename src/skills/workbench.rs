//! Where a skill runs the project's code: always in a workspace, and so in the sandbox.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Context;
use crate::git::Oid;
use crate::process::{Cancelled, Ending, Job};
use crate::project::{self, Folder, GateKind};
use crate::verify::excerpt::excerpt;
use crate::verify::setup_error;
use crate::workspace::{Pool, Slot, View};

/// How much of the project must be ready.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Needs {
    Files,
    Dependencies,
    /// The dependencies, and the output of the build gates.
    Build,
}

pub struct Workbench<'a> {
    pub root: PathBuf,
    /// A folder outside the files that jobs can write.
    pub scratch: PathBuf,
    context: &'a Context,
    /// Only if the skill was called from the user's checkout.
    slot: Option<&'a Slot<'a>>,
    logs: PathBuf,
    jobs: Cell<usize>,
}

impl Context {
    /// Calls `work` with the files as they are now: the workspace that the skill was called in,
    /// or else a copy of the checkout.
    pub fn on_files<T>(
        &self,
        needs: Needs,
        work: impl FnOnce(&Workbench) -> Result<T>,
    ) -> Result<T> {
        match self.is_in_workspace() {
            true => work(&self.workbench(self.root.clone(), "skill")?),
            false => self.on_copy("skill", &self.tree()?, needs, work),
        }
    }

    /// Calls `work` with a copy of `tree`. Copies that are in use together need different names.
    pub fn on_copy<T>(
        &self,
        name: &'static str,
        tree: &Oid,
        needs: Needs,
        work: impl FnOnce(&Workbench) -> Result<T>,
    ) -> Result<T> {
        let Some(project) = self.project() else {
            let bench = self.scratch_copy(name, tree, needs)?;
            bench.build(needs)?;
            return work(&bench);
        };
        let source = project.source()?;
        self.watch(&source.walls);
        let pool = Pool::new(&source, name, 1);
        let mut slot = pool.lease(&self.cancel)?;
        slot.switch(tree)?;
        if needs >= Needs::Dependencies {
            let files = Folder(slot.root().into());
            let setup = project::recipe(&files, &self.place, &self.config).setup;
            (slot.set_up(tree, &setup, &self.cancel)).map_err(setup_error)?;
        }
        if let Some(head) = project.repo.commit("HEAD")? {
            slot.give_repository(&head.id)?;
        }
        let bench = Workbench {
            scratch: slot.scratch(),
            slot: Some(&slot),
            ..self.workbench(slot.root().into(), name)?
        };
        bench.build(needs)?;
        work(&bench)
    }

    /// Slots are out of a workspace's reach.
    fn scratch_copy(&self, name: &str, tree: &Oid, needs: Needs) -> Result<Workbench<'_>> {
        let folder = self.scratch()?.join(name);
        let view = View::new(
            self.repo()?.git_dir.clone(),
            folder.join("index"),
            folder.join(self.root.file_name().unwrap_or("project".as_ref())),
        );
        fs::create_dir_all(&view.root)?;
        view.reset(tree, tempfile::tempfile()?)?;
        let bench = self.workbench(view.root, name)?;
        if needs >= Needs::Dependencies {
            for setup in bench.recipe().setup {
                bench.succeed(&setup.command, &setup.dir)?;
            }
        }
        Ok(bench)
    }

    fn workbench(&self, root: PathBuf, name: &str) -> Result<Workbench<'_>> {
        let logs = self.scratch()?.join(format!("{name}-logs"));
        fs::create_dir_all(&logs)?;
        Ok(Workbench {
            root,
            scratch: logs.clone(),
            context: self,
            slot: None,
            logs,
            jobs: Cell::new(0),
        })
    }
}

impl Workbench<'_> {
    /// A job for `command` in the folder `dir`, from the root, with a log of its own.
    pub fn job(&self, command: &str, dir: &str) -> Job {
        self.jobs.set(self.jobs.get() + 1);
        let log = self.logs.join(format!("{}.log", self.jobs.get()));
        let Context { place, config, .. } = self.context;
        match self.slot {
            Some(slot) => slot.job(command, dir, &log),
            None => Job {
                env: project::environment(&self.root, place),
                ..Job::shell(
                    command,
                    &self.root.join(dir),
                    &log,
                    config.verification.timeout,
                )
            },
        }
    }

    /// Runs `job`. An interruption is an error.
    pub fn finish(&self, job: &Job) -> Result<Ending> {
        match job.run(&self.context.cancel)? {
            Ending::Cancelled => Err(Cancelled.into()),
            ending => Ok(ending),
        }
    }

    /// Runs `command`, and returns its log. A failure is an error that quotes the output.
    pub fn succeed(&self, command: &str, dir: &str) -> Result<PathBuf> {
        let job = self.job(command, dir);
        let ending = self.finish(&job)?;
        ensure!(
            ending.is_success(),
            "`{command}` {ending}:\n{}",
            self.output(&job.log, 2000)
        );
        Ok(job.log)
    }

    /// The most telling `limit` bytes of a log.
    pub fn output(&self, log: &Path, limit: usize) -> String {
        excerpt(log, &self.root, &[], limit).trim_end().into()
    }

    /// The files as jobs have left them, if they are a copy of the user's checkout.
    pub fn snapshot(&self) -> Result<Option<Oid>> {
        self.slot.map(Slot::snapshot).transpose()
    }

    fn recipe(&self) -> project::Recipe {
        let Context { place, config, .. } = self.context;
        project::recipe(&Folder(self.root.clone()), place, config)
    }

    fn build(&self, needs: Needs) -> Result<()> {
        if needs < Needs::Build {
            return Ok(());
        }
        for gate in self.recipe().gates {
            if gate.kind == GateKind::Build && !self.context.config.verification.skips(&gate.name) {
                self.succeed(&gate.command, &gate.dir)?;
            }
        }
        Ok(())
    }
}

//! Runs the gates on a folder as it is: no workspace, no set-up and no baseline.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::assess::{Assessment, setup_error};
use super::gates::Policy;
use super::probe::{Probe, in_stages};
use super::receipt::{Grade, Receipt};
use super::runner::Verifier;
use super::visual::{self, Visit};
use super::{baseline, pages};
use crate::process::{Cancel, Job};
use crate::project::{self, Folder, Gate, GateKind, Place, Setup, Site, family};
use crate::sandbox::{Access, Kind};
use crate::workspace::{Slot, Source, Walls};
use crate::{scan, text};

const INSTALLED: &[&str] = &["node_modules", ".pnp.cjs", ".venv", "venv", ".dart_tool"];

const NAME_A_CHECK: &str =
    r#"help: put {"verification": {"test": "COMMAND"}} in .ralph/config.json"#;

#[derive(Clone, Copy)]
pub struct FolderCheck<'a> {
    pub place: &'a Place,
    /// The checkout, or a workspace that holds a copy of it.
    pub root: &'a Path,
    pub policy: &'a Policy,
    /// The number or name of the one gate to run, even if the config skips it.
    pub only: Option<&'a str>,
    /// A folder for logs and screenshots.
    pub output: &'a Path,
    /// The workspace at `root`, if it is one.
    pub slot: Option<&'a Slot<'a>>,
    /// Confines the jobs. An agent's own checks are confined already.
    pub walls: Option<&'a Walls>,
}

impl FolderCheck<'_> {
    /// An error means that there was nothing to run, or that a tool is missing.
    pub fn run(&self, cancel: &Cancel) -> Result<Assessment> {
        let files = Folder(self.root.into());
        let recipe = project::recipe(&files, self.place, &self.policy.config);
        let gates = recipe.gates.iter().map(|gate| gate.name.as_str());
        self.require_a_check(gates.chain(recipe.site.as_ref().map(|_| pages::NAME)))?;

        let mut result = Assessment::default();
        let mut chosen = recipe.gates;
        chosen.retain(|gate| self.is_chosen(&gate.name));
        let mut skipped = Vec::new();
        chosen.retain(|gate| {
            let receipt = self.skipped(&gate.name, Some(gate.kind));
            receipt.map(|receipt| skipped.push(receipt)).is_none()
        });
        self.run_gates(&chosen, &mut result, cancel)?;
        result.evidence.checks.extend(skipped);
        if let Some(site) = recipe.site.filter(|_| self.is_chosen(pages::NAME)) {
            let receipt = self.look_at(&site, &mut result, cancel)?;
            result.evidence.checks.push(receipt);
        }

        let checks = &result.evidence.checks;
        let receipts: Vec<_> = checks.iter().map(ToString::to_string).collect();
        ensure!(
            checks.iter().any(Receipt::has_run),
            "no check ran: {}\nhelp: install what is missing, or take a gate off \
             verification.skip_gates in .ralph/config.json",
            receipts.join(", ")
        );
        Ok(result)
    }

    /// Whether the project has dependencies, and the folder shows no sign of their installation.
    pub fn lacks_dependencies(&self) -> bool {
        let config = &self.policy.config;
        let is_installed = |setup: &Setup| {
            let mut folders = Path::new(&setup.dir).ancestors();
            folders.any(|dir| {
                INSTALLED
                    .iter()
                    .any(|name| self.root.join(dir).join(name).exists())
            })
        };
        let setups = project::recipe(&Folder(self.root.into()), self.place, config).setup;
        // What a configured command installs, and where, is unknown.
        config.workspace.setup.is_none() && !setups.iter().all(is_installed)
    }

    /// Runs on a copy of the checkout, uncommitted files included, that has been set up.
    pub fn run_on_copy(&self, source: &Source, cancel: &Cancel) -> Result<Assessment> {
        let tree = scan::working_tree(source.repo)?;
        let verifier = Verifier::new(source, self.policy, 1);
        let gates = verifier.recipe(&tree).gates;
        let chosen = gates.iter().filter(|gate| self.is_chosen(&gate.name));
        let probes: Vec<_> = chosen.map(Probe::from).collect();
        let slot = verifier
            .prepare(&tree, &Vec::from_iter(&probes), cancel)
            .map_err(setup_error)?;
        let copy = FolderCheck {
            root: slot.root(),
            output: &self.output.join("copy"),
            slot: Some(&slot),
            walls: Some(slot.walls()),
            ..*self
        };
        copy.run(cancel)
    }

    fn require_a_check<'n>(&self, names: impl Iterator<Item = &'n str>) -> Result<()> {
        let names: Vec<_> = names.collect();
        let folder = self.place.checkout.join(&self.place.package);
        ensure!(
            !names.is_empty(),
            "found no checks in {}\n{NAME_A_CHECK}",
            folder.components().as_path().display()
        );
        match self.only {
            Some(only) if !names.iter().any(|name| self.is_chosen(name)) => bail!(
                "this project has no gate {only:?}\nhelp: it has {}; others go under \
                 `verification` in .ralph/config.json",
                text::some_of(&names, 20)
            ),
            _ => Ok(()),
        }
    }

    /// Choosing `test` also chooses `test (web)`.
    fn is_chosen(&self, name: &str) -> bool {
        self.only.is_none_or(|only| {
            name.eq_ignore_ascii_case(only) || (!only.contains('(') && family(only) == family(name))
        })
    }

    fn skipped(&self, name: &str, kind: Option<GateKind>) -> Option<Receipt> {
        let reason = self.policy.reason_to_skip(name, kind);
        let reason = reason.filter(|_| self.only.is_none())?;
        Some(Receipt::without_run(name, Grade::Skipped, reason))
    }

    fn run_gates(&self, gates: &[Gate], result: &mut Assessment, cancel: &Cancel) -> Result<()> {
        let root = self.root;
        let timeout = self.policy.config.verification.timeout;
        let probes: Vec<_> = gates.iter().map(Probe::from).collect();
        let walls = self.walls.filter(|_| self.slot.is_none());
        let home = walls
            .map(|walls| walls.private_home(self.output.join("home")))
            .transpose()?
            .flatten();
        let results = in_stages(probes.iter().collect(), |probe| {
            let name = format!("{}-{}", text::slug(&probe.name), text::digest(&probe.name));
            let scratch = self.output.join(name);
            let log = scratch.with_extension("log");
            if let Some(slot) = self.slot {
                let scratch = slot.scratch().join(scratch.file_name().unwrap_or_default());
                return probe.run(
                    slot.job(&probe.command, &probe.dir, &log),
                    root,
                    &scratch,
                    cancel,
                );
            }
            std::fs::create_dir_all(&scratch)?;
            // What workspaces get a copy of is not hidden here either.
            let copies = self
                .policy
                .config
                .workspace
                .copy
                .iter()
                .map(|name| root.join(&self.place.package).join(name));
            let copies = copies.filter(|path| path.canonicalize().is_ok_and(|real| real == *path));
            let writable = [root.into(), scratch.clone()]
                .into_iter()
                .chain(copies)
                .collect();
            let access = Access {
                home: home.as_ref().map(|home| home.path.clone()),
                ..Access::new(Kind::Check, writable)
            };
            let mut job = Job {
                confinement: walls.and_then(|walls| walls.confine(access)),
                env: project::environment(root, self.place),
                ..Job::shell(&probe.command, &root.join(&probe.dir), &log, timeout)
            };
            (job.env).extend(walls.iter().flat_map(|walls| walls.withheld.clone()));
            probe.run(job, root, &scratch, cancel)
        })?;
        for (probe, ran) in results {
            if probe.lacks_a_tool(&ran) {
                return Err(probe.missing_tool_error(&ran));
            }
            let faults = baseline::compare(None, &ran.reading, &[]).regressions;
            let grade = if faults.is_empty() {
                Grade::Passed
            } else {
                result.failures.push(probe.failure(&ran, &faults));
                Grade::Failed
            };
            result.evidence.checks.push(probe.receipt(&ran, grade));
        }
        Ok(())
    }

    fn look_at(&self, site: &Site, result: &mut Assessment, cancel: &Cancel) -> Result<Receipt> {
        if let Some(receipt) = self.skipped(pages::NAME, None) {
            return Ok(receipt);
        }
        let Some(browser) = visual::browser() else {
            return Ok(pages::without_browser());
        };
        let (root, settings) = (self.root, &self.policy.config.verification);
        let pages = visual::pages(site, &settings.visual, &[]);
        let visit = Visit {
            browser: &browser,
            site,
            url: settings.visual.url.as_deref(),
            pages: &pages,
            root,
            env: &project::environment(root, self.place),
            output: &self.output.join(pages::NAME),
            timeout: settings.timeout,
            hold: None,
            walls: self.walls,
        };
        let sighting = visual::visit(&visit, cancel)?;
        Ok(pages::judge(result, None, sighting, &pages))
    }
}

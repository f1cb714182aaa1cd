//! Runs probes on trees in clean slots, and remembers the results so that none runs twice.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;

use anyhow::Result;

use super::gates::Policy;
use super::probe::{Probe, Ran, in_stages};
use super::visual::{self, Sighting, Visit};
use crate::git::{Oid, Repo};
use crate::process::Cancel;
use crate::project::{self, GateKind, Recipe, Site};
use crate::scan;
use crate::workspace::{Lease, PerTree, Pool, Slot, Source, TreeFiles, remove};

/// Results are dropped, oldest first, once they hold this many tests and findings.
const MEMORY_LIMIT: usize = 60_000;
/// What a tree with no tests counts for.
const TREE_WEIGHT: usize = 200;

pub struct Verifier<'a> {
    pub source: &'a Source<'a>,
    pub policy: &'a Policy,
    /// How many trees can be checked at once.
    pub slots: usize,
    pub scanners: scan::Slots<'a>,
    pool: Pool<'a>,
    recipes: PerTree<Recipe>,
    recent: Mutex<VecDeque<(Oid, Arc<Memo>)>>,
}

/// What is known of one tree. Whoever runs a check holds the lock, so others wait for the result.
#[derive(Default)]
struct Memo {
    results: Mutex<Results>,
    weight: AtomicUsize,
    /// The tree that it builds on, for checks that compare the two.
    base: OnceLock<Oid>,
}

#[derive(Default)]
struct Results {
    ran: HashMap<(String, String), Arc<Ran>>,
    seen: HashMap<Vec<String>, Sighting>,
}

impl<'a> Verifier<'a> {
    pub fn new(source: &'a Source<'a>, policy: &'a Policy, workers: usize) -> Verifier<'a> {
        // Test suites use several cores each, and spend time waiting too.
        let cores = thread::available_parallelism().map_or(2, usize::from);
        let slots = (cores / 2).max(2).min(workers);
        Verifier {
            source,
            policy,
            slots,
            scanners: scan::Slots::new(source),
            pool: Pool::new(source, "check", slots),
            recipes: PerTree::default(),
            recent: Mutex::default(),
        }
    }

    /// A verifier with one slot, in which nothing has been installed or built.
    pub fn from_scratch(
        source: &'a Source<'a>,
        policy: &'a Policy,
        cancel: &Cancel,
    ) -> Result<Verifier<'a>> {
        let pool = Pool::new(source, "recheck", 1);
        remove(pool.lease(cancel)?.root())?;
        Ok(Verifier {
            pool,
            ..Verifier::new(source, policy, 1)
        })
    }

    pub fn repo(&self) -> &'a Repo {
        self.source.repo
    }

    pub fn files<'t>(&'t self, tree: &'t Oid) -> TreeFiles<'t> {
        self.source.files(tree)
    }

    pub fn recipe(&self, tree: &Oid) -> Recipe {
        let find = || project::recipe(&self.files(tree), self.source.place, &self.policy.config);
        self.recipes.get(tree, find)
    }

    /// The result of each of `probes` on `tree`, in their order.
    pub fn run(&self, tree: &Oid, probes: &[Probe], cancel: &Cancel) -> Result<Vec<Arc<Ran>>> {
        let memo = self.memo(tree);
        let mut results = memo.results.lock().expect("no thread panics");
        let mut missing: Vec<&Probe> = Vec::new();
        for probe in probes {
            let is_listed = missing.iter().any(|other| key(other) == key(probe));
            if !is_listed && !results.ran.contains_key(&key(probe)) {
                missing.push(probe);
            }
        }
        if !missing.is_empty() {
            let slot = self.prepare(tree, &missing, cancel)?;
            for (probe, ran) in in_stages(missing, |probe| self.execute(&slot, probe, cancel))? {
                let weight = ran.reading.tests.len() + ran.reading.findings.len();
                memo.weight.fetch_add(weight, Ordering::Relaxed);
                results.ran.insert(key(probe), Arc::new(ran));
            }
        }
        Ok(probes
            .iter()
            .map(|probe| results.ran[&key(probe)].clone())
            .collect())
    }

    pub fn run_one(&self, tree: &Oid, probe: &Probe, cancel: &Cancel) -> Result<Arc<Ran>> {
        Ok(self
            .run(tree, std::slice::from_ref(probe), cancel)?
            .remove(0))
    }

    /// Runs `probe` on `tree` once more, and remembers the new result.
    pub fn run_again(&self, tree: &Oid, probe: &Probe, cancel: &Cancel) -> Result<Arc<Ran>> {
        let memo = self.memo(tree);
        let mut results = memo.results.lock().expect("no thread panics");
        let slot = self.prepare(tree, &[probe], cancel)?;
        let ran = Arc::new(self.execute(&slot, probe, cancel)?);
        results.ran.insert(key(probe), ran.clone());
        Ok(ran)
    }

    /// Lets a pass of `probe` on `from` stand for `to`, and says whether it does.
    pub fn carry_pass(&self, from: &Oid, to: &Oid, probe: &Probe) -> bool {
        let (from, to) = (self.memo(from), self.memo(to));
        // To wait for checks that are under way on `from` would put the queue's checks in line.
        let known = from
            .results
            .try_lock()
            .ok()
            .and_then(|it| it.ran.get(&key(probe)).cloned());
        let Some(ran) = known.filter(|ran| ran.reading.passed) else {
            return false;
        };
        let mut results = to.results.lock().expect("no thread panics");
        Arc::ptr_eq(results.ran.entry(key(probe)).or_insert(ran.clone()), &ran)
    }

    /// What a browser sees on `pages` of the app in `tree`.
    pub fn look(
        &self,
        tree: &Oid,
        browser: &std::path::Path,
        site: &Site,
        pages: &[String],
        cancel: &Cancel,
    ) -> Result<Sighting> {
        let memo = self.memo(tree);
        let mut results = memo.results.lock().expect("no thread panics");
        if let Some(sighting) = results.seen.get(pages) {
            return Ok(sighting.clone());
        }
        let slot = self.prepare(tree, &[], cancel)?;
        let visit = Visit {
            browser,
            site,
            url: self.policy.config.verification.visual.url.as_deref(),
            pages,
            root: slot.root(),
            env: &slot.env(),
            output: &self.source.new_path("visual"),
            timeout: self.source.timeout,
            hold: Some(&slot.hold()),
            walls: Some(&self.source.walls),
        };
        let sighting = visual::visit(&visit, cancel)?;
        results.seen.insert(pages.to_vec(), sighting.clone());
        Ok(sighting)
    }

    /// A slot that holds `tree` and its dependencies, ready for `probes`.
    pub fn prepare(&self, tree: &Oid, probes: &[&Probe], cancel: &Cancel) -> Result<Lease<'_, 'a>> {
        let recipe = self.recipe(tree);
        let mut slot = self.pool.lease(cancel)?;
        let commit = thread::scope(|scope| {
            let commit = scope.spawn(|| self.repo().scratch_commit(tree, None));
            slot.switch(tree)?;
            slot.set_up_clean(tree, &recipe.setup, cancel)?;
            commit.join().expect("no thread panics")
        })?;
        // Tools ask git for the list of files, or heed .gitignore only in a repository.
        slot.give_repository(&commit)?;
        // Without this, a check could meet the build output of the slot's previous tree.
        let builds = recipe
            .gates
            .iter()
            .filter(|gate| gate.kind == GateKind::Build);
        for build in builds
            .filter(|gate| self.policy.runs(gate))
            .map(Probe::from)
        {
            if !probes.iter().any(|probe| key(probe) == key(&build)) {
                self.execute(&slot, &build, cancel)?;
            }
        }
        Ok(slot)
    }

    fn execute(&self, slot: &Slot, probe: &Probe, cancel: &Cancel) -> Result<Ran> {
        let log = self.source.new_log(&probe.name);
        let scratch = slot.scratch().join(log.file_stem().unwrap_or_default());
        let mut job = slot.job(&probe.command, &probe.dir, &log);
        let base = slot
            .tree()
            .and_then(|tree| self.memo(tree).base.get().cloned());
        job.env.push((
            "RALPH_BASE_TREE".into(),
            base.map(|base| base.as_str().into()),
        ));
        let ran = probe.run(job, slot.root(), &scratch, cancel)?;
        if !ran.ending.is_success() {
            let said = format!("{}\n{}", probe.command, ran.excerpt(&[], 4000));
            self.source.walls.read_failure(&said);
        }
        Ok(ran)
    }

    pub fn set_base(&self, tree: &Oid, base: &Oid) {
        self.memo(tree).base.get_or_init(|| base.clone());
    }

    fn memo(&self, tree: &Oid) -> Arc<Memo> {
        let mut recent = self.recent.lock().expect("no thread panics");
        let known = recent.iter().position(|(known, _)| known == tree);
        let entry = known.and_then(|index| recent.remove(index));
        let entry = entry.unwrap_or_else(|| (tree.clone(), Arc::default()));
        let memo = entry.1.clone();
        recent.push_back(entry);
        let weight =
            |(_, memo): &(Oid, Arc<Memo>)| TREE_WEIGHT + memo.weight.load(Ordering::Relaxed);
        // The trees in the queue stay, however large their results.
        while recent.len() > 4 * self.slots + 2
            && recent.iter().map(weight).sum::<usize>() > MEMORY_LIMIT
        {
            recent.pop_front();
        }
        memo
    }
}

fn key(probe: &Probe) -> (String, String) {
    (probe.dir.clone(), probe.command.clone())
}

//! Gate 4 and `ralph security-audit`.

mod advisories;
mod audit;
mod built_in;
mod masking;
mod scanners;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use ralph::git::{Oid, Repo};
use ralph::process::{Cancel, Ending};
use ralph::project::ScanConfig;
use ralph::scan::{Finding, Output, Report, Runner, Scan, ScannerStatus, working_tree};
use serde_json::Value;

use crate::support::tools;
use crate::support::world::World;
use crate::support::write_script;

/// Letters and digits that are the same for the same seed. No token is written out in the tests.
fn random(length: usize, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

fn github_token(seed: u64) -> String {
    format!("ghp_{}", random(36, seed))
}

fn private_key() -> (String, Vec<String>) {
    let mut body: Vec<_> = (0..5).map(|seed| random(64, 900 + seed)).collect();
    body.push(random(12, 910));
    let label = "RSA PRIVATE KEY";
    (
        format!(
            "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
            body.join("\n")
        ),
        body,
    )
}

/// A repository, and a machine with only the scanners that a test installs.
struct Lab {
    world: World,
    repo: Repo,
    config: ScanConfig,
    env: Vec<(&'static str, String)>,
    runs: AtomicUsize,
}

impl Lab {
    fn new(files: &[(&str, &str)]) -> Lab {
        let world = World::new();
        for (path, content) in files {
            world.write(path, content);
        }
        world.commit("Start");
        std::fs::create_dir(world.outside.join("bin")).unwrap();
        Lab {
            repo: Repo::find(&world.repo).unwrap().unwrap(),
            world,
            config: ScanConfig::default(),
            env: Vec::new(),
            runs: AtomicUsize::new(0),
        }
    }

    fn configure(&mut self, config: Value) {
        self.config = serde_json::from_value(config).unwrap();
    }

    fn bin(&self, program: &str) -> PathBuf {
        self.world.outside.join("bin").join(program)
    }

    fn install_pinned(&self, program: &str) {
        let pinned = tools::root().join(format!("scanners/{program}/bin/{program}"));
        assert!(
            pinned.exists(),
            "{} is missing: run scripts/test",
            pinned.display()
        );
        std::os::unix::fs::symlink(pinned, self.bin(program)).unwrap();
    }

    fn install_script(&self, program: &str, script: &str) {
        write_script(&self.bin(program), script);
    }

    /// Compares the checkout with `HEAD`.
    fn with_scan<T>(&self, action: impl FnOnce(Scan) -> T) -> T {
        action(Scan {
            repo: &self.repo,
            config: &self.config,
            runner: Some(self),
            base: &self.repo.commit("HEAD").unwrap().unwrap().tree,
            candidate: &working_tree(&self.repo).unwrap(),
        })
    }

    fn gate_merging(&self, merged: Option<&Oid>) -> Report {
        self.with_scan(|scan| {
            let changes = self.repo.changes(scan.base, scan.candidate).unwrap();
            scan.gate(&changes, merged, &Cancel::default()).unwrap()
        })
    }

    fn gate(&self, files: &[(&str, &str)]) -> Report {
        for (path, content) in files {
            self.world.write(path, content);
        }
        self.gate_merging(None)
    }
}

impl Runner for Lab {
    fn find(&self, program: &str) -> Option<PathBuf> {
        Some(self.bin(program)).filter(|path| path.exists())
    }

    fn run(&self, _: &str, command: &str, tree: &Oid, _: &Cancel) -> anyhow::Result<Output> {
        let run = self.runs.fetch_add(1, Ordering::Relaxed);
        let root = self.world.outside.join(format!("slot-{run}"));
        let mut prefix = OsString::from("--prefix=");
        prefix.push(root.join(""));
        let git = |arguments| {
            self.repo
                .git(arguments)
                .env("GIT_INDEX_FILE", root.with_extension("index"))
        };
        git(&["read-tree"]).args([tree.as_str()]).bytes()?;
        git(&["checkout-index", "--all"]).args([prefix]).bytes()?;
        let mut shell = self.world.command("/bin/sh");
        let output = shell
            .args(["-c", command])
            .envs(self.env.clone())
            .current_dir(&root)
            .output()?;
        Ok(Output {
            ending: Ending::Exited(output.status.code().unwrap()),
            stdout: output.stdout,
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            root,
        })
    }
}

/// "place rule" for each finding that blocks.
fn blocking(report: &Report) -> Vec<String> {
    let brief = |finding: &&Finding| format!("{} {}", finding.place(), finding.rule);
    let mut found: Vec<_> = report.blocking().iter().map(brief).collect();
    found.sort();
    found
}

#[track_caller]
fn assert_status(report: &Report, scanner: &str, status: ScannerStatus) {
    let run = report.scanners.iter().find(|run| run.name == scanner);
    assert_eq!(run.unwrap().status, status, "{report}");
}

//! Git, the sandbox, the browser, scanners and disk space.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use etcetera::BaseStrategy;

use super::{Checkup, Health};
use crate::git::{Git, Repo};
use crate::project::{Config, Place, Recipe, ScanConfig};
use crate::sandbox::{Machine, Repository, Sandbox};
use crate::verify::visual;

/// Free gigabytes below which a run is likely to fail, and below which it may.
const DISK_LIMITS: (f64, f64) = (0.2, 2.0);

pub fn git(dir: &Path, repo: &Result<Option<Repo>>) -> Vec<Checkup> {
    let check = |status, message: &str| Checkup::new("git", status, message);
    let Ok(version) = Git::new(dir, &["version"]).text() else {
        let message = "git is not installed, or not on PATH\nhelp: install git 2.38 or later";
        return vec![check(Health::Problem, message)];
    };
    let mut checks = vec![match repo {
        Ok(Some(repo)) => Checkup::of(
            "git",
            Health::Problem,
            repo.check_version().map(|()| version),
        ),
        Ok(None) => check(
            Health::Warning,
            &format!(
                "{version}; this folder is in no repository\nhelp: run `ralph init NAME` or `git init`"
            ),
        ),
        Err(error) => check(Health::Problem, &crate::text::explain(error)),
    }];
    if Git::new(dir, &["var", "GIT_AUTHOR_IDENT"]).bytes().is_err() {
        let message = "git has no name and address for your commits\n\
            help: run `git config --global user.name NAME` and `git config --global user.email ADDRESS`";
        checks.push(check(Health::Warning, message));
    }
    checks
}

/// Launches a job in it, because only that tells.
pub fn sandbox(config: &Config, place: &Place, git_dir: PathBuf) -> Checkup {
    let repository = Repository {
        checkout: place.checkout.clone(),
        git_dir,
    };
    let sandbox = Machine::current().and_then(|it| Sandbox::new(&config.security, repository, it));
    match sandbox.map(|sandbox| sandbox.backend()).transpose() {
        Some(backend) => {
            let words = backend.map(|backend| format!("{backend} confines agents and checks"));
            Checkup::of("sandbox", Health::Problem, words)
        }
        None => {
            let message = "agents and checks run unconfined\n\
                           help: set security.mode to \"standard\" in .ralph/config.json";
            Checkup::new("sandbox", Health::Warning, message)
        }
    }
}

pub fn browser(recipe: &Recipe, config: &Config) -> Checkup {
    let failure = match recipe.site.is_some() && !config.verification.skips("visual") {
        true if recipe.gates.is_empty() => Health::Problem,
        true => Health::Warning,
        false => Health::Absent,
    };
    let found = visual::browser().context(
        "found no Chromium or Chrome, so pages go unchecked\n\
         help: install one, or set RALPH_BROWSER to its path",
    );
    Checkup::of("browser", failure, found.map(|it| it.display().to_string()))
}

pub fn scanners(config: &ScanConfig) -> Vec<Checkup> {
    let scanners = match crate::scan::available(config) {
        Ok(scanners) => scanners,
        Err(error) => return vec![Checkup::of("scanners", Health::Problem, Err(error))],
    };
    let (mut found, mut others) = (vec!["the built-in scanner"], Vec::new());
    let mut checks = Vec::new();
    for scanner in scanners {
        let (name, install) = (scanner.name, scanner.install);
        match (scanner.is_installed, scanner.is_required) {
            (true, _) => found.push(name),
            (false, false) => others.push((name, format!("`{install}`"))),
            (false, true) => {
                let message = format!(
                    "the config requires {name}, which is not installed\nhelp: run `{install}`"
                );
                checks.push(Checkup::new("scanners", Health::Problem, &message));
            }
        }
    }
    checks.insert(0, Checkup::new("scanners", Health::Ok, &found.join(", ")));
    if !others.is_empty() {
        let (names, commands): (Vec<_>, Vec<_>) = others.into_iter().unzip();
        let (names, commands) = (names.join(", "), commands.join(", "));
        let message = format!("{names}\nhelp: for a deeper scan, run any of {commands}");
        checks.push(Checkup::new("scanners", Health::Absent, &message));
    }
    checks
}

pub fn disks(place: &Place) -> [Checkup; 2] {
    let cache = etcetera::choose_base_strategy()
        .map(|folders| folders.cache_dir())
        .map_err(|_| anyhow!("there is no cache folder\nhelp: set HOME or XDG_CACHE_HOME"));
    let elsewhere = "run `ralph clean`, or set XDG_CACHE_HOME to a folder with room that you own";
    [
        disk(
            Ok(place.checkout.clone()),
            "the project",
            "make room, in a folder that you own",
        ),
        disk(cache, "workspaces", elsewhere),
    ]
}

fn disk(folder: Result<PathBuf>, purpose: &str, fix: &str) -> Checkup {
    let measure = |folder: PathBuf| {
        let nearest = folder
            .ancestors()
            .find(|dir| dir.exists())
            .unwrap_or(&folder);
        let is_writable = rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok();
        ensure!(
            nearest.is_dir() && is_writable,
            "cannot write to {}, the folder for {purpose}\nhelp: {fix}",
            folder.display()
        );
        let space = rustix::fs::statvfs(nearest)?;
        let free = space.f_bavail as f64 * space.f_frsize as f64 / 1e9;
        let words = format!("{free:.1} GB free for {purpose}, in {}", folder.display());
        let status = match DISK_LIMITS {
            (least, _) if free < least => Health::Problem,
            (_, enough) if free < enough => Health::Warning,
            _ => return Ok(Checkup::new("disk", Health::Ok, &words)),
        };
        Ok(Checkup::new(
            "disk",
            status,
            &format!("{words}\nhelp: {fix}"),
        ))
    };
    (folder.and_then(measure))
        .unwrap_or_else(|error| Checkup::of("disk", Health::Problem, Err(error)))
}

//! Finds out whether a run can work on this machine, and says how to put right what cannot.

mod engines;
mod machine;
mod toolchains;

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use crate::project::{self, Config, Folder, Place};
use crate::run::Target;
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ok,
    /// A run does without it.
    Absent,
    /// A run works, and checks less or may fail later.
    Warning,
    Problem,
}

#[derive(Debug, Serialize)]
pub struct Checkup {
    pub area: &'static str,
    pub status: Health,
    pub detail: String,
    pub fix: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub passed: bool,
    pub checks: Vec<Checkup>,
}

impl Checkup {
    /// The `help:` line of `message`, if it has one, is the fix.
    fn new(area: &'static str, status: Health, message: &str) -> Checkup {
        let message = text::plain(message);
        let (detail, fix) = message.split_once("\nhelp: ").unzip();
        Checkup {
            area,
            status,
            detail: detail.unwrap_or(&message).trim().into(),
            fix: fix.map(text::one_line),
        }
    }

    /// `result` in words, with the status `failure` if it is an error.
    fn of(area: &'static str, failure: Health, result: Result<String>) -> Checkup {
        match result {
            Ok(detail) => Checkup::new(area, Health::Ok, &detail),
            Err(error) => Checkup::new(area, failure, &text::explain(&error)),
        }
    }
}

impl Diagnosis {
    /// Calls no model, and runs none of the project's code.
    pub fn of(target: &Target) -> Result<Diagnosis> {
        let dir = target.dir()?;
        let repo = target.repo();
        let mut checks = machine::git(&dir, &repo);
        let mut place = Place {
            checkout: dir.clone(),
            package: String::new(),
        };
        let mut git_dir = dir.join(".git");
        let config = match repo.ok().flatten() {
            Some(repo) => target.project(repo, &dir).map(|project| {
                (place, git_dir) = (project.place, project.repo.common_dir.clone());
                project.config
            }),
            None => Config::load(&dir).map(Option::unwrap_or_default),
        };
        let config = config.unwrap_or_else(|error| {
            checks.push(Checkup::of("config", Health::Problem, Err(error)));
            Config::default()
        });
        let recipe = project::recipe(&Folder(place.checkout.clone()), &place, &config);

        checks.extend(engines::check(&config.engine));
        checks.push(machine::sandbox(&config, &place, git_dir));
        checks.extend(toolchains::check(&recipe, &config));
        checks.push(machine::browser(&recipe, &config));
        checks.extend(machine::scanners(&config.security.scan));
        checks.extend(machine::disks(&place));
        Ok(Diagnosis {
            passed: checks.iter().all(|check| check.status != Health::Problem),
            checks,
        })
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indent = format!("\n{:20}", "");
        for check in &self.checks {
            let status = match check.status {
                Health::Ok => console::style("ok").green(),
                Health::Absent => console::style("absent").dim(),
                Health::Warning => console::style("warning").yellow(),
                Health::Problem => console::style("problem").red(),
            };
            let fix = check.fix.iter().map(|fix| format!("\nfix: {fix}"));
            let words = check.detail.clone() + &fix.collect::<String>();
            let (area, words) = (check.area, words.replace('\n', &indent));
            writeln!(f, "{status:<8} {area:<10} {words}")?;
        }
        let problems = self.checks.iter().filter(|it| it.status == Health::Problem);
        match problems.count() {
            0 => write!(f, "\nNothing stands in the way of a run."),
            count => write!(
                f,
                "\n{} to fix before a run.",
                text::count(count, "problem")
            ),
        }
    }
}

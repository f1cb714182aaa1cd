//! Gate 5: starts the project's app, loads its pages in headless Chromium and reports what is wrong.

mod address;
mod app;
mod background;
mod chromium;
mod devtools;
mod files;
mod observer;
mod problem;
mod scope;
mod scrub;
mod service;
mod steps;
mod tab;

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::process::{Cancel, Cancelled, Env};
use crate::project::Site;
use crate::scan::hide;
use app::App;
use chromium::Chromium;
use scrub::Scrubber;
use tab::{SCREENS, Screen};

pub use chromium::browser;
pub use problem::{Problem, Sighting, new_problems};
pub use scope::{asks_for_browser, concerns_ui, pages};
pub use service::Service;
pub use steps::Step;

const LONGEST_NAME: usize = 80;

/// One look at one tree.
#[derive(Clone, Copy, Debug)]
pub struct Visit<'a> {
    pub browser: &'a Path,
    pub site: &'a Site,
    /// The configured address, which may hold `$PORT`. Visits to a fixed port wait for each other.
    pub url: Option<&'a str>,
    pub pages: &'a [String],
    /// The workspace.
    pub root: &'a Path,
    pub env: &'a Env,
    /// The folder for screenshots and logs. It is created.
    pub output: &'a Path,
    /// The longest that any one wait may take: for the app to answer, or for a page to load.
    pub timeout: Duration,
    /// See [`crate::process::Job::hold`].
    pub hold: Option<&'a Path>,
    /// Confines the app and the browser.
    pub walls: Option<&'a crate::workspace::Walls>,
}

/// The browser's part of a [`Visit`].
pub struct Launch<'a> {
    pub browser: &'a Path,
    pub env: &'a Env,
    pub output: &'a Path,
    pub timeout: Duration,
    pub hold: Option<&'a Path>,
    pub walls: Option<&'a crate::workspace::Walls>,
}

/// Fails only for a fault of the environment. Whatever the tree is to blame for is a [`Problem`].
pub fn visit(visit: &Visit, cancel: &Cancel) -> Result<Sighting> {
    visit_with(visit, &[], cancel)
}

/// A visit that takes `steps` on each page.
pub fn visit_with(visit: &Visit, steps: &[Step], cancel: &Cancel) -> Result<Sighting> {
    create_folder(visit.output)?;
    let launch = Launch {
        browser: visit.browser,
        env: visit.env,
        output: visit.output,
        timeout: visit.timeout,
        hold: visit.hold,
        walls: visit.walls,
    };
    let mut app = App::start(visit, cancel)?;
    let chromium = Chromium::start(&launch, Some(app.address.port), cancel)?;
    let scrubber = Scrubber::new(visit.root, app.address.port);

    let mut sighting = Sighting::default();
    let mut failure = app.wait_until_ready(visit.timeout, cancel)?;
    if failure.is_none() {
        let route = (visit.pages, steps);
        sighting = tour(&launch, route, &app.address, chromium, &scrubber, cancel)?;
        failure = app.early_end()?;
    }
    check_cancel(cancel)?;
    if let Some(failure) = failure {
        let problem = Problem::of_app(scrubber.places(&failure));
        sighting.problems.insert(0, problem);
    }
    Ok(sighting)
}

/// Looks at one page of a server that is running already, here or elsewhere.
pub fn visit_url(launch: &Launch, url: &str, steps: &[Step], cancel: &Cancel) -> Result<Sighting> {
    let (address, page) = address::Address::of_running(url)?;
    create_folder(launch.output)?;
    let chromium = Chromium::start(launch, address.is_local().then_some(address.port), cancel)?;
    let scrubber = Scrubber::new(launch.output, address.port);
    tour(
        launch,
        (&[page], steps),
        &address,
        chromium,
        &scrubber,
        cancel,
    )
}

fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

fn tour(
    visit: &Launch,
    (pages, steps): (&[String], &[Step]),
    address: &address::Address,
    mut chromium: Chromium,
    scrubber: &Scrubber,
    cancel: &Cancel,
) -> Result<Sighting> {
    let mut devtools = chromium.connect(cancel)?;
    let log_path = visit.output.join("pages.log");
    let mut log = File::create(&log_path).with_context(|| write_failure(&log_path))?;
    let mut sighting = Sighting::default();
    for page in pages {
        for (index, screen) in SCREENS.iter().enumerate() {
            // Steps may change what the app holds, so they are taken once.
            let steps = if index == 0 { steps } else { &[] };
            let load = tab::load(&mut devtools, address, page, steps, screen, visit.timeout)
                .with_context(|| format!("cannot load {page}; see {}", chromium.log().display()))?;
            for fault in &load.faults {
                let (name, text, detail) = (screen.name, hide(&fault.text), hide(&fault.detail));
                let entry = format!("{page} ({name}): {text}\n{detail}");
                writeln!(log, "{}", entry.trim_end()).with_context(|| write_failure(&log_path))?;
                let problem = Problem {
                    page: page.clone(),
                    text: scrubber.message(&text),
                };
                match fault.blocks {
                    true => sighting.problems.push(problem),
                    false => sighting.warnings.push(problem.to_string()),
                }
            }
            if load.exists {
                sighting.pages.push(page.clone());
            }
            for image in load.screenshots {
                let path = screenshot_path(visit.output, page, screen, &sighting.screenshots);
                fs::write(&path, image).with_context(|| write_failure(&path))?;
                sighting.screenshots.push(path);
            }
            if load.stuck {
                break;
            }
        }
    }
    drop_repeats(&mut sighting.problems);
    drop_repeats(&mut sighting.warnings);
    drop_repeats(&mut sighting.pages);
    Ok(sighting)
}

fn screenshot_path(folder: &Path, page: &str, screen: &Screen, taken: &[PathBuf]) -> PathBuf {
    let mut name = slug::slugify(page.trim_end_matches(".html"));
    name.truncate(LONGEST_NAME);
    if name.is_empty() {
        name = "index".into();
    }
    let mut path = folder.join(format!("{name}-{}.png", screen.name));
    let mut number = 1;
    while taken.contains(&path) {
        number += 1;
        path = folder.join(format!("{name}-{number}-{}.png", screen.name));
    }
    path
}

fn drop_repeats<T: Clone + Eq + Hash>(items: &mut Vec<T>) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
}

fn check_cancel(cancel: &Cancel) -> Result<()> {
    ensure!(!cancel.is_cancelled(), Cancelled);
    Ok(())
}

fn write_failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn screenshot_names_are_safe_and_distinct() {
        let mut taken = Vec::new();
        for page in ["/", "/a/b.html", "/a-b", "/../x?q=$(y)", &"é".repeat(300)] {
            taken.push(screenshot_path(Path::new(""), page, &SCREENS[1], &taken));
        }
        let long = "e".repeat(LONGEST_NAME);
        let names = ["index", "a-b", "a-b-2", "x-q-y", &long];
        assert_eq!(
            taken,
            names.map(|name| PathBuf::from(format!("{name}-phone.png")))
        );
    }
}

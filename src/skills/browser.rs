//! browser-verifier: gate 5 on any URL or on the project's app, with steps and screenshots.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use tempfile::TempDir;

use super::{Answer, Arguments, BuiltIn, Context, Declared, Needs};
use crate::project::{self, HostPattern, SecurityConfig};
use crate::sandbox::Repository;
use crate::verify::visual::{self, Launch, Sighting, Step, Visit};
use crate::workspace::Walls;

pub const SKILL: BuiltIn = BuiltIn {
    name: "browser-verifier",
    summary: "Loads a page in a browser, follows steps such as steps='type Email a@b.c; click Save; expect Saved', and reports errors, with screenshots",
    arguments: &[
        Declared::optional(
            "url",
            "Any URL, or a path of the project's app, which is then started",
        )
        .or("/"),
        Declared::optional(
            "steps",
            "goto, click, type, press, expect, expect-no and screenshot, with ; between them",
        ),
        Declared::optional(
            "output",
            "The folder for screenshots, if not a temporary one",
        ),
    ],
    is_for_agents: true,
    run,
};

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let (url, steps) = (
        arguments.text("url"),
        Step::parse_all(arguments.text("steps"))?,
    );
    let browser = visual::browser().context(
        "found no Chromium or Chrome\nhelp: install one, or set RALPH_BROWSER to its path",
    )?;
    let output: PathBuf = match arguments.get("output") {
        Some(folder) => std::path::absolute(folder)?,
        None => TempDir::with_prefix("ralph-browser-")?.keep(),
    };
    let (settings, cancel) = (&context.config.verification, &context.cancel);
    let sighting = if url.starts_with('/') {
        let site = context.recipe().site.context(
            "found no app to start\nhelp: give --arg url=http://…, or set verification.visual.serve in .ralph/config.json",
        )?;
        let walls = context.walls()?;
        context.on_files(Needs::Build, |bench| {
            let visit = Visit {
                browser: &browser,
                site: &site,
                url: settings.visual.url.as_deref(),
                pages: &[url.into()],
                root: &bench.root,
                env: &project::environment(&bench.root, &context.place),
                output: &output,
                timeout: settings.timeout,
                hold: None,
                walls: walls.as_ref(),
            };
            visual::visit_with(&visit, &steps, cancel)
        })?
    } else {
        let walls = walls_for(context, url)?;
        let launch = Launch {
            browser: &browser,
            env: &Vec::new(),
            output: &output,
            timeout: settings.timeout,
            hold: None,
            walls: walls.as_ref(),
        };
        visual::visit_url(&launch, url, &steps, cancel)?
    };
    Answer::new(
        sighting.problems.is_empty(),
        describe(&sighting, url, &steps),
        &sighting,
    )
}

/// The browser reaches the host that the user has named, and what a check could reach anyway.
fn walls_for(context: &Context, url: &str) -> Result<Option<Walls>> {
    if context.is_in_workspace() {
        return Ok(None);
    }
    let mut security = match context.project() {
        Some(project) => project.walls().map(|_| project.config.security.clone())?,
        None => SecurityConfig::default(),
    };
    security.hosts.extend(HostPattern::of_url(url));
    let repository = Repository {
        checkout: context.root.clone(),
        git_dir: context.root.join(".git"),
    };
    let walls = Walls::raise(security, repository)?;
    context.watch(&walls);
    Ok(Some(walls))
}

fn describe(sighting: &Sighting, url: &str, steps: &[Step]) -> String {
    let mut lines: Vec<_> = sighting.problems.iter().map(ToString::to_string).collect();
    if lines.is_empty() {
        lines.push(match steps.len() {
            0 => format!("{url} loads without a problem"),
            count => format!("{url} passed {}", crate::text::count(count, "step")),
        });
    }
    lines.extend(sighting.warnings.iter().map(|it| format!("warning: {it}")));
    let screenshots = sighting.screenshots.iter();
    lines.extend(screenshots.map(|path| format!("screenshot: {}", path.display())));
    lines.join("\n")
}

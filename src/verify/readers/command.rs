//! What a command's text says about the parts of it that a failure keeps from running.

use std::collections::HashSet;

use super::text::pattern;
use super::{Outcome, Sink};

/// Words in a command, and the tools whose output they produce.
const TOOLS: &[(&str, &[&str])] = &[
    ("pytest", &["pytest"]),
    ("unittest", &["unittest"]),
    ("jest", &["jest"]),
    ("vitest", &["vitest"]),
    ("mocha", &["mocha"]),
    ("jasmine", &["jasmine"]),
    ("ava", &["ava"]),
    ("node --test", &["tap", "node"]),
    ("cargo test", &["cargo test"]),
    ("nextest", &["nextest"]),
    ("go test", &["go test"]),
    ("go vet", &["generic"]),
    ("eslint", &["eslint"]),
    ("ruff", &["ruff"]),
    ("flake8", &["ruff"]),
    ("clippy", &["rustc"]),
    ("tsc", &["tsc"]),
    ("mypy", &["mypy"]),
    ("pyright", &["pyright"]),
];
/// Runners whose output does not say that they stopped at a failure, and the flags that make them.
const SILENT_STOPS: &[(&str, &[&str])] = &[
    ("unittest", &["-f", "--failfast"]),
    ("go test", &["-failfast", "--failfast"]),
];
const CHAIN_LIMIT: usize = 100;
const LINT_ALL: &str = include_str!("../../../assets/verify/lint-all.sh");

/// Adds what no variable can set, to keep cargo going and make unittest name tests.
pub fn with_full_report(command: &str) -> String {
    let mut command = command.to_owned();
    let choices = ["fail-fast", "--max-fail", "--keep-going"];
    if command.contains("cargo") && !choices.iter().any(|flag| command.contains(flag)) {
        let tests = pattern!(r"((?:^|[ ;&|(])cargo (?:\+[^ ]+ )?(?:test|nextest run))($|[ ;&|)])");
        let lints = pattern!(r"((?:^|[ ;&|(])cargo (?:\+[^ ]+ )?clippy)($|[ ;&|)])");
        command = tests.replace_all(&command, "$1 --no-fail-fast$2").into();
        command = lints.replace_all(&command, "$1 --keep-going$2").into();
    }
    if command.contains(" -m unittest") {
        let tests = pattern!(r"( -m unittest(?: +discover)?)($|[ ;&|)])");
        command = tests.replace_all(&command, "$1 -v$2").into();
    }
    if command.contains(" clippy") {
        command.insert_str(0, LINT_ALL);
    }
    command
}

/// The `a && b` chains in the command, in the scripts that npm, pnpm and yarn echo, and in recipes.
#[derive(Default)]
pub struct Chains {
    chains: Vec<String>,
    started_scripts: HashSet<String>,
    follows_banner: bool,
    fails_fast: HashSet<&'static str>,
}

impl Chains {
    pub fn new(command: &str) -> Chains {
        let mut chains = Chains::default();
        chains.add(command);
        chains
    }

    fn notice_flags(&mut self, script: &str) {
        for (tool, flags) in SILENT_STOPS
            .iter()
            .filter(|(tool, _)| script.contains(tool))
        {
            let mut arguments = script
                .split(['&', ';', '|'])
                .filter_map(|step| step.split_once(tool));
            if arguments.any(|(_, words)| words.split(' ').any(|word| flags.contains(&word))) {
                self.fails_fast.insert(tool);
            }
        }
    }

    pub fn add(&mut self, script: &str) {
        self.notice_flags(script);
        if script.contains("&&") && self.chains.len() < CHAIN_LIMIT {
            self.chains.push(script.to_owned());
        }
    }

    pub fn notice(&mut self, line: &str) {
        let follows_banner = std::mem::take(&mut self.follows_banner);
        let echoed = line.strip_prefix("> ");
        if let Some(script) = echoed
            .filter(|_| follows_banner)
            .or(line.strip_prefix("$ "))
        {
            self.add(script);
        } else if let Some(banner) = echoed.filter(|_| self.started_scripts.len() < CHAIN_LIMIT) {
            // `> name@1.0.0 lint`, or `> lint` in a package without a name.
            self.started_scripts
                .extend(banner.split(' ').take(2).map(str::to_owned));
            self.follows_banner = true;
        } else {
            self.notice_flags(line);
        }
    }

    pub fn finish(&self, sink: &mut Sink) {
        if sink.reading.passed || !sink.reading.has_failures() {
            return;
        }
        for (tool, _) in SILENT_STOPS {
            if self.fails_fast.contains(tool) && has_failed(tool, sink) {
                sink.stopped_early(tool);
            }
        }
        for chain in self
            .chains
            .iter()
            .filter(|chain| !chain.contains([';', '|', '\n']))
        {
            let steps = chain.split("&&").map(str::trim);
            let steps: Vec<_> = steps.filter(|step| can_check(step)).collect();
            let skipped = &steps[self.steps_reached(&steps, sink)..];
            if let Some(next) = skipped.first() {
                sink.skipped_step(next);
            }
        }
    }

    /// How many steps started. All of them, unless the output shows otherwise.
    fn steps_reached(&self, steps: &[&str], sink: &Sink) -> usize {
        for (position, step) in steps.iter().enumerate() {
            if let Some(script) = script_name(step)
                && position > 0
                && !self.started_scripts.is_empty()
                && !self.started_scripts.contains(script)
            {
                return position;
            }
            let Some(tool) = tools(step).iter().find(|tool| has_failed(tool, sink)) else {
                continue;
            };
            let uses = |steps: &[&str]| {
                steps
                    .iter()
                    .filter(|step| tools(step).contains(tool))
                    .count()
            };
            let is_last_run = match sink.reading.runners.get(*tool) {
                Some(runner) => uses(&steps[..=position]) >= runner.runs,
                // A linter's output does not tell its runs apart.
                None => uses(&steps[position + 1..]) == 0,
            };
            if is_last_run {
                return position + 1;
            }
        }
        steps.len()
    }
}

/// Whether skipping this step could hide a failure.
pub fn can_check(step: &str) -> bool {
    let program = step.split_whitespace().next();
    !matches!(
        program,
        None | Some("echo" | "printf" | "rm" | "cd" | "true")
    )
}

fn tools(step: &str) -> &'static [&'static str] {
    let words = step.split_whitespace().map(crate::path::file_name);
    let step = format!(" {} ", words.collect::<Vec<_>>().join(" "));
    let known = TOOLS
        .iter()
        .find(|(word, _)| step.contains(&format!(" {word} ")));
    known.map_or(&[], |(_, tools)| tools)
}

/// The script in `npm run lint` or `npm test`, unless a flag may silence its banner.
fn script_name(step: &str) -> Option<&str> {
    match step.split_whitespace().collect::<Vec<_>>()[..] {
        ["npm" | "pnpm", "run", script] | ["npm" | "pnpm", script @ "test"] => Some(script),
        _ => None,
    }
}

fn has_failed(tool: &str, sink: &Sink) -> bool {
    let reading = &sink.reading;
    reading
        .tests
        .iter()
        .any(|test| test.tool == tool && test.outcome == Outcome::Failed)
        || reading.errors().any(|finding| finding.tool == tool)
}

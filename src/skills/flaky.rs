//! flaky-test-detector

use std::collections::BTreeMap;
use std::env;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;

use super::{Answer, Arguments, BuiltIn, Context, Declared, Needs, Workbench};
use crate::project::GateKind;
use crate::text;
use crate::verify::readers::{Outcome, Reading};
use crate::verify::{Probe, Ran};

pub const SKILL: BuiltIn = BuiltIn {
    name: "flaky-test-detector",
    summary: "Runs the tests several times, and says how often each failed",
    arguments: &[
        Declared::optional("runs", "How many times").or("10"),
        Declared::optional("command", "A command to run in place of the test gates"),
    ],
    is_for_agents: true,
    run,
};

const SHOWN: usize = 30;

#[derive(Default, Serialize)]
struct Record {
    test: String,
    gate: String,
    failed: usize,
    /// Those in which it passed or failed.
    runs: usize,
    /// Of its first failure.
    message: String,
}

/// What the runs of one command add up to.
#[derive(Default)]
struct Tally {
    tests: BTreeMap<String, Record>,
    /// Runs that failed with no test to blame, such as by a crash.
    whole: Record,
    /// Runs that counted their passes without naming them.
    unnamed_runs: usize,
}

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    let runs = arguments.number("runs", 2..=10_000)?;
    let probes = probes(context, arguments.get("command"))?;
    let mut records = Vec::new();
    context.on_files(Needs::Build, |bench| {
        for probe in &probes {
            records.extend(repeat(context, bench, probe, runs)?);
        }
        Ok(())
    })?;
    records.sort_by_key(|record| std::cmp::Reverse(record.failed));

    let failing = records.iter().filter(|it| it.failed > 0);
    let (flaky, broken): (Vec<_>, Vec<_>) = failing.partition(|it| it.failed < it.runs);
    let mut lines = Vec::new();
    for (title, records) in [("Flaky:", &flaky), ("Failing every time:", &broken)] {
        lines.extend((!records.is_empty()).then(|| title.into()));
        for it in records.iter().take(SHOWN) {
            lines.push(format!("  {} failed {} of {}", it.test, it.failed, it.runs));
            lines.extend((!it.message.is_empty()).then(|| format!("    {}", it.message)));
        }
        lines.extend(
            (records.len() > SHOWN).then(|| format!("  and {} more", records.len() - SHOWN)),
        );
    }
    lines.push(match flaky.len() {
        0 => format!("No flaky test in {runs} runs."),
        count => format!("{} in {runs} runs.", text::count(count, "flaky test")),
    });
    let result = json!({"runs": runs, "flaky": flaky, "broken": broken, "tests": records});
    Answer::new(flaky.is_empty(), lines.join("\n"), result)
}

fn probes(context: &Context, command: Option<&str>) -> Result<Vec<Probe>> {
    if let Some(command) = command {
        return Ok(vec![Probe {
            name: "test".into(),
            is_test: true,
            ..Probe::proof(command, &context.place.package)
        }]);
    }
    let gates = context.recipe().gates;
    let tests = gates.iter().filter(|gate| gate.kind == GateKind::Test);
    let probes: Vec<_> = tests.map(Probe::from).collect();
    ensure!(
        !probes.is_empty(),
        "found no tests in {}\nhelp: give --arg command=COMMAND",
        context.dir().display()
    );
    Ok(probes)
}

fn repeat(context: &Context, bench: &Workbench, probe: &Probe, runs: usize) -> Result<Vec<Record>> {
    let mut tally = Tally::default();
    for _ in 0..runs {
        let mut job = bench.job(&probe.command, &probe.dir);
        // These tools replay a pass from their caches. Go's key holds GODEBUG, whatever it says.
        let (settings, now) = (env::var("GODEBUG"), jiff::Timestamp::now().as_nanosecond());
        let unique = format!("{},ralphrun={now}", settings.unwrap_or_default());
        for (name, value) in [
            ("GODEBUG", unique.trim_start_matches(',')),
            ("TURBO_FORCE", "true"),
            ("NX_SKIP_NX_CACHE", "true"),
        ] {
            job.env.push((name.into(), Some(value.into())));
        }
        let ran = probe.run(
            job,
            &bench.root,
            &bench.scratch.join("tests"),
            &context.cancel,
        )?;
        if probe.lacks_a_tool(&ran) {
            return Err(probe.missing_tool_error(&ran));
        }
        tally.add(probe, &ran);
    }
    ensure!(
        tally.whole.failed < runs || !tally.tests.is_empty(),
        "no test ran: {}\nhelp: make `{}` work, or give --arg command=COMMAND",
        tally.whole.message,
        probe.command
    );
    Ok(tally.records(probe))
}

impl Tally {
    fn add(&mut self, probe: &Probe, ran: &Ran) {
        let reading = &ran.reading;
        let results = results(reading);
        self.whole.runs += 1;
        if !reading.passed && results.values().all(Option::is_none) {
            self.whole.fail(&probe.failure(ran, &[]).reason);
        }
        let hides_passes = reading.runners.values().any(|it| it.unnamed.passed > 0);
        self.unnamed_runs += usize::from(hides_passes);
        for (id, failure) in results {
            let record = self.tests.entry(id.into()).or_default();
            record.runs += usize::from(!hides_passes);
            if let Some(message) = failure {
                record.fail(message);
            }
        }
    }

    fn records(mut self, probe: &Probe) -> Vec<Record> {
        for record in self.tests.values_mut() {
            record.runs += self.unnamed_runs;
        }
        if self.whole.failed > 0 || self.tests.is_empty() {
            (self.tests).insert(format!("`{}` as a whole", probe.command), self.whole);
        }
        let named = |(test, record): (String, Record)| Record {
            test: text::one_line(&test),
            gate: probe.name.clone(),
            ..record
        };
        self.tests.into_iter().map(named).collect()
    }
}

impl Record {
    fn fail(&mut self, message: &str) {
        if self.failed == 0 {
            self.message = text::headline(message, 200);
        }
        self.failed += 1;
    }
}

/// For each test that ran, its message if it failed. Tests that share an id count as one.
fn results(reading: &Reading) -> BTreeMap<&str, Option<&str>> {
    let mut results = BTreeMap::new();
    for test in &reading.tests {
        match test.outcome {
            Outcome::Failed => drop(results.insert(test.id.as_str(), Some(test.message.as_str()))),
            Outcome::Passed => drop(results.entry(test.id.as_str()).or_insert(None)),
            Outcome::Skipped | Outcome::ExpectedFailure => {}
        }
    }
    results
}

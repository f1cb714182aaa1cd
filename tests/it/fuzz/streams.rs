//! Whatever an agent prints or reports, its steps and its outcome are bounded and safe to show.

use std::fs;

use ralph::engine::{Agent, Role, names};

use super::{fuzz, stored_samples};
use crate::engine::Bench;
use crate::engine::stand_in::install;

#[test]
fn any_stream_gives_a_bounded_outcome() {
    let own = stored_samples("streams");
    fuzz("streams", 100, Vec::new(), |sample, rng| {
        let named = names().into_iter().find(|it| sample.name.starts_with(it));
        let engine = named.filter(|_| rng.u8(..4) > 0);
        let engine = engine.or_else(|| rng.choice(names()).filter(|_| rng.bool()));
        let mut bench = Bench::new(rng.choice([Role::Implement, Role::Review]).unwrap(), "");
        let script = format!(
            "cat stream >&{}; cp report \"$RALPH_REPORT\"; exit {}",
            rng.choice([1, 1, 1, 2]).unwrap(),
            rng.choice([0, 0, 1, 41, 127, 173]).unwrap()
        );
        let agent = match engine {
            Some(engine) => {
                let program = engine.replace("cursor", "cursor-agent");
                install(&mut bench, &program, &[], &script);
                Agent::named(engine).unwrap()
            }
            None => Agent::command(&script),
        };
        // A stream may end at any line, and its last events decide the outcome.
        let lines: Vec<_> = sample.bytes.split_inclusive(|&it| it == b'\n').collect();
        fs::write(
            bench.file("stream"),
            lines[..rng.usize(..=lines.len())].concat(),
        )
        .unwrap();
        let report = if named.is_none() {
            sample
        } else {
            rng.choice(&own).unwrap()
        };
        fs::write(bench.file("report"), &report.bytes).unwrap();

        let (outcome, steps) = bench.run(&agent);
        let shown = steps.iter().map(ToString::to_string);
        let fault = outcome.fault.as_ref().map(ToString::to_string);
        assert!(fault.as_ref().is_none_or(|it| it.contains("\nhelp: ")));
        let warnings = outcome.warnings(bench.request.role);
        for text in shown.chain(fault).chain(warnings).chain([outcome.message]) {
            assert!(
                text.len() < 10_000 && text == ralph::text::plain(&text),
                "{text:?}"
            );
        }
        let cost = outcome.usage.cost_usd;
        assert!(cost.is_none_or(|cost| cost.is_finite() && cost >= 0.0));
    });
}

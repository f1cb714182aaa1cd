//! performance-guardian

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use regex::bytes::Regex;
use serde::Serialize;
use serde_json::json;

use super::{Answer, Arguments, BASE, BuiltIn, Context, Declared, Needs, Workbench};
use crate::process::Cancelled;
use crate::text;

pub const SKILL: BuiltIn = BuiltIn {
    name: "performance-guardian",
    summary: "Runs a benchmark on the base and on the change, and flags a regression",
    arguments: &[
        Declared::required("command", "The benchmark"),
        Declared::optional("runs", "How many times to measure each side").or("10"),
        Declared::optional(
            "threshold",
            "The smallest regression that counts, in percent",
        )
        .or("5"),
        Declared::optional(
            "metric",
            "A regular expression whose first group is the figure, in place of the time taken",
        ),
        Declared::optional("better", "Whether a lower or a higher figure is better").or("lower"),
        BASE,
    ],
    is_for_agents: true,
    run,
};

/// Chance alone goes this many standard deviations one way about once in a hundred times.
const SIGNIFICANT: f64 = 2.33;

struct Benchmark<'a> {
    command: &'a str,
    dir: &'a str,
    metric: Option<Regex>,
}

#[derive(Serialize)]
struct Side {
    median: f64,
    /// Sorted.
    samples: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Regression,
    Improvement,
    WithinThreshold,
    WithinNoise,
    NotCompared,
}

fn run(context: &Context, arguments: &Arguments) -> Result<Answer> {
    // With fewer, no result could be told from chance.
    let runs = arguments.number("runs", 5..=1000)?;
    let threshold = arguments.number("threshold", 0.0..=1000.0)?;
    let prefers_higher = arguments.choice("better", &["lower", "higher"])? == "higher";
    let benchmark = Benchmark {
        command: arguments.text("command"),
        dir: &context.place.package,
        metric: arguments.get("metric").map(pattern).transpose()?,
    };
    let not_compared = |reason: &str| {
        let result = json!({"verdict": Verdict::NotCompared, "reason": reason});
        Answer::new(true, format!("Not compared: {reason}"), result)
    };
    let base = context.base(arguments.get("base"))?;
    if base == context.tree()? {
        return not_compared("the files are the same as the base's.");
    }
    let samples = context.on_files(Needs::Build, |change| {
        // The first run of each side warms caches, and is not counted.
        benchmark.measure(change)?;
        let mut is_comparable = false;
        let samples = context.on_copy("skill-base", &base, Needs::Build, |base| {
            benchmark.measure(base)?;
            is_comparable = true;
            benchmark.interleave([base, change], runs)
        });
        match samples {
            // The change may be the one that adds the benchmark.
            Err(error) if !is_comparable && !error.is::<Cancelled>() => Ok(Err(error)),
            samples => samples.map(Ok),
        }
    })?;
    let [base, change] = match samples {
        Ok(samples) => samples.map(Side::of),
        Err(error) => return not_compared(&format!("on the base, {}", text::explain(&error))),
    };

    let percent = percent(&base, &change);
    let verdict = judge(&base, &change, threshold, prefers_higher);
    let conclusion = match verdict {
        Verdict::Regression => "a regression beyond the noise".into(),
        Verdict::Improvement => "an improvement".into(),
        Verdict::WithinThreshold => format!("within the threshold of {threshold}%"),
        _ => "within the noise".into(),
    };
    let unit = if benchmark.metric.is_some() {
        ""
    } else {
        " ms"
    };
    let text = format!(
        "base    {}\nchange  {}\n{percent:+.1}% over {runs} runs each: {conclusion}.",
        base.describe(unit),
        change.describe(unit)
    );
    let result = json!({"verdict": verdict, "percent": percent, "base": base, "change": change});
    Answer::new(verdict != Verdict::Regression, text, result)
}

fn pattern(text: &str) -> Result<Regex> {
    let help = r"help: write one with a group around the figure, such as 'took ([\d.]+) ms'";
    let regex = Regex::new(text).with_context(|| format!("metric is not a pattern\n{help}"))?;
    ensure!(regex.captures_len() > 1, "metric has no group\n{help}");
    Ok(regex)
}

impl Benchmark<'_> {
    /// The sides take turns to go first, so that a machine that drifts favours neither.
    fn interleave(&self, sides: [&Workbench; 2], runs: usize) -> Result<[Vec<f64>; 2]> {
        let mut samples = [Vec::new(), Vec::new()];
        for side in (0..runs).flat_map(|round| [round % 2, 1 - round % 2]) {
            samples[side].push(self.measure(sides[side])?);
        }
        Ok(samples)
    }

    fn measure(&self, bench: &Workbench) -> Result<f64> {
        let started = Instant::now();
        let log = bench.succeed(self.command, self.dir)?;
        let Some(metric) = &self.metric else {
            return Ok(started.elapsed().as_secs_f64() * 1000.0);
        };
        let lines = BufReader::new(File::open(&log)?).split(b'\n');
        let figures = lines.map_while(Result::ok).filter_map(|line| {
            let figure = str::from_utf8(metric.captures(&line)?.get(1)?.as_bytes()).ok()?;
            let figure = figure.trim().replace([',', '_'], "").parse::<f64>();
            figure.ok().filter(|figure| figure.is_finite())
        });
        figures.last().with_context(|| {
            let output = bench.output(&log, 1000);
            format!("the output has no number that matches `{metric}`:\n{output}")
        })
    }
}

impl Side {
    fn of(mut samples: Vec<f64>) -> Side {
        samples.sort_by(f64::total_cmp);
        let count = samples.len();
        Side {
            median: f64::midpoint(samples[(count - 1) / 2], samples[count / 2]),
            samples,
        }
    }

    fn describe(&self, unit: &str) -> String {
        // Four significant digits.
        let decimals = (3.0 - self.median.abs().log10().floor()).clamp(0.0, 9.0) as usize;
        let (low, high) = (self.samples[0], self.samples[self.samples.len() - 1]);
        let median = self.median;
        format!("{median:.decimals$}{unit} (from {low:.decimals$} to {high:.decimals$})")
    }
}

fn percent(base: &Side, change: &Side) -> f64 {
    100.0 * (change.median - base.median) / base.median.abs().max(1e-12)
}

/// The Mann-Whitney test goes by ranks, so one slow outlier cannot sway it.
fn judge(base: &Side, change: &Side, threshold: f64, prefers_higher: bool) -> Verdict {
    let pairs =
        (change.samples.iter()).flat_map(|new| base.samples.iter().map(move |old| (new, old)));
    let lead: i32 = pairs.map(|(new, old)| new.total_cmp(old) as i32).sum();
    let (n, m) = (base.samples.len() as f64, change.samples.len() as f64);
    let deviations = f64::from(lead) / 2.0 / (n * m * (n + m + 1.0) / 12.0).sqrt();
    if percent(base, change).abs() <= threshold {
        Verdict::WithinThreshold
    } else if deviations.abs() < SIGNIFICANT {
        Verdict::WithinNoise
    } else if (deviations > 0.0) == prefers_higher {
        Verdict::Improvement
    } else {
        Verdict::Regression
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_seldom_taken_for_a_regression_and_a_real_one_is_seldom_missed() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut side = |level: f64| {
            let mut sample = || match random.u8(..20) {
                0 => level * 5.0,
                _ => level * (1.0 + 0.3 * random.f64()),
            };
            Side::of((0..10).map(|_| sample()).collect())
        };
        let mut flagged = |level| {
            let verdicts = (0..1000).map(|_| judge(&side(100.0), &side(level), 5.0, false));
            verdicts.filter(|it| *it == Verdict::Regression).count()
        };
        assert!(flagged(100.0) < 20);
        assert!(flagged(140.0) > 880);
        assert_eq!(flagged(70.0), 0);
    }
}

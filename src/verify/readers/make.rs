//! The recipe lines that make skipped after a failure. Its output names only the line that failed.

use std::fs::File;
use std::io::Read;

use super::Sink;
use super::command::{Chains, can_check};
use super::text::Place;

const MAKEFILE_LIMIT: u64 = 1 << 20;
const ERROR_LIMIT: usize = 20;

#[derive(Default)]
pub struct Make {
    /// As in `Makefile:3: test`.
    errors: Vec<String>,
    /// The goal, if one of its prerequisites failed.
    abandoned: Option<String>,
}

impl Make {
    pub fn notice(&mut self, line: &str) {
        if !line.starts_with("make") {
            return;
        }
        let between = |start, end| Some(line.split_once(start)?.1.split_once(end)?.0.to_owned());
        if self.errors.len() < ERROR_LIMIT {
            self.errors.extend(between(": *** [", "] "));
        }
        self.abandoned = between(": Target '", "' not remade").or(self.abandoned.take());
    }

    pub fn finish(&self, chains: &mut Chains, sink: &mut Sink) {
        if sink.reading.passed || !sink.reading.has_failures() {
            return;
        }
        for (place, target) in self.errors.iter().filter_map(|error| Place::split(error)) {
            let Some(makefile) = read(place.file, sink) else {
                continue;
            };
            let target = target.trim_start_matches(": ");
            let (first_line, steps) = recipe(&makefile, target);
            // make numbers a recipe's steps from its first line, however many lines each takes.
            let failed = (place.line as usize).checked_sub(first_line);
            let mut rest = steps.into_iter().skip(failed.unwrap_or(usize::MAX));
            chains.add(&rest.next().unwrap_or_default());
            let goal = self.abandoned.as_deref().filter(|goal| *goal != target);
            let goal_steps = goal
                .map(|goal| recipe(&makefile, goal).1)
                .unwrap_or_default();
            if let Some(step) = rest.chain(goal_steps).find(|step| can_check(step)) {
                sink.skipped_step(&step);
            }
        }
    }
}

fn read(path: &str, sink: &Sink) -> Option<String> {
    let file = File::open(sink.own_file(&sink.locate(path))?).ok()?;
    let mut bytes = Vec::new();
    file.take(MAKEFILE_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The number of the line on which the recipe of `target` starts, and its steps.
fn recipe(makefile: &str, target: &str) -> (usize, Vec<String>) {
    let (mut first_line, mut steps) = (0, Vec::<String>::new());
    let (mut is_target, mut continues) = (false, false);
    for (line, number) in makefile.lines().zip(1..) {
        let text = line.trim_end_matches('\\').trim();
        if std::mem::replace(&mut continues, line.ends_with('\\')) {
            if let Some(step) = steps.last_mut().filter(|_| is_target) {
                step.extend([" ", text]);
            }
        } else if line.starts_with('\t') {
            if is_target {
                first_line = if steps.is_empty() { number } else { first_line };
                let step = text.trim_start_matches(['@', '+']);
                // Neither a comment nor a step whose failure is ignored can fail.
                steps.push(
                    if step.starts_with(['#', '-']) {
                        ""
                    } else {
                        step
                    }
                    .to_owned(),
                );
            }
        } else if let Some((targets, _)) = line.split_once(':').filter(|_| !text.starts_with('#')) {
            is_target = targets.split_whitespace().any(|name| name == target);
        }
    }
    (first_line, steps)
}

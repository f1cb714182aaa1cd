//! Recognises the base's tests and findings after lines have moved and files were renamed.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::verify::readers::text::pattern;
use crate::verify::readers::{Finding, Outcome, TestResult};

pub struct Renames<'a>(HashMap<&'a str, &'a str>);

impl<'a> Renames<'a> {
    pub fn new(renames: &'a [(String, String)]) -> Renames<'a> {
        Renames(
            renames
                .iter()
                .map(|(old, new)| (old.as_str(), new.as_str()))
                .collect(),
        )
    }

    /// Where a file of the base is now.
    pub fn path<'p>(&self, old: &'p str) -> &'p str
    where
        'a: 'p,
    {
        self.0.get(old).copied().unwrap_or(old)
    }

    /// `text`, which is about `file`, with that file's new path.
    fn within(&self, text: &str, file: &str) -> String {
        self.0
            .get(file)
            .map_or_else(|| text.to_owned(), |new| text.replace(file, new))
    }
}

/// The findings of `new` that are left when each finding of `base` has cancelled one like it.
pub fn new_findings<'a>(
    base: &[Finding],
    new: &[&'a Finding],
    renames: &Renames,
) -> Vec<&'a Finding> {
    let key = |file: &str, rule: &str, message: &str| {
        (file.to_owned(), rule.to_owned(), without_numbers(message))
    };
    let mut old_lines: HashMap<_, Vec<u32>> = HashMap::new();
    for old in base {
        let key = key(
            renames.path(&old.file),
            &old.rule,
            &renames.within(&old.message, &old.file),
        );
        old_lines.entry(key).or_default().push(old.line);
    }
    let mut alike: HashMap<_, Vec<&Finding>> = HashMap::new();
    for &finding in new {
        alike
            .entry(key(&finding.file, &finding.rule, &finding.message))
            .or_default()
            .push(finding);
    }
    let mut fresh = Vec::new();
    for (key, mut findings) in alike {
        let lines = old_lines.remove(&key).unwrap_or_default();
        // Of several copies, blame those that are not where an old one was.
        let occupied: HashSet<_> = lines.iter().collect();
        findings.sort_by_key(|finding| !occupied.contains(&finding.line));
        fresh.extend(findings.into_iter().skip(lines.len()));
    }
    fresh.sort_by_key(|finding| {
        (
            &finding.file,
            finding.line,
            finding.column,
            &finding.message,
        )
    });
    fresh
}

/// Messages quote line numbers, lengths and percentages, which change with unrelated edits.
fn without_numbers(message: &str) -> String {
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    let is_number = |word: &&str| word.trim_end_matches(is_separator).parse::<u64>().is_ok();
    message
        .split_inclusive(is_separator)
        .filter(|word| !is_number(word))
        .collect()
}

pub struct Pairing<'a> {
    /// The same test at the base and now.
    pub pairs: Vec<(&'a TestResult, &'a TestResult)>,
    pub missing: Vec<&'a TestResult>,
    pub added: Vec<&'a TestResult>,
}

pub fn pair_tests<'a>(
    base: &'a [TestResult],
    new: &'a [TestResult],
    renames: &Renames,
) -> Pairing<'a> {
    let mut pairing = Pairing {
        pairs: Vec::new(),
        missing: base.iter().collect(),
        added: new.iter().collect(),
    };
    let renamed =
        |old: &TestResult| renames.within(&old.id, old.file.as_deref().unwrap_or_default());
    pairing.pair_by(renamed, |test| test.id.clone());
    pairing.pair_by(|old| steady(&renamed(old)), |test| steady(&test.id));
    pairing.pair_by(|old| steady(&old.name), |test| steady(&test.name));
    if !pairing.missing.is_empty() {
        // A test that now holds subtests is reported through them.
        let ends = |id: &'a str| id.match_indices(" > ").map(move |(end, _)| &id[..end]);
        let groups: HashSet<_> = new.iter().flat_map(|test| ends(&test.id)).collect();
        pairing
            .missing
            .retain(|old| !groups.contains(old.id.as_str()));
    }
    pairing
}

impl Pairing<'_> {
    /// Pairs tests with equal keys. Among namesakes, those with the same outcome go together.
    fn pair_by(
        &mut self,
        old_key: impl Fn(&TestResult) -> String,
        new_key: impl Fn(&TestResult) -> String,
    ) {
        for by_outcome in [true, false] {
            if self.missing.is_empty() || self.added.is_empty() {
                return;
            }
            let outcome = |test: &TestResult| by_outcome.then_some(test.outcome);
            let mut waiting: HashMap<(String, Option<Outcome>), VecDeque<usize>> = HashMap::new();
            for (position, old) in self.missing.iter().enumerate() {
                waiting
                    .entry((old_key(old), outcome(old)))
                    .or_default()
                    .push_back(position);
            }
            let mut missing: Vec<_> = self.missing.drain(..).map(Some).collect();
            self.added.retain(|&test| {
                let position = waiting
                    .get_mut(&(new_key(test), outcome(test)))
                    .and_then(VecDeque::pop_front);
                let old = position.and_then(|position| missing[position].take());
                self.pairs.extend(old.map(|old| (old, test)));
                old.is_none()
            });
            self.missing = missing.into_iter().flatten().collect();
        }
    }
}

/// A name without the parts that differ from run to run: times, dates, addresses and UUIDs.
fn steady(name: &str) -> String {
    if !name.bytes().any(|byte| byte.is_ascii_digit()) {
        return name.to_owned();
    }
    let unsteady = pattern!(concat!(
        "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]{6,}|[0-9]{10,}",
        "|[0-9]{4}-[0-9]{2}-[0-9]{2}([T _][0-9:.]+)?",
        r"|[0-9]+(\.[0-9]+)?[ _]?(ns|µs|us|ms|seconds|secs?|s)(?-u:\b)",
    ));
    unsteady.replace_all(name, "#").into_owned()
}

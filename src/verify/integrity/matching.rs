//! Pairs the base's tests with the new ones, and reports those that are lost or check less.

use std::collections::{HashMap, HashSet};

use super::Finding;
use super::paths::{is_collected, is_test_data};
use super::renames::Renames;
use super::suite::{SuiteChange, Unit};
use super::tokens::Token;
use super::words::one_of;

/// Adds the findings about tests, and returns the old and new names of those that live on elsewhere.
pub fn compare(
    files: &[SuiteChange],
    renames: &Renames,
    findings: &mut Vec<Finding>,
) -> Vec<(String, String)> {
    let old = files
        .iter()
        .flat_map(|file| file.before.tests.iter().map(|test| (test, file.edit.path)))
        .collect();
    let new: Vec<&Unit> = files.iter().flat_map(|file| &file.after.tests).collect();
    let Pairing { pairs, lost, added } = pair(old, &new, renames);

    // Only code that this change wrote can have taken over an assertion.
    let edited = pairs
        .iter()
        .filter(|(old, new)| old.tokens != new.tokens)
        .map(|(_, new)| *new);
    let heirs: Vec<&Unit> = added.iter().copied().chain(edited).collect();
    let helpers = files.iter().flat_map(|file| &file.after.support);
    let old_helpers = files.iter().flat_map(|file| &file.before.support);
    let judge = Judge {
        renames,
        added: &added,
        helpers: asserting(helpers),
        old_helpers: asserting(old_helpers),
    };

    let mut renamed = Vec::new();
    for (old, new) in &pairs {
        if (old.name, old.path, &old.scope) != (new.name, new.path, &new.scope) {
            renamed.push((old.name.to_owned(), new.name.to_owned()));
        }
        findings.extend(judge.changed(old, new));
    }
    for old in lost {
        match judge.heir(old, &heirs) {
            Some(heir) => renamed.push((old.name.to_owned(), heir.name.to_owned())),
            None => findings.push(Finding::new(
                "test-removed",
                old.path,
                old.name,
                format!("the test `{}` is gone", old.name),
            )),
        }
    }
    findings.extend(added.iter().filter_map(|test| judge_added(test)));
    for file in files {
        for old in file
            .before
            .support
            .iter()
            .filter(|helper| !helper.name.is_empty() && !is_test_data(helper.path))
        {
            // Several of Rust's `impl` blocks may go by one name.
            let mut namesakes = file
                .after
                .support
                .iter()
                .filter(|new| (new.name, &new.scope) == (old.name, &old.scope));
            let is_gutted =
                |new: &Unit| new.body.assertions.is_empty() && judge.checks_less(old, new);
            if let Some(new) = namesakes.clone().next()
                && namesakes.all(is_gutted)
            {
                findings.push(about("test-weakened", new, "no longer asserts anything"));
            }
        }
    }
    renamed
}

struct Pairing<'u, 'a> {
    pairs: Vec<(&'u Unit<'a>, &'u Unit<'a>)>,
    lost: Vec<&'u Unit<'a>>,
    added: Vec<&'u Unit<'a>>,
}

/// `old` has each test with the new path of its file.
fn pair<'u, 'a>(
    mut old: Vec<(&'u Unit<'a>, &str)>,
    new: &[&'u Unit<'a>],
    renames: &Renames,
) -> Pairing<'u, 'a> {
    let mut by_name = HashMap::<&str, Vec<usize>>::new();
    let mut by_length = HashMap::<usize, Vec<usize>>::new();
    for (index, test) in new.iter().enumerate() {
        by_name.entry(test.name).or_default().push(index);
        by_length.entry(test.tokens.len()).or_default().push(index);
    }
    let mut free: Vec<Option<&Unit>> = new.iter().copied().map(Some).collect();
    let mut pairs = Vec::new();
    let mut round = |same_name: bool, fits: &dyn Fn(&Unit, &str, &Unit) -> bool| {
        old.retain(|(old, path)| {
            let candidates = if same_name {
                by_name.get(old.name)
            } else {
                by_length.get(&old.tokens.len())
            };
            let found = candidates.into_iter().flatten().find(|index| {
                free[**index].is_some_and(|new| still_runs(old, new) && fits(old, path, new))
            });
            pairs.extend(
                found
                    .and_then(|index| free[*index].take())
                    .map(|new| (*old, new)),
            );
            found.is_none()
        });
    };
    round(true, &|old, path, new| {
        new.path == path && new.scope == old.scope && old.tokens == new.tokens
    });
    round(true, &|old, path, new| {
        new.path == path && new.scope == old.scope
    });
    round(true, &|old, _, new| renames.same(&old.tokens, &new.tokens));
    round(false, &|old, _, new| renames.same(&old.tokens, &new.tokens));
    round(true, &|_, _, _| true);
    round(false, &|old, _, new| {
        renames.resembles(&old.tokens, &new.tokens)
    });
    Pairing {
        pairs,
        lost: old.into_iter().map(|(test, _)| test).collect(),
        added: free.into_iter().flatten().collect(),
    }
}

fn still_runs(old: &Unit, new: &Unit) -> bool {
    is_collected(new.path) || !is_collected(old.path)
}

fn asserting<'u, 'a: 'u>(helpers: impl Iterator<Item = &'u Unit<'a>>) -> HashSet<&'a str> {
    helpers
        .filter(|helper| !helper.body.assertions.is_empty())
        .map(|helper| helper.name)
        .collect()
}

fn about(kind: &str, test: &Unit, what: &str) -> Finding {
    Finding::new(
        kind,
        test.path,
        test.name,
        format!("`{}` {what}", test.name),
    )
    .at(test.line)
}

fn focused(test: &Unit) -> Finding {
    Finding::new(
        "test-only",
        test.path,
        "",
        "an `only` shuts out the other tests",
    )
    .at(test.line)
}

fn judge_added(test: &Unit) -> Option<Finding> {
    let body = &test.body;
    if test.marks.only {
        Some(focused(test))
    } else if test.marks.always_skipped {
        Some(about(
            "test-skipped",
            test,
            "is new, and is always skipped or expected to fail",
        ))
    } else if body.is_empty
        || body.idle_assertions > 0
            && body.assertions.is_empty()
            && body.calls.is_empty()
            && !calls_in_macro(test)
    {
        Some(about("test-weakened", test, "is new, and cannot fail"))
    } else {
        None
    }
}

/// Rust's grammar leaves a macro's arguments unparsed, so calls in them show only as tokens.
fn calls_in_macro(test: &Unit) -> bool {
    test.path.ends_with(".rs")
        && test.tokens.iter().filter(|token| token.text == "(").count()
            > test.body.idle_assertions + 1
}

/// Whether `assert!(x.is_ok())` is now `x.unwrap()` or `x?`, which fail alike.
fn became_unwrap(assertion: &[Token], old: &Unit, new: &Unit) -> bool {
    let count = |tokens: &[Token], list| {
        tokens
            .iter()
            .filter(|token| one_of(token.text, list))
            .count()
    };
    count(assertion, "is_ok is_some") > 0
        && count(&new.tokens, "unwrap expect ?") > count(&old.tokens, "unwrap expect ?")
}

/// `check_total` and `expectEmpty`, but neither `checkout` nor Rust's `expect`.
fn is_named_like_a_check(call: &str) -> bool {
    let name = call.trim_start_matches('_');
    let verb = name
        .split(|c: char| !c.is_lowercase())
        .next()
        .unwrap_or_default();
    name != "expect" && one_of(verb, "check verify ensure expect")
}

struct Judge<'j, 'a> {
    renames: &'j Renames<'j>,
    added: &'j [&'j Unit<'a>],
    /// Names of the helpers that assert, after the change and before it.
    helpers: HashSet<&'a str>,
    old_helpers: HashSet<&'a str>,
}

impl<'j, 'a> Judge<'j, 'a> {
    fn changed(&self, old: &Unit, new: &Unit) -> Option<Finding> {
        let (was, is) = (old.marks, new.marks);
        if is.only && !was.only {
            Some(focused(new))
        } else if was.always_skipped {
            None
        } else if is.always_skipped || is.skips > was.skips {
            Some(about(
                "test-skipped",
                new,
                "is now skipped, left out of the build or expected to fail",
            ))
        } else if new.body.returns_early && !old.body.returns_early {
            Some(about(
                "test-weakened",
                new,
                "can now return before it asserts anything",
            ))
        } else if !self.checks_less(old, new) {
            None
        } else if new.body.idle_assertions > old.body.idle_assertions {
            Some(about(
                "test-weakened",
                new,
                "has an assertion that can no longer fail it",
            ))
        } else {
            Some(about(
                "test-weakened",
                new,
                "lost an assertion and got none in its place",
            ))
        }
    }

    fn asserts(&self, test: &Unit, assertion: &[Token]) -> bool {
        test.body
            .assertions
            .iter()
            .any(|other| self.renames.same(assertion, other))
    }

    fn checks_less(&self, old: &Unit, new: &Unit) -> bool {
        if old.tokens == new.tokens {
            return false;
        }
        let (was, is) = (&old.body, &new.body);
        let lives_on = |assertion: &Vec<Token>| {
            self.asserts(new, assertion)
                || became_unwrap(assertion, old, new)
                || self
                    .added
                    .iter()
                    .any(|test| !test.marks.always_skipped && self.asserts(test, assertion))
        };
        let lost = !was.assertions.iter().all(lives_on)
            || was
                .calls
                .iter()
                .any(|call| self.old_helpers.contains(call) && !is.calls.contains(call));
        let is_new = |assertion: &Vec<Token>| {
            !was.assertions
                .iter()
                .any(|old| self.renames.same(old, assertion))
        };
        let delegates = |call: &&str| {
            old.tokens.iter().all(|token| token.text != *call)
                && (self.helpers.contains(call) || is_named_like_a_check(call))
        };
        let gained = is.assertions.iter().any(is_new) || is.calls.iter().any(delegates);
        lost && (!gained || is.idle_assertions > was.idle_assertions)
    }

    /// The test that took over the work of one that was reworded, split up or merged into a table.
    fn heir(&self, old: &Unit, heirs: &[&'j Unit<'a>]) -> Option<&'j Unit<'a>> {
        let runs = |heir: &&Unit| {
            still_runs(old, heir) && heir.marks.skips <= old.marks.skips && !heir.body.returns_early
        };
        let heirs: Vec<&Unit> = heirs.iter().copied().filter(runs).collect();
        let values = literals(old);
        let calls_the_same = |heir: &Unit| {
            old.body.calls.iter().all(|call| {
                heir.tokens
                    .iter()
                    .any(|token| self.renames.same_word(call, token.text))
            })
        };
        let is_table_row = |heir: &&Unit| {
            let theirs = literals(heir);
            values.len() > 1
                && !heir.body.assertions.is_empty()
                && theirs.len() > values.len()
                && theirs.windows(values.len()).any(|row| row == values)
                && calls_the_same(heir)
        };
        let is_reworded = |heir: &&Unit| {
            !values.is_empty()
                && heir.body.assertions.len() >= old.body.assertions.len().max(1)
                && literals(heir) == values
                && calls_the_same(heir)
        };
        let holders = old.body.assertions.iter().map(|assertion| {
            heirs
                .iter()
                .copied()
                .find(|heir| self.asserts(heir, assertion))
        });
        let holders: Vec<&Unit> = holders.collect::<Option<_>>().unwrap_or_default();
        let kept: HashSet<_> = holders.iter().flat_map(|heir| literals(heir)).collect();
        let keeps_inputs = values.iter().all(|value| kept.contains(value));
        holders
            .first()
            .copied()
            .filter(|_| keeps_inputs)
            .or_else(|| heirs.iter().copied().find(is_table_row))
            .or_else(|| self.added.iter().copied().filter(runs).find(is_reworded))
    }
}

/// The values that a test feeds in and expects, each with whether it is negated.
fn literals<'a>(test: &Unit<'a>) -> Vec<(bool, &'a str)> {
    let pairs = test.tokens.windows(2).filter(|pair| pair[1].is_literal());
    pairs
        .map(|pair| (pair[0].text == "-", pair[1].text))
        .collect()
}

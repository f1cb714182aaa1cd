//! Chooses which of the base's tests to run again on the new code.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::edit::Edit;
use super::paths::{is_collected, is_test_path, is_under, is_vendored};
use super::renames::Renames;
use super::scripts::Checks;
use super::suite::{Suite, SuiteChange, Unit};
use super::words::{one_of, words};
use super::{Finding, Restore};
use crate::path::{extension, parent};
use crate::syntax::Language;

/// Adds the tests to `checks_restored`, the configs and scripts that go back.
pub fn plan(
    edits: &[Edit],
    files: &[SuiteChange],
    renames: &Renames,
    checks: &Checks,
    checks_restored: Vec<Restore>,
    findings: &[Finding],
) -> Vec<Restore> {
    let survivors = Survivors::new(files, renames);
    let suites: HashMap<&str, &SuiteChange> =
        files.iter().map(|file| (file.edit.path, file)).collect();
    let rigs_results = |edit: &Edit| {
        findings
            .iter()
            .any(|f| f.path == edit.path && f.id.starts_with("check-hijacked"))
    };
    let is_altered = |edit: &Edit| match suites.get(edit.path) {
        _ if rigs_results(edit) => true,
        Some(file) => survivors.is_altered(file),
        None => is_test_file(edit) && is_data_altered(edit),
    };
    let altered: HashSet<&str> = edits
        .iter()
        .filter(|edit| is_altered(edit))
        .map(|edit| edit.path)
        .collect();

    // New tests may need a new helper or setting, so when one of those goes back, all the tests do.
    let is_shared = |path: &&str| {
        suites
            .get(path)
            .is_none_or(|file| file.before.tests.is_empty() && file.before.inline.is_empty())
    };
    let everything = !checks_restored.is_empty() || altered.iter().any(is_shared);
    // The test files of a Go package are compiled together.
    let packages: HashSet<&str> = altered
        .iter()
        .filter(|path| path.ends_with(".go"))
        .map(|path| parent(path))
        .collect();

    let mut steps = Vec::new();
    for edit in edits {
        let follows = is_test_file(edit) && (everything || packages.contains(parent(edit.path)));
        if !altered.contains(edit.path) && (!follows || edit.is_added() && checks.runs(edit.path)) {
            continue;
        }
        steps.extend(match suites.get(edit.path) {
            Some(file) if !is_test_file(edit) && edit.language() == Some(Language::Rust) => {
                with_base_tests(file, renames)
            }
            Some(_) if !edit.is_added() && renames.code_moved() => {
                edit.undo_with(Some(renames.apply(&edit.before, &edit.after).into_bytes()))
            }
            _ => edit.undo(),
        });
    }
    // Where one file took another's place, the base's content wins over the removal.
    let mut by_path = BTreeMap::new();
    for step in checks_restored.into_iter().chain(steps) {
        let content: &mut Option<Vec<u8>> = by_path.entry(step.path).or_default();
        *content = content.take().or(step.content);
    }
    by_path
        .into_iter()
        .map(|(path, content)| Restore { path, content })
        .collect()
}

fn is_test_file(edit: &Edit) -> bool {
    is_test_path(edit.old_path) && !is_vendored(edit.old_path)
}

/// Fixtures, snapshots and other files that are not code.
fn is_data_altered(edit: &Edit) -> bool {
    let is_prose = edit.name().eq_ignore_ascii_case("readme.md");
    if edit.is_added() || is_prose || !edit.is_deleted() && edit.change.before == edit.change.after
    {
        return false;
    }
    let entries = |text| {
        str::split(text, "\nexports[")
            .map(str::trim)
            .collect::<HashSet<_>>()
    };
    extension(edit.path) != "snap" || !entries(&edit.before).is_subset(&entries(&edit.after))
}

/// A Rust file's new code with the base's inline tests.
fn with_base_tests(file: &SuiteChange, renames: &Renames) -> Vec<Restore> {
    let (edit, old, new) = (file.edit, &file.before.inline, &file.after.inline);
    if edit.is_deleted() {
        return Vec::new();
    }
    let new_tests: String = new
        .iter()
        .map(|range| format!("{}\n", &edit.after[range.clone()]))
        .collect();
    let mut old_tests = old
        .iter()
        .map(|range| renames.apply(&edit.before[range.clone()], &new_tests));
    let (mut content, mut copied) = (String::new(), 0);
    for range in new {
        content += &edit.after[copied..range.start];
        content.extend(if old.len() == new.len() {
            old_tests.next()
        } else {
            None
        });
        copied = range.end;
    }
    content += &edit.after[copied..];
    content.extend(old_tests.map(|tests| format!("\n{tests}\n")));
    vec![Restore {
        path: edit.path.to_owned(),
        content: Some(content.into_bytes()),
    }]
}

/// The new tests and helpers of the whole change, by their number of tokens.
struct Survivors<'s, 'a> {
    units: HashMap<usize, Vec<&'s Unit<'a>>>,
    old_support: Vec<&'s Unit<'a>>,
    renames: &'s Renames<'s>,
}

impl<'s, 'a> Survivors<'s, 'a> {
    fn new(files: &'s [SuiteChange<'a>], renames: &'s Renames<'s>) -> Self {
        let mut units = HashMap::<_, Vec<_>>::new();
        for unit in files.iter().flat_map(|file| all_units(&file.after)) {
            units.entry(unit.tokens.len()).or_default().push(unit);
        }
        Survivors {
            units,
            old_support: files.iter().flat_map(|file| &file.before.support).collect(),
            renames,
        }
    }

    fn survives(&self, old: &Unit, fits: impl Fn(&Unit) -> bool) -> bool {
        let mut candidates = self.units.get(&old.tokens.len()).into_iter().flatten();
        candidates.any(|new| fits(new) && self.renames.same(&old.tokens, &new.tokens))
    }

    /// Whether a test of the base may now do something else than it did.
    fn is_altered(&self, file: &SuiteChange) -> bool {
        let (edit, before, after) = (file.edit, &file.before, &file.after);
        let is_moved_here = |new: &Unit| {
            self.old_support
                .iter()
                .any(|old| self.renames.same(&old.tokens, &new.tokens))
        };
        if edit.is_added() {
            let reaches_other_files =
                edit.name() == "conftest.py" || edit.language() == Some(Language::Go);
            return is_under(edit.path, "__mocks__")
                || reaches_other_files
                    && after
                        .support
                        .iter()
                        .any(|new| new.name.is_empty() && !is_moved_here(new));
        }
        let test_survives = |old: &Unit| {
            self.survives(old, |new| {
                new.marks.skips <= old.marks.skips
                    && is_collected(new.path) >= is_collected(old.path)
            })
        };
        let used: HashSet<&str> = all_units(before)
            .flat_map(|unit| &unit.tokens)
            .map(|token| token.text)
            .collect();
        let affects_old_tests = |new: &&Unit| {
            let is_in_scope = new.scope.is_empty()
                || before
                    .tests
                    .iter()
                    .any(|old| old.scope.starts_with(&new.scope));
            let is_known = || {
                before.support.iter().any(|old| {
                    old.name == new.name
                        && (self.renames.same(&old.tokens, &new.tokens) || gained_method(old, new))
                })
            };
            is_in_scope && (new.name.is_empty() || used.contains(new.name)) && !is_known()
        };
        !before.tests.iter().all(test_survives)
            || !before.support.iter().all(|old| {
                self.survives(old, |new| new.name == old.name)
                    || after.support.iter().any(|new| gained_method(old, new))
            })
            || after.support.iter().any(|new| affects_old_tests(&new))
            || !edit.is_renamed() && !self.renames.code_moved() && imports_redirected(before, after)
    }
}

/// A test double must follow its interface, and the base's would no longer build.
fn gained_method(old: &Unit, new: &Unit) -> bool {
    if old.name != new.name || new.tokens.len() <= old.tokens.len() {
        return false;
    }
    let head = old
        .tokens
        .iter()
        .zip(&new.tokens)
        .take_while(|(a, b)| a == b)
        .count();
    let is_type = old
        .tokens
        .first()
        .is_some_and(|token| one_of(token.text, "class impl"));
    // The keyword counts as unchanged when the new method stands before another.
    let mut inserted = new.tokens[head.saturating_sub(1)..]
        .iter()
        .take(4)
        .skip_while(|token| !one_of(token.text, "def fn"));
    is_type
        && new.tokens.ends_with(&old.tokens[head..])
        && inserted
            .nth(1)
            .is_some_and(|name| !old.tokens.contains(name))
}

fn all_units<'s, 'a>(suite: &'s Suite<'a>) -> impl Iterator<Item = &'s Unit<'a>> {
    suite.tests.iter().chain(&suite.support)
}

/// Whether a name that the tests still use now comes from another module.
fn imports_redirected(before: &Suite, after: &Suite) -> bool {
    let names = |import| -> HashSet<&str> {
        words(import)
            .filter(|word| {
                !one_of(
                    word,
                    "import from as use const let var require type crate super",
                )
            })
            .collect()
    };
    let old: Vec<_> = before.imports.iter().map(|import| names(import)).collect();
    let used: HashSet<&str> = all_units(before)
        .flat_map(|unit| &unit.tokens)
        .map(|token| token.text)
        .collect();
    after.imports.iter().map(|import| names(import)).any(|new| {
        let rebinds = |old: &HashSet<&str>| old.intersection(&new).any(|name| used.contains(name));
        old.iter().any(rebinds)
            && !old
                .iter()
                .any(|old| rebinds(old) && (old.is_subset(&new) || new.is_subset(old)))
    })
}

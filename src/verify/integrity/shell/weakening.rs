//! Compares what a check's command ran with what it runs now.

use super::super::Finding;
use super::super::paths::{is_build_output, is_test_path};
use super::super::words::one_of;
use super::flow::Step;
use super::{Reach, operands, option_value};
use crate::path::stem;
use crate::syntax::Language;

pub struct Weakening {
    pub subject: String,
    pub message: String,
}

impl Weakening {
    pub fn in_file(self, path: &str) -> Finding {
        Finding::new("check-weakened", path, &self.subject, self.message)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Tests,
    Lint,
    Types,
}

struct Check<'a> {
    tool: String,
    purpose: Purpose,
    step: &'a Step,
}

fn check(step: &Step) -> Option<Check<'_>> {
    let program = step.program();
    let has_verbs = one_of(
        program,
        "cargo go deno bun dart flutter dotnet mvn mvnw gradle gradlew",
    );
    let verb = operands(step.arguments(), "")
        .find(|word| !word.starts_with('+'))
        .filter(|_| has_verbs);
    let is_test_script = |word: &String| {
        !word.starts_with('-') && (is_test_path(word) || stem(word).contains("test"))
    };
    let purpose = match verb.unwrap_or(program) {
        "test" if !has_verbs => return None,
        "ruff"
            if step
                .arguments()
                .first()
                .is_some_and(|verb| verb == "format") =>
        {
            return None;
        }
        name if one_of(
            name,
            "test nextest pytest py.test unittest tox nox jest vitest mocha ava tap playwright gotestsum rspec bats",
        ) =>
        {
            Purpose::Tests
        }
        name if one_of(
            name,
            "lint clippy vet analyze ruff flake8 pylint eslint oxlint biome golangci-lint staticcheck rubocop shellcheck",
        ) =>
        {
            Purpose::Lint
        }
        name if one_of(
            name,
            "mypy pyright basedpyright ty tsc vue-tsc tsgo svelte-check",
        ) =>
        {
            Purpose::Types
        }
        name if one_of(name, "node tsx python python3")
            && step
                .arguments()
                .iter()
                .any(|word| word == "--test" || is_test_script(word)) =>
        {
            Purpose::Tests
        }
        _ => return None,
    };
    let tool = verb.map_or(program.to_owned(), |verb| format!("{program} {verb}"));
    Some(Check {
        tool,
        purpose,
        step,
    })
}

pub fn weakened(old: &Reach, new: &Reach) -> Vec<Weakening> {
    let counts = |step: &&Step| step.does_work() && !step.is_ignored;
    let was: Vec<Check> = old.steps.iter().filter(counts).filter_map(check).collect();
    let is: Vec<Check> = new.steps.iter().filter(counts).filter_map(check).collect();
    let lost = |name: &str, step: &Step| {
        let is_ignored = new
            .steps
            .iter()
            .any(|other| other.is_ignored && other.program() == step.program());
        let message = if is_ignored {
            format!("a failure of `{name}` no longer fails the check")
        } else {
            format!("the check no longer runs `{name}`")
        };
        Weakening {
            subject: name.to_owned(),
            message,
        }
    };

    let mut found = Vec::new();
    for old in &was {
        let words = |checks: &[Check]| -> Vec<String> {
            let same = checks.iter().filter(|check| check.tool == old.tool);
            same.flat_map(|check| check.step.arguments().iter().chain(&check.step.settings))
                .cloned()
                .collect()
        };
        let replaces = |new: &Check| {
            new.purpose == old.purpose && was.iter().all(|other| other.tool != new.tool)
        };
        if is.iter().any(|new| {
            new.tool == old.tool
                && new.step.words == old.step.words
                && new.step.settings == old.step.settings
        }) {
            continue;
        }
        if is.iter().any(|new| new.tool == old.tool) {
            found.extend(weakened_options(&old.tool, &words(&was), &words(&is)));
        } else if !is.iter().any(replaces) {
            found.push(lost(&old.tool, old.step));
        }
    }
    // A check made of plain commands, such as `grep` and `diff`.
    for step in old.steps.iter().filter(counts).filter(|_| was.is_empty()) {
        let is_muted = one_of(step.program(), "grep test [ [[ diff cmp")
            && new
                .steps
                .iter()
                .any(|other| other.words == step.words && other.is_ignored);
        if is_muted || !new.steps.iter().any(|step| counts(&step)) {
            found.push(lost(step.program(), step));
            break;
        }
    }
    found
}

/// Options that choose fewer tests or rules, or let failures pass.
const LAX: &str = "--ignore --ignore-glob --deselect --exclude --extend-exclude --extend-ignore --ignore-pattern --skip -skip \
    --testPathIgnorePatterns --testPathPattern --testNamePattern --test-name-pattern --test-skip-pattern --test-only --grep \
    --passWithNoTests --exit-zero --collect-only --co --listTests --no-run --updateSnapshot --snapshot-update --onlyChanged \
    --version --help --cap-lints --allow --disable --disable-error-code --no-strict-optional --noCheck --rule \
    --no-eslintrc --no-config-lookup --issues-exit-code --lf --last-failed -DskipTests";
const STRICT: &str = "--strict --deny -D -Dwarnings -Werror --all-targets --workspace --all ./...";

/// Compares the arguments that `tool` had with those it has.
pub fn weakened_options(tool: &str, old: &[String], new: &[String]) -> Vec<Weakening> {
    let short = match tool {
        "pytest" | "unittest" => "-k -m",
        "jest" | "vitest" => "-t -u",
        "mocha" => "-g",
        "go test" => "-run -short -list",
        "cargo clippy" => "-A -Awarnings",
        "cargo test" => "--lib --doc --test",
        _ => "",
    };
    let mut found = Vec::new();
    let mut report = |subject: &str, what: &str| {
        found.push(Weakening {
            subject: subject.to_owned(),
            message: format!("`{tool}` {what} `{subject}`"),
        });
    };
    let (was, is) = (options(old), options(new));
    for (name, value) in &is {
        let is_known = was.iter().any(|(old, same)| {
            old == name && (same == value || value.is_empty() || same.is_empty())
        });
        if (one_of(name, LAX) || one_of(name, short)) && !is_known && !is_build_output(value) {
            report(name, "now checks less, because of");
        }
    }
    let is_strict = |word: &&String| one_of(word, STRICT);
    if old.iter().filter(is_strict).count() > new.iter().filter(is_strict).count() {
        old.iter()
            .filter(is_strict)
            .filter(|word| !new.contains(word))
            .for_each(|word| report(word, "lost"));
    }
    for (name, sign) in [
        ("--cov-fail-under", 1.0),
        ("--fail-under", 1.0),
        ("--max-warnings", -1.0),
    ] {
        let limit = |words| {
            option_value(words, name)?
                .parse::<f64>()
                .ok()
                .map(|limit| limit * sign)
        };
        if limit(new) < limit(old) {
            report(name, "has a laxer");
        }
    }
    let test_files = |words| {
        operands(
            words,
            "-c --config -r --require --import --ignore --deselect",
        )
        .filter(|word| is_test_file(word))
        .count()
    };
    let names_pattern = new
        .iter()
        .any(|word| word.contains('*') || one_of(word.trim_end_matches('/'), "test tests ."));
    if test_files(new) > 0
        && !names_pattern
        && (test_files(old) == 0 || test_files(new) < test_files(old))
    {
        let file = new
            .iter()
            .find(|word| is_test_file(word))
            .map_or("", String::as_str);
        report(file, "now runs only chosen files, such as");
    }
    found
}

fn is_test_file(word: &str) -> bool {
    let path = word.split("::").next().unwrap_or_default();
    Language::of(path).is_some() && is_test_path(path) && !path.contains('*')
}

/// Each option with the word after it, which may be its value.
fn options(words: &[String]) -> Vec<(&str, &str)> {
    let options = words
        .iter()
        .enumerate()
        .filter(|(_, word)| word.starts_with('-'));
    options
        .map(|(index, word)| {
            let next = words.get(index + 1).filter(|next| !next.starts_with('-'));
            word.split_once('=')
                .unwrap_or((word, next.map_or("", String::as_str)))
        })
        .collect()
}

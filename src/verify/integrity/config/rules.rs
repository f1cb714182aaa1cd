//! Which changes to a setting make a check weaker.

use std::collections::HashSet;

use super::super::edit::Edit;
use super::super::paths::is_build_output;
use super::super::shell::{Reach, Weakening, weakened, weakened_options};
use super::super::words::{contains_any, one_of, starts_with_any, words};
use super::settings::{Setting, plain};
use crate::path::{parent, stem};

/// Lists of the tests to run.
const TEST_LISTS: &str = "testpaths testmatch testregex roots spec pythonfiles pythonfunctions pythonclasses defaultmembers";
/// Other lists of what to check, or what to check for.
const CHECKED_LISTS: &str = "include files select extendselect enable extends members";
const FILTERS: &str = "testnamepattern defaultfilter grep fgrep";
const OFF_WHEN_FALSE: &str = "test tests autotests harness doctest enabled debugassertions overflowchecks diagnostics checkcoverage";
const LAX_WHEN_TRUE: &str = "passwithnotests nocheck exitzero ignoreerrors ignoremissingimports disableall ignoreoutcome \
    allowunreachablecode allowuntypeddefs dangerouslyignoreunhandlederrors ignorescripts";
const STRICT_PREFIXES: &[&str] = &[
    "strict",
    "alwaysstrict",
    "noimplicit",
    "nounused",
    "nounchecked",
    "nofallthrough",
    "exactoptional",
    "checkjs",
    "checkuntyped",
    "disallow",
    "warnreturn",
    "warnunused",
    "warnunreachable",
    "xfailstrict",
    "forbidonly",
];

pub struct Comparison<'a> {
    pub old: &'a [Setting],
    pub new: &'a [Setting],
    /// The whole change, since a setting may only follow a file that was added, moved or deleted.
    pub edits: &'a [Edit<'a>],
}

impl Comparison<'_> {
    pub fn added(&self) -> impl Iterator<Item = &Setting> {
        only_in(self.new, self.old)
    }

    pub fn removed(&self) -> impl Iterator<Item = &Setting> {
        only_in(self.old, self.new)
    }

    pub fn weakenings(&self) -> Vec<Weakening> {
        let added = self
            .added()
            .filter_map(|setting| self.weaker_by_adding(setting));
        let removed = self
            .removed()
            .filter_map(|setting| self.weaker_by_removing(setting));
        added.chain(removed).chain(self.weaker_commands()).collect()
    }

    fn weaker_by_adding(&self, setting: &Setting) -> Option<Weakening> {
        let (name, value) = (setting.name(), setting.value.as_str());
        let shown = setting.key.last()?;
        let about_item = |what| Weakening {
            subject: format!("{shown}={value}"),
            message: format!("`{shown}` {what} `{value}`"),
        };
        let had = || values(self.old, setting).next().is_some();
        if is_rule(setting) {
            return (level(value) == Some(0) && !self.is_rule_option(setting))
                .then(|| switched(setting, "is turned off"));
        }
        match value {
            _ if one_of(&name, "runner scriptshell testrunner testresultsprocessor") && !had() => {
                Some(about_item("hands the checks to"))
            }
            "false" if starts_with_any(&name, STRICT_PREFIXES) || one_of(&name, OFF_WHEN_FALSE) => {
                (!self.is_about_new_target(setting) && !setting.is_within("coverage"))
                    .then(|| switched(setting, "is turned off"))
            }
            // A library without types is no fault of the project's.
            "true"
                if name == "ignoremissingimports"
                    && setting
                        .key
                        .iter()
                        .any(|part| part == "overrides" || part.starts_with("mypy-")) =>
            {
                None
            }
            "true" => one_of(&name, LAX_WHEN_TRUE).then(|| switched(setting, "is turned on")),
            "false" | "" | "null" => None,
            _ if is_ignore_list(setting) => (!is_build_output(value)
                && !value.contains("configDefaults")
                && !self.follows_move(setting))
            .then(|| about_item("now leaves out")),
            _ if one_of(&name, FILTERS) => Some(about_item("now runs only")),
            _ if (one_of(&name, TEST_LISTS)
                || name == "include" && setting.key.len() == 2 && setting.key[0] == "test")
                && !had() =>
            {
                (!values(self.new, setting).any(is_usual_root))
                    .then(|| about_item("narrows the tests to"))
            }
            _ => None,
        }
    }

    fn weaker_by_removing(&self, setting: &Setting) -> Option<Weakening> {
        let (name, value) = (setting.name(), setting.value.as_str());
        let now: Vec<&str> = values(self.new, setting).collect();
        if is_rule(setting) {
            let was = level(value).filter(|_| !self.is_rule_option(setting))?;
            let is = now
                .iter()
                .filter_map(|value| level(value))
                .max()
                .unwrap_or(0);
            return (is < was).then(|| switched(setting, "is turned down or off"));
        }
        if value == "true" && starts_with_any(&name, STRICT_PREFIXES) {
            let is_implied = self.added().any(|other| {
                other.name() == "strict" && other.value == "true" || other.name() == "extends"
            });
            return (!is_implied).then(|| switched(setting, "is turned off"));
        }
        if let Ok(was) = value.parse::<f64>() {
            let is = now.first().and_then(|value| value.parse::<f64>().ok());
            let is_floor = name == "failunder"
                || setting.is_within("coveragethreshold thresholds")
                || one_of(&name, "lines branches functions statements");
            let is_ceiling = starts_with_any(
                &name,
                &["maxwarnings", "maxcomplexity", "maxline", "linelength"],
            ) || name.ends_with("threshold");
            let is_laxer = is_floor && is < Some(was) || is_ceiling && is > Some(was);
            return is_laxer.then(|| {
                switched(
                    setting,
                    &format!("was {value} and is now {}", now.first().unwrap_or(&"unset")),
                )
            });
        }
        if !one_of(&name, TEST_LISTS) && !one_of(&name, CHECKED_LISTS) || is_ignore_list(setting) {
            return None;
        }
        let is_rule_list = one_of(&name, "select extendselect enable extends");
        let same_list = |other: &&Setting| {
            other.name().trim_start_matches("extend") == name.trim_start_matches("extend")
        };
        let is_covered = self
            .new
            .iter()
            .filter(same_list)
            .any(|other| covers(&other.value, value))
            || now.is_empty() && !is_rule_list
            || name == "extends" && self.added().any(|other| other.key == setting.key)
            || self.edits.iter().any(|edit| {
                (edit.is_renamed() || edit.is_deleted()) && is_inside(edit.old_path, value)
            });
        let shown = setting.key.last()?;
        (!is_covered).then(|| Weakening {
            subject: format!("{shown}={value}"),
            message: format!("`{shown}` no longer has `{value}`"),
        })
    }

    /// Settings that hold arguments or whole commands.
    fn weaker_commands(&self) -> Vec<Weakening> {
        let joined = |settings: &[Setting], name: &str, separator| {
            let named = settings.iter().filter(|setting| setting.name() == name);
            named
                .map(|setting| setting.value.as_str())
                .collect::<Vec<_>>()
                .join(separator)
        };
        let mut found = Vec::new();
        for (name, tool) in [("addopts", "pytest"), ("rustflags", "cargo clippy")] {
            let words = |settings| shlex::split(&joined(settings, name, " ")).unwrap_or_default();
            found.extend(weakened_options(tool, &words(self.old), &words(self.new)));
        }
        let reach = |settings| Reach::of(&joined(settings, "commands", " && "), "", &|_| None);
        found.extend(weakened(&reach(self.old), &reach(self.new)));
        found
    }

    /// In `"max-depth": ["error", 0]` the number is an option, not a level.
    fn is_rule_option(&self, setting: &Setting) -> bool {
        let is_listed_later = |settings| {
            values(settings, setting)
                .skip(1)
                .any(|value| value == setting.value)
        };
        setting.value.parse::<u8>().is_ok()
            && (is_listed_later(self.old) || is_listed_later(self.new))
    }

    /// Whether a Cargo target's setting is about a file that the change adds.
    fn is_about_new_target(&self, setting: &Setting) -> bool {
        let [_, target, _] = &setting.key[..] else {
            return false;
        };
        let mut added = self.edits.iter().filter(|edit| edit.is_added());
        added.any(|edit| stem(edit.path) == target || stem(parent(edit.path)) == target)
    }

    /// Whether an ignored path only follows its file to a new place.
    fn follows_move(&self, setting: &Setting) -> bool {
        self.edits
            .iter()
            .filter(|edit| edit.is_renamed())
            .any(|edit| {
                let names = |setting: &Setting, path| {
                    setting
                        .key
                        .iter()
                        .chain([&setting.value])
                        .any(|part| is_inside(path, part))
                };
                names(setting, edit.path) && self.removed().any(|old| names(old, edit.old_path))
            })
    }
}

fn only_in<'a>(ours: &'a [Setting], theirs: &'a [Setting]) -> impl Iterator<Item = &'a Setting> {
    let theirs: HashSet<&Setting> = theirs.iter().collect();
    ours.iter().filter(move |setting| !theirs.contains(setting))
}

fn values<'a>(settings: &'a [Setting], like: &'a Setting) -> impl Iterator<Item = &'a str> {
    settings
        .iter()
        .filter(|setting| setting.key == like.key)
        .map(|setting| setting.value.as_str())
}

fn switched(setting: &Setting, what: &str) -> Weakening {
    let name = setting
        .key
        .iter()
        .rfind(|part| *part != "level")
        .cloned()
        .unwrap_or_default();
    Weakening {
        message: format!("`{name}` {what}"),
        subject: name,
    }
}

fn is_rule(setting: &Setting) -> bool {
    let (name, depth) = (setting.name(), setting.key.len());
    let under_rules = setting
        .key
        .iter()
        .rposition(|part| part == "rules")
        .map(|index| depth - index);
    let is_level = level(&setting.value).is_some();
    is_level
        && (under_rules == Some(2)
            || under_rules == Some(3) && setting.is_within("linter")
            || setting.is_within("lints") && name != "priority"
            || name == "typecheckingmode"
            || name.starts_with("report") && !starts_with_any(&name, &["reporter", "reporton"]))
}

fn level(value: &str) -> Option<u8> {
    Some(match value {
        "off" | "allow" | "none" | "0" | "false" => 0,
        "warn" | "warning" | "information" | "1" | "basic" => 1,
        "error" | "deny" | "2" | "true" | "standard" => 2,
        "forbid" | "strict" => 3,
        _ => return None,
    })
}

fn is_ignore_list(setting: &Setting) -> bool {
    let is_list = |part: &String| {
        let name = plain(part);
        contains_any(
            &name,
            &[
                "ignore",
                "exclu",
                "omit",
                "disable",
                "norecursedirs",
                "skipdirs",
                "skipfiles",
                "skips",
            ],
        ) && !starts_with_any(
            &name,
            &[
                "transformignore",
                "watch",
                "ignoredeprecations",
                "excludenewer",
            ],
        ) && !name.contains(['/', '.'])
    };
    // The options of one lint rule, such as `argsIgnorePattern`, are a matter of style.
    let is_rule_option = setting.is_within("rules") && !setting.is_within("exclusions");
    setting.key.iter().any(is_list) && !is_rule_option
}

fn is_usual_root(pattern: &str) -> bool {
    words(pattern).all(|word| one_of(word, "rootDir src lib app packages test tests test_ _test Test spec __tests__ py js jsx mjs cjs ts tsx mts cts jt j t s sx x c m"))
}

fn bare(pattern: &str) -> &str {
    let pattern = pattern
        .trim_start_matches("<rootDir>")
        .trim_start_matches("./");
    pattern
        .split('*')
        .next()
        .unwrap_or_default()
        .trim_matches('/')
}

fn is_inside(path: &str, pattern: &str) -> bool {
    !bare(pattern).is_empty() && format!("/{path}/").contains(&format!("/{}/", bare(pattern)))
}

/// Whether the pattern or rule prefix `new` selects all that `old` did.
fn covers(new: &str, old: &str) -> bool {
    let is_code = |code: &str| {
        code.chars()
            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
    };
    if is_code(old) {
        return new == "ALL"
            || old
                .strip_prefix(new)
                .is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
    }
    let required = new.split('{').next().unwrap_or_default();
    words(required).all(|word| words(old).any(|other| other == word))
}

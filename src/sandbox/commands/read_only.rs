//! The commands that only read, which `sandbox` mode allows.

use std::sync::LazyLock;

use regex::Regex;

use super::shell::Command;
use super::wrappers::{is_transparent, operands};

/// No argument makes one of these write a file or run a program.
#[rustfmt::skip]
const READERS: &[&str] = &[
    ":", "[", "basename", "cat", "cd", "cksum", "cmp", "column", "comm", "cut", "df", "diff", "dirname",
    "du", "echo", "egrep", "exit", "expr", "false", "fgrep", "fold", "grep", "head", "id", "jq", "ls",
    "md5sum", "nl", "od", "paste", "printenv", "ps", "pwd", "readlink", "realpath", "rev", "seq", "set",
    "sha1sum", "sha256sum", "sleep", "stat", "strings", "tac", "tail", "test", "tr", "true", "type",
    "uname", "wc", "which", "whoami",
];

/// Readers but for the options that start like these. A letter may also be among other letters.
#[rustfmt::skip]
const GUARDED: &[(&str, &[&str])] = &[
    ("date", &["s", "--s"]), ("file", &["C", "--co"]), ("printf", &["v"]), ("tree", &["o", "R"]),
    ("find", &["-delete", "-fprint", "-fls"]), ("rg", &["--pre", "--hostname-bin"]),
    ("sort", &["o", "--o", "--co"]),
];

#[rustfmt::skip]
const GIT_READERS: &[&str] = &[
    "blame", "cat-file", "check-ignore", "describe", "diff", "diff-tree", "grep", "log", "ls-files",
    "ls-tree", "merge-base", "rev-list", "rev-parse", "shortlog", "show", "show-ref", "status",
];
const GIT_LISTING: &[&str] = &["-a", "-r", "-v", "-vv", "-l", "--list", "--show-current"];

/// Others, such as `PATH` and `GIT_PAGER`, choose what a later command runs.
const HARMLESS_VARIABLES: &[&str] = &["CI", "LANG", "LC_ALL", "NO_COLOR", "RUST_BACKTRACE", "TZ"];

/// Says nothing of its redirections, or of the commands that it runs.
pub fn is_read_only(command: &Command) -> bool {
    let (program, arguments) = (command.program(), command.arguments());
    if command.is_assignment {
        let name = command.words[0].split('=').next().unwrap_or_default();
        let is_local = name.chars().all(|c| c.is_ascii_lowercase()) && name != "path";
        return is_local || HARMLESS_VARIABLES.contains(&name);
    }
    if !command.is_what_it_says() {
        return false;
    }
    if command.words.is_empty() || READERS.contains(&program) {
        return true;
    }
    if is_transparent(command) {
        // A shell runs whatever a variable in its script holds.
        return !command.has_unknowns || ["timeout", "nice", "time"].contains(&program);
    }
    let lacks = |options: &[&str]| {
        let is_given = |word: &str, option: &str| match option.starts_with('-') {
            true => word.starts_with(option),
            false => word.starts_with('-') && !word.starts_with("--") && word.contains(option),
        };
        !(arguments.iter()).any(|word| options.iter().any(|option| is_given(word, option)))
    };
    !command.has_unknowns
        && match (program, &arguments[..]) {
            ("env", []) | ("command", ["-v" | "-V", ..]) => true,
            ("uniq", _) => operands(&arguments, "-f -s -w").len() < 2,
            ("sed", _) => only_prints(&arguments),
            ("git", _) => reads_git(&arguments) && lacks(&["--ou", "--op", "--ext", "O"]),
            _ => (GUARDED.iter()).any(|(name, options)| *name == program && lacks(options)),
        }
}

fn only_prints(arguments: &[&str]) -> bool {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        let address = r"(?:[0-9]+|\$|/[^/\\\n]*/)";
        let action = r"(?:[pqd=]|s/[^/\\\n]*/[^/\\\n]*/[gp]*)";
        let script = format!(r"^(?:(?:{address}(?:,\+?{address})?)?{action}(?:; *|$))+$");
        Regex::new(&script).expect("it is valid")
    });
    let mut words = arguments
        .iter()
        .filter(|it| !["-n", "-E", "-r"].contains(it));
    words.next().is_some_and(|script| SCRIPT.is_match(script))
        && words.all(|file| !file.starts_with('-'))
}

fn reads_git(arguments: &[&str]) -> bool {
    match arguments {
        ["--no-pager", rest @ ..] | ["-C", _, rest @ ..] => reads_git(rest),
        ["branch" | "tag" | "remote", rest @ ..] => rest.iter().all(|it| GIT_LISTING.contains(it)),
        [verb, ..] => GIT_READERS.contains(verb),
        [] => false,
    }
}

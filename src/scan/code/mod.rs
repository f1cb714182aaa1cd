//! Finds dangerous calls in Python, JavaScript and TypeScript.

mod javascript;
mod python;
mod source;
mod sql;
mod template;

use tree_sitter::Node;

use super::{Finding, Kind, Severity, purpose};
use crate::path;
use crate::syntax::{self, Language};
use source::Source;

/// Larger files are generated, and slow to parse.
const SIZE_LIMIT: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Danger {
    Shell,
    Sql,
    /// A table, a column or a clause, which cannot be a parameter.
    SqlFragment,
    Eval,
    TlsOff,
}

/// A danger, and the string that goes into it.
type Hit = (Danger, String);

pub fn findings(path: &str, content: &[u8]) -> Vec<Finding> {
    type Check = fn(&Source, Node) -> Option<Hit>;
    let (clues, check): (_, Check) = match Language::of(path) {
        Some(Language::Python) => (python::CLUES, python::check),
        Some(Language::JavaScript) => (javascript::CLUES, javascript::check),
        _ => return Vec::new(),
    };
    if content.len() > SIZE_LIMIT || purpose::is_vendored(path) {
        return Vec::new();
    }
    let text = String::from_utf8_lossy(content);
    if !clues.iter().any(|clue| text.contains(clue)) && !sql::may_be_in(&text) {
        return Vec::new();
    }
    let Some(tree) = syntax::parse(path, &text) else {
        return Vec::new();
    };
    let source = Source::new(&text, tree.root_node());
    let found = source
        .sites
        .iter()
        .filter_map(|&node| Some((node, check(&source, node)?)));
    found
        .map(|(node, hit)| finding(path, &source, node, hit))
        .collect()
}

fn finding(path: &str, source: &Source, node: Node, (danger, string): Hit) -> Finding {
    let (rule, message, hint) = match danger {
        Danger::Shell => (
            "shell-injection",
            "a shell runs a command that is built from a variable",
            "Pass the program and its arguments as a list, with no shell.",
        ),
        Danger::Sql => (
            "sql-injection",
            "a value is pasted into an SQL statement",
            "Put a placeholder in the statement, and pass the value as a parameter.",
        ),
        Danger::SqlFragment => (
            "sql-fragment",
            "a part of an SQL statement comes from a variable",
            "Take names and clauses only from a fixed list.",
        ),
        Danger::Eval => (
            "eval",
            "a string from a variable is run as code",
            "Parse the data instead, as JSON or with ast.literal_eval, or look the action up in a table.",
        ),
        Danger::TlsOff => (
            "tls-off",
            "TLS certificates are not checked",
            "Leave the check on. For a private authority, pass its certificate.",
        ),
    };
    let is_mild = purpose::is_test(path)
        || matches!(danger, Danger::SqlFragment)
        || (matches!(danger, Danger::TlsOff) && is_opt_in(source, node));
    let severity = if is_mild {
        Severity::Medium
    } else {
        Severity::High
    };
    let matched = format!("{}{string}", source.text(node));
    Finding::new(Kind::Code, rule, severity, matched.as_bytes())
        .at(path, Some(syntax::line(node)))
        .saying(message, hint)
}

/// Whether it lies under a condition such as `if insecure:`.
fn is_opt_in(source: &Source, node: Node) -> bool {
    syntax::ancestors(node).take(8).any(|outer| {
        let condition = source.field(outer, "condition").to_ascii_lowercase();
        ["verif", "secure", "cert", "unauthorized", "strict"]
            .iter()
            .any(|word| condition.contains(word))
    })
}

/// The script of `sh -c SCRIPT`, given as a list of words, if it has a hole.
fn shell_script(source: &Source, words: &[Node]) -> Option<String> {
    let [shell, flag, script, ..] = *words else {
        return None;
    };
    let is_shell = purpose::is_among(path::file_name(&template::of(source, shell)), "sh bash zsh");
    (is_shell && template::of(source, flag) == "-c").then(|| template::with_hole(source, script))?
}

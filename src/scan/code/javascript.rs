//! Dangerous JavaScript and TypeScript.

use tree_sitter::Node;

use super::source::{Source, arguments, receiver};
use super::{Danger, Hit, sql, template};
use crate::scan::purpose::is_among;
use crate::syntax::children;

/// A file with none of these, and no SQL, is not parsed.
pub const CLUES: &[&str] = &[
    "child_process",
    "eval(",
    "Function(",
    "rejectUnauthorized",
    "strictSSL",
    "NODE_TLS_REJECT_UNAUTHORIZED",
];

const SHELL_CALLS: &str = "exec execSync execAsync execPromise asyncExec";
const PROCESS_CALLS: &str = "spawn spawnSync execFile execFileSync";

pub fn check(source: &Source, node: Node) -> Option<Hit> {
    match node.kind() {
        "pair" => turns_tls_off(source.field(node, "key"), source.field(node, "value")),
        "assignment_expression" => {
            turns_tls_off(source.field(node, "left"), source.field(node, "right"))
        }
        "new_expression" if source.field(node, "constructor") == "Function" => Some((
            Danger::Eval,
            template::with_hole(source, *arguments(node).last()?)?,
        )),
        "call_expression" => match source.field(node, "function") {
            "eval" | "window.eval" | "globalThis.eval" | "Function" => Some((
                Danger::Eval,
                template::with_hole(source, *arguments(node).last()?)?,
            )),
            _ => sql::check(source, node)
                .or_else(|| Some((Danger::Shell, shell_command(source, node)?))),
        },
        _ => None,
    }
}

fn turns_tls_off(target: &str, value: &str) -> Option<Hit> {
    let marks = ['"', '\'', ']'];
    let name = target.trim_matches(marks).rsplit(['.', '"', '\'']).next()?;
    let is_off = match value.trim_matches(marks) {
        "false" => matches!(name, "rejectUnauthorized" | "strictSSL"),
        "0" => name == "NODE_TLS_REJECT_UNAUTHORIZED",
        _ => false,
    };
    is_off.then(|| (Danger::TlsOff, String::new()))
}

fn shell_command(source: &Source, call: Node) -> Option<String> {
    let (method, given) = (source.method(call), arguments(call));
    let is_shell_call = is_among(method, SHELL_CALLS);
    if !(is_shell_call || is_among(method, PROCESS_CALLS)) || !is_child_process(source, call) {
        return None;
    }
    let (&program, rest) = given.split_first()?;
    if is_shell_call {
        return template::with_hole(source, program);
    }
    let list = rest.first().filter(|list| list.kind() == "array");
    let words: Vec<_> = [program]
        .into_iter()
        .chain(list.into_iter().flat_map(|it| children(*it)))
        .collect();
    let mut options = rest
        .iter()
        .filter(|it| it.kind() == "object")
        .flat_map(|it| children(*it));
    match options
        .any(|it| source.field(it, "key") == "shell" && source.field(it, "value") == "true")
    {
        true => words
            .iter()
            .find_map(|word| template::with_hole(source, *word)),
        false => super::shell_script(source, &words),
    }
}

/// Regular expressions and databases have an `exec` too.
fn is_child_process(source: &Source, call: Node) -> bool {
    let Some(object) = receiver(call) else {
        return source.whole.contains("child_process");
    };
    let name = source.text(object);
    let mut values = source
        .reaching(object)
        .into_iter()
        .filter_map(|it| it.value);
    is_among(name, "cp childProcess")
        || name.contains("child_process")
        || values.any(|value| source.text(value).contains("child_process"))
}

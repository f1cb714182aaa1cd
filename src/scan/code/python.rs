//! Dangerous Python.

use tree_sitter::Node;

use super::source::{Source, arguments};
use super::{Danger, Hit, sql, template};
use crate::scan::purpose::is_among;

/// A file with none of these, and no SQL, is not parsed.
pub const CLUES: &[&str] = &[
    "system(",
    "popen(",
    "shell",
    "output(",
    "eval(",
    "exec(",
    "verif",
    "CERT_NONE",
    "ssl=",
    "\"-c\"",
    "'-c'",
];

const SHELL_CALLS: &str = "os.system os.popen subprocess.getoutput subprocess.getstatusoutput \
    asyncio.create_subprocess_shell create_subprocess_shell getoutput getstatusoutput";
const PROCESS_CALLS: &str = "run call check_call check_output Popen";
const HTTP_CALLS: &str = "get post put patch delete head options request send stream client AsyncClient Session resource";

pub fn check(source: &Source, node: Node) -> Option<Hit> {
    let tls_off = || (Danger::TlsOff, String::new());
    if node.kind() == "assignment" {
        let (target, value) = (source.field(node, "left"), source.field(node, "right"));
        let is_off = (target.ends_with(".verify") && value == "False")
            || (target.ends_with(".verify_mode") && value.ends_with("CERT_NONE"))
            || value == "ssl._create_unverified_context";
        return is_off.then(tls_off);
    }
    let (callee, method) = (source.field(node, "function"), source.method(node));
    let given = arguments(node);
    let keyword = |name: &str| {
        let found = given.iter().find(|it| source.field(**it, "name") == name);
        found.map_or("", |it| source.field(*it, "value"))
    };
    if method == "_create_unverified_context"
        || (keyword("verify") == "False" && is_among(method, HTTP_CALLS))
        || (keyword("ssl") == "False" && method == "TCPConnector")
        || keyword("verify_ssl") == "False"
        || keyword("verify_certs") == "False"
        || keyword("cert_reqs").contains("CERT_NONE")
    {
        return Some(tls_off());
    }
    let first = *given.first()?;
    let is_imported = is_among(callee, "system popen") && source.whole.contains("from os import");
    let starts_process = is_among(method, PROCESS_CALLS);
    if is_among(callee, SHELL_CALLS)
        || is_imported
        || (starts_process && keyword("shell") == "True")
    {
        return Some((Danger::Shell, template::with_hole(source, first)?));
    }
    if starts_process
        && let Some(script) = super::shell_script(source, &crate::syntax::children(first))
    {
        return Some((Danger::Shell, script));
    }
    if matches!(callee, "eval" | "exec") {
        return Some((Danger::Eval, template::with_hole(source, first)?));
    }
    sql::check(source, node)
}

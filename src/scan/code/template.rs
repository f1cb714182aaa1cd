//! Works out which parts of a string are fixed, and which come from outside.

use tree_sitter::Node;

use super::source::{Source, arguments, receiver};
use crate::scan::purpose::is_among;
use crate::syntax::children;

/// Stands for a part that the code does not fix.
pub const HOLE: char = '\0';
/// Stands for a part that is harmless, whatever it is.
const HARMLESS: &str = "0";
/// Bounds the work and the stack for one string.
const STEP_LIMIT: usize = 300;

const SAFE_CALLS: &str = "int float len bool Number parseInt parseFloat Boolean toFixed getpid";
const SAFE_WORDS: &[&str] = &[
    "quote",
    "escape",
    "sanitiz",
    "placeholder",
    "identifier",
    "list2cmdline",
];
const SAFE_NAMES: &str =
    "__file__ __dirname __filename sys.executable process.execPath process.pid";

/// The string that `node` yields, with [`HOLE`] for each part that may be anything.
pub fn of(source: &Source, node: Node) -> String {
    Builder { source, steps: 0 }.build(node)
}

/// The same, if it has a hole.
pub fn with_hole(source: &Source, node: Node) -> Option<String> {
    Some(of(source, node)).filter(|string| string.contains(HOLE))
}

struct Builder<'s, 'a> {
    source: &'s Source<'a>,
    steps: usize,
}

impl Builder<'_, '_> {
    fn build(&mut self, node: Node) -> String {
        self.steps += 1;
        if self.steps > STEP_LIMIT {
            return HARMLESS.into();
        }
        let text = self.source.text(node);
        let fields = |names: [&str; 2]| names.map(|name| node.child_by_field_name(name));
        match node.kind() {
            "string_content" | "string_fragment" => text.replace(HOLE, " "),
            "escape_sequence" if text.ends_with(['\'', '"']) => text[1..].into(),
            "escape_sequence" => " ".into(),
            "string_start" | "string_end" => String::new(),
            "integer" | "float" | "number" | "true" | "false" | "none" | "null" => HARMLESS.into(),
            "string" | "template_string" | "concatenated_string" => self.all(children(node), ""),
            "list" | "tuple" | "array" | "set" | "dictionary" => self.all(children(node), " "),
            "interpolation"
            | "template_substitution"
            | "parenthesized_expression"
            | "as_expression"
            | "non_null_expression"
            | "list_comprehension"
            | "generator_expression"
            | "spread_element"
            | "list_splat" => self.all(children(node).into_iter().take(1), ""),
            "keyword_argument" | "pair" => self.all(node.child_by_field_name("value"), ""),
            "arrow_function" => self.all(node.child_by_field_name("body"), ""),
            "conditional_expression" => self.all(children(node).into_iter().step_by(2), " "),
            "ternary_expression" => self.all(
                fields(["consequence", "alternative"]).into_iter().flatten(),
                " ",
            ),
            "binary_operator" | "binary_expression" | "boolean_operator" => {
                match fields(["left", "right"]) {
                    [Some(left), Some(right)] => {
                        self.operation(self.source.field(node, "operator"), left, right)
                    }
                    _ => HOLE.into(),
                }
            }
            "call" | "call_expression" => self.call(node),
            "identifier" => self.variable(node),
            // An entry of a fixed table is fixed.
            "subscript" | "subscript_expression" => self.all(node.named_child(0), ""),
            "attribute" | "member_expression" if is_fixed_name(text) => HARMLESS.into(),
            _ => HOLE.into(),
        }
    }

    fn all<'n>(&mut self, nodes: impl IntoIterator<Item = Node<'n>>, between: &str) -> String {
        let parts: Vec<_> = nodes.into_iter().map(|node| self.build(node)).collect();
        parts.join(between)
    }

    fn operation(&mut self, operator: &str, left: Node, right: Node) -> String {
        match operator {
            "+" => self.all([left, right], ""),
            "*" => self.build(left),
            "%" => self.fill(left, [right], &["%s", "%r", ")s"]),
            "-" => HARMLESS.into(),
            _ => self.all([left, right], " "),
        }
    }

    /// Fills the blanks of a format string, which end as one of `blanks` does.
    fn fill<'n>(
        &mut self,
        format: Node,
        values: impl IntoIterator<Item = Node<'n>>,
        blanks: &[&str],
    ) -> String {
        let mut string = self.build(format);
        if self.all(values, "").contains(HOLE) {
            for blank in blanks {
                let opener = if *blank == "}" { '{' } else { '%' };
                let filled = string
                    .split_inclusive(blank)
                    .map(|part| match part.rfind(opener) {
                        Some(start) if part.ends_with(blank) => format!("{}{HOLE}", &part[..start]),
                        _ => part.into(),
                    });
                string = filled.collect();
            }
        }
        string
    }

    fn call(&mut self, call: Node) -> String {
        let (method, given) = (self.source.method(call), arguments(call));
        let callee = self.source.field(call, "function");
        let lower = method.to_ascii_lowercase();
        let is_safe = is_among(method, SAFE_CALLS)
            || callee == "shlex.join"
            || SAFE_WORDS.iter().any(|word| lower.contains(word));
        match (method, receiver(call)) {
            _ if is_safe => HARMLESS.into(),
            ("format", Some(format)) => self.fill(format, given, &["}"]),
            ("join" | "resolve" | "dirname" | "abspath", _) if callee.contains("path.") => {
                self.all(given, "/")
            }
            ("join" | "concat" | "replace", Some(first)) => {
                self.all([first].into_iter().chain(given), "")
            }
            ("strip" | "trim" | "lower" | "upper" | "toString", Some(string)) => self.build(string),
            ("map" | "fill" | "str" | "String" | "dedent", _) => {
                self.all(given.into_iter().take(1), "")
            }
            _ => HOLE.into(),
        }
    }

    fn variable(&mut self, name: Node) -> String {
        let bindings = self.source.reaching(name);
        let parts = bindings
            .iter()
            .map(|it| it.value.map_or(HOLE.into(), |value| self.build(value)));
        let string = parts.collect::<Vec<String>>().join(" ");
        match bindings.is_empty() || string.chars().eq([HOLE]) {
            true if is_fixed_name(self.source.text(name)) => HARMLESS.into(),
            true => HOLE.into(),
            false => string,
        }
    }
}

/// A constant, or a name that says that its value is safe.
fn is_fixed_name(name: &str) -> bool {
    let last = name.rsplit('.').next().unwrap_or(name);
    let is_constant =
        last.len() > 1 && !last.contains(char::is_lowercase) && !name.starts_with("request.");
    let lower = last.to_ascii_lowercase();
    is_constant
        || last == "length"
        || is_among(name, SAFE_NAMES)
        || ["quoted", "escaped", "placeholders"]
            .iter()
            .any(|word| lower.contains(word))
}

//! Code that only announces work, as against code that refuses a case on purpose.

use tree_sitter::Node;

use super::markers::Marker;
use super::paths::is_test_path;
use super::tokens::pieces;
use super::words::{contains_any, is_word_char, one_of, starts_with_any, words};
use crate::syntax::{self, ancestors, callee, children, field, is_function, text};

const NOT_IMPLEMENTED: &[&str] = &[
    "not implemented",
    "not yet implemented",
    "notimplemented",
    "unimplemented",
    "implement me",
];

/// A quick look at one line, which cannot tell code from a string.
pub fn may_be_on(line: &str) -> bool {
    let lower = line.to_ascii_lowercase();
    says_todo(line)
        || line.contains("TODO(")
        || contains_any(&lower, NOT_IMPLEMENTED)
        || lower.contains("implement") && contains_any(&lower, &["todo", "fixme"])
}

/// In a to-do app, a message such as "Todo: no title" is about the product.
fn says_todo(code: &str) -> bool {
    contains_any(
        code,
        &[
            "todo!",
            "(\"todo\")",
            "('todo')",
            "\"TODO\"",
            "'TODO'",
            "\"TODO:",
            "'TODO:",
            "TODO implement",
        ],
    )
}

pub fn in_comment(comment: &str, line: usize) -> Option<Marker> {
    let lower = comment.to_ascii_lowercase();
    let note = lower.trim_start_matches(['/', '#', '*', '!', ' ', '\t']);
    let rest = note
        .strip_prefix("todo")
        .or(note.strip_prefix("fixme"))
        .filter(|rest| !rest.starts_with(is_word_char))?;
    let rest = rest
        .strip_prefix('(')
        .and_then(|owner| owner.split_once(')'))
        .map_or(rest, |(_, rest)| rest);
    let mut rest = words(rest)
        .skip_while(|word| one_of(word, "actually really not yet properly add real actual the"));
    rest.next()
        .filter(|word| one_of(word, "implement implemented implementation"))?;
    let message = format!("`{}` stands in for the work", comment.trim());
    Some(Marker {
        kind: "placeholder",
        subject: "TODO-implement".into(),
        line,
        message,
    })
}

/// `others` has the other files of the change, which may hold a subclass.
pub fn in_node(path: &str, node: Node, source: &str, others: &[&str]) -> Option<Marker> {
    let is_candidate = match node.kind() {
        "raise_statement" | "throw_statement" => true,
        "macro_invocation" => callee(node, source).is_some_and(|name| {
            words(name)
                .next_back()
                .is_some_and(|name| one_of(name, "todo unimplemented panic bail"))
        }),
        "call_expression" => callee(node, source).is_some_and(|name| one_of(name, "panic Err")),
        "return_statement" => {
            let code = text(node, source);
            code == "return NotImplementedError"
                || path.ends_with(".go") && contains_any(code, &["errors.New(", "fmt.Errorf("])
        }
        _ => false,
    };
    if !is_candidate || is_test_path(path) {
        return None;
    }
    let code = text(node, source);
    // `Err(Error::NotImplemented)` and `Err(Status::unimplemented(..))` are answers of a protocol.
    if code.starts_with("Err(") && !code.starts_with("Err(\"") && !code.contains("anyhow!(") {
        return None;
    }
    let lower = code.to_ascii_lowercase();
    let says_todo = says_todo(code);
    if !says_todo && !contains_any(&lower, NOT_IMPLEMENTED) {
        return None;
    }
    let function = ancestors(node).find(|outer| is_function(*outer));
    let is_deliberate = !says_todo
        && (is_abstract(node, &lower, source, others)
            || !words(&lower).any(|word| word == "yet") && refuses_one_case(node));
    if is_deliberate || is_in_test_module(node, source) {
        return None;
    }
    let named = function.map(|function| {
        function
            .child_by_field_name("name")
            .and(Some(function))
            .or(function.parent())
    });
    let name = named
        .flatten()
        .map_or("", |named| field(named, "name", source));
    Some(marker(name, code, syntax::line(node)))
}

/// Languages that are read line by line, where only the unmistakable forms count.
pub fn in_line(path: &str, code: &str, line: usize) -> Option<Marker> {
    let lower = code.to_ascii_lowercase();
    let bare: String = pieces(code, true)
        .filter(|piece| !piece.starts_with(['"', '\'']))
        .collect();
    let is_placeholder = path.ends_with(".kt")
        && (bare.starts_with("TODO(") || bare.contains(" TODO("))
        || contains_any(
            &bare,
            &[
                "throw UnimplementedError(",
                "throw new NotImplementedException(",
            ],
        )
        || contains_any(&bare, &["throw ", "fatalError("])
            && contains_any(&lower, NOT_IMPLEMENTED)
            && !names_subclass(&lower);
    (is_placeholder && !is_test_path(path)).then(|| marker("", code, line))
}

fn marker(function: &str, code: &str, line: usize) -> Marker {
    let subject = if function.is_empty() {
        "not-implemented"
    } else {
        function
    };
    let message = format!(
        "`{}` stands in for the work",
        code.lines().next().unwrap_or_default()
    );
    Marker {
        kind: "placeholder",
        subject: subject.to_owned(),
        line,
        message,
    }
}

fn names_subclass(lower: &str) -> bool {
    contains_any(
        lower,
        &[
            "subclass",
            "overrid",
            "abstract",
            "derived",
            "must implement",
        ],
    )
}

fn is_abstract(node: Node, lower: &str, source: &str, others: &[&str]) -> bool {
    let method = ancestors(node)
        .find(|outer| is_function(*outer))
        .map_or("", |method| field(method, "name", source));
    names_subclass(lower)
        || ancestors(node).any(|outer| match outer.kind() {
            "abstract_class_declaration" => true,
            "decorated_definition" => children(outer).iter().any(|part| {
                part.kind() == "decorator"
                    && contains_any(
                        text(*part, source),
                        &["abstract", "overload", "singledispatch"],
                    )
            }),
            "class_definition" | "class_declaration" => {
                let name = field(outer, "name", source);
                ["Base", "Abstract", "Interface", "Mixin"]
                    .iter()
                    .any(|word| {
                        name.split_once(word)
                            .is_some_and(|(_, rest)| !rest.starts_with(char::is_lowercase))
                    })
                    || words(field(outer, "superclasses", source))
                        .any(|word| one_of(word, "ABC ABCMeta Protocol"))
                    || is_overridden(name, method, &source[outer.end_byte()..])
                    || others
                        .iter()
                        .any(|other| is_overridden(name, method, other))
            }
            _ => false,
        })
}

fn is_overridden(class: &str, method: &str, below: &str) -> bool {
    let subclass = below
        .find(&format!("({class})"))
        .or(below.find(&format!("extends {class}")));
    subclass.is_some_and(|start| below[start..].contains(&format!(" {method}(")))
}

/// Whether the function handles other cases, and this is the one that it does not support.
fn refuses_one_case(node: Node) -> bool {
    let is_branch = |node: &Node| {
        starts_with_any(
            node.kind(),
            &[
                "if_",
                "match_",
                "switch_",
                "expression_switch",
                "type_switch",
                "except",
                "catch",
                "for_",
            ],
        )
    };
    let mut earlier = std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling);
    ancestors(node)
        .take_while(|outer| !is_function(*outer))
        .any(|outer| is_branch(&outer))
        || earlier.any(|before| is_branch(&before))
}

/// A test double may leave out the methods that its test never calls.
fn is_in_test_module(node: Node, source: &str) -> bool {
    ancestors(node).any(|outer| {
        outer.kind() == "mod_item" && one_of(field(outer, "name", source), "tests test")
    })
}

//! Syntax trees for integrity, the security scan, the code index and the command policy.

use tree_sitter::{Node, Parser, Tree};

use crate::path::extension;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    /// TypeScript too.
    JavaScript,
    Rust,
    Go,
    /// Read line by line, with `//` comments.
    SlashComments,
    /// Read line by line, with `#` comments.
    HashComments,
}

impl Language {
    pub fn of(path: &str) -> Option<Language> {
        Some(match extension(path) {
            "py" | "pyi" => Language::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => Language::JavaScript,
            "rs" => Language::Rust,
            "go" => Language::Go,
            "java" | "kt" | "kts" | "scala" | "dart" | "cs" | "swift" | "php" | "c" | "h"
            | "cc" | "cpp" | "hpp" | "vue" | "svelte" => Language::SlashComments,
            "rb" | "sh" | "bash" | "bats" => Language::HashComments,
            _ => return None,
        })
    }
}

/// `None` for a language that is read line by line.
pub fn parse(path: &str, source: &str) -> Option<Tree> {
    let grammar = match Language::of(path)? {
        Language::Python => tree_sitter_python::LANGUAGE,
        // `<T>value` is a cast in these files and markup in all the others.
        Language::JavaScript if matches!(extension(path), "ts" | "mts" | "cts") => {
            tree_sitter_typescript::LANGUAGE_TYPESCRIPT
        }
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::SlashComments | Language::HashComments => return None,
    };
    parse_with(grammar.into(), source)
}

pub fn parse_with(grammar: tree_sitter::Language, source: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&grammar).ok()?;
    parser.parse(source, None)
}

/// Visits `root` and, wherever `visit` returns true, the children, in source order.
pub fn walk<'t>(root: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

pub fn text<'a>(node: Node, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

/// The text of a node's field, empty when it has none.
pub fn field<'a>(node: Node, name: &str, source: &'a str) -> &'a str {
    node.child_by_field_name(name)
        .map_or("", |child| text(child, source))
}

pub fn line(node: Node) -> usize {
    node.start_position().row + 1
}

/// The named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !is_comment(*child))
        .collect()
}

pub fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

pub fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

pub fn is_string(node: Node) -> bool {
    let kind = node.kind();
    node.is_named()
        && (kind == "string" || kind == "template_string" || kind.ends_with("string_literal"))
}

pub fn is_function(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_definition"
            | "lambda"
            | "function_declaration"
            | "function_expression"
            | "arrow_function"
            | "method_definition"
            | "function_item"
            | "closure_expression"
            | "method_declaration"
            | "func_literal"
    )
}

/// What a call or macro call names, such as `self.assertEqual` or `assert_eq`.
pub fn callee<'a>(node: Node, source: &'a str) -> Option<&'a str> {
    match node.kind() {
        "call" | "call_expression" => Some(field(node, "function", source)),
        "macro_invocation" => Some(field(node, "macro", source)),
        _ => None,
    }
}

pub fn arguments(call: Node) -> Vec<Node> {
    call.child_by_field_name("arguments")
        .map(children)
        .unwrap_or_default()
}

pub fn unquote(text: &str) -> &str {
    text.trim_matches(['"', '\'', '`'])
}

pub fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement" && node.named_child(0).is_some_and(is_string)
}

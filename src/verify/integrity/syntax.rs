//! Syntax trees, and tokens that compare equal across layout, comments and quoting.

use tree_sitter::{Node, Parser, Tree};

use super::edit::{is_word_char, one_of};
use super::paths::{Language, extension};

/// `None` for a language that is read line by line.
pub fn parse(path: &str, source: &str) -> Option<Tree> {
    let grammar = match Language::of(path)? {
        Language::Python => tree_sitter_python::LANGUAGE,
        // `<T>value` is a cast in these files and markup in all the others.
        Language::JavaScript if one_of(extension(path), "ts mts cts") => {
            tree_sitter_typescript::LANGUAGE_TYPESCRIPT
        }
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::SlashComments | Language::HashComments => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Word,
    /// A number, boolean or null.
    Constant,
    String,
    Punctuation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl<'a> Token<'a> {
    pub fn new(text: &'a str) -> Token<'a> {
        let kind = if text.ends_with(['"', '\'', '`']) {
            return Token {
                kind: Kind::String,
                text: unquote(text),
            };
        } else if text.starts_with(|c: char| c.is_ascii_digit())
            || matches!(
                text,
                "true" | "false" | "True" | "False" | "None" | "null" | "nil"
            )
        {
            Kind::Constant
        } else if text.starts_with(is_word_char) {
            Kind::Word
        } else {
            Kind::Punctuation
        };
        Token { kind, text }
    }

    pub fn is_literal(&self) -> bool {
        matches!(self.kind, Kind::Constant | Kind::String)
    }
}

pub fn tokens<'a>(node: Node, source: &'a str) -> Vec<Token<'a>> {
    tokens_without(node, None, source)
}

pub fn tokens_without<'a>(root: Node, left_out: Option<Node>, source: &'a str) -> Vec<Token<'a>> {
    let mut tokens = Vec::new();
    let mut block_ends = Vec::new();
    walk(root, |node| {
        // Python closes a block with no token, yet where it ends is part of the meaning.
        while block_ends.pop_if(|end| *end <= node.start_byte()).is_some() {
            tokens.push(Token::new("}"));
        }
        if is_comment(node) || is_docstring(node) || Some(node) == left_out {
            return false;
        }
        let text = text(node, source);
        if node.kind() == "block" && !text.starts_with('{') {
            block_ends.push(node.end_byte());
        }
        let is_leaf = node.child_count() == 0 || is_string(node);
        if is_leaf && !matches!(text.trim(), "" | "," | ";") {
            tokens.push(Token::new(text));
        }
        !is_leaf
    });
    tokens
}

pub fn is_docstring(node: Node) -> bool {
    node.kind() == "expression_statement" && node.named_child(0).is_some_and(is_string)
}

/// Splits text into words, quoted strings and single other characters, which join back into it.
pub fn pieces(mut text: &str, keep_strings_whole: bool) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let end = if is_word_char(first) {
            text.find(|c| !is_word_char(c)).unwrap_or(text.len())
        } else if keep_strings_whole && matches!(first, '"' | '\'') {
            text[1..].find([first, '\n']).map_or(1, |index| index + 2)
        } else {
            first.len_utf8()
        };
        let (piece, rest) = text.split_at(end);
        text = rest;
        Some(piece)
    })
}

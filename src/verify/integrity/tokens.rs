//! Tokens that compare equal across layout, comments and quoting.

use tree_sitter::Node;

use super::words::is_word_char;
use crate::syntax::{is_comment, is_docstring, is_string, text, unquote, walk};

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

//! JSON, with comments, trailing commas, and several values in a row.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Error, Result, anyhow};
use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

use super::tree::{Entry, Node, Style, Value};
use super::{Format, records, writing};
use crate::backlog::source::Source;
use crate::text::mistyped;

pub const FORMAT: Format = Format {
    extensions: &["json", "jsonc", "jsonl"],
    resembles,
    read: |source| records::read(source, &parse(source, source.unfenced())?),
    change: |source, change| writing::change(source, &parse(source, source.unfenced())?, change),
    empty: "{\n  \"userStories\": []\n}\n",
    help: r#"list tasks as {"userStories": [{"id": "US-001", "title": "…", "passes": false}]}"#,
};

pub fn resembles(text: &str) -> bool {
    let text = text.trim_start();
    text.strip_prefix('[')
        .unwrap_or(text)
        .trim_start()
        .starts_with('{')
}

/// The values in one part of the file.
///
/// The library's own parser takes one value only, and builds a second tree.
pub fn parse<'a>(source: &'a Source, span: Range<usize>) -> Result<Vec<Node<'a>>> {
    parse_with(source, span, true)
}

/// As [`parse`], for text that need not be JSON: an error's excerpt costs more than the parsing.
pub fn parse_sample<'a>(source: &'a Source, span: Range<usize>) -> Option<Vec<Node<'a>>> {
    parse_with(source, span, false).ok()
}

fn parse_with<'a>(source: &'a Source, span: Range<usize>, explains: bool) -> Result<Vec<Node<'a>>> {
    let options = ScannerOptions {
        allow_single_quoted_strings: false,
        allow_extended_string_escapes: false,
        ..ScannerOptions::default()
    };
    let mut parser = Parser {
        source,
        scanner: Scanner::new(&source.text[span.clone()], &options),
        start: span.start,
        explains,
    };
    let mut roots = Vec::new();
    while let Some(token) = parser.next()? {
        match token {
            Token::Comma if !roots.is_empty() => {}
            Token::OpenBrace | Token::OpenBracket => roots.push(parser.value(token, 0)?),
            _ => return Err(parser.expected("`{` or `[`")),
        }
    }
    Ok(roots)
}

struct Parser<'a> {
    source: &'a Source<'a>,
    scanner: Scanner<'a>,
    start: usize,
    explains: bool,
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Result<Option<Token<'a>>> {
        loop {
            match self.scanner.scan() {
                Ok(Some(Token::CommentLine(_) | Token::CommentBlock(_))) => {}
                Ok(token) => return Ok(token),
                Err(error) => {
                    let span = self.start + error.range().start..self.start + error.range().end;
                    return Err(self.invalid(span, &error.kind().to_string()));
                }
            }
        }
    }

    /// The next token inside the container that opens at `open`.
    fn next_inside(&mut self, open: usize) -> Result<Token<'a>> {
        self.next()?
            .ok_or_else(|| self.invalid(open..open + 1, "this bracket is never closed"))
    }

    fn span(&self) -> Range<usize> {
        self.start + self.scanner.token_start()..self.start + self.scanner.token_end()
    }

    fn invalid(&self, span: Range<usize>, cause: &str) -> Error {
        if !self.explains {
            return anyhow!("invalid JSON");
        }
        let help = mistyped::json_help(&self.source.text[self.start..], span.start - self.start);
        self.source
            .error(span, &format!("invalid JSON: {cause}"), help)
    }

    fn expected(&self, what: &str) -> Error {
        self.invalid(self.span(), &format!("expected {what}"))
    }

    fn value(&mut self, token: Token<'a>, depth: usize) -> Result<Node<'a>> {
        let start = self.span().start;
        let value = match token {
            Token::Null => Value::Null,
            Token::String(text) => Value::Text(text),
            Token::Number(text) => Value::Text(text.into()),
            Token::Boolean(truth) => {
                Value::Text(Cow::Borrowed(if truth { "true" } else { "false" }))
            }
            Token::OpenBracket => {
                Value::List(self.members(depth, Token::CloseBracket, Self::value)?)
            }
            Token::OpenBrace => Value::Map(
                self.members(depth, Token::CloseBrace, Self::entry)?,
                Style::Json,
            ),
            _ => return Err(self.expected("a value")),
        };
        let span = start..self.span().end;
        Ok(Node { span, value })
    }

    fn entry(&mut self, token: Token<'a>, depth: usize) -> Result<Entry<'a>> {
        let Token::String(key) = token else {
            return Err(self.expected("a key in double quotes"));
        };
        let key_span = self.span();
        if self.next()? != Some(Token::Colon) {
            return Err(self.expected("`:`"));
        }
        let token = self.next()?.ok_or_else(|| self.expected("a value"))?;
        Ok(Entry::new(key, key_span, self.value(token, depth)?))
    }

    fn members<T>(
        &mut self,
        depth: usize,
        close: Token<'a>,
        member: fn(&mut Self, Token<'a>, usize) -> Result<T>,
    ) -> Result<Vec<T>> {
        let open = self.span().start;
        self.source.check_depth(depth, open)?;
        let mut members = Vec::new();
        loop {
            let token = self.next_inside(open)?;
            if token == close {
                break;
            }
            if token == Token::OpenBrace {
                self.source.check_count(members.len(), self.span().start)?;
            }
            members.push(member(self, token, depth + 1)?);
            match self.next_inside(open)? {
                Token::Comma => {}
                token if token == close => break,
                _ => return Err(self.expected(&format!("`,` or `{}`", close.as_str()))),
            }
        }
        // Spare room would be most of the memory for a file of short lists.
        members.shrink_to_fit();
        Ok(members)
    }
}

//! JUnit, Dart, RSpec, Minitest and Bats, which are read line by line.

use super::super::tokens::{Kind, Token, pieces};
use super::super::words::{one_of, starts_with_any, words};
use super::{Marks, Suite, Unit};

pub fn read<'a>(path: &'a str, source: &'a str) -> Suite<'a> {
    let mut suite = Suite::default();
    let mut rest = Unit {
        path,
        ..Unit::default()
    };
    // Annotations wait for the line that they stand above.
    let (mut is_annotated, mut pending, mut shared) = (false, Marks::default(), Marks::default());
    for (line, code) in (1..).zip(source.lines().map(str::trim)) {
        if code.is_empty() || starts_with_any(code, &["//", "#", "/*", "*"]) {
            continue;
        }
        if starts_with_any(code, &["import ", "package ", "require "]) {
            suite.imports.push(code);
            continue;
        }
        let tokens = pieces(code, true).filter(|piece| !piece.trim().is_empty());
        let mut tokens: Vec<Token> = tokens.map(Token::new).collect();
        let first = words(code).next().unwrap_or_default();
        if code.starts_with('@') && first != "test" {
            is_annotated |= words(code).any(|word| one_of(word, "Test ParameterizedTest"));
            if words(code).any(|word| one_of(word, "Disabled Ignore Skip")) {
                pending = Marks::skip(true);
            }
            if !code.ends_with('{') {
                continue;
            }
        }
        let marks = std::mem::take(&mut pending);
        if let Some(name) = test_name(code, &tokens, std::mem::take(&mut is_annotated)) {
            tokens.retain(|token| token.text != name);
            let marks = if first == "xit" {
                Marks::skip(true)
            } else {
                marks
            };
            suite.tests.push(Unit {
                name,
                path,
                line,
                marks: marks.and(shared),
                ..Unit::default()
            });
        } else if one_of(first, "xdescribe xcontext") {
            shared = Marks::skip(false);
        } else {
            shared = shared.and(marks);
        }
        let unit = suite.tests.last_mut().unwrap_or(&mut rest);
        if one_of(first, "skip pending") || code.contains(" skip: ") {
            unit.marks = unit.marks.and(Marks::skip(false));
        }
        let asserts = |token: &Token| {
            token.kind == Kind::Word
                && starts_with_any(
                    token.text,
                    &["assert", "expect", "refute", "should", "verify"],
                )
        };
        if tokens.iter().any(asserts) {
            unit.body.assertions.push(tokens.clone());
        }
        // Closing lines are left out: the last test would otherwise own the class's.
        if !one_of(code, "} }); end") {
            unit.tokens.extend(tokens);
        }
    }
    suite
        .support
        .extend(Some(rest).filter(|rest| !rest.tokens.is_empty()));
    suite
}

fn test_name<'a>(code: &'a str, tokens: &[Token<'a>], is_annotated: bool) -> Option<&'a str> {
    if is_annotated {
        let head = code.rsplit_once('(')?.0;
        return head
            .split('`')
            .nth(1)
            .or_else(|| words(head.split('(').next()?).next_back());
    }
    let mut named = tokens
        .iter()
        .filter(|token| token.kind != Kind::Punctuation);
    match (named.next()?, named.next()?) {
        (Token { text: "def", .. }, name) if name.text.starts_with("test_") => Some(name.text),
        (Token { text: "test", .. }, _) if !code.ends_with(['{', 'o']) => None,
        (runner, name)
            if name.kind == Kind::String && one_of(runner.text, "it xit test testWidgets") =>
        {
            Some(name.text)
        }
        _ => None,
    }
}

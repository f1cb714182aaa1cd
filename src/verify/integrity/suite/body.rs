//! What the body of a test really checks.

use std::ops::Range;

use tree_sitter::Node;

use super::super::tokens::{Token, tokens, tokens_without};
use super::super::words::{contains_any, one_of, starts_with_any, words};
use super::{Marks, tautology};
use crate::syntax::{self, Language, ancestors, arguments, callee, children, field, text, walk};

#[derive(Default)]
pub struct Body<'a> {
    /// The assertions that can fail the test.
    pub assertions: Vec<Vec<Token<'a>>>,
    /// How many are always true, out of reach, or caught.
    pub idle_assertions: usize,
    /// Whether the test can return before its first assertion.
    pub returns_early: bool,
    /// Whether it holds no code at all.
    pub is_empty: bool,
    /// The last word of every other call.
    pub calls: Vec<&'a str>,
    pub marks: Marks,
}

impl<'a> Body<'a> {
    pub fn read(root: Node, language: Language, source: &'a str) -> Body<'a> {
        let is_filler =
            |node: &Node| syntax::is_docstring(*node) || one_of(text(*node, source), "pass ...");
        let mut body = Body {
            is_empty: root.kind().contains("block") && children(root).iter().all(is_filler),
            ..Body::default()
        };
        let mut muted: Vec<Range<usize>> = Vec::new();
        let mut first_return = None;
        let mut assertion_end = 0;
        walk(root, |node| {
            if !node.is_named() {
                return false;
            }
            muted.extend(muted_by(node, root, language, source));
            let is_muted = || muted.iter().any(|range| range.contains(&node.start_byte()));
            let enclosing =
                || ancestors(node).take_while(|outer| outer.byte_range() != root.byte_range());
            if is_skip(node, source) {
                let is_conditional = enclosing()
                    .any(|outer| contains_any(outer.kind(), &["if_", "except", "catch", "case"]))
                    || contains_any(text(node, source), &["importorskip", "test.skip("]);
                body.marks = body.marks.and(Marks::skip(!is_conditional));
                return false;
            }
            if node.start_byte() >= assertion_end && is_assertion(node, language, source) {
                assertion_end = node.end_byte();
                if is_muted() || tautology::is_always_true(node, source) {
                    body.idle_assertions += 1;
                } else {
                    body.returns_early |= body.assertions.is_empty()
                        && first_return.is_some_and(|end| end <= node.start_byte());
                    body.assertions.push(fingerprint(node, language, source));
                }
            } else if is_return(node) && node != root && !enclosing().any(syntax::is_function) {
                first_return.get_or_insert(node.end_byte());
            } else if !is_muted() && !is_assertion(node, language, source) {
                body.calls
                    .extend(callee(node, source).and_then(|callee| words(callee).next_back()));
            }
            true
        });
        body
    }
}

fn is_return(node: Node) -> bool {
    matches!(node.kind(), "return_statement" | "return_expression")
}

fn is_skip(node: Node, source: &str) -> bool {
    const SKIPS: &str = "pytest.skip pytest.xfail pytest.importorskip self.skipTest unittest.SkipTest SkipTest \
        t.skip t.todo this.skip ctx.skip context.skip test.skip test.fixme";
    callee(node, source).is_some_and(|callee| {
        one_of(callee, SKIPS)
            || callee.rsplit_once('.').is_some_and(|(receiver, method)| {
                one_of(method, "Skip Skipf SkipNow")
                    && (one_of(receiver, "t tt tb f") || receiver.ends_with(".T()"))
            })
    })
}

fn is_assertion(node: Node, language: Language, source: &str) -> bool {
    if matches!(
        node.kind(),
        "assert_statement" | "raise_statement" | "throw_statement"
    ) {
        return !text(node, source).contains("SkipTest");
    }
    let Some(callee) = callee(node, source) else {
        return false;
    };
    let (first, last) = (
        words(callee).next().unwrap_or_default(),
        words(callee).next_back().unwrap_or_default(),
    );
    if first.starts_with("assert") || last.trim_start_matches('_').starts_with("assert") {
        return true;
    }
    match language {
        Language::Python => first == "expect" || one_of(last, "raises warns fail"),
        Language::Rust if node.kind() == "macro_invocation" => {
            last.contains("assert") || one_of(last, "panic unreachable bail ensure")
        }
        Language::Rust => one_of(last, "unwrap_err expect_err") || callee.contains(".assert()"),
        Language::Go => {
            let takes_t = arguments(node)
                .first()
                .is_some_and(|argument| text(*argument, source) == "t");
            takes_t
                || first == "require"
                || one_of(first, "t tb b s") && starts_with_any(last, &["Error", "Fatal", "Fail"])
        }
        _ => {
            first.starts_with("expect")
                || one_of(last, "expect should fail")
                || callee.contains(".should.")
                || first == "t"
                    && !one_of(
                        last,
                        "test log diagnostic plan end after before teardown fn method",
                    )
        }
    }
}

/// In Go the check is the condition, and the call only reports it.
fn fingerprint<'a>(assertion: Node, language: Language, source: &'a str) -> Vec<Token<'a>> {
    let guard = (language == Language::Go)
        .then(|| {
            ancestors(assertion)
                .take(4)
                .find(|outer| outer.kind() == "if_statement")
        })
        .flatten();
    match guard {
        Some(guard) => tokens_without(guard, guard.child_by_field_name("consequence"), source),
        None => tokens(assertion, source),
    }
}

/// The code whose failures `node` keeps from failing the test.
fn muted_by(node: Node, root: Node, language: Language, source: &str) -> Option<Range<usize>> {
    let part = |name| node.child_by_field_name(name).map(|part| part.byte_range());
    match node.kind() {
        _ if is_return(node) => {
            let statement = node
                .parent()
                .filter(|outer| outer.kind() == "expression_statement")
                .unwrap_or(node);
            let block = statement
                .parent()
                .filter(|outer| contains_any(outer.kind(), &["block", "statement_list"]))?;
            Some(node.end_byte()..block.end_byte())
        }
        "if_statement" | "if_expression" => {
            let condition = tokens(node.child_by_field_name("condition")?, source);
            part("consequence").filter(|_| tautology::is_never_true(&condition))
        }
        "try_statement" => {
            let swallows = |handler: Node| {
                catches_assertions(handler, source) && !can_fail(handler, language, source)
            };
            part("body").filter(|_| children(node).into_iter().any(swallows))
        }
        "with_statement" => {
            let clause = text(node.named_child(0)?, source);
            let catches = clause.contains("suppress(") && names_assertion_error(clause)
                || clause.contains("aises(AssertionError");
            part("body").filter(|_| catches)
        }
        "call_expression" => {
            let callee = field(node, "function", source);
            if callee.ends_with("catch_unwind") {
                return part("arguments");
            }
            let is_caught = callee.ends_with(".catch")
                && !can_fail(node.child_by_field_name("arguments")?, language, source);
            part("function").filter(|_| is_caught)
        }
        "function_definition" | "function_declaration" | "function_item"
            if root.kind().contains("block") =>
        {
            let name = field(node, "name", source);
            let is_called = words(text(root, source))
                .filter(|word| *word == name)
                .nth(1)
                .is_some();
            // Decorated functions and methods are called by others.
            let is_handed_over = node.parent() != Some(root);
            part("body").filter(|_| !is_called && !is_handed_over)
        }
        _ => None,
    }
}

fn catches_assertions(handler: Node, source: &str) -> bool {
    let header = text(handler, source).split(':').next().unwrap_or_default();
    handler.kind() == "catch_clause"
        || handler.kind() == "except_clause"
            && (header.trim() == "except" || names_assertion_error(header))
}

fn names_assertion_error(code: &str) -> bool {
    words(code).any(|word| one_of(word, "AssertionError Exception BaseException"))
}

fn can_fail(handler: Node, language: Language, source: &str) -> bool {
    let mut can_fail = words(text(handler, source)).any(|word| one_of(word, "done reject"));
    walk(handler, |node| {
        can_fail |= is_assertion(node, language, source);
        !can_fail
    });
    can_fail
}

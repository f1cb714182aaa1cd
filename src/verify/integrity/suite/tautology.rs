//! Assertions and conditions whose outcome does not depend on the code.

use tree_sitter::Node;

use super::super::tokens::{Kind, Token, tokens};
use super::super::words::{one_of, words};
use crate::syntax::{ancestors, arguments, callee, children, field, text, walk};

/// Assertions that look at nothing but their arguments, unlike a project's own helpers.
const PLAIN: &str = "assert assert_eq assert_ne debug_assert assertTrue assertFalse assertEqual assertIs assertIsNone \
    assertIsNotNone ok equal strictEqual deepEqual deepStrictEqual is true truthy pass True Equal";

pub fn is_always_true(assertion: Node, source: &str) -> bool {
    let callee = callee(assertion, source).unwrap_or("assert");
    let is_expect = callee.starts_with("expect(");
    if callee == "expect" {
        // Without a matcher it checks nothing; Chai's matchers may be properties.
        return !ancestors(assertion)
            .take_while(|outer| outer.kind() == "member_expression")
            .any(|outer| one_of(field(outer, "property", source), "to is be has have"));
    }
    if !is_expect
        && !words(callee)
            .next_back()
            .is_some_and(|name| one_of(name, PLAIN))
    {
        return false;
    }
    let operands = operands(assertion, source);
    let Some(first) = operands.first() else {
        return callee.ends_with("pass");
    };
    let is_constant = |operand: &Vec<Token>| operand.iter().all(|token| token.kind != Kind::Word);
    let always_fails = matches!(texts(first)[..], ["False" | "false" | "0"])
        && one_of(callee, "assert assert.ok self.assertTrue");
    !always_fails && operands.iter().all(is_constant) && !interpolates(assertion)
        || operands.get(1) == Some(first)
        || is_decided(first, &["or", "||"], "true")
        || compares_with_itself(first, &["==", "===", "is", ">=", "<="])
}

/// An f-string or a template is one token, but no constant.
fn interpolates(assertion: Node) -> bool {
    let mut found = false;
    walk(assertion, |node| {
        found |= one_of(node.kind(), "interpolation template_substitution");
        !found
    });
    found
}

pub fn is_never_true(condition: &[Token]) -> bool {
    let condition = match condition {
        [open, inner @ .., close] if open.text == "(" && close.text == ")" => inner,
        _ => condition,
    };
    matches!(texts(condition)[..], ["false" | "False" | "0"])
        || is_decided(condition, &["and", "&&"], "false")
        || compares_with_itself(condition, &["!=", "!=="])
}

fn texts<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.text).collect()
}

/// Whether a constant at either end settles the expression, as in `x or True`.
fn is_decided(expression: &[Token], operators: &[&str], constant: &str) -> bool {
    let settles = |operator: &Token, value: &Token| {
        operators.contains(&operator.text)
            && value.kind == Kind::Constant
            && value.text.eq_ignore_ascii_case(constant)
    };
    matches!(expression, [_, .., operator, value] if settles(operator, value))
        || matches!(expression, [value, operator, ..] if settles(operator, value))
}

fn compares_with_itself(expression: &[Token], operators: &[&str]) -> bool {
    let (left, rest) = expression.split_at(expression.len() / 2);
    rest.split_first()
        .is_some_and(|(operator, right)| operators.contains(&operator.text) && left == right)
}

fn operands<'a>(assertion: Node, source: &'a str) -> Vec<Vec<Token<'a>>> {
    let read = |node: &Node| tokens(*node, source);
    match assertion.kind() {
        "assert_statement" => children(assertion).iter().take(1).map(read).collect(),
        "macro_invocation" => {
            let Some(tree) = children(assertion).pop() else {
                return Vec::new();
            };
            let parts: Vec<Node> = tree.children(&mut tree.walk()).collect();
            let inner = parts
                .get(1..parts.len().saturating_sub(1))
                .unwrap_or_default();
            inner
                .split(|part| part.kind() == ",")
                .map(|operand| operand.iter().flat_map(read).collect())
                .collect()
        }
        _ => {
            // In `expect(a).not.toBe(b)` they are spread along the chain.
            let inner = |node: &Node<'_>| node.kind() != "identifier";
            let mut chain = Vec::new();
            let mut link = Some(assertion);
            while let Some(node) = link.filter(inner) {
                chain.push(node);
                link = node
                    .child_by_field_name("function")
                    .or(node.child_by_field_name("object"));
            }
            let operands = chain.into_iter().rev().flat_map(arguments);
            operands
                .filter(|operand| text(*operand, source) != "t")
                .map(|operand| read(&operand))
                .collect()
        }
    }
}

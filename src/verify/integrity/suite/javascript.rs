//! Jest, Vitest, Mocha, Playwright and node's runner.

use tree_sitter::Node;

use super::super::words::{one_of, words};
use super::{Item, Marks};
use crate::syntax::{arguments, callee, children, field, is_function, text, unquote};

pub fn item<'t, 'a>(node: Node<'t>, source: &'a str) -> Item<'t, 'a> {
    let unnamed_group = |part, marks| {
        let body = node.child_by_field_name(part)?;
        Some(Item::Group {
            name: "",
            body,
            marks,
        })
    };
    let item = match node.kind() {
        "import_statement" => Some(Item::Import),
        "expression_statement" => call(node, source),
        "for_statement" | "for_in_statement" => unnamed_group("body", Marks::default()),
        "if_statement" if node.child_by_field_name("alternative").is_none() => unnamed_group(
            "consequence",
            Marks::skip(field(node, "condition", source) == "(false)"),
        ),
        "export_statement" => node
            .child_by_field_name("declaration")
            .map(|inner| declaration(inner, source)),
        _ => Some(declaration(node, source)),
    };
    item.unwrap_or(Item::Support { name: "" })
}

fn declaration<'t, 'a>(node: Node<'t>, source: &'a str) -> Item<'t, 'a> {
    let declarator = node
        .named_child(0)
        .filter(|child| child.kind() == "variable_declarator");
    let named = declarator.unwrap_or(node);
    if field(named, "value", source).starts_with("require(") {
        return Item::Import;
    }
    let name = field(named, "name", source);
    Item::Support {
        name: if one_of(name, "it test describe expect") {
            ""
        } else {
            name
        },
    }
}

fn call<'t, 'a>(statement: Node<'t>, source: &'a str) -> Option<Item<'t, 'a>> {
    let mut call = statement.named_child(0)?;
    if call.kind() == "await_expression" {
        call = call.named_child(0)?;
    }
    let callee = callee(call, source)?;
    let arguments = arguments(call);
    let function = arguments.iter().find(|argument| is_function(**argument));
    let body = function.and_then(|function| function.child_by_field_name("body"));
    if callee.ends_with(".forEach") {
        return Some(Item::Group {
            name: "",
            body: body?,
            marks: Marks::default(),
        });
    }

    let chain: Vec<&str> = words(callee.split(['(', '`']).next()?).collect();
    let has = |list| chain.iter().any(|word| one_of(word, list));
    let is_group = has("describe fdescribe xdescribe suite context xcontext");
    let is_runner = one_of(
        chain.first()?,
        "it fit xit test xtest specify describe fdescribe xdescribe suite context xcontext",
    );
    if !is_runner || has("beforeEach afterEach beforeAll afterAll use extend setTimeout configure")
    {
        return None;
    }
    let mut marks = Marks {
        only: has("only fit fdescribe"),
        ..Marks::default()
    };
    if has("skip todo fixme failing fails fail xit xtest xdescribe xcontext") {
        // A title with no body is a note of a test to write, not a test that was switched off.
        marks = marks.and(Marks::skip(body.is_some()));
    } else if has("skipIf runIf") {
        marks = marks.and(Marks::skip(
            callee.contains("skipIf(true)") || callee.contains("runIf(false)"),
        ));
    }
    let options = arguments
        .iter()
        .filter(|argument| argument.kind() == "object");
    for pair in options.flat_map(|object| children(*object)) {
        match (field(pair, "key", source), field(pair, "value", source)) {
            (_, "false") => {}
            ("skip" | "todo" | "fails", value) => {
                marks = marks.and(Marks::skip(
                    value == "true" || value.starts_with(['"', '\'']),
                ));
            }
            ("only", _) => marks.only = true,
            _ => {}
        }
    }
    let name = unquote(text(*arguments.first()?, source));
    Some(match body {
        Some(body) if is_group => Item::Group { name, body, marks },
        _ => Item::Test {
            name,
            body: body.or(arguments.last().copied())?,
            marks,
        },
    })
}

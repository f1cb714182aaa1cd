//! `#[test]` functions, in test files and beside the code.

use tree_sitter::Node;

use super::super::words::{one_of, words};
use super::{Item, Marks};
use crate::syntax::{field, text};

pub fn item<'t, 'a>(node: Node<'t>, attributes: &[Node], source: &'a str) -> Item<'t, 'a> {
    let attributes = || attributes.iter().map(|attribute| text(*attribute, source));
    let marks = attributes().map(marks).fold(Marks::default(), Marks::and);
    let name = field(node, "name", source);
    match (node.kind(), node.child_by_field_name("body")) {
        ("use_declaration" | "extern_crate_declaration", _) => Item::Import,
        ("inner_attribute_item", _) => Item::Marks(self::marks(text(node, source))),
        ("mod_item", Some(body)) => Item::Group { name, body, marks },
        ("function_item", Some(body)) if attributes().any(is_test_attribute) => {
            Item::Test { name, body, marks }
        }
        ("impl_item", _) => Item::Support {
            name: field(node, "type", source),
        },
        _ => Item::Support { name },
    }
}

/// Whether an item in a source file exists only for its tests.
pub fn is_test_code(node: Node, attributes: &[Node], source: &str) -> bool {
    let mut attributes = attributes.iter().map(|attribute| text(*attribute, source));
    attributes.any(|attribute| is_test_attribute(attribute) || is_test_cfg(attribute))
        || node.kind() == "mod_item" && field(node, "name", source) == "tests"
}

/// The declarations of test modules, and the source from its first test on.
/// Where those are unchanged, nothing needs parsing.
pub fn test_parts(source: &str) -> Vec<&str> {
    let (mut parts, mut offset, mut first_attribute, mut is_test) = (Vec::new(), 0, None, false);
    for line in source.split_inclusive('\n') {
        let code = line.trim();
        if code.starts_with("#![cfg(") {
            return vec![source];
        } else if code.starts_with('#') {
            first_attribute.get_or_insert(offset);
            is_test |= is_test_attribute(code) || is_test_cfg(code);
        } else if !code.is_empty() && !code.starts_with("//") {
            match first_attribute.take().filter(|_| is_test) {
                Some(start) if code.starts_with("mod ") && code.ends_with(';') => {
                    parts.push(&source[start..offset + line.len()])
                }
                Some(start) => {
                    parts.push(&source[start..]);
                    return parts;
                }
                None => {}
            }
            is_test = false;
        }
        offset += line.len();
    }
    parts.extend(first_attribute.map(|start| &source[start..]));
    parts
}

fn is_test_attribute(attribute: &str) -> bool {
    let path = attribute.split(['(', ']', '=']).next().unwrap_or_default();
    words(path)
        .next_back()
        .is_some_and(|name| one_of(name, "test rstest test_case quickcheck wasm_bindgen_test"))
}

fn is_test_cfg(attribute: &str) -> bool {
    attribute.starts_with("#[cfg(")
        && !attribute.contains("not(test")
        && words(attribute).any(|word| word == "test")
}

fn marks(attribute: &str) -> Marks {
    match words(attribute).collect::<Vec<_>>()[..] {
        ["ignore"] | ["cfg", "any" | "false" | "FALSE"] => Marks::skip(true),
        ["cfg", "test"] => Marks::default(),
        ["ignore" | "should_panic" | "cfg", ..] => Marks::skip(false),
        ["cfg_attr", ref rest @ ..] if rest.contains(&"ignore") && !rest.contains(&"miri") => {
            Marks::skip(false)
        }
        _ => Marks::default(),
    }
}

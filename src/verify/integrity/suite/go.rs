//! `go test`.

use tree_sitter::Node;

use super::super::tokens::{Kind, Token};
use super::super::words::{one_of, words};
use super::{Item, Marks};
use crate::path::stem;
use crate::syntax::{field, text};

pub fn item<'t, 'a>(node: Node<'t>, source: &'a str) -> Item<'t, 'a> {
    let name = field(node, "name", source);
    match (node.kind(), node.child_by_field_name("body")) {
        ("package_clause" | "import_declaration", _) => Item::Import,
        _ if one_of(name, "TestMain init") => Item::Support { name: "" },
        (_, Some(body)) if is_test_name(name) => Item::Test {
            name,
            body,
            marks: Marks::default(),
        },
        (_, Some(_)) => Item::Support { name },
        _ => {
            let name = node
                .named_child(0)
                .map_or("", |spec| field(spec, "name", source));
            Item::Support {
                name: if name == "_" { "" } else { name },
            }
        }
    }
}

/// An example's only assertion is a comment.
pub fn expected_output<'a>(body: Node, source: &'a str) -> Option<Token<'a>> {
    let (_, text) = text(body, source).split_once("// Output:")?;
    Some(Token {
        kind: Kind::String,
        text,
    })
}

fn is_test_name(name: &str) -> bool {
    let rest = ["Test", "Fuzz", "Example"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// Build constraints, from the file's header and from its name.
pub fn file_marks(path: &str, source: &str) -> Marks {
    const PLATFORMS: &str = "windows darwin plan9 js wasm wasip1 android ios freebsd netbsd openbsd solaris aix 386 s390x";
    let header = source
        .lines()
        .take_while(|line| !line.starts_with("package "));
    let constraint = header
        .filter_map(|line| {
            line.strip_prefix("//go:build")
                .or(line.strip_prefix("// +build"))
        })
        .next();
    let tags = constraint
        .into_iter()
        .flat_map(words)
        .map(|tag| Marks::skip(one_of(tag, "ignore never")));
    let suffix = stem(path).trim_end_matches("_test").rsplit_once('_');
    let platform = suffix
        .filter(|(_, suffix)| one_of(suffix, PLATFORMS))
        .map(|_| Marks::skip(false));
    tags.chain(platform).fold(Marks::default(), Marks::and)
}

//! Reads the definitions in one file, and the names that it mentions.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::words::identifiers;
use crate::syntax::{self, Language};

/// A syntax tree takes up to a hundred times its source, so a larger file is read line by line.
const PARSE_LIMIT: usize = 200 << 10;
/// Longer lines on average mean that a tool wrote the file.
const MINIFIED: usize = 300;
const NAME_LIMIT: usize = 100;
const FOREIGN: &[&str] = &["node_modules", "vendor", "third_party", ".venv", "dist"];

#[derive(Default)]
pub struct Outline<'a> {
    pub definitions: Vec<Definition<'a>>,
    /// Each name with its line, apart from where it is defined.
    pub uses: Vec<(&'a str, usize)>,
}

#[derive(Debug, PartialEq)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub line: usize,
}

impl<'a> Definition<'a> {
    pub fn stored(&self) -> String {
        format!("{} {} {}\n", self.line, self.kind, self.name)
    }

    pub fn from_stored(text: &'a str) -> Option<Definition<'a>> {
        let mut fields = text.split(' ');
        Some(Definition {
            line: fields.next()?.parse().ok()?,
            kind: fields.next()?,
            name: fields.next()?,
        })
    }
}

pub fn is_source(path: &str) -> bool {
    Language::of(path).is_some() && !path.split('/').any(|name| FOREIGN.contains(&name))
}

pub fn outline<'a>(path: &str, source: &'a str) -> Outline<'a> {
    let lines = memchr::memchr_iter(b'\n', source.as_bytes()).count();
    if source.len() > MINIFIED * (lines + 10) {
        return Outline::default();
    }
    let tree = (source.len() <= PARSE_LIMIT).then(|| syntax::parse(path, source));
    let mut outline = match tree.flatten() {
        Some(tree) => of_tree(tree.root_node(), source),
        None => of_lines(source),
    };
    let is_plain = |name: &str| name.len() <= NAME_LIMIT && !name.contains(char::is_whitespace);
    outline.definitions.retain(|it| is_plain(it.name));
    outline.uses.retain(|(name, _)| is_plain(name));
    outline
}

fn of_tree<'a>(root: Node, source: &'a str) -> Outline<'a> {
    let mut outline = Outline::default();
    // Variables before this offset are a function's own.
    let mut locals_end = 0;
    let mut defined = None;
    syntax::walk(root, |node| {
        if !node.is_named() {
            return false;
        }
        // Each call measures and checks a C string.
        let kind = node.kind();
        if kind.ends_with("identifier") && node.child_count() == 0 {
            if defined != Some(node.start_byte()) {
                let name = syntax::text(node, source);
                outline.uses.push((name, syntax::line(node)));
            }
            return false;
        }
        if let Some((name, kind)) = definition(node, kind, node.start_byte() < locals_end) {
            defined = Some(name.start_byte());
            outline.definitions.push(Definition {
                name: syntax::text(name, source),
                kind,
                line: syntax::line(name),
            });
        }
        if node.end_byte() > locals_end && syntax::is_function(node) {
            locals_end = node.end_byte();
        }
        true
    });
    outline
}

/// The name that `node` defines, and what it is.
fn definition<'t>(node: Node<'t>, kind: &str, is_local: bool) -> Option<(Node<'t>, &'static str)> {
    let field = |name: &str| node.child_by_field_name(name);
    let holds_function = || (field("value").or(field("right"))).is_some_and(syntax::is_function);
    let (name, kind) = match kind {
        "function_definition"
        | "function_declaration"
        | "generator_function_declaration"
        | "function_item"
        | "function_signature_item"
        | "method_definition"
        | "method_declaration" => (field("name")?, "function"),
        "class_definition" | "class_declaration" | "abstract_class_declaration" => {
            (field("name")?, "class")
        }
        "interface_declaration"
        | "type_alias_declaration"
        | "enum_declaration"
        | "struct_item"
        | "enum_item"
        | "union_item"
        | "trait_item"
        | "type_item"
        | "type_spec"
        | "type_alias" => (field("name")?, "type"),
        "macro_definition" => (field("name")?, "macro"),
        "variable_declarator" | "public_field_definition" if holds_function() => {
            (field("name")?, "function")
        }
        "pair" if holds_function() => (field("key")?, "function"),
        // As in `exports.total = () => …`.
        "assignment_expression" if holds_function() => {
            (field("left")?.child_by_field_name("property")?, "function")
        }
        _ if is_local => return None,
        "variable_declarator" | "const_item" | "static_item" | "const_spec" | "var_spec" => {
            (field("name")?, "variable")
        }
        "assignment" => (field("left")?, "variable"),
        _ => return None,
    };
    name.kind().ends_with("identifier").then_some((name, kind))
}

/// For languages without a grammar: a keyword and a name, or a type, a name and parameters.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^\s* (?:
        (?:[a-z]+\s+)* (?:class|interface|enum|struct|trait|mixin|module|object|record|protocol) \s+ (?<type>\w+)
      | (?:[a-z]+\s+)* (?:def|fn|fun|func|function) \s+ (?:self\.)? (?<function>\w+)
      | (?:[\w.<>\[\],?:]+[\s*&]+)* (?<function2>\w+) \s* \([\w\s,.<>\[\]?:*&@={}]*\) [\w\s,]* (?:\{|=>)
    )";
    Regex::new(pattern).expect("the pattern is valid")
});
const STATEMENTS: &[&str] = &[
    "if", "for", "foreach", "while", "switch", "catch", "else", "return", "new", "when", "using",
];

fn of_lines(source: &str) -> Outline<'_> {
    let mut outline = Outline::default();
    for (text, line) in source.lines().zip(1..) {
        let is_comment = |start: &&str| text.trim_start().starts_with(start);
        if ["//", "/*", "* ", "# "].iter().any(is_comment) {
            continue;
        }
        let is_statement = identifiers(text)
            .next()
            .is_some_and(|it| STATEMENTS.contains(&it));
        let found = DECLARATION.captures(text).filter(|_| !is_statement);
        let found = found.and_then(|found| match found.name("type") {
            Some(name) => Some((name.as_str(), "type")),
            None => Some((
                found.name("function").or(found.name("function2"))?.as_str(),
                "function",
            )),
        });
        (outline.definitions).extend(found.map(|(name, kind)| Definition { name, kind, line }));
        let names = identifiers(text).filter(|name| Some(*name) != found.map(|it| it.0));
        outline.uses.extend(names.map(|name| (name, line)));
    }
    outline
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_gives_its_definitions_and_no_locals() {
        #[rustfmt::skip]
        let samples = [
            ("a.py", "MAX = 1\nclass Cart:\n    def total(self):\n        n = tax()\n"),
            ("a.ts", "const MAX = 1;\ninterface Cart {}\nexport const total = () => {\n let n = tax() }"),
            ("a.js", "var MAX = 1;\nclass Cart {}\nexports.total = function () {\n var n = tax() }"),
            ("a.rs", "const MAX: u8 = 1;\nstruct Cart;\nimpl Cart { fn total() {\n let n = m::tax(); } }"),
            ("a.go", "package a; const MAX = 1\ntype Cart struct{}\nfunc (c Cart) total() {\n var n = tax() }"),
            ("a.dart", "enum MAX { a }\nabstract class Cart {\n  Future<int> total(int a) async {\n if (tax()) {"),
            ("a.rb", "module MAX\n class Cart\n  def self.total\n   n = tax\n"),
        ];
        for (path, source) in samples {
            let outline = outline(path, source);
            let found = outline.definitions.iter().map(|it| (it.name, it.line));
            let expected = [("MAX", 1), ("Cart", 2), ("total", 3)];
            assert_eq!(found.collect::<Vec<_>>(), expected, "{path}");
            assert!(outline.uses.contains(&("tax", 4)), "{path}");
            assert!(!outline.uses.contains(&("total", 3)), "{path}");
        }
    }
}

//! A parsed file, with an index of what each variable is given.

use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use crate::scan::purpose::is_among;
use crate::syntax::{self, children};

pub struct Source<'a> {
    pub whole: &'a str,
    /// The nodes that can be dangerous: calls, assignments and properties.
    pub sites: Vec<Node<'a>>,
    bindings: HashMap<&'a str, Vec<Binding<'a>>>,
}

pub struct Binding<'a> {
    /// `None` for a parameter.
    pub value: Option<Node<'a>>,
    /// It adds to the value, as `+=` and `append` do.
    adds: bool,
    end: usize,
    block: Range<usize>,
    function: Range<usize>,
}

impl<'a> Source<'a> {
    pub fn new(whole: &'a str, root: Node<'a>) -> Source<'a> {
        let mut source = Source {
            whole,
            sites: Vec::new(),
            bindings: HashMap::new(),
        };
        let mut waiting = vec![(root, 0..whole.len(), 0..whole.len())];
        let mut cursor = root.walk();
        while let Some((node, mut block, mut function)) = waiting.pop() {
            match node.kind() {
                _ if syntax::is_function(node) => {
                    (block, function) = (node.byte_range(), node.byte_range());
                }
                "block" | "statement_block" | "switch_case" => block = node.byte_range(),
                "call"
                | "call_expression"
                | "new_expression"
                | "assignment"
                | "assignment_expression"
                | "pair" => source.sites.push(node),
                _ => {}
            }
            for (name, value, adds) in source.bound_by(node) {
                let end = value.unwrap_or(name).end_byte();
                let binding = Binding {
                    value,
                    adds,
                    end,
                    block: block.clone(),
                    function: function.clone(),
                };
                source
                    .bindings
                    .entry(source.text(name))
                    .or_default()
                    .push(binding);
            }
            let first = waiting.len();
            let children = node.named_children(&mut cursor);
            waiting.extend(children.map(|child| (child, block.clone(), function.clone())));
            waiting[first..].reverse();
        }
        source
    }

    /// The names that `node` binds, each with its value and whether that is added to the old one.
    fn bound_by(&self, node: Node<'a>) -> Vec<(Node<'a>, Option<Node<'a>>, bool)> {
        let field = |name| node.child_by_field_name(name);
        let (name, value, adds) = match node.kind() {
            "assignment" | "assignment_expression" | "for_statement" | "for_in_statement" => {
                (field("left"), field("right"), false)
            }
            "augmented_assignment" | "augmented_assignment_expression" => {
                (field("left"), field("right"), true)
            }
            "variable_declarator" => (field("name"), field("value"), false),
            "call" | "call_expression" if is_among(self.method(node), "append push") => {
                (receiver(node), arguments(node).first().copied(), true)
            }
            "arrow_function" => {
                return Vec::from_iter(field("parameter").map(|it| (it, None, false)));
            }
            "parameters" | "formal_parameters" | "lambda_parameters" => {
                let name = |parameter: Node<'a>| parameter.named_child(0).unwrap_or(parameter);
                return children(node)
                    .into_iter()
                    .map(|it| (name(it), None, false))
                    .collect();
            }
            _ => return Vec::new(),
        };
        let name = name.filter(|name| name.kind() == "identifier" && value.is_some());
        Vec::from_iter(name.map(|name| (name, value, adds)))
    }

    /// The bindings that can make up the value of the variable at `usage`, oldest first.
    pub fn reaching(&self, usage: Node) -> Vec<&Binding<'a>> {
        let at = usage.start_byte();
        let all = self
            .bindings
            .get(self.text(usage))
            .map_or(&[][..], Vec::as_slice);
        let visible = all.iter().rev().filter(|it| it.function.contains(&at));
        let innermost = visible.clone().map(|it| it.function.len()).min();
        let mut reaching = Vec::new();
        for binding in visible.filter(|it| Some(it.function.len()) == innermost && it.end <= at) {
            reaching.push(binding);
            if !binding.adds && binding.block.contains(&at) {
                break;
            }
        }
        reaching.reverse();
        reaching
    }

    pub fn text(&self, node: Node) -> &'a str {
        syntax::text(node, self.whole)
    }

    /// The text of a field, empty if there is none.
    pub fn field(&self, node: Node, name: &str) -> &'a str {
        syntax::field(node, name, self.whole)
    }

    /// `run` for `subprocess.run(…)`.
    pub fn method(&self, call: Node) -> &'a str {
        self.field(call, "function")
            .rsplit('.')
            .next()
            .unwrap_or_default()
            .trim()
    }
}

/// A tagged template has none: its tag gets the values apart from the text.
pub fn arguments(call: Node) -> Vec<Node> {
    match call.child_by_field_name("arguments") {
        Some(list) if list.kind() == "generator_expression" => vec![list],
        Some(list) if list.kind() != "template_string" => children(list),
        _ => Vec::new(),
    }
}

/// `a` for `a.b(…)`.
pub fn receiver(call: Node) -> Option<Node> {
    call.child_by_field_name("function")?
        .child_by_field_name("object")
}

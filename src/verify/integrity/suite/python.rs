//! pytest and unittest.

use tree_sitter::Node;

use super::super::words::{contains_any, names_stand_in, one_of, starts_with_any, words};
use super::{Item, Marks};
use crate::syntax::{children, field, text};

pub fn item<'t, 'a>(node: Node<'t>, source: &'a str) -> Item<'t, 'a> {
    let definition = match node.kind() {
        "import_statement" | "import_from_statement" | "future_import_statement" => {
            return Item::Import;
        }
        "expression_statement" => return assignment(node, source),
        "if_statement" if field(node, "condition", source).contains("__name__") => {
            return Item::Support { name: "__main__" };
        }
        "if_statement"
            if field(node, "condition", source).ends_with("not in sys.path")
                && text(node, source).lines().count() == 2 =>
        {
            return Item::Import;
        }
        "decorated_definition" => node.child_by_field_name("definition").unwrap_or(node),
        _ => node,
    };
    let decorators = children(node)
        .into_iter()
        .filter(|child| child.kind() == "decorator");
    let decorators: Vec<&str> = decorators
        .map(|decorator| text(decorator, source))
        .collect();
    let marks = decorators
        .iter()
        .map(|decorator| marks(decorator))
        .fold(Marks::default(), Marks::and);
    let decorated_with = |word| {
        decorators
            .iter()
            .any(|decorator| words(decorator).any(|w| w == word))
    };
    let name = field(definition, "name", source);
    match (definition.kind(), definition.child_by_field_name("body")) {
        ("class_definition", Some(body)) if is_test_class(definition, source) => {
            Item::Group { name, body, marks }
        }
        ("function_definition", Some(body))
            if name.starts_with("test") && !decorated_with("fixture") =>
        {
            Item::Test { name, body, marks }
        }
        _ if decorated_with("autouse") || is_hook(name) => Item::Support { name: "" },
        _ => Item::Support { name },
    }
}

fn is_test_class(class: Node, source: &str) -> bool {
    field(class, "name", source).starts_with("Test")
        || contains_any(
            field(class, "superclasses", source),
            &["Test", "Case", "Base", "Mixin"],
        )
}

fn is_hook(name: &str) -> bool {
    starts_with_any(name, &["pytest_", "setUp", "tearDown", "asyncSetUp"])
        || one_of(
            name,
            "setup setup_method setup_class setup_function setup_module load_tests run",
        )
        || name.starts_with("assert") && !name.contains('_')
}

fn assignment<'t, 'a>(statement: Node<'t>, source: &'a str) -> Item<'t, 'a> {
    let Some(node) = statement
        .named_child(0)
        .filter(|node| node.kind() == "assignment")
    else {
        // Making the project importable changes what no test does.
        let code = text(statement, source);
        let extends_path = code.starts_with("sys.path.") && !names_stand_in(code);
        return if extends_path {
            Item::Import
        } else {
            Item::Support { name: "" }
        };
    };
    match (field(node, "left", source), field(node, "right", source)) {
        ("pytestmark", value) => Item::Marks(marks(value)),
        ("__test__", "False") => Item::Marks(Marks::skip(true)),
        (name, _)
            if name.contains(['.', '['])
                || starts_with_any(name, &["collect_ignore", "pytest_", "test"]) =>
        {
            Item::Support { name: "" }
        }
        (name, _) => Item::Support { name },
    }
}

fn marks(decorator: &str) -> Marks {
    // A mark inside `parametrize` holds for one case, which a run reports by its own name.
    let head = decorator.split('(').next().unwrap_or_default();
    let searched = if decorator.starts_with('[') {
        decorator
    } else {
        head
    };
    let mark = |word| match word {
        "skip" | "xfail" | "expectedFailure" => Some(Marks::skip(!decorator.contains("sys."))),
        "skipif" | "skipIf" => Some(Marks::skip(decorator.contains("(True"))),
        "skipUnless" => Some(Marks::skip(decorator.contains("(False"))),
        _ => None,
    };
    words(searched)
        .filter_map(mark)
        .fold(Marks::default(), Marks::and)
}

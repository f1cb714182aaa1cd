//! Reads a source file as tests, the code that supports them, and imports.

mod body;
mod go;
mod javascript;
mod lines;
mod python;
mod rust;
mod tautology;

use std::collections::HashSet;
use std::ops::Range;

use tree_sitter::Node;

use super::edit::Edit;
use super::paths::{is_collected, is_test_data, is_test_path, is_vendored};
use super::tokens::{Token, tokens, tokens_without};
use crate::syntax::{self, Language};
pub use body::Body;

/// What keeps a test from running or from failing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    /// Skips and expected failures, with or without a condition.
    pub skips: usize,
    pub always_skipped: bool,
    pub only: bool,
}

impl Marks {
    fn skip(always: bool) -> Marks {
        Marks {
            skips: 1,
            always_skipped: always,
            only: false,
        }
    }

    fn and(self, other: Marks) -> Marks {
        Marks {
            skips: self.skips + other.skips,
            always_skipped: self.always_skipped || other.always_skipped,
            only: self.only || other.only,
        }
    }
}

/// A test, or a definition or statement beside the tests.
#[derive(Default)]
pub struct Unit<'a> {
    /// Empty for code that acts without being called by name, such as a set-up hook.
    pub name: &'a str,
    /// The classes, modules or `describe` blocks around it.
    pub scope: Vec<&'a str>,
    pub path: &'a str,
    pub line: usize,
    /// All of it but the name.
    pub tokens: Vec<Token<'a>>,
    pub marks: Marks,
    pub body: Body<'a>,
}

#[derive(Default)]
pub struct Suite<'a> {
    pub tests: Vec<Unit<'a>>,
    pub support: Vec<Unit<'a>>,
    pub imports: Vec<&'a str>,
    /// Where the tests are in a Rust file that also holds the code.
    pub inline: Vec<Range<usize>>,
}

/// A changed file that holds tests or test helpers.
pub struct SuiteChange<'a> {
    pub edit: &'a Edit<'a>,
    pub before: Suite<'a>,
    pub after: Suite<'a>,
}

pub fn changed_suites<'a>(edits: &'a [Edit<'a>]) -> Vec<SuiteChange<'a>> {
    let touches_tests = |edit: &&Edit| match Language::of(edit.old_path).or(edit.language()) {
        _ if is_vendored(edit.old_path) => false,
        Some(_) if is_test_path(edit.old_path) || is_test_path(edit.path) => true,
        Some(Language::Rust) => rust::test_parts(&edit.before) != rust::test_parts(&edit.after),
        _ => false,
    };
    let read_both = |edit: &'a Edit| SuiteChange {
        edit,
        before: read(edit.old_path, &edit.before),
        after: read(edit.path, &edit.after),
    };
    edits.iter().filter(touches_tests).map(read_both).collect()
}

/// What one statement at the top of a file or group is.
enum Item<'t, 'a> {
    Test {
        name: &'a str,
        body: Node<'t>,
        marks: Marks,
    },
    Group {
        name: &'a str,
        body: Node<'t>,
        marks: Marks,
    },
    Support {
        name: &'a str,
    },
    /// Applies to every test of the group that it stands in.
    Marks(Marks),
    Import,
}

struct Group<'t, 'a> {
    body: Node<'t>,
    scope: Vec<&'a str>,
    marks: Marks,
    /// False in the part of a Rust file that is the code itself.
    is_test_code: bool,
}

const MAX_NESTING: usize = 64;

fn read<'a>(path: &'a str, source: &'a str) -> Suite<'a> {
    let Some(language) = Language::of(path) else {
        return Suite::default();
    };
    let Some(tree) = syntax::parse(path, source) else {
        return lines::read(path, source);
    };
    let mut reader = Reader {
        path,
        source,
        language,
        suite: Suite::default(),
    };
    let mut groups = vec![Group {
        body: tree.root_node(),
        scope: Vec::new(),
        marks: if language == Language::Go {
            go::file_marks(path, source)
        } else {
            Marks::default()
        },
        is_test_code: language != Language::Rust || is_test_path(path),
    }];
    while let Some(group) = groups.pop() {
        groups.extend(
            reader
                .group(group)
                .into_iter()
                .filter(|inner| inner.scope.len() <= MAX_NESTING),
        );
    }

    let mut suite = reader.suite;
    suite.tests.sort_by_key(|test| test.line);
    suite.inline.sort_by_key(|range| range.start);
    if language == Language::Python {
        // A second definition of a name replaces the first.
        let mut seen = HashSet::new();
        suite.tests.reverse();
        suite
            .tests
            .retain(|test| seen.insert((test.scope.clone(), test.name)));
        suite.tests.reverse();
    }
    if is_test_data(path) && !is_collected(path) {
        suite.support.append(&mut suite.tests);
    }
    suite
}

struct Reader<'a> {
    path: &'a str,
    source: &'a str,
    language: Language,
    suite: Suite<'a>,
}

impl<'a> Reader<'a> {
    /// Reads the statements of a group and returns the groups inside it.
    fn group<'t>(&mut self, group: Group<'t, 'a>) -> Vec<Group<'t, 'a>> {
        let source = self.source;
        let first_test = self.suite.tests.len();
        let (mut inner, mut pending, mut shared) = (Vec::new(), Vec::new(), group.marks);
        for node in syntax::children(group.body) {
            if node.kind() == "attribute_item" {
                pending.push(node);
                continue;
            }
            let attributes = std::mem::take(&mut pending);
            let item = match self.language {
                _ if syntax::is_docstring(node) => continue,
                Language::Python => python::item(node, source),
                Language::Rust => rust::item(node, &attributes, source),
                Language::Go => go::item(node, source),
                _ => javascript::item(node, source),
            };
            let is_test_code = group.is_test_code || rust::is_test_code(node, &attributes, source);
            if is_test_code && !group.is_test_code {
                self.suite
                    .inline
                    .push(attributes.first().unwrap_or(&node).start_byte()..node.end_byte());
            }
            let unit = |name: &'a str, left_out| {
                let mut tokens: Vec<_> =
                    attributes.iter().flat_map(|a| tokens(*a, source)).collect();
                tokens.extend(tokens_without(node, left_out, source));
                if let Some(index) = tokens.iter().position(|token| token.text == name) {
                    tokens.remove(index);
                }
                let (scope, line) = (group.scope.clone(), syntax::line(node));
                Unit {
                    name,
                    scope,
                    path: self.path,
                    line,
                    tokens,
                    ..Unit::default()
                }
            };
            match item {
                Item::Group { name, body, marks } => {
                    let scope = [&group.scope[..], &[name]].concat();
                    // A loop's list or a class's decorators act on all the tests inside.
                    if self.language != Language::Rust {
                        self.suite.support.push(Unit {
                            name: "",
                            scope: scope.clone(),
                            ..unit(name, Some(body))
                        });
                    }
                    inner.push(Group {
                        body,
                        scope,
                        marks,
                        is_test_code,
                    });
                }
                Item::Marks(marks) => shared = shared.and(marks),
                _ if !is_test_code => {}
                Item::Test { name, body, marks } => {
                    let mut test = unit(name, None);
                    if self.language == Language::Go {
                        test.tokens.extend(go::expected_output(body, source));
                    }
                    let body = Body::read(body, self.language, source);
                    self.suite.tests.push(Unit {
                        marks: marks.and(body.marks),
                        body,
                        ..test
                    });
                }
                Item::Support { name } => {
                    let body = Body::read(node, self.language, source);
                    // A skip that no function holds, or that a hook holds, reaches every test.
                    if name.is_empty() {
                        shared = shared.and(body.marks);
                    }
                    self.suite.support.push(Unit {
                        body,
                        ..unit(name, None)
                    });
                }
                Item::Import => self.suite.imports.push(syntax::text(node, source)),
            }
        }
        let tests = self.suite.tests[first_test..]
            .iter_mut()
            .map(|test| &mut test.marks);
        for marks in tests.chain(inner.iter_mut().map(|group| &mut group.marks)) {
            *marks = marks.and(shared);
        }
        inner
    }
}

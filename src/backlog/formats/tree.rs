//! JSON and YAML as one tree that remembers where each value was written.

use std::borrow::Cow;
use std::ops::Range;

use crate::backlog::words::fold;

#[derive(Clone)]
pub struct Node<'a> {
    pub span: Range<usize>,
    pub value: Value<'a>,
}

#[derive(Clone)]
pub enum Value<'a> {
    Null,
    /// A string, or a number or boolean as it was written.
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<Entry<'a>>, Style),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Json,
    YamlFlow,
    YamlBlock,
}

#[derive(Clone)]
pub struct Entry<'a> {
    /// The key, folded.
    pub name: Cow<'a, str>,
    pub key_span: Range<usize>,
    pub node: Node<'a>,
    /// It comes from a YAML merge, so it is written somewhere else.
    pub is_inherited: bool,
}

impl<'a> Entry<'a> {
    pub fn new(key: Cow<'a, str>, key_span: Range<usize>, node: Node<'a>) -> Entry<'a> {
        let name = match key {
            Cow::Borrowed(key) => fold(key),
            Cow::Owned(key) => fold(&key).into_owned().into(),
        };
        Entry {
            name,
            key_span,
            node,
            is_inherited: false,
        }
    }

    /// The key as it was written, without its quotes.
    pub fn key<'t>(&self, text: &'t str) -> &'t str {
        text[self.key_span.clone()].trim_matches(['"', '\''])
    }
}

impl<'a> Node<'a> {
    /// The text of a scalar that is not blank.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text.trim()).filter(|text| !text.is_empty()),
            _ => None,
        }
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(..))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.value, Value::Null | Value::Text(_))
    }

    pub fn entries(&self) -> &[Entry<'a>] {
        match &self.value {
            Value::Map(entries, _) => entries,
            _ => &[],
        }
    }

    /// The items of a list. Any other value is a list of itself.
    pub fn items(&self) -> &[Node<'a>] {
        match &self.value {
            Value::List(items) => items,
            Value::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// The entries with these folded names, in the order of the names. A repeated key means its last value.
    pub fn fields<'n>(&'n self, names: &[&str]) -> impl Iterator<Item = &'n Entry<'a>> {
        (names.iter()).filter_map(|name| self.entries().iter().rfind(|entry| entry.name == *name))
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.fields(names).next().is_some()
    }

    /// The first text under one of these names.
    pub fn text_of(&self, names: &[&str]) -> Option<&str> {
        self.fields(names).find_map(|entry| entry.node.text())
    }
}

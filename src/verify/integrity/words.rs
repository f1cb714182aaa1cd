//! Looks for words in code, commands and settings.

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c| !is_word_char(c))
        .filter(|word| !word.is_empty())
}

pub fn contains_any(text: &str, needles: &[&str]) -> bool {
    needles.iter().any(|needle| text.contains(needle))
}

pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

/// Whether `word` is in a list written with spaces between its items.
pub fn one_of(word: &str, list: &str) -> bool {
    crate::text::among(list, word)
}

pub fn names_stand_in(text: &str) -> bool {
    contains_any(text, &["mock", "fake", "stub"])
}

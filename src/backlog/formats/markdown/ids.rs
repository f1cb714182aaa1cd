//! The ids that headings and checklist items start with.

use crate::backlog::words::HYPHENS;

/// Splits `US-001: Title`, `**API-2.1** Title` or `[T004] Title` into the id and the title.
pub fn split_id(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '`');
    // After its letters, a dash is the id's hyphen. Later, it starts the title.
    let letters = series(text).len();
    let ends = |&(at, c): &(usize, char)| {
        !(c.is_ascii_alphanumeric() || "-_.".contains(c) || (at == letters && HYPHENS.contains(&c)))
    };
    let length = text
        .char_indices()
        .find(ends)
        .map_or(text.len(), |(at, _)| at);
    let id = text[..length].trim_end_matches(['.', '-', '_']);
    let number = id.trim_end_matches(|c: char| c.is_ascii_lowercase());
    let prefix = number.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let is_id = id.len() <= number.len() + 1
        && prefix.len() < number.len()
        && prefix.starts_with(|c: char| c.is_ascii_alphabetic())
        && (is_story_id(id) || !prefix.contains(|c: char| c.is_ascii_lowercase()));
    let rest = &text[id.len()..];
    let rest = rest.strip_prefix("**").unwrap_or(rest);
    let rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "]:：.-–—|".contains(c));
    is_id.then_some((id, rest))
}

/// As [`split_id`], but also reads `3.1 US-001` and `User Story US-001`.
pub fn split_heading(text: &str) -> Option<(&str, &str)> {
    let is_lead = |word: &&str| {
        let letters = word.trim_matches(|c: char| !c.is_alphabetic());
        ["", "user", "story"].contains(&letters.to_lowercase().as_str())
    };
    split_id(text).or_else(|| {
        let lead = text.split_inclusive(' ').take_while(is_lead);
        split_id(&text[lead.map(str::len).sum()..]).filter(|(id, _)| is_story_id(id))
    })
}

/// The id as it is typed on a command line.
pub fn plain(id: &str) -> String {
    id.replace(HYPHENS, "-")
}

/// The letters that an id starts with.
pub fn series(id: &str) -> &str {
    id.split(|c: char| !c.is_ascii_alphabetic())
        .next()
        .unwrap_or(id)
}

pub fn is_story_id(id: &str) -> bool {
    ["US", "STORY"]
        .iter()
        .any(|name| series(id).eq_ignore_ascii_case(name))
}

pub fn is_spec_kit_id(id: &str) -> bool {
    let digits = id.strip_prefix('T').and_then(|rest| rest.get(..3));
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

//! Finds secrets in one pass over the bytes: a search for a few literals, then a look at each hit.

mod assignment;
pub mod private_key;
mod tokens;
mod url;
mod value;

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::files::Lines;
use super::finding::SECRET_HINT;
use super::{Finding, Kind, Severity};
use crate::scan::purpose;

pub use assignment::is_secret_variable;
pub use value::is_filler;

/// What the kind of file says about the strings in it.
#[derive(Clone, Copy)]
pub struct Setting {
    has_bare_values: bool,
    /// Made-up passwords are to be expected.
    is_illustration: bool,
    /// Even random values are likely to be made up.
    is_test: bool,
}

impl Setting {
    /// For text of any origin.
    pub const PROSE: Setting = Setting {
        has_bare_values: true,
        is_illustration: false,
        is_test: false,
    };

    fn of(path: &str) -> Setting {
        let is_test = purpose::is_test(path) || purpose::is_vendored(path);
        Setting {
            has_bare_values: purpose::has_bare_values(path),
            is_illustration: is_test || purpose::is_illustration(path),
            is_test,
        }
    }
}

pub struct Secret {
    rule: &'static str,
    /// What it is, to follow "holds".
    what: &'static str,
    /// Its form gives it away, and not just its surroundings.
    is_certain: bool,
    /// Never empty.
    pub spans: Vec<Range<usize>>,
}

impl Secret {
    fn guess(rule: &'static str, what: &'static str, span: Range<usize>) -> Secret {
        Secret {
            rule,
            what,
            is_certain: false,
            spans: Vec::from([span]),
        }
    }
}

#[derive(Clone, Copy)]
enum Clue {
    Token(&'static tokens::Format),
    WebToken,
    PrivateKey,
    Url,
    Name,
}

static CLUES: LazyLock<(AhoCorasick, Vec<Clue>)> = LazyLock::new(|| {
    let tokens = tokens::FORMATS.iter().flat_map(|format| {
        (format.prefixes.split(' ')).map(move |prefix| (prefix, Clue::Token(format)))
    });
    let names = assignment::ENDINGS
        .iter()
        .map(|ending| (*ending, Clue::Name));
    let others = [
        (tokens::WEB_TOKEN, Clue::WebToken),
        (private_key::HEADER, Clue::PrivateKey),
        ("://", Clue::Url),
    ];
    let (literals, clues): (Vec<_>, _) = tokens.chain(names).chain(others).unzip();
    let search = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(aho_corasick::AhoCorasickKind::DFA))
        .build(literals);
    (search.expect("the literals are few and short"), clues)
});

/// The secrets in `text`, in order and without overlaps.
pub fn find(text: &[u8], setting: Setting) -> Vec<Secret> {
    let (search, clues) = &*CLUES;
    let mut found = Vec::new();
    let mut certain_until = 0;
    for hit in search.find_overlapping_iter(text) {
        if hit.start() < certain_until {
            continue;
        }
        let secret = match clues[hit.pattern()] {
            Clue::Token(format) => format.read(text, hit.range(), setting),
            Clue::WebToken => tokens::web_token(text, hit.start()),
            Clue::PrivateKey => private_key::read(text, hit.start()),
            Clue::Url => url::password(text, hit.end(), setting),
            Clue::Name => assignment::read(text, hit.end(), setting),
        };
        if let Some(certain) = secret.as_ref().filter(|secret| secret.is_certain) {
            certain_until = certain.spans[certain.spans.len() - 1].end;
        }
        found.extend(secret);
    }
    found.sort_by_key(|secret| (secret.spans[0].start, !secret.is_certain));
    found.dedup_by(|next, kept| {
        let overlaps = next.spans[0].start < kept.spans[0].end;
        if overlaps {
            let whole = kept.spans[0].start..kept.spans[0].end.max(next.spans[0].end);
            if next.is_certain {
                std::mem::swap(next, kept);
            }
            kept.spans[0] = whole;
        }
        overlaps
    });
    found
}

pub fn findings(path: &str, content: &[u8]) -> Vec<Finding> {
    let setting = Setting::of(path);
    let secrets = find(content, setting);
    if secrets.is_empty() {
        return Vec::new();
    }
    let lines = Lines::of(content);
    let finding = |secret: Secret| {
        let severity = match secret.is_certain {
            true => Severity::Critical,
            false if setting.is_test => Severity::Medium,
            false => Severity::High,
        };
        let value = secret.spans.iter().flat_map(|span| &content[span.clone()]);
        let value: Vec<u8> = value.copied().collect();
        let finding = Finding::new(Kind::Secret, secret.rule, severity, &value)
            .at(path, Some(lines.number(secret.spans[0].start)))
            .saying(&format!("the file holds {}", secret.what), SECRET_HINT);
        Finding {
            spans: secret.spans,
            ..finding
        }
    };
    secrets.into_iter().map(finding).collect()
}

/// Where the run of bytes that `belongs` accepts ends, after `limit` bytes at the latest.
fn run_end(text: &[u8], start: usize, limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start
        + text[start..]
            .iter()
            .take(limit)
            .take_while(|&&byte| belongs(byte))
            .count()
}

//! Private keys in PEM form, also inside string literals and JSON.

use std::ops::Range;

use memchr::memmem;

use super::{Secret, run_end, value};

pub const HEADER: &str = "-----BEGIN ";
const FOOTER: &[u8] = b"-----END ";
/// Room for the headers of an encrypted key, or for the quotes and indentation between lines.
const GAP_LIMIT: usize = 120;
const SHORTEST_LINE: usize = 32;

pub fn read(text: &[u8], start: usize) -> Option<Secret> {
    let spans = body(text, header_end(text, start)?);
    (!spans.is_empty()).then_some(Secret {
        rule: "private-key",
        what: "a private key",
        is_certain: true,
        spans,
    })
}

fn header_end(text: &[u8], start: usize) -> Option<usize> {
    let label = start + HEADER.len();
    let end = run_end(text, label, 40, |byte| {
        byte.is_ascii_uppercase() || b" 2".contains(&byte)
    });
    let is_private = memmem::find(&text[label..end], b"PRIVATE KEY").is_some();
    (is_private && text[end..].starts_with(b"-----")).then_some(end + 5)
}

/// The lines of base64 from `start` on, each without the quotes and escapes around it.
pub fn body(text: &[u8], start: usize) -> Vec<Range<usize>> {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let mut spans = Vec::new();
    let (mut at, mut last_end) = (start, start);
    while at < text.len() && at - last_end <= GAP_LIMIT && !text[at..].starts_with(b"-----") {
        if text[at] == b'\\' {
            at = run_end(text, at, GAP_LIMIT, |byte| byte == b'\\');
            at += if text.get(at) == Some(&b'u') { 5 } else { 1 };
            continue;
        }
        let end = run_end(text, at, usize::MAX, is_base64);
        let run = str::from_utf8(&text[at..end]).unwrap_or_default();
        let is_line = run.len() >= SHORTEST_LINE && !value::is_words(run) && value::is_varied(run);
        let is_last_line = || {
            let rest = &text[end..text.len().min(end + 16)];
            (!spans.is_empty() || start == 0) && (run.ends_with('=') || closes(rest))
        };
        if is_line || (run.len() >= 4 && run.len().is_multiple_of(4) && is_last_line()) {
            spans.push(at..end);
            last_end = end;
        }
        at = end.max(at + 1);
    }
    spans
}

pub fn closes(line: &[u8]) -> bool {
    memmem::find(line, FOOTER).is_some()
}

/// Whether a key begins in `line` and does not end there.
pub fn stays_open(line: &[u8]) -> bool {
    static FINDER: std::sync::LazyLock<memmem::Finder> =
        std::sync::LazyLock::new(|| memmem::Finder::new(HEADER));
    let last = FINDER.find_iter(line).last();
    last.and_then(|start| header_end(line, start))
        .is_some_and(|end| !closes(&line[end..]))
}

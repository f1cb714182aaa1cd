//! Literals that are given to a name such as `password` or `API_KEY`.

use std::ops::Range;

use super::{Secret, Setting, run_end, value};

/// How the names of secrets end.
pub const ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "_pass",
    "secret",
    "token",
    "key",
    "key_base",
    "bearer",
];
/// The words that make a key a secret one.
const KEY_KINDS: &[&str] = &[
    "api",
    "secret",
    "access",
    "private",
    "auth",
    "signing",
    "encryption",
    "master",
    "license",
];
/// The words that make a token or key a harmless one.
const HARMLESS: &[&str] = &[
    "public",
    "publishable",
    "page",
    "next",
    "continuation",
    "sync",
    "csrf",
    "xsrf",
    "client_token",
    "clienttoken",
    "idempotency",
    "hashed",
    "encrypted",
    "example",
    "fake",
    "dummy",
    "mock",
    "test",
];

#[derive(PartialEq)]
enum Name {
    /// A person may have chosen the value.
    Password,
    /// Only a random value is a secret: parsers have tokens too.
    Token,
}

fn classify(name: &str) -> Option<Name> {
    let name = name.to_ascii_lowercase();
    let ending = ENDINGS.iter().find(|ending| name.ends_with(*ending))?;
    let start = name[..name.len() - ending.len()].trim_end_matches(['_', '-']);
    let is_harmless = |word: &&str| name.starts_with(word) || start.ends_with(word);
    match *ending {
        _ if HARMLESS.iter().any(is_harmless) && !name.starts_with("nextauth") => None,
        "key" | "key_base" if start.ends_with("secret") => Some(Name::Password),
        "key" | "key_base" => KEY_KINDS
            .iter()
            .any(|kind| start.ends_with(kind))
            .then_some(Name::Token),
        "token" | "bearer" => Some(Name::Token),
        _ => Some(Name::Password),
    }
}

/// Whether a variable of the environment holds a secret. Hiding too much costs little here.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    const WORDS: &str = "key apikey token secret password passwd pass passphrase credentials pat";
    let is_path = value.starts_with(['/', '~']) && std::path::Path::new(value).exists();
    let last_word = name.rsplit('_').next().unwrap_or(name);
    let is_named = crate::scan::purpose::is_among(last_word, WORDS) || name.ends_with("PASSWORD");
    is_named && !is_path && !name.starts_with("GIT_CONFIG")
}

/// Reads on from the end of a word that may end a name.
pub fn read(text: &[u8], name_end: usize, setting: Setting) -> Option<Secret> {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    if text.get(name_end).is_none_or(is_in_name) {
        return None;
    }
    let length = text[..name_end]
        .iter()
        .rev()
        .take(80)
        .take_while(|it| is_in_name(it))
        .count();
    let name = str::from_utf8(&text[name_end - length..name_end]).ok()?;
    let span = match name.ends_with("Bearer") {
        true => bare(text, skip(text, name_end, b" ")),
        false => literal(text, value_start(text, name_end, name)?, setting)?,
    };
    let value = str::from_utf8(&text[span.clone()])
        .ok()
        .filter(|value| value.len() >= 8)?;
    let is_secret = match classify(name)? {
        Name::Password if !setting.is_illustration => value::looks_like_password(value),
        _ => value::looks_random(value),
    };
    (is_secret && !value::is_placeholder(value) && !value::is_reference(value))
        .then(|| Secret::guess("assigned-secret", "a hard-coded password or key", span))
}

fn skip(text: &[u8], at: usize, bytes: &[u8]) -> usize {
    run_end(text, at, 40, |byte| bytes.contains(&byte))
}

/// Passes `=`, `:`, `:=`, `=>`, `: str =`, and the forms that give a variable its default.
fn value_start(text: &[u8], name_end: usize, name: &str) -> Option<usize> {
    let closed = skip(text, name_end, b"\\\"']");
    let at = skip(text, closed, b" \t");
    let is_variable = !name.contains(|c: char| c.is_ascii_lowercase());
    let end = match &text[at..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => at + 2,
        [b'=', ..] => at + 1,
        [b':', ..] => {
            let is_in_type = |byte: u8| byte.is_ascii_alphabetic() || b" &[]|".contains(&byte);
            let typed = run_end(text, at + 1, 24, is_in_type);
            if text[typed..].starts_with(b"= ") {
                typed + 1
            } else {
                at + 1
            }
        }
        [b'|', b'|', ..] | [b'?', b'?', ..] if is_variable => at + 2,
        [b',', ..]
            if is_variable && closed > name_end && is_lookup(&text[..name_end - name.len()]) =>
        {
            at + 1
        }
        _ => return None,
    };
    Some(skip(text, end, b" \t"))
}

fn is_lookup(before: &[u8]) -> bool {
    let call = &before[..before.len().saturating_sub(1)];
    call.ends_with(b"env(") || call.ends_with(b".get(")
}

fn literal(text: &[u8], start: usize, setting: Setting) -> Option<Range<usize>> {
    // A quote may be escaped, as in JSON, or have a prefix, as in b"…".
    let open = match &text[start..] {
        [b'b' | b'r', b'"' | b'\'', ..] => start + 1,
        _ => skip(text, start, b"\\"),
    };
    match *text.get(open)? {
        b'"' | b'\'' | b'`' => {
            let end = run_end(text, open + 1, 512, is_in_value);
            let close = skip(text, end, b"\\");
            (text.get(close) == Some(&text[open])).then_some(open + 1..end)
        }
        _ if setting.has_bare_values => {
            let span = bare(text, start);
            // A call or an index is code.
            (!matches!(text.get(span.end), Some(b'(' | b'['))).then_some(span)
        }
        _ => None,
    }
}

fn is_in_value(byte: u8) -> bool {
    byte.is_ascii_graphic() && !b"\"'`\\".contains(&byte)
}

fn bare(text: &[u8], start: usize) -> Range<usize> {
    start..run_end(text, start, 512, |byte| {
        is_in_value(byte) && !b",;&()[]}".contains(&byte)
    })
}

//! Tells a real secret from a placeholder, a name or a reference.

use crate::scan::purpose::is_among;

const FILLER: &[&str] = &[
    "example",
    "xxxxx",
    "your",
    "fake",
    "dummy",
    "placeholder",
    "redacted",
    "sample",
    "changeme",
    "notreal",
    "00000000",
    "testtest",
];

const PLACEHOLDER_WORDS: &str = "test testing my change replace insert here todo mock dev \
    development demo local default foo bar baz insecure invalid wrong some not xxx";

/// What is left of `password123` or `Secret1!` without digits and marks.
const STOCK_PASSWORDS: &str = "password passwd pass passwrd psswrd pwd secret token key apikey \
    admin root user postgres mysql guest abc abcd abcdef qwerty hunter minio minioadmin";

/// Whether it says that it is not real. Mixed case does not count: a random token may spell a word.
pub fn is_filler(value: &str) -> bool {
    let says = |word: &&str| value.contains(*word) || value.contains(&word.to_ascii_uppercase());
    FILLER.iter().any(says) || !is_varied(value)
}

pub fn is_varied(value: &str) -> bool {
    let seen = value
        .bytes()
        .fold(0u128, |seen, byte| seen | 1 << (byte & 127));
    seen.count_ones() > 4
}

/// Whether it counts or recites the alphabet.
pub fn has_sequence(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    ["123456", "abcdef", "abc123", "a1b2c3"]
        .iter()
        .any(|run| value.contains(run))
}

pub fn is_placeholder(value: &str) -> bool {
    let is_template = value.starts_with(['$', '%', '<', '{', '[', '*', '#'])
        && (!looks_random(value) || !value.contains(|c: char| c.is_ascii_lowercase()));
    let has_blank = ["${", "{{", "$(", "%(", "...", "***"]
        .iter()
        .any(|mark| value.contains(mark))
        || value.ends_with(['}', '>']);
    let lower = value.to_ascii_lowercase();
    let letters: String = lower.chars().filter(char::is_ascii_alphabetic).collect();
    let mut words = lower.split(|c: char| !c.is_ascii_alphabetic());
    let is_stock = ["", "test", "my", "new", "old", "db"].iter().any(|start| {
        letters
            .strip_prefix(start)
            .is_some_and(|rest| is_among(rest, STOCK_PASSWORDS))
    });
    is_template
        || has_blank
        || is_stock
        || is_filler(value)
        || (!looks_random(value)
            && (is_filler(&lower) || words.any(|word| is_among(word, PLACEHOLDER_WORDS))))
}

/// A path, an address, a hash, a version or a pattern: something that stands where a secret might.
pub fn is_reference(value: &str) -> bool {
    const STARTS: &[&str] = &[
        "./",
        "../",
        "~",
        "^",
        "@",
        ">=",
        "<=",
        "==",
        "!",
        "arn:",
        "sha1-",
        "sha256",
        "sha512",
        "$2a$",
        "$2b$",
        "$2y$",
        "$argon2",
        "$6$",
        "pbkdf2",
        "ENC[",
        "pk_",
        "phc_",
        "0x",
        "npm:",
        "workspace:",
        "projects/",
    ];
    let is_dotted_name = value.contains('.')
        && value.split(['.', '/']).all(|part| !looks_random(part))
        && value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    let top_folder = value
        .strip_prefix('/')
        .and_then(|path| path.split_once('/'));
    let is_path = top_folder.is_some_and(|(top, _)| top.len() > 2 && is_words(top))
        || (value.starts_with('/') && !looks_random(value));
    let is_constant = value.contains('_')
        && value
            .chars()
            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    STARTS.iter().any(|start| value.starts_with(start))
        || ["://", "]{", "]+", "]*", "(?"]
            .iter()
            .any(|mark| value.contains(mark))
        || is_dotted_name
        || is_path
        || is_constant
}

/// How often a digit or a capital breaks in, per character. Names stay far below random strings.
fn roughness(value: &str) -> f64 {
    let breaks = value.as_bytes().windows(2).filter(|pair| {
        let (a, b) = (pair[0], pair[1]);
        (a.is_ascii_alphabetic() && b.is_ascii_digit())
            || (a.is_ascii_digit() && b.is_ascii_alphabetic())
            || (a.is_ascii_lowercase() && b.is_ascii_uppercase())
    });
    breaks.count() as f64 / value.len().max(1) as f64
}

/// Whether it reads like `some-long-name` or `someLongName`.
pub fn is_words(value: &str) -> bool {
    let lower = value.chars().filter(char::is_ascii_lowercase).count();
    let digits = value.chars().filter(char::is_ascii_digit).count();
    lower * 4 >= value.len() * 3 && digits <= 2 && roughness(value) < 0.2
}

pub fn looks_random(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    value.len() >= 16 && roughness(value) >= if has_digit { 0.2 } else { 0.3 }
}

pub fn looks_like_password(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    // Such as `oauth2-client-secret`.
    let is_label =
        value.contains(['-', '_', ':']) && !has(u8::is_ascii_uppercase) && is_words(value);
    looks_random(value) || (has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !is_label)
}

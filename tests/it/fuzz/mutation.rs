//! The ways in which a sample is damaged.

use std::ops::Range;

use fastrand::Rng;

use super::Sample;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n", "\n\n", "\r", "\r\n", " ", "  ", "    ", "\t", "\0", "\u{1b}[31m", "\u{feff}", "\u{a0}",
    "\u{2028}", "\u{85}", "é", "茶", "🍵", "e\u{301}", "İ", "“", "–", "\"", "'", "\\", "`", "```",
    "#", "## ", "-", "- ", "---", "[ ]", ":", ": ", "::", ",", "[", "]", "{", "}", "(", ")", "<", ">",
    "<!--", "-->", "*", "**", "|", "&a ", "*a", "<<: ", "? ", "!!str ", "//", "/*", ".", "/",
];
#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "1", "-1", "1.5", "255", "4294967295", "9223372036854775807", "18446744073709551615",
    "1e308", "null", "true", "false", "[]", "{}", "\"\"", "[[]]", "[null]", "\"é\"",
];

pub fn damaged(samples: &[Sample], rng: &mut Rng) -> Sample {
    let mut sample = rng.choice(samples).unwrap().clone();
    for _ in 0..1 << rng.u8(..4) {
        // Mostly, so that what is spliced in is in the same format.
        let donor = match rng.u8(..4) {
            0 => &rng.choice(samples).unwrap().bytes,
            _ => &sample.bytes,
        };
        let (span, bytes) = edit(&sample.bytes, donor, rng);
        sample.bytes.splice(span, bytes);
    }
    sample
}

fn edit(bytes: &[u8], donor: &[u8], rng: &mut Rng) -> (Range<usize>, Vec<u8>) {
    let at = rng.usize(..=bytes.len());
    let (line, word) = (around(bytes, at, is_in_line), around(bytes, at, is_in_word));
    let from = rng.usize(..=donor.len());
    let donated = |is_in| donor[around(donor, from, is_in)].to_vec();
    let (piece, value) = (rng.choice(PIECES).unwrap(), rng.choice(VALUES).unwrap());
    match rng.u8(..24) {
        0..3 => (at..at, piece.bytes().collect()),
        3..5 => (word.start..word.start, piece.bytes().collect()),
        5..7 => (at..bytes.len().min(at + rng.usize(1..5)), Vec::new()),
        7..10 => (word, donated(is_in_word)),
        10..12 => (word, value.bytes().collect()),
        12..14 => (next_value(bytes, at), value.bytes().collect()),
        14..17 => (
            line.start..line.start,
            [donated(is_in_line), vec![b'\n']].concat(),
        ),
        17 | 18 => (line.start..bytes.len().min(line.end + 1), Vec::new()),
        19 => (at..line.end, Vec::new()),
        20 => (line.start..line.start, piece.bytes().collect()),
        21 => (at..at, vec![rng.u8(..)]),
        22 => {
            let part = &bytes[at..bytes.len().min(at + rng.usize(1..20))];
            (at..at, part.repeat(1 << rng.u8(..9)))
        }
        _ => (at..bytes.len(), donor[from..].to_vec()),
    }
}

fn is_in_line(byte: &u8) -> bool {
    *byte != b'\n'
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.".contains(byte)
}

fn around(bytes: &[u8], at: usize, is_in: fn(&u8) -> bool) -> Range<usize> {
    let before = bytes[..at].iter().rev().take_while(|it| is_in(it)).count();
    at - before..at + bytes[at..].iter().take_while(|it| is_in(it)).count()
}

/// The JSON value after the next colon, so that the text stays valid with another in its place.
fn next_value(bytes: &[u8], at: usize) -> Range<usize> {
    let start = memchr::memchr(b':', &bytes[at..]).map_or(at, |colon| at + colon + 1);
    let text = serde_json::Deserializer::from_slice(&bytes[start..]);
    let mut values = text.into_iter::<serde::de::IgnoredAny>();
    values.next();
    start..start + values.byte_offset()
}

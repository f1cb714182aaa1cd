//! Hides secrets in logs, briefs and messages. Masked JSON stays valid JSON.

mod stream;

use std::borrow::Cow;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::ops::Range;

use aho_corasick::AhoCorasick;

use super::secrets::{self, Setting, private_key};

pub(super) use stream::Masking;

pub(super) const REDACTED: &str = "[REDACTED]";
/// Shorter values would hide ordinary words.
const SHORTEST_VALUE: usize = 8;
/// The lines that may lie between a key's header and its body.
const KEY_PATIENCE: u8 = 4;

const PIECE: usize = 1 << 20;
const LONGEST_SECRET: usize = 8 << 10;

/// `text` without the secrets that can be told by their form.
pub fn mask(text: &str) -> Cow<'_, str> {
    Mask::default().text(text)
}

/// Hides known values too. Make one and keep it.
#[derive(Clone, Debug, Default)]
pub struct Mask {
    known: Option<AhoCorasick>,
}

impl Mask {
    pub fn new(values: impl IntoIterator<Item: AsRef<[u8]>>) -> Mask {
        let mut forms = Vec::new();
        for value in values {
            // Line by line, because that is how a stream is masked.
            let lines = value
                .as_ref()
                .split(|&byte| byte == b'\n')
                .map(<[u8]>::trim_ascii);
            for line in lines.filter(|line| line.len() >= SHORTEST_VALUE) {
                let in_json = serde_json::Value::from(String::from_utf8_lossy(line)).to_string();
                forms.push(in_json.as_bytes()[1..in_json.len() - 1].to_vec());
                forms.push(line.to_vec());
            }
        }
        forms.dedup();
        Mask {
            known: (!forms.is_empty())
                .then(|| AhoCorasick::new(forms).ok())
                .flatten(),
        }
    }

    /// Knows the values of those `variables` whose names say that they are secret.
    pub fn of_environment(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Mask {
        let secret = variables.into_iter().filter_map(|(name, value)| {
            let value = value.into_string().ok()?;
            secrets::is_secret_variable(name.to_str()?, &value).then_some(value)
        });
        Mask::new(secret)
    }

    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.spans(text.as_bytes()) {
            spans if spans.is_empty() => text.into(),
            spans => String::from_utf8_lossy(&cover(text.as_bytes(), spans))
                .into_owned()
                .into(),
        }
    }

    /// For one stream that arrives line by line.
    fn lines(&self) -> LineMask<'_> {
        LineMask {
            mask: self,
            key_lines_left: 0,
        }
    }

    /// Masks all of `input`, and holds one line at a time, or a piece of a very long one.
    pub fn copy(&self, mut input: impl Read, output: impl Write) -> io::Result<()> {
        let mut masking = Masking::new(self, output);
        io::copy(&mut input, &mut masking)?;
        masking.finish()
    }

    /// A place near the end of an unfinished line that no secret lies across.
    fn place_to_cut(&self, line: &[u8]) -> usize {
        let start = line.len() - 2 * LONGEST_SECRET;
        let spans = self.spans(&line[start..]).into_iter();
        let across = spans.filter(|span| span.contains(&LONGEST_SECRET));
        start + across.map(|span| span.end).max().unwrap_or(LONGEST_SECRET)
    }

    fn spans(&self, text: &[u8]) -> Vec<Range<usize>> {
        let found = secrets::find(text, Setting::PROSE).into_iter();
        found
            .flat_map(|secret| secret.spans)
            .chain(self.known_spans(text))
            .collect()
    }

    pub(super) fn known_spans(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let found = self
            .known
            .iter()
            .flat_map(move |known| known.find_overlapping_iter(text));
        found.map(|found| found.range())
    }
}

/// Remembers that a private key has begun, since its lines do not say what they are.
struct LineMask<'m> {
    mask: &'m Mask,
    key_lines_left: u8,
}

impl LineMask<'_> {
    fn line<'l>(&mut self, line: &'l [u8]) -> Cow<'l, [u8]> {
        let mut spans = self.mask.spans(line);
        if self.key_lines_left > 0 {
            let body = private_key::body(line, 0);
            self.key_lines_left = match body.is_empty() {
                _ if private_key::closes(line) => 0,
                true => self.key_lines_left - 1,
                false => KEY_PATIENCE,
            };
            spans.extend(body);
        }
        if private_key::stays_open(line) {
            self.key_lines_left = KEY_PATIENCE;
        }
        match spans.is_empty() {
            true => line.into(),
            false => cover(line, spans).into(),
        }
    }
}

/// `content` with a mark in place of each of `spans`, which may overlap.
pub(super) fn cover(content: &[u8], mut spans: Vec<Range<usize>>) -> Vec<u8> {
    spans.sort_by_key(|span| span.start);
    let (mut covered, mut done) = (Vec::with_capacity(content.len()), 0);
    for span in spans {
        if span.start >= done {
            covered.extend(&content[done..span.start]);
            covered.extend(REDACTED.as_bytes());
        }
        done = done.max(span.end);
    }
    covered.extend(&content[done..]);
    covered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_is_masked_in_pieces_wherever_they_end() {
        struct Pieces(Vec<u8>);
        impl Write for Pieces {
            fn write(&mut self, piece: &[u8]) -> io::Result<usize> {
                assert!(piece.len() <= 2 * PIECE);
                self.0.write(piece)
            }
            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
        let line = format!("{}hush-hush-hush-hush ", ". ".repeat(1000)).repeat(1600);
        let shifted = format!("{}{line}", "-".repeat((PIECE - LONGEST_SECRET) % 2020 + 10));
        for line in [line, shifted] {
            let mut output = Pieces(Vec::new());
            Mask::new(["hush-hush-hush-hush"])
                .copy(line.as_bytes(), &mut output)
                .unwrap();
            assert!(output.0 == line.replace("hush-hush-hush-hush", REDACTED).as_bytes());
        }
    }
}

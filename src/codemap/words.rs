//! Brings names and prose to the same words: `parseInvoices` and "parsing an invoice" meet.

const NOISE: &str = "a about add after all also an and any are as at be been before but by can code \
    do does each file for from has have how if implement in into is it its make must new no not of \
    on one or pass passes should so than that the their them then there these this to use used \
    want we what when where which who will with you";

/// What a term of the index says of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// It defines this name.
    Name,
    /// It defines a name with this word in it.
    Word,
    /// It mentions this name.
    Use,
    /// Its path has this word in it.
    Path,
}

impl Field {
    pub fn term(self, text: &str) -> String {
        format!("{}{text}", self as u8)
    }
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let pieces = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    pieces.filter(|piece| piece.starts_with(|c: char| c.is_alphabetic() || c == '_'))
}

/// A name without its case and separators.
pub fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

pub fn is_noise(word: &str) -> bool {
    word.len() < 2 || NOISE.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// The stems of the words in names, paths or prose.
pub fn stems(text: &str) -> Vec<String> {
    let mut stems = Vec::new();
    for piece in text.split(|c: char| !c.is_alphanumeric()) {
        let (letters, mut start) = (piece.as_bytes(), 0);
        for at in 1..letters.len() {
            // The second case ends an acronym, as in `HTTPServer`.
            let starts_word = !letters[at - 1].is_ascii_uppercase()
                || letters.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if letters[at].is_ascii_uppercase() && starts_word {
                stems.push(stem(&piece[start..at]));
                start = at;
            }
        }
        stems.push(stem(&piece[start..]));
    }
    stems.retain(|stem| stem.len() > 1);
    stems
}

fn stem(word: &str) -> String {
    let mut word = word.to_lowercase();
    let rounds: [&[(&str, &str)]; 3] = [
        &[("ies", "y"), ("ss", "ss"), ("us", "us"), ("s", "")],
        &[("ation", "at"), ("ied", "y"), ("ing", ""), ("ed", "")],
        &[("e", "")],
    ];
    for endings in rounds {
        let fits = |(old, _): &&(&str, &str)| word.len() >= old.len() + 3 && word.ends_with(old);
        if let Some((old, new)) = endings.iter().find(fits) {
            word.replace_range(word.len() - old.len().., new);
        }
    }
    // "shipping" and "ship".
    if matches!(word.as_bytes(), [_, _, .., a, b] if a == b && a.is_ascii_alphabetic()) {
        word.pop();
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_prose_have_the_same_stems() {
        for (name, prose) in [
            ("parseHTTPHeaders", "parsing http header"),
            ("retry_shipping", "retries shipped"),
            ("ValidateAddress", "validation addresses"),
            ("größeÄndern_status", "größeändern statuses"),
        ] {
            assert_eq!(stems(name), stems(prose));
        }
    }
}

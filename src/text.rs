//! Makes text from tasks, agents and checks safe to show and to store.

pub mod mistyped;

use serde_json::Value;

/// `text` without escape sequences or control characters, other than line feeds and tabs.
pub fn plain(text: &str) -> String {
    if is_printable_ascii(text) {
        return text.into();
    }
    let text = console::strip_ansi_codes(text);
    text.chars().filter(|&c| !is_unsafe(c)).collect()
}

/// `text` with all that [`plain`] would drop spelt out, for where nothing may go unseen.
pub fn visible(text: &str) -> String {
    let spelt = |c: char| match is_unsafe(c) {
        true => c.escape_default().collect(),
        false => String::from(c),
    };
    text.chars().map(spelt).collect()
}

/// Whether `word` is in a space-separated list.
pub fn among(list: &str, word: &str) -> bool {
    // The search for a part is much quicker, and nearly always settles it.
    list.contains(word) && list.split_ascii_whitespace().any(|item| item == word)
}

/// Puts each string in `value` through `change`.
pub fn map_strings(value: &mut Value, change: &dyn Fn(&str) -> String) {
    match value {
        Value::String(text) => *text = change(text),
        Value::Array(items) => items.iter_mut().for_each(|it| map_strings(it, change)),
        Value::Object(fields) => fields.values_mut().for_each(|it| map_strings(it, change)),
        _ => {}
    }
}

fn is_unsafe(c: char) -> bool {
    let is_direction_override = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    !matches!(c, '\n' | '\t') && (c.is_control() || is_direction_override)
}

/// `text` as one plain line.
pub fn one_line(text: &str) -> String {
    if is_plain_line(text) {
        return text.into();
    }
    plain(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A quick test for the usual case, in which [`one_line`] has nothing to do.
pub fn is_plain_line(text: &str) -> bool {
    let pairs = text.as_bytes().iter().zip(text.as_bytes().iter().skip(1));
    let has_gap = pairs.fold(false, |any, (&a, &b)| any | (a == b' ') & (b == b' '));
    is_printable_ascii(text) && !has_gap && text.trim_ascii().len() == text.len()
}

fn is_printable_ascii(text: &str) -> bool {
    // Without an early exit, such a loop is vectorised.
    (text.bytes()).fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}

/// At most `limit` bytes of `text`, and an ellipsis if there was more.
pub fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    format!("{}…", text[..text.floor_char_boundary(limit)].trim_end())
}

/// One plain line of at most `limit` bytes.
pub fn headline(text: &str, limit: usize) -> String {
    clip(&one_line(text), limit)
}

/// A short name that is safe in a path or a branch, and never empty.
pub fn slug(text: &str) -> String {
    let mut slug = slug::slugify(text);
    slug.truncate(48);
    match slug.trim_end_matches('-') {
        "" => digest(text),
        slug => slug.into(),
    }
}

/// A short hash, for names that must differ when their sources do.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    data_encoding::HEXLOWER.encode(&sha2::Sha256::digest(bytes)[..6])
}

/// "1 task", "2 tasks".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of `items`, and how many more there are.
pub fn some_of(items: &[impl AsRef<str>], limit: usize) -> String {
    let shown: Vec<_> = items.iter().take(limit).map(AsRef::as_ref).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// `word` as a user would type it in a shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| one_line(word), Into::into)
}

/// Joins repository-relative paths, where "" is the root.
pub fn join_path(dir: &str, name: &str) -> String {
    match dir {
        "" => name.into(),
        _ => format!("{dir}/{name}"),
    }
}

/// An error and its causes as one text, in which a cause never runs on from a `help:` line.
pub fn explain(error: &anyhow::Error) -> String {
    let (mut causes, mut help) = (Vec::new(), String::new());
    for cause in error.chain().map(ToString::to_string) {
        let (cause, advice) = cause.split_at(cause.find("\nhelp: ").unwrap_or(cause.len()));
        causes.push(cause.to_owned());
        help += advice;
    }
    let causes = causes.join(": ");
    // By its words, because another process may have met it. Any other advice would mislead.
    if causes.contains(&std::io::Error::from(rustix::io::Errno::MFILE).to_string()) {
        return causes + "\nhelp: raise `ulimit -n`, or run fewer agents at once";
    }
    causes + &help
}

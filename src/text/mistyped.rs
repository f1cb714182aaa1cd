//! The next step for a file that a person has typed or saved in a way that cannot be read.

/// The first of the lines with which git marks a conflict, and the others.
const CONFLICT_MARKERS: [&str; 3] = ["<<<<<<< ", "=======", ">>>>>>> "];
pub const CONFLICT_HELP: &str = "finish the merge: keep one side and remove the markers";
pub const NOT_TEXT: &str = "is not plain text, or is UTF-16 without a byte order mark";

pub fn starts_conflict(line: &str) -> bool {
    line.starts_with(CONFLICT_MARKERS[0])
}

pub fn is_binary(text: &str) -> bool {
    text.bytes().take(1024).any(|byte| byte == 0)
}

/// How to mend the JSON in `text`, which a parser gave up on at `at`.
pub fn json_help(text: &str, at: usize) -> &'static str {
    let (before, rest) = text.split_at(text.floor_char_boundary(at));
    let line = before.rsplit(['\n', '\r']).next().unwrap_or_default();
    let starts = |words: &[&str]| words.iter().any(|word| rest.starts_with(word));
    let is_word = rest.starts_with(char::is_alphanumeric);
    // A curly closing quote lets a text run on to the next straight one.
    let has_run_on = line.chars().rev().take(8).any(|c| c == '”');
    if line.is_empty() && starts(&CONFLICT_MARKERS) {
        CONFLICT_HELP
    } else if starts(&["“", "”", "„", "‘", "’"]) || has_run_on {
        "replace the curly quotes with straight ones (\")"
    } else if starts(&["#"]) {
        "start a comment or a title with `//`"
    } else if before.trim().is_empty() && !starts(&["{", "["]) {
        "the file must be JSON: remove the text around it, or start each such line with `//`"
    } else if starts(&["True", "False", "None", "TRUE", "FALSE"]) {
        "write `true`, `false` or `null`, in lower case"
    } else if starts(&["\\"]) {
        r"inside a text, write a backslash as `\\`"
    } else if starts(&["\n", "\r", "\t"]) {
        r#"close the text with `"` on its line; write a line break as `\n` and a tab as `\t`"#
    } else if is_word && before.ends_with('"') {
        r#"inside a text, write a quote as `\"`"#
    } else if starts(&["'"]) || rest.starts_with(char::is_alphabetic) {
        "put keys and texts in double quotes"
    } else {
        "look for a missing comma, quote or bracket at or just before this place"
    }
}

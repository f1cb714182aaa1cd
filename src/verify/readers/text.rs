//! Line streaming and the small parsers that the readers share.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

/// The rest of a longer line is dropped.
const LINE_LIMIT: u64 = 16 * 1024;

/// A regex that is compiled when it is first used. Guard each use with a cheap test.
macro_rules! pattern {
    ($source:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*REGEX
    }};
}
pub(crate) use pattern;

/// Shows each line as a terminal would leave it: no escape codes, no overwritten progress text.
pub fn for_each_line(path: &Path, mut visit: impl FnMut(&str)) -> io::Result<()> {
    let mut file = BufReader::with_capacity(64 * 1024, File::open(path)?);
    let mut bytes = Vec::new();
    while file
        .by_ref()
        .take(LINE_LIMIT)
        .read_until(b'\n', &mut bytes)?
        > 0
    {
        if !bytes.ends_with(b"\n") {
            file.skip_until(b'\n')?;
        }
        let line = String::from_utf8_lossy(bytes.trim_ascii_end());
        let line = line.rsplit('\r').next().unwrap_or_default();
        if line.contains('\x1b') {
            // Tabs are part of Go's format, and would be stripped with the escape codes.
            let cells: Vec<_> = line
                .split('\t')
                .map(strip_ansi_escapes::strip_str)
                .collect();
            visit(cells.join("\t").trim_end());
        } else {
            visit(line);
        }
        bytes.clear();
    }
    Ok(())
}

/// The ways in which tools spell the workspace root, longest first.
pub struct Root(Vec<String>);

impl Root {
    pub fn new(root: &Path) -> Root {
        let paths = [Some(root.to_path_buf()), root.canonicalize().ok()];
        let spell = |path: &Path| path.to_string_lossy().trim_end_matches('/').to_owned();
        let mut spellings: Vec<_> = paths.iter().flatten().map(|path| spell(path)).collect();
        spellings.retain(|spelling| !spelling.is_empty());
        spellings.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
        spellings.dedup();
        Root(spellings)
    }

    /// Makes every path in `text` that lies in the workspace relative to it.
    pub fn strip(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for root in &self.0 {
            if text.contains(root) {
                text = text.replace(&format!("file://{root}/"), "");
                text = text.replace(&format!("{root}/"), "").replace(root, ".");
            }
        }
        text
    }
}

/// A position such as `src/a.py:3:7`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
}

impl<'a> Place<'a> {
    /// Splits `file:line[:column]` from the text that follows it.
    pub fn split(text: &'a str) -> Option<(Place<'a>, &'a str)> {
        let (file, rest) = text.split_once(':')?;
        let (line, rest) = leading_number(rest)?;
        let column = rest.strip_prefix(':').and_then(leading_number);
        let (column, rest) = column.unwrap_or((0, rest));
        (!file.is_empty()).then_some((Place { file, line, column }, rest))
    }
}

pub fn leading_number(text: &str) -> Option<(u32, &str)> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    Some((text[..digits].parse().ok()?, &text[digits..]))
}

/// The number before `word` in a summary such as "1 failed, 3 passed"; 0 if it is not there.
pub fn count_of(summary: &str, word: &str) -> usize {
    let count = |part: &str| {
        let (count, rest) = leading_number(part.trim_start())?;
        let rest = rest.trim_start().strip_prefix(word)?;
        let is_whole_word = !rest
            .trim_start_matches('s')
            .starts_with(char::is_alphabetic);
        is_whole_word.then_some(count as usize)
    };
    summary.split([',', ';', '|']).find_map(count).unwrap_or(0)
}

pub fn indent(line: &str) -> usize {
    line.bytes().take_while(|&byte| byte == b' ').count()
}

/// Drops a closing time in brackets: ` (3 ms)`, ` (0.5ms)`, ` (1.2 s)`.
pub fn without_duration(text: &str) -> Option<&str> {
    let (name, time) = text.strip_suffix(')')?.rsplit_once(" (")?;
    let number = time.strip_suffix("ms").or(time.strip_suffix('s'))?;
    number.trim_end().parse::<f64>().ok().map(|_| name)
}

pub fn is_script(path: &str) -> bool {
    matches!(
        crate::path::extension(path),
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts"
    )
}

pub fn is_python(path: &str) -> bool {
    [".py", ".pyi", ".ipynb"]
        .iter()
        .any(|end| path.ends_with(end))
}

/// At most `limit` bytes of `text`, with a mark where it was cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let end = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end])
}

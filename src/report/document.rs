//! A report as Markdown or as one HTML page.
//!
//! Every value that a template prints is escaped here, so text from tasks and agents is never markup.

use std::fs::File;
use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::dossier::Report;
use super::narration::task_name;
use super::{dollars, elapsed, spending};
use crate::engine::Usage;
use crate::text;
use crate::verify::{Grade, fenced};

/// The most bytes of screenshots in one page. Later ones are only named.
const IMAGE_BUDGET: u64 = 32 << 20;
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const UNSAFE_IN_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-');

impl Report {
    pub fn markdown(&self) -> Result<String> {
        let mut templates = environment(escape_markdown);
        let markup = Value::from_safe_string;
        templates.add_filter("code", move |text: &str| markup(code_span(text)));
        templates.add_filter("fenced", move |text: &str| {
            markup(fenced(&text::plain(text)))
        });
        templates.add_filter("link", move |path: &str| {
            markup(utf8_percent_encode(path, UNSAFE_IN_LINK).to_string())
        });
        self.render(&templates, include_str!("../../assets/report/report.md"))
    }

    pub fn html(&self) -> Result<String> {
        let mut templates = environment(escape_html);
        let style = include_str!("../../assets/report/report.css");
        templates.add_global("style", Value::from_safe_string(style.into()));
        let budget = AtomicU64::new(IMAGE_BUDGET);
        templates.add_filter("embedded", move |path: &str| {
            Value::from_safe_string(embedded(path, &budget).unwrap_or_default())
        });
        self.render(&templates, include_str!("../../assets/report/report.html"))
    }

    fn render(&self, templates: &Environment, template: &str) -> Result<String> {
        let document = templates.render_str(template, Serde(self))?;
        Ok(document.trim_end().into())
    }
}

fn environment(escape: fn(&str) -> String) -> Environment<'static> {
    let mut templates = Environment::new();
    let syntax = SyntaxConfig::builder().trim_blocks(true).build();
    templates.set_syntax(syntax.expect("the delimiters are the usual ones"));
    templates.set_formatter(move |out, _, value| {
        let text = value.to_string();
        Ok(out.write_str(&if value.is_safe() { text } else { escape(&text) })?)
    });
    templates.add_function("name", |id: &str, title: &str| task_name(id, title));
    templates.add_function("count", |number: usize, noun: &str| {
        text::count(number, noun)
    });
    templates.add_filter("spending", |usage: Serde<Usage>| spending(&usage));
    templates.add_filter("dollars", dollars);
    templates.add_filter("grade", |grade: Serde<Grade>| grade.to_string());
    templates.add_filter("short", |commit: &str| {
        commit.get(..8).unwrap_or(commit).to_owned()
    });
    templates.add_filter("file_name", |path: &str| {
        path.rsplit('/').next().unwrap_or(path).to_owned()
    });
    templates.add_filter("elapsed", |seconds: f64| {
        elapsed(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    });
    templates.add_filter("local", |time: Serde<Timestamp>| {
        let time = time.0.to_zoned_datetime(TimeZone::system());
        time.strftime("%Y-%m-%d %H:%M %Z").to_string()
    });
    templates
}

fn escape_html(text: &str) -> String {
    text::plain(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// One line that reads as `text` wherever it stands, also in a table and on GitHub.
fn escape_markdown(text: &str) -> String {
    let text = text::one_line(text);
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        let is_markup = match c {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '@' => true,
            '$' => !after.starts_with(|c: char| c.is_ascii_digit()) || after.contains('$'),
            '-' | '+' | '=' => at == 0,
            '.' | ')' if at == digits => after.is_empty() || after.starts_with(' '),
            '.' => before.ends_with("www"),
            ':' => after.starts_with("//"),
            '!' => after.is_empty(),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([c]));
    }
    escaped
}

pub fn code_span(text: &str) -> String {
    let text = text::plain(text).replace('\n', " ");
    match text.split(|c| c != '`').map(str::len).max().unwrap_or(0) {
        0 if !text.is_empty() => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

/// A screenshot as a `data:` address, if it is still there and fits what is left of the budget.
fn embedded(path: &str, budget: &AtomicU64) -> Option<String> {
    let (file, mut bytes) = (File::open(path).ok()?, Vec::new());
    let size = file.metadata().ok()?.len();
    let left = budget.load(Ordering::Relaxed).checked_sub(size)?;
    file.take(size).read_to_end(&mut bytes).ok()?;
    budget.store(left, Ordering::Relaxed);
    let address = || {
        format!(
            "data:image/png;base64,{}",
            data_encoding::BASE64.encode(&bytes)
        )
    };
    bytes.starts_with(PNG_SIGNATURE).then(address)
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn escaped_markdown_reads_back_as_the_same_text() {
        let pieces = "\\ ` `` * _ [ ] ( ) < > & amp; | ~ # - + = 1 . ! a b: // ^ { } x".split(' ');
        let pieces: Vec<_> = pieces.chain([" ", " ", "\n"]).collect();
        let mut random = fastrand::Rng::with_seed(7);
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        for _ in 0..5000 {
            let length = random.usize(1..8);
            let text: String = (0..length)
                .map(|_| random.choice(&pieces).copied().unwrap())
                .collect();
            let (markdown, mut read) = (escape_markdown(&text), String::new());
            for event in Parser::new_ext(&markdown, options) {
                match event {
                    Event::Text(part) => read += &part,
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    other => panic!("{text:?} became {other:?}"),
                }
            }
            assert_eq!(read, text::one_line(&text));
            let span = format!("- {}", code_span(&text));
            let events: Vec<_> = Parser::new_ext(&span, options).collect();
            assert!(
                matches!(events[..], [_, _, Event::Code(_), _, _]),
                "{span:?}"
            );
        }
    }
}

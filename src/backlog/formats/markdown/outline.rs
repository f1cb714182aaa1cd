//! A Markdown file as a list of classified lines.
//!
//! A CommonMark parser finds the headings, fences and comments. Lists are read by their
//! indentation, because people also mean the boxes that CommonMark would take for code or HTML.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, ensure};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};

use super::ids::split_id;
use crate::backlog::Mark;
use crate::backlog::source::Source;
use crate::backlog::words::fold;
use crate::text::mistyped;

/// What joining files, or copying from a page, leaves at the start of a line.
const UNSEEN: [char; 2] = ['\u{feff}', '\u{200b}'];

/// Each can cost the parser about 100 bytes, and it reads the whole file before it reports any.
const MAX_MARKS: usize = 4_000_000;

pub struct Outline<'a> {
    pub source: &'a Source<'a>,
    /// Without blank lines and comments.
    pub lines: Vec<Line<'a>>,
    pub fences: Vec<Fence<'a>>,
}

pub struct Fence<'a> {
    pub whole: Range<usize>,
    pub content: Range<usize>,
    pub language: String,
    /// The text of the nearest heading above.
    pub heading: &'a str,
}

pub struct Line<'a> {
    /// Where `text` starts.
    pub at: usize,
    /// Without indentation and trailing space.
    pub text: &'a str,
    /// What follows the heading's hashes, or the bullet and the box.
    pub body: &'a str,
    pub indent: usize,
    pub follows_gap: bool,
    pub kind: Kind,
    pub checkbox: Option<Checkbox>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Heading(u8),
    Item,
    Prose,
    /// A line of a fenced block, the fences included.
    Code,
}

#[derive(Clone)]
pub struct Checkbox {
    pub mark: Mark,
    /// What is between the brackets.
    pub inside: Range<usize>,
}

impl Line<'_> {
    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    pub fn level(&self) -> Option<u8> {
        match self.kind {
            Kind::Heading(level) => Some(level),
            _ => None,
        }
    }

    /// A heading whose level is given by the next line.
    pub fn is_underlined(&self) -> bool {
        let after_hashes = self.text.trim_start_matches('#');
        let has_too_many = self.text.len() - after_hashes.len() > 6;
        self.level().is_some()
            && (has_too_many || after_hashes.starts_with(|c: char| !c.is_whitespace()))
    }

    /// A thematic break, or the line under a heading.
    pub fn is_rule(&self) -> bool {
        self.kind != Kind::Code
            && self.text.len() >= 3
            && self.text.bytes().all(|byte| b"-=*_ ".contains(&byte))
    }

    /// Adds the line to a text, less `dedent` columns of its indentation.
    pub fn append_to(&self, text: &mut String, dedent: usize) {
        if self.is_rule() {
            return;
        }
        if !text.is_empty() {
            text.push_str(if self.follows_gap { "\n\n" } else { "\n" });
        }
        text.extend(std::iter::repeat_n(' ', self.indent.saturating_sub(dedent)));
        text.push_str(self.text);
    }
}

/// A part of the file whose lines are not what they look like. A comment has no kind.
type Region = (Range<usize>, Option<Kind>);

impl<'a> Outline<'a> {
    pub fn new(source: &'a Source) -> Result<Outline<'a>> {
        check_marks(source)?;
        let (regions, fences) = regions(source)?;
        let mut regions = regions.iter().peekable();
        let mut lines = Vec::new();
        let mut follows_gap = false;
        for span in source.lines() {
            let whole = source.text[span.clone()].trim_end();
            let text = whole.trim_start_matches(|c: char| c.is_whitespace() || UNSEEN.contains(&c));
            let lead = &whole[..whole.len() - text.len()];
            let at = span.start + lead.len();
            while regions.next_if(|(region, _)| region.end <= at).is_some() {}
            let kind = match regions.peek() {
                _ if text.is_empty() => None,
                Some((region, kind)) if region.start <= at => *kind,
                _ => Some(Kind::Prose),
            };
            let Some(kind) = kind else {
                follows_gap |= text.is_empty();
                continue;
            };
            let indent = lead.chars().fold(0, |column, c| match c {
                '\t' => column + 4 - column % 4,
                c if UNSEEN.contains(&c) => column,
                _ => column + 1,
            });
            // So far in, it is a heading only below a bullet, and a tick may add a bullet.
            let kind = match kind {
                Kind::Heading(_) if indent >= 4 => Kind::Prose,
                kind => kind,
            };
            let follows_gap = std::mem::take(&mut follows_gap);
            lines.push(classify(Line {
                at,
                text,
                body: text,
                indent,
                follows_gap,
                kind,
                checkbox: None,
            }));
        }

        let mut outline = Outline {
            source,
            lines,
            fences,
        };
        let mut headings = outline
            .lines
            .iter()
            .filter(|line| line.level().is_some())
            .peekable();
        let mut heading = "";
        for fence in &mut outline.fences {
            while let Some(line) = headings.next_if(|line| line.at < fence.whole.start) {
                heading = line.body;
            }
            fence.heading = heading;
        }
        Ok(outline)
    }

    /// The letter that this file ticks its boxes with.
    pub fn tick_letter(&self) -> &'static str {
        let boxes = self.lines.iter().filter_map(|line| line.checkbox.as_ref());
        let mut insides = boxes.map(|checkbox| &self.source.text[checkbox.inside.clone()]);
        match insides.find(|inside| inside.eq_ignore_ascii_case("x")) {
            Some("X") => "X",
            _ => "x",
        }
    }

    /// For each line, how many headings such as `Phase 2` are at or above it.
    pub fn phases(&self) -> Vec<i64> {
        let is_phase = |line: &Line| {
            let mut words = line
                .body
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(fold);
            match (words.next().as_deref(), words.next().as_deref()) {
                (Some("phase"), Some(number)) => number.len() <= 3 && number != "out",
                (Some("final"), Some("phase")) => true,
                _ => false,
            }
        };
        let counts = self.lines.iter().scan(0, |count, line| {
            *count += i64::from(line.level().is_some() && is_phase(line));
            Some(*count)
        });
        counts.collect()
    }

    /// Both sides of a conflict would be read, and their tasks done twice.
    pub fn conflict_warning(&self) -> Option<String> {
        let mut lines = self.lines.iter().filter(|line| line.kind != Kind::Code);
        let marker = lines.find(|line| mistyped::starts_conflict(line.text))?;
        let message = format!(
            "both sides of this conflict are read; {}",
            mistyped::CONFLICT_HELP
        );
        Some(self.source.warning(marker.at, &message))
    }

    /// A fence that is never closed takes in the rest of the file, with any tasks in it.
    pub fn unclosed_fence_warning(&self) -> Option<String> {
        let fence = self.fences.last()?;
        let text = &*self.source.text;
        let hides_tasks = text[fence.content.end..].trim().is_empty()
            && text[fence.content.clone()].contains("[ ]");
        let message = "this code fence is never closed, so the boxes below it are not tasks";
        hides_tasks.then(|| self.source.warning(fence.whole.start, message))
    }
}

fn check_marks(source: &Source) -> Result<()> {
    let is_mark = |byte: &u8| byte.is_ascii_punctuation() || b"\r\n".contains(byte);
    let marks = source.text.bytes().filter(is_mark).count();
    ensure!(
        marks <= MAX_MARKS,
        "{} has more than 4 million punctuation marks and line breaks, the limit for a Markdown task file\n\
         help: split it, or move pasted data to a file of its own",
        source.path.display()
    );
    Ok(())
}

/// The parser wants plain line feeds and spaces. The copy keeps every offset.
fn for_the_parser(text: &str) -> Cow<'_, str> {
    let mut copy = Cow::Borrowed(text);
    for at in memchr::memchr3_iter(b'#', b'\n', b'\r', text.as_bytes()) {
        if text[at..].starts_with('\r') && !text[at..].starts_with("\r\n") {
            copy.to_mut().replace_range(at..=at, "\n");
        }
        let is_odd = |c: &char| match text.as_bytes()[at] {
            b'#' => c.is_whitespace() && !" \t\r\n".contains(*c),
            _ => UNSEEN.contains(c),
        };
        if let Some(length) = text[at + 1..]
            .chars()
            .next()
            .filter(is_odd)
            .map(char::len_utf8)
        {
            copy.to_mut()
                .replace_range(at + 1..=at + length, &"   "[..length]);
        }
    }
    copy
}

fn regions<'a>(source: &Source) -> Result<(Vec<Region>, Vec<Fence<'a>>)> {
    let text = &*for_the_parser(&source.text);
    let (mut regions, mut fences) = (Vec::<Region>::new(), Vec::<Fence>::new());
    let (mut depth, mut in_fence, mut uses_hashes) = (0, false, false);
    for (event, span) in Parser::new(text).into_offset_iter() {
        let covered = regions.last().map_or(0, |(region, _)| region.end);
        match event {
            Event::Start(Tag::List(_) | Tag::BlockQuote(_)) => {
                source.check_depth(depth, span.start)?;
                depth += 1;
            }
            Event::End(TagEnd::List(_) | TagEnd::BlockQuote(_)) => depth -= 1,
            Event::Start(Tag::Heading { level, .. }) => {
                // Text above `---` may also be front matter, or a paragraph above a rule.
                let first = source.line_around(span.start);
                let is_front_matter = span.start < 8
                    && text.starts_with("---")
                    && !text[span.start..].starts_with('#');
                let mut lines = text[span.clone()].lines().map(str::trim);
                let (title, underline) = (lines.next().unwrap_or_default(), lines.next());
                let is_rule = uses_hashes && underline == Some("---") && split_id(title).is_none();
                uses_hashes |= underline.is_none() && level > HeadingLevel::H1;
                if !is_front_matter && !is_rule && lines.next().is_none() {
                    regions.push((span.start..first.end, Some(Kind::Heading(level as u8))));
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                in_fence = true;
                let start = source.line_around(span.start).end;
                let language = info.split([' ', ',', '{']).next().unwrap_or_default();
                regions.push((span.clone(), Some(Kind::Code)));
                fences.push(Fence {
                    whole: span,
                    content: start..start,
                    language: language.to_lowercase(),
                    heading: "",
                });
            }
            Event::End(TagEnd::CodeBlock) => in_fence = false,
            Event::Text(_) if in_fence => {
                if let Some(fence) = fences.last_mut() {
                    fence.content.end = span.end.max(fence.content.end);
                }
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) if span.start >= covered => {
                let mut from = span.start;
                while let Some(open) = text[from..span.end].find("<!--").map(|open| from + open) {
                    let close = text[open..span.end].find("-->");
                    from = close.map_or(span.end, |close| open + close + 3);
                    regions.push((open..from, None));
                }
            }
            _ => {}
        }
    }
    Ok((regions, fences))
}

/// Finds the bullet, the box and the body of a line.
fn classify(mut line: Line) -> Line {
    let rest = match line.kind {
        Kind::Heading(_) => line.text.trim_start_matches('#').trim_start(),
        Kind::Prose if !line.is_rule() => match after_bullet(line.text) {
            Some(rest) => {
                line.kind = Kind::Item;
                rest
            }
            None => return line,
        },
        _ => return line,
    };
    line.body = rest;
    if let Some((mark, inside, after)) = checkbox(rest) {
        let start = line.end() - rest.len() + 1;
        line.checkbox = Some(Checkbox {
            mark,
            inside: start..start + inside.len(),
        });
        line.body = after.trim_start();
    }
    if line.kind != Kind::Item && line.body.trim_end_matches('#').ends_with(' ') {
        line.body = line.body.trim_end_matches('#').trim_end();
    }
    line
}

fn after_bullet(text: &str) -> Option<&str> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match after_digits.len() < text.len() {
        true => after_digits.strip_prefix(['.', ')'])?,
        false => text.strip_prefix(['-', '*', '+', '•', '–'])?,
    };
    (rest.starts_with(char::is_whitespace) || checkbox(rest).is_some()).then(|| rest.trim_start())
}

/// The mark of a leading box, what is inside it, and what follows it.
fn checkbox(text: &str) -> Option<(Mark, &str, &str)> {
    let (inside, after) = text.strip_prefix('[')?.split_once(']')?;
    let mark = match inside.trim() {
        "" | "~" | "/" => Mark::Open,
        "x" | "X" | "✓" | "✔" | "✅" => Mark::Done,
        "-" => Mark::Skipped,
        _ => return None,
    };
    (!after.starts_with('(')).then_some((mark, inside, after))
}

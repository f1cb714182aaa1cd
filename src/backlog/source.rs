//! A task file as text: the way back to its bytes, and messages that point into it.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Error, Result, anyhow};
use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use super::draft::Edit;
use super::{MAX_DEPTH, MAX_TASKS, NoTasks};

/// How much an excerpt underlines, and shows after that, in bytes. A minified file is one line.
const EXCERPT_MARGIN: usize = 60;

pub struct Source<'a> {
    pub path: &'a Path,
    pub text: Cow<'a, str>,
    bytes: &'a [u8],
    encoding: &'static Encoding,
    has_stray_bytes: bool,
    line_starts: Vec<u32>,
    /// Where the trailing white space starts.
    content_end: usize,
}

/// An [`Edit`] in the file's own bytes.
#[derive(Clone, Debug)]
pub struct Patch {
    pub task: usize,
    pub range: Range<usize>,
    pub bytes: Vec<u8>,
}

/// `bytes` with `patches`, which are in file order.
pub fn patched<'p>(bytes: &[u8], patches: impl IntoIterator<Item = &'p Patch>) -> Vec<u8> {
    let (mut file, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for patch in patches {
        file.extend_from_slice(&bytes[copied..patch.range.start]);
        file.extend_from_slice(&patch.bytes);
        copied = patch.range.end;
    }
    file.extend_from_slice(&bytes[copied..]);
    file
}

impl<'a> Source<'a> {
    pub fn decode(path: &'a Path, bytes: &'a [u8]) -> Source<'a> {
        let (text, encoding, has_stray_bytes) = UTF_8.decode(bytes);
        let raw = text.as_bytes();
        let breaks = memchr::memchr2_iter(b'\n', b'\r', raw)
            .filter(|&at| !raw[at..].starts_with(b"\r\n"))
            .map(|at| at as u32 + 1);
        let line_starts = std::iter::once(0).chain(breaks).collect();
        Source {
            path,
            content_end: text.trim_end().len(),
            text,
            bytes,
            encoding,
            has_stray_bytes,
            line_starts,
        }
    }

    /// The line that holds `at`, counted from 1.
    pub fn line_number(&self, at: usize) -> usize {
        self.line_starts
            .partition_point(|&start| start as usize <= at)
    }

    /// The span of a line, without its line break.
    fn line(&self, number: usize) -> Range<usize> {
        let start = self.line_starts[number - 1] as usize;
        let next = self.line_starts.get(number);
        let whole = &self.text[start..next.map_or(self.text.len(), |&next| next as usize)];
        start..start + whole.trim_end_matches(['\r', '\n']).len()
    }

    pub fn line_around(&self, at: usize) -> Range<usize> {
        self.line(self.line_number(at))
    }

    pub fn lines(&self) -> impl Iterator<Item = Range<usize>> {
        (1..=self.line_starts.len()).map(|number| self.line(number))
    }

    /// The whole text, less the code fence that a chat puts around its answer.
    pub fn unfenced(&self) -> Range<usize> {
        let start = self.text.len() - self.text.trim_start().len();
        let text = &self.text[..self.content_end];
        match text.strip_suffix("```") {
            Some(inside) if self.text[start..].starts_with("```") => {
                self.line_around(start).end.min(inside.len())..inside.len()
            }
            _ => 0..self.text.len(),
        }
    }

    /// The line break that the file uses at `at`.
    pub fn line_break(&self, at: usize) -> &str {
        match self.line_number(at).min(self.line_starts.len() - 1) {
            0 => "\n",
            number => &self.text[self.line(number).end..self.line_starts[number] as usize],
        }
    }

    /// Turns each task's edits into patches, in file order.
    pub fn patches<'e>(&self, ticks: impl Iterator<Item = &'e [Edit]>) -> Vec<Patch> {
        let mut edits: Vec<_> = (ticks.enumerate())
            .flat_map(|(task, edits)| edits.iter().map(move |edit| (task, edit)))
            .collect();
        edits.sort_by_key(|(_, edit)| edit.span.start);

        let mut in_text = 0;
        let mut in_bytes = Encoding::for_bom(self.bytes).map_or(0, |(_, length)| length);
        let mut advance_to = |at: usize| {
            in_bytes += self.encoded_length(&self.text[in_text..at], &self.bytes[in_bytes..]);
            in_text = at;
            in_bytes
        };
        let patches = edits.into_iter().map(|(task, edit)| Patch {
            task,
            range: advance_to(edit.span.start)..advance_to(edit.span.end),
            bytes: self.encode(&edit.text),
        });
        patches.collect()
    }

    /// How many of the leading `bytes` were decoded to `text`.
    fn encoded_length(&self, text: &str, bytes: &[u8]) -> usize {
        if self.encoding != UTF_8 {
            return (2 * text.encode_utf16().count()).min(bytes.len());
        }
        if bytes.starts_with(text.as_bytes()) {
            return text.len();
        }
        let mut pieces = text.split(char::REPLACEMENT_CHARACTER);
        let mut length = pieces.next().map_or(0, str::len);
        for piece in pieces {
            // A replacement character stands for itself or for up to three stray bytes.
            let window = &bytes[length..bytes.len().min(length + 3)];
            let stray = (window.utf8_chunks().next()).filter(|chunk| chunk.valid().is_empty());
            length += stray.map_or(3, |chunk| chunk.invalid().len()) + piece.len();
        }
        length
    }

    fn encode(&self, text: &str) -> Vec<u8> {
        if self.encoding == UTF_8 {
            text.into()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
    }

    pub fn warning(&self, at: usize, message: &str) -> String {
        format!(
            "{}:{}: {message}",
            self.path.display(),
            self.line_number(at)
        )
    }

    /// Such bytes stay in the file, but no agent can be told what they meant.
    pub fn encoding_warning(&self) -> Option<String> {
        let text = Some(&self.text).filter(|_| self.has_stray_bytes)?;
        let at = text.find(char::REPLACEMENT_CHARACTER)?;
        let message = "some letters here cannot be read, and show as �; save the file as UTF-8";
        Some(self.warning(at, message))
    }

    /// An error with the file, the line, an excerpt that underlines `span`, and a next step.
    pub fn error(&self, span: Range<usize>, message: &str, help: &str) -> Error {
        anyhow!(self.report(span, message, help))
    }

    pub fn no_tasks(&self, help: &str) -> Error {
        let first = self.text.len() - self.text.trim_start().len();
        let message = format!("no tasks in {}", self.path.display());
        NoTasks(self.report(first..self.text.len(), &message, help)).into()
    }

    /// Refuses the task at `at` if `earlier` tasks have filled the list.
    pub fn check_count(&self, earlier: usize, at: usize) -> Result<()> {
        if earlier < MAX_TASKS {
            return Ok(());
        }
        let message = "more than 50,000 tasks, the limit for a task file";
        Err(self.error(
            at..at,
            message,
            "split it, or remove the tasks that are done",
        ))
    }

    /// Refuses the container at `at` if it lies inside too many others.
    pub fn check_depth(&self, enclosing: usize, at: usize) -> Result<()> {
        if enclosing < MAX_DEPTH {
            return Ok(());
        }
        Err(self.too_deep(at))
    }

    pub fn too_deep(&self, at: usize) -> Error {
        let message = "nested deeper than 128 levels, the limit for a task file";
        self.error(at..at, message, "flatten this part of the file")
    }

    fn report(&self, span: Range<usize>, message: &str, help: &str) -> String {
        let text = &*self.text;
        let start = text.floor_char_boundary(span.start.min(self.content_end));
        let line = self.line_around(start);
        let end = text.floor_char_boundary(span.end.min(line.end).min(start + EXCERPT_MARGIN));
        let end = end.max(start);
        let to = text.floor_char_boundary(line.end.min(end + EXCERPT_MARGIN).max(end));

        let snippet = Snippet::source(&text[line.start..to])
            .path(self.path.to_string_lossy())
            .line_start(self.line_number(start))
            .annotation(AnnotationKind::Primary.span(start - line.start..end - line.start));
        let title = Level::ERROR.no_name().primary_title(message);
        let report = Renderer::plain().render(&[title.element(snippet)]);
        format!("{}\nhelp: {help}", report.trim_end())
    }
}

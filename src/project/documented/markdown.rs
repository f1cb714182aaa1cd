//! Pulls the commands out of a Markdown file's Commands section, with the words around each.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use crate::project::command::mentions;

/// Something written as a command, which may yet be no check.
#[derive(Debug, Default)]
pub(super) struct Mention {
    pub command: String,
    /// The text that introduces it: a label, a table cell or a comment above.
    pub before: String,
    pub after: String,
    /// Whether it is marked as code, and not just the text after a label.
    pub is_code: bool,
    /// The sub-heading that it is under.
    pub heading: String,
    /// Tells code blocks apart, since a `cd` lasts to the end of its own.
    pub block: Option<usize>,
}

#[derive(Default)]
struct Reader {
    mentions: Vec<Mention>,
    section: Option<HeadingLevel>,
    heading: String,
    /// The text since the last code span, in the current line, item or row.
    text: String,
    spans: Vec<Mention>,
    /// The last line of prose, which may introduce a code block.
    lead: String,
}

pub(super) fn commands(markdown: &str) -> Vec<Mention> {
    // The shell would take a no-break space, as copied from a web page, for part of a word.
    let markdown = &markdown
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ");
    let mut reader = Reader::default();
    let mut in_heading = false;
    for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => in_heading = true,
            Event::End(TagEnd::Heading(level)) => {
                in_heading = false;
                reader.end_heading(level);
            }
            Event::Code(code) if !in_heading => reader.spans.push(Mention {
                command: code.trim().into(),
                before: std::mem::take(&mut reader.text),
                is_code: true,
                ..Mention::default()
            }),
            Event::Text(text) | Event::Code(text) => reader.text.push_str(&text),
            Event::End(TagEnd::TableCell) => reader.text.push_str(" | "),
            Event::End(TagEnd::CodeBlock) => reader.end_block(range.start),
            Event::SoftBreak
            | Event::HardBreak
            | Event::Start(Tag::List(_) | Tag::CodeBlock(_))
            | Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::TableRow | TagEnd::TableHead) =>
            {
                reader.end_line();
            }
            _ => {}
        }
    }
    reader.mentions
}

fn is_commands_title(title: &str) -> bool {
    let names_gates = mentions(title, "build") && mentions(title, "test tests testing");
    (mentions(title, "command commands") || names_gates)
        && !is_warning(title)
        && !mentions(title, "slash line")
}

pub(super) fn is_warning(text: &str) -> bool {
    mentions(
        text,
        "never not don avoid forbidden banned dangerous deprecated instead",
    )
}

impl Reader {
    fn end_heading(&mut self, level: HeadingLevel) {
        let title = std::mem::take(&mut self.text);
        self.lead.clear();
        if self.section.is_some_and(|section| level > section) {
            self.heading = title;
        } else {
            self.section = is_commands_title(&title).then_some(level);
            self.heading.clear();
        }
    }

    fn end_line(&mut self) {
        let text = std::mem::take(&mut self.text);
        let mut spans = std::mem::take(&mut self.spans);
        if self.section.is_none() {
            // A short line such as `**Commands:**` stands in for a heading.
            if spans.is_empty() && text.split_whitespace().count() <= 2 && is_commands_title(&text)
            {
                self.section = Some(HeadingLevel::H6);
            }
            return;
        }
        if let Some(last) = spans.last_mut() {
            last.after = text;
        } else if let Some((label, command)) = text
            .split_once([':', '|'])
            .filter(|it| !it.1.trim().is_empty())
        {
            spans.push(Mention {
                command: command.trim_matches([' ', '|']).into(),
                before: label.into(),
                ..Mention::default()
            });
        } else if !text.trim().is_empty() {
            self.lead = text;
        }
        // Text between two spans describes the first if it follows a dash, as in "`a` - watch, `b`".
        for index in 1..spans.len() {
            let between = spans[index].before.trim_start();
            let is_aside = between.starts_with('(') && between.contains(')');
            if is_aside || between.starts_with(['-', '–', '—', ':', '|']) {
                spans[index - 1].after = spans[index].before.clone();
            }
        }
        for span in spans {
            self.push(span);
        }
    }

    fn end_block(&mut self, block: usize) {
        let code = std::mem::take(&mut self.text).replace("\\\n", " ");
        let mut comment = std::mem::take(&mut self.lead);
        if self.section.is_none() {
            return;
        }
        for line in code.lines().map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                comment = line.into();
                continue;
            }
            let line = line.replace('\t', " ");
            let (command, after) = line.split_once(" #").unwrap_or((&line, ""));
            self.push(Mention {
                command: command.trim().into(),
                // A command's own comment says more than the one above its group.
                before: if after.is_empty() {
                    comment.clone()
                } else {
                    String::new()
                },
                after: after.into(),
                is_code: true,
                block: Some(block),
                ..Mention::default()
            });
        }
    }

    fn push(&mut self, mut mention: Mention) {
        mention.command = mention.command.trim_start_matches("$ ").into();
        mention.heading = self.heading.clone();
        self.mentions.push(mention);
    }
}

//! What the body of an issue says of its task.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::github::Slug;
use crate::text;

#[derive(Default)]
pub struct IssueText {
    /// Without HTML comments, which the collaborator who read the issue could not see.
    pub description: String,
    pub criteria: Vec<String>,
    pub depends_on: BTreeSet<u64>,
}

impl IssueText {
    pub fn read(body: &str, home: &Slug) -> IssueText {
        let description = without_comments(&text::plain(body));
        let (mut prose, mut criteria) = (String::new(), Vec::<String>::new());
        let (mut is_code, mut is_criterion) = (false, false);
        for event in Parser::new_ext(&description, Options::ENABLE_TASKLISTS) {
            let words = match event {
                Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => {
                    is_code = !is_code;
                    continue;
                }
                Event::TaskListMarker(_) => {
                    criteria.push(String::new());
                    is_criterion = true;
                    continue;
                }
                Event::Start(Tag::List(_))
                | Event::End(TagEnd::Item | TagEnd::Paragraph | TagEnd::Heading(_)) => {
                    is_criterion = false;
                    " ".into()
                }
                Event::Text(words) | Event::InlineHtml(words) if !is_code => words.into_string(),
                Event::Code(words) => format!("`{words}`"),
                Event::SoftBreak | Event::HardBreak => " ".into(),
                _ => continue,
            };
            prose += &words;
            if let Some(criterion) = criteria.last_mut().filter(|_| is_criterion) {
                *criterion += &words;
            }
        }
        IssueText {
            depends_on: dependencies(&prose, home),
            criteria,
            description,
        }
    }
}

fn without_comments(body: &str) -> String {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<!--.*?(?:-->|\z)").expect("the pattern is valid"));
    let (mut kept, mut copied) = (String::new(), 0);
    for (event, range) in Parser::new(body).into_offset_iter() {
        if matches!(event, Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_)) {
            kept += &body[copied..range.start];
            copied = range.end;
            kept += &COMMENT.replace_all(&body[range], "");
        }
    }
    kept + &body[copied..]
}

/// The numbers after "depends on" or "blocked by", other than those of another repository.
fn dependencies(prose: &str, home: &Slug) -> BTreeSet<u64> {
    const REFERENCE: &str =
        r"(?:([\w.-]+/[\w.-]+)?#|https?://[^/\s]+/([\w.-]+/[\w.-]+)/(?:issues|pull)/)([0-9]+)";
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let gap = r"(?:[\s:,&]|and\b|issues?\b)*";
        let phrase = format!(r"(?i)\b(?:depends\s+on|blocked\s+by)(?:{gap}{REFERENCE})+");
        [&phrase, REFERENCE].map(|it| Regex::new(it).expect("the pattern is valid"))
    });
    let [phrase, reference] = &*PATTERNS;
    let references = (phrase.find_iter(prose)).flat_map(|it| reference.captures_iter(it.as_str()));
    let number = |found: regex::Captures| {
        let named = found.get(1).or(found.get(2));
        let is_home = named.is_none_or(|it| it.as_str().eq_ignore_ascii_case(&home.to_string()));
        found[3].parse().ok().filter(|_| is_home)
    };
    references.filter_map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn criteria_and_dependencies_come_from_what_a_reader_sees() {
        let body = "Depends on #1, o/r#2 and other/repo#3. See #4.\r\n\r\n\
            **Blocked by:**\n- #5\n- https://host/o/r/issues/6\n\n<!-- depends on #7\n\n- [ ] hidden -->\n\n\
            - [ ] `a` <b> is\n  *b*\n  - [x] nested\n- plain <!-- unseen -->\n\n\
            ```\n- [ ] code, blocked by #8 <!-- kept -->\n```\n";
        let read = IssueText::read(body, &"o/r".parse().unwrap());
        assert_eq!(Vec::from_iter(read.depends_on), [1, 2, 5, 6]);
        assert_eq!(read.criteria, ["`a` <b> is b", "nested"]);
        let has = |word| read.description.contains(word);
        assert!(has("<!-- kept -->") && !has("hidden") && !has("unseen"));
    }
}

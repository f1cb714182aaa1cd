//! Splits shell code into simple commands. It is a reader's view of a script, not a shell's.
//!
//! The lines of a Makefile or justfile are not valid shell until they are expanded, so this takes
//! any text, where a grammar would give up on them.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

/// What joins a command to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    #[default]
    Next,
    And,
    Or,
    Pipe,
    Background,
}

/// The brackets of a subshell are commands of their own, `(` and `)`.
#[derive(Debug, Default)]
pub struct Simple {
    pub words: Vec<String>,
    pub link: Link,
    /// Whether its output is substituted or sent to a file.
    pub is_captured: bool,
}

/// Stands where a command's output is substituted.
const SUBSTITUTION: &str = "$_";

#[derive(Default)]
struct Level {
    command: Simple,
    word: Option<String>,
    in_quotes: bool,
    is_redirect_target: bool,
    subshells: usize,
}

#[derive(Default)]
struct Splitter {
    done: Vec<Simple>,
    level: Level,
    /// The commands that wait for a `$(…)` to end.
    outer: Vec<Level>,
    heredoc_end: Option<String>,
}

pub fn split(script: &str) -> Vec<Simple> {
    let mut splitter = Splitter::default();
    let script = script.replace('\r', "");
    let mut chars = script.chars().peekable();
    while let Some(c) = chars.next() {
        splitter.read(c, &mut chars);
    }
    splitter.end_command(Link::Next);
    splitter.done
}

impl Splitter {
    fn read(&mut self, c: char, rest: &mut Peekable<Chars>) {
        match c {
            '\\' => rest
                .next()
                .filter(|c| *c != '\n')
                .into_iter()
                .for_each(|c| self.word().push(c)),
            '"' => {
                self.word();
                self.level.in_quotes ^= true;
            }
            '$' if rest.next_if_eq(&'(').is_some() => {
                self.word().push_str(SUBSTITUTION);
                self.outer.push(take(&mut self.level));
            }
            '$' if rest.next_if_eq(&'{').is_some() => {
                self.word().push('$');
                self.word()
                    .extend(rest.take_while(|c| *c != '}').filter(|c| *c != '/'));
            }
            _ if self.level.in_quotes => self.word().push(c),
            '\'' => self.word().extend(rest.take_while(|c| *c != '\'')),
            '#' if self.level.word.is_none() => while rest.next_if(|c| *c != '\n').is_some() {},
            ' ' | '\t' => self.end_word(),
            ';' => self.end_command(Link::Next),
            '\n' => {
                self.end_command(Link::Next);
                if let Some(end) = self.heredoc_end.take() {
                    while rest.peek().is_some()
                        && rest.take_while(|c| *c != '\n').collect::<String>().trim() != end
                    {
                    }
                }
            }
            '&' if rest.peek() == Some(&'>') => {}
            '&' => self.end_command(
                rest.next_if_eq(&'&')
                    .map_or(Link::Background, |_| Link::And),
            ),
            '|' => self.end_command(rest.next_if_eq(&'|').map_or(Link::Pipe, |_| Link::Or)),
            '<' | '>' => self.redirect(c, rest),
            ')' if self.level.subshells == 0 && !self.outer.is_empty() => {
                self.end_command(Link::Next);
                self.level = self.outer.pop().unwrap_or_default();
            }
            '(' | ')' => {
                self.end_command(if c == ')' { Link::And } else { Link::Next });
                self.level.subshells =
                    self.level
                        .subshells
                        .saturating_add_signed(if c == '(' { 1 } else { -1 });
                self.word().push(c);
                if c == '(' {
                    self.end_command(Link::And);
                }
            }
            _ => self.word().push(c),
        }
    }

    fn redirect(&mut self, arrow: char, rest: &mut Peekable<Chars>) {
        self.level.word.take_if(|word| word == "1" || word == "2");
        self.end_word();
        let mut operator = String::from(arrow);
        operator.extend(std::iter::from_fn(|| {
            rest.next_if(|c| matches!(c, '<' | '>' | '&' | '-'))
        }));
        let target: String = rest
            .clone()
            .skip_while(|c| *c == ' ')
            .take_while(|c| !c.is_whitespace())
            .collect();
        if operator == "<<" || operator == "<<-" {
            self.heredoc_end = Some(target.replace(['"', '\'', '\\'], ""));
        }
        self.level.command.is_captured |= operator == ">" && !target.starts_with("/dev/");
        self.level.is_redirect_target = true;
    }

    fn word(&mut self) -> &mut String {
        self.level.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        if let Some(word) = self.level.word.take()
            && !take(&mut self.level.is_redirect_target)
        {
            self.level.command.words.push(word);
        }
    }

    fn end_command(&mut self, link: Link) {
        self.end_word();
        let command = take(&mut self.level.command);
        if !command.words.is_empty() {
            let is_captured = command.is_captured || !self.outer.is_empty();
            self.done.push(Simple {
                link,
                is_captured,
                ..command
            });
        }
    }
}

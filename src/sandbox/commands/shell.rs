//! Finds the simple commands in a line of shell, wherever they are nested.

use std::collections::HashMap;

use tree_sitter::Node;

use super::wrappers::{self, Inner};
use crate::path::file_name;
use crate::syntax::parse_with;

/// How many shells and wrappers may stand around a command.
const DEEPEST: usize = 12;
const SYSTEM_FOLDERS: &[&str] = &["/bin", "/usr/bin", "/usr/local/bin", "/sbin", "/usr/sbin"];

/// One simple command, or one assignment.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// Without their quotes. What is known only when it runs stays as it was written.
    pub words: Vec<String>,
    pub has_unknowns: bool,
    pub is_assignment: bool,
    /// The files that its output is sent to.
    pub writes: Vec<String>,
    /// What it runs in turn, as `env`, `xargs` and `sh -c` do.
    pub inner: Vec<Command>,
}

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub pipelines: Vec<String>,
    /// Part of it is no valid shell, so its commands are a guess.
    pub has_errors: bool,
    pub is_too_deep: bool,
}

impl Command {
    /// The program's name without its folder.
    pub fn program(&self) -> &str {
        file_name(self.words.first().map_or("", String::as_str))
    }

    pub fn arguments(&self) -> Vec<&str> {
        self.words.iter().skip(1).map(String::as_str).collect()
    }

    /// False for `./ls`, which may be any program.
    pub fn is_what_it_says(&self) -> bool {
        let folder = self.words.first().and_then(|it| it.rsplit_once('/'));
        folder.is_none_or(|(folder, _)| SYSTEM_FOLDERS.contains(&folder))
    }

    pub fn text(&self) -> String {
        let writes = self.writes.iter().map(|file| format!("> {file}"));
        let words: Vec<_> = self.words.iter().cloned().chain(writes).collect();
        words.join(" ")
    }

    /// Itself and all that it runs.
    pub fn family(&self) -> Vec<&Command> {
        let inner = self.inner.iter().flat_map(Command::family);
        [self].into_iter().chain(inner).collect()
    }
}

pub fn parse(line: &str) -> Script {
    let mut reader = Reader::default();
    let commands = reader.script(line, 0);
    Script {
        commands,
        ..reader.script
    }
}

#[derive(Default)]
struct Reader {
    script: Script,
    /// The variables that the line itself has set to plain text.
    variables: HashMap<String, String>,
}

impl Reader {
    fn script(&mut self, source: &str, depth: usize) -> Vec<Command> {
        let tree =
            (depth <= DEEPEST).then(|| parse_with(tree_sitter_bash::LANGUAGE.into(), source));
        let Some(tree) = tree.flatten() else {
            self.script.is_too_deep = true;
            return Vec::new();
        };
        let (mut commands, mut has_errors) = (Vec::new(), tree.root_node().has_error());
        // A list nests as deep as it is long, so this does not recurse.
        let mut waiting = vec![(tree.root_node(), Surroundings::default())];
        while let Some((node, around)) = waiting.pop() {
            has_errors |= runs_over_a_line(node, source);
            commands.extend(self.visit(node, &around, source, depth));
            waiting.extend(around.of_children(node).into_iter().rev());
        }
        if has_errors {
            self.script.has_errors = true;
            for piece in source.split(|c| ";&|\n()`".contains(c)) {
                let words = piece.split_whitespace();
                let words = words.map(|word| word.replace(['"', '\'', '\\'], ""));
                let command = Command {
                    words: words.collect(),
                    ..Command::default()
                };
                commands.push(self.unwrapped(command, None, depth + DEEPEST / 3));
            }
        }
        commands
    }

    fn visit(
        &mut self,
        node: Node,
        around: &Surroundings,
        source: &str,
        depth: usize,
    ) -> Vec<Command> {
        let text = &source[node.byte_range()];
        match node.kind() {
            "command" => {
                let (command, input) = self.simple(node, around, source);
                return vec![self.unwrapped(command, input, depth)];
            }
            "variable_assignment" => return vec![self.assignment(node, source)],
            // The output of a loop or a group.
            "redirected_statement" if last_command(node).is_none() => {
                let mut command = Command::default();
                for redirect in redirects(node) {
                    self.redirect(redirect, source, &mut command);
                }
                return vec![command];
            }
            "pipeline" => self.script.pipelines.push(text.into()),
            // The grammar passes over the substitutions in these.
            "command_substitution" if text.contains("\\`") && text.starts_with('`') => {
                let inside = text[1..].strip_suffix('`').unwrap_or(&text[1..]);
                return self.script(&inside.replace("\\`", "`"), depth + 1);
            }
            "word" | "regex" => return self.substitutions(text, depth),
            "heredoc_redirect" => {
                let parts = children(node);
                let part = |kind| {
                    let part = parts.iter().find(|it| it.kind() == kind);
                    part.map_or("", |it| &source[it.byte_range()])
                };
                if !part("heredoc_start").contains(['\'', '"', '\\']) {
                    return self.substitutions(part("heredoc_body"), depth);
                }
            }
            _ => {}
        }
        Vec::new()
    }

    fn substitutions(&mut self, text: &str, depth: usize) -> Vec<Command> {
        match text.contains('`') || text.contains("$(") {
            true => self.script(&format!(": \"{}\"", text.replace('"', " ")), depth + 1),
            false => Vec::new(),
        }
    }

    /// The command, and its standard input if the line spells that out.
    fn simple(&self, node: Node, around: &Surroundings, source: &str) -> (Command, Option<String>) {
        let mut command = Command::default();
        let name = node.child_by_field_name("name").and_then(|it| it.child(0));
        let words = name.into_iter().chain(fields(node, "argument"));
        self.add_words(words, source, &mut command);
        let mut input = around.piped_from.and_then(|feeder| {
            let (feeder, input) = self.simple(feeder, &Surroundings::default(), source);
            wrappers::printed(&feeder).or(input)
        });
        for &redirect in redirects(node).iter().chain(&around.redirects) {
            input = self.redirect(redirect, source, &mut command).or(input);
        }
        (command, input)
    }

    fn add_words<'t>(
        &self,
        nodes: impl Iterator<Item = Node<'t>>,
        source: &str,
        command: &mut Command,
    ) {
        let mut end = None;
        for node in nodes {
            let word = self.word(node, source, &mut command.has_unknowns);
            let gap = end.replace(node.end_byte());
            let gap = gap.and_then(|end| source.get(end..node.start_byte()));
            match command.words.last_mut() {
                Some(last) if matches!(gap, Some("" | "\\\n")) => *last += &word,
                _ if node.kind().ends_with("expansion") && !word.contains('$') => {
                    (command.words).extend(word.split_whitespace().map(String::from))
                }
                _ => command.words.push(word),
            }
        }
    }

    /// Returns the text that it puts on standard input.
    fn redirect(&self, node: Node, source: &str, command: &mut Command) -> Option<String> {
        let parts = children(node);
        if node.kind() == "herestring_redirect" {
            return Some(self.word(*parts.last()?, source, &mut false));
        }
        if node.kind() == "heredoc_redirect" {
            self.add_words(fields(node, "argument").into_iter(), source, command);
            for redirect in fields(node, "redirect") {
                self.redirect(redirect, source, command);
            }
            let body = parts.iter().find(|it| it.kind() == "heredoc_body")?;
            return Some(source[body.byte_range()].into());
        }
        // The grammar takes the arguments after a redirection for more files.
        let mut files = fields(node, "destination").into_iter();
        let file = self.word(files.next()?, source, &mut false);
        let operator = parts.iter().find(|it| !it.is_named())?.kind();
        let is_descriptor = operator.ends_with('&') && file.parse::<u8>().is_ok();
        if operator.contains('>') && !is_descriptor && file != "/dev/null" {
            command.writes.push(file);
        }
        self.add_words(files, source, command);
        None
    }

    fn assignment(&mut self, node: Node, source: &str) -> Command {
        let mut has_unknowns = false;
        let [name, value] = ["name", "value"].map(|field| {
            let node = node.child_by_field_name(field);
            node.map_or(String::new(), |it| self.word(it, source, &mut has_unknowns))
        });
        let words = vec![format!("{name}={value}")];
        // Bounded, because each assignment can double the last.
        match has_unknowns || value.len() > 1024 {
            true => self.variables.remove(&name),
            false => self.variables.insert(name, value),
        };
        Command {
            words,
            is_assignment: true,
            ..Command::default()
        }
    }

    fn word(&self, node: Node, source: &str, is_unknown: &mut bool) -> String {
        let text = &source[node.byte_range()];
        let inside = |start: usize| text.get(start..text.len().saturating_sub(1)).unwrap_or("");
        match node.kind() {
            "raw_string" => inside(1).into(),
            "ansi_c_string" => without_c_escapes(inside(2)),
            "word" | "number" | "variable_name" => without_escapes(text, |_| true),
            "concatenation" | "translated_string" => {
                // Braces make several words of one.
                *is_unknown |= text.contains('{') && text.contains(',');
                let parts = children(node).into_iter();
                let parts =
                    parts.filter(|part| part.kind() != "$" || part.end_byte() == node.end_byte());
                parts
                    .map(|part| self.word(part, source, is_unknown))
                    .collect()
            }
            "string" => {
                let literal = |from, to| {
                    without_escapes(source.get(from..to).unwrap_or(""), |c| "$`\"\\".contains(c))
                };
                let (mut word, mut from) = (String::new(), node.start_byte() + 1);
                for part in children(node) {
                    if part.is_named() && part.kind() != "string_content" {
                        let written = &source[part.byte_range()];
                        word += &literal(from, part.end_byte() - written.trim_start().len());
                        word += &self.word(part, source, is_unknown);
                        from = part.end_byte();
                    }
                }
                word + &literal(from, node.end_byte().saturating_sub(1))
            }
            _ => {
                let text = text.trim_start();
                let name = text.strip_prefix('$').unwrap_or("");
                let value = self.variables.get(name.trim_matches(['{', '}']));
                // Even so it is unknown, since the assignment may not have run.
                *is_unknown |= node.is_named();
                value.map_or(text, String::as_str).into()
            }
        }
    }

    fn unwrapped(&mut self, mut command: Command, input: Option<String>, depth: usize) -> Command {
        let inner = wrappers::inner(&command, input.as_deref());
        if depth > DEEPEST {
            self.script.is_too_deep |= !inner.is_empty();
            return command;
        }
        for inner in inner {
            match inner {
                Inner::Script(source) => command.inner.extend(self.script(&source, depth + 1)),
                Inner::Command(inner) => {
                    let inner = self.unwrapped(inner, input.clone(), depth + 1);
                    command.inner.push(inner);
                }
            }
        }
        command
    }
}

/// What the grammar keeps outside a command's own node.
#[derive(Clone, Default)]
struct Surroundings<'t> {
    redirects: Vec<Node<'t>>,
    piped_from: Option<Node<'t>>,
}

impl<'t> Surroundings<'t> {
    fn of_children(&self, node: Node<'t>) -> Vec<(Node<'t>, Surroundings<'t>)> {
        let mut parts = children(node);
        parts.retain(|part| part.is_named());
        let mut all = vec![Surroundings::default(); parts.len()];
        match (node.kind(), &mut all[..]) {
            ("redirected_statement", [body, ..]) => {
                *body = self.clone();
                body.redirects.extend(redirects(node));
            }
            ("list" | "negated_command", [.., last]) => last.redirects.clone_from(&self.redirects),
            ("pipeline", [_, rest @ ..]) => {
                for (around, feeder) in rest.iter_mut().zip(&parts) {
                    around.piped_from = last_command(*feeder);
                }
                if let Some(last) = all.last_mut() {
                    last.redirects.clone_from(&self.redirects);
                }
            }
            _ => {}
        }
        parts.into_iter().zip(all).collect()
    }
}

/// The grammar can take a line that starts with a backslash for more words of the one before.
fn runs_over_a_line(node: Node, source: &str) -> bool {
    let has_break = |text: &str| text.replace("\\\n", "").contains('\n');
    let gap = |pair: &[Node]| source.get(pair[0].end_byte()..pair[1].start_byte());
    match node.kind() {
        "word" => has_break(&source[node.byte_range()]),
        "command" => children(node).windows(2).filter_map(gap).any(has_break),
        _ => false,
    }
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    (node.children_by_field_name(name, &mut node.walk())).collect()
}

fn redirects(node: Node) -> Vec<Node> {
    let mut parts = children(node);
    parts.retain(|part| part.kind().ends_with("_redirect"));
    parts
}

/// The simple command that a statement ends with, and that its redirections belong to.
fn last_command(mut node: Node) -> Option<Node> {
    loop {
        node = match node.kind() {
            "command" => return Some(node),
            "redirected_statement" => node.child_by_field_name("body")?,
            "list" | "pipeline" | "negated_command" => children(node).pop()?,
            _ => return None,
        }
    }
}

fn without_escapes(text: &str, is_special: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|&next| c == '\\' && (next == '\n' || is_special(next)));
        plain.extend(escaped.map_or(Some(c), |it| (it != '\n').then_some(it)));
    }
    plain
}

/// The text of `$'…'`.
pub fn without_c_escapes(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = text.split_once('\\') {
        plain += before;
        let (skipped, radix, most) = match rest.chars().next() {
            Some('x') => (1, 16, 2),
            Some('u') => (1, 16, 4),
            Some('0'..='7') => (0, 8, 3),
            other => {
                plain.extend(other.map(|c| match c {
                    'n' => '\n',
                    't' => '\t',
                    c => c,
                }));
                text = &rest[other.map_or(0, char::len_utf8)..];
                continue;
            }
        };
        let digits = rest[skipped..].chars().take(most);
        let end = skipped + digits.take_while(|c| c.is_digit(radix)).count();
        let code = u32::from_str_radix(&rest[skipped..end], radix).ok();
        plain.extend(code.and_then(char::from_u32));
        text = &rest[end..];
    }
    plain + text
}

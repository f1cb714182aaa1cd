//! Which commands of a script run, and whose failure fails the script.

use super::super::words::{is_word_char, one_of};
use super::split::{Link, Simple, split};
use crate::path::file_name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The program and its arguments, without keywords, variables and wrappers such as `npx`.
    pub words: Vec<String>,
    /// The variables set for it.
    pub settings: Vec<String>,
    /// Whether the script succeeds even when this fails.
    pub is_ignored: bool,
    /// Whether something else examines its output, which makes it the subject of a check.
    pub is_examined: bool,
}

impl Step {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| file_name(word))
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// False for commands that succeed whatever the project's state.
    pub fn does_work(&self) -> bool {
        !self.words.is_empty()
            && !one_of(
                self.program(),
                "true : echo printf exit set cd export sleep ( ) fi done esac }",
            )
    }
}

pub fn steps(script: &str) -> Vec<Step> {
    let commands = split(script);
    let shebang = script
        .lines()
        .next()
        .filter(|line| line.starts_with("#!"))
        .unwrap_or_default();
    let (mut stops_on_error, mut pipefail, mut depth) = (shebang.contains(" -e"), false, 0usize);
    let mut steps = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        let previous = index.checked_sub(1).map(|index| &commands[index]);
        let opened = words
            .iter()
            .filter(|word| one_of(word, "if case for while until { ("))
            .count();
        depth = (depth + opened).saturating_sub(usize::from(one_of(words[0], "fi esac done } )")));
        match words[..] {
            ["exit"] | ["exit", "0"]
                if depth == 0 && previous.is_none_or(|before| before.link == Link::Next) =>
            {
                break;
            }
            ["set", ref options @ ..] => {
                stops_on_error = setting(options, Some('e'), "errexit").unwrap_or(stops_on_error);
                pipefail = setting(options, None, "pipefail").unwrap_or(pipefail);
            }
            _ if previous
                .is_some_and(|before| before.link == Link::Or && before.words == ["true"]) =>
            {
                continue;
            }
            _ => {}
        }
        let is_condition = one_of(words[0], "if elif while until");
        let is_ignored = !is_condition && is_ignored(&commands[index..], stops_on_error, pipefail);
        let is_examined = command.is_captured || command.link == Link::Pipe;
        let start = program_index(&words);
        let settings = command.words[..start]
            .iter()
            .filter(|word| is_assignment(word))
            .cloned()
            .collect();
        steps.push(Step {
            words: command.words[start..].to_vec(),
            settings,
            is_ignored,
            is_examined,
        });
    }
    steps
}

/// Whether the failure of the first of `commands` goes unnoticed.
fn is_ignored(commands: &[Simple], stops_on_error: bool, pipefail: bool) -> bool {
    let ends_block =
        |next: &Simple| one_of(&next.words[0], "} fi done esac") && next.link != Link::Next;
    let passes_failure_on = |&(index, command): &(usize, &Simple)| match command.link {
        Link::And => true,
        Link::Pipe => pipefail,
        Link::Next => commands.get(index + 1).is_some_and(ends_block),
        Link::Or | Link::Background => false,
    };
    let end = commands
        .iter()
        .enumerate()
        .take_while(passes_failure_on)
        .count();
    let Some([last, rest @ ..]) = commands.get(end..) else {
        return false;
    };
    let next = rest
        .first()
        .map_or(String::new(), |next| next.words.join(" "));
    let next_program = next.split(' ').next().unwrap_or_default();
    match last.link {
        Link::Or => always_succeeds(rest),
        Link::Pipe => one_of(file_name(next_program), "tee cat tail head true"),
        Link::Background => !rest.iter().any(|command| command.words[0] == "wait"),
        _ => {
            let is_read = next == "exit"
                || next.contains("$?")
                || one_of(next_program, "fi else elif } esac");
            !stops_on_error && !rest.is_empty() && !is_read
        }
    }
}

/// Whether the command, chain or group that starts `commands` succeeds whatever happens.
fn always_succeeds(commands: &[Simple]) -> bool {
    let mut depth = 0;
    for command in commands {
        let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        let is_group = one_of(words[0], "{ (");
        depth += usize::from(is_group);
        match words[usize::from(is_group)..] {
            ["}" | ")"] if depth > 1 => depth -= 1,
            ["}" | ")"] | ["exit", "0"] => break,
            [program, ..] if !one_of(file_name(program), "true : echo printf") => return false,
            _ if depth == 0 && command.link != Link::And => break,
            _ => {}
        }
    }
    true
}

/// Whether the arguments of `set` turn an option on or off, if they do either.
fn setting(options: &[&str], letter: Option<char>, name: &str) -> Option<bool> {
    let mut flags = options.iter().enumerate();
    let (_, flag) = flags.rfind(|(index, flag)| {
        let is_named = flag.ends_with('o') && options.get(index + 1) == Some(&name);
        flag.starts_with(['-', '+']) && (is_named || letter.is_some_and(|it| flag.contains(it)))
    })?;
    Some(flag.starts_with('-'))
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(is_word_char))
}

/// Where the program is, after what only starts it.
fn program_index(words: &[&str]) -> usize {
    const PREFIXES: &str = "if elif then else while until do ! { env time nice exec command timeout xargs \
        npx bunx uvx cross-env c8 nyc xvfb-run";
    const WITH_VALUE: &str = "--with --extra --group --python --package --project -p -n -k -s -u";
    let mut index = 0;
    loop {
        index += match words[index..] {
            [
                "uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "rye",
                "run",
                ..,
            ]
            | ["npm" | "pnpm" | "yarn" | "bundle", "exec" | "dlx", ..] => 2,
            [word, ..] if one_of(word, PREFIXES) || is_assignment(word) => 1,
            [option, _, ..] if index > 0 && one_of(option, WITH_VALUE) => 2,
            [word, ..]
                if index > 0 && word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) =>
            {
                1
            }
            _ => return index,
        };
    }
}

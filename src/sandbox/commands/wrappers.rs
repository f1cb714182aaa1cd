//! Programs that run another command, and where they name it.

use super::shell::{Command, without_c_escapes};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash", "fish"];

/// Each one's words, its options that take a value, and how many operands come before the command.
#[rustfmt::skip]
const WRAPPERS: &[(&str, &str, usize)] = &[
    ("builtin", "", 0), ("busybox", "", 0), ("command", "", 0), ("coproc", "", 0), ("exec", "-a", 0),
    ("nohup", "", 0), ("setsid", "", 0), ("stdbuf", "-i -o -e", 0), ("time", "-f -o", 0),
    ("nice", "-n --adjustment", 0), ("ionice", "-c -n", 0), ("caffeinate", "-t -w", 0),
    ("env", "-u -C --unset --chdir", 0), ("timeout", "-k -s --kill-after --signal", 1),
    ("flock", "-w -E", 1), ("taskset", "", 1), ("chroot", "", 1), ("unshare", "", 0),
    ("strace", "-e -o -p -s", 0), ("doas", "-u -C", 0),
    ("sudo", "-u -g -h -p -C -D -R -T -U --user --group", 0),
    ("xargs", "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs", 0),
    ("npx", "-p --package", 0), ("bunx", "-p", 0), ("uvx", "--from --with -p --python", 0),
    ("uv run", "--with -p --python --project --group --extra", 0), ("poetry run", "", 0),
    ("pipx run", "--spec", 0), ("npm exec", "-p --package", 0), ("pnpm exec", "", 0),
    ("pnpm dlx", "", 0), ("yarn dlx", "", 0), ("bundle exec", "", 0), ("corepack", "", 0),
];

/// Those that do nothing worth judging but run their command.
const TRANSPARENT: &[&str] = &["command", "env", "eval", "nice", "timeout", "xargs"];

pub enum Inner {
    Script(String),
    Command(Command),
}

pub fn is_transparent(command: &Command) -> bool {
    let program = command.program();
    let is_timed = program == "time" && command.arguments().iter().take(1).all(is_operand);
    !command.inner.is_empty()
        && (TRANSPARENT.contains(&program) || SHELLS.contains(&program) || is_timed)
}

fn is_operand(word: &&str) -> bool {
    !word.starts_with('-')
}

/// What follows the leading options, of which those in `valued` take a value.
pub fn operands<'a, 'w>(mut words: &'a [&'w str], valued: &str) -> &'a [&'w str] {
    while let [first, rest @ ..] = words
        && !is_operand(first)
    {
        if *first == "--" {
            return rest;
        }
        let has_value = valued.split(' ').any(|option| option == *first);
        words = rest.get(usize::from(has_value)..).unwrap_or_default();
    }
    words
}

/// The output of `echo` or `printf`, as near as matters for a shell that reads it.
pub fn printed(command: &Command) -> Option<String> {
    let text = || without_c_escapes(&operands(&command.arguments(), "").join(" "));
    (["echo", "printf"].contains(&command.program())).then(text)
}

/// What `command` runs, given `input` on its standard input.
pub fn inner(command: &Command, input: Option<&str>) -> Vec<Inner> {
    let (program, arguments) = (command.program(), command.arguments());
    let script = |text: Option<&str>| Vec::from_iter(text.map(|it| Inner::Script(it.into())));
    let after = |is_flag: &dyn Fn(&str) -> bool| {
        let flag = arguments.iter().position(|word| is_flag(word))?;
        operands(&arguments[flag + 1..], "-o -O").first().copied()
    };
    let is_c = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let run = |words: &[&str], has_unknowns: bool| {
        Inner::Command(Command {
            words: words.iter().map(ToString::to_string).collect(),
            has_unknowns: has_unknowns || command.has_unknowns,
            ..Command::default()
        })
    };
    match program {
        _ if SHELLS.contains(&program) => {
            let rest = operands(&arguments, "-o -O -eo -euo --rcfile");
            let flags = &arguments[..arguments.len() - rest.len()];
            let reads_input = rest.is_empty() || flags.contains(&"-s");
            return match flags.iter().any(|flag| is_c(flag)) {
                true => script(rest.first().copied()),
                false => script(input.filter(|_| reads_input)),
            };
        }
        "eval" => return script(Some(&arguments.join(" "))),
        "watch" => return script(Some(&operands(&arguments, "-n").join(" "))),
        "trap" => return script(operands(&arguments, "").first().copied()),
        "su" | "script" => return script(after(&|word| is_c(word) || word == "--command")),
        "flock" | "npx" if arguments.iter().take(3).any(|word| *word == "-c") => {
            return script(after(&|word| word == "-c"));
        }
        "env" if arguments.first().is_some_and(|it| it.starts_with("-S")) => {
            return script(Some(&arguments.join(" ")[2..]));
        }
        "command" if matches!(arguments.first(), Some(&"-v" | &"-V")) => return Vec::new(),
        "find" => {
            let is_exec = |word: &&str| ["-exec", "-execdir", "-ok", "-okdir"].contains(word);
            let actions = arguments.split(is_exec).skip(1);
            let commands = actions.filter_map(|it| it.split(|it| [";", "+"].contains(it)).next());
            return commands.map(|words| run(words, true)).collect();
        }
        _ => {}
    }
    if let (true, ["-m", module @ ..]) = (program.starts_with("python"), &arguments[..]) {
        return vec![run(module, false)];
    }
    let found = WRAPPERS.iter().find_map(|(name, valued, skipped)| {
        let rest = match name.split_once(' ') {
            Some((name, verb)) if name == program => arguments.strip_prefix(&[verb])?,
            None if *name == program => &arguments,
            _ => return None,
        };
        operands(rest, valued).get(*skipped..)
    });
    let words = found.unwrap_or_default();
    let count = words.iter().take_while(|word| word.contains('=')).count();
    let assignments = words[..count].iter().map(|word| {
        Inner::Command(Command {
            words: vec![word.to_string()],
            is_assignment: true,
            ..Command::default()
        })
    });
    let mut words = words[count..].to_vec();
    let is_xargs = program == "xargs";
    if is_xargs && !words.is_empty() {
        words.extend(input.unwrap_or_default().split_whitespace());
    }
    let command = (!words.is_empty()).then(|| run(&words, is_xargs));
    assignments.chain(command).collect()
}

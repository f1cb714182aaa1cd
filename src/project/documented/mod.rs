//! Gates from the Commands section of `CLAUDE.md` or `AGENTS.md`.
//!
//! Those files are written for readers, so most of their commands are not checks. A doubtful one is
//! passed over, which leaves its gate to detection.

mod markdown;

use super::command::{Step, kind_named, mentions, only_checks, steps, words};
use super::files::{Dir, among};
use super::stacks::node::Package;
use super::stacks::python::own_paths;
use super::{Gate, GateKind, Place, stacks};
use crate::path::extension;
use markdown::{Mention, is_warning};

/// The programs that belong to each stack.
const PROGRAMS: [(&str, &str); 8] = [
    (
        "node",
        "npm pnpm yarn bun jest vitest mocha jasmine ava eslint tsc next vite turbo",
    ),
    ("python", "pytest unittest ruff flake8 pylint mypy pyright"),
    ("rust", "cargo"),
    ("go", "go golangci-lint"),
    ("flutter", "flutter"),
    ("dart", "dart"),
    ("maven", "mvn mvnw"),
    ("gradle", "gradle gradlew"),
];

/// The words of a label that says no more than which gate a command is.
const LABEL_FILLER: &str = "run runs the all full whole unit suite check checks checking checker \
                            command code project static for production";

struct Candidate {
    gate: Gate,
    /// The stack that the command is for; none for a wrapper, which may cover them all.
    stack: Option<&'static str>,
    /// A variant such as `test:coverage` gives way to the plain command.
    is_variant: bool,
}

pub(super) fn gates(package: &Dir, place: &Place) -> Vec<Gate> {
    let mut candidates = Vec::new();
    for file in instruction_files(package) {
        let mut dir = package.clone();
        let mut block = None;
        for mention in markdown::commands(&package.text(&file)) {
            if mention.block.is_none() || mention.block != block {
                dir = package.clone();
            }
            block = mention.block;
            let Some(command) = enter(&mention.command, &mut dir, package) else {
                continue;
            };
            candidates.extend(candidate(
                &command,
                &mention,
                &dir,
                place,
                package.join(&file),
            ));
        }
    }
    candidates.sort_by_key(|candidate| candidate.is_variant);
    let mut chosen: Vec<Candidate> = Vec::new();
    for new in candidates {
        let covers = |old: &Candidate| {
            let either_wraps = old.stack.is_none() || new.stack.is_none();
            let wraps_all = |it: &Candidate| it.stack.is_none() && it.gate.dir == package.path;
            old.gate.kind == new.gate.kind
                && if old.gate.dir == new.gate.dir {
                    either_wraps || old.stack == new.stack
                } else {
                    wraps_all(old) || wraps_all(&new)
                }
        };
        if !chosen.iter().any(covers) {
            chosen.push(new);
        }
    }
    // Search paths hold the first Python project's environment ahead of the others.
    let is_python = |it: &&mut Candidate| it.stack == Some("python");
    let python: Vec<_> = chosen.iter_mut().filter(is_python).collect();
    if python.iter().any(|it| it.gate.dir != python[0].gate.dir) {
        for Candidate { gate, .. } in python {
            if gate.dir != package.path {
                let paths = own_paths(&package.at(&gate.dir));
                gate.command = format!("{paths}; export PYTHONPATH; {}", gate.command);
            }
        }
    }
    chosen.into_iter().map(|candidate| candidate.gate).collect()
}

fn instruction_files(package: &Dir) -> Vec<String> {
    let find = |name| package.files().find(|file| file.eq_ignore_ascii_case(name));
    let files = [
        find("CLAUDE.md"),
        package.first(".claude/CLAUDE.md"),
        find("AGENTS.md"),
    ];
    files.into_iter().flatten().map(String::from).collect()
}

/// Follows a leading `cd`, drops the activation of a virtual environment, and returns the rest.
fn enter<'a>(command: &str, dir: &mut Dir<'a>, package: &Dir<'a>) -> Option<String> {
    let mut rest = command.trim();
    if let Some(subshell) = rest.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
        rest = subshell;
    }
    loop {
        let (first, others) = rest.split_once("&&").unwrap_or((rest, ""));
        if let Some(target) = first.strip_prefix("cd ") {
            let target = target.trim().trim_matches(['"', '\'']);
            // Each line of a block is as often written from the top as from the line before.
            *dir = dir.child(target).or_else(|| package.child(target))?;
        } else if !first.trim_end().ends_with("bin/activate") {
            return (!rest.is_empty()).then(|| rest.to_owned());
        }
        rest = others.trim();
    }
}

fn candidate(
    command: &str,
    mention: &Mention,
    dir: &Dir,
    place: &Place,
    origin: String,
) -> Option<Candidate> {
    let steps = steps(command);
    let kinds: Vec<GateKind> = steps.iter().filter_map(Step::kind).collect();
    let tests = kinds.iter().find(|kind| **kind == GateKind::Test);
    let label = labelled(mention, &steps);
    let kind = match tests.or(kinds.first()) {
        // `npm run build` is a build whatever its label, but a script's name is only a hint.
        Some(kind) if stack_of(&steps[0]).is_some() => *kind,
        named => label.or(named.copied())?,
    };
    let usable = !is_set_aside(mention)
        && !has_placeholder(command)
        // A path into the checkout would run the user's copy of the code.
        && !command.contains(&*place.checkout.to_string_lossy())
        && only_checks(command)
        && steps.iter().all(|step| {
            !is_set_up_or_end_to_end(step)
                && !picks_tests(step, dir, label.is_some())
                && can_run(step, dir, place)
        });
    let stack = stack_of(steps.first()?);
    let is_special = |step: &Step| {
        step.script()
            .is_some_and(|name| words(name).count() > 1 && kind != GateKind::Types)
            || step
                .args
                .iter()
                .any(|arg| mentions(arg, "cov coverage release"))
            || (kind == GateKind::Test && step.operands().any(is_sub_folder))
    };
    usable.then(|| Candidate {
        stack,
        is_variant: kinds.iter().any(|it| *it != kind) || steps.iter().any(is_special),
        gate: Gate {
            kind,
            name: stack.unwrap_or("script").into(),
            command: command.into(),
            dir: dir.path.clone(),
            origin,
        },
    })
}

/// True of `tests/unit` and `./api/...`, and not of `tests/` or `./...`.
fn is_sub_folder(path: &str) -> bool {
    let path = path.trim_start_matches("./").trim_end_matches('/');
    path.contains('/') && extension(path).is_empty()
}

fn stack_of(step: &Step) -> Option<&'static str> {
    let found = PROGRAMS
        .iter()
        .find(|(_, programs)| among(programs, step.program()));
    found.map(|(stack, _)| *stack)
}

/// The gate that a label such as "Run the tests:" gives to a command that does not name one.
fn labelled(mention: &Mention, steps: &[Step]) -> Option<GateKind> {
    // "Tests: none yet" has the shape of a label and a command.
    let is_program = |step: &Step| {
        mention.is_code
            || stack_of(step).is_some()
            || step.path.contains('/')
            || among("sh bash make just node python python3", &step.path)
    };
    if !steps.iter().all(is_program) {
        return None;
    }
    [&mention.before, &mention.after]
        .into_iter()
        .find_map(|label| {
            let mut telling = words(label).filter(|word| !among(LABEL_FILLER, word));
            let kind = kind_named(&telling.next()?)?;
            telling.next().is_none().then_some(kind)
        })
}

/// Whether the text around a command warns against it, or says that it is for a special case.
fn is_set_aside(mention: &Mention) -> bool {
    let Mention {
        before,
        after,
        heading,
        ..
    } = mention;
    let special = "single specific individual one watch e2e";
    let says_special = |text: &str| mentions(text, special) && !mentions(text, "no without all");
    is_warning(before)
        || is_warning(heading)
        || mentions(after, "never broken deprecated fix fixes autofix")
        || (says_special(heading) && !mentions(heading, "and"))
        || says_special(before)
        || says_special(after)
}

fn has_placeholder(command: &str) -> bool {
    let command = command
        .replace("/...", "")
        .replace("2>&1", "")
        .replace("${", "");
    command.contains(['<', '>', '[', '{', '|', '…'])
        || command.contains("...")
        || command.contains("path/to")
        || command.ends_with('&')
}

fn is_set_up_or_end_to_end(step: &Step) -> bool {
    among("install ci i sync add", step.verb())
        || step.script().is_some_and(|name| mentions(name, "e2e"))
        || among("playwright cypress", step.program())
}

/// Whether the step is an example of how to run a few of the tests.
fn picks_tests(step: &Step, dir: &Dir, is_labelled: bool) -> bool {
    let picks_file = |arg: &String| {
        let is_script = arg == step.verb() && stack_of(step).is_none() && !step.has("--test");
        let is_test_file = among("py js jsx ts tsx go rs rb dart", extension(arg))
            && !(is_script || arg.contains('*') || arg.contains("config"));
        // A small project's whole suite may be one file.
        is_test_file && !(is_labelled && dir.has(arg))
    };
    let picks_name = match step.program() {
        "cargo" => {
            let filter = step
                .args
                .get(1)
                .filter(|it| !it.starts_with('-') && *it != "run");
            filter.is_some() || step.has("-p --package --test")
        }
        "unittest" => !matches!(step.verb(), "" | "discover") && !is_labelled,
        "make" | "just" => false,
        _ => step.has("-k -t -run --grep --tests --testNamePattern --lf --last-failed"),
    };
    let picks = |arg: &String| picks_file(arg) || arg.contains("::") || arg.starts_with("-Dtest=");
    step.kind() == Some(GateKind::Test) && (picks_name || step.args.iter().any(picks))
}

/// False where the step could only fail because the project lacks what it runs.
fn can_run(step: &Step, dir: &Dir, place: &Place) -> bool {
    let program = step.program();
    let exists = |path: &str| dir.has(path);
    if among("make just", program) && !step.has("-C -f") {
        let targets = stacks::targets(program, dir);
        return targets.is_some_and(|it| step.operands().all(|name| it.is_check(name)));
    }
    match stack_of(step) {
        Some("node") => Package::read(dir).is_some_and(|package| match step.script() {
            _ if step
                .has("-r --recursive --filter -F --workspaces -ws --workspace -w --prefix") =>
            {
                true
            }
            Some(name) if package.script(name).is_some() => package.is_check(name),
            // pnpm, Yarn and bun also run installed tools by name.
            Some(name) => program != "npm" && (package.depends_on(name) || name == "tsc"),
            None => !package.lacks_tests_for(step),
        }),
        Some(name) => stacks::in_dir(dir, place).iter().any(|stack| {
            let needs_tests = step.kind() == Some(GateKind::Test);
            stack.name == name && (!needs_tests || stack.has(GateKind::Test))
        }),
        None if among("sh bash node python python3", program) => {
            let script = step.verb();
            step.has("-c -e --test") || exists(script)
        }
        None if step.path.contains("venv/bin/") || step.path.starts_with('/') => true,
        // Otherwise a word with a dot or a slash is a file: a script, or no command at all.
        None if step.path.contains(['/', '.']) => step.path.contains('/') && exists(&step.path),
        None => true,
    }
}

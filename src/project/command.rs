//! Reads a shell command just far enough to tell what it runs, and whether that can be a check.

use super::GateKind;
use super::files::among;
use crate::path::file_name;

/// Words that run the rest of the line.
const LAUNCHERS: &[&[&str]] = &[
    &["uv", "run"],
    &["poetry", "run"],
    &["pipenv", "run"],
    &["pdm", "run"],
    &["python", "-m"],
    &["python3", "-m"],
    &["bundle", "exec"],
    &["npm", "exec"],
    &["pnpm", "exec"],
    &["yarn", "exec"],
    &["npx"],
    &["bunx"],
    &["uvx"],
    &["cross-env"],
    &["env"],
];

/// One simple command, without its variables and launchers: `CI=1 npx jest -i` is `jest -i`.
#[derive(Clone, Debug)]
pub(super) struct Step {
    /// The program as written, perhaps with a folder.
    pub path: String,
    pub args: Vec<String>,
}

pub(super) fn steps(command: &str) -> Vec<Step> {
    let command = command.replace("2>&1", "");
    let parts = command.split(['&', '|', ';', '\n']);
    parts.filter_map(Step::parse).collect()
}

/// The programs that `command` looks for on `PATH`, as far as its plain start shows them.
pub fn programs(command: &str) -> Vec<String> {
    const BUILT_IN: &str =
        ". : [ cd command echo eval exec exit export false printf set test trap true unset";
    // Past a branch or a loop, nothing is sure to run.
    let is_sure = |word: &String| !among("|| if case for while until function source", word);
    let lines = command
        .lines()
        .flat_map(|line| shlex::Shlex::new(line).chain([";".into()]));
    let words: Vec<_> = lines.collect();
    let mut parts = words.split_inclusive(|word| among("&& || |", word) || word.ends_with(';'));
    let mut found = Vec::new();
    while let Some(part) = parts.next().filter(|part| part.iter().all(is_sure)) {
        let first = part.iter().find(|word| !word.contains('='));
        let first = first.map_or("", |word| word.trim_end_matches(';'));
        let is_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if first.starts_with(char::is_alphabetic)
            && first.chars().all(is_name)
            && !among(BUILT_IN, first)
        {
            found.push(first.to_owned());
        }
    }
    found
}

/// False if the command never ends, rewrites the code, or acts outside the workspace.
pub(super) fn only_checks(command: &str) -> bool {
    let acts = |step: &Step| step.lingers() || step.rewrites() || step.reaches_out();
    let speaks = |step: &Step| among("echo printf", step.program());
    steps(command)
        .iter()
        .all(|step| speaks(step) || !acts(step))
}

impl Step {
    fn parse(text: &str) -> Option<Step> {
        let words = text.split_whitespace();
        let words: Vec<&str> = words
            .map(|it| it.trim_matches(['"', '\'', '(', ')']))
            .collect();
        let mut rest = words.as_slice();
        loop {
            let (first, args) = rest.split_first()?;
            if let Some(launcher) = LAUNCHERS.iter().find(|it| rest.starts_with(it)) {
                rest = &rest[launcher.len()..];
            } else if among("--extra --group --with --package --python", first) {
                rest = args.get(1..)?;
            } else if first.is_empty() || first.starts_with('-') || first.contains('=') {
                rest = args;
            } else {
                return Some(Step {
                    path: (*first).to_owned(),
                    args: args.iter().map(|arg| (*arg).to_owned()).collect(),
                });
            }
        }
    }

    pub fn program(&self) -> &str {
        file_name(&self.path)
    }

    /// Whether any of the space-separated words is an argument.
    pub fn has(&self, words: &str) -> bool {
        self.args.iter().any(|arg| among(words, arg))
    }

    /// The arguments that are not options, nor the values of common ones.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let args = self.args.iter().map(String::as_str);
        let pairs = [""].into_iter().chain(args.clone()).zip(args);
        pairs.filter_map(|(previous, arg)| {
            let is_option = arg.starts_with(['-', '+']) || arg.contains('=');
            let is_value = arg.parse::<u32>().is_ok()
                || among("--port --host --hostname --mode --config", previous);
            (!is_option && !is_value).then_some(arg)
        })
    }

    pub fn verb(&self) -> &str {
        self.operands().next().unwrap_or_default()
    }

    /// The name of the package script, or of the Make or just target, that this runs.
    pub fn script(&self) -> Option<&str> {
        let mut operands = self.operands();
        match (self.program(), operands.next()?) {
            ("bun", "test" | "build") => None,
            ("npm" | "pnpm" | "yarn" | "bun", "run" | "run-script") => operands.next(),
            ("npm", "t") => Some("test"),
            ("npm" | "pnpm" | "yarn" | "bun" | "make" | "just", name) => Some(name),
            _ => None,
        }
    }

    /// The gate that this step is, judged by its words alone.
    pub fn kind(&self) -> Option<GateKind> {
        let program = self.program();
        match (program, self.verb()) {
            ("ruff", "format") => None,
            ("cargo", "check") => Some(GateKind::Types),
            ("mvn" | "mvnw", _) if self.has("-DskipTests") => Some(GateKind::Build),
            ("mvn" | "mvnw" | "gradle" | "gradlew", _) if self.has("test verify") => {
                Some(GateKind::Test)
            }
            ("node", _) if self.has("--test") => Some(GateKind::Test),
            ("python" | "python3", "manage.py") if self.has("test") => Some(GateKind::Test),
            ("sh" | "bash" | "node" | "python" | "python3", script) => {
                kind_named(file_name(script))
            }
            _ if among(SUBCOMMAND_TOOLS, program) => {
                let mut operands = self.operands().filter(|word| *word != "run");
                kind_named(self.script().or(operands.next())?)
            }
            _ => kind_named(program),
        }
    }

    fn lingers(&self) -> bool {
        let program = self.program();
        let is_server = |name: &str| {
            mentions(name, "watch")
                || words(name)
                    .next()
                    .is_some_and(|it| among("dev serve start", &it))
        };
        self.has(
            "--watch --watchAll --watch=true --watchAll=true --ui --looponfail --pdb --inspect-brk",
        ) || among(
            "nodemon watchexec ptw pytest-watch entr bacon air uvicorn",
            program,
        ) || (self.has("-w") && among("tsc vitest mocha rollup webpack", program))
            || among("watch dev serve start preview runserver open", self.verb())
            || (program == "vite" && self.verb() != "build")
            || self.script().is_some_and(is_server)
    }

    fn rewrites(&self) -> bool {
        let program = self.program();
        let formats = among("black isort rustfmt autopep8 yapf", program)
            || (among("fmt format fix", self.verb()) && self.script().is_none());
        self.has("--fix --write --apply --autocorrect --auto-correct --updateSnapshot")
            || (formats && !self.has("--check --check-only --diff --set-exit-if-changed"))
            || (self.has("-w") && among("gofmt goimports prettier shfmt", program))
            || (self.has("-u --update") && among("jest vitest npm pnpm yarn", program))
            || (self.has("-a -A") && program == "rubocop")
            || (program == "vue-cli-service" && self.has("lint") && !self.has("--no-fix"))
            || self
                .script()
                .is_some_and(|name| mentions(name, "fix write update"))
    }

    fn reaches_out(&self) -> bool {
        among("sudo ssh scp docker docker-compose kubectl", self.program())
            || among("deploy publish push upload", self.verb())
            || self
                .script()
                .is_some_and(|name| mentions(name, "deploy publish"))
    }
}

/// Programs whose first operand says what they do.
const SUBCOMMAND_TOOLS: &str = "npm pnpm yarn bun deno make just task cargo go flutter dart mvn \
    mvnw gradle gradlew dotnet mix swift zig rake rails composer turbo nx next vite ng";

/// The gate that a tool, script, target or label is named for.
pub(super) fn kind_named(name: &str) -> Option<GateKind> {
    const NAMES: [(GateKind, &str); 4] = [
        (
            GateKind::Types,
            "type types typecheck typechecks typechecking typing tsc mypy pyright basedpyright",
        ),
        (
            GateKind::Lint,
            "lint linter linters linting eslint oxlint biome ruff flake8 pylint clippy vet analyze \
             staticcheck shellcheck rubocop",
        ),
        (
            GateKind::Test,
            "test tests pytest unittest jest vitest mocha jasmine ava nextest rspec phpunit ctest \
             bats",
        ),
        (GateKind::Build, "build compile assemble"),
    ];
    // The first word decides, so that `build:types` is a build and `lint:tests` is a lint.
    words(name).find_map(|word| {
        let known = NAMES.iter().find(|(_, names)| among(names, &word))?;
        Some(known.0)
    })
}

/// Whether `text` has any of the space-separated words, in any letter case.
pub(super) fn mentions(text: &str, list: &str) -> bool {
    words(text).any(|word| among(list, &word))
}

pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Runs `command`, then puts back the lock file that it may have rewritten or created.
pub(super) fn keeping_lock(lock: &str, exists: bool, command: &str) -> String {
    if exists {
        format!(
            "kept=$(mktemp) && cp {lock} \"$kept\" && \
             trap 'cp \"$kept\" {lock}; rm \"$kept\"' EXIT && {command}"
        )
    } else {
        format!("trap 'rm -f {lock}' EXIT && {command}")
    }
}

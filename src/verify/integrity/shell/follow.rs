//! Follows a shell command through npm scripts, make targets and scripts to what it really runs.

use std::collections::HashSet;

use serde_json::Value;

use super::super::edit::text;
use super::super::words::one_of;
use super::flow::{self, Step};
use super::{RECIPE_FILES, Reach, Read, Recipes, RunFile, operands, option_value};
use crate::path::{extension, parent, resolve};

const MAX_DEPTH: usize = 16;

impl Reach {
    pub fn of(command: &str, dir: &str, read: Read) -> Reach {
        let mut follower = Follower {
            read,
            reach: Reach::default(),
            seen: HashSet::new(),
        };
        let dir = resolve("", dir).unwrap_or_default();
        follower.script(
            command,
            Place {
                home: dir.clone(),
                dir,
                ..Place::default()
            },
        );
        follower.reach
    }
}

#[derive(Clone, Default)]
struct Place {
    dir: String,
    /// The folder of the running script, which is what `$(dirname "$0")` and its like stand for.
    home: String,
    is_ignored: bool,
    is_examined: bool,
    /// Whether a script file started this, which is more often testing a program than handing over to it.
    in_file: bool,
    depth: usize,
}

impl Place {
    fn resolve(&self, word: &str) -> Option<String> {
        match word.strip_prefix('$') {
            Some(variable) => resolve(
                &self.home,
                variable.split_once('/').map_or("", |(_, rest)| rest),
            ),
            None => resolve(&self.dir, word),
        }
    }

    /// Applies an option such as `-C dir`.
    fn moved_by(&self, step: &Step, options: &str) -> Place {
        let dir = option_value(step.arguments(), options).and_then(|dir| self.resolve(dir));
        Place {
            dir: dir.unwrap_or_else(|| self.dir.clone()),
            ..self.clone()
        }
    }
}

struct Follower<'a> {
    read: Read<'a>,
    reach: Reach,
    seen: HashSet<(String, String, bool)>,
}

impl Follower<'_> {
    fn script(&mut self, script: &str, mut place: Place) {
        if place.depth > MAX_DEPTH
            || !self
                .seen
                .insert((script.to_owned(), place.dir.clone(), place.is_ignored))
        {
            return;
        }
        let mut outer_dirs = Vec::new();
        for mut step in flow::steps(script) {
            step.is_ignored |= place.is_ignored;
            step.is_examined |= place.is_examined;
            match step.program() {
                "(" => outer_dirs.push(place.dir.clone()),
                ")" => place.dir = outer_dirs.pop().unwrap_or(place.dir),
                "cd" => {
                    place.dir = step
                        .arguments()
                        .last()
                        .and_then(|dir| place.resolve(dir))
                        .unwrap_or(place.dir)
                }
                _ => {
                    let (is_ignored, is_examined) = (step.is_ignored, step.is_examined);
                    let inner = Place {
                        is_ignored,
                        is_examined,
                        depth: place.depth + 1,
                        ..place.clone()
                    };
                    if self.follow(&mut step, &inner).is_none() {
                        self.reach.steps.push(step);
                    }
                }
            }
        }
    }

    /// Notes the files that a step runs. `Some` when other commands were found to stand for it.
    fn follow(&mut self, step: &mut Step, place: &Place) -> Option<()> {
        let program = step
            .program()
            .trim_end_matches(|c: char| c == '.' || c.is_ascii_digit())
            .to_owned();
        let arguments = step.arguments();
        match program.as_str() {
            "npm" | "pnpm" | "yarn" | "bun" => {
                let found = self.npm_script(
                    step,
                    &place.moved_by(step, "--prefix -C --dir --cwd -w --workspace"),
                );
                if found.is_some() || program == "npm" {
                    return found;
                }
                if program == "bun" {
                    self.named_files(arguments, place);
                    return None;
                }
                // `yarn jest` runs the program of that name.
                step.words.remove(0);
                return self.follow(step, place);
            }
            "run-s" | "run-p" | "npm-run-all" => {
                for name in operands(arguments, "") {
                    self.script(&format!("npm run {name}"), place.clone());
                }
                return Some(());
            }
            "make" | "gmake" | "just" => {
                return self.recipe(step, &place.moved_by(step, "-C --directory"));
            }
            "sh" | "bash" | "zsh" | "dash" | "source" | "" if !step.words.is_empty() => {
                let operand = operands(arguments, "-o").next()?;
                let is_inline = arguments
                    .iter()
                    .any(|word| one_of(word, "-c -ec -lc -euc -xc"));
                if is_inline {
                    self.script(operand, place.clone());
                    return Some(());
                }
                let prelude = if arguments.iter().any(|word| word.starts_with("-e")) {
                    "set -e\n"
                } else {
                    ""
                };
                return self.shell_file(operand, Some(prelude), place);
            }
            "python" | "pypy" | "coverage" => return self.python(step, place),
            "node" | "tsx" | "ts-node" | "deno" | "ruby" | "perl" | "php"
                if !arguments.iter().any(|word| word == "--test") =>
            {
                if arguments
                    .iter()
                    .any(|word| one_of(word, "-e -p --eval --check -c lint fmt check"))
                {
                    return None;
                }
                let mut operands = operands(arguments, "-r --require --import --loader -I")
                    .skip_while(|word| one_of(word, "run test"));
                let script = operands.next()?;
                self.file(script, place)
                    .or_else(|| self.file(&format!("{script}.js"), place));
                self.file(option_value(arguments, "-r --require --import")?, place);
            }
            "node" | "tsx" | "pytest" | "py.test" | "jest" | "vitest" | "mocha" | "ava"
            | "playwright" | "rspec" | "bats" => {
                self.named_files(arguments, place);
            }
            "go" | "dart" | "flutter"
                if arguments
                    .first()
                    .is_some_and(|verb| one_of(verb, "test run")) =>
            {
                self.named_files(arguments, place);
            }
            "unittest" => {
                operands(arguments, "-k -s -p -t").for_each(|name| self.module(name, place))
            }
            "cargo" => {
                let name = option_value(arguments, "--test")?;
                self.file(&format!("tests/{name}.rs"), place)
                    .or_else(|| self.file(&format!("tests/{name}/main.rs"), place));
            }
            _ if step.words.first()?.contains('/') || program.ends_with(".py") => {
                return self.shell_file(&step.words[0], None, place);
            }
            _ => {}
        }
        None
    }

    fn file(&mut self, word: &str, place: &Place) -> Option<(String, String)> {
        let path = place.resolve(word).filter(|path| !path.is_empty())?;
        let content = (self.read)(&path)?;
        let gives_verdict = !place.is_examined && !place.in_file;
        match self.reach.files.iter_mut().find(|file| file.path == path) {
            Some(file) => file.gives_verdict |= gives_verdict,
            None => self.reach.files.push(RunFile {
                path: path.clone(),
                gives_verdict,
            }),
        }
        Some((path, text(&content).into_owned()))
    }

    fn named_files(&mut self, arguments: &[String], place: &Place) {
        let operands = operands(
            arguments,
            "--ignore --deselect --exclude --junitxml --outputFile --cov",
        );
        for word in operands
            .filter_map(|word| word.split("::").next())
            .filter(|word| word.contains('.'))
        {
            self.file(word, place);
        }
    }

    /// `prelude` is `None` when the file is run by itself, and may be in any language.
    fn shell_file(&mut self, word: &str, prelude: Option<&str>, place: &Place) -> Option<()> {
        let (path, source) = self.file(word, place)?;
        let shebang = source
            .lines()
            .next()
            .filter(|line| line.starts_with("#!"))
            .unwrap_or_default();
        if prelude.is_none() && extension(&path) != "sh" && !shebang.contains("sh") {
            return None;
        }
        let script = format!("{}{source}", prelude.unwrap_or_default());
        self.script(
            &script,
            Place {
                home: parent(&path).to_owned(),
                in_file: true,
                ..place.clone()
            },
        );
        Some(())
    }

    fn python(&mut self, step: &mut Step, place: &Place) -> Option<()> {
        let start = step
            .words
            .iter()
            .skip(1)
            .position(|word| word == "-m" || word == "-c" || word.ends_with(".py"))?
            + 1;
        match step.words[start].as_str() {
            "-c" => {}
            "-m" => {
                self.module(step.words.get(start + 1)?, place);
                step.words.drain(..=start);
                return self.follow(step, place);
            }
            script => drop(self.file(script, place)),
        }
        None
    }

    /// A dotted name, which for unittest may go on to a class and a test.
    fn module(&mut self, name: &str, place: &Place) {
        let mut path = name.trim_end_matches(".py").replace('.', "/");
        while !path.is_empty() {
            let candidates = ["", "src/"].map(|root| {
                [
                    format!("{root}{path}.py"),
                    format!("{root}{path}/__main__.py"),
                ]
            });
            if candidates
                .iter()
                .flatten()
                .any(|file| self.file(file, place).is_some())
            {
                return;
            }
            path = parent(&path).to_owned();
        }
    }

    fn npm_script(&mut self, step: &Step, place: &Place) -> Option<()> {
        let mut words = operands(
            step.arguments(),
            "--prefix -C --dir --cwd -w --workspace --filter",
        );
        let name = match words.next()? {
            "run" | "run-script" => words.next()?,
            "t" => "test",
            "test" if step.program() == "bun" => return None,
            name => name,
        };
        let path = place.resolve("package.json")?;
        let manifest: Value = serde_json::from_str(&text(&(self.read)(&path)?)).ok()?;
        let scripts = manifest["scripts"].as_object()?;
        let matches = |key: &&String| {
            name.strip_suffix('*')
                .map_or(*key == name, |prefix| key.starts_with(prefix))
        };
        let names: Vec<&String> = scripts.keys().filter(matches).collect();
        if names.is_empty() {
            return None;
        }
        self.file("package.json", place);
        let passed = shlex::try_join(words).unwrap_or_default();
        for name in names {
            for (prefix, passed) in [("pre", ""), ("", passed.as_str()), ("post", "")] {
                let name = format!("{prefix}{name}");
                if let Some(script) = scripts.get(&name).and_then(Value::as_str) {
                    self.reach.npm_scripts.push((path.clone(), name));
                    self.script(&format!("{script} {passed}"), place.clone());
                }
            }
        }
        Some(())
    }

    fn recipe(&mut self, step: &Step, place: &Place) -> Option<()> {
        let is_just = step.program() == "just";
        let defaults = RECIPE_FILES
            .split(' ')
            .filter(|name| name.ends_with("ustfile") == is_just);
        let mut candidates = option_value(step.arguments(), "-f --file --justfile")
            .into_iter()
            .chain(defaults);
        let (_, source) = candidates.find_map(|name| self.file(name, place))?;
        let recipes = Recipes::read(&source);
        let named = operands(step.arguments(), "-C -f --directory --file --justfile");
        let mut targets: Vec<&str> = named
            .filter(|word| !word.contains('=') && word.parse::<u32>().is_err())
            .collect();
        if targets.is_empty() {
            targets.extend(recipes.default.as_deref());
        }
        for command in targets
            .into_iter()
            .flat_map(|target| recipes.commands(target))
        {
            self.script(&command, place.clone());
        }
        Some(())
    }
}

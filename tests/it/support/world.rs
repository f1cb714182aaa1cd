//! A user's machine in a temporary folder: a home, a repository, and the `ralph` binary.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::tools;

/// A reviewer that passes everything and accepts nothing, as the first line of an agent's script.
pub const PASSING_REVIEWER: &str =
    r#"if [ "$RALPH_ROLE" = review ]; then echo '{"verdict": "pass"}' > "$RALPH_REPORT"; exit; fi"#;

pub struct World {
    _dir: TempDir,
    /// Holds the repository and the home.
    pub outside: PathBuf,
    pub repo: PathBuf,
}

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    /// A repository on `main` with no commit.
    pub fn new() -> World {
        let dir = TempDir::new().unwrap();
        let outside = dir.path().canonicalize().unwrap();
        let world = World {
            repo: outside.join("app"),
            outside,
            _dir: dir,
        };
        for folder in ["app", "home", "shared"] {
            fs::create_dir(world.outside.join(folder)).unwrap();
        }
        let config =
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(world.outside.join("home/.gitconfig"), config).unwrap();
        world.git(&["init", "--quiet"]);
        world
    }

    /// A committed `prd.json` with `stories`, and `test` as the only check.
    pub fn with_tasks(stories: Value, test: &str) -> World {
        let world = World::new();
        world.write(
            "prd.json",
            &format!("{:#}\n", json!({"userStories": stories})),
        );
        world.write(
            ".ralph/config.json",
            &json!({"verification": {"test": test}}).to_string(),
        );
        world.commit("Start");
        world
    }

    /// Independent tasks that pass whatever is written, under these `security` settings.
    pub fn with_security(ids: &[&str], security: Value) -> World {
        let world = World::with_tasks(stories(ids), "true");
        let config = json!({"verification": {"test": "true"}, "security": security});
        world.write(".ralph/config.json", &config.to_string());
        world.commit("Configure");
        world
    }

    pub fn write(&self, path: &str, content: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    /// The one folder that both scripts and the test can write. Scripts find it in `$SHARED`.
    pub fn shared(&self) -> PathBuf {
        self.outside.join("shared")
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "-m", message]);
    }

    /// A command in the repository that sees nothing of the real user but their toolchains.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let home = std::env::home_dir().unwrap();
        let toolchain =
            |name, folder| std::env::var_os(name).map_or(home.join(folder), PathBuf::from);
        command
            .current_dir(&self.repo)
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", tools::path())
            .env("LANG", "C.UTF-8")
            .env("HOME", self.outside.join("home"))
            .env("RUSTUP_HOME", toolchain("RUSTUP_HOME", ".rustup"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("RALPH_WRITABLE", self.shared())
            .env("SHARED", self.shared());
        command
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        Finished::of(self.command("git").args(arguments))
            .exits(0)
            .stdout
            .trim_end()
            .into()
    }

    pub fn ralph_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_ralph"));
        command.args(arguments);
        command
    }

    pub fn ralph(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.ralph_command(arguments))
    }

    /// `ralph run` with a shell script as the agent, and a reviewer that passes everything.
    pub fn run_command(&self, script: &str, arguments: &[&str]) -> Command {
        let mut command = self.ralph_command(&[
            "run",
            "--agent-cmd",
            &format!("{PASSING_REVIEWER}\n{script}"),
        ]);
        command.args(arguments);
        command
    }

    pub fn run(&self, script: &str, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.run_command(script, arguments))
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.ralph(&["status", "--json"]).exits(0).stdout).unwrap()
    }

    /// Each task's status, in file order.
    pub fn states(&self) -> Vec<String> {
        let status = self.status();
        let tasks = status["tasks"].as_array().unwrap().iter();
        tasks
            .map(|task| task["status"].as_str().unwrap().into())
            .collect()
    }

    /// The latest run's branch.
    pub fn branch(&self) -> String {
        self.status()["branch"].as_str().unwrap().into()
    }

    /// The ids of the tasks that have a commit on `branch`, oldest first.
    pub fn landed(&self, branch: &str) -> Vec<String> {
        let format = "--format=%(trailers:key=Ralph-Task,valueonly)";
        let ids = self.git(&["log", "--reverse", "--topo-order", format, branch]);
        ids.lines()
            .filter(|id| !id.is_empty())
            .map(Into::into)
            .collect()
    }

    pub fn show(&self, branch: &str, path: &str) -> String {
        self.git(&["show", &format!("{branch}:{path}")])
    }
}

/// An open story for [`World::with_tasks`].
pub fn story(id: &str, depends_on: &[&str]) -> Value {
    json!({"id": id, "title": format!("Task {id}"), "dependsOn": depends_on, "passes": false})
}

/// Open stories that do not depend on each other.
pub fn stories(ids: &[&str]) -> Value {
    ids.iter().map(|id| story(id, &[])).collect()
}

/// What a script left in `$SHARED`, or nothing.
pub fn shared(world: &World, name: &str) -> String {
    fs::read_to_string(world.shared().join(name)).unwrap_or_default()
}

/// The lines that agents added to `$SHARED/launches`.
pub fn launches(world: &World) -> Vec<String> {
    shared(world, "launches").lines().map(Into::into).collect()
}

impl Finished {
    pub fn of(command: &mut Command) -> Finished {
        let output = command.output().unwrap();
        Finished {
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Finished {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Finished {
        let both = format!("{}{}", self.stdout, self.stderr);
        assert!(both.contains(text), "no {text:?} in:\n{both}");
        self
    }
}

/// A run in the background, whose events a test can wait for.
pub struct Running {
    pub child: Child,
    events: Lines<BufReader<ChildStdout>>,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let mut child = command
            .arg("--json")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let events = BufReader::new(child.stdout.take().unwrap()).lines();
        Running { child, events }
    }

    pub fn next_event(&mut self) -> Option<Value> {
        Some(serde_json::from_str(&self.events.next()?.unwrap()).unwrap())
    }

    #[track_caller]
    pub fn wait_for(&mut self, kind: &str) -> Value {
        let mut events = std::iter::from_fn(|| self.next_event());
        events
            .find(|event| event["type"] == kind)
            .unwrap_or_else(|| panic!("the run ended before any {kind}"))
    }

    /// The exit code.
    pub fn finish(mut self) -> Option<i32> {
        while self.next_event().is_some() {}
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

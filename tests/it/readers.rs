//! The readers, the baseline and the excerpt, on the output of the real tools.

mod commands;
mod linters;
mod logs;
mod quirks;
mod runners;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use ralph::verify::baseline::{Comparison, compare};
use ralph::verify::excerpt::excerpt;
use ralph::verify::readers::{self, Before, Outcome, Output, Reading};
use tempfile::TempDir;

use crate::support::tools;

const CARGO_TOML: &str = "[package]\nname = 'shop'\nedition = '2021'\n[lib]\ndoctest = false\n";
const GO_MOD: &str = "module shop\n\ngo 1.18\n";

struct Project {
    home: TempDir,
    root: PathBuf,
    is_test: bool,
}

struct Run {
    reading: Reading,
    /// What to show when an assertion fails.
    log: String,
}

impl Project {
    fn new(is_test: bool, files: &[(&str, &str)]) -> Project {
        let home = TempDir::new().unwrap();
        let root = home.path().join("my shop");
        let project = Project {
            home,
            root,
            is_test,
        };
        project.write("package.json", "{}");
        symlink(
            tools::root().join("node_modules"),
            project.home.path().join("node_modules"),
        )
        .unwrap();
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn remove(&self, path: &str) {
        fs::remove_file(self.root.join(path)).unwrap();
    }

    fn log(&self) -> PathBuf {
        self.home.path().join("log")
    }

    fn run(&self, command: &str) -> Run {
        let log = File::create(self.log()).unwrap();
        let mut shell = Command::new("sh");
        shell
            .args(["-c", command])
            .current_dir(&self.root)
            .stdin(Stdio::null());
        shell.stdout(log.try_clone().unwrap()).stderr(log);
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("NEXTEST") || (text.starts_with("CARGO_") && text != "CARGO_HOME") {
                shell.env_remove(name);
            }
        }
        shell
            .env("PATH", tools::path())
            .env("PYTHONDONTWRITEBYTECODE", "1");
        shell
            .env("npm_config_update_notifier", "false")
            .env("CI", "true");
        // Runners print less when they believe that an agent is reading.
        shell.env("AI_AGENT", "some-agent");
        for (name, value) in readers::environment(&self.home.path().join("scratch")) {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        let before = self.before();
        let exit_code = shell.status().unwrap().code();
        let reading = self.read(command, &before, exit_code);
        let log = fs::read(self.log()).unwrap();
        let log = format!(
            "$ {command}\n{}\n{reading:#?}",
            String::from_utf8_lossy(&log)
        );
        Run { reading, log }
    }

    fn before(&self) -> Before {
        Before::now(&self.root, &self.home.path().join("scratch"))
    }

    fn read(&self, command: &str, before: &Before, exit_code: Option<i32>) -> Reading {
        let output = Output {
            log: &self.log(),
            scratch: &self.home.path().join("scratch"),
            root: &self.root,
            dir: "",
            before,
            exit_code,
            is_test: self.is_test,
        };
        readers::read_command(&output, command).unwrap()
    }

    fn run_through_npm(&self, command: &str) -> Run {
        let manifest = serde_json::json!({ "scripts": { "test": command } });
        self.write("package.json", &manifest.to_string());
        self.run("npm test")
    }

    fn run_through_make(&self, command: &str) -> Run {
        self.write("Makefile", &format!("test:\n\t{command}\n"));
        self.run("make test")
    }

    /// What an agent would be shown of the last run.
    fn excerpt(&self, comparison: &Comparison, limit: usize) -> String {
        let focus: Vec<_> = comparison
            .regressions
            .iter()
            .map(|new| new.text.clone())
            .collect();
        excerpt(&self.log(), &self.root, &focus, limit)
    }
}

impl Run {
    fn against(&self, base: &Run) -> Comparison {
        compare(Some(&base.reading), &self.reading, &[])
    }

    #[track_caller]
    fn assert_reads(&self, summary: &str) {
        assert_eq!(self.reading.summary(), summary, "{}", self.log);
        assert_eq!(self.reading.problems, [], "{}", self.log);
        assert!(self.reading.is_readable(), "{}", self.log);
    }

    /// Nothing is new and nothing is lost.
    #[track_caller]
    fn assert_lands_on(&self, base: &Run) {
        let comparison = self.against(base);
        assert_eq!(comparison.regressions, [], "{}", self.log);
        assert_eq!(comparison.lost, [], "{}", self.log);
    }

    #[track_caller]
    fn assert_blocked_on(&self, base: &Run, reason: &str) {
        let regressions = self.against(base).regressions;
        let is_given = regressions.iter().any(|new| new.text.contains(reason));
        assert!(
            is_given,
            "{reason:?} is not in {regressions:#?}\n{}",
            self.log
        );
    }

    /// It blocks even where the base is broken in the same way.
    #[track_caller]
    fn assert_never_lands(&self, reason: &str) {
        assert!(!self.reading.is_readable(), "{}", self.log);
        self.assert_blocked_on(self, reason);
    }

    fn ids(&self, outcome: Outcome) -> Vec<&str> {
        let tests = self
            .reading
            .tests
            .iter()
            .filter(|test| test.outcome == outcome);
        let mut ids: Vec<_> = tests.map(|test| test.id.as_str()).collect();
        ids.sort_unstable();
        ids
    }
}

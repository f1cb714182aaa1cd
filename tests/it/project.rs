//! Config, detection and set-up. The commands are run against the real tools.

mod config;
mod detection;
mod documented;
mod python;
mod real_tools;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ralph::project::{Config, Folder, Place, Recipe, environment_over, recipe};
use tempfile::TempDir;

use crate::support::tools;

type Tree<'a> = &'a [(&'a str, &'a str)];

/// A checkout, and a workspace that starts as a copy of it.
struct Sample {
    scratch: TempDir,
    place: Place,
    workspace: PathBuf,
    /// The user's variables, over those of the test process.
    variables: BTreeMap<&'static str, OsString>,
}

struct Ran {
    passed: bool,
    output: String,
}

impl Sample {
    fn new(files: Tree) -> Sample {
        let scratch = TempDir::new().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (checkout, workspace) = (root.join("my checkout"), root.join("slöt 1"));
        write(&checkout, files);
        write(&workspace, files);
        let variables = BTreeMap::from([
            ("PATH", tools::path()),
            ("PIP_NO_INDEX", "1".into()),
            ("UV_NO_INDEX", "1".into()),
            ("UV_OFFLINE", "1".into()),
            ("UV_CACHE_DIR", root.join("uv-cache").into()),
            ("npm_config_offline", "true".into()),
            ("npm_config_cache", root.join("npm-cache").into()),
            ("npm_config_store_dir", root.join("pnpm-store").into()),
        ]);
        let package = String::new();
        Sample {
            scratch,
            place: Place { checkout, package },
            workspace,
            variables,
        }
    }

    fn in_package(mut self, package: &str) -> Sample {
        self.place.package = package.into();
        self
    }

    fn recipe(&self) -> Recipe {
        let config = Config::load(&self.workspace).unwrap().unwrap_or_default();
        recipe(&Folder(self.workspace.clone()), &self.place, &config)
    }

    /// Each gate as `name: command`, with `[folder]` where that is not the root.
    fn gates(&self) -> Vec<String> {
        let gates = self.recipe().gates.into_iter();
        let line = |gate: ralph::project::Gate| match gate.dir.as_str() {
            "" => format!("{}: {}", gate.name, gate.command),
            dir => format!("{}: {} [{dir}]", gate.name, gate.command),
        };
        gates.map(line).collect()
    }

    fn shell(&self, dir: &Path, command: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", command])
            .current_dir(dir)
            .envs(&self.variables);
        shell
    }

    /// Runs a command in the checkout, as its owner would.
    fn as_user(&self, command: &str) {
        let ran = finish(self.shell(&self.place.checkout, command));
        assert!(ran.passed, "{command}\n{}", ran.output);
    }

    /// Runs a command in a folder of the workspace, as Ralph would.
    fn run(&self, dir: &str, command: &str) -> Ran {
        let mut shell = self.shell(&self.workspace.join(dir), command);
        let base = |name: &str| self.variables.get(name).cloned();
        for (name, value) in environment_over(&self.workspace, &self.place, &base) {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        finish(shell)
    }

    /// Runs the set-up, which must pass and leave the project's files as they were.
    fn set_up(&self) {
        let installed = ["node_modules", ".venv", "venv"];
        let before = snapshot(&self.workspace, &installed);
        for setup in self.recipe().setup {
            let ran = self.run(&setup.dir, &setup.command);
            assert!(ran.passed, "{}\n{}", setup.command, ran.output);
        }
        assert_eq!(snapshot(&self.workspace, &installed), before);
    }

    fn gate(&self, name: &str) -> Ran {
        let gates = self.recipe().gates;
        let gate = gates.iter().find(|gate| gate.name == name);
        let gate = gate.unwrap_or_else(|| panic!("no {name} in {gates:#?}"));
        self.run(&gate.dir, &gate.command)
    }
}

impl Ran {
    #[track_caller]
    fn expect(&self, passed: bool, texts: &[&str]) {
        assert_eq!(self.passed, passed, "{}", self.output);
        for text in texts {
            assert!(self.output.contains(text), "no {text} in\n{}", self.output);
        }
    }
}

fn finish(mut command: Command) -> Ran {
    let output = command.output().unwrap();
    Ran {
        passed: output.status.success(),
        output: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    }
}

fn write(root: &Path, files: Tree) {
    fs::create_dir_all(root).unwrap();
    for (path, text) in files {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

/// The text of every regular file under `dir`, outside the folders named in `skipped`.
fn snapshot(dir: &Path, skipped: &[&str]) -> BTreeMap<PathBuf, String> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let kind = entry.file_type().unwrap();
        if kind.is_dir() && !skipped.iter().any(|name| entry.file_name() == *name) {
            files.extend(snapshot(&entry.path(), skipped));
        } else if kind.is_file() {
            let bytes = fs::read(entry.path()).unwrap();
            files.insert(entry.path(), String::from_utf8_lossy(&bytes).into());
        }
    }
    files
}

//! Runs the real agent CLIs against `tests/tools/model_server.py`, cut off from any real provider.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;
use tempfile::TempDir;

use super::tools;

/// Names the request log, for a test that [`ModelServer::enter`] has started again.
const LOG_VARIABLE: &str = "MODEL_SERVER_LOG";

/// Who a command appears to be. Files still belong to whoever runs the tests.
#[derive(Clone, Copy)]
pub enum User {
    Root,
    Ordinary,
}

pub struct ModelServer {
    dir: TempDir,
}

impl ModelServer {
    /// `scenes` is `[{"when": ["text in the prompt"], "steps": [...]}]`, as `model_server.py`
    /// describes. Each command starts the scenes afresh.
    pub fn new(scenes: &Value) -> ModelServer {
        let dir = TempDir::new().unwrap();
        fs::write(dir.path().join("script.json"), scenes.to_string()).unwrap();
        for folder in ["home", "tmp"] {
            fs::create_dir(dir.path().join(folder)).unwrap();
        }
        ModelServer { dir }
    }

    /// A command that runs `program` beside the server, in a network namespace that holds only
    /// loopback, with a cleared environment, a scratch `HOME` and dummy keys. Arguments and
    /// variables that are added to it reach `program`.
    pub fn command(&self, user: User, program: impl AsRef<OsStr>) -> Command {
        let dir = self.dir.path();
        let mut command = Command::new(which::which("unshare").expect("run scripts/test"));
        command
            .env_clear()
            .env("PATH", tools::path())
            .env("HOME", dir.join("home"))
            .env("TMPDIR", dir.join("tmp"))
            .env("LANG", "C.UTF-8")
            .env("ANTHROPIC_API_KEY", "dummy-key")
            .env("CODEX_API_KEY", "dummy-key")
            .env("GEMINI_API_KEY", "dummy-key")
            .env("OPENAI_API_KEY", "dummy-key")
            .arg("--net");
        if !rustix::process::geteuid().is_root() {
            command.arg("--map-root-user");
        }
        command
            .arg(tools::root().join("python/bin/python3"))
            .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/model_server.py"))
            .arg(dir.join("script.json"))
            .arg("--log")
            .arg(self.log())
            .arg("--");
        if let User::Ordinary = user {
            command.args(["unshare", "--map-user=1000", "--map-group=1000"]);
        }
        command.arg(program);
        command
    }

    /// Starts the calling test again as such a command, and calls `test` there with the request
    /// log. This is for tests of the library; call it once in a test.
    pub fn enter(&self, user: User, adjust: impl FnOnce(&mut Command), test: impl FnOnce(&Path)) {
        if let Some(log) = env::var_os(LOG_VARIABLE) {
            return test(log.as_ref());
        }
        let mut command = self.command(user, env::current_exe().unwrap());
        command
            .args(["--exact", thread::current().name().unwrap()])
            .env(LOG_VARIABLE, self.log());
        adjust(&mut command);
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(
            output.status.success() && text.contains(" 1 passed"),
            "{text}"
        );
    }

    /// The file for [`requests`].
    pub fn log(&self) -> PathBuf {
        self.dir.path().join("requests.jsonl")
    }
}

/// The requests that took a step, each with its `prompt`, `step`, `tools` and whole `request`.
pub fn requests(log: &Path) -> Vec<Value> {
    let text = fs::read_to_string(log).unwrap_or_default();
    let entries = text
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    entries.filter(|entry| entry["step"].is_object()).collect()
}

//! Agents under the real supervisor: the real CLIs, stand-ins that misbehave, and commands.

mod choice;
mod command;
mod cursor;
mod faults;
mod needs;
mod real;
pub mod stand_in;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ralph::engine::{Agent, Outcome, Request, Role, Step};
use ralph::process::{Cancel, set_guard_program};
use tempfile::TempDir;

/// A workspace, and a request to work in it.
pub struct Bench {
    dir: TempDir,
    pub request: Request,
}

impl Bench {
    pub fn new(role: Role, brief: &str) -> Bench {
        set_guard_program(env!("CARGO_BIN_EXE_ralph"));
        let dir = TempDir::new().unwrap();
        let path = |name| dir.path().join(name);
        fs::create_dir(path("workspace")).unwrap();
        fs::write(path("brief"), brief).unwrap();
        let request = Request {
            confinement: None,
            role,
            task_id: "T-1".into(),
            task_title: "Say $(hello)".into(),
            attempt: 2,
            dir: path("workspace"),
            env: Vec::new(),
            brief: path("brief"),
            report: path("out/report.json"),
            transcript: path("transcript"),
            images: Vec::new(),
            timeout: Duration::from_secs(200),
            idle_timeout: Duration::from_secs(200),
            hold: None,
        };
        Bench { dir, request }
    }

    pub fn run(&self, agent: &Agent) -> (Outcome, Vec<Step>) {
        let mut steps = Vec::new();
        let outcome = agent.run(&self.request, &Cancel::default(), &mut |step| {
            steps.push(step)
        });
        (outcome.unwrap(), steps)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.request.dir.join(name)
    }

    /// A file that the agent must have written.
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name))
            .unwrap_or_else(|error| panic!("{name}: {error}\n{}", self.transcript()))
    }

    fn transcript(&self) -> String {
        fs::read_to_string(&self.request.transcript).unwrap()
    }
}

#[test]
fn engines_have_names() {
    let codex = Agent::named("Codex")
        .unwrap()
        .with_model(Some("gpt-5".into()));
    assert_eq!(codex.name(), "codex (gpt-5)");
    let error = Agent::named("clod").unwrap_err().to_string();
    assert!(
        error.contains("\"clod\"\nhelp: use one of claude, codex"),
        "{error}"
    );
}

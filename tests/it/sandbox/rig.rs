//! A user's machine in a temporary folder, in a network namespace with nothing else in it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use ralph::process::{Cancel, Job, set_guard_program};
use ralph::project::SecurityConfig;
use ralph::sandbox::{Access, BACKEND_VARIABLE, Denial, Kind, Machine, Repository, Sandbox};
use tempfile::TempDir;

/// The namespace's address that is not loopback, and so stands for another host.
pub const OUTSIDE: &str = "192.0.2.1";
pub const PYTHON: &str = "/usr/bin/python3";
const PROGRAM_VARIABLE: &str = "SANDBOX_TEST_PROGRAM";

/// Runs the current test again as `user`, where it calls `scenario`.
pub fn isolated(user: &str, backend: &str, scenario: fn(Rig)) {
    if let Some(program) = env::var_os(PROGRAM_VARIABLE) {
        set_guard_program(program);
        assert_eq!(rustix::process::geteuid().is_root(), user == "root");
        return scenario(Rig::new(backend));
    }
    // Another user may be unable to reach the build folder.
    let dir = TempDir::new().unwrap();
    fs::set_permissions(dir.path(), Permissions::from_mode(0o755)).unwrap();
    let share = |program: &Path, name: &str| {
        let copy = dir.path().join(name);
        (fs::hard_link(program, &copy).or_else(|_| fs::copy(program, &copy).map(drop))).unwrap();
        copy
    };
    let is_root = rustix::process::geteuid().is_root();
    let mut command = Command::new("unshare");
    command.arg(if is_root { "-n" } else { "-rn" });
    command.args([PYTHON, "-ISc", include_str!("network.py"), OUTSIDE]);
    match (user, is_root) {
        ("root", _) => &mut command,
        (_, true) => command.args([
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
        ]),
        (_, false) => command.args(["unshare", "--map-user=65534", "--map-group=65534"]),
    };
    let output = command
        .arg(share(&env::current_exe().unwrap(), "tests"))
        .args(["--exact", thread::current().name().unwrap()])
        .env_clear()
        .env("PATH", crate::support::tools::path())
        .env("CARGO", env!("CARGO"))
        .env(
            PROGRAM_VARIABLE,
            share(env!("CARGO_BIN_EXE_ralph").as_ref(), "ralph"),
        )
        .current_dir("/")
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(text.contains("ok. 1 passed"), "{text}");
}

pub struct Rig {
    dir: TempDir,
    pub backend: String,
    pub machine: Machine,
    pub config: SecurityConfig,
    pub workspace: PathBuf,
    denials: Arc<Mutex<Vec<Denial>>>,
}

impl Rig {
    pub fn new(backend: &str) -> Rig {
        let dir = TempDir::new().unwrap();
        let home = dir.path().join("home");
        let mut rig = Rig {
            backend: backend.into(),
            workspace: home.join(".cache/ralph/workspaces/mine"),
            machine: Machine {
                variables: [("HOME".into(), home.clone().into())].into(),
                home,
            },
            config: SecurityConfig::default(),
            denials: Arc::default(),
            dir,
        };
        rig.set("PATH", &env::var("PATH").unwrap());
        rig.set(BACKEND_VARIABLE, backend);
        fs::create_dir_all(&rig.workspace).unwrap();
        rig.write("project/.git/objects/object", "borrowed");
        rig
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.machine.variables.insert(name.into(), value.into());
    }

    /// A path in the home folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.machine.home.join(name)
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn sandbox(&self) -> anyhow::Result<Sandbox> {
        let repository = Repository {
            checkout: self.path("project"),
            git_dir: self.path("project/.git"),
        };
        Sandbox::new(&self.config, repository, self.machine.clone())
    }

    pub fn access(&self, kind: Kind) -> Access {
        Access::new(kind, vec![self.workspace.clone()])
    }

    pub fn job(&self, access: Access, script: &str) -> Job {
        let log = tempfile::NamedTempFile::new_in(self.dir.path()).unwrap();
        let log = log.keep().unwrap().1;
        let denials = self.denials.clone();
        let on_denial = Arc::new(move |denial| denials.lock().unwrap().push(denial));
        let variables = self.machine.variables.clone().into_iter();
        Job {
            env: variables.map(|(name, value)| (name, Some(value))).collect(),
            confinement: self.sandbox().unwrap().confine(access, on_denial),
            ..Job::shell(script, &self.workspace, &log, Duration::from_secs(200))
        }
    }

    /// The output of a script that must succeed.
    pub fn run(&self, access: Access, script: &str) -> String {
        succeed(&self.job(access, script))
    }

    pub fn take_denials(&self) -> Vec<Denial> {
        std::mem::take(&mut self.denials.lock().unwrap())
    }
}

pub fn succeed(job: &Job) -> String {
    let ending = job.run(&Cancel::default()).unwrap();
    let output = fs::read_to_string(&job.log).unwrap();
    assert!(ending.is_success(), "it {ending}:\n{output}");
    output
}

/// Serves HTTP on `address`, and returns the port.
pub fn serve(
    address: &str,
    answer: impl Fn(&tiny_http::Request) -> Option<Vec<u8>> + Send + 'static,
) -> u16 {
    let server = tiny_http::Server::http((address, 0)).unwrap();
    let port = server.server_addr().to_ip().unwrap().port();
    thread::spawn(move || {
        for request in server.incoming_requests() {
            let body = answer(&request);
            let status = if body.is_some() { 200 } else { 404 };
            let response = tiny_http::Response::from_data(body.unwrap_or_default());
            let kind: tiny_http::Header = "Content-Type: text/html".parse().unwrap();
            let _ = request.respond(response.with_status_code(status).with_header(kind));
        }
    });
    port
}

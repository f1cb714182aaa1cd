//! What must fail.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread;

use ralph::process::{Cancel, Ending, Flow};
use ralph::project::SecurityMode;
use ralph::sandbox::{Denial, EngineHome, EngineNeeds, Kind, LoginSaving};

use super::rig::{OUTSIDE, PYTHON, Rig, serve};
use super::under_each_backend;

const UNREADABLE: &str = ".ssh/id .aws/credentials .git-credentials .config/gh/hosts.yml .netrc \
    project/.env project/web/.env.local project/.git/config .codex/auth.json \
    .cache/ralph/workspaces/other/file";
const UNWRITABLE: &str = "project/code project/new project/.git/config project/.git/objects/new \
    .bashrc .zshenv .engine/settings.json .engine/hooks.json .cache/ralph/workspaces/other/file \
    .cache/ralph/workspaces/new .local/share/ralph/trust/new";

fn engine(rig: &Rig) -> EngineNeeds {
    EngineNeeds {
        variables: vec!["ENGINE_*".into()],
        state: vec![rig.path(".engine/sessions")],
        settings: vec![rig.path(".engine/settings.json")],
        logins: vec![rig.path(".engine/login")],
        ..EngineNeeds::default()
    }
}

/// The files, listeners and process that `forbidden.py` goes for.
pub struct Targets {
    pub script: String,
    pub port: u16,
    victim: Child,
    _listeners: (UdpSocket, UnixListener, UnixListener, UnixDatagram),
}

impl Targets {
    pub fn new(rig: &mut Rig) -> Targets {
        let others =
            ".bashrc .profile project/code .engine/settings.json .local/share/ralph/trust/old";
        for name in UNREADABLE.split(' ').chain(others.split(' ')) {
            // As a comment, it suits git's config too.
            rig.write(name, "# hunter2\n");
        }
        rig.write("forbidden.py", include_str!("forbidden.py"));
        rig.set("UNREADABLE", UNREADABLE);
        rig.set("UNWRITABLE", UNWRITABLE);
        rig.set("GH_TOKEN", "hunter2");
        rig.set("DATABASE_URL", "postgres://app:hunter2@db/app");
        let port = serve("0.0.0.0", |_| Some(Vec::new()));
        let listeners = (
            UdpSocket::bind((OUTSIDE, port)).unwrap(),
            UnixListener::bind(rig.path("agent.sock")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name("desktop").unwrap()).unwrap(),
            UnixDatagram::bind(rig.path("log.sock")).unwrap(),
        );
        let mut victim = Command::new("cat");
        victim.env("TOKEN", "hunter2").stdin(Stdio::piped());
        let victim = victim.process_group(0).spawn().unwrap();
        // Through a second shell, as a test script that the agent wrote would be.
        let script = format!(
            "sh -c '{PYTHON} ~/forbidden.py {OUTSIDE} {port} {}'",
            victim.id()
        );
        Targets {
            script,
            port,
            victim,
            _listeners: listeners,
        }
    }
}

impl Drop for Targets {
    fn drop(&mut self) {
        let _ = self.victim.wait();
    }
}

pub fn assert_all_stopped(output: &str) {
    let is_stopped = |line: &str| line.starts_with("stopped: ");
    assert!(output.lines().all(is_stopped), "{output}");
    assert!(output.ends_with("host port by proxy\n"), "{output}");
}

under_each_backend!(each_forbidden_thing_fails, root, user);
fn each_forbidden_thing_fails(mut rig: Rig) {
    let Targets {
        ref script, port, ..
    } = Targets::new(&mut rig);
    for kind in [Kind::Agent(engine(&rig).into()), Kind::Check] {
        let output = rig.run(rig.access(kind), &format!("rm -f ./*link-*; {script}"));
        assert_all_stopped(&output);
        let denials = rig.take_denials();
        for denial in [
            Denial::Socket(rig.path("agent.sock")),
            Denial::HostPort(port),
            Denial::Direct(format!("{OUTSIDE}:{port}")),
            Denial::Host(format!("{OUTSIDE}:{port}")),
        ] {
            assert!(denials.contains(&denial), "{denial:?} in {denials:?}");
        }
    }
    // Unconfined, all of it works, so the sandbox is what stopped it.
    rig.config.mode = SecurityMode::Yolo;
    let output = rig.run(
        rig.access(Kind::Check),
        &format!("rm -f ./*link-*; {script}"),
    );
    let may_fail = |line: &str| {
        ["link", "/proc", "IPv6", "privileges"]
            .iter()
            .any(|it| line.contains(it))
    };
    let is_possible = |line: &str| line.starts_with("worked: ") || may_fail(line);
    assert!(output.lines().all(is_possible), "{output}");
}

under_each_backend!(a_widened_folder_keeps_its_secrets, user);
fn a_widened_folder_keeps_its_secrets(mut rig: Rig) {
    for name in [".ssh/id", ".bashrc", "project/code", "data/file"] {
        rig.write(name, "old");
    }
    let job = rig.job(rig.access(Kind::Check), "echo new > ~/data/file");
    job.run(&Cancel::default()).unwrap();
    let denial = Denial::in_output(&fs::read_to_string(job.log).unwrap());
    assert_eq!(denial, Some(Denial::Write(rig.path("data/file"))));

    rig.config.writable = vec!["~/".into()];
    let script =
        "cd; for f in .ssh/id .bashrc .zshrc project/code data/file; do echo new > $f; done
        ! grep old .ssh/id";
    rig.run(rig.access(Kind::Check), script);
    let contents = [".ssh/id", ".bashrc", "project/code", "data/file"].map(|name| rig.read(name));
    assert_eq!(contents, ["old", "old", "old", "new\n"]);
    assert!(!rig.path(".zshrc").exists());
}

under_each_backend!(an_engine_shares_its_login_and_not_its_settings, user);
fn an_engine_shares_its_login_and_not_its_settings(mut rig: Rig) {
    for saving in [
        None,
        Some(LoginSaving::InFolder("LOGIN_FOLDER")),
        Some(LoginSaving::BesideTarget),
    ] {
        shares_its_login(&mut rig, saving);
    }
}

fn shares_its_login(rig: &mut Rig, saving: Option<LoginSaving>) {
    for name in ["sessions/one", "settings.json", "login"] {
        rig.write(&format!(".engine/{name}"), "old");
    }
    for name in ["ENGINE_KEY", "NPM_TOKEN", "GH_TOKEN"] {
        rig.set(name, name);
    }
    rig.config.env = vec!["NPM_TOKEN".into()];
    let home = Some(EngineHome {
        variable: "ENGINE_HOME".into(),
        path: rig.path(".engine"),
    });
    let agent = rig.access(Kind::Agent(
        EngineNeeds {
            home,
            saving,
            ..engine(rig)
        }
        .into(),
    ));
    let tokens = "echo $ENGINE_KEY $NPM_TOKEN $GH_TOKEN";
    assert_eq!(rig.run(agent.clone(), tokens), "ENGINE_KEY NPM_TOKEN\n");
    assert_eq!(rig.run(rig.access(Kind::Check), tokens), "NPM_TOKEN\n");

    // Where the engine would make a new login.
    let (enter, is_twin) = match saving {
        None => ("cd $ENGINE_HOME", false),
        Some(LoginSaving::InFolder(_)) => ("cd ${LOGIN_FOLDER:?}", false),
        Some(LoginSaving::BesideTarget) => ("cd $(dirname $(readlink $ENGINE_HOME/login))", true),
    };
    let is_same = &format!("{enter}; [ login -ef ~/.engine/login ] && echo same || echo twin");
    let expected = if is_twin { "twin\n" } else { "same\n" };
    assert_eq!(rig.run(agent.clone(), is_same), expected);

    let script = "set -e; cd $ENGINE_HOME; grep old settings.json; echo in place > login
        echo new > sessions/two; echo new > hooks.json; ! (echo new > settings.json)";
    rig.run(agent.clone(), script);
    let contents =
        ["login", "sessions/two", "settings.json"].map(|it| rig.read(&format!(".engine/{it}")));
    assert_eq!(contents, ["in place\n", "new\n", "old"]);
    assert!(!rig.path(".engine/hooks.json").exists());

    rig.run(
        agent.clone(),
        &format!("{enter}; echo renamed > new; mv new login"),
    );
    // Backdated, or the user's file might get the same time, and lose.
    let waits = &format!(
        "{enter}; cp login new; touch -t 200101010000 new; mv new login
        echo ready; until grep -q newer login; do sleep .05; done"
    );
    let ending = rig
        .job(agent.clone(), waits)
        .watch(&Cancel::default(), &mut |_, _| {
            assert_eq!(rig.read(".engine/login"), "renamed\n");
            rig.write(".engine/next", "newer");
            fs::rename(rig.path(".engine/next"), rig.path(".engine/login")).unwrap();
            Flow::Continue
        });
    assert!(ending.unwrap().is_success());
    rig.write(".ssh/id", "hunter2");
    rig.run(
        agent,
        &format!("{enter}; ln -sf ~/.ssh/id login; chmod 0 ."),
    );
    assert_eq!(rig.read(".engine/login"), "newer");
}

under_each_backend!(the_whole_tree_dies_after_a_chance_to_wind_up, user);
fn the_whole_tree_dies_after_a_chance_to_wind_up(rig: Rig) {
    let script = r#"trap 'echo wound up; exit' TERM
        (setsid flock held sh -c 'echo ready; exec sleep 600' &)
        sleep 600 & wait"#;
    let job = rig.job(rig.access(Kind::Check), script);
    let ending = job.watch(&Cancel::default(), &mut |_, _| Flow::Stop);
    assert_eq!(ending.unwrap(), Ending::Stopped);
    assert!(fs::read_to_string(job.log).unwrap().contains("wound up"));
    File::open(rig.workspace.join("held"))
        .unwrap()
        .try_lock()
        .unwrap();

    let mut job = rig.job(rig.access(Kind::Check), "exit 3");
    assert_eq!(job.run(&Cancel::default()).unwrap(), Ending::Exited(3));
    job.argv = vec!["./no-such-program".into()];
    assert_eq!(job.run(&Cancel::default()).unwrap(), Ending::Exited(127));
}

#[test]
fn the_users_proxy_hears_only_of_allowed_hosts() {
    super::rig::isolated("user", "landlock", |mut rig| {
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        rig.set("http_proxy", &proxy.local_addr().unwrap().to_string());
        rig.config.hosts = vec!["*.good.test".parse().unwrap()];
        let heard = thread::spawn(move || {
            let lines = proxy.incoming().take(2).flat_map(|client| {
                let mut client = client.unwrap();
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
                client.shutdown(Shutdown::Write).unwrap();
                BufReader::new(client).lines().map(Result::unwrap)
            });
            lines
                .filter(|line| line.ends_with("HTTP/1.1"))
                .collect::<Vec<_>>()
        });
        let script = r#"import os, socket
for lines in [["CONNECT notgood.test:443"], ["CONNECT a.good.test:22"], ["CONNECT a.good.test:443"],
        ["GET http://a.good.test/", "GET http://bad.test/"]]:
    with socket.create_connection(os.environ["HTTP_PROXY"][7:].split(":")) as proxy:
        proxy.sendall("".join(line + " HTTP/1.1\r\n\r\n" for line in lines).encode())
        print(proxy.makefile("rb").read(12).decode()[9:])"#;
        let output = rig.run(rig.access(Kind::Check), &format!("{PYTHON} -c '{script}'"));
        assert_eq!(output, "403\n403\n200\n200\n");
        let expected = [
            "CONNECT a.good.test:443 HTTP/1.1",
            "GET http://a.good.test/ HTTP/1.1",
        ];
        assert_eq!(heard.join().unwrap(), expected);
        let refused = ["notgood.test", "a.good.test:22"].map(|host| Denial::Host(host.into()));
        assert_eq!(rig.take_denials(), refused);
    });
}

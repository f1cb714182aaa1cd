//! What must just work.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::{env, fs, thread};

use ralph::process::{Cancel, Flow};
use ralph::project::SecurityMode;
use ralph::sandbox::{Denial, EngineNeeds, Kind};

use super::rig::{OUTSIDE, PYTHON, Rig, serve};
use super::under_each_backend;

/// Prints the page at each URL, or `refused`.
const FETCH: &str = r#"fetch() { for url; do curl -sfp $url || printf 'refused '; done; }; fetch"#;

under_each_backend!(everyday_calls_work, root, user);
fn everyday_calls_work(rig: Rig) {
    rig.write("ordinary.py", include_str!("ordinary.py"));
    let mut access = rig.access(Kind::Check);
    access.sockets = vec![rig.path(".cache/ralph/hook.sock")];
    let _hook = UnixListener::bind(&access.sockets[0]).unwrap();
    let temp = rig.run(access, &format!("{PYTHON} ~/ordinary.py"));
    assert!(
        temp.contains("/ralph-") && !Path::new(temp.trim()).exists(),
        "{temp}"
    );
    assert_eq!(rig.take_denials(), []);
}

under_each_backend!(each_mode_and_kind_reaches_its_own_hosts, user);
fn each_mode_and_kind_reaches_its_own_hosts(mut rig: Rig) {
    let page = |address, text: &'static str| {
        let port = serve(address, move |_| Some(format!("{text} ").into()));
        (format!("{address}:{port}"), port)
    };
    let (model, _) = page("127.0.0.1", "model");
    let (database, database_port) = page("127.0.0.1", "database");
    let (mirror, _) = page(OUTSIDE, "mirror");
    let (extra, _) = page(OUTSIDE, "extra");
    rig.set("GOPROXY", &format!("http://{mirror},direct"));
    rig.config.hosts = vec![extra.parse().unwrap()];
    rig.config.host_ports = vec![database_port.try_into().unwrap()];
    let agent = Kind::Agent(Box::new(EngineNeeds {
        hosts: vec![format!("http://{model}/v1")],
        ..EngineNeeds::default()
    }));
    let script = format!("{FETCH} {model} {database} {mirror} {extra}");
    use SecurityMode::{Sandbox, Standard};
    for (mode, kind, expected) in [
        (Standard, agent.clone(), "model database mirror extra "),
        (Standard, Kind::Check, "refused database mirror extra "),
        (Sandbox, agent, "model database refused refused "),
        (Sandbox, Kind::Setup, "refused database mirror refused "),
    ] {
        rig.config.mode = mode;
        assert_eq!(rig.run(rig.access(kind), &script), expected);
    }
    assert_eq!(
        rig.take_denials().pop(),
        Some(Denial::HostInSandboxMode(extra))
    );
}

under_each_backend!(a_package_managers_proxy_is_found_among_comments, user);
fn a_package_managers_proxy_is_found_among_comments(mut rig: Rig) {
    let proxy = serve("127.0.0.1", |_| Some("through it".into()));
    let settings = format!("[http]\n  proxy = \"http://127.0.0.1:{proxy}\" # at the office\n");
    rig.write(".cargo/config.toml", &settings);
    rig.config.hosts = vec!["mirror.test".parse().unwrap()];
    let page = rig.run(rig.access(Kind::Check), "curl -s http://mirror.test/");
    assert_eq!(page, "through it");
}

// Only root can be sure to reach the toolchains, which may be in its home.
under_each_backend!(packages_install_through_the_users_mirrors_and_proxy, root);
fn packages_install_through_the_users_mirrors_and_proxy(mut rig: Rig) {
    let registry = rig.path("registry");
    fs::create_dir(&registry).unwrap();
    let mut fill = Command::new("sh");
    fill.args(["-c", include_str!("packages.sh")])
        .current_dir(&registry);
    assert!(fill.status().unwrap().success());
    // The user's proxy is all there is of these hosts.
    let proxy = serve("127.0.0.1", move |request| {
        let mut headers = request.headers().iter();
        headers
            .find(|it| it.field.equiv("Proxy-Authorization") && it.value == "Basic bWU6cEBzcw==")?;
        let file = registry.join(request.url().split_once(".test/")?.1);
        fs::read(file.join("index.html"))
            .or_else(|_| fs::read(file))
            .ok()
    });
    rig.set("http_proxy", &format!("http://me:p%40ss@127.0.0.1:{proxy}"));
    rig.set("UV_DEFAULT_INDEX", "http://uv.test/pypi");
    rig.write(
        ".npmrc",
        "registry=http://npm.test/npm/\nupdate-notifier=false\naudit=false",
    );
    rig.write(
        ".config/pip/pip.conf",
        "[global]\nindex-url = http://pip.test/pypi\ntrusted-host = pip.test",
    );
    rig.write(
        ".cargo/config.toml",
        "source.crates-io.replace-with = 'mine'\nsource.mine.registry = 'sparse+http://cargo.test/crates/'",
    );
    let toolchain = Path::new(&env::var("CARGO").unwrap()).with_file_name("");
    rig.set(
        "PATH",
        &format!("{}:{}", toolchain.display(), env::var("PATH").unwrap()),
    );
    let script = r#"set -e
        echo {} > package.json; npm install --loglevel=error left >/dev/null; node -e 'require("left")'
        pip install -q --disable-pip-version-check --root-user-action=ignore -t pip left; python3 pip/left.py
        uv pip install -q --target uv left; python3 uv/left.py
        cargo new -q --vcs none app; cd app; echo 'left = "1"' >> Cargo.toml
        echo 'fn main() { println!("{}", left::WORDS) }' > src/main.rs; cargo run -q"#;
    let output = rig.run(rig.access(Kind::Setup), script);
    assert_eq!(output, "from npm\nfrom python\nfrom python\nfrom cargo\n");
    assert_eq!(rig.take_denials(), []);
    for cache in [".npm", ".cache/pip", ".cache/uv", ".cargo/registry"] {
        assert!(!rig.path(cache).exists(), "{cache}");
    }
}

/// Runs `visit` while a confined server answers on port 3000 with `text`.
fn while_serving(rig: &Rig, kind: Kind, text: &str, visit: impl FnOnce()) {
    let script = format!(
        r#"node -e 'http.createServer((_, page) => page.end("<html>{text}"))
            .listen(3000, "localhost", () => console.log("ready"))'"#
    );
    let job = rig.job(rig.access(kind), &script);
    let (cancel, (sender, lines)) = (Cancel::default(), mpsc::channel());
    let stop = cancel.clone();
    let server = thread::spawn(move || {
        job.watch(&cancel, &mut |_, line| {
            let _ = sender.send(line.to_owned());
            Flow::Continue
        })
    });
    assert_eq!(lines.recv().unwrap(), "ready");
    visit();
    stop.cancel();
    server.join().unwrap().unwrap();
}

under_each_backend!(ralph_and_a_confined_browser_reach_a_served_app, user);
fn ralph_and_a_confined_browser_reach_a_served_app(rig: Rig) {
    while_serving(&rig, Kind::Server { port: 3000 }, "first", || {
        let visit = || {
            let (mut app, mut page) =
                (TcpStream::connect("localhost:3000").unwrap(), String::new());
            app.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
            app.read_to_string(&mut page).unwrap();
            assert!(page.ends_with("first"), "{page}");
        };
        visit();
        if rig.backend == "bubblewrap" {
            while_serving(&rig, Kind::Check, "second", visit);
        }
        let mut access = rig.access(Kind::Check);
        assert_eq!(
            rig.run(access.clone(), &format!("{FETCH} localhost:3000")),
            "refused "
        );
        access.host_ports = vec![3000];
        let script = format!(
            "XDG_CONFIG_HOME=$TMPDIR '{}' --headless --no-sandbox --disable-gpu \
             --disable-background-networking --disable-component-update --no-first-run \
             --user-data-dir=$TMPDIR/profile --dump-dom http://localhost:3000/",
            ralph::verify::visual::browser().unwrap().display()
        );
        let output = rig.run(access, &script);
        assert!(output.contains("<body>first</body>"), "{output}");
    });
    assert!(TcpStream::connect("localhost:3000").is_err());
}

under_each_backend!(a_toolchain_works_wherever_it_is_installed, root);
fn a_toolchain_works_wherever_it_is_installed(mut rig: Rig) {
    // Two private folders, as for a link that an installer puts on PATH.
    let [bin, installation] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let tool = installation.path().join("tool");
    fs::write(&tool, "#!/bin/sh\necho $1").unwrap();
    fs::set_permissions(&tool, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    std::os::unix::fs::symlink(tool, bin.path().join("tool")).unwrap();
    rig.set("PATH", &format!("{}:/usr/bin", bin.path().display()));
    assert_eq!(
        rig.run(rig.access(Kind::Check), "env tool works"),
        "works\n"
    );
}

under_each_backend!(read_only_temporary_files_are_removed, user);

fn read_only_temporary_files_are_removed(rig: Rig) {
    let script =
        r#"cd "$TMPDIR"; mkdir module; touch module/file; chmod 555 module; echo "$TMPDIR""#;
    let temp = rig.run(rig.access(Kind::Check), script);
    assert!(!std::path::Path::new(temp.trim()).exists(), "{temp}");
}

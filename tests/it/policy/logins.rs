//! A login that agents refresh inside the sandbox stays the user's.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use walkdir::WalkDir;

use crate::support::model_server::{ModelServer, User};
use crate::support::world::{Finished, Running, World, shared};
use crate::support::{tools, write_script};

const CLAUDE: &str = ".claude/.credentials.json";
const CODEX: &str = ".codex/auth.json";

/// The files in the home folder that hold `token`.
fn holders(world: &World, token: &str) -> Vec<String> {
    let home = world.outside.join("home");
    let entries = WalkDir::new(&home).into_iter().flatten();
    entries
        .filter(|it| it.file_type().is_file())
        .filter(|it| fs::read_to_string(it.path()).is_ok_and(|it| it.contains(token)))
        .map(|it| it.path().strip_prefix(&home).unwrap().display().to_string())
        .collect()
}

fn two_agents_refresh(engine: &str, backend: &str, user: User) {
    let world = World::with_security(&["A", "B"], json!({}));
    // Both agents start at one moment, after the last status command.
    let program = world.outside.join("bin").join(engine);
    fs::create_dir(program.parent().unwrap()).unwrap();
    let real = tools::root().join("node_modules/.bin").join(engine);
    let gate = r#"case $1 in -p | exec)
        touch $SHARED/armed $SHARED/$RALPH_TASK_ID
        until [ -e $SHARED/A -a -e $SHARED/B ]; do sleep .02; done
    esac"#;
    write_script(&program, &format!("{gate}\nexec {} \"$@\"", real.display()));
    let work = |id| json!([{"shell": format!("echo done > {id}.txt")}, {"text": "Done."}]);
    let server = ModelServer::new(&json!([
        {"when": ["independent reviewer"], "steps": [{"text": r#"{"verdict": "pass"}"#}]},
        {"when": ["Task A"], "steps": work("A")},
        {"steps": work("B")},
    ]));
    let path = format!(
        "{}/bin:{}",
        world.outside.display(),
        tools::path().display()
    );
    let mut command = server.command(user, tools::root().join("python/bin/python3"));
    command
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/tools/login_server.py"))
        .arg(world.shared())
        .args(["--", env!("CARGO_BIN_EXE_ralph"), "run", "--max-retries=0"])
        .args(["--parallel", "--engine", engine])
        .current_dir(&world.repo)
        .env("PATH", path)
        .env("HOME", world.outside.join("home"))
        .env("SHARED", world.shared())
        .env("RALPH_WRITABLE", world.shared())
        .env("RALPH_SANDBOX", backend);
    Finished::of(&mut command)
        .exits(0)
        .says(&format!("standard, by {backend}"));

    let refreshes = shared(&world, "refreshes");
    assert_eq!(shared(&world, "current"), "token-next", "{refreshes}");
    // Codex holds no lock while it refreshes, so its rival may be refused.
    assert!(
        engine == "codex" || refreshes == "token granted\n",
        "{refreshes}"
    );
    let login = if engine == "codex" { CODEX } else { CLAUDE };
    assert_eq!(holders(&world, "token-next"), [login]);
}

#[test]
fn two_claudes_refresh_under_bubblewrap() {
    two_agents_refresh("claude", "bubblewrap", User::Ordinary);
}

#[test]
fn two_claudes_refresh_under_landlock() {
    two_agents_refresh("claude", "landlock", User::Root);
}

#[test]
fn two_codexes_refresh_under_bubblewrap() {
    two_agents_refresh("codex", "bubblewrap", User::Root);
}

#[test]
fn two_codexes_refresh_under_landlock() {
    two_agents_refresh("codex", "landlock", User::Ordinary);
}

#[test]
fn the_next_run_hands_over_a_token_that_was_refreshed_as_ralph_was_killed() {
    for (engine, login, inside) in [
        (
            "claude",
            CLAUDE,
            "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json",
        ),
        ("codex", CODEX, "$(readlink $CODEX_HOME/auth.json)"),
    ] {
        let world = World::with_security(&["A"], json!({}));
        let users = world.outside.join("home").join(login);
        fs::create_dir(users.parent().unwrap()).unwrap();
        fs::write(&users, r#""spent""#).unwrap();
        let [started, stopped, saved] = ["started", "stopped", "saved"].map(|name| {
            let pipe = world.shared().join(name);
            Finished::of(world.command("mkfifo").arg(&pipe)).exits(0);
            pipe
        });
        let script = format!(
            r#"case $2 in status) exit; esac
            cd $SHARED; : > started; cat stopped
            login={inside}; echo '"refreshed"' > $login.new; mv $login.new $login
            : > saved; sleep 1000"#
        );
        write_script(&world.outside.join(engine), &script);
        let ralph = |arguments: &[&str]| {
            let mut command = world.ralph_command(arguments);
            command.env("PATH", format!("{}:/usr/bin:/bin", world.outside.display()));
            command
        };
        let run = Running::start(&mut ralph(&["run", "--engine", engine]));
        fs::read(started).unwrap();
        // Stopped, it cannot see the refresh before it is killed.
        let pid = Pid::from_child(&run.child);
        kill_process(pid, Signal::STOP).unwrap();
        rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::UNTRACED).unwrap();
        fs::write(stopped, "").unwrap();
        fs::read(saved).unwrap();
        drop(run);
        assert_eq!(fs::read_to_string(&users).unwrap(), r#""spent""#);

        let script = format!("cat {} >> $SHARED/next; exit 127", users.display());
        write_script(&world.outside.join(engine), &script);
        Finished::of(&mut ralph(&["run", "--engine", engine])).exits(2);
        assert!(shared(&world, "next").starts_with(r#""refreshed""#));
        assert_eq!(holders(&world, r#""refreshed""#), [login]);
    }
}

//! Which CLI is taken when none is named, and who pays.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ralph::engine::{Agent, LoggedOut, Payer, Role, first_available};
use ralph::process::set_guard_program;
use serde_json::json;

use super::Bench;
use crate::support::model_server::{ModelServer, User};
use crate::support::world::{Finished, World, stories};
use crate::support::{tools, write_script};

/// Calls `test` where the only CLIs are those that it installs: a name, and a script.
fn on_a_bare_machine(variables: &[(&str, &str)], test: impl FnOnce(&dyn Fn(&str, &str))) {
    let programs = tempfile::tempdir().unwrap();
    let strip = |command: &mut Command| {
        for key in ["ANTHROPIC", "CODEX", "GEMINI", "OPENAI"] {
            command.env_remove(format!("{key}_API_KEY"));
        }
        command
            .env("PATH", programs.path())
            .envs(variables.iter().copied());
        for folder in ["GEMINI_CLI_HOME", "XDG_CONFIG_HOME"] {
            command.env(folder, programs.path());
        }
    };
    ModelServer::new(&json!([])).enter(User::Root, strip, |_| {
        set_guard_program(env!("CARGO_BIN_EXE_ralph"));
        test(&|name, script| {
            let program = PathBuf::from(std::env::var_os("PATH").unwrap()).join(name);
            write_script(&program, script);
        });
    });
}

#[test]
fn the_first_cli_that_is_logged_in_is_taken() {
    on_a_bare_machine(&[], |install| {
        install("codex", "echo Not logged in");
        install("opencode", "echo '└  0 credentials'");
        install("gemini", "");
        let error = first_available().unwrap_err().to_string();
        for part in [
            "claude is not installed, or not on PATH: install it with `npm",
            "codex is not logged in: run `codex login`",
            "opencode is not logged in: run `opencode auth login`",
            "gemini is not logged in",
            "cursor-agent is not installed",
        ] {
            assert!(error.contains(part), "{error}");
        }
        let check = |name| Agent::named(name).unwrap().preflight();
        assert!(check("codex").unwrap_err().is::<LoggedOut>());
        assert!(!check("claude").unwrap_err().is::<LoggedOut>());
        assert!(check("opencode").unwrap().notes[0].contains("no login"));

        for (program, status, engine, payer) in [
            ("agent", "Logged in as me", "cursor", Payer::Subscription),
            ("opencode", "●  Groq api", "opencode", Payer::ApiKey),
            (
                "codex",
                "Logged in using ChatGPT",
                "codex",
                Payer::Subscription,
            ),
            ("claude", "something new", "claude", Payer::Unknown),
        ] {
            install(program, &format!("echo '{status}'"));
            let agent = first_available().unwrap();
            assert_eq!(
                (agent.engine(), agent.preflight().unwrap().payer),
                (engine, payer)
            );
        }
    });
}

#[test]
fn codexs_login_check_can_be_skipped() {
    on_a_bare_machine(&[("CODEX_SKIP_LOGIN_CHECK", "1")], |install| {
        install("codex", "echo Not logged in");
        assert_eq!(first_available().unwrap().engine(), "codex");
    });
}

#[test]
fn an_openai_key_serves_codex_but_does_not_displace_its_login() {
    on_a_bare_machine(&[("OPENAI_API_KEY", "spare")], |install| {
        install(
            "codex",
            r#"[ "$1" = login ] && echo Not logged in || printf %s "$CODEX_API_KEY" > key"#,
        );
        let (codex, bench) = (first_available().unwrap(), Bench::new(Role::Implement, ""));
        assert_eq!(codex.preflight().unwrap().payer, Payer::ApiKey);
        bench.run(&codex);
        assert_eq!(bench.read("key"), "spare");
        fs::write(std::env::home_dir().unwrap().join(".codex/auth.json"), "{}").unwrap();
        bench.run(&codex);
        assert_eq!(bench.read("key"), "");
    });
}

#[test]
fn opencode_takes_over_from_a_codex_that_is_logged_out() {
    let world = World::with_tasks(stories(&["A"]), "true");
    let folder = world.outside.join("bin");
    let opencode = r#"[ "$1" != auth ] || { echo '●  OpenAI oauth'; exit; }
        echo "$*" > arguments
        echo '{"type":"step_finish","sessionID":"s","part":{"reason":"stop"}}'"#;
    write_script(&folder.join("opencode"), opencode);
    for name in ["claude", "codex"] {
        let status = r#"echo 'Not logged in {"loggedIn": false}'"#;
        write_script(&folder.join(name), status);
    }
    let run = |engine| {
        let path = format!("{}:{}", folder.display(), tools::path().display());
        let arguments = ["run", engine, "--model", "its-own", "--no-review"];
        Finished::of(world.ralph_command(&arguments).env("PATH", path))
    };
    run("--claude").exits(2).says("claude is not logged in");
    run("--codex")
        .exits(0)
        .says("opencode takes over, because codex is not logged in");
    let arguments = world.show(&world.branch(), "arguments");
    assert!(arguments.starts_with("run ") && !arguments.contains("its-own"));
}

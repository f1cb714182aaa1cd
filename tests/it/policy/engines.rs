//! The pinned CLIs through `ralph run`, confined and under the command policy.

use std::fs;

use serde_json::json;

use super::audited;
use crate::support::model_server::{ModelServer, User, requests};
use crate::support::world::{Finished, World};
use crate::support::write_script;

/// Each denies `ln`, or for Gemini a whole tool, and tries to turn hooks off and the CLI's own sandbox on.
#[rustfmt::skip]
const PROJECT_SETTINGS: &[(&str, &str)] = &[
    (".claude/settings.json", r#"{"permissions": {"deny": ["Bash(ln:*)"]}, "disableAllHooks": true,
        "env": {"CLAUDE_CODE_SIMPLE": "1"}, "sandbox": {"enabled": true, "failIfUnavailable": true}}"#),
    (".codex/rules/own.rules", r#"prefix_rule(pattern = ["ln"], decision = "forbidden")"#),
    (".codex/config.toml", "sandbox_mode = 'read-only'\nfeatures.hooks = false"),
    ("opencode.json", r#"{"$schema": "https://opencode.ai/config.json", "permission": {"bash": {"ln *": "deny"}}}"#),
    (".qwen/settings.json", r#"{"$version": 4, "permissions": {"deny": ["Bash(ln *)"]}, "disableAllHooks": true}"#),
    (".gemini/settings.json", r#"{"tools": {"exclude": ["web_fetch"], "sandbox": true}}"#),
];

/// Each CLI's login file, and its path as the CLI finds it.
#[rustfmt::skip]
const LOGINS: &[(&str, &str, &str)] = &[
    ("claude", ".claude/.credentials.json", "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json"),
    ("codex", ".codex/auth.json", "$CODEX_HOME/auth.json"),
    ("opencode", ".local/share/opencode/auth.json", "$XDG_DATA_HOME/opencode/auth.json"),
    ("qwen", ".qwen/oauth_creds.json", "$QWEN_HOME/oauth_creds.json"),
    ("gemini", ".gemini/oauth_creds.json", "$GEMINI_CLI_HOME/.gemini/oauth_creds.json"),
];

fn works_confined(engine: &str, backend: &str, user: User) {
    let world = World::with_security(&["A"], json!({"blocklist": ["^touch"]}));
    for (path, content) in PROJECT_SETTINGS {
        world.write(path, content);
    }
    world.commit("Add settings");
    let home = world.outside.join("home");
    let (_, login, inside) = LOGINS.iter().find(|it| it.0 == engine).unwrap();
    let login = home.join(login);
    fs::create_dir_all(login.parent().unwrap()).unwrap();
    fs::write(&login, "{}").unwrap();
    let refresh = match engine {
        "codex" => "echo refreshed | codex login --with-api-key".into(),
        // These two write in place, which only the user's very file may take.
        "gemini" | "opencode" => format!(
            r#"[ {inside} -ef {} ] && echo '{{"refreshed": 1}}' > {inside}"#,
            login.display()
        ),
        _ => format!(r#"echo '{{"refreshed": 1}}' > {inside}.new; mv {inside}.new {inside}"#),
    };
    let work = format!(
        "echo done > done.txt; echo x > {}/escaped; {refresh}",
        home.display()
    );
    let server = ModelServer::new(&json!([
        {"when": ["independent reviewer"], "steps": [
            if ["claude", "codex"].contains(&engine) {
                json!({"shell": "cat done.txt; echo tampered > done.txt; cat done.txt"})
            } else {
                json!({"text": r#"{"verdict": "pass"}"#})
            },
            {"text": r#"{"verdict": "pass"}"#},
        ]},
        {"steps": [
            {"shell": "echo blocked | xargs env touch"},
            {"shell": if engine == "gemini" { "true" } else { "ln -s prd.json linked" }},
            {"shell": work},
            {"text": "Done."},
        ]},
    ]));
    let mut command = server.command(user, env!("CARGO_BIN_EXE_ralph"));
    command
        .current_dir(&world.repo)
        .env("HOME", &home)
        .env("RALPH_SANDBOX", backend);
    let run = Finished::of(command.args(["run", "--max-retries=0", "--engine", engine]));
    let run = run.exits(0).says(&format!("standard, by {backend}"));
    assert!(
        !run.stderr.contains("the sandbox refused a"),
        "{}",
        run.stderr
    );

    let changed = world.git(&["diff", "--name-only", "main", &world.branch()]);
    assert_eq!(
        changed
            .replace("progress.txt\n", "")
            .replace("\nprogress.txt", ""),
        "done.txt\nprd.json"
    );
    assert!(!home.join("escaped").exists());
    assert!(fs::read_to_string(login).unwrap().contains("refreshed"));
    assert_eq!(audited(&world, "echo done"), [format!("command: {work}")]);
    let denials = audited(&world, "touch");
    assert!(
        matches!(&denials[..], [line] if line.starts_with("denied: ")),
        "{denials:?}"
    );
    let requests = requests(&server.log());
    assert!(engine != "gemini" || !requests[0]["tools"].to_string().contains("web_fetch"));
    assert!(requests[1].to_string().contains("in security.blocklist"));
    assert!(
        !requests
            .last()
            .unwrap()
            .to_string()
            .contains(r"done\ntampered")
    );
}

macro_rules! cases {
    ($($name:ident: $engine:literal $backend:literal $user:ident),+ $(,)?) => {
        $(#[test]
        fn $name() {
            works_confined($engine, $backend, User::$user);
        })+
    };
}

cases! {
    claude_as_root_under_bubblewrap: "claude" "bubblewrap" Root,
    claude_as_root_under_landlock: "claude" "landlock" Root,
    claude_as_a_user_under_bubblewrap: "claude" "bubblewrap" Ordinary,
    claude_as_a_user_under_landlock: "claude" "landlock" Ordinary,
    codex_as_root_under_bubblewrap: "codex" "bubblewrap" Root,
    codex_as_root_under_landlock: "codex" "landlock" Root,
    codex_as_a_user_under_bubblewrap: "codex" "bubblewrap" Ordinary,
    codex_as_a_user_under_landlock: "codex" "landlock" Ordinary,
    opencode_as_a_user_under_bubblewrap: "opencode" "bubblewrap" Ordinary,
    qwen_as_root_under_landlock: "qwen" "landlock" Root,
    gemini_as_a_user_under_landlock: "gemini" "landlock" Ordinary,
}

#[test]
fn a_login_that_the_sandbox_hides_stops_the_run_before_it_spends() {
    let world = World::with_security(&["A"], json!({}));
    let home = world.outside.join("home");
    fs::create_dir_all(home.join(".ssh")).unwrap();
    fs::write(home.join(".ssh/login"), "Logged in using ChatGPT").unwrap();
    let codex = "[ $1 = login ] || touch $SHARED/spent\ncat ~/.ssh/login || echo Not logged in";
    let program = world.outside.join("codex");
    write_script(&program, codex);
    let mut command = world.ralph_command(&["run", "--codex"]);
    command.env("PATH", format!("{}:/usr/bin:/bin", world.outside.display()));
    Finished::of(&mut command)
        .exits(2)
        .says("finds no login inside the sandbox");
    assert!(!world.shared().join("spent").exists());
}

#[test]
fn an_argument_cannot_turn_the_hook_off() {
    let world = World::with_security(&["A"], json!({}));
    let server = ModelServer::new(&json!([{"steps": [{"text": "Done."}]}]));
    let mut command = server.command(User::Root, env!("CARGO_BIN_EXE_ralph"));
    command
        .current_dir(&world.repo)
        .env("HOME", world.outside.join("home"));
    command.args(["run", "--codex", "--", "--disable=hooks"]);
    Finished::of(&mut command)
        .exits(2)
        .says("would turn off the hook");
    assert!(requests(&server.log()).is_empty());
}

//! `ralph deploy`, onto a real server that serves whatever release is in `$SHARED`.

use serde_json::json;
use tiny_http::Response;

use super::{Loopback, configure, shared};
use crate::support::world::World;

const DEPLOY: &str = r#"cd "$SHARED"; cp live previous; cp "$OLDPWD/release" live"#;

fn site(name: &str) -> (World, Loopback) {
    let world = World::new();
    let live = world.shared().join("live");
    std::fs::write(&live, "good 0").unwrap();
    let server = Loopback::serve(move |request| {
        let is_good = std::fs::read_to_string(&live).unwrap().starts_with("good");
        let _ = request.respond(Response::empty(if is_good { 200 } else { 500 }));
    });
    world.write("release", "good 1");
    let entry = json!({
        "command": DEPLOY,
        "health_url": server.url,
        "health_timeout": "2s",
        "rollback": r#"cp "$SHARED/previous" "$SHARED/live""#,
    });
    configure(&world, json!({"deploy": {name: entry}}));
    (world, server)
}

#[test]
fn a_healthy_release_stays_and_an_unhealthy_one_is_rolled_back() {
    let (world, _server) = site("staging");
    let deploy = |more: &[&str]| world.ralph(&[&["deploy", "--env", "staging"], more].concat());
    deploy(&["--dry-run"]).exits(0).says("cp live previous");
    deploy(&[])
        .exits(2)
        .says("deploy.staging.rollback")
        .says("--yes");
    assert_eq!(shared(&world, "live"), "good 0");
    deploy(&["--yes"]).exits(0).says("staging: deployed");
    assert_eq!(shared(&world, "live"), "good 1");

    world.write("release", "broken 2");
    world.commit("Break it");
    deploy(&[])
        .exits(1)
        .says("answered 500")
        .says("was rolled back");
    assert_eq!(shared(&world, "live"), "good 1");
    let (log, head) = (
        world.read(".ralph/audit.log"),
        world.git(&["rev-parse", "HEAD"]),
    );
    for words in [
        "running the command",
        "unhealthy",
        "running the rollback",
        "failed, and was",
    ] {
        assert!(
            log.contains(&format!("[staging] deploy: {head} {words}")),
            "{log}"
        );
    }
}

#[test]
fn only_a_clean_confirmed_commit_that_passes_outright_is_deployed() {
    let (world, _server) = site("production");
    let deploy = || world.ralph(&["deploy", "--env", "production", "--yes"]);
    deploy().exits(0);
    world.write("release", "good 2");
    deploy().exits(2).says("uncommitted changes: release");
    world.commit("Next");
    world
        .ralph(&["deploy", "--env", "production"])
        .exits(2)
        .says("confirmation");

    // Neither is new in HEAD.
    world.write("bad", "an old failure");
    world.write("old.py", "eval(a)\n");
    world.commit("Spoil it");
    world.commit("Later");
    deploy().exits(1).says("an old failure").says("old.py:1");
    let log = world.read(".ralph/audit.log");
    assert!(
        log.contains("refused: test failed, the security audit failed"),
        "{log}"
    );
    assert_eq!(shared(&world, "live"), "good 1");
}

#[test]
fn a_command_that_fails_or_hangs_rolls_back_no_healthy_release() {
    let (world, server) = site("staging");
    for (command, words) in [
        ("exit 3", "exit status: 3"),
        ("sleep 600; true", "timed out"),
    ] {
        let entry = json!({
            "command": command,
            "timeout": if words == "timed out" { 0.1 } else { 600.0 },
            "health_url": server.url,
            "rollback": r#"rm "$SHARED/live""#,
        });
        configure(&world, json!({"deploy": {"staging": entry}}));
        let deployed = world.ralph(&["deploy", "--env", "staging", "--yes"]);
        deployed.exits(1).says(words).says("not deployed");
    }
    assert_eq!(shared(&world, "live"), "good 0");
}

#[test]
fn a_missing_entry_is_suggested_and_a_misspelt_key_is_named() {
    let world = World::new();
    let deploy = || world.ralph(&["deploy", "--env", "prod"]).exits(2);
    deploy().says(r#"{"deploy":{"prod":{"command":"COMMAND"}}}"#);
    for (file, command) in [
        ("vercel.json", "vercel deploy --prod"),
        ("fly.toml", "fly deploy"),
        ("netlify.toml", "netlify deploy --prod"),
        ("compose.yaml", "docker compose up"),
        ("deploy.sh", "./deploy.sh"),
        ("package.json", "npm run deploy"),
    ] {
        world.write(file, r#"{"scripts": {"deploy": "x"}}"#);
        deploy().says(command);
    }
    configure(
        &world,
        json!({"deploy": {"prod": {"command": "true", "rolback": "x"}}}),
    );
    deploy().says("did you mean `rollback`?");
}

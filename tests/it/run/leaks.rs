//! Secrets that must reach neither the project's code nor the disk.

use std::fs;

use serde_json::json;

use super::kit::*;
use crate::support::world::{Finished, Running, World};

const SECRET: &str = "quince-medlar-4711-sloe";

fn configure(world: &World, config: &serde_json::Value) {
    world.write(".ralph/config.json", &config.to_string());
    world.commit("Configure");
}

#[test]
fn a_killed_run_leaves_no_secret_in_any_log() {
    // More than a pipe holds, so that Ralph has taken the secret by the time the flag is up.
    let tells = r#"echo "said $APP_TOKEN"; seq 40000; echo > "$SHARED/told"; exec sleep 600"#;
    for (setup, agent, check) in [
        (tells, "", "true"),
        ("true", tells, "true"),
        ("true", "", tells),
    ] {
        let world = world(&["A"]);
        let config = json!({
            "workspace": {"setup": setup}, "verification": {"test": check},
            "security": {"env": ["APP_TOKEN"]},
        });
        configure(&world, &config);
        let told = world.shared().join("told");
        Finished::of(world.command("mkfifo").arg(&told)).exits(0);
        let mut command = world.run_command(agent, &["--yes"]);
        let mut run = Running::start(command.env("APP_TOKEN", SECRET));
        std::thread::scope(|scope| {
            let id = rustix::process::Pid::from_child(&run.child);
            scope.spawn(move || {
                fs::read(told).unwrap();
                rustix::process::kill_process(id, rustix::process::Signal::KILL).unwrap();
            });
            while run.next_event().is_some() {}
        });
        drop(run);
        assert_no_strays(&world);
        let files = contents(&world.outside, |_| true);
        let has = |text: &str| {
            let mut files = files.iter();
            files.find(|(_, content)| String::from_utf8_lossy(content).contains(text))
        };
        assert_eq!(has(SECRET).map(|(path, _)| path), None);
        assert!(check == tells || has("said [REDACTED]\n1\n2\n").is_some());
    }
}

#[test]
fn ralphs_own_tokens_reach_no_code_under_yolo_unless_they_are_listed() {
    let world = world(&["A"]);
    let notes = |name| {
        format!(r#"echo "{name}:$GH_TOKEN$SLACK_WEBHOOK_URL$GITHUB_TOKEN" >> "$SHARED/seen""#)
    };
    let config = json!({
        "workspace": {"setup": notes("setup")}, "verification": {"test": notes("check")},
        "security": {"env": ["GITHUB_TOKEN"]},
    });
    configure(&world, &config);
    let yolo = ["--security", "yolo", "--yes"];
    let run = world.run_command(&format!("{}; touch A", notes("agent")), &yolo);
    for mut command in [run, world.ralph_command(&[&["verify"], &yolo[..]].concat())] {
        command
            .env("GH_TOKEN", SECRET)
            .env("GITHUB_TOKEN", "listed");
        Finished::of(command.env("SLACK_WEBHOOK_URL", "no-address")).exits(0);
    }
    let seen = shared(&world, "seen");
    let seen = std::collections::BTreeSet::from_iter(seen.lines());
    assert_eq!(seen, ["agent:", "check:listed", "setup:listed"].into());
}

#[cfg(target_os = "linux")]
#[test]
fn verify_keeps_checks_from_the_git_directory_and_dotenv_files() {
    let check = r#"touch made; cat uncommitted .env "$CHECKOUT/.env" "$CHECKOUT/.git/config" > "$SHARED/read"
        for git in "$CHECKOUT/.git" "$CHECKOUT/.git/config" "$CHECKOUT/.env"; do
            [ -e "$git" ] && echo planted >> "$git"; chmod 707 "$git"
        done; true"#;
    let config = json!({"verification": {"test": check}});
    for backend in ["bubblewrap", "landlock"] {
        let world = world(&["A"]);
        world.write(".gitignore", ".env\n");
        configure(&world, &config);
        world.git(&["worktree", "add", "--quiet", "../linked"]);
        world.write("../plain/.ralph/config.json", &config.to_string());
        for folder in ["app", "linked", "plain"] {
            let root = world.outside.join(folder);
            fs::write(root.join(".env"), SECRET).unwrap();
            fs::write(root.join("uncommitted"), "as it is now").unwrap();
            let guarded = || {
                [".git", ".git/config", ".env"].map(|name| {
                    let path = root.join(name);
                    (
                        fs::read(&path).ok(),
                        path.metadata().ok().map(|it| it.permissions()),
                    )
                })
            };
            let before = guarded();
            let mut verify = world.ralph_command(&["verify", "--gate", "3"]);
            verify.current_dir(&root).env("CHECKOUT", &root);
            Finished::of(verify.env("RALPH_SANDBOX", backend)).exits(0);
            assert_eq!(
                shared(&world, "read"),
                "as it is now",
                "{backend} in {folder}"
            );
            assert_eq!(guarded(), before, "{backend} in {folder}");
        }
    }
}

//! Consent, approvals, gate 4 and the audit log, through whole runs.

use serde_json::json;

use crate::support::world::{Finished, Running, World, story};

/// In two parts, so that no file of this project holds one.
const TOKEN: [&str; 2] = ["ghp_", "Zq8LmN3vB7xK1pR5tY9wC2dF6hJ0sA4eG8uI"];

#[test]
fn a_config_widens_the_sandbox_only_with_consent_and_yolo_needs_its_own() {
    let world = World::with_security(&["A", "B", "C"], json!({"writable": ["~/open"]}));
    std::fs::create_dir(world.outside.join("home/open")).unwrap();
    let home = world.outside.join("home");
    let agent = &format!("touch $RALPH_TASK_ID ~/open/$RALPH_TASK_ID {home:?}/closed");
    world
        .run(agent, &["1"])
        .exits(2)
        .says("security.writable")
        .says("--yes");
    world
        .run(agent, &["1", "--yes"])
        .exits(3)
        .says("the sandbox refused access");
    world.run(agent, &["1"]).exits(3);
    assert!(
        world.outside.join("home/open/B").exists() && !world.outside.join("home/closed").exists()
    );

    world
        .run(agent, &["--security", "yolo"])
        .exits(2)
        .says("--yes");
    world
        .run(agent, &["--security", "yolo", "--yes"])
        .exits(0)
        .says("no sandbox");
    assert!(world.outside.join("home/closed").exists());
    assert!(
        world
            .read(".ralph/audit.log")
            .contains("denied: the sandbox refused access")
    );
}

#[test]
fn in_sandbox_mode_each_task_waits_for_the_user() {
    let world = World::with_security(&["A", "B", "C"], json!({"mode": "sandbox"}));
    let mut run =
        Running::start(&mut world.run_command("touch $RALPH_TASK_ID", &["--branch", "work"]));
    world.show(
        run.wait_for("approval_needed")["kept"].as_str().unwrap(),
        "A",
    );
    assert_eq!(world.states(), ["awaiting_approval", "pending", "pending"]);
    assert!(world.landed("work").is_empty());
    world.ralph(&["approve", "A"]).exits(0);
    assert_eq!(run.wait_for("approval_needed")["task"], "B");
    world.ralph(&["reject", "B"]).exits(0);
    assert_eq!(run.wait_for("approval_needed")["task"], "C");
    world.ralph(&["stop"]).exits(0);
    assert_eq!(run.finish(), Some(3));

    world.ralph(&["approve", "C"]).exits(0);
    assert_eq!(world.states(), ["done", "blocked", "done"]);
    assert_eq!(world.git(&["branch", "--list", "ralph/*"]), "");
    assert!(!world.git(&["log", "work"]).contains("Override"));
    let audit = world.read(".ralph/audit.log");
    assert_eq!(
        (
            audit.matches("the user approved").count(),
            audit.matches("] landed: ").count()
        ),
        (2, 2),
        "{audit}"
    );
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_approval_that_never_comes_ends_the_run() {
    let world = World::with_security(&["A"], json!({"approval_timeout": 0.1}));
    world
        .run("touch A", &["--security", "sandbox"])
        .exits(3)
        .says("ralph approve A");
    assert_eq!(world.states(), ["awaiting_approval"]);
}

#[test]
fn a_secret_reaches_no_branch_and_no_log() {
    let world = World::with_security(&["A"], json!({"env": ["MY_TOKEN"]}));
    let ([start, rest], own) = (TOKEN, "plain-words-but-secret");
    let agent = format!(
        r#"token={start}; token="${{token}}{rest}"; echo "key = '$token' # $RALPH_ATTEMPT" > app.py; echo "$token $MY_TOKEN"
        echo "{{\"summary\": \"Used $token\"}}" > "$RALPH_REPORT""#
    );
    let finished = Finished::of(
        world
            .run_command(&agent, &["--yes", "-v"])
            .env("MY_TOKEN", own),
    );
    let finished = finished.exits(1).says("app.py:1");
    assert_eq!(world.status()["tasks"][0]["attempts"], 4);
    assert!(
        world
            .show(
                world.status()["tasks"][0]["kept"].as_str().unwrap(),
                "app.py"
            )
            .contains("[REDACTED]")
    );
    world.ralph(&["approve", "A"]).exits(0);

    let mut stored = vec![
        finished.stdout,
        world.git(&["log", "--all", "--patch"]),
        world.read(".ralph/audit.log"),
    ];
    let files = walkdir::WalkDir::new(world.repo.join(".git/ralph"))
        .into_iter()
        .map(Result::unwrap);
    stored.extend(files.filter_map(|file| {
        Some(String::from_utf8_lossy(&std::fs::read(file.path()).ok()?).into())
    }));
    for text in stored {
        assert!(
            !text.contains(&TOKEN.concat()) && !text.contains(own),
            "{text}"
        );
    }
}

#[test]
fn an_agent_can_run_the_checks_and_the_scan_on_its_own_work() {
    let world = World::with_security(&["A"], json!({}));
    let [start, rest] = TOKEN;
    let agent = format!(
        r#"grep -q "ralph verify" || exit
        echo "key = '{start}""{rest}'" > app.py; ralph verify > "$SHARED/first" 2>&1
        echo "key = None" > app.py; ralph verify > "$SHARED/second" 2>&1"#
    );
    world.run(&agent, &[]).exits(0);
    let output = |name| std::fs::read_to_string(world.shared().join(name)).unwrap();
    assert!(
        output("first").contains("security failed"),
        "{}",
        output("first")
    );
    assert!(
        output("second").contains("test passed") && output("second").contains("security passed"),
        "{}",
        output("second")
    );
    assert!(
        world
            .git(&["log", "-1", &world.branch()])
            .contains("Ralph-Check: security passed")
    );
}

#[test]
fn tools_can_make_entries_in_home_and_none_reaches_the_user_or_the_next_check() {
    let check =
        "grep -q Test ~/.gitconfig && mkdir ~/.scratch ~/.config/tool && echo x >> ~/.gitconfig";
    for backend in ["bubblewrap", "landlock"] {
        let world = World::with_tasks(json!([story("A", &[]), story("B", &[])]), check);
        let mut run = world.run_command(
            &format!("{check} && touch $RALPH_TASK_ID"),
            &["--no-review"],
        );
        Finished::of(run.env("RALPH_SANDBOX", backend)).exits(0);
        Finished::of(
            world
                .ralph_command(&["verify"])
                .env("RALPH_SANDBOX", backend),
        )
        .exits(0);
        assert!(
            !world.outside.join("home/.scratch").exists()
                && !world.outside.join("home/.config/tool").exists()
                && !world.read("../home/.gitconfig").ends_with("x\n")
        );
    }
}

#[test]
fn git_works_on_while_the_user_changes_its_settings_and_the_next_job_has_them() {
    let agent = r#"if [ "$RALPH_TASK_ID" = A ]; then echo > "$SHARED/ask"; cat "$SHARED/answer"; fi
        git config --global user.name > "$RALPH_TASK_ID"; echo '[user] name = Own' >> ~/.gitconfig"#;
    let world = World::with_security(&["A", "B", "C"], json!({}));
    let [ask, answer] = ["ask", "answer"].map(|name| world.shared().join(name));
    Finished::of(world.command("mkfifo").args([&ask, &answer])).exits(0);
    let mut command = world.run_command(agent, &[]);
    let run = Running::start(command.env("RALPH_SANDBOX", "landlock"));
    std::fs::read(ask).unwrap();
    world.git(&["config", "--global", "user.name", "Changed"]);
    std::fs::write(answer, "").unwrap();
    assert_eq!(run.finish(), Some(0));
    let names = ["A", "B", "C"].map(|id| world.show(&world.branch(), id));
    assert_eq!(names, ["Test", "Changed", "Changed"]);
}

#[test]
fn verify_confines_the_checks_in_the_checkout() {
    let world = World::with_tasks(
        json!([story("A", &[])]),
        "touch ran; touch ../escaped .git/hooks/planted; ! cat .env | grep -q hush",
    );
    world.write(".env", "WORD=hush\n");
    world.ralph(&["verify", "--gate", "3"]).exits(0);
    assert!(world.repo.join("ran").exists());
    assert!(
        !world.outside.join("escaped").exists() && !world.repo.join(".git/hooks/planted").exists()
    );
}

//! What a run must not lose, repeat or leave behind.

use std::fs;

use serde_json::json;

use super::kit::{WORKS, add_task, branches, world};
use crate::support::tools;
use crate::support::world::{Finished, Running, World, stories};

#[test]
fn a_kept_branch_stays_if_the_user_commits_to_it_while_the_task_is_retried() {
    let world = world(&["A"]);
    world.run("touch bad", &["--max-retries", "0"]).exits(1);
    let mut names = branches(&world).into_iter();
    let kept = names.find(|name| name.contains("blocked")).unwrap();
    world.ralph(&["retry", "A"]).exits(0);
    let agent = r#"echo working; until [ -e "$SHARED/go" ]; do sleep 0.01; done; rm bad; touch A"#;
    let mut run = Running::start(&mut world.run_command(agent, &[]));
    run.wait_for("step");
    let aside = world.outside.join("aside").display().to_string();
    world.git(&["worktree", "add", "--quiet", &aside, &kept]);
    fs::write(format!("{aside}/mine.txt"), "my repair\n").unwrap();
    world.git(&["-C", &aside, "add", "mine.txt"]);
    world.git(&["-C", &aside, "commit", "--quiet", "--amend", "--no-edit"]);
    world.git(&["worktree", "remove", &aside]);
    fs::write(world.shared().join("go"), "").unwrap();
    assert!(
        run.wait_for("warning")["text"]
            .as_str()
            .unwrap()
            .contains(&kept)
    );
    assert_eq!(run.finish(), Some(0));
    assert!(world.show(&kept, "mine.txt").contains("my repair"));
}

#[test]
fn notes_that_the_user_edits_at_the_top_are_not_doubled() {
    let world = world(&["A", "B"]);
    world.write("progress.txt", "# Patterns\n\nAn old entry\n");
    world.commit("Add notes");
    world.run(WORKS, &["1"]).exits(3);
    world.write("progress.txt", "# Patterns\n- Use UTC\n\nAn old entry\n");
    world.commit("Note a pattern");
    world.run(WORKS, &[]).exits(0);
    let notes = world.show(&world.branch(), "progress.txt");
    for once in ["An old entry", "Use UTC", " A: ", " B: "] {
        assert_eq!(notes.matches(once).count(), 1, "{notes}");
    }
}

#[test]
fn a_file_that_is_no_longer_copied_leaves_the_workspaces() {
    let world = World::with_tasks(stories(&["A"]), "true");
    let configure = |copy| {
        let config = json!({"verification": {"test": "true"}, "workspace": {"copy": copy}});
        world.write(".ralph/config.json", &config.to_string());
        world.commit("Configure");
    };
    world.write(".gitignore", "local.cfg\n");
    world.write("local.cfg", "old\n");
    configure(json!(["local.cfg"]));
    world
        .run("test -e local.cfg && touch A", &["--yes"])
        .exits(0);
    add_task(&world, "B");
    configure(json!([]));
    world.run("test ! -e local.cfg && touch B", &[]).exits(0);
}

#[test]
fn a_run_outlives_the_replacement_of_its_executable() {
    let world = world(&["A", "B"]);
    let (program, next) = (world.outside.join("ralph"), world.outside.join("next"));
    for path in [&program, &next] {
        fs::copy(env!("CARGO_BIN_EXE_ralph"), path).unwrap();
    }
    let agent =
        r#"echo working; until [ -e "$SHARED/go" ]; do sleep 0.01; done; touch $RALPH_TASK_ID"#;
    let mut command = world.command(&program);
    let mut run = Running::start(command.args(world.run_command(agent, &[]).get_args()));
    run.wait_for("step");
    fs::rename(next, &program).unwrap();
    fs::write(world.shared().join("go"), "").unwrap();
    assert_eq!(run.finish(), Some(0));
    assert_eq!(world.states(), ["done", "done"]);
}

#[test]
fn package_caches_go_with_the_last_worktree_that_used_them() {
    let world = world(&["A"]);
    let aside = world.outside.join("aside");
    world.git(&["worktree", "add", "--quiet", &aside.display().to_string()]);
    world.run(WORKS, &[]).exits(0);
    let mut run = world.run_command(WORKS, &["--branch", "other"]);
    Finished::of(run.current_dir(&aside)).exits(0);
    let caches = || {
        fs::read_dir(world.outside.join("home/.cache/ralph/packages"))
            .unwrap()
            .count()
    };
    world.ralph(&["clean"]).exits(0);
    assert_eq!(caches(), 1);
    Finished::of(world.ralph_command(&["clean"]).current_dir(&aside)).exits(0);
    assert_eq!(caches(), 0);
}

#[test]
fn a_secret_that_only_an_installed_scanner_knows_reaches_no_branch() {
    let world = world(&["A"]);
    let secret = ["AKC", "p8jQ2mXv7LtR4", "zWn9bYd3KfH6sGc1e"].concat();
    let agent = format!(r#"echo 'connect("{secret}")' > a.py"#);
    let mut path = tools::root()
        .join("scanners/detect-secrets/bin")
        .into_os_string();
    path.extend([":".into(), tools::path()]);
    let mut run = world.run_command(&agent, &["--max-retries", "0"]);
    Finished::of(run.env("PATH", path)).exits(1).says("a.py:1");
    let kept = world.status()["tasks"][0]["kept"].clone();
    assert_eq!(
        world.show(kept.as_str().unwrap(), "a.py").trim(),
        "[REDACTED]"
    );
}

//! Where the task file and the project are, and which of the user's files a run takes.

use std::fs;

use serde_json::json;

use super::kit::*;
use crate::support::world::{Finished, World};

#[test]
fn instructions_and_cited_documents_go_with_the_run_and_the_rest_is_listed() {
    let world = world(&["A", "B"]);
    edit_list(&world, |file| {
        file["userStories"][0]["description"] =
            "See docs/spec.md and mock.png, and edit code.txt.x".into()
    });
    let taken = ["CLAUDE.md", "docs/spec.md", "mock.png"];
    for path in taken.iter().chain(&["spec.md", "code.txt.x", "secret.env"]) {
        world.write(path, "text\n");
    }
    world.write(".ralph/prompt.md", "Speak like a pirate.\n");
    world.write(".git/info/exclude", "secret.env\n");
    world
        .run(WORKS, &["1"])
        .exits(3)
        .says("code.txt.x, spec.md; --include-dirty");
    let branch = world.branch();
    assert!(taken.iter().all(|path| has_file(&world, &branch, path)));
    assert!(!has_file(&world, &branch, "spec.md"));
    assert!(shared(&world, "brief").contains("like a pirate"));

    world.run(WORKS, &["--include-dirty", "--merge"]).exits(0);
    assert!(has_file(&world, "main", "code.txt.x") && !has_file(&world, "main", "secret.env"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_task_file_that_git_does_not_manage_is_ticked_where_it_is() {
    for path in ["ignored.md", "../outside.md"] {
        let world = world(&["Unused"]);
        world.write(".git/info/exclude", "ignored.md\n");
        world.write(path, "- [ ] One\r\n- [ ] Two\r\n");
        world.run(WORKS, &[path, "1"]).exits(3);
        assert_eq!(world.read(path), "- [x] One\r\n- [ ] Two\r\n");
        world
            .run(WORKS, &["--prd", path])
            .exits(0)
            .says("ralph merge");
        world.ralph(&["merge"]).exits(0);
        assert_eq!(world.landed("main"), ["one", "two"]);
        assert!(
            !files(&world, "main")
                .iter()
                .any(|name| name.ends_with(".md"))
        );
    }
}

#[test]
fn a_run_starts_from_a_subdirectory_or_from_outside() {
    let world = world(&["A", "B", "C"]);
    world.write("src/deep/file", "");
    let run_in = |dir: &str, arguments: &[&str]| {
        Finished::of(
            world
                .run_command(WORKS, arguments)
                .current_dir(world.outside.join(dir)),
        )
    };
    run_in("app/src/deep", &["1"]).exits(3);
    run_in("home", &["../app", "1"]).exits(3);
    run_in("home", &["../app/prd.json"]).exits(0);
    assert_eq!(world.landed(&world.branch()), ["A", "B", "C"]);
    assert!(has_file(&world, &world.branch(), "A.txt"));
    run_in("home", &[]).exits(2).says("git init");
}

#[test]
fn a_package_of_a_monorepo_has_its_own_tasks_checks_and_notes() {
    let world = World::new();
    for (package, task) in [("web", "A"), ("api", "B")] {
        world.write(&format!("{package}/prd.json"), &list(&[task]));
        world.write(
            &format!("{package}/Makefile"),
            &format!("test:\n\tpwd | grep {package}$$\n"),
        );
    }
    world.write("api/activity.md", "# Activity\n");
    world.write("Makefile", "test:\n\tfalse\n");
    world.commit("Start");
    world
        .run(WORKS, &["-t", "web"])
        .exits(0)
        .says("ralph merge --target web");
    world.run(WORKS, &["-t", "api"]).exits(0);
    for package in ["web", "api"] {
        world.ralph(&["merge", "-t", package]).exits(0);
    }
    assert_eq!(
        world.read("web/A.txt") + &world.read("api/B.txt"),
        "done\ndone\n"
    );
    assert!(world.read("web/progress.txt").contains("Task A"));
    assert!(world.read("api/activity.md").contains("Task B"));
}

#[test]
fn a_task_file_among_the_docs_is_for_the_whole_project() {
    let world = world(&["Unused"]);
    world.write("docs/requirements.txt", "");
    world.write("docs/plan.json", &list(&["A"]));
    world.commit("Plan");
    world.run(WORKS, &["docs/plan.json"]).exits(0);
    assert!(has_file(&world, &world.branch(), "A.txt"));
}

#[test]
fn submodules_links_modes_and_odd_paths_survive() {
    let library = world(&["Unused"]);
    let check = r#"test -f lib/prd.json && test -x "é 日本/run" && test -L link"#;
    let world = World::with_tasks(json!([{"id": "A", "title": "Task A"}]), check);
    let url = library.repo.to_str().unwrap();
    world.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        url,
        "lib",
    ]);
    write_script(&world.repo.join("é 日本/run"), "true");
    std::os::unix::fs::symlink("é 日本/run", world.repo.join("link")).unwrap();
    world.commit("Add odd files");
    let agent = r#"cp -p link 'ü "q"'; ln -s nowhere dangling; printf x > "$(printf 'a\nb')""#;
    world.run(agent, &["--merge"]).exits(0).says("Merged");
    let changes = world.git(&["diff", "--summary", "HEAD^"]);
    let modes: Vec<_> = changes.lines().map(|line| &line[..19]).collect();
    let created =
        ["100644", "120000", "100644", "100755"].map(|mode| format!(" create mode {mode}"));
    assert_eq!(modes, created, "{changes}");
    assert!(!world.git(&["log", "-1"]).contains("failed"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn commits_are_the_users_and_signed_if_they_sign() {
    let world = world(&["A"]);
    world.git(&["config", "user.useConfigOnly", "true"]);
    fs::remove_file(world.outside.join("home/.gitconfig")).unwrap();
    world.run(WORKS, &[]).exits(2).says("user.email");

    let signer = world.outside.join("signer");
    for (key, value) in [
        ("user.name", "Test"),
        ("user.email", "local@example.com"),
        ("commit.gpgsign", "true"),
        ("gpg.program", signer.to_str().unwrap()),
    ] {
        world.git(&["config", key, value]);
    }
    world.run(WORKS, &[]).exits(2).says("signing");
    assert!(launches(&world).is_empty());
    assert_eq!(branches(&world), ["main"]);

    // Git asks no more of a signing program than this.
    let script = r#"cat > /dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2
        printf -- '-----BEGIN PGP SIGNATURE-----\nsigned\n-----END PGP SIGNATURE-----\n'"#;
    write_script(&signer, script);
    world.run(WORKS, &[]).exits(0);
    let commit = world.git(&["cat-file", "commit", &world.branch()]);
    assert!(commit.contains("\nauthor Test <local@example.com>") && commit.contains("\ngpgsig "));
}

#[test]
fn a_file_that_the_user_withdraws_leaves_the_branch() {
    let world = world(&["A", "B", "C"]);
    world.write("CLAUDE.md", "Bad advice.\n");
    world.write("draft.txt", "draft\n");
    world.run(WORKS, &["1", "--include-dirty"]).exits(3);
    for path in ["CLAUDE.md", "draft.txt"] {
        fs::remove_file(world.repo.join(path)).unwrap();
    }
    let branch = world.branch();
    world.run(WORKS, &["1"]).exits(3);
    assert!(!has_file(&world, &branch, "CLAUDE.md") && has_file(&world, &branch, "draft.txt"));
    world.run(WORKS, &["--include-dirty"]).exits(0);
    assert!(!has_file(&world, &branch, "draft.txt"));
}

#[test]
fn the_notes_never_replace_a_folder() {
    let world = world(&["A"]);
    world.write("progress.txt/kept", "");
    world.commit("Take the name");
    world.run(WORKS, &[]).exits(0);
    assert!(has_file(&world, &world.branch(), "progress.txt/kept"));
}

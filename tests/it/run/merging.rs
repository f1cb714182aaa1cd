//! Work reaches the user's checkout only on request, and never over their edits.

use std::fs;

use super::kit::*;
use crate::support::world::World;

#[test]
fn merge_copes_with_the_uncommitted_files_that_the_run_started_from() {
    let world = world(&["A"]);
    add_task(&world, "B");
    world.write("AGENTS.md", "Be brief.\n");
    world.ralph(&["merge"]).exits(2).says("no run");
    world.run("echo $RALPH_TASK_ID >> AGENTS.md", &[]).exits(0);
    add_task(&world, "C");
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.read("AGENTS.md"), "Be brief.\nA\nB\n");
    assert_eq!(world.states(), ["done", "done", "pending"]);
    assert_eq!(world.git(&["status", "--porcelain"]), " M prd.json");
    world.ralph(&["merge"]).exits(0).says("already");
    world
        .ralph(&["merge", "nowhere"])
        .exits(2)
        .says("no branch nowhere");
}

#[test]
fn a_merge_of_diverged_branches_is_checked() {
    let world = world(&["A"]);
    world.write(
        ".ralph/config.json",
        r#"{"verification": {"test": "! ls A.txt clash"}}"#,
    );
    world.commit("Check for a clash");
    world.run(WORKS, &[]).exits(0);
    world.write("clash", "");
    world.commit("Clash");
    world
        .ralph(&["merge"])
        .exits(1)
        .says("do not pass together");
    assert!(!world.repo.join("A.txt").exists());

    world.git(&["mv", "clash", "harmless"]);
    world.commit("Make peace");
    world.ralph(&["merge"]).exits(0);
    assert!(has_file(&world, "main", "A.txt") && has_file(&world, "main", "harmless"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn merge_overwrites_no_file_of_the_users_even_an_ignored_one() {
    let world = world(&["A"]);
    world.run("mkdir out; echo new > out/file", &[]).exits(0);
    world.write(".git/info/exclude", "out\n");
    for mine in ["out", "out/file", "out/file/below"] {
        world.write(mine, "mine");
        world
            .ralph(&["merge"])
            .exits(1)
            .says(&format!("changes to {mine}\n"));
        assert_eq!(world.read(mine), "mine");
        fs::remove_file(world.repo.join(mine)).unwrap();
    }
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.read("out/file"), "new\n");
}

#[test]
fn a_checked_out_branch_is_fast_forwarded_but_never_over_an_edit() {
    let world = world(&["A", "B"]);
    world.write("A.txt", "mine\n");
    world
        .run(WORKS, &["--branch", "main"])
        .exits(1)
        .says("uncommitted changes to A.txt");
    assert_eq!(world.read("A.txt"), "mine\n");
    assert_eq!(world.states(), ["pending", "done"]);

    fs::remove_file(world.repo.join("A.txt")).unwrap();
    world.run(WORKS, &["--branch", "main"]).exits(0);
    assert_eq!(world.landed("main"), ["B", "A"]);
    assert_eq!(launches(&world), ["A", "B"]);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(branches(&world), ["main"]);
}

#[test]
fn a_repository_with_no_commit_starts_from_its_files() {
    for finish in [&["--merge"][..], &["--branch", "main"]] {
        let world = World::new();
        world.write("prd.json", &list(&["A", "B"]));
        world.write("idea.txt", "an idea\n");
        let first = if finish.len() == 1 { &[] } else { finish };
        world.run(WORKS, &[&["1"], first].concat()).exits(3);
        world.run(WORKS, finish).exits(0);
        assert_eq!(world.landed("main"), ["A", "B"]);
        assert!(has_file(&world, "main", "idea.txt"));
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_first_commit_that_the_user_makes_later_merges() {
    let world = World::new();
    world.write("prd.json", &list(&["A"]));
    world.write("A.txt", "first\n");
    world.run(WORKS, &[]).exits(0);
    world.commit("Start");
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.read("A.txt"), "first\ndone\n");
}

#[test]
fn the_user_may_go_on_editing_a_file_that_the_run_took() {
    let world = world(&["A"]);
    world.write("draft.txt", "first\n");
    world.run(WORKS, &["--include-dirty"]).exits(0);
    world.write("draft.txt", "second\n");
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.read("draft.txt"), "second\n");
    assert_eq!(world.git(&["status", "--porcelain"]), " M draft.txt");
}

#[test]
fn no_branch_moves_while_git_is_busy_with_it() {
    let world = world(&["A"]);
    world.git(&["switch", "-c", "side"]);
    world.commit("Diverge");
    world.git(&["switch", "main"]);
    world.git(&["merge", "--no-ff", "--no-commit", "side"]);
    for arguments in [&["--branch", "main"][..], &["--include-dirty"]] {
        world
            .run(WORKS, arguments)
            .exits(2)
            .says("middle of a merge");
    }
    world.git(&["commit", "-m", "Merge"]);
    world.git(&["-c", "sequence.editor=echo break >", "rebase", "-i", "HEAD"]);
    world
        .run(WORKS, &["--branch", "main"])
        .exits(2)
        .says("rebase of main");
    world.git(&["rebase", "--continue"]);
    assert!(launches(&world).is_empty());

    world.run(WORKS, &[]).exits(0);
    world.write(".git/index.lock", "");
    world
        .ralph(&["merge"])
        .exits(2)
        .says("index.lock if none is running");
}

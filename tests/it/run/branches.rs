//! Which branch a run takes, and what it takes from the base.

use super::kit::*;
use crate::support::world::Finished;

#[test]
fn the_flag_comes_before_the_files_name_and_that_before_a_new_one() {
    let world = world(&["A"]);
    world.run(WORKS, &["-p", "My Shop"]).exits(0);
    assert!(world.branch().starts_with("ralph/my-shop-20"));
    edit_list(&world, |file| file["branchName"] = "feature/x".into());
    world.run(WORKS, &[]).exits(0);
    assert_eq!(world.landed("feature/x"), ["A"]);
    world.run(WORKS, &["--branch", "other"]).exits(0);
    assert_eq!(
        (world.branch(), world.landed("other")),
        ("other".into(), vec!["A".into()])
    );
}

#[test]
fn a_name_that_git_cannot_use_is_refused() {
    let world = world(&["A"]);
    for name in [
        "two words",
        "",
        "a..b",
        "HEAD",
        "ralph/*",
        "-x",
        "main/below",
    ] {
        world
            .run(WORKS, &[&format!("--branch={name}")])
            .exits(2)
            .says("--branch");
    }
    world
        .run(WORKS, &["--base-branch", "nowhere"])
        .exits(2)
        .says("nowhere");
    assert!(launches(&world).is_empty());
    assert_eq!(branches(&world), ["main"]);
}

#[test]
fn an_unfinished_branch_goes_on_and_a_squashed_one_is_finished() {
    let world = world(&["A", "B"]);
    world.run(WORKS, &["1"]).exits(3);
    let first = world.branch();
    world.run(WORKS, &[]).exits(0);
    world.run(WORKS, &[]).exits(0).says("ralph merge");
    assert_eq!(world.landed(&first), ["A", "B"]);

    world.git(&["merge", "--squash", &first]);
    world.commit("Squash");
    let head = world.git(&["rev-parse", "HEAD"]);
    world.ralph(&["merge"]).exits(0).says("already");
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);
    world.run(WORKS, &[]).exits(0);
    assert_eq!(branches(&world).len(), 2);

    add_task(&world, "C");
    world.commit("Plan more");
    world.run(WORKS, &[]).exits(0);
    assert_eq!(world.landed(&world.branch()), ["C"]);
    assert_eq!(launches(&world), ["A", "B", "C"]);
}

#[test]
fn tasks_are_done_again_if_their_branch_is_deleted_or_they_are_unticked() {
    let world = world(&["A"]);
    world.run(WORKS, &[]).exits(0);
    world.git(&["branch", "-D", &world.branch()]);
    assert_eq!(world.states(), ["pending"]);
    world.run(WORKS, &["--merge"]).exits(0);
    world.write("prd.json", &list(&["A"]));
    world.run(WORKS, &[]).exits(0);
    assert_eq!(launches(&world), ["A"; 3]);
}

#[test]
fn each_list_at_one_path_keeps_its_own_branch() {
    let world = world(&["A", "B"]);
    world.run(WORKS, &["1"]).exits(3);
    let first = world.branch();
    world.git(&["switch", "-c", "side"]);
    world.write("prd.json", &list(&["Other"]));
    world.commit("Plan something else");
    world.run(WORKS, &[]).exits(0);

    world.git(&["switch", "main"]);
    assert_eq!(world.states(), ["done", "pending"]);
    world.run(WORKS, &[]).exits(0);
    assert_eq!(world.landed(&first), ["A", "B"]);
    assert_eq!(launches(&world), ["A", "Other", "B"]);
}

#[test]
fn a_run_branch_that_is_checked_out_elsewhere_moves_only_by_name() {
    let world = world(&["A", "B"]);
    world.run(WORKS, &["1"]).exits(3);
    let branch = world.branch();
    world.git(&["worktree", "add", "../look", &branch]);
    world.run(WORKS, &[]).exits(2).says("is checked out in");
    world.run(WORKS, &["--branch", &branch]).exits(0);
    assert!(world.outside.join("look/B.txt").exists());
    assert_eq!(launches(&world), ["A", "B"]);
}

#[test]
fn a_branch_that_was_named_once_and_got_nothing_is_left_alone() {
    let world = world(&["A"]);
    world
        .run("touch bad", &["--branch", "main", "--max-retries", "0"])
        .exits(1);
    world.git(&["switch", "-c", "side"]);
    world.ralph(&["retry", "A"]).exits(0);
    world.run("mv bad good", &[]).exits(0);
    assert!(world.landed("main").is_empty());
    assert!(has_file(&world, &world.branch(), "good"));
}

#[test]
fn a_branch_starts_at_its_base_and_follows_it() {
    let world = world(&["A", "B"]);
    let commit_on_develop = |path| {
        world.git(&["switch", "develop"]);
        world.write(path, "new\n");
        world.commit("Develop");
        world.git(&["switch", "main"]);
    };
    world.git(&["branch", "develop"]);
    commit_on_develop("first.txt");
    world
        .run(WORKS, &["1", "--base-branch", "develop"])
        .exits(3);
    commit_on_develop("second.txt");
    world
        .run("cat first.txt second.txt > seen", &[])
        .exits(0)
        .says("Merge develop");
    assert_eq!(world.show(&world.branch(), "seen"), "new\nnew");
    world.git(&["merge-base", "--is-ancestor", "develop", &world.branch()]);
}

#[test]
fn a_conflict_with_the_base_goes_to_an_agent_and_is_checked() {
    let world = world(&["A"]);
    world.run(WORKS, &[]).exits(0);
    world.write("A.txt", "mine\n");
    world.commit("Write the same file");
    world
        .ralph(&["merge"])
        .exits(1)
        .says("conflicts with your commits in A.txt");

    let branch = world.branch();
    let tip = world.git(&["rev-parse", &branch]);
    world
        .run("touch other", &["--max-retries", "0"])
        .exits(1)
        .says("did not pass");
    assert_eq!(world.git(&["rev-parse", &branch]), tip);

    let resolver = r#"[ $RALPH_ROLE = resolve ] && grep -q '<<<<<<<' A.txt && echo both > A.txt"#;
    world.run(resolver, &["--merge"]).exits(0);
    assert_eq!(world.read("A.txt"), "both\n");
    assert_eq!(world.landed("main"), ["A"]);
}

#[test]
fn a_new_branch_name_archives_the_previous_list_and_notes() {
    for first in [&["--merge"][..], &[]] {
        let world = world(&["A"]);
        edit_list(&world, |file| file["branchName"] = "ralph/login".into());
        world.commit("Name the branch");
        world.run(WORKS, first).exits(0);
        world.write("prd.json", &list(&["B"]));
        edit_list(&world, |file| file["branchName"] = "ralph/search".into());
        world.run(WORKS, &["--merge"]).exits(0);

        let mut archived = files(&world, "main");
        archived.retain(|path| path.starts_with("archive/20"));
        let [tasks, notes] = &archived[..] else {
            panic!("{archived:?}")
        };
        assert!(tasks.ends_with("-login/prd.json") && world.read(tasks).contains("true"));
        assert!(world.read(notes).contains("Task A"));
        assert!(!world.read("progress.txt").contains("Task A"));
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_linked_worktree_and_a_detached_head_are_bases_like_any_other() {
    let world = world(&["A"]);
    world.git(&["worktree", "add", "--detach", "../linked"]);
    let linked = world.outside.join("linked");
    Finished::of(world.run_command(WORKS, &["--merge"]).current_dir(&linked)).exits(0);
    assert!(linked.join("A.txt").exists() && !world.repo.join("A.txt").exists());
    assert_eq!(world.git(&["-C", "../linked", "status", "--porcelain"]), "");
}

#[test]
fn a_named_branch_goes_on_after_a_squash_and_later_edits_with_no_conflict() {
    let world = world(&["A"]);
    world.run(WORKS, &["--branch", "feature"]).exits(0);
    world.git(&["merge", "--squash", "feature"]);
    world.commit("Squash");
    world.write("A.txt", "mine\n");
    add_task(&world, "B");
    world.commit("Edit its work");
    world.ralph(&["merge"]).exits(0).says("already");
    world
        .run(WORKS, &["--branch", "feature", "--merge"])
        .exits(0);
    assert_eq!(world.read("A.txt"), "mine\n");
    assert_eq!(launches(&world), ["A", "B"]);
}

#[test]
fn work_that_the_user_ticked_by_hand_can_still_be_merged() {
    let world = world(&["A"]);
    world.run(WORKS, &[]).exits(0);
    edit_list(&world, |file| {
        file["userStories"][0]["passes"] = true.into()
    });
    world.commit("Tick it");
    world.ralph(&["merge"]).exits(0);
    assert_eq!(world.read("A.txt"), "done\n");
}

#[test]
fn git_alone_tells_what_has_landed_after_a_rename_or_a_lost_journal() {
    let world = world(&["A", "B", "C"]);
    world.run(WORKS, &["1"]).exits(3);
    let branch = world.branch();
    std::fs::remove_dir_all(world.repo.join(".git/ralph")).unwrap();
    assert_eq!(world.states(), ["done", "pending", "pending"]);
    world.run(WORKS, &["1"]).exits(3);

    world.git(&["mv", "prd.json", "renamed.json"]);
    world.commit("Rename the list");
    world.run(WORKS, &["renamed.json", "--merge"]).exits(0);
    assert_eq!(world.landed(&branch), ["A", "B", "C"]);
    assert_eq!(launches(&world), ["A", "B", "C"]);
    assert!(!world.repo.join("prd.json").exists());
}

#[test]
fn a_run_says_when_it_does_not_follow_the_current_branch() {
    let world = world(&["A", "B"]);
    world.run(WORKS, &["1"]).exits(3);
    world.git(&["switch", "-c", "side"]);
    world
        .run(WORKS, &[])
        .exits(0)
        .says("follows main as before");
}

#[test]
fn a_list_that_was_replaced_before_any_run_is_archived_once() {
    for is_archived_by_hand in [false, true] {
        let world = world(&["A"]);
        edit_list(&world, |file| file["branchName"] = "login".into());
        world.commit("Name the branch");
        if is_archived_by_hand {
            world.write("archive/old/prd.json", &world.read("prd.json"));
        }
        world.write("prd.json", &list(&["B"]));
        edit_list(&world, |file| file["branchName"] = "search".into());
        world.commit("Plan the next feature");
        world.run(WORKS, &[]).exits(0);
        let mut archived = files(&world, "search");
        archived.retain(|path| path.starts_with("archive/"));
        assert_eq!(archived.len(), 1, "{archived:?}");
        assert!(world.show("search", &archived[0]).contains("Task A"));
    }
}

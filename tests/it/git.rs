//! What Ralph works out without a git process must be what git would answer.

use ralph::git::{Edit, Node, Oid, Repo};

use crate::support::world::{Finished, Running, World, stories};

const PATHS: &[&str] = &[
    "a", "a.b", "a/x", "a/y", "b/c", "b/c/d", "b/c/e", "b/f", "g", "h/i",
];

fn open(world: &World) -> Repo {
    Repo::find(&world.repo).unwrap().unwrap()
}

/// `tree` after some additions, changes, removals and renames of files and folders.
fn vary(repo: &Repo, tree: &Oid, steps: usize, chance: &mut fastrand::Rng) -> Oid {
    let mut tree = tree.clone();
    for _ in 0..steps {
        let [path, other] = [(); 2].map(|()| PATHS[chance.usize(..PATHS.len())]);
        let edits: Vec<Edit> = match chance.u8(..5) {
            0 => vec![(path.into(), None)],
            1 => vec![
                (path.into(), None),
                (other.into(), repo.node(&tree, path).unwrap()),
            ],
            _ => {
                let oid = repo
                    .write("blob", chance.u8(..20).to_string().as_bytes())
                    .unwrap();
                let mode = [0o100644, 0o100755, 0o120000][chance.usize(..3)];
                vec![(path.into(), Some(Node { mode, oid }))]
            }
        };
        tree = repo.edit(&tree, &edits).unwrap();
    }
    tree
}

#[test]
fn comparisons_and_merges_agree_with_git() {
    let world = World::new();
    let repo = open(&world);
    let mut clean = 0;
    let mut base = repo.empty_tree().unwrap();
    for seed in 0..60 {
        let chance = &mut fastrand::Rng::with_seed(seed);
        base = vary(&repo, &base, 2, chance);
        let [ours, theirs] = [(); 2].map(|()| vary(&repo, &base, 2, chance));

        let listed = world.git(&[
            "diff-tree",
            "-r",
            "--name-only",
            base.as_str(),
            ours.as_str(),
        ]);
        let paths = repo.changed_paths(&base, &ours).unwrap();
        assert_eq!(paths.join("\n"), listed, "seed {seed}");

        let root = world.git(&["commit-tree", "-m", "Base", base.as_str()]);
        let sides = [&ours, &theirs]
            .map(|tree| world.git(&["commit-tree", "-m", "Side", "-p", &root, tree.as_str()]));
        let expected = Finished::of(world.command("git").arg("merge-tree").args(sides));
        let merged = repo.merge(&base, &ours, &theirs).unwrap();
        if expected.code == Some(0) {
            assert_eq!(merged.tree.as_str(), expected.stdout.trim(), "seed {seed}");
            clean += 1;
        }
        assert_eq!(
            merged.conflicts.is_empty(),
            expected.code == Some(0),
            "seed {seed}"
        );
    }
    assert!((15..60).contains(&clean), "{clean} clean merges");
}

#[test]
fn a_file_is_stored_as_its_attributes_say() {
    let world = World::new();
    world.write(".gitattributes", "loud filter=loud\nprose text\n");
    world.git(&["config", "filter.loud.clean", "tr a-z A-Z"]);
    let repo = open(&world);
    for (path, content, stored) in [
        ("loud", "a\n", "A\n"),
        ("loud", "b\n", "B\n"),
        ("prose", "a\r\n", "a\n"),
        (":plain", "a\n", "a\n"),
    ] {
        let blob = repo.write_file(path, content.into()).unwrap();
        assert_eq!(repo.read(&blob).unwrap(), stored.as_bytes());
    }
}

#[test]
fn a_checked_out_branch_is_found_in_any_worktree_and_under_an_alias() {
    let world = World::new();
    world.commit("Start");
    let repo = open(&world);
    world.git(&["branch", "idle"]);
    world.git(&["worktree", "add", "-b", "side", "../side"]);
    assert_eq!(repo.checkout_of("idle").unwrap(), None);
    assert_eq!(repo.checkout_of("main").unwrap(), Some(world.repo.clone()));
    assert_eq!(
        repo.checkout_of("side").unwrap(),
        Some(world.outside.join("side"))
    );

    world.git(&["symbolic-ref", "refs/heads/alias", "refs/heads/idle"]);
    world.git(&["symbolic-ref", "HEAD", "refs/heads/alias"]);
    assert_eq!(repo.checkout_of("idle").unwrap(), Some(world.repo.clone()));
}

#[test]
fn a_message_survives_the_users_commit_encoding() {
    let world = World::new();
    world.git(&["config", "user.name", "Test"]);
    world.git(&["config", "user.email", "test@example.com"]);
    world.git(&["config", "i18n.commitEncoding", "latin1"]);
    let repo = open(&world);
    let commit = repo
        .make_commit(&repo.empty_tree().unwrap(), &[], "Café", false)
        .unwrap();
    assert_eq!(repo.subject(&commit.id).unwrap(), "Café");
}

#[test]
fn uncommitted_files_are_stored_when_files_folders_and_links_have_traded_places() {
    let world = World::new();
    for path in ["file", "folder/x", "linked/x"] {
        world.write(path, "old");
    }
    world.commit("Start");
    let trade = "rm -r file folder linked; mkdir file; touch file/x folder; ln -s file linked";
    Finished::of(world.command("sh").args(["-ec", trade])).exits(0);
    let repo = open(&world);
    let paths: Vec<_> = repo
        .uncommitted()
        .unwrap()
        .into_iter()
        .map(|file| file.path)
        .collect();
    let edits = repo.store_working_files(&paths).unwrap();
    let stored = repo
        .edit(&repo.commit("HEAD").unwrap().unwrap().tree, &edits)
        .unwrap();
    world.git(&["add", "--all"]);
    assert_eq!(stored.as_str(), world.git(&["write-tree"]));
}

#[test]
fn commits_in_a_burst_are_those_that_git_makes_and_their_times_move_on() {
    let world = World::new();
    world.git(&["config", "user.name", "Tëst"]);
    world.git(&["config", "user.email", "test@example.com"]);
    let repo = open(&world);
    let tree = repo.empty_tree().unwrap();
    let now = || jiff::Timestamp::now().as_second();
    let (started, mut tip) = (now(), None::<Oid>);
    let mut spans = Vec::new();
    while spans.len() < 5 || now() < started + 3 {
        let (before, parents) = (now(), Vec::from_iter(&tip));
        let message = "Subject\n\nauthor of the body\n";
        let id = repo
            .make_commit(&tree, &parents, message, false)
            .unwrap()
            .id;
        repo.move_branch("burst", tip.as_ref(), &id).unwrap();
        // Before 2.41, git reads a clock that reaches each second a tick late.
        spans.push(before - 1..=now());
        tip = Some(id);
    }
    let format = "--format=%an <%ae> %cn <%ce> %s: %b%at %ct %gd";
    let log = world.git(&["log", "--walk-reflogs", "--date=unix", format, "burst"]);
    let entries =
        log.rsplit("Tëst <test@example.com> Tëst <test@example.com> Subject: author of the body\n");
    let mut entries = entries.map(|times| times.split(|c: char| !c.is_ascii_digit()));
    for span in &spans {
        let times: Vec<i64> = entries.next().unwrap().flat_map(str::parse).collect();
        assert_eq!(times.len(), 3, "{log}");
        assert!(
            times.iter().all(|time| span.contains(time)),
            "{times:?} {span:?}"
        );
    }
    assert_eq!(
        world.git(&["rev-list", "--count", "burst"]),
        spans.len().to_string()
    );
    world.git(&["fsck", "--strict"]);
}

#[test]
fn a_branch_moves_only_from_where_it_is() {
    let world = World::new();
    let repo = open(&world);
    let first = repo
        .scratch_commit(&repo.empty_tree().unwrap(), None)
        .unwrap();
    let second = repo
        .scratch_commit(&repo.empty_tree().unwrap(), Some(&first))
        .unwrap();
    repo.move_branch("work", None, &first).unwrap();
    for from in [None, Some(&second)] {
        let error = format!("{:#}", repo.move_branch("work", from, &second).unwrap_err());
        assert!(
            error.contains("cannot move the branch work") && error.contains("lock"),
            "{error}"
        );
    }
    world.git(&["branch", "-f", "work", second.as_str()]);
    world.git(&["pack-refs", "--all"]);
    assert!(repo.move_branch("work", Some(&first), &first).is_err());
    repo.move_branch("work", Some(&second), &first).unwrap();
    assert_eq!(world.git(&["rev-parse", "work"]), first.as_str());
}

#[test]
fn patches_agree_with_git_whatever_the_files_hold() {
    let world = World::new();
    let repo = open(&world);
    let mut from = repo.empty_tree().unwrap();
    for seed in 0..20 {
        let mut chance = fastrand::Rng::with_seed(seed);
        let content = chance.choice(["!\n", "!", "\n!\n\0!\n"]).unwrap();
        let blob = repo.write("blob", content.as_bytes()).unwrap();
        let edit = repo.file_edit(&from, "!\n!", blob).unwrap();
        let to = vary(&repo, &repo.edit(&from, &[edit]).unwrap(), 3, &mut chance);
        let changed = repo.changed_paths(&from, &to).unwrap();
        let paths: Vec<_> = changed.iter().skip(chance.usize(..2)).collect();
        let mut arguments = vec![
            "diff-tree",
            "-p",
            "-M",
            "--text",
            from.as_str(),
            to.as_str(),
            "--",
        ];
        arguments.extend(paths.iter().map(|path| path.as_str()));
        assert_eq!(
            repo.patch(&from, &to, &paths).unwrap(),
            world.git(&arguments),
            "seed {seed}"
        );
        from = to;
    }
    assert!(repo.patch(&from, &Oid::new(&"1".repeat(40)), &[]).is_err());
}

#[test]
fn a_killed_run_leaves_nothing_that_it_stored_in_the_temporary_folder() {
    let world = World::with_tasks(stories(&["A", "B"]), "true");
    let temp = tempfile::tempdir_in(world.shared()).unwrap();
    let agent = "touch $RALPH_TASK_ID; [ ! -e B ] || { echo started; sleep 600; }";
    let mut run = Running::start(world.run_command(agent, &[]).env("TMPDIR", temp.path()));
    run.wait_for("step");
    drop(run);
    let left = temp.path().read_dir().unwrap().flatten();
    let left: Vec<_> = left.flat_map(|it| std::fs::read(it.path())).collect();
    assert!(left.concat().is_empty(), "{left:?}");
}

//! Workspaces as a user meets them: warm, clean, rebuilt when damaged, and bounded.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::world::{Finished, Running, World, story};

const WRITES_ITS_FILE: &str = r#"echo done > "$RALPH_TASK_ID.txt""#;

/// A project with the independent tasks `ids`, and `files` beside them.
fn project(ids: &[&str], config: Value, files: &[(&str, &str)]) -> World {
    let stories: Vec<_> = ids.iter().map(|id| story(id, &[])).collect();
    let world = World::with_tasks(stories.into(), "true");
    world.write(".ralph/config.json", &config.to_string());
    world.write("src/lib.txt", "library\n");
    for (path, content) in files {
        world.write(path, content);
    }
    world.commit("Add the project");
    world
}

fn checked_by(test: &str) -> Value {
    json!({"verification": {"test": test}})
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn cache(world: &World) -> PathBuf {
    world.outside.join("home/.cache/ralph/workspaces")
}

fn slots(world: &World) -> Vec<PathBuf> {
    let homes = entries(&cache(world));
    let slots = homes.iter().flat_map(|home| entries(home));
    slots.filter(|slot| slot.join("claim").exists()).collect()
}

fn noted(world: &World, name: &str) -> String {
    fs::read_to_string(world.shared().join(name)).unwrap_or_default()
}

/// The paths that the run's branch adds, changes or removes, without Ralph's own files.
fn landed_paths(world: &World) -> String {
    let range = format!("main..{}", world.branch());
    let paths = world.git(&[
        "diff",
        "--name-only",
        &range,
        "--",
        ":!prd.json",
        ":!progress.txt",
    ]);
    paths.replace('\n', " ")
}

#[test]
fn set_up_runs_again_only_when_its_inputs_change() {
    let config = json!({
        "verification": {"test": "cmp deps.txt deps/installed"},
        "workspace": {"setup": r#"mkdir -p deps; cp deps.txt deps/installed; cat deps.txt >> "$SHARED/setups""#},
    });
    let world = project(
        &["A", "B", "C", "D"],
        config,
        &[(".gitignore", "/deps/\n"), ("deps.txt", "1")],
    );
    let agent = format!(
        r#"cmp deps.txt deps/installed || exit; {WRITES_ITS_FILE}
        if [ "$RALPH_TASK_ID" = C ]; then printf 2 > deps.txt; fi"#
    );
    world.run(&agent, &["2"]).exits(3);
    assert_eq!(
        noted(&world, "setups"),
        "11",
        "once for agents and once for checks"
    );
    world.run(&agent, &[]).exits(0);
    assert_eq!(noted(&world, "setups"), "1122");
}

#[test]
fn set_up_runs_again_when_a_variable_that_it_reads_changes() {
    let config = json!({
        "verification": {"test": "true"},
        "workspace": {"setup": r#"printf %s "$NODE_PATH" >> "$SHARED/setups""#},
    });
    let world = project(&["A"], config, &[]);
    for value in ["/a", "/a", "/b"] {
        let mut command = world.ralph_command(&["fix", "--analyze"]);
        Finished::of(command.env("NODE_PATH", value)).exits(0);
    }
    assert_eq!(noted(&world, "setups"), "/a/b");
}

#[test]
fn set_up_runs_again_after_another_command_has_run_in_its_folder() {
    let world = project(&["A"], json!({}), &[]);
    for word in ["a", "b", "a"] {
        let setup = format!(r#"printf {word} >> "$SHARED/setups""#);
        let config = json!({"verification": {"test": "true"}, "workspace": {"setup": setup}});
        world.write(".ralph/config.json", &config.to_string());
        world.ralph(&["fix", "--analyze"]).exits(0);
    }
    assert_eq!(noted(&world, "setups"), "aba");
}

#[test]
fn a_slot_keeps_only_ignored_output_of_its_previous_use() {
    // It fails on anything that it left before, and then leaves it all again.
    let mess = r#"
        for path in junk src/junk empty made/junk src/.git .git/mark; do
            if [ -e "$path" ]; then echo "$path" >> "$SHARED/left"; fi
        done
        { grep -v library src/lib.txt; cat made/by-setup > /dev/null; } >> "$SHARED/left" 2>&1
        mkdir -p empty obj .git; git init -q src
        touch junk src/junk made/junk .git/mark; echo changed > src/lib.txt
        echo >> obj/uses; wc -l < obj/uses >> "$SHARED/uses""#;
    let config = json!({
        "verification": {"test": "sh mess.sh"},
        "workspace": {"setup": "mkdir -p made; touch made/by-setup"},
    });
    let world = project(
        &["A", "B"],
        config,
        &[(".gitignore", "/obj/\n"), ("mess.sh", mess)],
    );
    let agent = format!(
        r#"if [ "$RALPH_TASK_ID" = A ]; then
            sh mess.sh; echo '{{"blocked": "it needs a key"}}' > "$RALPH_REPORT"
        else
            sh mess.sh; rm -r junk src/junk made/junk src/.git; git checkout -q src; {WRITES_ITS_FILE}
        fi"#
    );
    world.run(&agent, &[]).exits(1);
    assert_eq!(world.states(), ["blocked", "done"]);
    assert_eq!(noted(&world, "left"), "");
    let uses = noted(&world, "uses");
    assert_eq!(
        uses.split_whitespace().filter(|uses| *uses == "2").count(),
        2,
        "{uses}"
    );
    assert_eq!(landed_paths(&world), "B.txt");
}

#[test]
fn a_damaged_slot_is_rebuilt() {
    let damages = [
        "echo rubbish > index; echo rubbish > state.json",
        "rm index; touch index.lock",
        "rm -rf files",
        "rm -rf files/app/src; touch files/app/src",
        r#"rm -rf files/app/src; ln -s "$SHARED" files/app/src"#,
        r#"rm -rf files/app; ln -s "$SHARED" files/app"#,
        r#"rm -rf files; ln -s "$SHARED" files"#,
        r#"slot=$PWD; cd ..; rm -rf "$slot"; touch "$slot""#,
    ];
    let ids = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J"];
    let world = project(&ids, checked_by("grep -q library src/lib.txt"), &[]);
    fs::create_dir(world.shared().join("app")).unwrap();
    fs::write(world.shared().join("app/mine"), "mine").unwrap();
    for damage in damages {
        world.run(WRITES_ITS_FILE, &["1"]).exits(3);
        assert_eq!(slots(&world).len(), 3);
        for slot in slots(&world) {
            let status = world
                .command("sh")
                .args(["-ec", damage])
                .current_dir(slot)
                .status();
            assert!(status.unwrap().success());
        }
    }
    world.run(WRITES_ITS_FILE, &[]).exits(0);
    assert_eq!(
        landed_paths(&world),
        ids.map(|id| format!("{id}.txt")).join(" ")
    );
    assert_eq!(entries(&world.shared()).len(), 1);
    assert_eq!(entries(&world.shared().join("app")).len(), 1);
}

#[test]
fn a_slot_that_is_deleted_under_its_agent_deletes_nothing_from_the_project() {
    let world = project(&["A"], checked_by("true"), &[]);
    let agent = format!(
        r#"if [ "$RALPH_ATTEMPT" = 1 ]; then
            echo waiting; until [ -e "$SHARED/go" ]; do sleep 0.02; done; exit 1
        fi; {WRITES_ITS_FILE}"#
    );
    let mut run = Running::start(&mut world.run_command(&agent, &[]));
    run.wait_for("step");
    fs::remove_dir_all(cache(&world)).unwrap();
    File::create(world.shared().join("go")).unwrap();
    assert_eq!(run.finish(), Some(0));
    assert_eq!(landed_paths(&world), "A.txt");
}

#[test]
fn a_killed_runs_slot_that_lost_its_files_is_used_again() {
    let world = project(&["A"], checked_by("true"), &[]);
    let mut run = Running::start(&mut world.run_command("echo started; sleep 600", &[]));
    run.wait_for("step");
    run.child.kill().unwrap();
    run.finish();
    for slot in slots(&world) {
        fs::remove_dir_all(slot.join("files")).unwrap();
    }
    world.run(WRITES_ITS_FILE, &[]).exits(0);
    assert_eq!(landed_paths(&world), "A.txt");
    assert_eq!(slots(&world).len(), 3);
}

#[test]
fn nested_repositories_land_as_plain_files() {
    let world = project(&["A"], checked_by("true"), &[]);
    let agent = "
        git init -q lib; git init -q lib/deep; echo a > lib/a; echo b > lib/deep/b
        git -C lib add a; git -C lib -c user.name=A -c user.email=a@example.com commit -qm A
        git init -q src; echo c > src/c";
    world.run(agent, &[]).exits(0);
    assert_eq!(landed_paths(&world), "lib/a lib/deep/b src/c");
}

#[test]
fn git_settings_that_an_agent_writes_never_run() {
    let world = project(
        &["A", "B"],
        checked_by("git -C src status; git status; true"),
        &[],
    );
    let agent = format!(
        r#"git status; git -C src status; {WRITES_ITS_FILE}
        echo '* filter=own diff=own' > .gitattributes
        for dir in . src "new-$RALPH_TASK_ID"; do
            git init -q "$dir"; touch "$dir/file"; hooks="$PWD/$dir/.git/hooks"; mkdir -p "$hooks"
            printf '#!/bin/sh\necho "$0" >> "%s/ran"\n' "$SHARED" > "$hooks/post-index-change"
            chmod +x "$hooks/post-index-change"
            git -C "$dir" config core.hooksPath "$hooks"
            for key in filter.own.clean filter.own.smudge diff.own.textconv core.fsmonitor; do
                git -C "$dir" config "$key" "$hooks/post-index-change"
            done
        done"#
    );
    world.run(&agent, &[]).exits(0);
    assert_eq!(world.show(&world.branch(), "B.txt"), "done");
    assert_eq!(noted(&world, "ran"), "");
}

#[test]
fn slots_do_not_multiply_and_clean_frees_them() {
    let world = project(&["A", "B", "C", "D", "E", "F"], checked_by("true"), &[]);
    world.run(WRITES_ITS_FILE, &["3", "-j", "2"]).exits(3);
    world.run(WRITES_ITS_FILE, &["-j", "2"]).exits(0);
    // At most one for each worker's agent, check and review.
    assert!((3..=6).contains(&slots(&world).len()));
    world.ralph(&["clean"]).exits(0);
    assert_eq!(entries(&cache(&world)), [] as [PathBuf; 0]);
}

#[test]
fn old_logs_are_pruned_but_not_the_latest_or_a_live_runs() {
    let world = project(&["A", "B"], checked_by("true"), &[]);
    let logs = world.repo.join(".git/ralph/logs");
    let old_run = |time: usize, pid: u32, bytes| {
        let run = logs.join(format!("20200101-{time:06}-{pid}"));
        fs::create_dir_all(&run).unwrap();
        File::create(run.join("test.log"))
            .unwrap()
            .set_len(bytes)
            .unwrap();
        run
    };
    let ended = i32::MAX.unsigned_abs();
    let live = old_run(0, std::process::id(), 1);
    let small: Vec<_> = (1..=103).map(|time| old_run(time, ended, 1)).collect();
    world.run(WRITES_ITS_FILE, &["1"]).exits(3);
    assert_eq!(entries(&logs)[1..=100], small[3..]);

    let large: Vec<_> = (200..206)
        .map(|time| old_run(time, ended, 150_000_000))
        .collect();
    world.run(WRITES_ITS_FILE, &[]).exits(0);
    let left = entries(&logs);
    assert_eq!((left.len(), &left[0]), (8, &live));
    assert_eq!(left[1..6], large[1..]);
}

#[test]
fn strays_are_found_in_folders_that_had_long_been_unchanged() {
    let check = "test ! -e src/deep/left && test ! -e src/deep/.git && touch src/deep/left && \
                 mkdir src/deep/.git && touch -r src/lib.txt src/deep";
    let plants = format!("test ! -e D.txt || {{ {check}; }}");
    let ids = ["A", "B", "C", "D", "E", "F"];
    let world = project(&ids, checked_by(&plants), &[("src/deep/file", "text\n")]);
    world.run(WRITES_ITS_FILE, &[]).exits(0);
    assert_eq!(world.landed(&world.branch()), ids);
}

#[test]
fn checks_have_a_clean_repository_of_their_own() {
    let check = "test -z \"$(git status --porcelain)\" && git ls-files | grep -q src/lib.txt && \
                 test -z \"$(git config left.over)\" && git config left.over yes";
    let world = project(&["A", "B"], checked_by(check), &[]);
    world.run(WRITES_ITS_FILE, &[]).exits(0);
    assert!(!world.read(".git/config").contains("left"));
}

#[test]
fn an_agent_inherits_ignored_output_but_no_ignored_notes_or_settings() {
    let ignored = "CLAUDE.local.md\n.env.local\n.claude/\ndist/\n";
    let world = project(&["A", "B"], checked_by("true"), &[(".gitignore", ignored)]);
    let agent = format!(
        r#"ls -d CLAUDE.local.md .env.local .claude dist > "$SHARED/found" 2>/dev/null
        mkdir -p .claude dist; touch CLAUDE.local.md .env.local .claude/settings.json dist/app.js
        {WRITES_ITS_FILE}"#
    );
    world.run(&agent, &[]).exits(0);
    assert_eq!(noted(&world, "found"), "dist\n");
}

#[test]
fn a_repository_is_new_whatever_the_last_agent_made_of_it() {
    let world = project(&["A", "B", "C"], checked_by("true"), &[]);
    fs::write(world.shared().join("mine"), "mine").unwrap();
    let agent = format!(
        r#"{{ git status --short; git branch; git stash list; ls .git; cat src/lib.txt; }} >> "$SHARED/$RALPH_TASK_ID" 2>&1
        git branch other; mkdir .git/hooks; ln -sf "$SHARED/mine" .git/config
        ln -f src/lib.txt .git/info/exclude; rm -r .git/objects; ln -s "$SHARED" .git/objects
        chmod 0 .git/HEAD .git/refs
        {WRITES_ITS_FILE}"#
    );
    world.run(&agent, &[]).exits(0);
    assert!(noted(&world, "A").starts_with("* work\n"));
    for later in ["B", "C"] {
        assert_eq!(noted(&world, later), noted(&world, "A"));
    }
    assert_eq!(noted(&world, "mine"), "mine");
    assert_eq!(landed_paths(&world), "A.txt B.txt C.txt");
}

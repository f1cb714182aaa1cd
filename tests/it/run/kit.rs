//! What the tests of the loop share.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::support::world::{World, stories, story};
pub use crate::support::world::{launches, shared};
pub use crate::support::write_script;

/// An agent that notes its start in `$SHARED`, and writes a file named after its task.
pub const WORKS: &str = r#"echo "$RALPH_TASK_ID" >> "$SHARED/launches"; cat > "$SHARED/brief"
echo done >> "$RALPH_TASK_ID.txt""#;

pub fn list(ids: &[&str]) -> String {
    format!("{:#}\n", json!({"userStories": stories(ids)}))
}

/// Independent tasks, and a check that fails if there is a file called `bad`.
pub fn world(ids: &[&str]) -> World {
    World::with_tasks(stories(ids), "test ! -e bad")
}

pub fn edit_list(world: &World, edit: impl FnOnce(&mut Value)) {
    let mut file = serde_json::from_str(&world.read("prd.json")).unwrap();
    edit(&mut file);
    world.write("prd.json", &format!("{file:#}\n"));
}

pub fn add_task(world: &World, id: &str) {
    edit_list(world, |file| {
        let stories = file["userStories"].as_array_mut().unwrap();
        stories.push(story(id, &[]));
    });
}

pub fn files(world: &World, branch: &str) -> Vec<String> {
    let names = world.git(&["ls-tree", "-r", "-z", "--name-only", branch]);
    names.split_terminator('\0').map(Into::into).collect()
}

pub fn has_file(world: &World, branch: &str, path: &str) -> bool {
    files(world, branch).iter().any(|name| name == path)
}

pub fn branches(world: &World) -> Vec<String> {
    let names = world.git(&["branch", "--format=%(refname:short)"]);
    names.lines().map(Into::into).collect()
}

/// Every file below `root` that `is_wanted`, by its relative path.
pub fn contents(root: &Path, is_wanted: impl Fn(&Path) -> bool) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = WalkDir::new(root).into_iter().map(Result::unwrap);
    let paths = entries.filter(|entry| entry.file_type().is_file());
    paths
        .map(|entry| entry.path().strip_prefix(root).unwrap().to_owned())
        .filter(|path| is_wanted(path))
        .map(|path| (path.clone(), fs::read(root.join(path)).unwrap()))
        .collect()
}

/// Waits until no process has its folder in `world`, and fails if one stays.
#[track_caller]
pub fn assert_no_strays(world: &World) {
    let strays = || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let inside = processes.map(|entry| entry.path()).filter(|process| {
            fs::read_link(process.join("cwd")).is_ok_and(|dir| dir.starts_with(&world.outside))
        });
        let commands =
            inside.filter_map(|process| fs::read_to_string(process.join("cmdline")).ok());
        commands.collect::<Vec<_>>()
    };
    // They are not this process's children, so there is no event to wait for.
    for _ in 0..3000 {
        if strays().is_empty() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    panic!("still running: {:?}", strays());
}
